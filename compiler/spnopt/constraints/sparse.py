"""Ranged linear rows in compressed sparse row form, for side constraints and lowerings alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from padd.arrays import Ints, compute_offsets, compute_segment_ids, gather_segments
from spnopt._support.readonly import ReadOnly

type Numbers = NDArray[Any]  # int64 in side constraints, float64 in a lowering


class SparseRow(NamedTuple):
    columns: list[int]
    coefficients: list[Any]
    lower: Any
    upper: Any


@dataclass(frozen=True, eq=False, repr=False)
class SparseRows(ReadOnly):
    """Rows `lower <= sum of coefficient * column <= upper`.

    Row r is the segment `start[r]:start[r + 1]`. It may be empty, and has no repeated column.
    """

    start: Ints
    column: Ints
    coefficient: Numbers
    lower: Numbers
    upper: Numbers

    @classmethod
    def from_triplets(
        cls, row: Ints, column: Ints, value: Numbers, lower: Numbers, upper: Numbers, **fields: Any
    ) -> Self:
        """Sort distinct entries by row and column. `fields` are those of a subclass."""
        order = (row * (column.max(initial=0) + 1) + column).argsort(kind="stable")
        start = compute_offsets(np.bincount(row, minlength=len(lower)))
        return cls(start, column[order], value[order], lower, upper, **fields)

    @property
    def row_count(self) -> int:
        return len(self.lower)

    @property
    def entry_row(self) -> Ints:
        return compute_segment_ids(self.start)

    def iter_rows(self) -> Iterator[SparseRow]:
        """Yield the rows as lists of Python numbers."""
        column, coefficient = self.column.tolist(), self.coefficient.tolist()
        rows = pairwise(self.start.tolist()), self.lower.tolist(), self.upper.tolist()
        for (first, end), lower, upper in zip(*rows, strict=True):
            yield SparseRow(column[first:end], coefficient[first:end], lower, upper)

    def sum_by_row(self, entry_values: Ints) -> Ints:
        # The prefix sums may overflow and wrap around; their differences are still exact.
        totals = compute_offsets(entry_values)
        return totals[self.start[1:]] - totals[self.start[:-1]]

    def compute_activities(self, column_values: NDArray[Any]) -> Ints:
        """Return the left-hand side of each integer row."""
        return self.sum_by_row(self.coefficient * column_values[self.column])

    def select_rows(self, rows: Ints) -> Self:
        start, entries = gather_segments(self.start, rows)
        fields = {"column": self.column[entries], "coefficient": self.coefficient[entries]}
        return replace(self, start=start, lower=self.lower[rows], upper=self.upper[rows], **fields)

    def substitute_columns(self, offset: NDArray[Any], new_column: Ints) -> Self:
        """Replace column c of integer rows by `offset[c]` plus column `new_column[c]`.

        A `new_column` of -1 fixes the column at its offset. The constants move into the bounds.
        """
        shift, column = self.compute_activities(offset), new_column[self.column]
        is_kept, bounds = column >= 0, {"lower": self.lower - shift, "upper": self.upper - shift}
        entries = {"column": column[is_kept], "coefficient": self.coefficient[is_kept]}
        return replace(self, start=compute_offsets(is_kept)[self.start], **entries, **bounds)


class SparseRowsBuilder:
    """Accumulates rows in lists, and converts them to `SparseRows`."""

    def __init__(self) -> None:
        self.start = [0]
        self.column: list[int] = []
        self.coefficient: list[Any] = []
        self.lower: list[Any] = []
        self.upper: list[Any] = []

    def add_row(
        self, columns: Iterable[int], coefficients: Iterable[Any], lower: float, upper: float
    ) -> None:
        self.column += columns
        self.coefficient += coefficients
        self.start.append(len(self.column))
        self.lower.append(lower)
        self.upper.append(upper)

    def add_rows(self, rows: SparseRows) -> None:
        self.start += (rows.start[1:] + len(self.column)).tolist()
        self.column += rows.column.tolist()
        self.coefficient += rows.coefficient.tolist()
        self.lower += rows.lower.tolist()
        self.upper += rows.upper.tolist()

    def truncate(self, row_count: int) -> None:
        del self.column[self.start[row_count] :], self.coefficient[self.start[row_count] :]
        del self.start[row_count + 1 :], self.lower[row_count:], self.upper[row_count:]

    def build[R: SparseRows](self, row_type: type[R], dtype: type, **fields: Any) -> R:
        indices = np.array(self.start, np.int64), np.array(self.column, np.int64)
        lists = self.coefficient, self.lower, self.upper
        numbers: list[Numbers] = [np.array(values, dtype) for values in lists]
        return row_type(*indices, *numbers, **fields)
