"""A lowering as a mixed-integer program, independent of the solver and the file format."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from padd.arrays import Ints
from spnopt.constraints.linear import INFINITY, LinearConstraints
from spnopt.constraints.objective import DEFAULT_OBJECTIVE, Objective
from spnopt.constraints.sparse import SparseRows, SparseRowsBuilder
from spnopt.passes.encoding.mip_limits import to_linear_objective
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.flow.coupling import CouplingLimits
from spnopt.passes.flow.program import FlowProgram
from spnopt.passes.log_space import LinearStep
from spnopt.passes.mccormick import add_mccormick_rows
from spnopt.passes.options import FLOW, LOG_SPACE, MCCORMICK
from spnopt.passes.piecewise_linear import SLOPE_SCALE, LinearisedProgram
from spnopt.passes.program import BilinearProgram
from spnopt.passes.rows import NO_SOURCE, LinearRows, RowKind, RowsBuilder

MIP_TOLERANCE = 1e-6  # the feasibility and integrality tolerance of SCIP and HiGHS

_COUPLING = CouplingLimits(rows_per_choice=24, leaves_per_variable=5)
_MIN_COST = 1e-8  # a smaller one is rounding noise, and HiGHS warns of it
_MCCORMICK_SCALE = 1e4  # of the objective: solvers do not resolve values far below 1
_MCCORMICK_PRECISION = 0.01  # the relative error of one row's tolerance at `log_floor`


def start_mip(constraints: LinearConstraints, names: list[str]) -> RowsBuilder:
    """Return a builder with the columns and rows of `constraints`, and the exactly-one rows."""
    builder, variables = RowsBuilder(), constraints.variables
    bounds = constraints.compute_column_bounds()
    builder.add_named_columns(names, bounds[:, 0], bounds[:, 1], is_integer=True)
    kept = constraints.select_rows(list_side_rows(constraints))
    # MathOpt rejects inverted bounds, so such a row becomes 0 >= 1.
    is_valid = kept.lower <= kept.upper
    lower = np.where(is_valid, np.where(kept.lower > -INFINITY, kept.lower, -np.inf), 1)
    upper = np.where(is_valid & (kept.upper < INFINITY), kept.upper, np.inf)
    rows, entry_row = (
        builder.add_rows(RowKind.CONSTRAINT, kept.origin, lower, upper),
        kept.entry_row,
    )
    builder.add_entries(rows[entry_row], kept.column, kept.coefficient * is_valid[entry_row])
    rows = builder.add_rows(RowKind.ONE_VALUE, np.arange(len(variables)), 1, 1)
    builder.add_entries(rows[variables.slot_variable], np.arange(variables.slot_count), 1)
    return builder


def list_side_rows(constraints: LinearConstraints) -> Ints:
    """Return the indices of the rows that a MIP has, in its order."""
    rows = np.flatnonzero((constraints.lower > -INFINITY) | (constraints.upper < INFINITY))
    return rows[constraints.origin[rows].argsort(kind="stable")]


def add_circuit_rows(
    builder: RowsBuilder, lowered: FlowProgram | BilinearProgram
) -> EncodedObjective:
    """Add a lowering to a model whose first columns are the slots' indicators."""
    if isinstance(lowered, BilinearProgram):
        column, ceiling = add_mccormick_rows(builder, lowered)
        log_scale = ceiling - math.log(_MCCORMICK_SCALE)
        floor = ceiling + math.log(MIP_TOLERANCE / _MCCORMICK_PRECISION)
        accuracy = floor, ceiling, _MCCORMICK_PRECISION
        return EncodedObjective(MCCORMICK, log_scale, *accuracy, column, _MCCORMICK_SCALE)
    columns, costs = lowered.add_rows(builder, _COUPLING)
    (column,) = builder.add_named_columns(["_log_probability"], -np.inf, np.inf).tolist()
    offset = lowered.log_offset
    row = builder.add_rows(RowKind.OBJECTIVE, [NO_SOURCE], offset, offset, (1, column))
    builder.add_entries(row, columns, -costs * (abs(costs) > _MIN_COST))
    accuracy = lowered.log_floor, lowered.log_ceiling, lowered.error + estimate_tolerance(lowered)
    return EncodedObjective(FLOW, 0.0, *accuracy, column, 1.0, is_lower_bound=True)


