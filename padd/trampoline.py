"""A trampoline, for recursion that is not limited by Python's stack."""

from collections.abc import Generator

# A function written as a generator: `result = yield f(x)` replaces `result = f(x)`.
type Call = Generator[Call, int, int]


def run_trampoline(call: Call) -> int:
    """Return the call's result."""
    stack, result = [call], None
    while True:
        try:
            stack.append(next(stack[-1]) if result is None else stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = int(finished.value)
            if not stack:
                return result
