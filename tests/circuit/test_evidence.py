"""Sets and likelihoods in a circuit's own methods, compared with enumeration."""

import math
import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import spnopt
from spnopt.errors import ImpossibleEvidenceError, QueryError
from spnopt.formats.densities import Normal
from tests import oracle
from tests.circuit.uncertain import enumerate_joint, generate_evidence


@pytest.mark.parametrize("seed", range(15))
def test_probabilities_and_marginals_match_enumeration(seed):
    circuit = oracle.generate_circuit(seed)
    evidence = generate_evidence(seed, circuit)
    log_evidence = enumerate_joint(circuit, [], evidence)[()]
    assert circuit.log_probability(evidence) == pytest.approx(log_evidence)
    marginals = circuit.marginals(evidence)
    for variable in circuit.variables:
        joint = enumerate_joint(circuit, [variable.name], evidence)
        expected = {x: math.exp(joint.get((x,), -math.inf) - log_evidence) for x in variable.values}
        assert marginals[variable.name] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(15))
def test_conditioned_circuit_matches_enumeration(seed):
    circuit = oracle.generate_circuit(seed)
    evidence = generate_evidence(seed, circuit)
    undetermined = [x for x in circuit.variables.names if not isinstance(evidence.get(x), int)]
    for keep, names in ((None, undetermined), (["x0", "x2"], ["x0", "x2"]), (["x1"], ["x1"])):
        conditioned = circuit.condition(evidence, keep)
        assert conditioned.variables.names == names
        joint = enumerate_joint(circuit, names, evidence)
        for x in oracle.enumerate_assignments(conditioned.variables):
            expected = joint.get(tuple(x.values()), -math.inf)
            assert oracle.evaluate_circuit(conditioned, x) == pytest.approx(expected)


def test_every_kind_of_table_takes_sets_and_likelihoods(figure1):
    cells = [[{0: 0.5, 1: 2}, 0], [[0, 1], (1,)], [None, range(1)], [[1], [0]], [{0: 0}, math.nan]]
    expected = [0.5 * 0.3 + 2 * 0.4, 0.3, 0.7, 0.4, 0]
    array = np.empty((len(cells), 2), object)
    for index in np.ndindex(array.shape):
        array[index] = cells[index[0]][index[1]]
    dicts = [dict(zip("AB", row, strict=True)) for row in cells]
    for rows in (cells, array, dicts, pd.DataFrame(dicts)):
        assert np.exp(figure1.log_probabilities(rows)) == pytest.approx(expected)
        assert figure1.batch_marginals(rows[:4])["A"][:, 1] == pytest.approx(
            [16 / 19, 0.5, 4 / 7, 1]
        )


def test_likelihoods_may_be_any_real_type_and_labels_any_spelling(figure1):
    evidence = {"A": {"0": Fraction(1, 2), 1.0: np.float32(2)}, "B": {0: None}.keys()}
    assert math.exp(figure1.log_probability(evidence)) == pytest.approx(0.95)


def test_tuple_that_is_a_label_is_not_a_set():
    builder = spnopt.CircuitBuilder({"cell": [0, 1, (0, 1)]})
    circuit = builder.build(builder.categorical("cell", [0.1, 0.2, 0.7]))
    assert math.exp(circuit.log_probability({"cell": (0, 1)})) == pytest.approx(0.7)
    assert math.exp(circuit.log_probability({"cell": (1, 0)})) == pytest.approx(0.3)
    assert circuit.condition({"cell": (0, 1)}).variables.names == []


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        (set(), "the evidence on A is empty"),
        ({}, "the evidence on A is empty"),
        (range(0), "the evidence on A is empty"),
        ({0, 2}, "A has no value 2"),
        ({"yes": 1}, "A has no value 'yes'"),
        (range(10**30), "A has no value 2"),
        ([[0, 1]], "A has no value [0, 1]"),
        ([1, 1], "the evidence on A lists 1 twice"),
        ({1: 0.5, "1": 0.5}, "the evidence on A lists 1 twice"),
        ({0: -0.1}, "likelihood of A = 0 must be a finite number >= 0, not -0.1"),
        ({0: math.nan}, "not nan"),
        ({0: math.inf}, "not inf"),
        ({0: 10**400}, "not 1000"),
        ({0: "0.5"}, "not '0.5'"),
        ({0: None}, "not None"),
        (np.array([0.2, 0.8]), "the evidence on A is an array"),
    ],
)
def test_invalid_evidence_names_the_cause(figure1, observation, message):
    for method in (figure1.log_probability, figure1.condition):
        with pytest.raises(QueryError, match=re.escape(message)):
            method({"A": observation})
    with pytest.raises(QueryError, match=f"row 1: .*{re.escape(message)}"):
        figure1.log_probabilities([[0, 0], [observation, 0]])


@pytest.mark.parametrize("observation", [{0}, (0,), [0.5], {0: 1.0}])
def test_continuous_variable_takes_no_set_or_likelihoods(observation):
    builder = spnopt.CircuitBuilder([spnopt.Variable("t", (0,), (Normal(0, 1),))])
    circuit = builder.build(builder.indicator("t", 0))
    with pytest.raises(QueryError, match="t is continuous: expected a number"):
        circuit.log_probability({"t": observation})


def test_zero_likelihoods_are_impossible_evidence(figure1):
    with pytest.raises(ImpossibleEvidenceError):
        figure1.condition({"A": {0: 0, 1: 0.0}})
