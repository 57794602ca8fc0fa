import copy
import math
import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import padd


@pytest.fixture
def manager():
    manager = padd.Manager()
    manager.declare("a", "b")
    manager.declare("c", size=3)
    return manager


def test_import_loads_no_heavy_library():
    heavy_modules = "{'spnopt', 'sympy', 'dd', 'networkx', 'numpy', 'pygraphviz'}"
    script = f"import sys, padd; assert not {heavy_modules} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_parameter_algebra():
    p, b = padd.parameter("p"), padd.binary("b")
    red, blue = padd.binary("red", group="colour"), padd.binary("blue", group="colour")
    assert b * b == b
    assert red * blue == 0
    assert (red + 2 * blue) * (red + 3 * blue) == red + 6 * blue
    assert repr(0.6 * (1 - b) + 0.4 * b + p * b) == "0.6 - 0.2 b + b p"
    assert hash(p - p + 2) == hash(2)
    with pytest.raises(padd.NotMultilinearError, match="'p'"):
        p * (1 + p)


def test_parameters_are_substituted_simultaneously(manager):
    p, q = padd.parameter("p"), padd.parameter("q")
    swapped = manager.branch("a", [p, 2 * q]).substitute({"p": q, "q": p})
    assert swapped is manager.branch("a", [q, 2 * p])


def test_exact_coefficients():
    manager = padd.Manager(exact=True)
    manager.declare("a", size=3)
    assert (manager.constant(0.1) + 0.2).value == Fraction(3, 10)
    assert (manager.constant(padd.parameter("p")) / 3).sum_out("a").value == padd.parameter("p")
    assert isinstance(manager.var("a").sum_out("a").value, Fraction)


def test_numpy_numbers_and_infinities_are_leaves(manager):
    assert np.float64(2) * manager.var("a") is manager.branch("a", np.array([0, 2]))
    assert manager.branch("a", [-math.inf, 1]).max_out("a").value == 1
    assert manager.var("c").let(c=np.int64(2)).value == 2


def test_depth_may_exceed_the_recursion_limit(tmp_path):
    manager = padd.Manager(exact=True)
    names = [f"v{i}" for i in range(3000)]
    manager.declare(*names)
    conjunction = manager.constant(1)
    for name in reversed(names):
        conjunction = manager.branch(name, [0, conjunction])
    assert (conjunction + conjunction * conjunction).sum_out(*names).value == 2
    assert manager.ite(conjunction, 5, 3).let(**{names[-1]: 0}).value == 3
    padd.dump(tmp_path / "deep.json", {"conjunction": conjunction})
    assert padd.load(tmp_path / "deep.json", manager) == {"conjunction": conjunction}
    manager.reorder([names[-1], *names[:-1]])
    assert (conjunction.var, conjunction.dag_size) == (names[-1], 3002)


def test_dead_nodes_are_collected(manager):
    live_diagram = copy.deepcopy(copy.copy(manager.var("a") * 7 + manager.var("c")))
    for i in range(12_000):
        live_diagram + i * 100
    assert len(manager) < 60_000
    manager.collect_garbage()
    assert len(manager) == live_diagram.dag_size
    assert live_diagram.evaluate({"a": 1, "c": 2}) == 9


def test_leaf_callback_may_use_the_manager(manager):
    def double_leaf(leaf):
        manager.collect_garbage()
        return (manager.constant(leaf) * 2).value

    assert manager.var("c").map_leaves(double_leaf).leaves == [0, 2, 4]


def test_node_limit_counts_live_nodes():
    manager = padd.Manager(max_nodes=200)
    manager.declare(*"abcdefgh")
    assert [(manager.var("a") + i).sum_out("a").value for i in range(500)][-1] == 999
    with pytest.raises(padd.NodeLimitError, match="200"):
        sum(manager.var(name) * 2**i for i, name in enumerate("abcdefgh"))


