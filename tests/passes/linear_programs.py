"""Solve a model's rows as a linear program with SciPy, which is independent of OR-Tools."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array


def to_matrix(rows):
    shape = rows.row_count, rows.column_count
    return csr_array((rows.coefficient, rows.column, rows.start), shape)


def optimise_column(model, assignment=None, sign=1):
    """Return the objective column's maximum, or with `sign=-1` its minimum; None if infeasible.

    Only the indicators of `assignment` are fixed. No column is required to be an integer.
    """
    rows, variables = model.rows, model.circuit.variables
    lower, cost = rows.column_lower.copy(), np.zeros(rows.column_count)
    lower[[variables.get_slot(name, value) for name, value in (assignment or {}).items()]] = 1
    cost[model.objective.column] = -sign
    constraint = LinearConstraint(to_matrix(rows), rows.lower, rows.upper)
    solution = milp(cost, bounds=Bounds(lower, rows.column_upper), constraints=constraint)
    assert solution.status in (0, 2), solution.message
    return None if solution.status else solution.x[model.objective.column]
