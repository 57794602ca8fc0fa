"""Line formats as other tools write them, and truncated copies of them."""

import math
import random

import numpy as np
import pytest

from spnopt.errors import BudgetError, CircuitError, FormatError, SpnoptError
from spnopt.formats import juice, limits, spn
from tests import oracle

LEAVES = "indicator 1 0 0\nindicator 2 0 1\nindicator 3 1 0\nindicator 4 1 1\n"
SUMS = "+ 5 1 0.25 2 0.75\n+ 6 3 0.125 4 0.875\n"
FILES = {
    "sum last": (spn.parse_spn, f"{LEAVES}{SUMS}* 7 5 6\n* 8 1 4\n+ 0 7 0.45 8 0.55"),
    "product last": (spn.parse_spn, f"{LEAVES}{SUMS}* 0 5 6"),
    "leaf last": (
        spn.parse_spn,
        "* 1 2 3\ncategorical 2 1 0.5 0.5\ncategorical 3 2 0.25 0.125 0.625",
    ),
    "psdd": (
        juice.parse_psdd,
        "psdd\nL 0 0 1\nL 1 0 -1\nL 2 2 2\nD 3 1 2 0 2 -0.5108256 1 2 -0.9162907",
    ),
    "jpc": (juice.parse_jpc, "jpc 3\nL 0 0 1\nL 1 0 -1\nS 2 0 2 0 -0.5108256 1 -0.9162907"),
}


@pytest.mark.parametrize("name", FILES)
def test_file_truncated_in_last_line_is_rejected_or_equivalent(name):
    parse, text = FILES[name]
    expected = parse(text + "\n").marginals()
    assert parse(text).marginals() == expected
    for end in range(text.rindex("\n") + 2, len(text)):
        try:
            marginals = parse(text[:end]).marginals()
        except SpnoptError:
            continue
        assert marginals.keys() == expected.keys()
        for variable, table in expected.items():
            assert marginals[variable] == pytest.approx(table, abs=2e-6), text[:end]


def test_unnormalised_weights_in_last_line_require_newline():
    text = "indicator 1 0 0\nindicator 2 0 1\n+ 0 1 0.45 2 0.15"
    with pytest.raises(FormatError, match=r"line 3: .*no newline, and weights that sum to 0\.6\."):
        spn.parse_spn(text)
    for end in ("\n", " # the root"):
        assert spn.parse_spn(text + end).marginals()["x0"] == pytest.approx({0: 0.75, 1: 0.25})


def test_reads_psdd_leaf_with_both_log_probabilities():
    text = (
        f"psdd\nT 0 0 1 {math.log(0.7)} {math.log(0.3)}\nT 1 2 2 {math.log(0.9)}\nD 2 1 1 0 1 0\n"
    )
    circuit = juice.parse_psdd(text)
    assert math.exp(circuit.log_probability({"x0": 0, "x1": 1})) == pytest.approx(0.7 * 0.9)


def generate_unsmooth_jpc(rng, sizes):
    """Return the text, and each node's probability table over all the variables, unsmoothed."""
    lines, scopes, tables = ["jpc 0"], [], []
    for v, size in enumerate(sizes):
        weights = np.array([rng.uniform(0.1, 1) for _ in range(size)])
        weights /= weights.sum()
        lines.append(f"C {v} 0 {v + 1} {' '.join(map(str, np.log(weights)))}")
        scopes.append({v})
        tables.append(weights.reshape([size if u == v else 1 for u in range(len(sizes))]))
    while len(scopes) < 12 or len(scopes[-1]) < len(sizes):
        node, (a, b) = len(scopes), (rng.randrange(len(scopes)), len(scopes) - 1)
        scopes.append(scopes[a] | scopes[b])
        if scopes[a] & scopes[b] or rng.random() < 0.5:
            lines.append(f"S {node} 0 2 {a} {math.log(0.3)} {b} {math.log(0.7)}")
            missing_sizes = [math.prod(sizes[v] for v in scopes[node] - scopes[c]) for c in (a, b)]
            tables.append(0.3 * tables[a] / missing_sizes[0] + 0.7 * tables[b] / missing_sizes[1])
        else:
            lines.append(f"P {node} 0 2 {a} {b}")
            tables.append(tables[a] * tables[b])
    return "\n".join([*lines, ""]), tables[-1]


@pytest.mark.parametrize("seed", range(10))
def test_smoothing_makes_jpc_child_uniform_over_missing_variables(seed):
    text, expected = generate_unsmooth_jpc(random.Random(seed), [2, 3, 2, 4])
    circuit = juice.parse_jpc(text)
    assert circuit.log_total == pytest.approx(0, abs=1e-12)
    for assignment in oracle.enumerate_assignments(circuit.variables):
        probability = math.exp(oracle.evaluate_circuit(circuit, assignment))
        assert probability == pytest.approx(expected[tuple(assignment.values())])


def test_smoothing_keeps_the_other_checks_and_the_edge_limit(monkeypatch):
    text = "jpc 4\nL 0 0 1\nL 1 0 2\nS 2 0 2 0 -0.7 1 -0.7\n"
    with pytest.raises(CircuitError, match="line 5: node 3 is not decomposable"):
        juice.parse_jpc(text + "P 3 0 2 2 0\n")
    monkeypatch.setattr(limits, "EDGES", 5)
    with pytest.raises(BudgetError, match="after smoothing"):
        juice.parse_jpc(text)
