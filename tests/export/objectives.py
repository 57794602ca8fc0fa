"""Random problems with an objective and probability limits, and their enumeration."""

import math
import random
from fractions import Fraction

import pytest

import spnopt
from tests import oracle

COEFFICIENTS = (1, -2, 3, 0.1, -0.35, 1 / 3, -2 / 7, 40)
HELPER_VALUES = range(-1, 3)


class ObjectiveCase:
    """The predicates and `evaluate_objective` take a point: the values by name, and "log"."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.circuit = oracle.generate_circuit(seed, 3, include_edge_cases=seed % 3 == 0)
        self.problem = spnopt.Problem(self.circuit)
        self.problem.int_var("h", HELPER_VALUES[0], HELPER_VALUES[-1])
        self.problem.add("x0 + x1 >= h")
        ranked = oracle.rank_assignments(self.circuit, self.circuit.variables.names)
        points = (x | {"log": log, "h": h} for log, x in ranked for h in HELPER_VALUES)
        self.points = [v for v in points if v["x0"] + v["x1"] >= v["h"]]
        self.slacks = []  # of each limit, in nats
        self.sign, self.weight, self.evaluate_objective = 1, 1, lambda v: v["log"]

    def draw_sum(self, term_count=3):
        names = self.rng.sample([*self.circuit.variables.names, "h"], term_count)
        pairs = [(self.rng.choice(COEFFICIENTS), name) for name in names]
        return (
            sum(a * self.problem[name] for a, name in pairs),
            lambda v: float(sum(Fraction(repr(a)) * v[name] for a, name in pairs)),
        )

    def set_objective(self, weight, term_count=3):
        """Maximise `weight * log-probability + terms`, stated in a random direction."""
        (terms, evaluate), sign = self.draw_sum(term_count), self.rng.choice([1, -1])
        expression = sign * (weight * self.problem.log_probability + terms + 1.5)
        (self.problem.maximize if sign > 0 else self.problem.minimize)(expression)
        self.sign, self.weight = sign, weight
        self.evaluate_objective = lambda v: weight * v["log"] + evaluate(v) + 1.5

    def add_limit(self, kind):
        """Add a limit that some point meets exactly, or nearly."""
        terms, evaluate = self.draw_sum(2 * (kind == "mixed" or self.rng.random() < 0.3))
        if kind == "threshold":
            terms, evaluate = 0, lambda v: 0
        direction = -1 if kind == "upper" else 1
        if kind == "conditional":
            direction = self.rng.choice([1, -1])
        anchor, scale = self.rng.choice(self.points), self.rng.choice([1, 4])
        bound = anchor["log"] + evaluate(anchor) + self.rng.choice([0, 1e-7, -1e-7, 0.2, -0.2])
        limit = scale * direction * (self.problem.log_probability + terms - bound) >= 0
        self.problem.add(limit | (self.problem["x2"] == 0) if kind == "conditional" else limit)

        def compute_slack(v):
            slack = direction * (v["log"] + evaluate(v) - bound)
            # A condition is reified, so its negation has a margin too.
            return abs(slack) if kind == "conditional" and v["x2"] == 0 else slack

        self.slacks.append(compute_slack)

    def find_optimum(self, margin=-1e-9):
        """Return the maximum over the points that meet every limit by `margin` nats."""
        feasible = (v for v in self.points if all(slack(v) >= margin for slack in self.slacks))
        return max(map(self.evaluate_objective, feasible), default=-math.inf)

    def check_result(self, result, is_proven=True):
        optimum = self.find_optimum()
        assert self.sign * result.objective_bound >= optimum - 1e-8
        if is_proven or result.status in ("optimal", "infeasible"):
            assert result.status == ("optimal" if optimum > -math.inf else "infeasible")
        if result.assignment is None:
            assert result.objective is None
            return
        point = result.assignment | result.helpers
        (point,) = [v for v in self.points if all(v[name] == point[name] for name in point)]
        assert all(slack(point) >= -1e-9 for slack in self.slacks)
        assert self.sign * result.objective == pytest.approx(self.evaluate_objective(point))
        assert result.log_posterior == pytest.approx(point["log"], abs=1e-9)
        if result.status == "optimal":
            assert self.sign * result.objective == pytest.approx(optimum, rel=0, abs=1.01e-6)


# The objective's weight (None for the default), the limits, and the lowering to request.
FORMS = {
    "trade-off": (0.7, (), "auto"),
    "cost": (0, (), "auto"),
    "cost above a threshold": (0, ("threshold",), "auto"),
    "mixed limit": (None, ("mixed",), "auto"),
    "two limits": (2, ("threshold", "mixed"), "log-space"),
    "least probable": (-1.5, (), "auto"),
    "upper limit": (None, ("upper",), "auto"),
    "conditional limit": (0.5, ("conditional",), "auto"),
    "McCormick": (0, ("threshold",), "mccormick"),
}


def create_case(seed, form):
    """Return a case of one of `FORMS`, and its compiled model."""
    case, (weight, limits, lowering) = ObjectiveCase(seed + 50 * [*FORMS].index(form)), FORMS[form]
    for kind in limits:
        case.add_limit(kind)
    if weight is not None:
        case.set_objective(weight)
    return case, case.problem.compile(lowering=lowering)
