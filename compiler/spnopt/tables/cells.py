"""Normalisation, number parsing and formula escaping for a single cell."""

import math
import re
import unicodedata
from numbers import Integral
from typing import Any

BOOLEANS = {"true": 1, "false": 0}

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_INTEGER = re.compile(r"([+-]?\d{1,30})(\.0*|,00?)?", re.ASCII)  # not 1,000, which may be 1000
_DECIMAL_COMMA = re.compile(r"[+-]?(?![1-9]\d{0,2},\d{3}$)\d+,\d+", re.ASCII)
_ZERO_FRACTION = re.compile(r"[.,]0*$|^-(?=0([.,]0*)?$)")
_ZERO_PADDED_CODE = re.compile(r"0\d{2,}", re.ASCII)
_FORMULA_PREFIXES = ("=", "+", "-", "@")


def escape_cell(value: object) -> str:
    """Return a CSV cell that no spreadsheet evaluates as a formula. `normalise_cell` unescapes."""
    text = str(value)
    is_formula = text.lstrip().startswith(_FORMULA_PREFIXES) or text.startswith(("\t", "\r"))
    is_number = _NUMBER.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text)
    return f"'{text}" if is_formula and not is_number else text


def normalise_cell(text: str) -> str:
    """Return `text` in NFC, without padding or the apostrophe that `escape_cell` adds."""
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()
    return text[1:].strip() if text[:1] == "'" and text == escape_cell(text[1:]) else text


def format_cell(cell: object) -> str:
    """Return the normalised text of a cell of any type."""
    text = cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
    return normalise_cell(text)


def strip_zero_fraction(text: str) -> str:
    """Return one spelling for 2, 2.0 and 2,00, and for 0 and -0.0. Other text is unchanged."""
    return _ZERO_FRACTION.sub("", text) if _INTEGER.fullmatch(text) else text


def fold_name(name: object) -> str:
    """Return a key for `name` that ignores case, whitespace and underscores."""
    return re.sub(r"[\s_]+", "", format_cell(name).casefold())


def is_null(cell: Any) -> bool:
    """Return whether `cell` is None, NaN, or pandas' NaT or NA."""
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def is_code(text: str) -> bool:
    """Return whether `text` is three or more digits with a leading zero, as in a postcode."""
    return bool(_ZERO_PADDED_CODE.fullmatch(text))


def parse_number(cell: Any, allow_decimal_comma: bool = True) -> int | float | None:
    """Return the finite number in `cell`, or None. `1,500` is ambiguous, and gives None."""
    if isinstance(cell, Integral):
        return int(cell)
    text = format_cell(cell)
    if "," in text and not allow_decimal_comma:
        return None
    if match := _INTEGER.fullmatch(text):
        return int(match[1])
    if not (_NUMBER.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text)):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() else number if math.isfinite(number) else None


def is_numeric(cell: Any) -> bool:
    """Return whether `cell` is a number or a Boolean, which counts as 0 or 1."""
    return parse_number(cell) is not None or format_cell(cell).casefold() in BOOLEANS
