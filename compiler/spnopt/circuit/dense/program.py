"""A circuit as a sum of trees of vector operations, with weights in linear space."""

from typing import NamedTuple

from padd.arrays import Floats, Ints
from spnopt._support.intrinsics import LANE_COUNT

# The opcodes. Each operation yields a vector of units, which exactly one later operation reads.
TABLE = 0  # leaves: `weights` has a row for each slot of one variable
GATHER = 1  # unit i is the operand's unit `indices[i]`, or 0 if that is negative
JOIN = 2  # the elementwise product of two operands
MATRIX = 3  # sums: `weights` has the matrix, then its transpose, each in the order of `pack_matrix`

# Smaller nonzero weights and values are rounded up to this, so that no product of two underflows.
MIN_VALUE = 1e-150


class DenseProgram(NamedTuple):
    """Tree t has the operations `tree_start[t]:tree_start[t + 1]`, and its root is the last.

    A tree's value is unit 0 of its root. Widths are padded to whole SIMD vectors, by units that
    have weight 0 in every sum.
    """

    tree_start: Ints
    opcode: Ints
    width: Ints
    left: Ints  # the first operand; for a table, its first slot
    right: Ints  # a join's second operand; for a table, the end of its slots
    parameter: Ints  # the offset in `weights`, or for a gather in `indices`
    weights: Floats
    indices: Ints

    @property
    def tree_count(self) -> int:
        return len(self.tree_start) - 1

    @property
    def has_rounded_weights(self) -> bool:
        return bool((self.weights == MIN_VALUE).any())


def pad_width(unit_count: int) -> int:
    return -(-unit_count // LANE_COUNT) * LANE_COUNT


def pack_matrix(matrix: Floats) -> Floats:
    """Return a padded matrix of outputs by inputs in the order [block of outputs, input, lane]."""
    return matrix.reshape(-1, LANE_COUNT, matrix.shape[1]).transpose(0, 2, 1).ravel()


def unpack_matrix(program: DenseProgram, operation: int) -> Floats:
    """Return the padded matrix of `operation`, as outputs by inputs."""
    width, input_width = program.width[operation], program.width[program.left[operation]]
    packed = program.weights[program.parameter[operation] :][: width * input_width]
    return packed.reshape(-1, input_width, LANE_COUNT).transpose(0, 2, 1).reshape(width, -1)
