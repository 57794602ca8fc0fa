"""A lowered model's linear rows, each with its name in the exported files and its origin."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from padd.arrays import Bools, Floats, Ints, compute_offsets
from spnopt._support.readonly import read_only_property
from spnopt.constraints.sparse import SparseRows
from spnopt.errors import QueryError
from spnopt.passes.printing import format_aligned_latex, rows_to_sympy

NO_SOURCE = -1

_ROW_NAME = re.compile(r"_r([0-9]{1,18})(_low)?")


class SourceKind(Enum):
    """What a row's `source` is the index of. Rows are sorted by this, then by their source."""

    CONSTRAINT = auto()  # in `Problem.constraints`
    VARIABLE = auto()
    COMPONENT = auto()
    STEP = auto()  # of the bilinear program, so an index into `Model.equations`
    NONE = auto()


class RowKind(Enum):
    CONSTRAINT = SourceKind.CONSTRAINT, "a side constraint"
    PROBABILITY = SourceKind.CONSTRAINT, "a limit on the probability"
    ONE_VALUE = SourceKind.VARIABLE, "the variable takes one value"
    INDICATOR = SourceKind.VARIABLE, "the flow through a value equals its indicator"
    CONSERVATION = SourceKind.COMPONENT, "the flow that leaves equals the flow that arrives"
    PIECES = SourceKind.COMPONENT, "a choice's entropy pieces share its flow"
    OVERLAP = SourceKind.COMPONENT, "a choice's overlap covers its pieces' smaller shares"
    SIDE = SourceKind.COMPONENT, "a choice's overlap is at most one side's flow"
    COUPLING = SourceKind.COMPONENT, "a choice's sides agree on a variable where they overlap"
    LOG_PRODUCT = SourceKind.COMPONENT, "a branch's log-value is the sum of its factors'"
    TANGENT = SourceKind.COMPONENT, "a sum's log-value is at least a tangent"
    MCCORMICK = SourceKind.STEP, "a message, or its product with an indicator"
    OBJECTIVE = SourceKind.NONE, "the log-probability"

    def __init__(self, source_kind: SourceKind, description: str) -> None:
        self.source_kind, self.description = source_kind, description


_ROW_KINDS = list(RowKind)


@dataclass(frozen=True, eq=False, repr=False)
class LinearRows(SparseRows):
    """A mixed-integer program. Row r is named `_r{r}`, and its columns are sorted."""

    column_lower: Floats
    column_upper: Floats
    is_integer: Bools
    kind: Ints  # per row, an index into `RowKind`
    source: Ints  # per row; see `SourceKind`
    _name_blocks: list[Sequence[str] | tuple[str, range]]

    @read_only_property
    def column_names(self) -> list[str]:
        blocks = (
            [f"_{block[0]}{i}" for i in block[1]] if isinstance(block, tuple) else block
            for block in self._name_blocks
        )
        return list(chain.from_iterable(blocks))

    @property
    def column_count(self) -> int:
        return len(self.is_integer)

    @property
    def sizes(self) -> dict[str, int]:
        return {"rows": self.row_count, "columns": self.column_count, "nonzeros": len(self.column)}

    def get_index(self, row: int | str) -> int:
        """Return the index of a row, given as an index or by its name in a file."""
        if not isinstance(row, str):
            return range(self.row_count)[row]
        if not (match := _ROW_NAME.fullmatch(row)) or int(match[1]) >= self.row_count:
            raise QueryError(f"no row is named {row!r}: the rows are _r0 to _r{self.row_count - 1}")
        return int(match[1])

    def get_name(self, row: int) -> str:
        return f"_r{row}"

    def get_kind(self, row: int) -> RowKind:
        return _ROW_KINDS[int(self.kind[row])]

    def find_rows(self, kind: RowKind) -> Ints:
        return np.flatnonzero(self.kind == _ROW_KINDS.index(kind))

    def has_source_kind(self, source_kind: SourceKind) -> Bools:
        """Return the mask of the rows whose `source` is an index of this kind."""
        kinds = [i for i, kind in enumerate(_ROW_KINDS) if kind.source_kind is source_kind]
        is_match: Bools = np.isin(self.kind, kinds) & (self.source != NO_SOURCE)
        return is_match

    def get_terms(self, row: int) -> list[tuple[float, str]]:
        """Return a row's coefficients with their columns' names."""
        entries, names = slice(self.start[row], self.start[row + 1]), self.column_names
        pairs = zip(self.coefficient[entries].tolist(), self.column[entries].tolist(), strict=True)
        return [(coefficient, names[column]) for coefficient, column in pairs]

    def list_bounds(self, row: int) -> list[tuple[str, str, float]]:
        """Return a row as one or two (name, sense, bound) relations, as the files have it."""
        name, lower, upper = self.get_name(row), float(self.lower[row]), float(self.upper[row])
        if lower == upper or lower == -np.inf:
            return [(name, "=" if lower == upper else "<=", upper)]
        if upper == np.inf:
            return [(name, ">=", lower)]
        return [(name, "<=", upper), (f"{name}_low", ">=", lower)]

    def __len__(self) -> int:
        return self.row_count

    def __getitem__(self, row: int | str) -> str:
        """Return a row as text, with the positive terms first."""
        row = self.get_index(row)
        text = format_terms(self.get_terms(row))
        (_, sense, bound), *lower = self.list_bounds(row)
        prefix = f"{_format_number(lower[0][2])} <= " if lower else ""
        return f"{prefix}{text} {sense} {_format_number(bound)}"

    def __repr__(self) -> str:
        return f"<LinearRows: {', '.join(f'{n:,} {name}' for name, n in self.sizes.items())}>"

    def _repr_latex_(self) -> str:
        return format_aligned_latex(len(self), lambda row: rows_to_sympy(self, [row])[0])


