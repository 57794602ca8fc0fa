import itertools
import random

import networkx as nx
import pytest

from spnopt.graphical.ordering import HEURISTICS, build_elimination_order, find_elimination_order


def generate_cliques(seed):
    rng = random.Random(seed)
    names = [f"v{i}" for i in range(rng.randint(4, 18))]
    return [rng.sample(names, rng.randint(1, 4)) for _ in range(rng.randint(1, 22))]


def build_graph(cliques):
    return nx.compose_all(nx.complete_graph(clique) for clique in cliques)


def count_fill_edges(graph, vertex):
    return sum(not graph.has_edge(*pair) for pair in itertools.combinations(graph[vertex], 2))


@pytest.mark.parametrize("heuristic", HEURISTICS)
def test_each_choice_is_greedy_and_the_bags_are_the_neighbourhoods(heuristic):
    cost = count_fill_edges if heuristic == "min-fill" else nx.degree
    for seed in range(150):
        cliques = generate_cliques(seed)
        graph, order = build_graph(cliques), find_elimination_order(cliques, heuristic)
        previous = frozenset()
        for vertex, bag in zip(order.vertices, order.bags, strict=True):
            assert bag == {vertex, *graph[vertex]}
            assert bag < previous or cost(graph, vertex) == min(cost(graph, v) for v in graph)
            graph.add_edges_from(itertools.combinations(bag, 2))
            graph.remove_node(vertex)
            previous = bag
        assert not graph


@pytest.mark.parametrize("seed", range(30))
def test_decompositions_cover_every_clique_and_keep_each_vertex_connected(seed):
    cliques = generate_cliques(seed)
    vertices = sorted(build_graph(cliques))
    random.Random(seed).shuffle(vertices)
    order = build_elimination_order(cliques, vertices)
    trees = [order.tree_decomposition(), order.path_decomposition()]
    for tree, width in zip(trees, [order.width, order.path_width], strict=True):
        bags = dict(tree.nodes(data="bag"))
        assert nx.is_tree(tree)
        assert width == max(map(len, bags.values())) - 1
        assert all(any(set(clique) <= bag for bag in bags.values()) for clique in cliques)
        for vertex in vertices:
            assert nx.is_connected(tree.subgraph(i for i in bags if vertex in bags[i]))


def test_long_chain_has_width_one():
    assert find_elimination_order([(i, i + 1) for i in range(3000)]).width == 1


def test_empty_graph_has_empty_order():
    order = find_elimination_order([[]])
    assert (order.vertices, order.width, order.path_width) == ((), 0, 0)
