"""Formatting that error messages, `repr`s and reports share."""

import difflib
import math
from collections.abc import Iterable, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

_MAX_FLOAT_LOG = 700  # exp() underflows from about -708, and overflows from 709


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_list(items: Sequence[object], max_count: int) -> str:
    """Return up to `max_count` comma-separated items, and an ellipsis for the rest."""
    return ", ".join(map(str, items[:max_count])) + ", ..." * (len(items) > max_count)


def format_probability(log_value: float) -> str:
    """Format exp(`log_value`) to six significant digits, even outside the range of a float."""
    if abs(log_value) < _MAX_FLOAT_LOG:
        return f"{math.exp(log_value):.6g}"
    context = Context(prec=6, Emin=MIN_EMIN, Emax=MAX_EMAX)
    return f"{context.exp(Decimal(log_value)).normalize(context):g}"


def format_suggestion(word: object, known: Iterable[object]) -> str:
    """Return '; did you mean ...?' for the closest match in `known`, or '' if none is close."""
    spellings = {str(item).casefold(): item for item in known}
    close = difflib.get_close_matches(str(word).casefold(), spellings, n=1, cutoff=0.5)
    return f"; did you mean {spellings[close[0]]!r}?" if close else ""
