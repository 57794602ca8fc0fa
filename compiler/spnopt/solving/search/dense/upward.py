"""The upward pass: a bound that delays the maximum over each variable for several layers.

The plain bound maximises at the leaves, so each unit chooses its own values. Here a block keeps a
vector for each assignment to its most recent variables. Older variables are maximised out by unit,
when a join has too many pairs. By then they affect all units almost alike, so little is lost.
"""

import math

from padd.arrays import Floats
from spnopt._support.intrinsics import LANE_COUNT, broadcast, load_vector, store_vector
from spnopt._support.jit import kernel
from spnopt.circuit.dense.program import GATHER, JOIN, MIN_VALUE, TABLE, DenseProgram
from spnopt.solving.search.dense.blocks import (
    merge_cases,
    multiply_matrix,
    multiply_pairs,
    split_case_limit,
)
from spnopt.solving.search.dense.tape import DenseTape

_MIN_EXPONENT = math.log(MIN_VALUE)


@kernel
def sweep_tree_up(program: DenseProgram, tape: DenseTape, tree: int, inputs: Floats) -> float:
    """Return a log-bound on `tree` over the assignments that the log-`inputs` allow."""
    cells, offset, count, log_scale = tape.cells, tape.offset, tape.case_count, tape.log_scale
    root = program.tree_start[tree + 1] - 1
    for n in range(program.tree_start[tree], root + 1):
        opcode, left, width = program.opcode[n], program.left[n], program.width[n]
        if opcode == TABLE:
            _evaluate_table(program, tape, n, inputs, tape.slot_factor[tree])
            if count[n] == 0:
                return -math.inf
        elif opcode == JOIN:
            _evaluate_join(tape, n, left, program.right[n], width)
        else:
            count[n], log_scale[n] = count[left], log_scale[left]
            if opcode == GATHER:
                indices = program.indices[program.parameter[n] : program.parameter[n] + width]
                for c in range(count[n]):
                    source = cells[offset[left] + c * program.width[left] :]
                    target = cells[offset[n] + c * width :]
                    for i in range(len(indices)):
                        target[i] = source[indices[i]] if indices[i] >= 0 else 0.0
            else:
                shape = count[n], program.width[left], width
                matrix = program.parameter[n]
                multiply_matrix(program.weights, matrix, cells, offset[left], offset[n], shape)
    return float(log_scale[root]) + math.log(max(cells[find_best_case(tape, root)], MIN_VALUE**2))


@kernel
def find_best_case(tape: DenseTape, root: int) -> int:
    """Return the offset of the maximum among the root's cases."""
    best = tape.offset[root]
    for c in range(1, tape.case_count[root]):
        if tape.cells[tape.offset[root] + c * LANE_COUNT] > tape.cells[best]:
            best = tape.offset[root] + c * LANE_COUNT
    return int(best)


@kernel
def _evaluate_table(
    program: DenseProgram, tape: DenseTape, n: int, inputs: Floats, slot_factor: Floats
) -> None:
    first, end, width, maximum = program.left[n], program.right[n], program.width[n], -math.inf
    for s in range(first, end):
        maximum = max(maximum, inputs[s])
    count = 0
    for s in range(first, end):
        if inputs[s] == -math.inf:
            slot_factor[s] = 0.0
            continue
        factor = 1.0 if inputs[s] == maximum else math.exp(max(inputs[s] - maximum, _MIN_EXPONENT))
        row, target = program.parameter[n] + (s - first) * width, tape.offset[n] + count * width
        for i in range(0, width, LANE_COUNT):
            product = load_vector(program.weights, row + i) * broadcast(factor)
            store_vector(tape.cells, target + i, product)
        slot_factor[s], count = factor, count + 1
    tape.case_count[n], tape.log_scale[n] = count, maximum


@kernel
def _evaluate_join(tape: DenseTape, n: int, left: int, right: int, width: int) -> None:
    cells, offset, count, plane = tape.cells, tape.offset, tape.case_count, tape.plane_size
    a_count, b_count = split_case_limit(count[left], count[right], tape.case_limit)
    a, b = offset[left], offset[right]
    a = merge_cases(cells, a, count[left] * width, a + plane, a_count * width)
    b = merge_cases(cells, b, count[right] * width, b + plane, b_count * width)
    factor = multiply_pairs(cells, a, a_count, b, b_count, width, offset[n])
    tape.merged_count[left], tape.merged_count[right] = a_count, b_count
    count[n], tape.rescaling[n] = a_count * b_count, factor
    tape.log_scale[n] = tape.log_scale[left] + tape.log_scale[right]
    if factor != 1.0:
        tape.log_scale[n] -= math.log(factor)
