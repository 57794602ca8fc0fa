"""Random problems with objectives and probability limits, and their solutions by enumeration."""

import itertools
import operator
import random
from dataclasses import dataclass
from fractions import Fraction

import pytest

import spnopt
from tests import oracle

SENSES = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
# The log-probability's weight in the maximised objective, and the kind of its limit.
FORMS = {
    "reward": ((1, 0.25, 3), None),
    "cost": ((0,), None),
    "threshold": ((0,), "plain"),
    "reward and threshold": ((1, 0.25), "plain"),
    "limit with terms": ((0, 1), "terms"),
    "lexicographic": ((1e-7, 0.01, 0.1), "plain"),
    "coarse reward": ((1e-7, 0.01), None),
    "pushed down": ((-1, 0), "upper"),
    "conditional": ((0, 1), "conditional"),
}
SEARCH_FORMS = list(FORMS)[:7]


@dataclass
class Case:
    problem: spnopt.Problem
    sign: int
    points: list  # (maximised objective, log-probability, values with the helper), best first

    def check_result(self, result, points=None):
        points = self.points if points is None else points
        assert result.status == ("optimal" if points else "infeasible")
        if not points:
            assert result.objective is None
            return
        values = result.assignment | result.helpers
        ((objective, log_probability),) = [x[:2] for x in points if x[2] == values]
        assert result.log_probability == pytest.approx(log_probability, abs=1e-9)
        assert self.sign * result.objective == pytest.approx(objective, abs=1e-8)
        assert objective >= points[0][0] - 1.01e-6
        assert points[0][0] - 1e-8 <= self.sign * result.objective_bound <= objective + 1.01e-6
        assert result.log_bound >= max(x[1] for x in points) - 1e-8


def draw_sum(rng, problem, names):
    """Return an expression with integer or float coefficients, and its exact evaluation."""
    scale = rng.choice([None, None, 1, 5])
    items = [(spnopt.var(name), operator.itemgetter(name)) for name in [*names, "n"]]
    items += [(problem[name] == 1, lambda x, name=name: x[name] == 1) for name in names]
    a, b = rng.sample(names, 2)
    items.append((problem[a] + problem[b] >= 2, lambda x: x[a] + x[b] >= 2))
    items = rng.sample(items, rng.randint(1, len(items)))
    weights = [rng.gauss(0, scale) if scale else rng.randint(-3, 3) for _ in items]
    pairs = [(Fraction(repr(w)), item[1]) for w, item in zip(weights, items, strict=True)]
    expression = spnopt.total([item[0] for item in items], weights)
    return expression, lambda x: sum(w * evaluate(x) for w, evaluate in pairs)


def generate_case(seed, form, query_count=3):
    rng, (weights, limit_kind) = random.Random(seed), FORMS[form]
    circuit = oracle.generate_circuit(seed, query_count + 1, include_edge_cases=seed % 2 == 0)
    query = circuit.variables.names[:query_count]
    problem, ranked = spnopt.Problem(circuit, query), oracle.rank_assignments(circuit, query)
    problem.int_var("n", -1, 2)
    points = [(p, x | {"n": n}) for (p, x), n in itertools.product(ranked, range(-1, 3))]

    def add(constraint, name):
        problem.add(repr(constraint) if seed % 3 == 0 else constraint, name)

    for _ in range(rng.randint(0, 2)):
        row, evaluate_row = draw_sum(rng, problem, query)
        bound = evaluate_row(rng.choice(points)[1])
        add(row <= bound, "row")
        points = [(p, x) for p, x in points if evaluate_row(x) <= bound]
    if limit_kind:
        terms, evaluate_terms = draw_sum(rng, problem, query)
        factor, (p0, x0) = 0.5 * (limit_kind == "terms"), rng.choice(points)
        sense = rng.choice(["<=", "<"] if limit_kind == "upper" else [">=", ">"])
        # Often a tie with one point, which only the inclusive senses accept.
        bound = p0 + factor * evaluate_terms(x0) + rng.choice([0, 0, 0.5, -0.5])
        limit = SENSES[sense](problem.log_probability + factor * terms, bound)
        is_conditional = limit_kind == "conditional"
        is_zero = problem[query[0]] == 0
        disjunction = limit | is_zero if seed % 2 else spnopt.at_least(1, [limit, is_zero])
        add(disjunction if is_conditional else limit, "limit")
        points = [
            (p, x)
            for p, x in points
            if SENSES[sense](round(p + factor * evaluate_terms(x) - bound, 11), 0)
            or (is_conditional and x[query[0]] == 0)
        ]
    (reward, evaluate_reward), weight = draw_sum(rng, problem, query), rng.choice(weights)
    sign = rng.choice([1, -1])
    objective = sign * (weight * problem.log_probability + reward + 2)
    (problem.maximize if sign > 0 else problem.minimize)(
        repr(objective) if seed % 3 == 0 else objective
    )
    valued = [(weight * p + float(evaluate_reward(x)) + 2, p, x) for p, x in points]
    return Case(problem, sign, sorted(valued, key=lambda point: -point[0]))
