"""Decide whether a subproblem is bounded on dense layers, and with how many cases."""

import math
from typing import NamedTuple

import numpy as np

from spnopt._support.intrinsics import LANE_COUNT, get_kernel_address
from spnopt.circuit.dense.detection import DenseLayers, find_dense_layers
from spnopt.circuit.dense.program import GATHER, TABLE, DenseProgram
from spnopt.solving.search.dense.sweeps import UPWARD, sweep_tree
from spnopt.solving.search.dense.tape import DenseTape
from spnopt.solving.search.subproblem import Subproblem

# More cases tighten the bound, and cost in proportion. They gain little under outer products,
# whose leaf layers multiply many variables with no sum between them.
_CASE_LIMIT, _OUTER_PRODUCT_CASE_LIMIT = 16, 1
_MAX_CELLS = 16_000_000  # in one plane of a tape, to limit memory


class DenseSweeper(NamedTuple):
    address: int  # of `sweep_tree`; 0 if the net is swept edge by edge
    program: DenseProgram
    tape: DenseTape

    @classmethod
    def allocate(cls, program: DenseProgram, slot_count: int) -> DenseSweeper:
        case_limit = _OUTER_PRODUCT_CASE_LIMIT if GATHER in program.opcode else _CASE_LIMIT
        case_limit = max(min(case_limit, _MAX_CELLS // int(program.width.sum())), 1)
        if not sweep_tree.is_loaded:  # in a worker process, which received `program`
            load_dense_kernel()
        tape = DenseTape.allocate(program, slot_count, case_limit)
        return cls(get_kernel_address(sweep_tree), program, tape)


def _build_placeholder() -> DenseSweeper:
    """Return a sweeper of one table, whose arrays have the types of every other sweeper's."""
    columns = [np.array(values) for values in ([0, 1], [TABLE], [LANE_COUNT], [0], [1], [0])]
    program = DenseProgram._make([*columns, np.ones(LANE_COUNT), np.zeros(0, np.int64)])
    return DenseSweeper(0, program, DenseTape.allocate(program, slot_count=1, case_limit=1))


NO_SWEEPER = _build_placeholder()


def load_dense_kernel() -> None:
    """Load or compile `sweep_tree`, if the current compilation policy allows it."""
    _, program, tape = _build_placeholder()
    sweep_tree.select_implementation(_MAX_CELLS)(program, tape, 0, UPWARD, np.zeros(1))


def select_dense_layers(problem: Subproblem, log_incumbent: float) -> DenseLayers | None:
    """Return None if `problem` is better swept edge by edge.

    A dense sweep rounds zeros up, so it cannot prune by them until there is an incumbent.
    """
    layers = find_dense_layers(problem.net, problem.start)
    if layers is None or (layers.has_zeros and log_incumbent == -math.inf):
        return None
    if not sweep_tree.is_loaded:
        load_dense_kernel()
    return layers if sweep_tree.is_loaded else None
