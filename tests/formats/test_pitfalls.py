"""Small cases on which max-product and other libraries' MPE are incorrect, solved from files."""

import math

import pytest

from spnopt import CircuitBuilder, Problem, SpnoptError, load

JOINT_INDICATORS = "l 1 0 0\nl 2 0 1\nl 3 1 0\nl 4 1 1\n* 5 1 3\n* 6 1 4\n* 7 2 3\n* 8 2 4\n"


@pytest.fixture
def load_network(tmp_path):
    def load_text(text):
        (tmp_path / "net.spn").write_text(JOINT_INDICATORS + text)
        return load(tmp_path / "net.spn")

    return load_text


def assert_optimal(problem, assignment, probability):
    result = problem.solve()
    assert (result.status, result.assignment) == ("optimal", assignment)
    assert result.log_probability == pytest.approx(math.log(probability))


def test_the_marginal_map_is_not_part_of_the_joint_map(load_network):
    circuit = load_network("+ 0 5 0 6 3 7 2 8 2")
    assert_optimal(Problem(circuit), {"x0": 0, "x1": 1}, 3 / 7)
    assert_optimal(Problem(circuit, ["x0"]), {"x0": 1}, 4 / 7)


def test_components_with_equal_support_are_summed(load_network):
    assert_optimal(Problem(load_network("* 9 2 4\n+ 0 5 0.4 8 0.3 9 0.3")), {"x0": 1, "x1": 1}, 0.6)


def test_solves_one_child_sums_and_products(load_network):
    circuit = load_network("+ 9 6 2\n* 10 9\n+ 11 10 0.3 7 0.4\n* 12 11\n+ 0 12 5")
    assert_optimal(Problem(circuit), {"x0": 0, "x1": 1}, 0.6)


def test_redundant_constraint_preserves_the_optimum(load_network):
    problem = Problem(load_network("+ 0 5 0 6 3 7 2 8 2"))
    problem.add("x0 + x1 <= 2")
    assert_optimal(problem, {"x0": 0, "x1": 1}, 3 / 7)


@pytest.mark.parametrize("value", [2, -1, 0.5])
def test_evidence_outside_a_domain_is_an_error(load_network, value):
    with pytest.raises(SpnoptError, match="x1 has no value"):
        Problem(load_network("+ 0 5 1 8 1"), evidence={"x1": value})


@pytest.mark.parametrize("name", ["chain.json", "chain.spn"])
def test_long_chain_saves_loads_and_solves(name, tmp_path):
    length, transitions = 5000, [[0.6, 0.4], [0.3, 0.7]]
    b = CircuitBuilder({f"x{v}": 2 for v in range(length)})
    messages = [[], []]
    for v in range(length):
        products = [b.product([b.indicator(f"x{v}", k), *messages[k]]) for k in (0, 1)]
        messages = [[b.sum(products, row)] for row in transitions]
    b.build().save(tmp_path / name)
    result = Problem(load(tmp_path / name)).solve()
    assert result.status == "optimal"
    assert set(result.assignment.values()) == {1}
    assert result.log_probability == pytest.approx(length * math.log(0.7), abs=1e-6)
    assert result.log_probability < math.log(1e-308)
