"""Random constraints in three independent forms: text, a Python expression and a predicate."""

import operator
from collections import Counter
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import spnopt
from spnopt import var

SENSES = {"<=": operator.le, ">=": operator.ge, "=": operator.eq}
SENSES |= {"<": operator.lt, ">": operator.gt, "!=": operator.ne}
COEFFICIENTS = ["1", "1", "1", "-1", "-1", "2", "-3", "0.5", "0.1", "0"]
LEAF_KINDS = ("linear", "unary", "binary", "cardinality", "agreement", "distance", "table")
KINDS = (*LEAF_KINDS, "logic", "reified")


class Sample(NamedTuple):
    text: str
    python: Any
    evaluate: Any  # a function of an assignment


class ConstraintGenerator:
    """Draws from `rng`, over variables whose numeric labels are in `domains`."""

    def __init__(self, rng, domains):
        self.rng, self.domains = rng, domains

    def draw_constraint(self, kind):
        return getattr(self, f"_draw_{kind}")()

    def _draw_name(self):
        return self.rng.choice(list(self.domains))

    def _draw_names(self, min_count=1):
        count = self.rng.randint(min_count, min(len(self.domains), 4))
        return self.rng.sample(list(self.domains), count)

    def _draw_label(self, name):
        return self.rng.choice(self.domains[name])

    def _draw_term(self):
        name = self._draw_name()
        if self.rng.random() < 0.6:
            return Sample(name, var(name), lambda x: x[name])
        label = self._draw_label(name)
        indicator = spnopt.indicator(name, label)
        return Sample(f"[{name} = {label}]", indicator, lambda x: x[name] == label)

    def _draw_comparison(self, terms):
        pairs = [(self.rng.choice(COEFFICIENTS), term) for term in terms]
        sense, bound = self.rng.choice(list(SENSES)), self.rng.choice([-1, 0, 0, 1, 1, 2, 3, 0.5])
        compare = SENSES[sense]
        return Sample(
            f"{' + '.join(f'{a} {term.text}' for a, term in pairs)} {sense} {bound}",
            compare(sum(float(a) * term.python for a, term in pairs), bound),
            lambda x: compare(sum(Fraction(a) * term.evaluate(x) for a, term in pairs), bound),
        )

    def _draw_linear(self):
        return self._draw_comparison([self._draw_term() for _ in range(self.rng.randint(1, 4))])

    def _draw_reified(self):
        inner = self._draw_logic(1)
        return self._draw_comparison([inner._replace(text=f"[{inner.text}]"), self._draw_term()])

    def _draw_unary(self):
        name, sense = self._draw_name(), self.rng.choice(["=", "=", *SENSES])
        label, compare = self._draw_label(name), SENSES[sense]
        text = f"{name} {sense} {label}"
        return Sample(text, compare(var(name), label), lambda x: compare(x[name], label))

    def _draw_binary(self):
        a, b, sense = self._draw_name(), self._draw_name(), self.rng.choice(["=", "!=", "<"])
        compare = SENSES[sense]
        return Sample(f"{a} {sense} {b}", compare(var(a), var(b)), lambda x: compare(x[a], x[b]))

    def _draw_cardinality(self):
        operands, k = [self._draw_unary() for _ in range(3)], self.rng.randint(0, 3)
        function, sense = self.rng.choice([("at_most", "<="), ("at_least", ">="), ("exactly", "=")])
        return Sample(
            f"{function}({k}, {', '.join(operand.text for operand in operands)})",
            getattr(spnopt, function)(k, [operand.python for operand in operands]),
            lambda x: SENSES[sense](sum(operand.evaluate(x) for operand in operands), k),
        )

    def _draw_operand(self, name):
        other, uniform = self._draw_name(), self.rng.random()
        if uniform < 0.1:
            return Sample(f"{name} + {other}", var(name) + var(other), lambda x: x[name] + x[other])
        if uniform < 0.25:
            return Sample(f"1 - {name}", 1 - var(name), lambda x: 1 - x[name])
        return Sample(name, name, lambda x: x[name])

    def _draw_agreement(self):
        operands = [self._draw_operand(name) for name in self._draw_names(2)]
        k = self.rng.choice([1, 1, 2])
        prefix = "all_different(" if k == 1 else f"agree_at_most({k}, "
        return Sample(
            f"{prefix}{', '.join(operand.text for operand in operands)})",
            spnopt.agree_at_most(k, [operand.python for operand in operands]),
            lambda x: max(Counter(operand.evaluate(x) for operand in operands).values()) <= k,
        )

    def _draw_distance(self):
        row = {name: self._draw_label(name) for name in self._draw_names()}
        sense, k = self.rng.choice(list(SENSES)), self.rng.randint(0, len(row))
        return Sample(
            f"distance({', '.join(f'{name} = {row[name]}' for name in row)}) {sense} {k}",
            SENSES[sense](spnopt.distance(row), k),
            lambda x: SENSES[sense](sum(x[name] != row[name] for name in row), k),
        )

    def _draw_table(self):
        names, is_allowed = self._draw_names(), self.rng.random() < 0.5
        rows = [tuple(map(self._draw_label, names)) for _ in range(self.rng.randint(0, 6))]
        rows_text = ", ".join(f"({', '.join(map(str, row))})" for row in rows)
        return Sample(
            f"({', '.join(names)}) {'in' if is_allowed else 'not in'} {{{rows_text}}}",
            (spnopt.allowed if is_allowed else spnopt.forbidden)(names, rows),
            lambda x: (tuple(x[name] for name in names) in rows) == is_allowed,
        )

    def _draw_subformula(self, depth):
        if depth and self.rng.random() < 0.7:
            return self._draw_logic(depth - 1)
        return self.draw_constraint(self.rng.choice(["unary"] * 6 + ["linear"] * 2 + [*LEAF_KINDS]))

    def _draw_logic(self, depth=2):
        connective = self.rng.choice(["and", "or", "->", "<->", "not"])
        a, b = self._draw_subformula(depth), self._draw_subformula(depth)
        if connective == "not":
            return Sample(f"not ({a.text})", ~a.python, lambda x: not a.evaluate(x))
        text = f"({a.text}) {connective} ({b.text})"
        if connective == "->":
            python = a.python.implies(b.python)
            return Sample(text, python, lambda x: a.evaluate(x) <= b.evaluate(x))
        if connective == "<->":
            return Sample(text, a.python.iff(b.python), lambda x: a.evaluate(x) == b.evaluate(x))
        join = operator.and_ if connective == "and" else operator.or_
        operands = [a, b] + [self._draw_subformula(0)] * (self.rng.random() < 0.3)
        return Sample(
            f" {connective} ".join(f"({operand.text})" for operand in operands),
            reduce(join, [operand.python for operand in operands]),
            lambda x: reduce(join, [operand.evaluate(x) for operand in operands]),
        )
