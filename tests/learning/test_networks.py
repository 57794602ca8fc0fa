import itertools
import math

import networkx as nx
import numpy as np
import pytest

import spnopt
from spnopt.errors import BudgetError
from spnopt.learning.scoring import FamilyScorer
from spnopt.learning.windmill import FarmProgram
from tests.learning.generators import generate_table


@pytest.mark.parametrize(
    ("column_count", "width"), [(1, 2), (2, 3), (6, 1), (6, 2), (6, 3), (6, 5)]
)
def test_clique_weights_sum_to_log_likelihood(column_count, width):
    table = generate_table(width, column_count)
    circuit = spnopt.learn(table, width=width, smoothing=1e-6, holdout=0)
    network = circuit.network
    assert sum(network.weights.values()) == pytest.approx(network.log_likelihood)
    assert circuit.log_probabilities(table).mean() == pytest.approx(network.log_likelihood)
    assert set(map(frozenset, network.weights)) == set(
        map(frozenset, nx.enumerate_all_cliques(network.graph))
    )
    assert network.is_optimal


@pytest.mark.parametrize(("width", "search"), [(1, "auto"), (2, "greedy"), (3, "windmill")])
def test_factors_multiply_to_circuit_and_cliques_form_junction_tree(width, search):
    circuit = spnopt.learn(generate_table(1, 7), width=width, search=search, holdout=0)
    network, rng = circuit.network, np.random.default_rng(0)
    assert circuit.log_total == pytest.approx(0, abs=1e-12)
    for _ in range(20):
        assignment = {x.name: int(rng.choice(x.values)) for x in circuit.variables}
        terms = [
            table[tuple(map(assignment.get, clique))] for clique, table in network.factors.items()
        ]
        assert circuit.log_probability(assignment) == pytest.approx(math.log(math.prod(terms)))

    tree = network.junction_tree
    assert nx.is_tree(tree) and nx.chordal_graph_treewidth(network.graph) == width
    assert set(map(frozenset, tree)) == set(map(frozenset, nx.find_cliques(network.graph)))
    assert all(
        set(a) & set(b) == set(separator) for a, b, separator in tree.edges(data="separator")
    )
    for name in network.graph:
        assert nx.is_connected(tree.subgraph(clique for clique in tree if name in clique))


@pytest.mark.parametrize("search", ["auto", "greedy", "windmill", "exact"])
def test_recovers_parity_mixture_without_pairwise_dependence(search, monkeypatch):
    calls, round_solution = [], FarmProgram.round_solution
    monkeypatch.setattr(
        FarmProgram, "round_solution", lambda *args: calls.append(1) or round_solution(*args)
    )
    triples = [(0, 3, 7), (3, 7, 5), (1, 2, 6), (4, 2, 6)]
    assignments = np.array(list(itertools.product((0, 1), repeat=8)))
    table = np.concatenate([assignments[assignments[:, h].sum(axis=1) % 2 == 0] for h in triples])
    network = spnopt.learn(table, width=2, search=search, holdout=0).network
    assert all(abs(w) < 1e-12 for clique, w in network.weights.items() if len(clique) == 2)
    recovered = {clique for clique, w in network.weights.items() if w > 1e-3}
    assert recovered == {tuple(f"x{v}" for v in sorted(h)) for h in triples}
    assert bool(calls) == (search != "greedy")


def test_auto_finds_parities_beyond_exact_search_limit():
    rng = np.random.default_rng(0)
    table = rng.integers(2, size=(500, 30))
    for a, b, c in [(0, 11, 25), (4, 17, 9), (21, 2, 28)]:
        table[:, c] = table[:, a] ^ table[:, b]
    network = spnopt.learn(table, width=2, holdout=0).network
    assert sum(w > 0.6 for w in network.weights.values()) == 3
    assert network.log_bound is None and not network.is_optimal


@pytest.mark.parametrize("search", ["auto", "windmill", "exact"])
def test_returns_network_at_expired_time_limit(search):
    table = generate_table(0, 8)
    network = spnopt.learn(table, width=2, search=search, time_limit=1e-9).network
    assert network.log_likelihood > spnopt.learn(table, width=1).network.log_likelihood
    assert network.width == 2


def test_sparse_tables_get_more_smoothing_and_a_note():
    table = np.random.default_rng(0).integers(8, size=(200, 4))
    circuit = spnopt.learn(table, width=2)
    assert circuit.held_out_log_likelihood > -4 * math.log(8) - 0.3
    assert circuit.settings.smoothing > 100
    assert "512 entries for 200 rows" in circuit.notes[0]


def test_svg_labels_every_variable(tmp_path):
    spnopt.learn(generate_table(0, 5), width=1).network.draw(tmp_path / "graph.svg")
    text = (tmp_path / "graph.svg").read_text()
    assert all(f">x{v}<" in text for v in range(5))


def test_size_errors_state_the_limit():
    table = np.random.default_rng(0).integers(12, size=(200, 40))
    with pytest.raises(BudgetError, match="at most 27 columns at width 2, not 40"):
        spnopt.learn(table, width=2, search="exact")
    with pytest.raises(BudgetError, match="at width 5 the tables could reach"):
        spnopt.learn(table, width=5)


@pytest.mark.parametrize("search", ["auto", "greedy", "windmill"])
def test_counts_no_parent_set_after_time_limit(search, monkeypatch):
    table = generate_table(0, 30).astype(float)
    table[::7, ::3] = np.nan
    calls, original = [], FamilyScorer._count_by_parents
    monkeypatch.setattr(
        FamilyScorer, "_count_by_parents", lambda *args: calls.append(1) or original(*args)
    )
    circuit = spnopt.learn(table, width=3, search=search, time_limit=1e-9)
    assert not calls and circuit.network.width == 3
    assert circuit.log_total == pytest.approx(0, abs=1e-9)
    spnopt.learn(table, width=3, search="greedy", time_limit=0.2, holdout=0)
    assert calls
