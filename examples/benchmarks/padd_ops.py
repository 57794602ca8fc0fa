"""Time `padd` and `pyddlib` on the same ADD workloads, and check that they agree.

pip install pyddlib
python examples/benchmarks/padd_ops.py
"""

import math
import random
import time

from pyddlib.add import ADD

import padd

VARIABLE_COUNT = 60


class Padd:
    def __init__(self):
        manager = padd.Manager()
        manager.declare(*map(str, range(VARIABLE_COUNT)))
        self.constant = manager.constant
        self.x = [manager.var(str(i)) for i in range(VARIABLE_COUNT)]

    def restrict(self, u, values):
        return u.let(**{str(i): value for i, value in values.items()})

    def sum_out(self, u, i):
        return u.sum_out(str(i))


class Pyddlib:
    def __init__(self):
        self.constant = ADD.constant
        self.x = [ADD.variable(i) for i in range(VARIABLE_COUNT)]

    def restrict(self, u, values):
        return u.restrict(values)

    def sum_out(self, u, i):
        # Its `marginalize` does not double the paths that skip the variable.
        return u.restrict({i: 0}) + u.restrict({i: 1})


def build_weighted_sum(library, term_count, max_weight):
    rng = random.Random(0)
    total = library.constant(0)
    for x in library.x[:term_count]:
        total = total + x * library.constant(rng.randint(1, max_weight))
    return total


def add(library):
    return build_weighted_sum(library, VARIABLE_COUNT, 5)


def multiply(library):
    rng, one = random.Random(0), library.constant(1)
    product = one
    for _ in range(30):
        a, b = rng.sample(library.x[:16], 2)
        product = product * (one + a * b)
    return product


def restrict(library):
    u = build_weighted_sum(library, 14, 40)
    cofactors = [library.restrict(u, {i: i % 2}) for i in range(14)]
    return cofactors[7]


def eliminate(library):
    """Run variable elimination on a grid four cells wide, up to its last row."""
    x, one = library.x, library.constant(1)
    message = one
    for i in range(24):
        message = library.sum_out(message * (one + x[i] * x[i + 1]) * (one + x[i] * x[i + 4]), i)
    return message


def time_workload(workload, library_class):
    """Return the minimum time of three runs on new diagrams, and the result at four points."""
    seconds = math.inf
    for _ in range(3):
        library = library_class()
        start = time.perf_counter()
        result = workload(library)
        seconds = min(seconds, time.perf_counter() - start)
    points = [{i: int(i % step > 0) for i in range(VARIABLE_COUNT)} for step in (1, 2, 3, 7)]
    return seconds, [library.restrict(result, point).value for point in points]


if __name__ == "__main__":
    print(f"{'workload':12}{'padd':>10}{'pyddlib':>10}{'ratio':>8}")
    for workload in (add, multiply, restrict, eliminate):
        seconds, values = time_workload(workload, Padd)
        peer_seconds, expected = time_workload(workload, Pyddlib)
        if not all(map(math.isclose, values, expected, strict=True)):
            raise SystemExit(f"{workload.__name__}: {values} differs from {expected}")
        times = f"{seconds:8.3f} s{peer_seconds:8.3f} s"
        print(f"{workload.__name__:12}{times}{peer_seconds / seconds:7.1f}x")
