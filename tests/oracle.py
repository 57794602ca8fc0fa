"""Random circuits and constraints, and a brute-force oracle that shares no code with spnopt."""

import itertools
import math
import random

import numpy as np

from spnopt import CircuitBuilder
from spnopt.circuit import LEAF, PRODUCT
from spnopt.constraints.linear import INFINITY, Helper, LinearConstraints


def build_figure1():
    b = CircuitBuilder({"A": 2, "B": 2})
    a1, a2 = b.categorical("A", [0.6, 0.4]), b.categorical("A", [0.1, 0.9])
    b1, b2 = b.categorical("B", [0.3, 0.7]), b.categorical("B", [0.8, 0.2])
    inner = b.sum([b.product([a1, b2]), b.product([a2, b2])], [0.625, 0.375])
    b.sum([b.product([a1, b1]), inner], [0.2, 0.8])
    return b.build()


def generate_circuit(seed, variable_count=5, max_domain_size=3, include_edge_cases=True):
    """Return a DAG with decision nodes. Edge cases are zero, tied, unnormalised or tiny weights."""
    rng = random.Random(seed)
    sizes = {f"x{v}": rng.randint(2, max_domain_size) for v in range(variable_count)}
    builder, nodes_by_scope = CircuitBuilder(sizes), {}
    extreme_weights = [0.0, 1.0, 1.0, 1 + 1e-5, 1 + 3e-7, 1e-9, 1e-300, 7.0]
    extreme_rate = rng.choice([0.0, 0.2, 0.9]) if include_edge_cases else 0.0

    def draw_weights(count):
        weights = [
            rng.choice(extreme_weights) if rng.random() < extreme_rate else rng.uniform(0.05, 1)
            for _ in range(count)
        ]
        return weights if any(weights) else [1.0] * count

    def build_node(scope):
        if scope in nodes_by_scope and rng.random() < 0.25 * len(nodes_by_scope[scope]):
            return rng.choice(nodes_by_scope[scope])
        name, uniform = rng.choice(scope), rng.random()
        if len(scope) == 1 and uniform < 0.5:
            node = builder.categorical(name, draw_weights(sizes[name]))
        elif uniform < 0.2 or len(scope) == 1:
            rest = tuple(other for other in scope if other != name)
            cases = [builder.indicator(name, k) for k in range(sizes[name])]
            cases = [builder.product([case, build_node(rest)]) if rest else case for case in cases]
            node = builder.sum(cases, draw_weights(len(cases)))
        else:
            children = [build_product(scope) for _ in range(rng.randint(1, 3))]
            existing = nodes_by_scope.get(scope, [])
            children += rng.sample(existing, k=int(bool(existing) and uniform > 0.8))
            node = builder.sum(children, draw_weights(len(children)))
        nodes_by_scope.setdefault(scope, []).append(node)
        return node

    is_structured = rng.random() < 0.4

    def build_product(scope):
        order = list(scope) if is_structured else rng.sample(scope, len(scope))
        cuts = [len(scope) // 3 + 1] if is_structured else rng.choices(range(1, len(scope)), k=2)
        ends = [0, *sorted(set(cuts)), len(scope)]
        parts = [tuple(sorted(order[a:b])) for a, b in itertools.pairwise(ends)]
        return builder.product([build_node(part) for part in parts])

    return builder.build(build_node(tuple(sizes)))


def generate_constraints(seed, variables, row_count=2, helper_count=0, scale=1):
    """Return rows of every sense over slots and small helpers. Most hold at one anchor point."""
    rng = random.Random(seed)
    declared = [Helper(f"h{k}", rng.randint(-2, 0), rng.randint(0, 3)) for k in range(helper_count)]
    anchor = [rng.randrange(size) for size in variables.sizes]
    anchor_columns = [
        int(s - variables.start[v] == anchor[v]) for s, v in enumerate(variables.slot_variable)
    ]
    anchor_columns += [rng.randint(helper.lower, helper.upper) for helper in declared]
    start, column, coefficient, lower, upper = [0], [], [], [], []
    for _ in range(row_count):
        term_count = rng.randint(0, min(len(anchor_columns), 8))
        columns = rng.sample(range(len(anchor_columns)), term_count)
        weights = [rng.choice([1, 1, 1, -1, 2, -3, 5]) * scale + (scale > 1) for _ in columns]
        activity = sum(a * anchor_columns[c] for a, c in zip(weights, columns, strict=True))
        activity += rng.choice([0, 0, 0, 0, 0, 0, 0, 1, -1])
        bounds = [
            (-INFINITY, activity),
            (activity, INFINITY),
            (activity, activity),
            (activity - scale, activity + scale),
        ]
        low, high = rng.choice(bounds)
        column, coefficient = column + columns, coefficient + weights
        start, lower, upper = [*start, len(column)], [*lower, low], [*upper, high]
    arrays = (start, column, coefficient, lower, upper, range(row_count))
    *fields, origin = (np.array(a, dtype=np.int64) for a in arrays)
    return LinearConstraints(*fields, variables, tuple(declared), origin)


def evaluate_circuit(circuit, assignment):
    """Return the unnormalised log-value, summing out the variables not in `assignment`."""
    slots = [
        0.0 if assignment.get(x.name, value) == value else -math.inf
        for x in circuit.variables
        for value in x.values
    ]
    kinds, start, child, log_weight = (array.tolist() for array in circuit.net)
    values = []
    for n, kind in enumerate(kinds):
        inputs = slots if kind == LEAF else values
        terms = [log_weight[e] + inputs[child[e]] for e in range(start[n], start[n + 1])]
        if kind == PRODUCT:
            values.append(sum(terms))
        elif (maximum := max(terms)) == -math.inf:
            values.append(maximum)
        else:
            values.append(maximum + math.log(sum(math.exp(term - maximum) for term in terms)))
    return values[-1] + circuit.log_scale


def enumerate_assignments(variables):
    """Yield every assignment of `variables`, as a dict of labels."""
    names = [x.name for x in variables]
    for values in itertools.product(*(x.values for x in variables)):
        yield dict(zip(names, values, strict=True))


def rank_assignments(circuit, query, evidence=None, is_allowed=lambda assignment: True):
    """List (log-probability, assignment) for the allowed assignments in the support, best first."""
    log_partition = evaluate_circuit(circuit, {})
    pairs = [
        (evaluate_circuit(circuit, x | (evidence or {})) - log_partition, x)
        for x in enumerate_assignments([circuit.variables[name] for name in query])
        if is_allowed(x)
    ]
    return sorted((pair for pair in pairs if pair[0] > -math.inf), key=lambda pair: -pair[0])


def is_satisfiable(constraints, assignment):
    """Return whether some values of the helpers extend `assignment` to a feasible point."""
    slots = [int(assignment[x.name] == value) for x in constraints.variables for value in x.values]
    terms = list(zip(constraints.column.tolist(), constraints.coefficient.tolist(), strict=True))
    helper_ranges = [range(helper.lower, helper.upper + 1) for helper in constraints.helpers]
    lower, upper = constraints.lower, constraints.upper
    for helper_values in itertools.product(*helper_ranges):
        columns = [*slots, *helper_values]
        activities = (
            sum(a * columns[c] for c, a in terms[low:high])
            for low, high in itertools.pairwise(constraints.start.tolist())
        )
        if all(lower[r] <= activity <= upper[r] for r, activity in enumerate(activities)):
            return True
    return False


def find_optimum(task):
    """Return the optimal log-value of `task`, or -inf if it is infeasible."""
    points = (
        x
        for x in enumerate_assignments(task.circuit.variables)
        if is_satisfiable(task.constraints, x)
    )
    return max((evaluate_circuit(task.circuit, x) for x in points), default=-math.inf)
