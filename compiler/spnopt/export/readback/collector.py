"""The part of reading a model back that is independent of its solver."""

import math
from collections.abc import Callable, Container, Sequence
from fractions import Fraction

import numpy as np

from padd.arrays import Bools
from spnopt.constraints.builder import ConstraintBuilder, normalise_row
from spnopt.constraints.formulas import Formula, make_or, negate
from spnopt.constraints.linear import Helper, LinearConstraints
from spnopt.constraints.lowering import Lowering
from spnopt.constraints.objective import Exact, ExactTerms, Objective, ProbabilityRow
from spnopt.constraints.sparse import SparseRowsBuilder
from spnopt.errors import BudgetError, ConstraintError
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.solving.extended.task import ExtendedTask, MipResidual, SatResidual, to_exact
from spnopt.solving.task import Task

MAX_SEARCH_RANGE = 2**32  # constraints on an added variable with a wider domain skip the search


def create_edit_error(label: str) -> ConstraintError:
    return ConstraintError(
        f"{label} belongs to the circuit's encoding, and was changed or deleted: "
        "undo that, or call model.replace_diagram to change the circuit"
    )


def create_reference_error(label: str, variable: str) -> ConstraintError:
    return ConstraintError(
        f"{label} uses {variable}, which belongs to the circuit's encoding: use indicators, "
        "helpers and your own variables, or log_probability in a linear constraint or objective"
    )


def convert_root(encoded: EncodedObjective, coefficient: Exact) -> tuple[Exact, Exact]:
    """Return the root column's term as a weight of the log-probability and a constant."""
    weight = coefficient / Fraction(encoded.unit)
    return weight, -weight * Fraction(encoded.log_scale)


def convert_row(encoded: EncodedObjective, row: ProbabilityRow) -> ProbabilityRow | None:
    """Convert a row whose `weight` is the root column's; None if it is not linear in nats."""
    if encoded.is_logarithmic:
        weight, constant = convert_root(encoded, row.weight)
        return row._replace(weight=weight, lower=row.lower - constant, upper=row.upper - constant)
    if row.terms or not row.is_lower_limit:
        return None
    threshold = to_exact(encoded.to_log_value(float(row.lower_limit)))
    return row._replace(weight=1, lower=threshold, upper=math.inf)


class TaskCollector:
    """Collects variables, then constraints. The indicators' ids are their columns."""

    def __init__(self, task: Task) -> None:
        self.builder = ConstraintBuilder(task.circuit.variables)
        self.columns = {slot: slot for slot in range(self.builder.slot_count)}  # by variable id
        self._probability_rows: list[ProbabilityRow] = []
        self._task, self._names = task, dict[str, int]()
        self._kept = task.constraints.select_rows(np.zeros(0, np.int64))

    def add_variable(self, variable_id: int, name: str, lower: int, upper: int) -> None:
        helpers, index = self._task.constraints.helpers, variable_id - self.builder.slot_count
        column = self.builder.add_helper(Helper(None, lower, max(lower, upper)))
        self.columns[variable_id] = column
        if label := helpers[index].name if index < len(helpers) else name:
            self._names.setdefault(label, column)
        if lower > upper:
            self.builder.add_row({}, 1, None)

    def keep_rows(self, is_unchanged: Bools, residual_variables: Container[int] = ()) -> Bools:
        """Reuse the side rows that are unchanged, with their helpers. Return their mask."""
        constraints, builder = self._task.constraints, self.builder
        is_changed = np.zeros(constraints.column_count, np.int64)
        for k, helper in enumerate(constraints.helpers):
            x = builder.slot_count + k
            is_moved = self.columns.get(x) != x or x in residual_variables
            is_changed[x] = is_moved or builder.helpers[k][1:] != helper[1:]
        is_kept: Bools = is_unchanged & (
            constraints.sum_by_row(is_changed[constraints.column]) == 0
        )
        self._kept = constraints.select_rows(np.flatnonzero(is_kept))
        return is_kept

    def map_literal(self, literal: int) -> int:
        return self.columns[literal] if literal >= 0 else ~self.columns[~literal]

    def map_terms(self, terms: ExactTerms) -> dict[int, Exact]:
        return {self.columns[variable_id]: a for variable_id, a in terms.items()}

    def try_add(self, encode: Callable[[Lowering], Formula], literals: Sequence[int] = ()) -> bool:
        """Add a formula that `literals` enforce. Return False if its rows are too large."""
        builder, lowering = self.builder, Lowering(self.builder)
        checkpoint = builder.get_checkpoint()
        builder.begin_constraint(-1)
        try:
            guards = (negate(self.to_formula(literal)) for literal in literals)
            lowering.add_formula(make_or(*guards, encode(lowering)))
        except ConstraintError, BudgetError:
            builder.roll_back(checkpoint)
            return False
        return True

    def to_formula(self, literal: int) -> Formula:
        """Convert a column, or `~column` for its negation."""
        is_true = self.builder.make_range({max(literal, ~literal): 1}, 1, None)
        return is_true if literal >= 0 else negate(is_true)

    def make_range(self, terms: ExactTerms, lower: Exact, upper: Exact) -> Formula:
        if lower == math.inf or upper == -math.inf:
            return False
        scaled, low, high = dict[int, int](), None, None
        if lower > -math.inf:
            scaled, low, _ = normalise_row(dict(terms), ">=", lower)
        if upper < math.inf:
            scaled, _, high = normalise_row(dict(terms), "<=", upper)
        return self.builder.make_range(scaled, low, high)

    def add_probability_row(self, row: ProbabilityRow) -> None:
        """Add a row over variable ids, unless it has no bound."""
        if (row.lower, row.upper) != (-math.inf, math.inf):
            literals = list(map(self.map_literal, row.literals))
            terms = self.map_terms(row.terms)
            self._probability_rows.append(row._replace(terms=terms, literals=literals))

    def build_task(
        self, objective: Objective, residual: SatResidual | MipResidual | None
    ) -> ExtendedTask:
        """`objective` is over columns."""
        relaxation, rows = (
            Task(self._task.circuit, self._merge_rows(objective)),
            self._probability_rows,
        )
        return ExtendedTask(relaxation, objective, rows, residual, [*self.columns], self._names)

    def _merge_rows(self, objective: Objective) -> LinearConstraints:
        """Join the kept and the added rows, with the automata whose helpers nothing else uses."""
        kept, added, rows = self._kept, self.builder.build(), SparseRowsBuilder()
        rows.add_rows(kept)
        rows.add_rows(added)
        used = {*added.column.tolist(), *objective.terms}
        for row in self._probability_rows:
            used.update(row.terms, (max(x, ~x) for x in row.literals))
        first = self.builder.slot_count
        automata = (x for x in kept.automata if used.isdisjoint(first + k for k in x.helpers))
        ids = (first + k for k in kept.carries)
        carries = [self.columns[x] - first for x in ids if x in self.columns]
        return rows.build(
            LinearConstraints,
            np.int64,
            variables=added.variables,
            helpers=added.helpers,
            origin=np.append(kept.origin, added.origin),
            automata=tuple(automata),
            carries=(*carries, *added.carries),
        )
