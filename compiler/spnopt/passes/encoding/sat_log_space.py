"""The log-space lowering in CP-SAT's integers. Every variable is constrained from both sides."""

import math
from collections.abc import Sequence

from spnopt._support.deadline import NO_DEADLINE, Deadline
from spnopt.passes.encoding.objective import MIN_ROUNDING_ERROR, EncodedObjective
from spnopt.passes.encoding.sat_builder import CpSatBuilder
from spnopt.passes.log_space import LinearStep
from spnopt.passes.options import LOG_SPACE
from spnopt.passes.piecewise_linear import SLOPE_SCALE, LinearisedProgram

_ROUNDING_SHARE = 0.05  # the rounding error to allow, relative to the piecewise-linear error
_MAX_TOTAL_RANGE = 2**60  # of the new variables: CP-SAT requires all domains to fit in 64 bits


def choose_rounding_error(linearised: LinearisedProgram) -> float:
    return max(linearised.error * _ROUNDING_SHARE, MIN_ROUNDING_ERROR)


def add_log_space(
    builder: CpSatBuilder,
    linearised: LinearisedProgram,
    indicators: Sequence[int],
    rounding_error: float,
    deadline: Deadline = NO_DEADLINE,
) -> EncodedObjective:
    """Add the steps, rounded in the direction of the bound by about `rounding_error` nats."""
    program, error, is_upper_bound = linearised.program, linearised.error, linearised.is_upper_bound
    # Each rounding on the way to the root changes it by at most one unit.
    rounding_count = len(program.variables) + 2 * program.error_term_count + 1
    # Each log-sum-exp has a second variable, with SLOPE_SCALE times the resolution.
    total_range = -sum(program.lower_bounds) + len(program.lower_bounds) * (2 * error + 2)
    max_bits = int(math.log2(_MAX_TOTAL_RANGE / ((SLOPE_SCALE + 2) * total_range)))
    scale = 2 ** max(min(math.ceil(math.log2(rounding_count / rounding_error)), max_bits), 0)
    to_integer = math.ceil if is_upper_bound else math.floor
    margin = math.ceil(error * scale) + rounding_count
    upper, lower_margin = (margin, 1) if is_upper_bound else (1, margin)
    remainder = (0, SLOPE_SCALE - 1) if is_upper_bound else (1 - SLOPE_SCALE, 0)
    columns: list[int] = []  # by step
    for i, step in enumerate(program.steps):
        deadline.check()
        lower = math.floor(program.lower_bounds[i] * scale) - lower_margin
        columns.append(builder.add_variable(lower, upper))
        if isinstance(step, LinearStep):
            terms = [indicators[s] for s in step.slots] + [columns[part] for part in step.operands]
            weights = [to_integer(w * scale) for w in step.weights] + [1] * len(step.operands)
            builder.add_row([*terms, columns[i]], [*weights, -1], 0, 0)
            continue
        pieces = linearised.get_pieces(i, step)
        base, shift = step.right_weight * SLOPE_SCALE, step.left_weight - step.right_weight
        pair = [columns[step.left], columns[step.right]]
        expressions = [
            (pair, [k, SLOPE_SCALE - k], to_integer((base + k * shift + c * SLOPE_SCALE) * scale))
            for k, c in zip(pieces.slopes, pieces.intercepts, strict=True)
        ]
        maximum = builder.add_variable((lower - 1) * SLOPE_SCALE, (upper + 1) * SLOPE_SCALE)
        builder.add_maximum(maximum, expressions)
        builder.add_row([columns[i], maximum], [SLOPE_SCALE, -1], *remainder)
    log_range, precision = (program.log_floor, program.log_scale), error + rounding_count / scale
    root, unit = columns[-1], 1 / scale
    return EncodedObjective(LOG_SPACE, program.log_scale, *log_range, precision, root, unit)
