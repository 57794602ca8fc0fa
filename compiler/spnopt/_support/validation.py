"""Checks of option values, with one wording for every caller."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from spnopt._support.formatting import format_suggestion
from spnopt.errors import QueryError

MAX_WORKERS = 4096  # threads or processes


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        hint = format_suggestion(value, choices)
        raise QueryError(f"unknown {option} {value!r}: give one of {', '.join(choices)}{hint}")


def check_number(option: str, value: object, lower: float, upper: float = math.inf) -> None:
    if not (isinstance(value, Real) and lower <= float(value) <= upper):
        end = "up" if upper == math.inf else f"to {upper:g}"
        raise QueryError(f"{option} must be a number from {lower:g} {end}, not {value!r:.60}")


def check_integer(option: str, value: object, lower: int, upper: float = math.inf) -> None:
    if not (isinstance(value, Integral) and lower <= int(value) <= upper):
        end = "up" if upper == math.inf else f"to {upper:,}"
        raise QueryError(f"{option} must be an integer from {lower} {end}, not {value!r:.60}")
