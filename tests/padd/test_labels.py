"""Variables with string or integer labels."""

import json
import pickle

import numpy as np
import pytest

import padd
from padd.drawing import draw
from tests.padd.truth_tables import ROWS, SIZES, generate_cases, generate_table

# The integer labels permute the indices, and the string labels are also variables' names.
LABELS = {"a": ["c", "a"], "b": [2, 0, 1], "c": ["a", "c"], "d": ["only"], "e": [1, 0]}
P = padd.parameter("p")


def to_labels(row):
    return {name: LABELS[name][index] for name, index in zip(SIZES, row, strict=True)}


def to_table(diagram):
    return {row: diagram.evaluate(to_labels(row)) for row in ROWS}


def generate_labelled_cases(case_count=20):
    for rng, unlabelled in generate_cases(case_count):
        manager, table = padd.Manager(exact=rng.random() < 0.5), generate_table(rng, range(9))
        for name in unlabelled.var_levels:
            manager.declare(name, values=LABELS[name])
        u = manager.constant(0)
        for row, leaf in table.items():
            for name, label in to_labels(row).items():
                leaf = manager.indicator(name, label) * leaf
            u += leaf
        yield rng, u, table


@pytest.fixture
def manager():
    manager = padd.Manager()
    manager.declare("season", values=["spring", "summer"])
    manager.declare("litres", values=np.array([10, 20]))
    manager.declare("flag")
    return manager


def test_labels_are_arguments_and_results():
    for rng, u, table in generate_labelled_cases():
        manager, row = u.manager, rng.choice(ROWS)
        assert to_table(u) == table
        assert u.let(**to_labels(row)).value == table[row]
        assert [v for path, v in u.paths() if path.items() <= to_labels(row).items()] == [
            table[row]
        ]
        assert u.evaluate(u.argmax()) == max(table.values())
        assert manager.let(u.argmin_out("a", "b"), u) is u.min_out("a", "b")
        for name, labels in LABELS.items():
            assert manager.branch(name, {v: u.let(**{name: v}) for v in labels[::-1]}) is u
            assert to_table(manager.var(name)) == {r: to_labels(r)[name] for r in ROWS}
            assert (manager.var(name) == labels[-1]) is manager.indicator(name, labels[-1])
            assert (labels[0] != manager.var(name)) is ~manager.indicator(name, labels[0])


def test_renaming_matches_labels_not_indices():
    for _, u, table in generate_labelled_cases():
        renamed = u.let(a=u.manager.var("c"), b="e")
        expected = {r: table[1 - r[2], LABELS["b"].index(LABELS["e"][r[4]]), *r[2:]] for r in ROWS}
        assert to_table(renamed) == expected


def test_labels_survive_files_pickling_and_reordering(tmp_path):
    for rng, u, table in generate_labelled_cases(8):
        roots = {"u": u, "policy": u.argmax_out("a")["a"]}
        expected = {"u": table, "policy": to_table(roots["policy"])}
        padd.dump(tmp_path / "f.json", roots)
        assert json.loads((tmp_path / "f.json").read_text())["format"] == "padd 2"
        u.manager.reorder(rng.sample(list(SIZES), len(SIZES)))
        assert padd.load(tmp_path / "f.json", u.manager) == roots
        for copied in (roots, padd.load(tmp_path / "f.json"), pickle.loads(pickle.dumps(roots))):
            assert {name: to_table(root) for name, root in copied.items()} == expected
            copied["u"].manager.declare("new", values=["fresh"])
            assert copied["u"].manager.var("new").value == "fresh"


def test_loading_rejects_a_different_domain(manager, tmp_path):
    padd.dump(tmp_path / "f.json", {"u": manager.var("season")})
    target = padd.Manager()
    target.declare("season", values=["summer", "spring"])
    with pytest.raises(padd.FileError, match="already declared with 2 values: 'summer', 'spring'"):
        padd.load(tmp_path / "f.json", target)