def estimate_tolerance(flow: FlowProgram) -> float:
    """Return the change, in nats, if `MIP_TOLERANCE` of the flow takes the least likely arcs."""
    return MIP_TOLERANCE * (flow.log_ceiling - flow.log_floor + flow.network.vertex_count + 1)


def add_tangent_rows(
    builder: RowsBuilder, linearised: LinearisedProgram, objective: EncodedObjective
) -> EncodedObjective:
    """Constrain a flow's `objective` from below too, by the tangents of each log-sum-exp.

    A log-sum-exp is convex, so this side needs no binaries.
    """
    program, lists, kinds = linearised.program, SparseRowsBuilder(), []
    sources: list[int] = []
    lower = np.array(program.lower_bounds) - linearised.error - 1
    columns = builder.add_columns("v", len(program.steps), lower, 1).tolist()
    for i, step in enumerate(program.steps):
        if isinstance(step, LinearStep):
            terms = [columns[i], *step.slots, *(columns[part] for part in step.operands)]
            weights = [1.0, *(-w for w in step.weights), *[-1.0] * len(step.operands)]
            lists.add_row(terms, weights, 0, 0)
            kinds.append(RowKind.LOG_PRODUCT)
        else:
            pieces, terms = linearised.get_pieces(i, step), [i, step.left, step.right]
            for slope, intercept in zip(pieces.slopes, pieces.intercepts, strict=True):
                a = slope / SLOPE_SCALE
                constant = a * step.left_weight + (1 - a) * step.right_weight + intercept
                lists.add_row([columns[k] for k in terms], [1, -a, a - 1], constant, math.inf)
                kinds.append(RowKind.TANGENT)
        sources += [program.components[i]] * (len(kinds) - len(sources))
    all_rows = lists.build(SparseRows, float)
    for kind in (RowKind.LOG_PRODUCT, RowKind.TANGENT):
        indices = np.flatnonzero([other is kind for other in kinds])
        block = all_rows.select_rows(indices)
        rows = builder.add_rows(kind, np.array(sources)[indices], block.lower, block.upper)
        builder.add_entries(rows[block.entry_row], block.column, block.coefficient)
    ends, bound = (
        ((1, objective.column), (-1, columns[-1])),
        program.log_scale - objective.precision,
    )
    builder.add_rows(RowKind.OBJECTIVE, [NO_SOURCE], bound, np.inf, *ends)
    precision = objective.precision + linearised.error + MIP_TOLERANCE * len(columns)
    return replace(objective, lowering=LOG_SPACE, precision=precision)


def to_proto(
    rows: LinearRows,
    encoded: EncodedObjective,
    objective: Objective = DEFAULT_OBJECTIVE,
    has_names: bool = True,
) -> Any:
    """Return a MathOpt model in which `encoded` stands for the log-probability."""
    from ortools.math_opt import model_pb2

    proto = model_pb2.ModelProto()
    proto.variables.ids.extend(range(rows.column_count))
    proto.variables.lower_bounds.extend(rows.column_lower.tolist())
    proto.variables.upper_bounds.extend(rows.column_upper.tolist())
    proto.variables.integers.extend(rows.is_integer.tolist())
    proto.linear_constraints.ids.extend(range(rows.row_count))
    proto.linear_constraints.lower_bounds.extend(rows.lower.tolist())
    proto.linear_constraints.upper_bounds.extend(rows.upper.tolist())
    if has_names:
        proto.variables.names.extend(rows.column_names)
        proto.linear_constraints.names.extend(map(rows.get_name, range(rows.row_count)))
    proto.linear_constraint_matrix.row_ids.extend(rows.entry_row.tolist())
    proto.linear_constraint_matrix.column_ids.extend(rows.column.tolist())
    proto.linear_constraint_matrix.coefficients.extend(rows.coefficient.tolist())
    linear = to_linear_objective(objective, encoded)
    proto.objective.maximize, proto.objective.offset = linear.is_maximised, linear.offset
    proto.objective.linear_coefficients.ids.extend(linear.terms)
    proto.objective.linear_coefficients.values.extend(linear.terms.values())
    return proto
