import json
from pathlib import Path

import pytest
import sympy

import padd
from tests.padd.truth_tables import (
    ROWS,
    build_diagram,
    create_shuffled_manager,
    generate_cases,
    generate_table,
    to_assignment,
    to_table,
)

P, X0, X1 = padd.parameter("p"), padd.binary("x0", group="x"), padd.binary("x1", group="x")
LEAVES = [0, 1, P / 3, 1 - X0, X1 * P + 2]


def test_sympy_round_trip():
    for rng, manager in generate_cases(12):
        table = generate_table(rng, LEAVES)
        u = build_diagram(manager, table)
        expression = u.to_sympy()
        assert padd.from_sympy(manager, expression) is u
        for row in rng.sample(ROWS, 4):
            expected = padd.Polynomial.of(table[row]).to_sympy()
            assert sympy.expand(expression.subs(to_assignment(row)) - expected) == 0


def test_from_sympy_accepts_powers_and_max_and_rejects_non_polynomials():
    manager = padd.Manager()
    manager.declare("n", size=4)
    n, p = sympy.symbols("n p")
    assert padd.from_sympy(manager, sympy.Max(n**2, 2)).leaves == [2, 4, 9]
    for invalid in (p**2, sympy.sin(p), 1 / p, sympy.I, "n + 1", sympy.KroneckerDelta(p, 1)):
        with pytest.raises(padd.LeafError):
            padd.from_sympy(manager, invalid)


def test_latex_escapes_names():
    assert padd.parameter(r"$\x{")._repr_latex_() == r"$\text{\$\char92{}x\{}$"


@pytest.mark.parametrize("module", ["dd.autoref", "dd.cudd"])
def test_bdd_round_trip(module):
    bdd = pytest.importorskip(module).BDD()
    bdd.declare("e", "a", "c")
    for rng, manager in generate_cases(30):
        u = build_diagram(manager, generate_table(rng, [P, 2, 0])).let(b=0)
        for leaf, predicate in [(P, lambda v: v == P), (bool, bool)]:
            guard = padd.to_bdd(u, bdd, leaf)
            for row, value in to_table(u).items():
                point = {name: bool(to_assignment(row)[name]) for name in "ace"}
                assert (bdd.let(point, guard) == bdd.true) == predicate(value)
            assert padd.from_bdd(manager, guard) is u.map_leaves(predicate)
    with pytest.raises(padd.VariableError, match="3 values"):
        padd.to_bdd(manager.var("b"), bdd)


def test_file_round_trip_into_any_variable_order(tmp_path):
    for rng, manager in generate_cases(20):
        tables = {"first": generate_table(rng, LEAVES), "ü": generate_table(rng)}
        roots = {name: build_diagram(manager, t) for name, t in tables.items()}
        padd.dump(tmp_path / "f.json", roots)
        for target in (None, create_shuffled_manager(rng)):
            loaded = padd.load(tmp_path / "f.json", target)
            assert {name: to_table(u) for name, u in loaded.items()} == tables


def test_file_round_trip_preserves_floats_exactly(tmp_path):
    manager = padd.Manager()
    manager.declare("a", size=3)
    u = manager.branch("a", [0.1 + 0.2, -float("inf"), 1e-300 * P])
    padd.dump(tmp_path / "f.json", {"u": u})
    assert padd.load(tmp_path / "f.json", manager)["u"] is u


def test_rejects_malformed_files_with_the_location(tmp_path):
    manager, path = padd.Manager(), tmp_path / "f.json"
    manager.declare("a")
    padd.dump(path, {"u": manager.var("a")})
    document = json.loads(path.read_text())
    cyclic = json.dumps({**document, "nodes": [{"var": "a", "children": [0, 0]}]})
    for text, pattern in [("{", "not JSON"), ("[]", "format"), (cyclic, "node 0")]:
        path.write_text(text)
        with pytest.raises(padd.FileError, match=pattern):
            padd.load(path)
    with pytest.raises(padd.FileError, match="cannot write"):
        padd.dump(tmp_path / "absent" / "f.json", {"u": manager.var("a")})


def test_networkx_keeps_parallel_edges():
    manager = padd.Manager()
    manager.declare("a", size=3)
    graph = manager.branch("a", [P, 2, P]).to_networkx()
    edges = graph.edges(graph.graph["root"], keys=True)
    assert {key: graph.nodes[child]["value"] for _, child, key in edges} == {0: P, 1: 2, 2: P}


def test_loads_format_version_1():
    u = padd.load(Path(__file__).with_name("version1.json"))["u"]
    assert [u.let(a=a, b=b).value for a in (0, 1) for b in range(3)] == [0, 1, 2, 0.1, 1.1, 2.1]


def test_unlabelled_diagrams_are_written_as_version_1(tmp_path):
    manager = padd.Manager()
    manager.declare("a")
    manager.declare("b", values=[0, 1, 2])
    padd.dump(tmp_path / "f.json", {"u": manager.var("a") * 0.1 + manager.var("b")})
    expected = Path(__file__).with_name("version1.json").read_bytes()
    assert (tmp_path / "f.json").read_bytes() == expected
