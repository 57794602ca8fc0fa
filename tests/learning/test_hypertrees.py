import itertools
import random
from functools import cache

import networkx as nx
import pytest

from spnopt._support.deadline import NO_DEADLINE, Deadline
from spnopt.learning.exact import find_maximum_hypertree
from spnopt.learning.hypertree import build_greedy_hypertree, extend_hypertree
from spnopt.learning.local_search import iter_local_search
from spnopt.learning.windmill import FarmProgram, list_candidate_paths
from tests.learning.generators import compute_entropy, create_scorer, generate_table


def check_families(families, variable_count, width):
    """Assert that parents precede their child and form a clique of at most `width` variables."""
    graph = nx.Graph()
    for v, parents in families:
        assert v not in graph and len(parents) <= width and all(u in graph for u in parents)
        assert all(graph.has_edge(*pair) for pair in itertools.combinations(parents, 2))
        graph.add_node(v)
        graph.add_edges_from((v, u) for u in parents)
    assert len(graph) == variable_count


@cache
def enumerate_chordal_graphs(width):
    """Return every maximal graph of that treewidth on six variables, as its list of cliques."""
    pairs = itertools.combinations(range(6), 2)
    graphs = map(nx.Graph, itertools.combinations(pairs, 6 * width - width * (width + 1) // 2))
    cliques = (
        list(nx.enumerate_all_cliques(g)) for g in graphs if len(g) == 6 and nx.is_chordal(g)
    )
    return [
        [tuple(sorted(h)) for h in graph_cliques]
        for graph_cliques in cliques
        if len(graph_cliques[-1]) <= width + 1
    ]


@pytest.mark.parametrize(("row_count", "max_size"), [(70, 2), (3000, 3), (100, 12)])
def test_gains_equal_mutual_information(row_count, max_size):
    table = generate_table(0, 5, row_count, max_size)
    scorer = create_scorer(table)
    for parents in [(1,), (0, 3), (0, 1, 3)]:
        for v in (2, 4):
            expected = (
                compute_entropy(table, [v])
                + compute_entropy(table, parents)
                - compute_entropy(table, [v, *parents])
            )
            assert scorer.compute_gains(parents)[v] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_width_one_gives_maximum_spanning_tree(seed):
    scorer = create_scorer(generate_table(seed, 9))
    graph = nx.Graph()
    graph.add_weighted_edges_from(
        (*pair, scorer.compute_weight(pair)) for pair in itertools.combinations(range(9), 2)
    )
    best = nx.maximum_spanning_tree(graph).size("weight")
    assert scorer.sum_gains(build_greedy_hypertree(scorer, 1)) == pytest.approx(best)


@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_exact_search_matches_enumeration(seed, width):
    scorer = create_scorer(generate_table(seed, 6))
    weight = cache(scorer.compute_weight)
    best = max(
        sum(weight(h) for h in graph if len(h) > 1) for graph in enumerate_chordal_graphs(width)
    )
    suboptimal = [(v, tuple(range(v + 1, 6))[-width:]) for v in reversed(range(6))]
    result, upper_bound = find_maximum_hypertree(scorer, width, suboptimal, 10, NO_DEADLINE)
    check_families(result, 6, width)
    assert scorer.sum_gains(suboptimal) < best - 1e-6
    assert scorer.sum_gains(result) == pytest.approx(best, abs=1e-8)
    assert best <= upper_bound <= best + 1e-7
    iterates = itertools.islice(iter_local_search(scorer, width, suboptimal, random.Random(0)), 300)
    assert max(iterates)[0] == pytest.approx(best)


def test_exact_search_at_expired_deadline_keeps_hint_and_valid_bound():
    scorer = create_scorer(generate_table(0, 7))
    initial = build_greedy_hypertree(scorer, 2)
    result, upper_bound = find_maximum_hypertree(scorer, 2, initial, 10, Deadline.from_timeout(0))
    best, _ = find_maximum_hypertree(scorer, 2, initial, 10, NO_DEADLINE)
    initial_gain, result_gain, best_gain = map(scorer.sum_gains, (initial, result, best))
    assert initial_gain <= result_gain <= best_gain <= upper_bound


def find_maximum_farm_gain(scorer, width):
    """Return the maximum gain over all forests of depth at most `width`."""
    variable_count, best = scorer.variable_count, 0
    for parent_indices in itertools.product(range(-1, variable_count), repeat=variable_count):
        families = []
        for v in range(variable_count):
            path = [v]
            while parent_indices[path[-1]] >= 0 and len(path) <= width + 1:
                path.append(parent_indices[path[-1]])
            if len(path) > width + 1:
                break
            families.append((v, tuple(sorted(path[1:]))))
        else:
            best = max(best, scorer.sum_gains(families))
    return best


@pytest.mark.parametrize(
    ("seed", "variable_count", "width"), [(0, 6, 2), (1, 5, 2), (2, 5, 3), (3, 5, 1)]
)
def test_linear_program_bounds_every_farm_and_rounds_to_a_farm(seed, variable_count, width):
    scorer = create_scorer(generate_table(seed, variable_count))
    program = FarmProgram(scorer, list_candidate_paths(scorer, width))
    farm, best = program.round_solution(random.Random(seed)), find_maximum_farm_gain(scorer, width)
    check_families(farm, variable_count, width)
    assert best / 2 < scorer.sum_gains(farm) <= best + 1e-9 <= program.upper_bound + 1e-7
    hypertree = extend_hypertree(scorer, width, [], farm)
    assert scorer.sum_gains(hypertree) >= scorer.sum_gains(farm) - 1e-9


@pytest.mark.parametrize(("variable_count", "width"), [(30, 2), (14, 3), (10, 5)])
def test_searches_respect_width(variable_count, width):
    scorer = create_scorer(generate_table(width, variable_count, max_size=2))
    rng, initial = random.Random(0), build_greedy_hypertree(scorer, width)
    farm = FarmProgram(scorer, list_candidate_paths(scorer, width)).round_solution(rng)
    search = iter_local_search(scorer, width, initial, rng)
    iterates = [families for _, families in itertools.islice(search, 100)]
    for families in [initial, farm, extend_hypertree(scorer, width, [], farm), *iterates]:
        check_families(families, variable_count, width)
    assert max(map(scorer.sum_gains, iterates)) > scorer.sum_gains(initial)
