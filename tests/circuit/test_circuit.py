import math
import pickle
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spnopt import CircuitBuilder
from spnopt.circuit import LEAF, PRODUCT, SUM, CircuitArrays, Variable, assemble_circuit
from spnopt.errors import BudgetError, CircuitError, ImpossibleEvidenceError, QueryError
from tests import oracle

deterministic = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def test_figure1_probabilities(figure1):
    assert math.exp(figure1.log_probability({"A": 1, "B": 0})) == pytest.approx(0.4)
    assert figure1.marginals()["A"] == pytest.approx({0: 0.45, 1: 0.55})


@deterministic
@given(st.integers(0, 10**6))
def test_conditioning_preserves_the_function(seed):
    circuit, rng = oracle.generate_circuit(seed), random.Random(seed)
    names = rng.sample(circuit.variables.names, 5)
    query, evidence = names[: rng.randint(0, 3)], dict.fromkeys(names[3 : rng.randint(3, 5)], 1)
    total = oracle.evaluate_circuit(circuit, {})
    if oracle.evaluate_circuit(circuit, evidence) == -math.inf:
        with pytest.raises(ImpossibleEvidenceError):
            circuit.condition(evidence, query)
        return
    conditioned = circuit.condition(evidence, query)
    assert oracle.evaluate_circuit(conditioned, {}) == pytest.approx(conditioned.log_scale)
    for x in oracle.enumerate_assignments(conditioned.variables):
        expected = oracle.evaluate_circuit(circuit, x | evidence) - total
        assert oracle.evaluate_circuit(conditioned, x) == pytest.approx(expected, abs=1e-9)
        assert circuit.log_probability(x | evidence) == pytest.approx(expected, abs=1e-9)


@deterministic
@given(st.integers(0, 10**6))
def test_marginals_match_enumeration(seed):
    circuit = oracle.generate_circuit(seed, variable_count=4)
    total = oracle.evaluate_circuit(circuit, {})
    for name, table in circuit.marginals().items():
        for value, p in table.items():
            assert p == pytest.approx(
                math.exp(oracle.evaluate_circuit(circuit, {name: value}) - total)
            )


def test_batches_accept_arrays_dicts_and_frames(figure1):
    import pandas as pd

    array = np.array([[1, 0], [1, np.nan]])
    frame = pd.DataFrame({"B": pd.array([0, None]), "A": [1, 1]})
    for rows in (array, frame, [{"A": 1, "B": 0}, {"A": 1, "B": None}]):
        assert np.exp(figure1.log_probabilities(rows)) == pytest.approx([0.4, 0.55])
    assert figure1.batch_marginals(array)["B"][:, 0] == pytest.approx([1, 0.4 / 0.55])
    with pytest.raises(QueryError, match="row 1: B has no value 2"):
        figure1.log_probabilities([[0, 0], [0, 2]])
    with pytest.raises(QueryError, match=r"row 1: A has no value 0\.5"):
        figure1.log_probabilities(pd.DataFrame({"B": [0, 1], "A": [1, 0.5]}))


def test_unknown_names_get_a_suggestion():
    builder = CircuitBuilder({"weather": ["rain", "sun"]})
    builder.categorical("weather", [1, 3])
    with pytest.raises(QueryError, match="did you mean 'weather'"):
        builder.build().log_probability({"wether": "sun"})
    with pytest.raises(QueryError, match="did you mean 'rain'"):
        builder.build().log_probability({"weather": "rian"})


@pytest.mark.parametrize(
    ("add_root", "message"),
    [
        (lambda b: b.sum([0, 1], [1, 1]), "node 3 is not smooth: .* contain A"),
        (lambda b: b.product([1, b.product([0, 2])]), "node 3 is not decomposable: .* share A"),
        (lambda b: b.sum([b.product([0, 0]), b.product([0, 1])], [1, 1]), "node 3 is not decomp"),
        (lambda b: b.sum([0, 2], [1, -1]), "node 3 has a negative"),
        (lambda b: b.sum([0, 2], [1, math.nan]), "node 3 has a negative, infinite or NaN"),
        (lambda b: b.sum([0, 2], [0, 0]), "probability zero"),
        (lambda b: b.sum([0, 9], [1, 1]), "node 3 refers to a child"),
        (lambda b: b.sum([0, 3], [1, 1]), "cycle"),
        (lambda b: b.sum([], []), "node 3 has no children"),
        (lambda b: b.sum([0], [1, 1]), "needs 1 weights"),
    ],
)
def test_malformed_circuit_error_names_the_node(add_root, message):
    builder = CircuitBuilder({"A": 2, "B": 2})
    builder.indicator("A", 0), builder.indicator("B", 0), builder.indicator("A", 1)
    with pytest.raises(CircuitError, match=message):
        builder.build(add_root(builder))


def test_assembly_sorts_nodes_and_drops_unused_ones():
    net = CircuitArrays.from_arrays(
        [PRODUCT, SUM, LEAF, LEAF], [0, 1, 2, 3, 4], [1, 3, 0, 3], [0, -1, 0, 0]
    )
    circuit = assemble_circuit(
        [Variable("unused"), Variable("B")], net, root=0, ids=[10, 11, 12, 13]
    )
    assert (circuit.variables.names, circuit.ids.tolist()) == (["B"], [13, 11, 10])
    assert circuit.log_probability({"B": 1}) == 0


def test_shared_mixtures_over_a_wide_variable_fold_into_one_leaf():
    builder = CircuitBuilder({"x": 40})
    node = builder.categorical("x", range(40))
    for k in range(40):
        node = builder.sum([node, builder.indicator("x", k)], [1, 1])
    circuit = builder.build()
    assert circuit.simplified.net.nodes == 1
    assert circuit.log_probability({"x": 3}) == pytest.approx(math.log(4 / 820))


def test_unpickled_circuit_is_read_only(figure1):
    copy = pickle.loads(pickle.dumps(figure1))
    assert copy.log_probability({"A": 1}) == figure1.log_probability({"A": 1})
    with pytest.raises(ValueError, match="read-only"):
        copy.net.log_weight[0] = 0


@pytest.mark.parametrize(
    "domains",
    [{"x": 10**10}, {"x": 10**30}, {"x": range(10**10)}, {f"x{v}": 10**6 for v in range(10**4)}],
    ids=["count", "huge count", "range", "total"],
)
def test_too_many_values_are_rejected_before_they_are_built(domains):
    with pytest.raises(BudgetError, match="the limit is 10,000,000"):
        CircuitBuilder(domains)


def test_rejects_huge_range_and_fractional_value_count():
    with pytest.raises(BudgetError, match="too many values of variable 'x'"):
        Variable("x", range(10**10))
    with pytest.raises(CircuitError, match=r"labels or their count, got 2\.5"):
        CircuitBuilder({"x": 2.5})
