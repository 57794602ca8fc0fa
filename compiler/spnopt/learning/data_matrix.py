"""A matrix of value positions, and the sufficient statistics that both learners use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from padd.arrays import Bools, Floats, Ints, compute_offsets, compute_segment_ids
from spnopt.tables import MISSING

Floats32 = NDArray[np.float32]  # counts in float32 are exact within a block

_BLOCK_ENTRIES = 4_000_000  # bounds the size of a temporary one-hot matrix


@dataclass(frozen=True, eq=False)
class DataMatrix:
    """`cells[r, v]` is the position of variable v's value in row r, or MISSING."""

    cells: NDArray[np.int16]
    sizes: Ints

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def start(self) -> Ints:
        """Value k of variable v is slot `start[v] + k`."""
        return compute_offsets(self.sizes)

    def select_rows(self, rows: Ints | Bools | slice) -> DataMatrix:
        return DataMatrix(self.cells[rows], self.sizes)

    def select_columns(self, columns: Ints) -> DataMatrix:
        return DataMatrix(self.cells[:, columns], self.sizes[columns])

    def split_blocks(self) -> list[DataMatrix]:
        """Split the rows into blocks whose one-hot matrices have about `_BLOCK_ENTRIES` entries."""
        step = _BLOCK_ENTRIES // self.start[-1] + 1
        if len(self) <= step:
            return [self]
        return [self.select_rows(slice(r, r + step)) for r in range(0, len(self), step)]

    def to_one_hot(self) -> Floats32:
        """Return a matrix of rows by slots, with 1 where the row has the slot's value."""
        positions = np.arange(self.start[-1]) - self.start[:-1].repeat(self.sizes)
        cells_by_slot = self.cells.take(compute_segment_ids(self.start), axis=1)
        matches: Bools = cells_by_slot == positions.astype(np.int16)
        return matches.astype(np.float32)

    def count_values(self) -> Floats:
        """Return the number of rows that have each slot's value."""
        counts = np.zeros(self.start[-1])
        for block in self.split_blocks():
            slots = (block.cells + self.start[:-1])[block.cells != MISSING]
            counts += np.bincount(slots, minlength=len(counts))
        return counts

    def count_joint_values(self, scope: tuple[int, ...]) -> Floats:
        """Return the contingency table of `scope`, whose variables must have no missing cells."""
        shape = self.sizes[list(scope)]
        counts = np.bincount(self.encode_joint_values(scope), minlength=shape.prod())
        return counts.reshape(shape).astype(np.float64)

    def encode_joint_values(self, scope: tuple[int, ...]) -> Ints:
        """Return each row's flat index into the contingency table of `scope`, in C order."""
        indices = np.zeros(len(self), np.int64)
        for v in scope:
            indices = indices * self.sizes[v] + self.cells[:, v]
        return indices

    def sum_by_variable(self, by_slot: Floats, axis: int = -1) -> Floats:
        totals: Floats = np.add.reduceat(by_slot, self.start[:-1], axis=axis)
        return totals

    def smooth_counts(self, counts: Floats, prior: Floats, pseudocount: float | Floats) -> Floats:
        """Return probabilities by slot, after adding `pseudocount` rows distributed as `prior`."""
        totals = self.sum_by_variable(counts).repeat(self.sizes, axis=-1)
        return (counts + pseudocount * prior) / (totals + pseudocount)

    def estimate_marginals(self) -> Floats:
        """Return probabilities by slot. A uniform pseudocount of one row keeps them positive."""
        return self.smooth_counts(self.count_values(), 1 / self.sizes.repeat(self.sizes), 1.0)

    def compute_pairwise_gains(self) -> Floats:
        """Return each pair's mutual information times the number of rows that have both cells."""
        counts = np.zeros((self.start[-1], self.start[-1]))
        for block in self.split_blocks():
            one_hot = block.to_one_hot()
            counts += one_hot.T @ one_hot
        margins = self.sum_by_variable(counts)
        marginal = self.sum_by_variable(compute_xlogx(margins), 0)
        joint = self.sum_by_variable(self.sum_by_variable(compute_xlogx(counts)), 0)
        return joint - marginal - marginal.T + compute_xlogx(self.sum_by_variable(margins, 0))


def compute_xlogx(counts: Floats | Ints) -> Floats:
    terms: Floats = np.maximum(counts, 1.0)
    np.log(terms, out=terms)
    terms *= counts
    return terms
