"""Dynamic programming for chains and trees of latent variables, where the bound is weakest.

An assignment to a layer's scope gives its nodes a vector of values, and the root is a nonnegative
linear function of that vector. So only the vectors' upper envelope is needed, which is small in a
model that mixes quickly. Assignments are compared only if their row activities are equivalent.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints, compute_segment_ids, gather_segments
from spnopt._support.jit import kernel
from spnopt.circuit import LEAF, PRODUCT, SUM, CircuitArrays
from spnopt.circuit.dense.detection import may_be_dense
from spnopt.circuit.scopes import generate_hash_codes
from spnopt.circuit.simplify import log_add
from spnopt.solving.search.auxiliary import AuxiliaryResult, ProgressEvents
from spnopt.solving.search.dominance import prune_dominated_vectors
from spnopt.solving.search.layers import Layers, find_layers
from spnopt.solving.search.subproblem import Subproblem

_MAX_CELLS, _MAX_BACKPOINTERS = 8_000_000, 30_000_000  # limit the memory of a join, and of a pass
_SHORT_WORK_LIMIT, _LONG_WORK_LIMIT = 3_000_000, 400_000_000  # loop steps to prune one join
_COARSE_TOLERANCES = (0.03, 1e-3)  # these keep fewer vectors, and so give a result sooner
_GAP_DIVISOR = 8  # an exact pass's total error is at most `gap / _GAP_DIVISOR`
_MAX_DENSE_OUTPUTS = 12  # of a dense layer; on wider ones, branching with cases is faster
_BATCH_EDGES = 1_000_000  # evaluated between deadline checks
_JOIN_WORK, _CELL_WORK = 10_000, 10  # the loop steps charged for a join's Python overhead and cells


class _SizeLimitExceeded(Exception):
    pass


class _CandidateSet(NamedTuple):
    """The message of a scope: its undominated assignments."""

    values: Floats  # per candidate and node, a logarithm
    activity: Ints  # per candidate and row
    extremes: Ints  # the minimum and the maximum activity of the scope in each row
    trace: int  # an index into `_UpwardPass._traces`


def run_message_passing(problem: Subproblem, gap: float) -> ProgressEvents:
    """Yield the work of each join, and increasingly tight results, until a size limit is hit."""
    if problem.variable_count < 2 or problem.slot_count * len(problem.rows.lower) > _MAX_CELLS:
        return
    if (layers := find_layers(problem.net, problem.start)) is None:
        return
    if layers.output.max() >= _MAX_DENSE_OUTPUTS and may_be_dense(problem.net):
        return
    exact = gap / (_GAP_DIVISOR * problem.variable_count)
    for attempt, tolerance in enumerate((exact, *_COARSE_TOLERANCES, exact)):
        work_limit = _LONG_WORK_LIMIT if attempt else _SHORT_WORK_LIMIT
        try:
            yield (yield from _UpwardPass(problem, layers, max(tolerance, exact), work_limit).run())
        except _SizeLimitExceeded:
            if attempt:
                return
        else:
            if tolerance <= exact:
                return


class _UpwardPass:
    def __init__(
        self, problem: Subproblem, layers: Layers, tolerance: float, work_limit: int
    ) -> None:
        self._problem, self._layers, rows = problem, layers, problem.rows
        self._tolerance, self._work_limit = tolerance, work_limit
        self._slot_variable = compute_segment_ids(problem.start)
        self._activity = activity = np.zeros((problem.slot_count, len(rows.lower)), np.int64)
        activity[rows.slot, rows.term_row] = rows.coefficient
        extremes = [f.reduceat(activity, problem.start[:-1]) for f in (np.minimum, np.maximum)]
        self._variable_extremes = np.stack(extremes, axis=1)
        self._total_extremes = self._variable_extremes.sum(axis=0)
        self._hash_codes = generate_hash_codes(len(rows.lower))
        # For a variable, its first slot; for a join, each operand's trace and backpointers.
        self._traces: list[int | tuple[int, Ints, int, Ints]] = []
        self._backpointer_count, self._log_error = 0, 0.0

    def run(self) -> Generator[int, None, AuxiliaryResult]:
        net, layers = self._problem.net, self._layers
        messages: dict[int, _CandidateSet] = {}
        for k in range(len(layers.start) - 1):
            nodes = layers.nodes[layers.start[k] : layers.start[k + 1]]
            if net.kind[nodes[0]] == LEAF:
                messages[k] = self._build_leaf_message(nodes)
                continue
            products = nodes[net.kind[nodes] == PRODUCT]
            factors = net.child[gather_segments(net.start, products)[1]]
            factors = factors[layers.layer[factors].argsort(kind="stable")]
            operands = []
            for children in factors.reshape(-1, len(products)):
                child = messages.pop(layers.layer[children[0]])
                operands.append(child._replace(values=child.values[:, layers.output[children]]))
            messages[k] = operands[0]
            for operand in operands[1:]:
                layer_nodes = nodes if operand is operands[-1] else None
                messages[k], work = yield from self._join_messages(
                    messages[k], operand, layer_nodes
                )
                if not len(messages[k].values):
                    return AuxiliaryResult(-math.inf, None)
                yield work + _JOIN_WORK
        (root,) = messages.values()
        best = int(root.values[:, 0].argmax())
        log_bound = float(root.values[best, 0]) + self._log_error + self._problem.log_scale
        return AuxiliaryResult(log_bound, self._backtrack_assignment(root.trace, best))

    def _build_leaf_message(self, nodes: Ints) -> _CandidateSet:
        net, start = self._problem.net, self._problem.start
        offsets, edges = gather_segments(net.start, nodes)
        v = self._slot_variable[net.child[edges[0]]]
        values = np.full((start[v + 1] - start[v], len(nodes)), -np.inf)
        values[net.child[edges] - start[v], compute_segment_ids(offsets)] = net.log_weight[edges]
        self._traces.append(int(start[v]))
        activity = self._activity[start[v] : start[v + 1]]
        return _CandidateSet(values, activity, self._variable_extremes[v], len(self._traces) - 1)

    def _join_messages(
        self, a: _CandidateSet, b: _CandidateSet, nodes: Ints | None
    ) -> Generator[int, None, tuple[_CandidateSet, int]]:
        """Multiply all pairs of candidates, evaluate the layer's `nodes` if given, and prune."""
        width = a.values.shape[1] if nodes is None else len(nodes)
        count = len(a.values) * len(b.values)
        if count * (width + len(self._hash_codes)) > _evaluate_layer.scale_work_limit(_MAX_CELLS):
            raise _SizeLimitExceeded
        left, right = np.divmod(np.arange(count), len(b.values))
        activity, extremes = a.activity[left] + b.activity[right], a.extremes + b.extremes
        order, buckets = self._group_by_activity(activity, extremes)
        left, right = left[order], right[order]
        values, work = a.values[left] + b.values[right], len(order) * width * _CELL_WORK
        if nodes is not None:
            values = yield from self._evaluate_outputs(nodes, values)
        pruned = prune_dominated_vectors(values, buckets, self._tolerance, self._work_limit)
        if pruned is None or self._backpointer_count > _MAX_BACKPOINTERS:
            raise _SizeLimitExceeded
        kept, log_error, pruning_work = pruned
        self._log_error += log_error
        self._backpointer_count += len(kept)
        self._traces.append((a.trace, left[kept], b.trace, right[kept]))
        joined = _CandidateSet(values[kept], activity[order[kept]], extremes, len(self._traces) - 1)
        return joined, work + pruning_work

    def _evaluate_outputs(self, nodes: Ints, products: Floats) -> Generator[int, None, Floats]:
        """Return the candidates' values at a layer's outputs; yield between batches of them."""
        net, layers, scratch = self._problem.net, self._layers, np.empty(len(nodes))
        values = np.empty((len(products), layers.output[nodes].max() + 1))
        if values.size * values.shape[1] > _LONG_WORK_LIMIT:  # the minimum work of pruning them
            raise _SizeLimitExceeded
        edge_count = int((net.start[nodes + 1] - net.start[nodes]).sum())
        evaluate = _evaluate_layer.select_implementation(len(products) * len(nodes) * _CELL_WORK)
        batch_size = _BATCH_EDGES // edge_count + 1
        for first in range(0, len(products), batch_size):
            if first:
                yield _BATCH_EDGES
            batch = slice(first, first + batch_size)
            evaluate(net, layers, nodes, products[batch], scratch, values[batch])
        return values

    def _group_by_activity(self, activity: Ints, extremes: Ints) -> tuple[Ints, Ints]:
        """Return the possibly feasible candidates, grouped by activity, and the groups' offsets."""
        rows = self._problem.rows
        if not len(rows.lower):
            return np.arange(len(activity)), np.array([0, len(activity)])
        outside_min, outside_max = self._total_extremes - extremes
        low, high = activity + outside_min, activity + outside_max
        feasible = np.flatnonzero(((low <= rows.upper) & (high >= rows.lower)).all(axis=1))
        is_redundant = (low >= rows.lower) & (high <= rows.upper)  # such activities are equivalent
        np.copyto(activity, rows.lower - outside_min, where=is_redundant)
        order = feasible[(activity[feasible] @ self._hash_codes).argsort()]
        ends = np.flatnonzero(np.diff(activity[order], axis=0).any(axis=1))  # hashes can collide
        return order, np.concatenate([[0], ends + 1, [len(order)]])

    def _backtrack_assignment(self, trace: int, candidate: int) -> Ints:
        slots, pending = [], [(trace, candidate)]
        while pending:
            trace, candidate = pending.pop()
            if isinstance(step := self._traces[trace], int):
                slots.append(step + candidate)
            else:
                pending += [(step[0], step[1][candidate]), (step[2], step[3][candidate])]
        return np.sort(slots)


@kernel
def _evaluate_layer(
    net: CircuitArrays, layers: Layers, nodes: Ints, products: Floats, value: Floats, out: Floats
) -> None:
    """Compute each candidate's values at a layer's outputs from those at its `products`."""
    for c in range(len(products)):
        next_product = 0
        for k in range(len(nodes)):
            n = nodes[k]
            if net.kind[n] == SUM:
                value[k] = -math.inf
                for e in range(net.start[n], net.start[n + 1]):
                    term = net.log_weight[e] + value[layers.rank[net.child[e]]]
                    value[k] = log_add(value[k], term)
            else:
                value[k] = products[c, next_product]
                next_product += 1
            if layers.output[n] >= 0:
                out[c, layers.output[n]] = value[k]
