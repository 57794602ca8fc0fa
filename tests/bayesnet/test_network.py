import math
import random
import re
from itertools import islice

import numpy as np
import pytest

from spnopt import CircuitBuilder, Variable
from spnopt.bayesnet import export, propagation
from spnopt.bayesnet.network import BayesNet
from spnopt.errors import FormatError, ImpossibleEvidenceError, QueryError
from tests import oracle
from tests.bayesnet import dense


def list_cpts(network):
    return [(family, np.exp(table)) for family, table in network.iter_families()]


@pytest.mark.parametrize("seed", range(40))
def test_root_probability_matches_theorem_1(seed):
    circuit, rng = oracle.generate_circuit(seed, variable_count=1 + seed % 4), random.Random(seed)
    families, variable_count = list_cpts(BayesNet.from_circuit(circuit)), len(circuit.variables)
    for n, (family, table) in enumerate(families):
        assert family[-1] == n == max(family) and len(set(family)) == len(family) <= 3
        assert n < variable_count or table.shape[-1] == 2
        assert table.sum(axis=-1) == pytest.approx(1)
    sizes = circuit.variables.sizes.tolist()
    evidence = {v: rng.randrange(size) for v, size in enumerate(sizes) if rng.random() < 0.6}
    k = math.prod(size for v, size in enumerate(sizes) if v not in evidence)
    joint = dense.compute_probability(families, evidence | {len(families) - 1: 1})
    named_evidence = {f"x{v}": value for v, value in evidence.items()}
    log_total = oracle.evaluate_circuit(circuit, {})
    expected = math.exp(oracle.evaluate_circuit(circuit, named_evidence) - log_total)
    actual = k * joint / dense.compute_probability(families, evidence)
    assert actual == pytest.approx(expected, rel=1e-9, abs=1e-290)


@pytest.mark.parametrize("seed", range(20))
def test_propagation_matches_dense_messages(seed):
    circuit = oracle.generate_circuit(seed, variable_count=4, include_edge_cases=False)
    network, sizes = BayesNet.from_circuit(circuit), circuit.variables.sizes
    start = np.zeros(len(sizes), np.int64) if seed % 2 else None
    x_messages = [np.ones(size) if start is None else np.eye(size)[0] for size in sizes]
    dense_beliefs = dense.propagate_beliefs(list_cpts(network), len(sizes), x_messages)
    for positions, log_beliefs in islice(propagation.iterate_beliefs(network, start), 3):
        for v, expected in enumerate(next(dense_beliefs)):
            log_belief = log_beliefs[circuit.variables.slot_variable == v]
            assert np.exp(log_belief - np.logaddexp.reduce(log_belief)) == pytest.approx(
                expected, abs=1e-7
            )
            assert expected[positions[v]] == pytest.approx(expected.max())
            x_messages[v] = np.eye(sizes[v])[positions[v]]


def test_propagation_does_not_underflow():
    names = [f"x{v}" for v in range(900)]
    builder = CircuitBuilder(dict.fromkeys(names, 3))
    distributions = [0.3, 0.3, 0.4], [0.36, 0.32, 0.32]
    builder.sum(
        [builder.product([builder.categorical(x, p) for x in names]) for p in distributions],
        [0.5, 0.5],
    )
    circuit = builder.build()
    network = BayesNet.from_circuit(circuit)
    positions, beliefs = next(propagation.iterate_beliefs(network, np.ones(900, np.int64)))
    assert circuit.evaluate_at(positions) < -800
    assert positions.tolist() == [0] * 900
    assert beliefs[0] - beliefs[1] == pytest.approx(math.log(0.36 / 0.32))


def test_uai_files_encode_query_and_evidence(figure1, tmp_path):
    export.write(figure1, tmp_path / "m.uai", ["B"], {"A": 1})
    families = dense.read_uai(tmp_path / "m.uai")
    root = len(families) - 1
    assert (tmp_path / "m.uai.query").read_text() == "1 1\n"
    assert (tmp_path / "m.uai.evid").read_text() == f"2 0 1 {root} 1\n"
    assert 4 * dense.compute_probability(families, {0: 1, 1: 0, root: 1}) == pytest.approx(0.4)


def build_labelled_circuit(name="Y0", values=("dry", "wet")):
    builder = CircuitBuilder({name: values})
    builder.categorical(name, [0.25, 0.75])
    return builder.build()


def test_bif_keeps_labels_and_avoids_name_collisions(tmp_path):
    export.write(build_labelled_circuit(), tmp_path / "m.bif")
    text = (tmp_path / "m.bif").read_text()
    pattern = r"probability \( YY0 \| Y0 \) {\n  \(dry\) (.*), (.*);\n  \(wet\) (.*), (.*);"
    table = list(map(float, re.search(pattern, text).groups()))
    assert table == pytest.approx([0.75, 0.25, 0.25, 0.75], abs=1e-15)


def test_export_eliminates_continuous_variables(tmp_path):
    class Exponential:
        def __init__(self, rate):
            self.log_density = lambda x: math.log(rate) - rate * x

    builder = CircuitBuilder(
        [Variable("t", (0, 1), (Exponential(1), Exponential(2))), Variable("a")]
    )
    builder.sum(
        [builder.product([builder.indicator("t", k), builder.indicator("a", k)]) for k in (0, 1)],
        [0.5, 0.5],
    )
    export.write(builder.build(), tmp_path / "m.uai", None, {"t": 0.0})
    assert dense.read_uai(tmp_path / "m.uai")[1][1][:, 1] == pytest.approx([1 / 3, 2 / 3])
    with pytest.raises(QueryError, match="t is continuous"):
        export.write(builder.build(), tmp_path / "m.uai", ["t"])


def test_failed_export_writes_no_file(figure1, tmp_path):
    builder = CircuitBuilder({"a": 3})
    builder.categorical("a", [0.0, -900.0, -math.inf], log=True)
    (tmp_path / "taken.uai.evid").mkdir()
    for error, match, arguments in [
        (FormatError, "invalid token 'a; b'", (build_labelled_circuit("a; b"), tmp_path / "m.bif")),
        (FormatError, "no query or evidence", (figure1, tmp_path / "m.bif", ["A"])),
        (FormatError, "written as .uai or .bif", (figure1, tmp_path / "m.net")),
        (FormatError, "too small", (builder.build(), tmp_path / "m.uai")),
        (FormatError, "taken.uai.evid: cannot write", (figure1, tmp_path / "taken.uai")),
        (QueryError, "both queried", (figure1, tmp_path / "m.uai", ["A"], {"A": 0})),
        (ImpossibleEvidenceError, "zero", (builder.build(), tmp_path / "m.uai", [], {"a": 2})),
    ]:
        with pytest.raises(error, match=match):
            export.write(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.uai.evid"]
