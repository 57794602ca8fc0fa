import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import spnopt
from spnopt._support import jit
from spnopt.circuit import sampling
from spnopt.errors import BudgetError, ImpossibleEvidenceError, QueryError
from spnopt.formats.densities import Normal
from tests import oracle
from tests.circuit.uncertain import enumerate_joint, generate_evidence, sum_logs

ROW_COUNT = 20_000
SIGNIFICANCE = 1e-4
MIN_EXPECTED_COUNT = 5  # smaller cells are pooled, as the chi-squared approximation requires


def compute_p_value(frame, joint):
    counts = Counter(frame.itertuples(index=False, name=None))
    assert counts.keys() <= joint.keys()
    keys, log_total = sorted(joint, key=joint.get), sum_logs(joint.values())
    expected = np.array([len(frame) * math.exp(joint[key] - log_total) for key in keys])
    observed = np.array([counts[key] for key in keys])
    starts = [0, *range(np.searchsorted(expected, MIN_EXPECTED_COUNT) + 1, len(keys))]
    assert len(starts) > 1
    return stats.chisquare(*(np.add.reduceat(x, starts) for x in (observed, expected))).pvalue


@pytest.mark.parametrize("has_evidence", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_frequencies_pass_chi_squared_test_against_enumeration(seed, has_evidence):
    circuit = oracle.generate_circuit(seed, 5, 4 if seed == 0 else 3, include_edge_cases=seed > 6)
    evidence = generate_evidence(seed, circuit) if has_evidence else {}
    frame = circuit.sample(ROW_COUNT, evidence, seed)
    assert list(frame.columns) == circuit.variables.names and len(frame) == ROW_COUNT
    joint = enumerate_joint(circuit, circuit.variables.names, evidence)
    assert compute_p_value(frame, joint) > SIGNIFICANCE


def test_consecutive_rows_are_independent_across_batches(figure1, monkeypatch):
    monkeypatch.setattr(sampling, "_BATCH_DRAWS", 1)
    pairs = pd.DataFrame(figure1.sample(ROW_COUNT).to_numpy().reshape(-1, 4))
    joint = enumerate_joint(figure1, "AB", {})
    pair_joint = {x + y: joint[x] + joint[y] for x in joint for y in joint}
    assert compute_p_value(pairs, pair_joint) > SIGNIFICANCE


def test_seed_determines_rows_in_python_and_in_machine_code(figure1, monkeypatch):
    with jit.force_compilation():
        compiled = figure1.sample(200, seed=7)
    monkeypatch.setattr(jit.kernel, "select_implementation", lambda self, work: self)
    assert figure1.sample(200, seed=7).equals(compiled)
    assert not figure1.sample(200, seed=8).equals(compiled)


def test_frame_holds_labels_that_log_probabilities_and_learn_accept():
    domains = {"soil": ["sand", "clay"], "depth": [10, 20], "ph": [5.5, 7.0], "mixed": [1, 2.5]}
    builder = spnopt.CircuitBuilder(domains)
    components = [[builder.categorical(x, [p, 1 - p]) for x in domains] for p in (0.1, 0.8)]
    circuit = builder.build(builder.sum(list(map(builder.product, components)), [1, 1]))
    frame = circuit.sample(500)
    assert list(map(str, frame.dtypes)) == ["str", "int64", "float64", "object"]
    rows = frame.to_dict("records")
    expected = [oracle.evaluate_circuit(circuit, row) - math.log(2) for row in rows]
    assert circuit.log_probabilities(frame) == pytest.approx(expected)
    assert {x.name: set(x.values) for x in spnopt.learn(frame).variables} == {
        name: set(labels) for name, labels in domains.items()
    }
    assert set(circuit.sample(5, {"depth": "20.0"})["depth"]) == {20}


def test_degenerate_shapes(figure1):
    assert figure1.sample(0).shape == (0, 2)
    assert figure1.sample(2, {"A": 1, "B": 0}).to_numpy().tolist() == [[1, 0], [1, 0]]
    assert figure1.condition({}, []).sample(3).shape == (3, 0)


def test_deep_circuit_needs_no_recursion():
    builder = spnopt.CircuitBuilder({f"x{v}": 2 for v in range(3000)})
    node = builder.indicator("x0", 1)
    for v in range(1, 3000):
        cases = [builder.product([node, builder.indicator(f"x{v}", k)]) for k in range(2)]
        node = builder.sum(cases, [0.25, 0.75])
    assert builder.build(node).sample(10).to_numpy().mean() == pytest.approx(0.75, abs=0.01)


def test_continuous_variable_must_be_observed_or_summed_out():
    continuous = spnopt.Variable("t", (0, 1), (Normal(0, 1), Normal(50, 1)))
    builder = spnopt.CircuitBuilder([spnopt.Variable("a"), continuous])
    cases = [builder.product([builder.indicator(x, k) for x in "at"]) for k in range(2)]
    circuit = builder.build(builder.sum(cases, [1, 1]))
    assert circuit.sample(20, {"t": 49.5}).to_numpy().tolist() == [[1, 49.5]] * 20
    assert set(circuit.condition({}, ["a"]).sample(20)["a"]) == {0, 1}
    with pytest.raises(QueryError, match="t is continuous and cannot be sampled"):
        circuit.sample(1)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((-1,), QueryError, "row_count must be an integer"),
        ((2.5,), QueryError, "row_count must be an integer"),
        ((1, None, -1), QueryError, "seed must be an integer"),
        ((sampling.MAX_SAMPLE_CELLS // 2 + 1,), BudgetError, "the limit is 50,000,000"),
        ((np.int64(2**62),), BudgetError, "too many cells"),
        ((1, {"A": {0: 0}}), ImpossibleEvidenceError, "probability zero"),
    ],
)
def test_invalid_arguments_are_rejected(figure1, arguments, error, message):
    with pytest.raises(error, match=message):
        figure1.sample(*arguments)
