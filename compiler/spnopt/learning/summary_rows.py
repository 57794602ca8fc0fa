"""Find a file's rows that are not records: repeated headers, totals, units and notes."""

import math
import re
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spnopt.tables.cells import is_numeric, parse_number
from spnopt.tables.header import is_mostly_numeric
from spnopt.tables.markers import is_marker

_TOTAL = re.compile(r"(?i)\s*(grand )?totals?:?\s*")
_SUBTOTAL = re.compile(r"(?i)\s*sub-? ?totals?:?\s*")
_SUMMARY = re.compile(r"(?i)\s*((.* |sub-?)?totals?\b.{0,20}|(sum|average|mean|median):?\s*)")
_BOUNDARY_ROWS = 5  # at each end of a table, where notes and totals usually are
_MAX_RARE_FREQUENCY = 0.05  # a word with a higher relative frequency is an ordinary label
_SUM_TOLERANCE = 1e-6  # relative, for rounding error in a column's total


def find_summary_rows(
    rows: NDArray[np.int32], cells: list[Any], header: list[str] | None
) -> tuple[dict[int, str], dict[int, str]]:
    """Return the kind, by row index, of the certain non-records and of the ambiguous rows.

    `rows` holds indices into `cells`.
    """
    certain: dict[int, str] = {}
    ambiguous: dict[int, str] = {}

    @cache
    def count_cells(c: int) -> dict[str, int]:
        return _count_cells(rows[:, c], cells)

    def has_word_among_numbers(row: dict[int, str]) -> bool:
        words = (c for c, cell in row.items() if not is_numeric(cell))
        return any(is_mostly_numeric(count_cells(c).items()) for c in words)

    def is_column_sum(r: int, c: int) -> bool:
        counts = _count_cells(np.delete(rows[:r, c], list(ambiguous)), cells)  # without subtotals
        total = sum((parse_number(cell) or 0) * count for cell, count in counts.items())
        return math.isclose(total, parse_number(cells[rows[r, c]]) or 0, rel_tol=_SUM_TOLERANCE)

    if header is not None and set(header) <= set(cells):
        ids = {cell: k for k, cell in enumerate(cells)}
        copies = np.flatnonzero((rows == [ids[cell] for cell in header]).all(axis=1)).tolist()
        names = {c: x for c, x in enumerate(header) if copies and count_cells(c)[x] == len(copies)}
        if names:
            kinds = certain if has_word_among_numbers(names) else ambiguous
            kinds |= dict.fromkeys(copies, "a repeated header")
    label_ids = [k for k, cell in enumerate(cells) if _SUMMARY.fullmatch(str(cell))]
    labelled = np.flatnonzero(np.isin(rows, label_ids).any(axis=1)).tolist() if label_ids else []
    boundary = {*range(len(rows))[:_BOUNDARY_ROWS], *range(len(rows))[-_BOUNDARY_ROWS:]}
    for r in sorted(boundary.union(labelled).difference(certain, ambiguous)):
        filled = {c: cells[k] for c, k in enumerate(rows[r].tolist()) if not is_marker(cells[k])}
        words = {c: cell for c, cell in filled.items() if not is_numeric(cell)}
        numbers = filled.keys() - words.keys()
        word_count = max((count_cells(c)[cell] for c, cell in words.items()), default=0)
        label = next(iter(words.values())) if len(words) == 1 else ""
        is_at_end = r >= max(len(rows) - _BOUNDARY_ROWS, _BOUNDARY_ROWS)
        has_totals_shape = is_at_end and word_count < 2 and len(words) < 2 and len(numbers) > 1
        has_sums = (
            has_totals_shape
            and any(count_cells(c)[filled[c]] == 1 for c in numbers)
            and all(is_column_sum(r, c) for c in numbers)
        )
        if has_sums and _TOTAL.fullmatch(label):
            certain[r] = "totals"
        elif (
            has_sums
            or _SUBTOTAL.fullmatch(label)
            or (_TOTAL.fullmatch(label) and word_count <= _MAX_RARE_FREQUENCY * len(rows))
            or (_SUMMARY.fullmatch(label) and word_count == 1)
        ):
            ambiguous[r] = "a row of totals"
        elif r in boundary and word_count == 1 and not numbers and len(rows) > _BOUNDARY_ROWS:
            if has_word_among_numbers(words):
                ambiguous[r] = "a row of units"
            elif list(words) == [0] and rows.shape[1] > 1:
                ambiguous[r] = "a note"
    return certain, ambiguous


def _count_cells(column: NDArray[np.int32], cells: list[Any]) -> dict[str, int]:
    ids, counts = np.unique(column, return_counts=True)
    return {cells[k]: count for k, count in zip(ids.tolist(), counts.tolist(), strict=True)}
