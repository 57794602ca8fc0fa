"""McCormick linearisation of a bilinear program, over scaled messages."""

import numpy as np
from numpy.typing import ArrayLike

from padd.arrays import Bools, Ints, compute_segment_ids
from spnopt.passes.paper import PaperProgram
from spnopt.passes.program import NO_SLOT, UNIT_MESSAGE, BilinearProgram
from spnopt.passes.rows import RowKind, RowsBuilder
from spnopt.passes.scaling import ScaledProgram, scale_program

MIN_COEFFICIENT = 1e-8  # SCIP and HiGHS treat a coefficient of 1e-9 as zero


def add_mccormick_rows(rows: RowsBuilder, program: BilinearProgram) -> tuple[int, float]:
    """Add columns in [0, 1] for the messages and products, to a model that starts with the slots.

    Return a column and a `log_scale`: at each assignment, the circuit is `exp(log_scale)` times the
    column's only feasible value. Coefficients below `MIN_COEFFICIENT` are rounded up.
    """
    scaled, variables = scale_program(program, MIN_COEFFICIENT), program.variables
    builder = _McCormickBuilder(rows, scaled)
    is_bilinear = (program.slot != NO_SLOT) & (program.source != UNIT_MESSAGE)
    if isinstance(program, PaperProgram):
        builder.add_envelopes(np.flatnonzero(is_bilinear))
        builder.add_definitions(np.ones(program.step_count, bool))
    else:
        first, term_count = program.start[:-1], np.diff(program.start)
        domain_size = np.append(variables.sizes[variables.slot_variable], 0)[program.slot[first]]
        is_two_valued = is_bilinear[first] & ((domain_size == 2) | (term_count == 1))
        builder.add_projected_envelopes(np.flatnonzero(is_two_valued))
        builder.add_disaggregations(is_bilinear[first] & ~is_two_valued, term_count == domain_size)
        builder.add_definitions(~is_two_valued)
    return builder.message_offset + program.step_count, scaled.log_scale


class _McCormickBuilder:
    """Adds rows in batches. In the formulas, u is a step's incoming message, v its outgoing
    message, x an indicator, and z the product u x.
    """

    def __init__(self, rows: RowsBuilder, scaled: ScaledProgram) -> None:
        program, self.message_offset = scaled.program, rows.column_count  # the column of message 0
        lower = np.arange(program.step_count + 1) == UNIT_MESSAGE
        rows.add_columns("u", len(lower), lower, 1)
        self._rows, self._scaled, self._program = rows, scaled, program
        self._term_step = compute_segment_ids(program.start)
        self._source_column = self.message_offset + program.source
        # Per term, the column that its coefficient multiplies.
        self._term_column = np.where(program.slot == NO_SLOT, self._source_column, program.slot)

    def add_rows(
        self, steps: Ints, lower: ArrayLike, upper: ArrayLike, *terms: tuple[ArrayLike, ArrayLike]
    ) -> Ints:
        return self._rows.add_rows(RowKind.MCCORMICK, steps, lower, upper, *terms)

    def add_definitions(self, is_selected: Bools) -> None:
        """Define v as the sum of its terms, in each selected step."""
        steps, terms = np.flatnonzero(is_selected), is_selected[self._term_step]
        rows = self.add_rows(steps, 0, 0, (1, self.message_offset + 1 + steps))
        term_rows = rows.repeat(np.diff(self._program.start)[steps])
        self._rows.add_entries(
            term_rows, self._term_column[terms], -self._scaled.coefficient[terms]
        )

    def add_envelopes(self, terms: Ints) -> None:
        """Add z <= x, z <= u and z >= u + x - 1 for each of `terms`."""
        z, x, steps = self._add_product_columns(terms)
        u = self._source_column[terms]
        self.add_rows(steps, -np.inf, 0, (1, z), (-1, u))
        self.add_rows(steps, -1, np.inf, (1, z), (-1, u), (-1, x))

    def add_projected_envelopes(self, steps: Ints) -> None:
        """Add v = u (p + (1 - p) x) without a column z, where x has the larger coefficient."""
        program, coefficient = self._program, self._scaled.coefficient
        first, last = program.start[steps], program.start[steps + 1] - 1
        larger = np.where(coefficient[first] >= coefficient[last], first, last)
        p = np.where(first == last, 0.0, coefficient[first + last - larger])
        # The coefficient 1 - p must not be so small that a solver drops it.
        p = np.where(p > 1 - MIN_COEFFICIENT / 4, 1.0, p)
        v, u, x = self.message_offset + 1 + steps, self._source_column[first], program.slot[larger]
        self.add_rows(steps, -np.inf, 0, (1, v), (-1, u))
        self.add_rows(steps, -np.inf, 0, (1, v), (-p, u), (p - 1, x))
        self.add_rows(steps, p - 1, np.inf, (1, v), (-1, u), (p - 1, x))
        self.add_rows(steps[p > 0], 0, np.inf, (1, v[p > 0]), (-p[p > 0], u[p > 0]))

    def add_disaggregations(self, is_selected: Bools, has_all_values: Bools) -> None:
        """Split u among the variable's values in each selected step: z <= x, and the z sum to u."""
        z, x, term_step = self._add_product_columns(np.flatnonzero(is_selected[self._term_step]))
        steps, u = np.flatnonzero(is_selected), self._source_column[self._program.start[:-1]]
        rows = self.add_rows(steps, np.where(has_all_values[steps], 0, -np.inf), 0, (-1, u[steps]))
        self._rows.add_entries(rows[np.searchsorted(steps, term_step)], z, 1)
        # A value of probability zero has no z, so sum z >= u holds only where sum x = 1.
        steps, is_partial = steps[~has_all_values[steps]], ~has_all_values[term_step]
        rows = self.add_rows(steps, -1, np.inf, (-1, u[steps]))
        term_rows = rows[np.searchsorted(steps, term_step[is_partial])]
        self._rows.add_entries(term_rows, z[is_partial], 1)
        self._rows.add_entries(term_rows, x[is_partial], -1)

    def _add_product_columns(self, terms: Ints) -> tuple[Ints, Ints, Ints]:
        """Give each term a column z with z <= x; return z, x and the steps. Call at most once."""
        self._term_column[terms] = z = self._rows.add_columns("z", len(terms), 0, 1, first_number=1)
        x, steps = self._program.slot[terms], self._term_step[terms]
        self.add_rows(steps, -np.inf, 0, (1, z), (-1, x))
        return z, x, steps
