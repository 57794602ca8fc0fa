"""The representation of side constraints that every solver takes: ranged integer rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from padd.arrays import Bools, Ints, renumber_kept
from spnopt.circuit import Variables
from spnopt.constraints.sparse import SparseRows, SparseRowsBuilder
from spnopt.constraints.unrolled import UnrolledAutomaton

INFINITY = 2**60  # each row's absolute terms sum to less, so partial sums fit in 64 bits


class Helper(NamedTuple):
    """An integer variable outside the circuit. Those that lowering adds have no name."""

    name: str | None
    lower: int
    upper: int


@dataclass(frozen=True, eq=False)
class LinearConstraints(SparseRows):
    """Integer rows, in which a bound of -INFINITY or INFINITY is absent.

    The columns are the indicators of the query's slots, then the helpers. A *point* lists each
    query variable's position, then each helper's value. Unnamed helpers are existentially
    quantified: a constraint holds when some values of them satisfy its rows.
    """

    variables: Variables
    helpers: tuple[Helper, ...]
    origin: Ints  # per row, the index of the user's constraint that it was lowered from, or -1
    automata: tuple[UnrolledAutomaton, ...] = ()  # redundant: the rows encode them too
    carries: tuple[int, ...] = ()  # the indices of the helpers that `carries.split_row` added

    @classmethod
    def create_empty(cls, variables: Variables) -> LinearConstraints:
        fields = {"variables": variables, "helpers": (), "origin": np.zeros(0, np.int64)}
        return SparseRowsBuilder().build(cls, np.int64, **fields)

    @property
    def column_count(self) -> int:
        return self.variables.slot_count + len(self.helpers)

    def encode_point(self, point: Ints) -> Ints:
        variable_count = len(self.variables)
        indicators = np.zeros(self.variables.slot_count, np.int64)
        indicators[self.variables.start[:-1] + point[:variable_count]] = 1
        return np.concatenate([indicators, point[variable_count:]])

    def is_satisfied(self, point: Ints) -> bool:
        """Check a point in exact integers."""
        values = zip(self.helpers, point[len(self.variables) :].tolist(), strict=True)
        if not all(helper.lower <= value <= helper.upper for helper, value in values):
            return False
        if not self.row_count:
            return True
        activity = self.compute_activities(self.encode_point(point))
        return bool(((self.lower <= activity) & (activity <= self.upper)).all())

    def find_violated_origin(self) -> int | None:
        """Return the origin of a row that no values within the columns' bounds can satisfy."""
        origins = self.origin[self.find_violated_rows(self.compute_column_bounds())]
        return int(origins[0]) if len(origins) else None

    def find_violated_rows(self, column_bounds: Ints) -> Bools:
        extremes = self.coefficient * column_bounds[self.column].T
        minimum, maximum = self.sum_by_row(extremes.min(0)), self.sum_by_row(extremes.max(0))
        return (minimum > self.upper) | (maximum < self.lower)

    def compute_column_bounds(self) -> Ints:
        """Return a row with the lower and the upper bound for each column."""
        bounds = [(0, 1)] * self.variables.slot_count + [helper[1:] for helper in self.helpers]
        return np.array(bounds, np.int64).reshape(-1, 2)

    def list_column_magnitudes(self) -> list[int]:
        """Return each column's maximum absolute value, but at least 1."""
        return list(np.abs(self.compute_column_bounds()).max(axis=1, initial=1).tolist())

    def fix_variables(self, positions: Ints, is_free: Bools, free: Variables) -> LinearConstraints:
        """Return the rows over the `free` variables, with the others fixed at their `positions`."""
        if not self.row_count:
            return replace(self, variables=free)
        is_kept = np.ones(self.column_count, bool)
        is_kept[: self.variables.slot_count] = is_free[self.variables.slot_variable]
        is_one = np.zeros(len(is_kept), bool)
        is_one[(self.variables.start[:-1] + positions)[positions >= 0]] = True
        rows = self.substitute_columns(is_one, renumber_kept(is_kept))
        lower, upper = (
            np.where(abs(old) == INFINITY, old, np.maximum(np.minimum(new, INFINITY), -INFINITY))
            for old, new in ((self.lower, rows.lower), (self.upper, rows.upper))
        )
        return replace(rows, variables=free, lower=lower, upper=upper, automata=())

    def select_rows(self, rows: Ints) -> Self:
        removed = set(np.delete(self.origin, rows).tolist() if self.automata else ())
        automata = tuple(x for x in self.automata if x.origin not in removed)
        return replace(super().select_rows(rows), origin=self.origin[rows], automata=automata)

    def add_row(self, columns: Ints, coefficients: Ints | int, lower: int, upper: int) -> Self:
        """Return a copy with one more row, which has no origin."""
        return replace(
            self,
            start=np.append(self.start, self.start[-1] + len(columns)),
            column=np.append(self.column, columns),
            coefficient=np.append(self.coefficient, np.broadcast_to(coefficients, len(columns))),
            lower=np.append(self.lower, lower),
            upper=np.append(self.upper, upper),
            origin=np.append(self.origin, -1),
        )
