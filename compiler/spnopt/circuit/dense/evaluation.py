"""Evaluate many rows at once on dense layers, as matrix products in numpy."""

import numpy as np

from padd.arrays import Floats
from spnopt.circuit.dense.program import (
    GATHER,
    JOIN,
    MIN_VALUE,
    TABLE,
    DenseProgram,
    unpack_matrix,
)

BATCH_SIZE = 256  # rows that amortise numpy's overhead, while a layer still fits in the CPU's cache
_TOLERANCE = 1e-13  # relative, between the lower and the upper bound on a row's value


def evaluate_batch(program: DenseProgram, inputs: Floats) -> Floats:
    """Return the log-value for each row of log-`inputs`; NaN where underflow may have changed it.

    Each row is evaluated twice: tiny units underflow in one copy, and are rounded up in the other.
    """
    values = np.full(len(inputs), np.nan)
    for first in range(0, 0 if program.has_rounded_weights else len(inputs), BATCH_SIZE):
        columns = np.ascontiguousarray(inputs[first : first + BATCH_SIZE].T)
        with np.errstate(all="ignore"):
            trees = [_evaluate_tree(program, tree, columns) for tree in range(program.tree_count)]
            lower, upper = np.logaddexp.reduce(trees)
            values[first : first + BATCH_SIZE] = np.where(
                upper - lower <= _TOLERANCE, lower, np.nan
            )
    return values


def _evaluate_tree(program: DenseProgram, tree: int, inputs: Floats) -> Floats:
    """Return a lower and an upper log-bound for each column of the slots' `inputs`."""
    row_count = inputs.shape[1]
    floor, log_scale = np.repeat([0.0, MIN_VALUE], row_count), np.zeros(row_count)
    stack: list[Floats] = []  # of units by the two copies of the rows; operations are in postorder
    for n in range(program.tree_start[tree], program.tree_start[tree + 1]):
        opcode, width, parameter = program.opcode[n], program.width[n], program.parameter[n]
        if opcode == TABLE:
            slots = inputs[program.left[n] : program.right[n]]
            maximum = slots.max(axis=0)
            log_scale += maximum
            table = program.weights[parameter:][: len(slots) * width].reshape(-1, width)
            stack.append(table.T @ np.maximum(np.tile(np.exp(slots - maximum), 2), floor))
        elif opcode == JOIN:
            units = stack.pop()
            np.maximum(np.multiply(units, stack.pop(), out=units), floor, out=units)
            maximum = units[:, row_count:].max(axis=0)
            log_scale += np.log(maximum)
            units *= np.tile(1 / maximum, 2)
            stack.append(units)
        elif opcode == GATHER:
            stack.append(stack.pop()[program.indices[parameter:][:width]])
        else:
            stack.append(unpack_matrix(program, n) @ stack.pop())
    bounds: Floats = np.log(stack.pop()[0]).reshape(2, -1) + log_scale
    return bounds
