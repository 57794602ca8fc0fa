"""Random additions to an open model, each with a predicate that does not use spnopt."""

import itertools
import math
import random
from fractions import Fraction

import pytest

import spnopt
from tests import oracle

LOWERINGS = ("flow", "log-space", "mccormick")
DOMAINS = {"u": range(-1, 3), "w": range(3), "b": range(2)}  # of the added variables


class Case:
    """`terms` has the solver's expression for each name. A predicate takes their values."""

    def __init__(self, seed, lowering, export):
        self.rng, self.predicates = random.Random(seed), []
        self.circuit = oracle.generate_circuit(seed, 4, include_edge_cases=seed % 2)
        problem = spnopt.Problem(self.circuit)
        problem.int_var("h", 0, 1)
        problem.add("x0 + x1 >= h + 1")
        self.side_predicate = lambda v: v["x0"] + v["x1"] >= v["h"] + 1
        self.open = getattr(problem.compile(lowering=lowering), export)()
        self.model, self.objective = self.open.model, lambda v: v["log"]
        self.terms, self.sign = {"h": self.open.helper("h")}, 1
        for x in self.circuit.variables:
            self.terms[x.name] = sum(k * self.open.indicator(x.name, k) for k in x.values)

    def draw_sum(self, coefficients=(-3, -2, -1, 1, 2, 3)):
        """Return an expression, and a function that evaluates it exactly."""
        pairs = [(self.rng.choice(coefficients), x) for x in self.rng.sample([*self.terms], 3)]
        return (
            sum(a * self.terms[x] for a, x in pairs),
            lambda v: sum(Fraction(str(a)) * v[x] for a, x in pairs),
        )

    def draw_threshold(self):
        ranked = oracle.rank_assignments(self.circuit, self.circuit.variables.names)
        return self.rng.choice(ranked)[0]

    def set_objective(self, weight, has_terms, sign):
        expression, evaluate = self.draw_sum((-2, -0.3, 0.7, 1, 40)) if has_terms else (0, None)
        has_variables = weight or has_terms
        expression += 1.5 if has_variables else 1.5 + self.terms["h"] - self.terms["h"]
        if weight:
            expression += weight * self.open.log_probability
        (self.model.maximize if sign > 0 else self.model.minimize)(sign * expression)
        self.sign = sign
        self.objective = lambda v: weight * v["log"] + (evaluate(v) if evaluate else 0) + 1.5

    def is_feasible(self, values):
        return self.side_predicate(values) and all(holds(values) for holds in self.predicates)

    def check_result(self, result, is_proven=True):
        """Compare `result` with enumeration."""
        feasible, domains = [], DOMAINS | {"h": range(2)}
        for assignment in oracle.enumerate_assignments(self.circuit.variables):
            log_value = self.circuit.log_probability(assignment)
            for added in itertools.product(*domains.values()):
                values = assignment | dict(zip(domains, added, strict=True)) | {"log": log_value}
                if self.is_feasible(values):
                    feasible.append(values)
        nonzero = [values for values in feasible if values["log"] > -math.inf]
        if not nonzero:
            assert result.status == "infeasible" or (not is_proven and result.status == "unknown")
            if is_proven:
                assert result.infeasibility == ("zero-probability" if feasible else "constraints")
                assert result.log_bound == self.sign * result.objective_bound == -math.inf
            return
        optimum = max(map(self.objective, nonzero))
        assert result.status == "optimal" or (not is_proven and result.status == "feasible")
        values = result.assignment | result.helpers | {"log": result.log_probability}
        assert self.is_feasible(values) and all(values[x] in domains[x] for x in domains)
        assert result.log_probability == self.circuit.log_probability(result.assignment)
        assert self.sign * result.objective == pytest.approx(self.objective(values), abs=1e-8)
        assert self.sign * result.objective_bound >= optimum - 1e-8
        assert result.log_bound >= max(values["log"] for values in nonzero) - 1e-8
        if result.status == "optimal":
            assert self.sign * result.objective >= optimum - 1.01e-6
            assert abs(result.objective_bound - result.objective) <= 1.001e-6
