"""The entry point of the dense sweeps. The search calls it by address, so it is compiled apart."""

from padd.arrays import Floats
from spnopt._support.jit import kernel
from spnopt.circuit.dense.program import MATRIX, DenseProgram
from spnopt.solving.search.dense.downward import sweep_tree_down
from spnopt.solving.search.dense.tape import DenseTape
from spnopt.solving.search.dense.upward import sweep_tree_up

UPWARD, GRADIENT, BOUND_RATIOS = range(3)

# These convert a sweep to loop steps, the time of one edge in a sparse sweep.
_OPERATION_WORK, _UNITS_PER_STEP, _WEIGHTS_PER_STEP = 3, 16, 200


@kernel
def sweep_tree(
    program: DenseProgram, tape: DenseTape, tree: int, direction: int, slots: Floats
) -> float:
    """Return the log-bound for the log-inputs `slots`, or else fill `slots` in a downward pass."""
    log_bound = 0.0
    if direction == UPWARD:
        log_bound = sweep_tree_up(program, tape, tree, slots)
    else:
        sweep_tree_down(program, tape, tree, direction == GRADIENT, slots)
    first, end = program.tree_start[tree], program.tree_start[tree + 1]
    unit_count = weight_count = 0
    for n in range(first, end):
        size = tape.case_count[n] * program.width[n]
        unit_count += size
        weight_count += size * program.width[program.left[n]] if program.opcode[n] == MATRIX else 0
    work = unit_count // _UNITS_PER_STEP + weight_count // _WEIGHTS_PER_STEP
    tape.work[0] = work + _OPERATION_WORK * (end - first)
    return log_bound
