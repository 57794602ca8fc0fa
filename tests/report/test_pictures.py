import random
from itertools import combinations
from xml.etree import ElementTree

import networkx as nx
import pygraphviz
import pytest

import padd
import spnopt
from padd.drawing import DiagramSource, draw
from padd.graph import SubgraphView
from padd.layout import compute_layout
from spnopt import report
from spnopt.report import graph_picture
from tests import oracle
from tests.report.conftest import MARKUP_NAME


def find_elements(svg, tag):
    return list(ElementTree.fromstring(svg).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def extract_texts(svg):
    return ["".join(text.itertext()) for text in find_elements(svg, "text")]


def generate_diagram(seed, sizes=(2, 3, 2, 14)):
    rng, manager = random.Random(seed), padd.Manager()
    for level, size in enumerate(sizes):
        manager.declare(f"v{level}", size=size)
    layer = list(range(30))
    for level in reversed(range(len(sizes))):
        layer = [manager.branch(f"v{level}", rng.choices(layer, k=sizes[level])) for _ in range(6)]
    return layer[0], {f"v{level}": rng.randrange(size) for level, size in enumerate(sizes)}


def test_the_edge_for_0_is_dashed_and_on_the_left():
    manager = padd.Manager()
    manager.declare("y")
    diagram = manager.branch("y", [5, 7])
    svg = diagram._repr_svg_()
    is_dashed = ["stroke-dasharray" in path.attrib for path in find_elements(svg, "path")]
    assert is_dashed == [True, False]
    x = {text.text: float(text.get("x")) for text in find_elements(svg, "text")}
    assert x["5"] < x["y"] < x["7"]
    graph = pygraphviz.AGraph(string=diagram.to_dot())
    styles = {graph.get_node(e[1]).attr["label"]: e.attr["style"] for e in graph.edges()}
    assert styles == {"5": "dashed", "7": "solid"}


@pytest.mark.parametrize("seed", range(8))
def test_unfolding_reaches_every_leaf_and_highlights_only_the_selected_one(seed):
    diagram, assignment = generate_diagram(seed)
    views = [SubgraphView(DiagramSource(assignment), diagram, is_highlighted=True)]
    leaves, highlighted = set(), set()
    for view in views:
        graph = view.build_graph(max_nodes=12)
        assert len(graph.nodes) <= 12
        views += [node.folded for node in graph.nodes if node.folded and node.folded not in views]
        boxes = [node for node in graph.nodes if node.shape == "box" and not node.folded]
        leaves |= {float(node.lines[0]) for node in boxes}
        highlighted |= {float(node.lines[0]) for node in boxes if node.is_highlighted}
    assert leaves == set(diagram.leaves)
    assert highlighted == {diagram.evaluate(assignment)}


@pytest.mark.parametrize("seed", range(4))
def test_unfolded_diagram_has_no_overlapping_boxes(seed):
    diagram, _ = generate_diagram(seed)
    svg = draw(diagram, max_nodes=200).to_svg()
    boxes = [[float(r.get(k)) for k in ("x", "y", "width")] for r in find_elements(svg, "rect")[1:]]
    assert len(boxes) + len(find_elements(svg, "ellipse")) == diagram.dag_size
    for (x, y, width), (other_x, other_y, _) in combinations(sorted(boxes), 2):
        assert y != other_y or x + width < other_x


def test_graphs_at_different_levels_share_a_layout():
    manager = padd.Manager()
    manager.declare("a", "b")
    compute_layout.cache_clear()
    for name in "ab":
        draw(manager.branch(name, [5, 7])).to_svg()
    assert compute_layout.cache_info().misses == 1


def test_leaves_show_their_ids(figure1):
    nodes = report.circuit_picture(figure1).graphs[0].nodes
    assert sorted(int(node.lines[0].split("#")[1]) for node in nodes) == sorted(figure1.ids)


def test_a_deep_diagram_folds():
    manager = padd.Manager()
    manager.declare(*(f"v{i}" for i in range(3000)))
    diagram = manager.constant(1)
    for i in reversed(range(3000)):
        diagram = manager.branch(f"v{i}", [0, diagram])
    assert len(extract_texts(diagram._repr_svg_())) == 60


def test_names_are_escaped_in_svg_and_dot(markup_problem):
    model = markup_problem.compile()
    for drawable in (model.source, model.steps[0], model.diagrams[MARKUP_NAME]):
        # Rendering the DOT with Graphviz checks how it parses the labels.
        graphviz_svg = pygraphviz.AGraph(string=drawable.to_dot()).draw(format="svg", prog="dot")
        for svg in (drawable._repr_svg_(), graphviz_svg):
            assert any(f'[{MARKUP_NAME}=yes"]' in text for text in extract_texts(svg))
    graphviz_svg = pygraphviz.AGraph(string=model.source.to_dot()).draw(format="svg", prog="dot")
    for svg in (model.source._repr_svg_(), graphviz_svg):
        assert any("[a\\N&amp;$title<!--=<i>no]" in text for text in extract_texts(svg))
        assert any("line\\nbreak\\x00 天气" in text for text in extract_texts(svg))


def test_first_step_of_paper_formulation(figure1):
    step = spnopt.Problem(figure1).compile("paper", "depth-first").steps[0]
    texts = extract_texts(step._repr_svg_())
    assert {"in: diagram of A", "out: message", "u1 = 0.6 - 0.2 [A=1]"} <= set(texts)


def test_circuit_highlights_maximal_terms(figure1):
    graph = report.circuit_picture(figure1, values={"A": 1, "B": 0}).graphs[0]
    assert {edge.label for edge in graph.edges if edge.is_highlighted} == {"0.8", "0.375", ""}


@pytest.mark.parametrize("formulation", ["default", "paper"])
@pytest.mark.parametrize("seed", range(3))
def test_every_stage_renders_in_notebooks(seed, formulation):
    model = spnopt.Problem(oracle.generate_circuit(seed, 3)).compile(formulation)
    stages = [model.source, model.circuit, model.diagrams, model.order, *model.steps[:5]]
    stages += [report.domain_picture(model.diagrams), model.diagrams.weights]
    assert all(extract_texts(stage._repr_svg_()) for stage in stages)
    assert model.rows._repr_latex_().count(r"\\") == min(len(model.rows) - 1, 30)


def test_rows_to_sympy(figure1):
    rows = spnopt.Problem(figure1).compile().rows
    for index, relation in enumerate(report.rows_to_sympy(rows)):
        assert f" {relation.rel_op.replace('==', '=')} " in rows[index]
        assert float(relation.rhs) == pytest.approx(float(rows[index].split()[-1]), rel=1e-5)
        segment = slice(rows.start[index], rows.start[index + 1])
        names = (rows.column_names[column] for column in rows.column[segment])
        expected = dict(zip(names, rows.coefficient[segment], strict=True))
        actual = {x.name: float(c) for x, c in relation.lhs.as_coefficients_dict().items()}
        assert actual == expected


def test_domain_graph_and_decomposition_pictures(figure1):
    model = spnopt.Problem(figure1).compile("paper")
    graph = report.domain_picture(model.diagrams).graphs[0]
    edges = {frozenset(graph.nodes[end].name for end in edge[:2]) for edge in graph.edges}
    assert edges == set(map(frozenset, model.diagrams.domain_graph().edges))
    for path in (False, True):
        bags = report.decomposition_picture(model.order, path=path).graphs[0]
        assert {node.name for node in bags.nodes} == set(model.order)
        assert len(bags.edges) == len(model.order) - 1


def test_networkx_graphs():
    svg = graph_picture(nx.petersen_graph()).to_svg()
    assert sorted(extract_texts(svg)) == list("0123456789")
    assert len(find_elements(svg, "path")) == 15
    assert extract_texts(graph_picture(nx.Graph()).to_svg()) == []
    svg = graph_picture(nx.complete_graph(100)).to_svg()
    assert extract_texts(svg)[-1] == "the first 45 of 100 nodes"
