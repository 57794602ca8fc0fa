"""Empirical entropies, and gains: a variable's mutual information with its parents, in nats."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from padd.arrays import Floats
from spnopt._support.deadline import NO_DEADLINE, Deadline, DeadlineExceeded
from spnopt.learning.data_matrix import DataMatrix, compute_xlogx

Clique = tuple[int, ...]  # variables, in ascending order
Family = tuple[int, Clique]  # a variable and its parents

# The cost model, in operations on a 64-bit word: per parent set, table entry and counted cell.
_CALL_WORK, _ENTRY_WORK, _CELL_WORK = 40_000, 10, 3
_BLOCK_WORDS, _MIN_BLOCK_LENGTH = 1 << 16, 32  # trade temporary memory against loop overhead
_MAX_CACHED_GAINS = 30_000_000  # bounds the memory of a long search


class FamilyScorer:
    """Scores families on `data`, which has no missing cells. `work` measures the counting done."""

    def __init__(self, data: DataMatrix, deadline: Deadline = NO_DEADLINE) -> None:
        self.data, self.deadline = data, deadline
        self.variable_count = len(data.sizes)
        self.work = 0
        self.cache: dict[Clique, Floats] = {(): np.zeros(self.variable_count)}
        pairwise_gains = data.compute_pairwise_gains() / len(data)
        self.cache.update(((v,), gains) for v, gains in enumerate(pairwise_gains))
        terms = data.sum_by_variable(compute_xlogx(data.count_values()))
        self._marginal_entropies = math.log(len(data)) - terms / len(data)
        self._entropies: dict[Clique, float] = {}

    def compute_gains(self, parents: Clique) -> Floats:
        """Return I(v; parents) for each v. Unless cached, raise DeadlineExceeded at `deadline`."""
        if parents not in self.cache:
            self.deadline.check()
            if len(self.cache) > self.variable_count + _MAX_CACHED_GAINS // self.variable_count:
                self.cache = {key: gains for key, gains in self.cache.items() if len(key) < 2}
            self.work += self.estimate_work(parents)
            data, counts = self.data, self._count_by_parents(parents)
            parent_term = compute_xlogx(counts[:, : data.sizes[0]].sum(axis=1)).sum()
            joint_terms = data.sum_by_variable(compute_xlogx(counts).sum(axis=0))
            self.cache[parents] = self._marginal_entropies + (joint_terms - parent_term) / len(data)
        return self.cache[parents]

    def estimate_gains(self, parents: Clique) -> Floats:
        """Return the gains or, after `deadline`, a lower bound: those of the best single parent."""
        try:
            return self.compute_gains(parents)
        except DeadlineExceeded:
            bounds: Floats = np.maximum.reduce([self.cache[(parent,)] for parent in parents])
            return bounds

    def compute_log_likelihood(self, families: Iterable[Family]) -> float:
        """Return a chordal graph's log-likelihood per row, counting only its own cliques."""
        return sum(
            self.compute_entropy(parents) - self.compute_entropy(tuple(sorted((v, *parents))))
            for v, parents in families
        )

    def sum_gains(self, families: Iterable[Family]) -> float:
        """Return a chordal graph's gain in log-likelihood per row over independent variables."""
        return float(sum(self.compute_gains(parents)[v] for v, parents in families))

    def compute_entropy(self, clique: Clique) -> float:
        if clique not in self._entropies:
            total = float(compute_xlogx(self.data.count_joint_values(clique).ravel()).sum())
            self._entropies[clique] = math.log(len(self.data)) - total / len(self.data)
        return self._entropies[clique]

    def compute_weight(self, clique: Clique) -> float:
        """Return w(h) = -H(h) - (the sum of w over h's proper subsets), by Moebius inversion."""
        return -sum(
            (-1) ** (len(clique) - size) * self.compute_entropy(subset)
            for size in range(1, len(clique) + 1)
            for subset in combinations(clique, size)
        )

    def estimate_work(self, parents: Clique) -> int:
        """Return the work of an uncached `compute_gains(parents)`."""
        context_count = int(self.data.sizes[list(parents)].prod())
        counting_work = min(context_count * self._bitsets.size, _CELL_WORK * self.data.cells.size)
        return _CALL_WORK + _ENTRY_WORK * context_count * int(self.data.start[-1]) + counting_work

    def _count_by_parents(self, parents: Clique) -> Floats:
        """Return row counts by parent values and slot, from bincounts or popcounts if cheaper."""
        data, slot_count = self.data, int(self.data.start[-1])
        counts = np.zeros((data.sizes[list(parents)].prod(), slot_count))
        if len(counts) * self._bitsets.size > _CELL_WORK * data.cells.size:
            for block in data.split_blocks():
                indices = block.encode_joint_values(parents)[:, None] * slot_count + data.start[:-1]
                indices += block.cells
                counts += np.bincount(indices.ravel(), minlength=counts.size).reshape(counts.shape)
            return counts
        step = _BLOCK_WORDS // len(counts) // slot_count + _MIN_BLOCK_LENGTH
        for offset in range(0, len(self._bitsets), step):
            bits = self._bitsets[offset : offset + step]
            masks, *others = (bits[:, data.start[v] : data.start[v + 1]] for v in parents)
            for other in others:
                masks = (masks[:, :, None] & other[:, None, :]).reshape(len(bits), -1)
            counts += np.bitwise_count(masks[:, :, None] & bits[:, None, :]).sum(0, np.uint32)
        return counts

    @cached_property
    def _bitsets(self) -> NDArray[np.uint64]:
        """Words by slots: bit r of a slot's column is set if row r has the slot's value."""
        data = self.data
        packed = np.zeros((data.start[-1], 8 * -(-len(data) // 64)), np.uint8)
        for v, size in enumerate(data.sizes):
            bits = np.packbits(data.cells[:, v] == np.arange(size)[:, None], axis=1)
            packed[data.start[v] : data.start[v + 1], : bits.shape[1]] = bits
        return np.ascontiguousarray(packed.view(np.uint64).T)
