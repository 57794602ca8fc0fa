"""A cursor over one line's tokens, and the non-recursive productions of the grammar."""

import re
from collections.abc import Callable
from fractions import Fraction

from spnopt.constraints.expressions import Number, to_exact
from spnopt.constraints.tokens import KEYWORDS, tokenize
from spnopt.errors import BudgetError, ConstraintError

NAME_KINDS = ("word", "quoted", "name")
MAX_DIGITS = 400  # of a number with its exponent expanded, since 1e999999999 is parsed exactly
MAX_RANGE_NAMES = 100_000  # that the ranges of one line expand to

_LABEL_KINDS = frozenset({*NAME_KINDS, *KEYWORDS, "number"})
_NUMBERED_NAME = re.compile(r"(.*?)([0-9]{1,9})")
_BRACKET_PAIRS = {"{": "}", "(": ")", "[": "]"}
_HINTS = {
    "=>": "write >= to compare, or -> to imply",
    ",": "the decimal separator is a point, and each constraint needs a separate line",
    "..": 'a label such as "18..34" needs quotes',
    ";": "each constraint needs a separate line",
    **dict.fromkeys("\"'`", "this quote is unterminated"),
    **dict.fromkeys(NAME_KINDS, "a name or label with spaces or punctuation needs quotes"),
}


def parse_number(text: str) -> Number:
    digits, _, exponent = text.lower().partition("e")
    if len(text) > MAX_DIGITS or len(digits) + abs(int(exponent or 0)) > MAX_DIGITS:
        raise ConstraintError(f"a number has more than {MAX_DIGITS} digits")
    return int(text) if text.isdigit() else to_exact(Fraction(text))


class Cursor:
    def __init__(self, line: str) -> None:
        self.line = line
        self.tokens = tokenize(line)
        self.index = 0
        self.kind = self.tokens[0].kind
        self.depth = 0
        self._range_name_count = 0

    def peek(self, offset: int) -> str:
        """Return the kind of the token `offset` after the current one."""
        return self.tokens[min(self.index + offset, len(self.tokens) - 1)].kind

    def advance(self) -> str:
        """Consume the current token, and return its text."""
        text = self.tokens[self.index].text
        if self.kind != "end":
            self.index += 1
            self.kind = self.tokens[self.index].kind
        return text

    def accept(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self.advance()
        return True

    def expect(self, kind: str, expected: str | None = None) -> None:
        if not self.accept(kind):
            raise self.make_error(expected or repr(kind))

    def make_error(self, expected: str) -> ConstraintError:
        kind, text, start = self.tokens[self.index]
        found = "the end of the line" if kind == "end" else f"{text[:40]!r} at column {start + 1}"
        hint = f"; {_HINTS[kind]}" if kind in _HINTS else ""
        return ConstraintError(f"expected {expected}, found {found}{hint}")

    def parse_list[T](self, parse_item: Callable[[], T]) -> list[T]:
        items = [parse_item()]
        while self.accept(","):
            items.append(parse_item())
        return items

    def parse_sign(self) -> int:
        sign = 1
        while self.kind in ("+", "-"):
            sign = -sign if self.kind == "-" else sign
            self.advance()
        return sign

    def parse_name(self) -> str:
        if self.kind not in NAME_KINDS:
            raise self.make_error("a name")
        return self.advance()

    def parse_integer(self) -> int:
        sign, text = self.parse_sign(), self.tokens[self.index].text
        if self.kind != "number" or not isinstance(value := parse_number(text), int):
            raise self.make_error("an integer")
        self.advance()
        return sign * value

    def parse_label(self) -> str:
        minus = "-" if self.peek(1) == "number" and self.accept("-") else ""
        if self.kind not in _LABEL_KINDS:
            raise self.make_error("a value")
        return minus + self.advance()

    def parse_pair(self) -> tuple[str, str]:
        name = self.parse_name()
        self.expect("=")
        return name, self.parse_label()

    def try_parse_indicator(self) -> tuple[str, str] | None:
        """Parse `name = label` if a closing bracket follows it."""
        end = 4 if (self.peek(2), self.peek(3)) == ("-", "number") else 3
        is_pair = self.kind in NAME_KINDS and self.peek(1) == "=" and self.peek(end) == "]"
        return self.parse_pair() if is_pair and self.peek(2) != "name" else None

    def parse_assignment(self) -> dict[str, str]:
        """Parse `name = label, ...)`."""
        pairs = self.parse_list(self.parse_pair)
        self.expect(")")
        if len(dict(pairs)) < len(pairs):
            raise ConstraintError("the row assigns one variable twice")
        return dict(pairs)

    def parse_row(self) -> list[str]:
        """Parse `a` or `(a, b)`."""
        is_tuple = self.kind in _BRACKET_PAIRS
        return self.parse_bracketed(self.parse_label) if is_tuple else [self.parse_label()]

    def parse_bracketed[T](self, parse_item: Callable[[], T]) -> list[T]:
        """Parse a possibly empty list in brackets of any kind."""
        if self.kind not in _BRACKET_PAIRS:
            raise self.make_error("a list of values, as in {1, 2}")
        closing_bracket = _BRACKET_PAIRS[self.advance()]
        items = [] if self.kind == closing_bracket else self.parse_list(parse_item)
        self.expect(closing_bracket)
        return items

    def parse_names(self) -> list[str]:
        """Parse a name, or a range of names."""
        return self.try_parse_range() or [self.parse_name()]

    def try_parse_range(self) -> list[str]:
        """Expand `x1..x9` if it is next, and otherwise return an empty list."""
        if self.kind not in NAME_KINDS or self.peek(1) != "..":
            return []
        first = _NUMBERED_NAME.fullmatch(self.advance())
        self.advance()
        last = _NUMBERED_NAME.fullmatch(self.parse_name())
        if not first or not last or first[1] != last[1] or int(first[2]) > int(last[2]):
            raise ConstraintError("a range needs one prefix and ascending numbers, as in x1..x9")
        numbers = range(int(first[2]), int(last[2]) + 1)
        self._range_name_count += len(numbers)
        if self._range_name_count > MAX_RANGE_NAMES:
            raise BudgetError(f"the ranges expand to more than {MAX_RANGE_NAMES:,} names")
        return [f"{first[1]}{n:0{len(first[2])}}" for n in numbers]
