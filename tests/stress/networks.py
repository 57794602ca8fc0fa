"""Seeded circuits that are difficult to solve, with their log-value at every assignment."""

import math
from functools import reduce

import numpy as np

from spnopt import CircuitBuilder

FAMILIES = ("graph", "graph", "mixture", "blocks", "chain", "tree", "nested")
WEIGHT_STYLES = ("uniform", *["narrow"] * 2, "ties", *["near-ties"] * 2, "zeros", "tiny", "skewed")


def _draw_labels(rng, size):
    return rng.choice(
        [
            *[range(size)] * 6,
            rng.sample(range(-size, size + 1), size),
            [10**9 + 7 * k for k in range(size)],
            [f"c{k}" for k in range(size)],
        ]
    )


class RandomNetwork:
    """A circuit and, for each node, a table of log-values with one axis per variable."""

    families = FAMILIES

    def __init__(self, rng, max_assignment_count, gap):
        self.rng, self.gap = rng, gap
        self.family, self.weight_style = rng.choice(self.families), rng.choice(WEIGHT_STYLES)
        size_pool = rng.choice([[2], [2], [2, 2, 3], [1, 2, 2, 3, 4], [2, 3, 5, 11], [2, 2, 2, 70]])
        self.sizes = [2]
        for size in rng.choices(size_pool, k=17):
            if math.prod(self.sizes) * size <= max_assignment_count:
                self.sizes.append(size)
        self.labels = {f"x{v}": list(_draw_labels(rng, size)) for v, size in enumerate(self.sizes)}
        self._builder, self._tables, self._nodes_by_scope = CircuitBuilder(self.labels), {}, {}
        self._selective_rate = rng.choice([0, 0, 0.3, 1])
        self._sharing_rate = rng.choice([0, 0.3, 0.7])
        scope = rng.sample(range(len(self.sizes)), len(self.sizes))
        self._root = getattr(self, f"_build_{self.family}")(scope)
        self.log_table = self._tables[self._root]

    def build_circuit(self):
        return self._builder.build(self._root)

    def _draw_weights(self, count):
        rng = self.rng
        draw_weight = {
            "uniform": lambda: rng.uniform(0.01, 3),
            "narrow": lambda: rng.uniform(1, 2.5),
            "ties": lambda: rng.choice([1, 1, 2]),
            "near-ties": lambda: rng.choice([1, 2]) + min(self.gap, 0.1) * rng.uniform(-3, 3),
            "zeros": lambda: rng.choice([0, 1, rng.random(), rng.random()]),
            "tiny": lambda: rng.uniform(1, 2) * 10.0 ** -rng.choice([0, 0, 0, 7, 16, 150, 300]),
            "skewed": lambda: math.exp(rng.gauss(0, 4)),
        }[self.weight_style]
        weights = [draw_weight() for _ in range(count)]
        return weights if any(weights) else [1, *weights[1:]]

    def _record_table(self, node, table):
        self._tables[node] = table
        return node

    def _build_leaf(self, v, weights=None):
        weights = weights or self._draw_weights(self.sizes[v])
        shape = [-1 if axis == v else 1 for axis in range(len(self.sizes))]
        table = np.array([_compute_log(w) for w in weights]).reshape(shape)
        return self._record_table(self._builder.categorical(f"x{v}", weights), table)

    def _build_indicator(self, v, k):
        return self._build_leaf(v, [int(k == other) for other in range(self.sizes[v])])

    def _build_product(self, children):
        table = sum(self._tables[child] for child in children)
        return self._record_table(self._builder.product(children), table)

    def _build_sum(self, children):
        weights = self._draw_weights(len(children))
        terms = (
            self._tables[child] + _compute_log(w)
            for child, w in zip(children, weights, strict=True)
        )
        return self._record_table(self._builder.sum(children, weights), reduce(np.logaddexp, terms))

    def _build_mixture(self, scope):
        count = self.rng.choice([2, 3, 5, 8, 14])
        children = [self._build_product([self._build_leaf(v) for v in scope]) for _ in range(count)]
        return self._build_sum(children)

    def _build_blocks(self, scope):
        width = self.rng.choice([2, 3, 5, 7, 8])
        starts = range(0, len(scope), width)
        return self._build_product([self._build_mixture(scope[k : k + width]) for k in starts])

    def _build_nested(self, scope):
        orders = [scope, scope, self.rng.sample(scope, len(scope))]
        children = [self._build_blocks(order) for order in orders[self.rng.randint(0, 1) :]]
        return self._build_sum(children)

    def _build_chain(self, scope):
        states = self._build_latent_states(scope, self.rng.randint(2, 4), is_branching=False)
        return self._build_sum(states)

    def _build_tree(self, scope):
        states = self._build_latent_states(scope, self.rng.randint(2, 4), is_branching=True)
        return self._build_sum(states)

    def _build_latent_states(self, scope, state_count, is_branching):
        """Return one node for each state of the first variable's latent parent."""
        v, *rest = scope
        cut = self.rng.randint(0, len(rest)) if is_branching else 0
        subtrees = [
            self._build_latent_states(part, state_count, is_branching)
            for part in (rest[:cut], rest[cut:])
            if part
        ]
        is_selective = self.rng.random() < self._selective_rate
        leaves = [
            self._build_indicator(v, k % self.sizes[v]) if is_selective else self._build_leaf(v)
            for k in range(state_count)
        ]
        return [self._build_product([leaf, *map(self._build_sum, subtrees)]) for leaf in leaves]

    def _build_graph(self, scope, depth=3):
        rng, existing = self.rng, self._nodes_by_scope.setdefault(frozenset(scope), [])
        if existing and rng.random() < self._sharing_rate:
            return rng.choice(existing)
        v, *rest = scope
        if not rest or not depth:
            return self._build_product([self._build_leaf(v) for v in scope])
        if self.sizes[v] < 5 and rng.random() < self._selective_rate:
            cases = [
                [self._build_indicator(v, k), self._build_graph(rest, depth - 1)]
                for k in range(self.sizes[v])
            ]
        else:
            cases = []
            for _ in range(rng.randint(2, 3)):
                order = scope if rng.random() < 0.7 else rng.sample(scope, len(scope))
                cut = rng.choice([len(scope) // 2, rng.randint(1, len(rest))])
                parts = order[:cut], order[cut:]
                cases.append([self._build_graph(part, depth - 1) for part in parts])
        existing.append(self._build_sum([self._build_product(case) for case in cases]))
        return existing[-1]


def _compute_log(weight):
    return math.log(weight) if weight else -math.inf
