"""Float rows and automata in the exports, and when they are read back."""

import random
from fractions import Fraction

import pytest

import spnopt
from tests import oracle
from tests.export.test_objectives import MIP_SOLVERS, solve_mip
from tests.solving.ortools.cases import solve_model

EXPORTS = ["to_cp_sat", "to_mathopt"]


def add_float_row(problem, rng):
    """Add a row of 17-digit floats that the most probable assignment only just violates."""
    weights = {name: rng.uniform(-1, 1) / rng.choice([1, 30, 900]) for name in problem.query}

    def evaluate(assignment):
        return sum(Fraction(repr(a)) * assignment[name] for name, a in weights.items())

    bound = evaluate(oracle.rank_assignments(problem.circuit, problem.query)[0][1])
    bound -= Fraction(1, 10**25)
    problem.add(sum(a * problem[name] for name, a in weights.items()) <= bound)
    return lambda assignment: evaluate(assignment) <= bound


def add_automaton(problem, rng):
    remainder = rng.randrange(3)
    transitions = [(state, k, (state + k) % 3) for state in range(3) for k in range(2)]
    problem.add(spnopt.automaton([problem[x] for x in problem.query], 0, [remainder], transitions))
    return lambda assignment: sum(assignment.values()) % 3 == remainder


def create_problem(seed, *adders):
    problem = spnopt.Problem(oracle.generate_circuit(seed, 6, 2, include_edge_cases=False))
    rng = random.Random(seed)
    predicates = [add(problem, rng) for add in adders]
    return problem, lambda assignment: all(holds(assignment) for holds in predicates)


def find_optimum(problem, is_allowed):
    return oracle.rank_assignments(problem.circuit, problem.query, None, is_allowed)[0][0]


@pytest.mark.parametrize("add", [add_float_row, add_automaton])
@pytest.mark.parametrize("seed", range(2, 4))
def test_every_solver_finds_the_optimum(seed, add):
    problem, is_allowed = create_problem(seed, add)
    model, optimum = problem.compile(), find_optimum(problem, is_allowed)
    assert model.constraints.carries or model.constraints.automata
    sat, mip = model.to_cp_sat(), model.to_mathopt()
    results = [sat.decode(solve_model(sat.model))]
    results += [mip.decode(solve_mip(mip, solver)) for solver in MIP_SOLVERS]
    for result in [*results, sat.solve(), mip.solve()]:
        assert is_allowed(result.assignment)
        assert result.log_probability == pytest.approx(optimum)


def add_row(exported, row):
    is_sat = hasattr(exported.model, "proto")
    exported.model.add(row) if is_sat else exported.model.add_linear_constraint(row)


def delete_automaton_rows(exported, constraints):
    for row in (constraints.origin == 1).nonzero()[0].tolist():
        if hasattr(exported.model, "proto"):
            exported.model.proto.constraints[len(constraints.variables) + row].clear_linear()
        else:
            exported.model.delete_linear_constraint(exported.model.get_linear_constraint(row))


@pytest.mark.parametrize("export", EXPORTS)
def test_read_back_keeps_automata_and_carries(export):
    problem, is_allowed = create_problem(1, add_float_row, add_automaton)
    model = problem.compile()
    exported = getattr(model, export)()
    add_row(exported, exported.indicator("x0", 1) + exported.indicator("x1", 1) == 1)
    constraints = exported._read_model().relaxation.constraints
    assert constraints.automata == model.constraints.automata != ()
    assert constraints.carries == model.constraints.carries != ()
    optimum = find_optimum(problem, lambda x: is_allowed(x) and x["x0"] + x["x1"] == 1)
    assert exported.solve().log_probability == pytest.approx(optimum)


@pytest.mark.parametrize("edit", ["rows", "bounds", "constraint", "objective"])
@pytest.mark.parametrize("export", EXPORTS)
def test_read_back_drops_an_edited_automaton(export, edit):
    problem, _ = create_problem(1, add_float_row, add_automaton)
    model = problem.compile()
    exported, constraints = getattr(model, export)(), model.constraints
    arc = exported._get_variable(constraints.column_count - 1)
    if edit == "rows":
        delete_automaton_rows(exported, constraints)
    elif edit == "constraint":
        add_row(exported, arc + exported.indicator("x0", 1) <= 1)
    elif edit == "objective":
        exported.model.maximize(exported.log_probability + arc)
    elif export == "to_cp_sat":
        exported.model.proto.variables[arc.index].domain[1] = 0
    else:
        arc.upper_bound = 0
    actual = exported._read_model().relaxation.constraints
    assert (actual.automata, actual.carries) == ((), constraints.carries)
    if edit == "rows":
        optimum = find_optimum(*create_problem(1, add_float_row))
        assert exported.solve().log_probability == pytest.approx(optimum)


def test_deleted_helper_shifts_the_carries():
    problem = spnopt.Problem(oracle.generate_circuit(1, 6, 2, include_edge_cases=False))
    problem.int_var("unused", 0, 5)
    is_allowed = add_float_row(problem, random.Random(1))
    model = problem.compile()
    mip = model.to_mathopt()
    mip.model.delete_variable(mip.helper("unused"))
    carries = mip._read_model().relaxation.constraints.carries
    assert carries == tuple(index - 1 for index in model.constraints.carries)
    for result in mip.solve(), mip.decode(solve_mip(mip)):
        assert result.log_probability == pytest.approx(find_optimum(problem, is_allowed))