class RowsBuilder:
    """Collects columns, rows and their entries in batches."""

    def __init__(self) -> None:
        self.column_count = self._row_count = 0
        self._name_blocks: list[Sequence[str] | tuple[str, range]] = []
        self._columns: list[tuple[Floats, ...]] = [(np.zeros(0),) * 3]
        self._rows: list[tuple[Floats, ...]] = [(np.zeros(0),) * 4]
        self._entries: list[tuple[Ints, ...]] = [(np.zeros(0, np.int64),) * 3]

    def add_named_columns(
        self, names: Sequence[str], lower: ArrayLike, upper: ArrayLike, is_integer: bool = False
    ) -> Ints:
        self._name_blocks.append(list(names))
        return self._add_domains(len(names), lower, upper, is_integer)

    def add_columns(
        self, prefix: str, count: int, lower: ArrayLike, upper: ArrayLike, first_number: int = 0
    ) -> Ints:
        """Add `count` continuous columns, named `_{prefix}0` and so on; return their indices."""
        self._name_blocks.append((prefix, range(first_number, first_number + count)))
        return self._add_domains(count, lower, upper, False)

    def add_rows(
        self,
        kind: RowKind,
        sources: ArrayLike,
        lower: ArrayLike,
        upper: ArrayLike,
        *terms: tuple[ArrayLike, ArrayLike],
    ) -> Ints:
        """Add a row for each source, with (coefficients, columns) terms; return their indices."""
        rows = self._row_count + np.arange(np.size(sources))
        self._rows.append(np.broadcast_arrays(sources, _ROW_KINDS.index(kind), lower, upper))
        self._row_count += len(rows)
        for coefficients, columns in terms:
            self.add_entries(rows, columns, coefficients)
        return rows

    def add_entries(self, rows: ArrayLike, columns: ArrayLike, coefficients: ArrayLike) -> None:
        self._entries.append(np.broadcast_arrays(rows, columns, coefficients))

    def build_rows(self) -> LinearRows:
        """Sort the rows by their sources, sum duplicate entries and drop zeros."""
        source, kind, lower, upper = map(np.concatenate, zip(*self._rows, strict=True))
        row, column, coefficient = map(np.concatenate, zip(*self._entries, strict=True))
        source, kind = source.astype(np.int64), kind.astype(np.int64)
        section = np.array([kind.source_kind.value for kind in _ROW_KINDS])[kind]
        order, stride = np.lexsort((source, section)), max(self.column_count, 1)
        keys, group = np.unique(np.argsort(order)[row] * stride + column, return_inverse=True)
        total = np.bincount(group, coefficient).astype(np.float64)
        row, column = np.divmod(keys[total != 0], stride)
        column_lower, column_upper, is_integer = map(
            np.concatenate, zip(*self._columns, strict=True)
        )
        return LinearRows(
            compute_offsets(np.bincount(row, minlength=len(order))),
            column,
            total[total != 0],
            lower[order] + 0.0,  # normalises -0.0
            upper[order] + 0.0,
            column_lower,
            column_upper,
            is_integer > 0,
            kind[order],
            source[order],
            self._name_blocks,
        )

    def _add_domains(
        self, count: int, lower: ArrayLike, upper: ArrayLike, is_integer: bool
    ) -> Ints:
        self._columns.append(np.broadcast_arrays(lower, upper, np.full(count, is_integer)))
        self.column_count += count
        return np.arange(self.column_count - count, self.column_count)


def format_terms(terms: Iterable[tuple[float, str]]) -> str:
    """Return a sum of (coefficient, name) terms, the positive first. A constant has no name."""
    text = ""
    for coefficient, name in sorted(terms, key=lambda term: term[0] < 0):
        text += (" - " if coefficient < 0 else " + ") if text else "-" * (coefficient < 0)
        is_unit = name and abs(coefficient) == 1
        text += name if is_unit else f"{_format_number(abs(coefficient))} {name}".rstrip()
    return text or "0"


def _format_number(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 2**63 else f"{value:.6g}"
