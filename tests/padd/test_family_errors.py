"""Each invalid input to a family raises one error that names the cause."""

import math

import pytest

import padd
from padd import Family, LeafError, VariableError
from padd.elimination import Schedule

P = padd.parameter("p")


@pytest.fixture
def manager():
    manager = padd.Manager()
    manager.declare("a", "b", "c")
    return manager


@pytest.fixture
def family(manager):
    u = manager.branch("a", [manager.var("b"), P])
    return Family.from_diagrams({"u": u, "v": manager.var("c")})


def test_rejects_unknown_names(family):
    assert family.get("a") is None and family.weights.get("u") is None
    with pytest.raises(padd.UnknownNameError, match=r"^'a' is not a member"):
        family["a"]
    with pytest.raises(padd.UnknownNameError, match="'z' is neither a member nor a variable"):
        family.replace("z", family["u"])


def test_rejects_a_variable_that_is_not_on_the_path(family, manager):
    with pytest.raises(VariableError, match="'u' tests 'c', which is on none of its paths"):
        family.replace("u", manager.var("c"))
    with pytest.raises(VariableError, match="tests 'b', which is not on the path to its leaf p"):
        family.replace("u", manager.var("b"))


@pytest.mark.parametrize("name", ["u", "a"])
def test_rejects_another_size_or_type(family, name):
    other = padd.Manager()
    other.declare("a", size=3)
    with pytest.raises(VariableError, match="'a' has 2 values, but 3"):
        family.replace(name, other.var("a"))
    with pytest.raises(LeafError, match=f"{name!r}, got float"):
        family.replace(name, 0.5)


def test_rejects_invalid_weights(family, manager):
    with pytest.raises(VariableError, match="weights of 'a' may test only 'a', but they test 'b'"):
        family.replace("a", manager.var("b"))
    for values in ([0, 0], [1, -1], [P, 1], [math.inf, 1]):
        with pytest.raises(LeafError, match="weights of 'a' must sum to a finite, nonzero number"):
            Family.from_diagrams(family, {"a": manager.branch("a", values)})


def test_rejects_members_of_two_managers(manager):
    with pytest.raises(padd.ManagerError, match="'v' and 'u'"):
        Family.from_diagrams({"u": manager.var("a"), "v": padd.Manager().constant(1)})


def test_rejects_invalid_orders(family):
    with pytest.raises(VariableError, match="lists 'a' twice"):
        family.eliminate(["a", "a"])
    with pytest.raises(VariableError, match="'z' is not a variable"):
        family.eliminate(["z"])
    with pytest.raises(VariableError, match="another family"):
        family.eliminate(Schedule(Family.from_diagrams({}), ()))


def test_evaluate_log_rejects_missing_and_negative_values(family):
    with pytest.raises(LeafError, match="no number for 'p'"):
        family.eliminate().evaluate_log()
    with pytest.raises(LeafError, match="p evaluates to -1"):
        family.eliminate().evaluate_log({"p": -1})


def test_size_limits(family):
    with pytest.raises(padd.NodeLimitError, match=r"max_nodes \(3\)"):
        Family.from_diagrams(family, max_nodes=3)
    with pytest.raises(padd.NodeLimitError, match=r"max_nodes \(3\)"):
        family.replace("u", family["u"], max_nodes=3)
    assert family.predict_term_count(work_limit=3) is None


def test_a_callback_cancels_each_operation(family):
    def raise_timeout():
        raise TimeoutError

    for operation, arguments in [
        (Family.from_diagrams, [family]),
        (family.replace, ["u", family["u"]]),
        (family.eliminate, []),
        (family.predict_term_count, []),
    ]:
        with pytest.raises(TimeoutError):
            operation(*arguments, check_deadline=raise_timeout)
