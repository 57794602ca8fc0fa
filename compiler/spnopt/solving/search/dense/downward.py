"""The downward passes over a swept tree: the bound's gradient, and a bound for each slot."""

import math

from padd.arrays import Floats
from spnopt._support.intrinsics import (
    LANE_COUNT,
    broadcast,
    load_vector,
    select_equal,
    store_vector,
)
from spnopt._support.jit import kernel
from spnopt.circuit.dense.program import GATHER, JOIN, MIN_VALUE, TABLE, DenseProgram
from spnopt.solving.search.dense.blocks import (
    clear_cells,
    compute_dot_product,
    merge_cases,
    multiply_matrix,
    multiply_pairs,
    split_case_limit,
)
from spnopt.solving.search.dense.tape import DenseTape
from spnopt.solving.search.dense.upward import find_best_case

_MIN_LOG_RATIO = -600.0


@kernel
def sweep_tree_down(
    program: DenseProgram, tape: DenseTape, tree: int, is_gradient: bool, out: Floats
) -> None:
    """Fill `out` with the gradient of the log-bound in the inputs, or else with the bound ratios.

    For the ratios, an operation's adjoints are cases like its values: one of them bounds the
    derivative of the root in its units, for any assignment to the variables outside its scope.
    """
    cells, offset, adjoints = tape.cells, tape.offset, 2 * tape.plane_size
    root, count = program.tree_start[tree + 1] - 1, tape.outside_count
    best = find_best_case(tape, root)
    root_value = max(cells[best], MIN_VALUE**2)
    count[root] = tape.case_count[root] if is_gradient else 1
    clear_cells(cells, adjoints + offset[root], count[root] * LANE_COUNT)
    if is_gradient:
        cells[adjoints + best] = 1 / root_value
    else:
        cells[adjoints + offset[root]] = 1.0
    tape.outside_log_scale[root] = -tape.log_scale[root] - math.log(root_value)
    for n in range(root, program.tree_start[tree] - 1, -1):
        opcode, left, right = program.opcode[n], program.left[n], program.right[n]
        if opcode == TABLE:
            _read_table(program, tape, n, is_gradient, tape.slot_factor[tree], out)
        elif opcode == JOIN:
            for side in range(2):
                operand, sibling = (left, right) if side else (right, left)
                if is_gradient:
                    _differentiate_join(tape, n, operand, sibling, side == 1, program.width[n])
                else:
                    _bound_outside(tape, n, operand, sibling, program.width[n])
        else:
            count[left], tape.outside_log_scale[left] = count[n], tape.outside_log_scale[n]
            _apply_transpose(program, tape, n)


@kernel
def _apply_transpose(program: DenseProgram, tape: DenseTape, n: int) -> None:
    left, cells, adjoints = program.left[n], tape.cells, 2 * tape.plane_size
    shape = count, width, left_width = tape.outside_count[n], program.width[n], program.width[left]
    source, target = adjoints + tape.offset[n], adjoints + tape.offset[left]
    if program.opcode[n] == GATHER:
        clear_cells(cells, target, count * left_width)
        indices = program.indices[program.parameter[n] : program.parameter[n] + width]
        for c in range(count):
            terms, totals = cells[source + c * width :], cells[target + c * left_width :]
            for i in range(len(indices)):
                if indices[i] >= 0:
                    totals[indices[i]] += terms[i]
    else:
        transpose = program.parameter[n] + width * left_width
        multiply_matrix(program.weights, transpose, cells, source, target, shape)


@kernel
def _get_merged_offset(tape: DenseTape, n: int) -> int:
    return int(
        tape.offset[n] + (tape.plane_size if tape.merged_count[n] < tape.case_count[n] else 0)
    )


@kernel
def _differentiate_join(
    tape: DenseTape, n: int, operand: int, sibling: int, is_left: bool, width: int
) -> None:
    """Set the adjoints of `operand`. A merged unit passes its adjoint to the first maximal case."""
    cells, adjoints = tape.cells, 2 * tape.plane_size
    count, sibling_count = tape.merged_count[operand], tape.merged_count[sibling]
    stride, sibling_stride = (sibling_count * width, width) if is_left else (width, count * width)
    merged, factors = _get_merged_offset(tape, operand), _get_merged_offset(tape, sibling)
    values, size = tape.offset[operand], tape.case_count[operand] * width
    for c in range(count):
        source = adjoints + tape.offset[n] + c * stride
        for i in range(0, width, LANE_COUNT):
            total = broadcast(0.0)
            for k in range(sibling_count):
                factor = load_vector(cells, factors + k * width + i)
                total = total + factor * load_vector(cells, source + k * sibling_stride + i)
            total, cell = total * broadcast(tape.rescaling[n]), c * width + i
            maximum = load_vector(cells, merged + cell)
            while cell < size:
                share = select_equal(load_vector(cells, values + cell), maximum, total)
                store_vector(cells, adjoints + values + cell, share)
                total, cell = total - share, cell + count * width
    tape.outside_count[operand] = tape.case_count[operand]


@kernel
def _bound_outside(tape: DenseTape, n: int, operand: int, sibling: int, width: int) -> None:
    """Set the adjoints of `operand` to the join of those of `n` with the values of `sibling`."""
    cells, adjoints, scratch = tape.cells, 2 * tape.plane_size, 3 * tape.plane_size
    count, sibling_count = tape.outside_count[n], tape.case_count[sibling]
    a_count, b_count = split_case_limit(count, sibling_count, tape.case_limit)
    a = merge_cases(cells, adjoints + tape.offset[n], count * width, scratch, a_count * width)
    scratch += tape.scratch_size
    b = merge_cases(cells, tape.offset[sibling], sibling_count * width, scratch, b_count * width)
    factor = multiply_pairs(cells, a, a_count, b, b_count, width, adjoints + tape.offset[operand])
    tape.outside_count[operand] = a_count * b_count
    tape.outside_log_scale[operand] = tape.outside_log_scale[n] + tape.log_scale[sibling]
    if factor != 1.0:
        tape.outside_log_scale[operand] -= math.log(factor)


@kernel
def _read_table(
    program: DenseProgram, tape: DenseTape, n: int, is_gradient: bool, factor: Floats, out: Floats
) -> None:
    cells, width, row = tape.cells, program.width[n], tape.offset[n]
    adjoints = 2 * tape.plane_size + row
    for s in range(program.left[n], program.right[n]):
        out[s] = 0.0
        if factor[s] == 0.0:
            continue
        if is_gradient:
            out[s] = compute_dot_product(cells, row, 2 * tape.plane_size + row, width)
        else:
            maximum = MIN_VALUE**2
            for c in range(tape.outside_count[n]):
                maximum = max(maximum, compute_dot_product(cells, row, adjoints + c * width, width))
            log_ratio = math.log(maximum) + tape.log_scale[n] + tape.outside_log_scale[n]
            out[s] = math.exp(min(max(log_ratio, _MIN_LOG_RATIO), 0.0))
        row += width
