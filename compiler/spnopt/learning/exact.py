"""The maximum-weight hypertree over a few variables, by CP-SAT."""

import math
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

from ortools.sat.python.cp_model import FEASIBLE, OPTIMAL, CpModel, CpSolver, IntVar

from spnopt._support.deadline import Deadline
from spnopt.learning.hypertree import Structure, extend_hypertree
from spnopt.learning.scoring import Family, FamilyScorer

_GAIN_SCALE = 1e9  # scaled gains are rounded up to integers, so the solver's bound stays valid
_MAX_CLUSTER_TERMS = 300_000  # clusters times families; bounds the size of the cluster constraints


def find_maximum_hypertree(
    scorer: FamilyScorer, width: int, hint: list[Family], work_limit: float, deadline: Deadline
) -> Structure:
    """Return a hypertree no worse than `hint`, and an upper bound on any hypertree's gain.

    The solver stops after `work_limit` in its deterministic time, or at `deadline`.
    """
    variables, model = range(scorer.variable_count), CpModel()
    # A chordal graph has a valid order from any of its variables, so the root can be fixed.
    root = hint[0][0]
    literals = {
        (v, parents): model.new_bool_var("")
        for v in variables
        for size in ([0] if v == root else range(1, width + 1))
        for parents in combinations([u for u in variables if u != v], size)
        if size in (0, width) or root in parents
    }
    rank = _add_constraints(model, literals, len(variables), width)
    gains = {family: math.ceil(_GAIN_SCALE * scorer.sum_gains([family])) for family in literals}
    model.maximize(sum(gains[family] * literal for family, literal in literals.items()))
    for family, literal in literals.items():
        model.add_hint(literal, family in hint)
    for index, (v, _) in enumerate(hint):
        model.add_hint(rank[v], index)

    solver = CpSolver()
    parameters = solver.parameters
    parameters.num_workers, parameters.linearization_level = 1, 2
    parameters.max_deterministic_time = work_limit
    parameters.max_time_in_seconds = deadline.remaining_seconds
    parameters.catch_sigint_signal = False  # it would remove Python's handler permanently
    with ThreadPoolExecutor(1) as pool:  # the main thread stays free to receive Ctrl-C
        try:
            status = pool.submit(solver.solve, model).result()
        finally:
            solver.stop_search()
    if status not in (OPTIMAL, FEASIBLE):
        max_gains = (max(gain for (u, _), gain in gains.items() if u == v) for v in variables)
        return Structure(hint, sum(max_gains) / _GAIN_SCALE)
    selected = [family for family, literal in literals.items() if solver.value(literal)]
    selected.sort(key=lambda family: solver.value(rank[family[0]]))
    best = max(hint, extend_hypertree(scorer, width, [], selected), key=scorer.sum_gains)
    return Structure(best, solver.best_objective_bound / _GAIN_SCALE)


def _add_constraints(
    model: CpModel, literals: dict[Family, IntVar], variable_count: int, width: int
) -> list[IntVar]:
    """Give each variable one parent set, which is a clique of lower rank. Return the ranks."""
    by_child, by_size, by_arc, by_parent_pair = (defaultdict(list) for _ in range(4))
    for (v, parents), literal in literals.items():
        by_child[v].append(literal)
        by_size[len(parents)].append(literal)
        for u in parents:
            by_arc[u, v].append(literal)
        for a, b in combinations(parents, 2):
            by_parent_pair[a, b, v].append(literal)
    for group in [*by_child.values(), *(by_size[size] for size in range(width))]:
        model.add_exactly_one(group)
    rank = [model.new_int_var(0, variable_count - 1, "") for _ in range(variable_count)]
    has_arc = {arc: model.new_bool_var("") for arc in by_arc}
    for (u, v), group in by_arc.items():
        model.add(has_arc[u, v] == sum(group))
        model.add(rank[u] < rank[v]).only_enforce_if(has_arc[u, v])
    for (a, b, _), group in by_parent_pair.items():
        model.add(sum(group) <= has_arc.get((a, b), 0) + has_arc.get((b, a), 0))
    # Cluster constraints: some member of each cluster has no parent in it. The ranks imply them,
    # but they make the linear relaxation far tighter.
    budget = _MAX_CLUSTER_TERMS // len(literals)
    for size in range(2, variable_count):
        if (budget := budget - math.comb(variable_count, size)) < 0:
            break
        for cluster in map(set, combinations(range(variable_count), size)):
            roots = [x for (v, p), x in literals.items() if v in cluster and cluster.isdisjoint(p)]
            model.add(sum(roots) >= 1)
    return rank
