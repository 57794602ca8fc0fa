"""One seeded problem, its enumeration, and the checks on a solver's results."""

import math
import random

import numpy as np

import spnopt
from tests.stress.networks import RandomNetwork
from tests.stress.rules import RuleGenerator

TOLERANCE = 1e-10  # in nats, between spnopt's log-values and the enumeration's


def _compute_log_sum_exp(table, axes):
    maximum = np.nan_to_num(table.max(axis=axes, keepdims=True), neginf=0.0)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(table - maximum).sum(axis=axes, keepdims=True)) + maximum


class Case:
    """Arrays have an axis for each queried variable, then two for helpers."""

    def __init__(self, seed, size_exponents, network_type=RandomNetwork):
        self.rng = rng = random.Random(seed)
        self.gap = rng.choice([1e-6, 1e-6, 1e-6, 1e-9, 1e-3, 0.05, 1.0])
        self.network = network_type(rng, 2 ** rng.choice(size_exponents), self.gap)
        self._choose_query()
        self.lines, self.truth = [], np.ones([1] * self.log_table.ndim, bool)
        self._draw_constraints()
        self.allowed = self.truth.any(axis=(-1, -2), keepdims=True)

    def build_problem(self):
        problem = spnopt.Problem(self.network.build_circuit(), self.query, self.evidence)
        problem.add("\n".join(self.lines))
        return problem

    def _choose_query(self):
        rng, labels, table = self.rng, self.network.labels, self.network.log_table
        role_weights = [*[(1, 0, 0)] * 12, *[(8, 1, 1)] * 8, (1, 1, 1), (2, 0, 1), (0, 1, 1)]
        roles = rng.choices(
            ["query", "evidence", "summed"], rng.choice(role_weights), k=len(labels)
        )
        support = np.flatnonzero(table > -math.inf)
        witness = np.unravel_index(support[rng.randrange(len(support))], table.shape)
        self.query, self.evidence, index, summed = [], {}, [], []
        for axis, (name, role, k) in enumerate(zip(labels, roles, witness, strict=True)):
            index.append(slice(k, k + 1) if role == "evidence" else slice(None))
            if role == "evidence":
                self.evidence[name] = labels[name][k]
            elif role == "query":
                self.query.append(name)
            else:
                summed.append(axis)
        joint = _compute_log_sum_exp(table[tuple(index)], tuple(summed))
        joint -= _compute_log_sum_exp(table, None)
        self.log_table = joint.reshape([*(len(labels[name]) for name in self.query), 1, 1])

    def _to_axis_array(self, axis, labels):
        shape = [-1 if k == axis else 1 for k in range(self.log_table.ndim)]
        return np.array(labels, object).reshape(shape)

    def _draw_constraints(self):
        rng = self.rng
        labels = {name: self.network.labels[name] for name in [*self.query, *self.evidence]}
        self.values = {
            name: self._to_axis_array(k, labels[name]) for k, name in enumerate(self.query)
        }
        self.values |= {
            name: self._to_axis_array(0, [label]) for name, label in self.evidence.items()
        }
        self.helpers = {}
        if not labels or rng.random() < 0.2:
            return
        for k in range(rng.choice([0, 0, 0, 1, 2]) if self.log_table.size <= 2**13 else 0):
            low = rng.choice([0, 0, -2, 10**9])
            self.helpers[f"h{k}"] = domain = range(low, low + rng.choice([1, 2, 2, 3, 6]))
            self.values[f"h{k}"] = self._to_axis_array(len(self.query) + k, domain)
            self.lines.append(f"int h{k} in {domain[0]}..{domain[-1]}")
        if rng.random() < 0.1:  # a helper too large to enumerate, determined by an equation
            terms, cost = RuleGenerator(rng, labels, self.values).draw_sum(0)
            low, high = cost.min() - rng.randint(0, 5), cost.flat[rng.randrange(cost.size)]
            if abs(cost).max() < 2**48:  # so that its rows do not overflow
                self.lines.append(f"int cost in {low}..{high}")
                self.lines.append("cost = " + " + ".join(f"{k} {text}" for k, text in terms))
                self.values["cost"], self.truth = cost, self.truth & (cost <= high)
        generator = RuleGenerator(rng, labels, self.values)
        for _ in range(rng.choice([1, 1, 1, 2, 2, 3, 6])):
            text, truth = generator.draw_rule()
            self.lines.append(text)
            self.truth = self.truth & truth

    def find_optimum(self, allowed):
        return np.where(allowed, self.log_table, -math.inf).max()

    def check_result(self, result, allowed, may_stop):
        """Check a result against the best of the allowed assignments."""
        best = self.find_optimum(allowed)
        assert result.log_bound >= best - TOLERANCE, f"bound {result.log_bound} is below {best}"
        assert may_stop or result.status in ("optimal", "infeasible"), f"unproven: {result}"
        if result.assignment is None:
            assert result.status in ("infeasible", "unknown")
            assert (result.status == "infeasible") == (result.log_bound == -math.inf)
            if result.status == "infeasible":
                kind = "zero-probability" if allowed.any() else "constraints"
                assert result.infeasibility in (kind, None if may_stop else kind), "wrong kind"
            return
        value = self._check_solution(result, allowed)
        if result.status == "optimal":
            assert value >= best - self.gap - TOLERANCE, f"optimal at {value}, not {best}"
            assert result.log_bound - result.log_probability <= self.gap, "gap exceeded"

    def _check_solution(self, result, allowed):
        assert set(result.assignment) == set(self.query)
        point = [self.network.labels[name].index(result.assignment[name]) for name in self.query]
        point += [domain.index(result.helpers[name]) for name, domain in self.helpers.items()]

        def get_entry(array):
            index = zip([*point, 0, 0], array.shape, strict=False)
            return array[tuple(k if size > 1 else 0 for k, size in index)]

        assert get_entry(self.truth) and get_entry(allowed), "a constraint is violated"
        assert "cost" not in self.values or result.helpers["cost"] == get_entry(self.values["cost"])
        assert abs(result.log_probability - get_entry(self.log_table)) <= TOLERANCE, (
            "wrong probability"
        )
        return get_entry(self.log_table)

    def check_top(self, results, k, distance, may_stop):
        values = [result.log_probability for result in results if result.assignment is not None]
        assert len(results) <= k and values == sorted(values, reverse=True)
        allowed = self.allowed
        for result in results:
            self.check_result(result, allowed, may_stop)
            if result.assignment is None:
                return
            differences = (self.values[x] != label for x, label in result.assignment.items())
            allowed = allowed & (sum(x.astype(int) for x in differences) >= distance)
        assert len(results) == k or self.find_optimum(allowed) == -math.inf, "too few results"
