"""Small tasks, and CP-SAT drivers for tests of the exported models."""

from ortools.sat.python import cp_model

from spnopt import CircuitBuilder
from spnopt.solving.task import Task
from tests import oracle


def generate_task(
    seed, variable_count=5, row_count=2, helper_count=0, scale=1, include_edge_cases=True
):
    circuit = oracle.generate_circuit(seed, variable_count, include_edge_cases=include_edge_cases)
    circuit = circuit.condition({})
    constraints = oracle.generate_constraints(
        seed, circuit.variables, row_count, helper_count, scale
    )
    return Task(circuit, constraints)


def build_factorised_circuit(tables):
    builder = CircuitBuilder({f"x{k}": len(table) for k, table in enumerate(tables)})
    builder.product([builder.categorical(f"x{k}", table) for k, table in enumerate(tables)])
    return builder.build()


def solve_model(model, use_safe_parameters=False):
    solver = cp_model.CpSolver()
    solver.parameters.cp_model_presolve = not use_safe_parameters
    solver.parameters.auto_detect_greater_than_at_least_one_of = not use_safe_parameters
    solver.parameters.num_workers = 1
    solver.solve(model)
    return solver


def check_all_solutions(model, check_solution):
    """Call `check_solution` on every solution of `model`, and return the number of solutions."""

    class Callback(cp_model.CpSolverSolutionCallback):
        solution_count = 0

        def on_solution_callback(self):
            check_solution(self)
            self.solution_count += 1

    solver, callback = cp_model.CpSolver(), Callback()
    solver.parameters.enumerate_all_solutions = True
    solver.parameters.num_workers = 1
    assert solver.solve(model, callback) in (cp_model.OPTIMAL, cp_model.INFEASIBLE)
    return callback.solution_count