@pytest.mark.parametrize(
    ("action", "error", "pattern"),
    [
        (lambda m: m.var("z"), padd.VariableError, "a, b, c"),
        (lambda m: m.declare("c"), padd.VariableError, "3 values"),
        (lambda m: m.declare(["d"]), padd.VariableError, "string"),
        (lambda m: m.var("a").let(a=2), padd.VariableError, "0 to 1"),
        (lambda m: m.var("a").let(a="c"), padd.LeafError, "0 to 1"),
        (lambda m: m.branch("c", [1, 2]), padd.VariableError, "3 values"),
        (lambda m: m.var("a").evaluate({}), padd.VariableError, "'a'"),
        (lambda m: m.var("a").value, padd.LeafError, "'a'"),
        (lambda m: m.var("a") + padd.Manager().constant(1), padd.ManagerError, "another"),
        (lambda m: m.constant(math.nan), padd.LeafError, "nan"),
        (lambda m: m.constant(math.inf) - math.inf, padd.LeafError, "NaN"),
        (lambda m: m.constant("1"), padd.LeafError, "'1'"),
        (lambda m: m.constant(10**400), padd.LeafError, "exact"),
        (lambda m: m.ite(m.var("c"), 1, 2), padd.LeafError, "guard"),
        (lambda m: m.apply("max", padd.parameter("p"), 1), padd.LeafError, "numbers"),
        (lambda m: m.apply("%", 1, 1), padd.PaddError, "operator"),
        (lambda m: m.constant(padd.parameter("p") + padd.binary("p")), padd.VariableError, "'p'"),
        (lambda m: m.constant(padd.binary("p")).substitute({"p": 2}), padd.VariableError, "binary"),
        (lambda m: m.var("a").substitute({"p": 2}), padd.VariableError, "'p'"),
        (lambda m: m.reorder(["a", "b"]), padd.VariableError, "every"),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(manager, action, error, pattern):
    with pytest.raises(error, match=pattern):
        action(manager)


def test_comparing_with_a_number_gives_a_guard():
    manager = padd.Manager()
    manager.declare("s", "t", size=4)
    s, t = manager.var("s"), manager.var("t")
    assert [manager.ite(s == 2, 5, 7).evaluate({"s": k}) for k in range(4)] == [7, 7, 5, 7]
    assert (2.0 != s) is 1 - manager.indicator("s", 2)  # noqa: SIM300
    assert (s - t == 0).sum_out("s", "t").value == 4
    assert (s == s + 0, s == t, s != t, s == object()) == (True, False, True, False)
    with pytest.raises(padd.LeafError, match=r'apply\("==", u, v\)'):
        manager.ite(s == t, 5, 7)
    with pytest.raises(padd.LeafError, match=r'apply\("==", u, v\)'):
        (s == t) * s
    p = padd.parameter("p")
    assert (s + p == p + 1) is manager.indicator("s", 1)
    with pytest.raises(padd.LeafError, match="depends on parameters"):
        manager.ite(s * p == 2, 5, 7)


def test_only_a_constant_has_a_truth_value():
    manager = padd.Manager()
    manager.declare("a")
    assert [bool(manager.constant(value)) for value in (0, 0.5)] == [False, True]
    for diagram in (manager.var("a"), manager.var("a") == 1, manager.constant(padd.parameter("p"))):
        with pytest.raises(padd.LeafError, match="neither true nor false"):
            bool(diagram)


@pytest.mark.parametrize("exact", [False, True])
def test_diagrams_pickled_together_share_a_new_manager(exact):
    manager = padd.Manager(exact=exact)
    names = [f"x{k}" for k in range(3000)]
    manager.declare(*names)
    chain = manager.constant(padd.parameter("p"))
    for name in reversed(names):
        chain = manager.branch(name, [0.5, chain])
    first, second, duplicate = pickle.loads(pickle.dumps([chain, manager.var("x1"), chain]))
    assert first is duplicate and first.manager is second.manager is not manager
    first.manager.collect_garbage()
    assert second is first.manager.var("x1")
    assert (first + second).evaluate(dict.fromkeys(names, 1), {"p": 2}) == 3
    assert first.dag_size == chain.dag_size


def test_a_copied_manager_frees_only_its_own_nodes():
    manager = padd.Manager()
    manager.declare("a", size=3)
    diagram = manager.var("a")
    copy.copy(manager).collect_garbage()
    assert diagram.leaves == [0, 1, 2]


def test_rejects_domain_above_max_size():
    with pytest.raises(padd.VariableError, match="the limit is 10,000,000"):
        padd.Manager().declare("a", size=10**10)
