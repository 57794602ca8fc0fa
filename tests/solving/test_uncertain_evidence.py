"""Sets and likelihoods in solvers, open models and exports, compared with enumeration."""

import math
import pickle

import pytest
from ortools.sat.python import cp_model

import spnopt
from spnopt.bayesnet import export
from spnopt.errors import ConstraintError, QueryError
from spnopt.solving import registry
from tests import oracle
from tests.bayesnet import dense
from tests.circuit.uncertain import enumerate_joint, generate_evidence, sum_logs
from tests.passes.circuits import evaluate_program
from tests.solving.ortools import spies

MIP_ERROR = 0.06  # nats: SCIP and HiGHS may get an approximate model


def generate_problem(seed):
    """Return a problem with likelihoods on the queried x0, and its joint distribution."""
    circuit = oracle.generate_circuit(seed, include_edge_cases=seed % 3 == 2)
    evidence = generate_evidence(seed, circuit)
    problem = spnopt.Problem(circuit, [None, ["x0", "x2"], ["x0", "x1", "x2"]][seed % 3], evidence)
    return problem, enumerate_joint(circuit, problem.query, evidence)


def assert_optimal(result, joint, optimum):
    expected = joint[tuple(result.assignment.values())]
    assert result.status == "optimal" and expected == pytest.approx(optimum, abs=1e-6)
    assert result.log_probability == pytest.approx(expected, abs=1e-9)
    assert optimum - 1e-9 <= result.log_bound <= optimum + 2e-6
    assert result.log_posterior == pytest.approx(expected - sum_logs(joint.values()), abs=1e-9)


@pytest.mark.parametrize("solver", registry.EXACT)
@pytest.mark.parametrize("seed", range(6))
def test_exact_solver_matches_enumeration(seed, solver, monkeypatch):
    spies.run_worker_in_process(monkeypatch)
    log_values = spies.record_solutions(monkeypatch)
    problem, joint = generate_problem(seed)
    best = max(joint, key=joint.get)
    if seed % 2:
        problem.add(f"x0 != {best[0]} or x2 != {best[problem.query.index('x2')]}")
        x2 = problem.query.index("x2")
        optimum = max(p for x, p in joint.items() if (x[0], x[x2]) != (best[0], best[x2]))
    else:
        optimum = joint[best]
    result = problem.solve(solver, threads=1, formulation="paper" if seed > 3 else "default")
    assert_optimal(result, joint, optimum)
    if solver in ("auto", "search"):
        assert "search" in result.route
    else:
        assert solver in result.route and max(log_values[solver]) >= optimum - MIP_ERROR


@pytest.mark.parametrize("seed", range(6))
def test_top_lists_the_joint_distribution(seed):
    problem, joint = generate_problem(seed)
    results = problem.top(4)
    expected = sorted(joint.values(), reverse=True)
    assert len(results) == min(4, len(joint))
    for result, optimum in zip(results, expected, strict=False):
        assert_optimal(result, joint, optimum)


@pytest.mark.parametrize("formulation", ["default", "paper"])
@pytest.mark.parametrize("seed", range(6))
def test_compiled_program_equals_the_joint_distribution(seed, formulation):
    problem, joint = generate_problem(seed)
    program = problem.compile(formulation, lowering="mccormick").lowered
    for x in oracle.enumerate_assignments(problem.conditioned.variables):
        assert evaluate_program(program, x) == pytest.approx(
            joint.get(tuple(x.values()), -math.inf)
        )


@pytest.mark.parametrize("seed", range(3))
def test_open_model_matches_enumeration(seed):
    problem, joint = generate_problem(seed)
    model = problem.compile()
    for result in (model.solve(), model.to_cp_sat().solve(), model.to_mathopt().solve()):
        assert_optimal(result, joint, max(joint.values()))


