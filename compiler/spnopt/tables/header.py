"""Header detection for a file whose column names are not known in advance."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from spnopt.tables.cells import is_numeric, normalise_cell, parse_number
from spnopt.tables.markers import is_marker
from spnopt.tables.table import is_range_header

# A row of values that occur in no other row is a header if a record has such values with at most
# this probability, estimated from at least this many rows.
_MAX_HEADER_PROBABILITY, _MIN_ROW_COUNT = 0.01, 30
_MIN_RECORD_PROBABILITY = 0.05  # from this probability up, such a row is an ordinary record
_YEARS = range(1900, 2101)


def detect_header(first: list[str], following: Sequence[list[str]]) -> bool | None:
    """Return whether the row `first` is a header, or None if that is ambiguous."""
    rows = [row for row in following if any(map(str.strip, row))]
    records = [row for row in rows if row != first]  # concatenated files repeat their header
    cells = {c: normalise_cell(cell) for c, cell in enumerate(first) if not is_marker(cell)}
    textual = {c for c, cell in cells.items() if not is_numeric(cell)}
    if not records:
        return bool(textual) and not rows
    counts = {c: Counter(normalise_cell(row[c]) for row in records if c < len(row)) for c in cells}
    unseen = {c for c, cell in cells.items() if cell not in counts[c]}
    seen, copy_count = cells.keys() - unseen, len(rows) - len(records)
    if len(cells) > 2 and is_range_header(first) and len(unseen) > 1:
        return True

    # Good-Turing estimate: the probability of an unseen value is the frequency of singletons.
    singleton_counts = (sum(count == 1 for count in counts[c].values()) for c in unseen)
    probability = math.prod((n + copy_count + 1) / (len(rows) + 1) for n in singleton_counts)
    has_text_above_numbers = any(is_mostly_numeric(counts[c].items()) for c in textual & unseen)
    is_outlier = probability <= _MAX_HEADER_PROBABILITY and len(rows) >= _MIN_ROW_COUNT
    if (has_text_above_numbers or (is_outlier and not copy_count)) and len(unseen) > 2 * len(seen):
        return True
    is_mostly_unseen_text = 2 * len(textual & unseen) > len(cells)
    is_ambiguous = (
        has_text_above_numbers
        or (probability < _MIN_RECORD_PROBABILITY and (bool(textual & unseen) or not seen))
        or (is_mostly_unseen_text and len(textual) == len(cells) and not copy_count)
        or _is_series([parse_number(cell) for c, cell in cells.items() if c not in textual])
    )
    return None if is_ambiguous else False


def is_mostly_numeric(counts: Iterable[tuple[str, int]]) -> bool:
    """Return whether a column has more numeric than text cells, given (cell, count) pairs."""
    return sum(n if is_numeric(cell) else -n for cell, n in counts if not is_marker(cell)) > 0


def _is_series(numbers: list[int | float | None]) -> bool:
    """Return whether `numbers` are ascending years, or three or more equally spaced integers."""
    integers = [number for number in numbers if isinstance(number, int)]
    steps = {b - a for a, b in pairwise(integers)}
    if len(integers) < len(numbers) or min(steps, default=0) <= 0:
        return False
    return all(x in _YEARS for x in integers) or (len(integers) > 2 and len(steps) == 1)