def test_drawings_and_graphs_show_labels(manager):
    u = manager.branch("litres", ["summer", "spring"])
    (graph,) = draw(u, assignment={"litres": 20}).graphs
    edges = [
        (e.label, graph.nodes[e.head].lines, e.is_dashed, e.is_highlighted) for e in graph.edges
    ]
    assert edges == [("10", ("summer",), True, False), ("20", ("spring",), False, True)]
    graph = u.to_networkx()
    leaves = {key: graph.nodes[child]["value"] for _, child, key in graph.edges(keys=True)}
    assert leaves == {10: "summer", 20: "spring"}
    assert repr(u.let(litres=10)) == "<Diagram 'summer'>"


def test_substitution_keeps_string_leaves(manager):
    u = manager.branch("flag", ["spring", P])
    assert (u.parameters, u.substitute({"p": 2}).leaves) == ({"p"}, ["spring", 2])
    assert u.evaluate({"flag": 0}, {"p": 2}) == "spring"


def test_sympy_and_bdd_round_trips(manager):
    u = manager.branch("season", [manager.var("litres"), P])
    assert u.to_sympy().subs({"season": 0, "litres": 20}) == 20
    assert padd.from_sympy(manager, u.to_sympy()) is u
    guard = padd.to_bdd(manager.var("season"), pytest.importorskip("dd.autoref").BDD(), "summer")
    assert padd.from_bdd(manager, guard) is manager.indicator("season", "summer")


@pytest.mark.parametrize(
    ("action", "pattern"),
    [
        (lambda m: m.declare("x", values="ab"), "ordered collection"),
        (lambda m: m.declare("x", values={"a", "b"}), "ordered collection"),
        (lambda m: m.declare("x", values=[]), "size >= 1"),
        (lambda m: m.declare("x", values=["a", "a"]), "'x': values must be distinct"),
        (lambda m: m.declare("x", values=["a", 1]), "all strings or all integers"),
        (lambda m: m.declare("x", values=[True, False]), "all strings or all integers"),
        (lambda m: m.declare("x", values=[0, 2**53 + 1]), "magnitude"),
        (lambda m: m.declare("x", size=2, values=["a"]), "size is 2"),
        (lambda m: m.declare("season"), "already declared"),
        (lambda m: m.indicator("season", 0), "'spring', 'summer', got 0"),
        (lambda m: m.var("litres").evaluate({"litres": 1}), "10, 20, got 1"),
        (lambda m: m.var("season").evaluate({"season": []}), "takes the values"),
        (lambda m: m.var("season").let(season="fall"), "not declared, and is not a value"),
        (lambda m: m.branch("season", {"spring": 1}), "no entry for 'season' = 'summer'"),
        (lambda m: m.branch("flag", {0: 1, 1: 1, 2: 1}), "got 2"),
    ],
)
def test_invalid_labels_raise_variable_errors(manager, action, pattern):
    with pytest.raises(padd.VariableError, match=pattern):
        action(manager)


@pytest.mark.parametrize(
    ("action", "pattern"),
    [
        (lambda u: u == "fall", "'fall' is not .* a declared label"),
        (lambda u: u == 0, "string label with a number"),
        (lambda u: u < "summer", "only == and !="),
        (lambda u: u + u, "only == and !="),
        (lambda u: u.max_out("season"), "only == and !="),
        (lambda u: u.let(season="flag"), "labels 'spring', 'summer'"),
        (lambda u: ~u, "got 'spring'"),
        (lambda u: u.to_sympy(), "the string 'spring'"),
        (lambda u: bool(u.let(season="spring")), "neither true nor false"),
        (lambda u: u.manager.constant(P).substitute({"p": "spring"}), "the string 'spring'"),
    ],
)
def test_string_leaves_are_not_numbers(manager, action, pattern):
    with pytest.raises(padd.LeafError, match=pattern):
        action(manager.var("season"))
