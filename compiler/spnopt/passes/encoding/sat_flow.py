"""The flow lowering in CP-SAT's integers: flows are multiples of a unit, and costs round down.

Three choices matter to CP-SAT's default search. Only the indicators are Boolean, since it probes
every Boolean. The objective is defined by an equality, which its presolve substitutes, so that no
neighbourhood can fix it. And parents' flows come first, so that a few decisions fix the rest.
"""

import math
from collections.abc import Sequence

import numpy as np

from padd.arrays import Floats
from spnopt.constraints.objective import FLOAT_ERROR
from spnopt.constraints.sparse import SparseRows
from spnopt.passes.encoding.objective import MIN_ROUNDING_ERROR, EncodedObjective
from spnopt.passes.encoding.sat_builder import CpSatBuilder
from spnopt.passes.flow.coupling import CouplingLimits
from spnopt.passes.flow.program import FlowProgram
from spnopt.passes.options import FLOW
from spnopt.passes.piecewise_linear import SLOPE_SCALE
from spnopt.passes.rows import RowsBuilder

FLOW_ROUNDING_SHARE = 0.4  # the rounding error to aim at, relative to the pieces' error

# Fewer rows than in a MIP, since CP-SAT adds rows to its LP slowly.
_COUPLING = CouplingLimits(rows_per_choice=4, leaves_per_variable=12)
_MAX_FLOW_BITS = 16  # times SLOPE_SCALE, keeps the pieces' rows where CP-SAT is reliable
_MAX_ACTIVITY_BITS = 58  # CP-SAT requires every row's activity to fit in 62 bits
_COST_ERROR_SHARE = 0.25  # of the rounding error; finer costs slow CP-SAT less than finer flows
# Nats times units of flow: ln 2 for the best integer split of a choice, and ln 2 for its pieces.
_SPLIT_ERROR = 2 * math.log(2)


def add_flow(
    builder: CpSatBuilder, flow: FlowProgram, indicators: Sequence[int]
) -> EncodedObjective:
    """Add the flow over the variables `indicators`, one for each slot."""
    rows_builder, slot_count = RowsBuilder(), len(indicators)
    rows_builder.add_columns("x", slot_count, 0, 1)
    cost_columns, costs = flow.add_rows(rows_builder, _COUPLING)
    rows = rows_builder.build_rows()
    flow_scale, cost_scale, error = _choose_scales(flow, costs)

    first = builder.variable_count
    order, arc_count = np.arange(rows.column_count - slot_count), len(flow.arc_cost)
    order[:arc_count] = np.flip(order[:arc_count])  # its own inverse
    upper_bounds = rows.column_upper[slot_count + order] * flow_scale
    builder.add_variables(np.rint(upper_bounds).astype(np.int64))
    variables = np.append(indicators, first + order).astype(np.int64)
    builder.add_rows(_scale_rows(rows, slot_count, flow_scale), variables)

    weights, unit = np.floor(costs * cost_scale).astype(np.int64), 1 / (flow_scale * cost_scale)
    # The domain is the row's whole range, or presolve would keep the row.
    lower, upper = (int(part.sum()) * flow_scale for part in (weights.clip(max=0), weights.clip(0)))
    root, is_term = builder.add_variable(lower, upper), weights != 0
    terms = variables[cost_columns[is_term]].tolist()
    builder.add_row([*terms, root], [*weights[is_term].tolist(), -1], 0, 0)
    accuracy = flow.log_floor, flow.log_ceiling, flow.error + error + 2 * FLOAT_ERROR
    log_scale = flow.log_offset - FLOAT_ERROR
    return EncodedObjective(FLOW, log_scale, *accuracy, root, unit, is_lower_bound=True)


def _choose_scales(flow: FlowProgram, costs: Floats) -> tuple[int, int, float]:
    """Return the integers for a flow of 1 and for a cost of 1, and their rounding error."""
    error = max(flow.error * FLOW_ROUNDING_SHARE, MIN_ROUNDING_ERROR)
    split_error = len(flow.choices) * _SPLIT_ERROR
    flow_scale = _round_up_scale(split_error / (error * (1 - _COST_ERROR_SHARE)), _MAX_FLOW_BITS)
    cost_count = flow.network.maximise_at_root(flow.choices.depth + 1)  # arcs and choices of a tree
    max_bits = _MAX_ACTIVITY_BITS - math.ceil(math.log2(flow_scale * (abs(costs) + 1).sum() + 1))
    cost_scale = _round_up_scale(cost_count / (error * _COST_ERROR_SHARE), max_bits)
    return flow_scale, cost_scale, split_error / flow_scale + cost_count / cost_scale


def _round_up_scale(scale: float, max_bits: int) -> int:
    """Return a power of two, at least 2, that reaches `scale` if it has at most `max_bits` bits."""
    return 1 << max(min(math.ceil(math.log2(max(scale, 1))), max_bits), 1)


def _scale_rows(rows: SparseRows, slot_count: int, flow_scale: int) -> SparseRows:
    """Return integer rows over the indicators and `flow_scale` times the other columns.

    A row with fractional coefficients must have a bound of 0, which its scaling leaves unchanged.
    """
    coefficient = np.rint(rows.coefficient * SLOPE_SCALE).astype(np.int64)
    divisor = np.gcd.reduceat(coefficient, rows.start[:-1]) if rows.row_count else coefficient
    coefficient //= divisor.repeat(np.diff(rows.start))
    coefficient[rows.column < slot_count] *= flow_scale
    lower, upper = (
        np.clip(bound * flow_scale, -(2.0**62), 2.0**62).astype(np.int64)
        for bound in (rows.lower, rows.upper)
    )
    return SparseRows(rows.start, rows.column, coefficient, lower, upper)
