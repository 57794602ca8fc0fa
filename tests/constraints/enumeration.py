"""Problems over given domains, and the enumeration of their feasible points without a solver."""

import spnopt
from spnopt.circuit import Variables
from spnopt.constraints.store import ConstraintStore
from tests import oracle


def create_problem(domains, query=None, evidence=None):
    """Return a problem on independent variables, whose probabilities increase with position."""
    builder = spnopt.CircuitBuilder(domains)
    leaves = [
        builder.categorical(name, [1.5**k + v for k in range(len(labels))])
        for v, (name, labels) in enumerate(domains.items())
    ]
    builder.product(leaves)
    return spnopt.Problem(builder.build(), query, evidence)


def create_store(names, observed=()):
    """Return a store over 0/1 variables, with no circuit. The `observed` ones are 0."""
    variables = Variables(map(spnopt.Variable, names))
    query = Variables(variable for variable in variables if variable.name not in observed)
    return ConstraintStore(variables, query, dict.fromkeys(observed, 0))


def enumerate_points(problem):
    """List each solution over the query and named helpers, once per value of the unnamed ones."""
    constraints = problem.to_task().constraints
    variables, helpers = constraints.variables, constraints.helpers
    terms = list(zip(constraints.column.tolist(), constraints.coefficient.tolist(), strict=True))
    start, slot_count = constraints.start.tolist(), variables.slot_count
    row_bounds = zip(constraints.lower.tolist(), constraints.upper.tolist(), strict=True)
    rows_by_end = {}  # a row is checked as soon as its last column is assigned
    for r, bounds in enumerate(row_bounds):
        row = terms[start[r] : start[r + 1]]
        assert len(dict(row)) == len(row) and all(a for _, a in row)
        end = max([slot_count, *(c + 1 for c, _ in row)])
        rows_by_end.setdefault(end, []).append((row, *bounds))
    points = []
    for x in oracle.enumerate_assignments(variables):
        stack = [[int(x[v.name] == label) for v in variables for label in v.values]]
        while stack:
            columns = stack.pop()
            rows = rows_by_end.get(len(columns), [])
            if not all(lo <= sum(a * columns[c] for c, a in row) <= hi for row, lo, hi in rows):
                continue
            if len(columns) < slot_count + len(helpers):
                _, lower, upper = helpers[len(columns) - slot_count]
                stack += [[*columns, value] for value in range(upper, lower - 1, -1)]
            else:
                values = zip(helpers, columns[slot_count:], strict=True)
                points.append(x | {helper.name: value for helper, value in values if helper.name})
    return points


def list_solutions(domains, constraint, **options):
    problem = create_problem(domains, **options)
    problem.add(constraint)
    return [tuple(x.values()) for x in enumerate_points(problem)]
