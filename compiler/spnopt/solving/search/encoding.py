"""Encode a task as a `Subproblem`, in which each helper is expanded into binary variables."""

import numpy as np

from padd.arrays import Floats, Ints, compute_offsets, gather_segments
from spnopt.circuit import LEAF, PRODUCT, SUM, Circuit, CircuitArrays
from spnopt.circuit.simplify import simplify_net
from spnopt.constraints.linear import LinearConstraints
from spnopt.constraints.sparse import SparseRows
from spnopt.solving.search.rows import GroupedRows, group_rows
from spnopt.solving.search.subproblem import Subproblem


class BinaryExpansion:
    """For each of `spans`, the fewest bits whose weighted sums are exactly 0 to that span."""

    def __init__(self, spans: list[int]) -> None:
        self._weights = []
        for span in spans:
            powers = [1 << k for k in range(span.bit_length() - 1)]
            self._weights.append(sorted([*powers, span - sum(powers)])[::-1] if span else [])
        self.start = compute_offsets([len(weights) for weights in self._weights])
        self.weight = np.array([w for weights in self._weights for w in weights], np.int64)

    def to_bits(self, numbers: Ints) -> Ints:
        bits = []
        for number, weights in zip(numbers.tolist(), self._weights, strict=True):
            for weight in weights:
                bits.append(number >= weight)
                number -= weight * bits[-1]
        return np.array(bits, np.int64)


def multiply_by_bits(mixture: CircuitArrays, first_slot: int, log_weights: Floats) -> CircuitArrays:
    """Multiply each child of the root by leaves over new binary variables, from `first_slot` on.

    Row k of `log_weights` has two weights for each of the k-th child's leaves.
    """
    child_count, bit_count = len(log_weights), log_weights.shape[1] // 2
    root, end, weights = mixture.nodes - 1, mixture.start[-2], mixture.log_weight
    leaves = root + np.arange(child_count * bit_count).reshape(child_count, bit_count)
    factors = np.column_stack([mixture.child[end:], leaves]).ravel()
    products = root + leaves.size + np.arange(child_count)
    slots = np.tile(first_slot + np.arange(2 * bit_count), child_count)
    repeats = [leaves.size, child_count, 1]
    offsets = compute_offsets(np.repeat([2, bit_count + 1, child_count], repeats))
    return CircuitArrays.from_arrays(
        np.append(mixture.kind[:-1], np.repeat([LEAF, PRODUCT, SUM], repeats)),
        np.append(mixture.start[:-2], end + offsets),
        np.concatenate([mixture.child[:end], slots, factors, products]),
        np.concatenate([weights[:end], log_weights.ravel(), 0.0 * factors, weights[end:]]),
    )


class Encoding:
    """The base subproblem of a constrained circuit, and the mapping between slots and points."""

    def __init__(self, circuit: Circuit, constraints: LinearConstraints) -> None:
        self._query_count, helpers = len(constraints.variables), constraints.helpers
        self._bits = BinaryExpansion([helper.upper - helper.lower for helper in helpers])
        self._helper_lower = np.array([helper.lower for helper in helpers], np.int64)
        net, start, log_factor = circuit.net, circuit.variables.start, 0.0
        if new_slot_count := 2 * len(self._bits.weight):
            mixture = net.add_root(SUM, [net.nodes - 1])
            net = multiply_by_bits(mixture, int(start[-1]), np.zeros((1, new_slot_count)))
            start = np.append(start, start[-1] + np.arange(2, new_slot_count + 1, 2))
            net, log_factor, _ = simplify_net(net, np.zeros(start[-1]), np.arange(start[-1]))
        rows = self._encode_rows(constraints, start) if constraints.row_count else None
        self.base = Subproblem.create_base(net, circuit.log_scale + log_factor, start, rows)

    def to_point(self, slots: Ints) -> Ints:
        positions, count = slots - self.base.start[:-1], self._query_count
        if not len(self._helper_lower):
            return positions
        totals = compute_offsets(positions[count:] * self._bits.weight)[self._bits.start]
        return np.concatenate([positions[:count], self._helper_lower + np.diff(totals)])

    def to_slots(self, point: Ints) -> Ints:
        bits = self._bits.to_bits(point[self._query_count :] - self._helper_lower)
        positions: Ints = np.append(point[: self._query_count], bits)
        return self.base.start[:-1] + positions

    def _encode_rows(self, constraints: LinearConstraints, start: Ints) -> GroupedRows:
        """Replace each helper by its lower bound plus the weighted sum of its bits."""
        slot_count = constraints.variables.slot_count
        if constraints.helpers:
            offset = np.append(np.zeros(slot_count, np.int64), self._helper_lower)
            constraints = constraints.substitute_columns(offset, np.arange(len(offset)))
        row, slot, value = constraints.entry_row, constraints.column, constraints.coefficient
        if constraints.helpers:
            is_query = slot < slot_count
            bit_start, bit = gather_segments(self._bits.start, slot[~is_query] - slot_count)
            term = np.flatnonzero(~is_query).repeat(np.diff(bit_start))
            row = np.append(row[is_query], row[term])
            slot = np.append(slot[is_query], slot_count + 2 * bit + 1)
            value = np.append(value[is_query], value[term] * self._bits.weight[bit])
        rows = SparseRows.from_triplets(row, slot, value, constraints.lower, constraints.upper)
        return group_rows(start, rows)[0]
