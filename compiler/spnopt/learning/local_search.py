"""Local search over hypertrees, by edge flips and destroy-and-repair moves."""

import math
from collections.abc import Iterator
from random import Random

from spnopt.learning.hypertree import extend_hypertree
from spnopt.learning.scoring import Clique, Family, FamilyScorer

MIN_IMPROVEMENT = 1e-12  # a smaller gain may be rounding error

_STEP_WORK = 4000  # per variable that a round processes, in the unit of `FamilyScorer.work`
_TEMPERATURE = 0.08  # the mean loss that a round may accept, relative to one variable's gain

type Adjacency = list[set[int]]


def iter_local_search(
    scorer: FamilyScorer, width: int, families: list[Family], rng: Random
) -> Iterator[tuple[float, list[Family]]]:
    """Yield (gain, hypertree) forever, each a move from the last one accepted (Metropolis)."""
    variable_count, gain = scorer.variable_count, scorer.sum_gains(families)
    candidate, changed = families, set(families)
    while True:
        neighbours = _build_adjacency(candidate)
        _flip_edges(scorer, width, neighbours, changed)
        candidate = _sample_order(neighbours, width, rng)
        new_gain = scorer.sum_gains(candidate)
        yield new_gain, candidate
        if new_gain >= gain + _TEMPERATURE * gain / variable_count * math.log(1 - rng.random()):
            families, gain = candidate, new_gain
        order = _sample_order(_build_adjacency(families), width, rng)
        kept_count = variable_count - round(variable_count ** rng.random())
        # Insert a random variable first, or the repair would often rebuild the same families.
        forced = (rng.choice(order[kept_count:])[0], ())
        candidate = extend_hypertree(scorer, width, order[:kept_count], [forced])
        changed = set(candidate).difference(order)
        step_count = 3 * variable_count - kept_count
        scorer.work += (width + 1) * (_STEP_WORK * step_count + variable_count**2)


def _build_adjacency(families: list[Family]) -> Adjacency:
    neighbours: Adjacency = [set() for _ in families]
    for v, parents in families:
        neighbours[v].update(parents)
        for parent in parents:
            neighbours[parent].add(v)
    return neighbours


def _flip_edges(scorer: FamilyScorer, width: int, graph: Adjacency, changed: set[Family]) -> None:
    """While it gains, replace an edge cd of exactly two maximal cliques by the opposite one, ab."""
    pending = sorted((v, parent) for v, parents in changed for parent in parents)
    while pending:
        c, d = pending.pop()
        common = graph[c] & graph[d]
        if d not in graph[c] or len(common) != width:
            continue
        opposite = [v for v in common if len(common & graph[v]) == width - 2]
        if len(opposite) != 2:
            continue
        a, b = opposite
        core = common - {a, b}
        flipped_gain = _score_flip(scorer, core, a, b, c, d)
        if flipped_gain > _score_flip(scorer, core, c, d, a, b) + MIN_IMPROVEMENT:
            for u, v in ((a, b), (b, a), (c, d), (d, c)):
                graph[u] ^= {v}
            pending += [(u, v) for u in (c, d) for v in sorted(common)]


def _score_flip(scorer: FamilyScorer, core: set[int], a: int, b: int, c: int, d: int) -> float:
    """Return the gain of a, b, c and d given the clique `core`, with every edge except cd."""
    parents = _to_clique(core | {a, b})
    families = [(a, _to_clique(core)), (b, _to_clique(core | {a})), (c, parents), (d, parents)]
    return scorer.sum_gains(families)


def _to_clique(variables: set[int]) -> Clique:
    return tuple(sorted(variables))


def _sample_order(graph: Adjacency, width: int, rng: Random) -> list[Family]:
    """Consume `graph`; return its families in a random valid order, with each branch contiguous."""
    leaves = [v for v, neighbours in enumerate(graph) if len(neighbours) == width]
    rng.shuffle(leaves)
    families: list[Family] = []
    while len(families) < len(graph):
        v = leaves.pop()
        families.append((v, _to_clique(graph[v])))
        for neighbour in graph[v]:
            graph[neighbour].remove(v)
            if len(graph[neighbour]) == width:
                leaves.append(neighbour)
    return families[::-1]
