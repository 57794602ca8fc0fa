"""Map a column's cells to the positions of a variable's labels."""

from collections import Counter
from datetime import datetime, time
from typing import Any

import numpy as np

from spnopt._support.formatting import format_list
from spnopt.circuit import Variable
from spnopt.errors import QueryError
from spnopt.tables.bins import Bins
from spnopt.tables.cells import BOOLEANS, format_cell, is_code, is_null, is_numeric, parse_number
from spnopt.tables.markers import (
    MISSING,
    AmbiguousCellError,
    Markers,
    format_marker_error,
    is_marker,
)

_MAX_CACHED_CELLS = 4096  # bounds the memory used for a column of distinct measurements


class CellReader(dict[Any, Any]):
    """`reader[cell]` is a label's position, or MISSING; any other cell raises QueryError.

    For a continuous variable it is the cell's number, or None. If the labels are bins, a number
    maps to its bin. A label takes precedence over a conventional marker, so NA can be a value.

    With `markers`, a cell that may be data or a marker raises AmbiguousCellError. Without them it
    is missing, which is safe for callers that overwrite no cell.
    """

    def __init__(self, variable: Variable, markers: Markers | None = None) -> None:
        self.variable, self._markers = variable, markers
        texts = [] if variable.densities else [format_cell(str(x)) for x in variable.values]
        self._by_text = {text: k for k, text in enumerate(texts) if text}
        self._by_folded_text = _index_unique([text.casefold() for text in texts])
        self._by_number = _index_unique(list(map(parse_number, texts)))
        self.bins = Bins.from_labels(variable.values)
        self._is_numeric = self.bins is not None or all(map(is_numeric, texts))
        self[None] = None if variable.densities else MISSING

    def __missing__(self, cell: Any) -> Any:
        if is_null(cell):
            return self[None]
        value = self._read_cell(cell)
        if len(self) < _MAX_CACHED_CELLS:
            self[cell] = value
        return value

    def accepts(self, cell: Any) -> bool:
        try:
            self[cell]
        except QueryError:
            return False
        return True

    def _read_cell(self, cell: Any) -> Any:
        variable, position = self.variable, self._find_label(cell)
        if self._is_missing(cell, is_label=position is not None):
            return self[None]
        if position is not None:
            return position
        number, text = parse_number(cell), format_cell(cell)
        if variable.densities:
            variable.evaluate_densities(text if number is None else number)
            return float(text) if number is None else number
        position = self.bins.find_position(number) if self.bins and number is not None else None
        if position is not None:
            return position
        domain = format_list(variable.values, 12)
        raise QueryError(f"{variable.name} has no value {text[:80]!r}: its values are {domain}")

    def _is_missing(self, cell: Any, is_label: bool) -> bool:
        name, markers = self.variable.name, self._markers
        if markers is None:
            return not is_label and is_marker(cell)
        if not is_label:
            if (is_missing := markers.is_missing(cell, self._is_numeric)) is None:
                raise AmbiguousCellError(format_marker_error(name, cell))
            return is_missing
        is_missing = bool(markers.get_declaration(cell))
        if is_missing and not markers.is_declared_for_column(cell):
            text = format_cell(cell)
            raise AmbiguousCellError(
                f"{text!r} is declared missing, but the network has it as a label of {name}: "
                f"pass --missing {name}={text} or --not-missing {name}={text} too "
                "(in Python, missing= or not_missing=)"
            )
        return is_missing

    def _find_label(self, cell: Any) -> int | None:
        text, values = format_cell(cell), self.variable.values
        position = self._by_text.get(text, self._by_folded_text.get(text.casefold()))
        if position is not None:
            return position
        if isinstance(cell, datetime) and cell.time() == time():
            return self._by_text.get(cell.date().isoformat())
        if (number := parse_number(cell)) is None:
            return self._by_number.get(BOOLEANS.get(text.casefold())) if len(values) == 2 else None
        position = self._by_number.get(number)
        if position is None and isinstance(cell, float):  # it may come from a float32 column
            with np.errstate(over="ignore"):
                narrowed = np.float32(cell)
            return self._by_number.get(parse_number(narrowed)) if float(narrowed) == cell else None
        # As text, 0117 and 117 are distinct codes. A numeric cell has no zeros, and may be either.
        if position is not None and isinstance(cell, str):
            return None if is_code(text) or is_code(str(values[position])) else position
        return position


def _index_unique(keys: list[Any]) -> dict[Any, int]:
    """Return the index of each key that occurs once, other than None and the empty string."""
    counts = Counter(keys)
    return {key: k for k, key in enumerate(keys) if counts[key] == 1 and key not in (None, "")}
