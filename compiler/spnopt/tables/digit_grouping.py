"""Detect files in which the point may be a thousands separator, so that 1.200 may mean 1200."""

import re
from collections.abc import Iterable

_GROUPED = re.compile(r"\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*", re.ASCII)
_DECIMAL = re.compile(r"\s*[+-]?[\d.]*([.,])\d+\s*", re.ASCII)


def detect_digit_grouping(cells: Iterable[str], delimiter: str) -> bool:
    """Return whether a file's first `cells` are consistent with a point as thousands separator."""
    if delimiter == ",":
        return False
    numerals = (cell for cell in set(cells) if not is_grouped(cell) and cell.count(".") < 2)
    decimal_marks = {match[1] for cell in numerals if (match := _DECIMAL.fullmatch(cell))}
    return "." not in decimal_marks and (delimiter == ";" or "," in decimal_marks)


def is_grouped(cell: object) -> bool:
    return isinstance(cell, str) and bool(_GROUPED.fullmatch(cell))


def format_grouping_error(column: str, cell: str) -> str:
    text = cell.strip()
    return (
        f"{text!r} in column {column!r} may be {text.replace('.', '')} or {float(text)}: "
        "remove the thousands separators, or save the file with a comma as the delimiter"
    )
