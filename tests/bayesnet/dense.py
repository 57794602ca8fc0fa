"""A reader for exported UAI files, and reference inference on dense tables without circuits."""

import math

import numpy as np


def read_uai(path):
    tokens = iter(path.read_text().split())
    assert next(tokens) == "BAYES"

    def read_list(item_type):
        return [item_type(next(tokens)) for _ in range(int(next(tokens)))]

    sizes = read_list(int)
    scopes = [read_list(int) for _ in range(int(next(tokens)))]
    families = [(s, np.reshape(read_list(float), [sizes[v] for v in s])) for s in scopes]
    assert next(tokens, None) is None
    return families


def compute_probability(families, evidence):
    """Return P(`evidence`), by variable elimination in min-degree order."""
    factors = list(families)
    for scope, table in families:
        if scope[-1] in evidence:
            factors.append(([scope[-1]], np.eye(table.shape[-1])[evidence[scope[-1]]]))
    remaining = set(range(len(families)))
    while remaining:
        cliques = {v: set() for v in remaining}
        for scope, _ in factors:
            for v in scope:
                cliques[v].update(scope)
        v = min(remaining, key=lambda u: len(cliques[u]))
        remaining.remove(v)
        axis, separator = {u: k for k, u in enumerate(cliques[v])}, list(cliques[v] - {v})
        operands = [x for s, t in factors if v in s for x in (t, [axis[u] for u in s])]
        factors = [(s, t) for s, t in factors if v not in s]
        factors.append((separator, np.einsum(*operands, [axis[u] for u in separator])))
    return math.prod(float(table) for _, table in factors)


def propagate_beliefs(families, variable_count, x_messages):
    """Send sum-product messages upwards and then downwards, with the last node observed at 1.

    Yields each X's belief. The caller may change `x_messages` between iterations.
    """
    down = {(n, p): np.ones(len(families[p][1].T)) for n, (s, _) in enumerate(families) for p in s}
    down = {(n, p): message for (n, p), message in down.items() if n != p}

    def multiply_downward(node, excluded=None):
        evidence = np.array([0.0, 1.0]) if node == len(families) - 1 else 1.0
        incoming = (m for (n, p), m in down.items() if p == node and n != excluded)
        total = math.prod(incoming, start=evidence)
        return total / np.sum(total)

    def compute_message(node, messages, target):
        scope, table = families[node]
        operands = [x for k, v in enumerate(scope) if v != target for x in (messages[node, v], [k])]
        message = np.einsum(table, range(len(scope)), *operands, [scope.index(target)])
        return message / message.sum()

    while True:
        up, forward = {}, {}
        for n in range(variable_count, len(families)):
            for p in families[n][0][:-1]:
                is_x = p < variable_count
                up[n, p] = x_messages[p] if is_x else forward[p] * multiply_downward(p, excluded=n)
            forward[n] = compute_message(n, up, n)
        for n in reversed(range(variable_count, len(families))):
            up[n, n] = multiply_downward(n)
            for p in families[n][0][:-1]:
                down[n, p] = compute_message(n, up, p)
        yield [multiply_downward(v) for v in range(variable_count)]
