"""The working memory of sweeps on a dense program."""

from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints, compute_offsets
from spnopt.circuit.dense.program import GATHER, MATRIX, TABLE, DenseProgram

_ALIGNMENT = 64  # bytes; a SIMD load that crosses a cache line is slower


class DenseTape(NamedTuple):
    """Each operation has a block of cases: vectors, one of which bounds any assignment's units.

    A case stands for the values of the few variables that were multiplied in last.
    """

    case_limit: int  # per join; below the first join, a block has a case for each allowed slot
    plane_size: int  # `cells` has planes for values, merged values and adjoints, then scratch
    scratch_size: int  # of each of the two scratch blocks
    cells: Floats
    offset: Ints  # per operation, its block within a plane
    case_count: Ints  # per operation
    merged_count: Ints  # per operation, the cases that the join above it keeps
    outside_count: Ints  # per operation, the cases of its adjoints
    log_scale: Floats  # per operation, of its values
    outside_log_scale: Floats
    rescaling: Floats  # per join, the factor that `multiply_pairs` applied
    slot_factor: Floats  # per tree and slot, the input relative to its variable's maximum
    work: Ints  # one element: the loop steps of the last sweep

    @classmethod
    def allocate(cls, program: DenseProgram, slot_count: int, case_limit: int) -> DenseTape:
        capacity = np.where(program.opcode == TABLE, program.right - program.left, 0)
        is_unary = (program.opcode == MATRIX) | (program.opcode == GATHER)
        for _ in range(2):  # a table's cases can pass through a matrix and then a gather
            capacity[is_unary] = capacity[program.left[is_unary]]
        sizes = np.maximum(capacity, case_limit) * program.width
        offset, scratch_size = compute_offsets(sizes), int(sizes.max())
        plane_size = int(offset[-1])
        cells = np.empty(3 * plane_size + 2 * scratch_size + _ALIGNMENT)
        cells = cells[-cells.ctypes.data % _ALIGNMENT // cells.itemsize :]
        counts, scales = np.zeros((3, len(sizes)), np.int64), np.empty((3, len(sizes)))
        slot_factor, work = np.empty((program.tree_count, slot_count)), np.zeros(1, np.int64)
        scalars = case_limit, plane_size, scratch_size
        return cls._make([*scalars, cells, offset, *counts, *scales, slot_factor, work])