@pytest.mark.parametrize("seed", range(3))
def test_embedded_circuit_includes_likelihoods_of_inputs(seed):
    circuit, model, solver = oracle.generate_circuit(seed), cp_model.CpModel(), cp_model.CpSolver()
    evidence = generate_evidence(seed, circuit)
    inputs = {name: model.new_int_var(0, 2, name) for name in ("x0", "x2")}
    handle = spnopt.add_circuit(model, circuit, inputs, evidence)
    model.maximize(handle.log_probability)
    solver.parameters.num_workers = 1
    assert solver.solve(model) == cp_model.OPTIMAL
    joint = enumerate_joint(circuit, inputs, evidence)
    expected = joint[tuple(map(solver.value, inputs.values()))]
    assert handle.exact(solver) == pytest.approx(expected)
    assert expected >= max(joint.values()) - handle.error
    with pytest.raises(QueryError, match="x0 is both an input and evidence"):
        spnopt.add_circuit(model, circuit, {"x0": 0}, evidence)


def test_uai_tables_include_sets_and_likelihoods(figure1, tmp_path):
    for evidence, query_text, observed in (
        ({"A": {0: 3, 1: 0.5}, "B": 0}, "1 0\n", {1: 0}),
        ({"A": {0: 3, 1: 0.5}, "B": {1}}, "2 0 1\n", {}),
    ):
        export.write(figure1, tmp_path / "m.uai", None, evidence)
        families = dense.read_uai(tmp_path / "m.uai")
        observed[len(families) - 1] = 1
        pairs = " ".join(f"{v} {k}" for v, k in observed.items())
        assert (tmp_path / "m.uai.evid").read_text() == f"{len(observed)} {pairs}\n"
        assert (tmp_path / "m.uai.query").read_text() == query_text
        first, second = (dense.compute_probability(families, observed | {0: k}) for k in (0, 1))
        joint = enumerate_joint(figure1, ["A"], evidence)
        assert math.log(first / second) == pytest.approx(joint[0,] - joint[1,])


def test_one_element_set_is_queried_or_summed_out_but_not_observed(figure1):
    result = spnopt.Problem(figure1, evidence={"A": {0}}).solve()
    assert result.assignment == {"A": 0, "B": 0}
    problem = spnopt.Problem(figure1, ["B"], {"A": {0}})
    with pytest.raises(ConstraintError, match=r"A is summed out.*query it"):
        problem.add("A + B = 1")


def test_constraint_outside_the_set_has_probability_zero(figure1):
    problem = spnopt.Problem(figure1, evidence={"A": {0}})
    problem.add("A = 1")
    assert problem.solve().infeasibility == "zero-probability"


def test_problem_keeps_a_read_only_copy(figure1):
    likelihoods, labels = {"0": 2, 1: 0.5}, [1, 0]
    problem = spnopt.Problem(figure1, evidence={"A": likelihoods, "B": labels})
    likelihoods["0"] = 0.001
    labels.pop()
    for copy in (problem, pickle.loads(pickle.dumps(problem))):
        assert copy.evidence == {"A": {0: 2, 1: 0.5}, "B": {0, 1}}
        assert repr(copy.evidence) == "{'A': {0: 2.0, 1: 0.5}, 'B': {0, 1}}"
        assert copy.solve().log_probability == pytest.approx(math.log(0.6))
        assert isinstance(copy.evidence["B"], frozenset)
        with pytest.raises(TypeError, match="read-only"):
            copy.evidence["A"][0] = 1


@pytest.mark.parametrize("seed", range(6))
def test_objective_and_probability_limit_include_likelihoods(seed):
    problem, joint = generate_problem(seed)
    problem.maximize("log_probability() + 0.7 x0")
    expected = max(log_probability + 0.7 * x[0] for x, log_probability in joint.items())
    assert problem.solve().objective == pytest.approx(expected, abs=1e-6)
    threshold = max(joint.values()) - 1.5
    problem.add(problem.log_probability >= threshold)
    problem.minimize(" + ".join(problem.query))
    assert problem.solve().objective == min(sum(x) for x in joint if joint[x] >= threshold)
