"""Missing-value markers: the conventional ones, and those that the user declares."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from spnopt._support.formatting import format_suggestion
from spnopt.errors import FormatError, QueryError
from spnopt.tables.cells import format_cell, is_null, strip_zero_fraction

MISSING = -1  # the position of a missing cell

type MarkerSpec = Iterable[object] | str | float | None  # items of the form WORD or COLUMN=WORD

_UNAMBIGUOUS_MARKERS = frozenset({"?", "NaN", "#N/A", "<NA>"})
# Markers in a numeric column. In a text column they may be labels, as NA is for North America.
_NUMERIC_MARKERS = frozenset({"na", "n/a", "nan", "null", "#n/a", "<na>"})


class AmbiguousCellError(FormatError):
    """A cell has two interpretations, such as a label and a marker, and the user must choose."""


def format_marker_error(column: str, cell: object) -> str:
    text = format_cell(cell)
    return (
        f"{text!r} in column {column!r} may be a label or a missing cell: pass --missing {text} or "
        f"--not-missing {text}, or {column}={text} for this column alone "
        "(in Python, missing= or not_missing=)"
    )


def is_marker(cell: Any) -> bool:
    """Return whether `cell` is empty, or is a missing-value marker by some convention."""
    if is_null(cell):
        return True
    text = format_cell(cell)
    return not text or text == "?" or text.casefold() in (*_NUMERIC_MARKERS, "none")


class Markers(NamedTuple):
    """The user's declarations that apply to one column: whether each word is missing."""

    for_table: Mapping[str, bool]
    for_column: Mapping[str, bool]  # overrides `for_table`

    def get_declaration(self, cell: Any) -> bool | None:
        if not (self.for_column or self.for_table):
            return None
        key = _make_key(cell)
        return self.for_column.get(key, self.for_table.get(key))

    def is_declared_for_column(self, cell: Any) -> bool:
        return _make_key(cell) in self.for_column

    def is_missing(self, cell: Any, is_numeric_column: bool) -> bool | None:
        """Return None for a cell that may be either a label or a marker."""
        if is_null(cell) or not (text := format_cell(cell)):
            return True
        if (declaration := self.get_declaration(cell)) is not None:
            return declaration
        if text in _UNAMBIGUOUS_MARKERS:
            return True
        if text.casefold() in _NUMERIC_MARKERS:
            return is_numeric_column or None
        # Python writes None for a missing value, but it may also mean zero, or "no symptom".
        if text == "None" or (is_numeric_column and text.casefold() == "none"):
            return None
        return False


def parse_markers(
    missing: MarkerSpec, not_missing: MarkerSpec, names: Collection[str]
) -> dict[str, Markers]:
    """Return the declarations for each column in `names`."""
    for_table: dict[str, bool] = {}
    by_column: dict[str, dict[str, bool]] = {name: {} for name in names}
    for items, is_missing in ((missing, True), (not_missing, False)):
        if isinstance(items, Mapping):
            raise QueryError("missing and not_missing take a list of items WORD or COLUMN=WORD")
        is_list = isinstance(items, Iterable) and not isinstance(items, str)
        for item in items if is_list else [items]:  # type: ignore[union-attr]
            if item is None:
                continue  # a null cell is always missing; it is not the text None
            name, word = _split_item(str(item), names)
            declarations = by_column[name] if name else for_table
            if declarations.setdefault(_make_key(word), is_missing) != is_missing:
                raise QueryError(f"{item!r} is declared both missing and not missing")
    return {name: Markers(for_table, for_column) for name, for_column in by_column.items()}


def _split_item(item: str, names: Collection[str]) -> tuple[str, str]:
    """Return the column, or "" for every column, and the word. Either may contain an `=`."""
    for separator in re.finditer("=", item):
        if (name := item[: separator.start()].strip()) in names:
            return name, item[separator.end() :]
    if match := re.match(r"(\w[^=]*)=", item):
        raise QueryError(f"unknown column in {item!r}{format_suggestion(match[1], names)}")
    return "", item


def _make_key(cell: Any) -> str:
    """Return a key by which -99 matches -99.0, while 99 does not match the code 0099."""
    return strip_zero_fraction(format_cell(cell))
