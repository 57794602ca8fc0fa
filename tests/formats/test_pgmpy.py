import itertools
import math
from pathlib import Path

import numpy as np
import pytest

import spnopt
from spnopt.errors import FormatError

pytestmark = pytest.mark.libraries

EXAMPLE = Path(__file__).parents[2] / "examples" / "breakdowns.bif"


def generate_network(rng):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    states = {name: ["low", "mid", "high"][: rng.integers(2, 4)] for name in "abcdefgh"}
    model = DiscreteBayesianNetwork()
    model.add_nodes_from(states)
    model.add_edges_from(pair for pair in itertools.combinations(states, 2) if rng.random() < 0.35)
    for name, labels in states.items():
        parents = list(model.predecessors(name))
        sizes = [len(states[parent]) for parent in parents]
        table = rng.dirichlet(np.ones(len(labels)), math.prod(sizes)).T
        names = {node: states[node] for node in [name, *parents]}
        model.add_cpds(TabularCPD(name, len(labels), table, parents, sizes, names))
    return model


def check_marginal_map(model, circuit, rng):
    from pgmpy.inference import VariableElimination

    *query, observed = rng.permutation(circuit.variables.names)[:4].tolist()
    evidence = {observed: model.states[observed][0]}
    inference = VariableElimination(model)
    joint = inference.query(query, evidence, show_progress=False)
    result = spnopt.Problem(circuit, query, evidence).solve()
    assert result.status == "optimal"
    actual = {name: str(value) for name, value in result.assignment.items()}
    assert actual == inference.map_query(query, evidence, show_progress=False)
    conditional = result.log_probability - circuit.log_probability(evidence)
    assert math.exp(conditional) == pytest.approx(joint.values.max())


@pytest.mark.parametrize("seed", range(20))
def test_marginal_map_equals_pgmpy(seed):
    rng = np.random.default_rng(seed)
    model = generate_network(rng)
    check_marginal_map(model, spnopt.from_model(model), rng)


@pytest.mark.parametrize("seed", range(5))
def test_marginal_map_on_a_bif_file_equals_pgmpy(seed):
    from pgmpy.readwrite import BIFReader

    model = BIFReader(str(EXAMPLE)).get_model()
    check_marginal_map(model, spnopt.load(EXAMPLE), np.random.default_rng(seed))


def test_files_that_pgmpy_writes_are_read(tmp_path):
    from pgmpy.readwrite import BIFWriter, UAIWriter

    model = generate_network(np.random.default_rng(1))
    (tmp_path / "m.bif").write_text(str(BIFWriter(model)))
    (tmp_path / "m.uai").write_text(str(UAIWriter(model.to_markov_model())))
    expected = spnopt.Problem(spnopt.from_model(model)).solve().log_probability
    for name in ("m.bif", "m.uai"):
        result = spnopt.Problem(spnopt.load(tmp_path / name)).solve()
        assert result.log_probability == pytest.approx(expected)


def test_markov_models_keep_their_partition_function():
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.models import DiscreteMarkovNetwork

    edges = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "a")]
    model = DiscreteMarkovNetwork(edges)
    rng = np.random.default_rng(0)
    model.add_factors(*(DiscreteFactor(edge, [3, 3], 5 * rng.random(9)) for edge in edges))
    expected = math.log(model.get_partition_function())
    assert spnopt.from_model(model).log_total == pytest.approx(expected)
    assert spnopt.from_model(model.to_junction_tree()).log_total == pytest.approx(expected)


def test_rejects_model_with_missing_tables():
    model = generate_network(np.random.default_rng(0))
    model.remove_cpds("h")
    with pytest.raises(FormatError, match="No CPD associated with h"):
        spnopt.from_model(model)
    model.remove_cpds(*"abcdefg")
    with pytest.raises(FormatError, match="no tables yet"):
        spnopt.from_model(model)
