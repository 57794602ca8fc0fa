"""Check the exported networks with third-party readers and inference."""

import math

import pytest

from spnopt import Problem
from spnopt.bayesnet import export
from tests import oracle

pytestmark = pytest.mark.libraries

QUERY, EVIDENCE = ["x0", "x3"], {"x1": 1}


@pytest.fixture(params=range(8))
def circuit(request):
    return oracle.generate_circuit(request.param, variable_count=4, include_edge_cases=False)


@pytest.mark.parametrize("transport", ["object", "bif"])
def test_pgmpy_confirms_theorem_1_and_marginal_map(circuit, transport, tmp_path):
    from pgmpy import inference, readwrite

    if transport == "bif":
        export.write(circuit, tmp_path / "m.bif")
        model = readwrite.BIFReader(tmp_path / "m.bif").get_model()
    else:
        model = export.to_pgmpy(circuit)
    assert model.check_model()
    to_label = str if transport == "bif" else int
    [root] = model.get_leaves()
    engine, evidence = inference.VariableElimination(model), {"x1": to_label(1)}
    options = {"elimination_order": "MinFill", "show_progress": False}
    k = math.prod(len(x.values) for x in circuit.variables if x.name not in EVIDENCE)
    root_probability = engine.query([root], evidence, **options).values[1]
    assert math.log(k * root_probability) == pytest.approx(circuit.log_probability(EVIDENCE))
    assignment = engine.map_query(QUERY, evidence | {root: to_label(1)}, **options)
    expected = Problem(circuit, QUERY, EVIDENCE).solve("max-search")
    assert circuit.log_probability(assignment | EVIDENCE) == pytest.approx(expected.log_probability)


def test_pygms_solves_exported_uai_files(circuit, tmp_path):
    import pygms

    export.write(circuit, tmp_path / "m.uai", QUERY, EVIDENCE)
    model = pygms.GraphModel(pygms.readUai(str(tmp_path / "m.uai")))
    query = [int(token) for token in (tmp_path / "m.uai.query").read_text().split()[1:]]
    model.condition(pygms.readEvidence14(str(tmp_path / "m.uai.evid")))
    order, _ = pygms.eliminationOrder(model, "minfill", priority=[v in query for v in model.X])
    model.eliminate(order[: -len(query)], "sum")
    k = math.prod(circuit.variables.sizes.tolist())
    expected = Problem(circuit, QUERY, EVIDENCE).solve("max-search")
    assert math.log(k * model.joint().max()) == pytest.approx(expected.log_probability)


def test_toulbar2_loads_the_exported_evidence(circuit, tmp_path):
    import pytoulbar2 as toulbar2

    export.write(circuit, tmp_path / "m.uai", QUERY, EVIDENCE)
    model = toulbar2.CFN()
    model.Read(str(tmp_path / "m.uai"))
    values, *_ = model.Solve()
    root = len(values) - 1
    assert (values[1], values[root]) == (1, 1)


def test_mini_bucket_is_exact_where_no_bucket_is_split(figure1):
    assert Problem(figure1).solve("mini-bucket").assignment == {"A": 1, "B": 0}
    for seed in range(20):
        circuit = oracle.generate_circuit(seed, variable_count=2)
        optimum, _ = oracle.rank_assignments(circuit, circuit.variables.names)[0]
        actual = Problem(circuit).solve("mini-bucket").log_probability
        assert actual == pytest.approx(optimum, abs=1e-4)


def test_mini_bucket_stops_at_the_deadline(figure1):
    assert Problem(figure1).solve("mini-bucket", time_limit=0).status == "unknown"
