"""Files as pgmpy, pyAgrum and toulbar2 write or read them, against those libraries' results."""

import itertools
import math

import numpy as np
import pytest

import spnopt
from tests.formats.test_pgmpy import generate_network

pytestmark = pytest.mark.libraries


@pytest.mark.parametrize("seed", range(5))
def test_reads_uai_from_pgmpy(seed, tmp_path):
    from pgmpy.readwrite import UAIWriter

    model = generate_network(np.random.default_rng(seed))
    (tmp_path / "m.uai").write_text(str(UAIWriter(model)))
    circuit = spnopt.load(tmp_path / "m.uai")
    names = sorted(model.nodes, key=lambda name: (model.get_cardinality(name), name))
    for row in np.random.default_rng(seed).integers(2, size=(20, len(names))):
        states = {name: ["low", "mid"][k] for name, k in zip(names, row, strict=True)}
        expected = math.log(model.get_state_probability(states))
        assert circuit.log_probabilities([row]) == pytest.approx([expected])


def test_reads_bif_from_pgmpy_with_interval_states(tmp_path):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.readwrite import BIFWriter

    states = {"a": ["(-inf, 0.5]", "(0.5, inf]"], "b": ["[0, 1)", "[1, 2)"], "table": ["-1", "0.5"]}
    model = DiscreteBayesianNetwork([("a", "table"), ("b", "table")])
    rows = [[0.1, 0.2, 0.3, 0.4], [0.9, 0.8, 0.7, 0.6]]
    model.add_cpds(TabularCPD("table", 2, rows, ["a", "b"], [2, 2], states))
    for name in "ab":
        model.add_cpds(TabularCPD(name, 2, [[0.25], [0.75]], state_names={name: states[name]}))
    (tmp_path / "m.bif").write_text(str(BIFWriter(model)))
    circuit = spnopt.load(tmp_path / "m.bif")
    for labels in itertools.product(*states.values()):
        assignment = dict(zip(states, labels, strict=True))
        expected = model.get_state_probability(assignment)
        assert math.exp(circuit.log_probability(assignment)) == pytest.approx(expected)


def test_rounded_rows_of_a_live_model_do_not_reweight_the_parent():
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    model = DiscreteBayesianNetwork([("a", "b")])
    child = TabularCPD("b", 2, [[0.497, 0.504], [0.497, 0.504]], ["a"], [2])
    model.add_cpds(TabularCPD("a", 2, [[0.502], [0.498]]), child)
    assert spnopt.from_model(model).marginals()["a"][0] == pytest.approx(0.502)


@pytest.mark.parametrize("suffix", ["uai", "bif"])
def test_reads_files_from_pyagrum(suffix, tmp_path):
    import pyagrum

    pyagrum.initRandom(1)
    model = pyagrum.fastBN("a[3]->d[2];b[2]->d;c[4]->d;d->e[3];a->e")
    pyagrum.saveBN(model, str(tmp_path / f"m.{suffix}"))
    circuit = spnopt.load(tmp_path / f"m.{suffix}")
    assignment = model.completeInstantiation()
    while not assignment.end():
        names = [model.variable(v).name() for v in range(5)]
        evidence = {x if suffix == "bif" else f"x{v}": assignment[x] for v, x in enumerate(names)}
        expected = math.log(model.jointProbability(assignment))
        assert circuit.log_probability(evidence) == pytest.approx(expected, abs=1e-4)
        assignment.inc()


# With the second table, reading the entries as weights would give [1, 0].
@pytest.mark.parametrize(("table", "expected"), [("0.1 2", [1, 0]), ("1 2", [0, 0])])
def test_toulbar2_agrees_on_a_file_of_logarithms(tmp_path, table, expected):
    import pytoulbar2

    (tmp_path / "m.LG").write_text(f"MARKOV\n2\n2 2\n2\n1 0\n2 0 1\n2\n{table}\n4\n4 1 2.5 0.5\n")
    model = pytoulbar2.CFN()
    model.Read(str(tmp_path / "m.LG"))
    result = spnopt.Problem(spnopt.load(tmp_path / "m.LG")).solve()
    assert list(result.assignment.values()) == model.Solve()[0] == expected
