"""Seeded constraints as text, each with its truth table, computed in Python integers."""

import itertools
import operator
from functools import reduce

import numpy as np

SENSES = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
    "!=": operator.ne,
}
CONNECTIVES = {"and": operator.and_, "or": operator.or_, "->": operator.le, "<->": operator.eq}
CARDINALITY_SENSES = {"at_most": operator.le, "at_least": operator.ge, "exactly": operator.eq}


def _count_true(truths):
    return sum(np.asarray(truth).astype(int) for truth in truths)


class RuleGenerator:
    """`values` holds each name's label at every assignment, as arrays that broadcast."""

    def __init__(self, rng, labels, values):
        self.rng, self.labels, self.values = rng, labels, values
        self.numeric_names = [x for x in values if not isinstance(values[x].flat[0], str)]

    def draw_rule(self):
        """Return a rule's text and truth table. Retries make most rules satisfiable."""
        for _ in range(3):
            text, truth = self.rng.choice([self._draw_linear, self._draw_condition])(2)
            if truth.any():
                break
        return text, truth

    def _draw_names(self, names, max_count):
        return self.rng.sample(list(names), self.rng.randint(1, min(max_count, len(names))))

    def _draw_label(self, name):
        return self.rng.choice(self.labels[name])

    def _draw_condition(self, depth):
        kinds = ["atom", "atom", "table", "distance", "agreement", "linear"]
        if depth > 0:
            kinds += ["logic", "logic", "negation", "cardinality", "junction"]
        return getattr(self, f"_draw_{self.rng.choice(kinds)}")(depth - 1)

    def _draw_atom(self, _):
        name, sense = self.rng.choice(list(self.labels)), self.rng.choice(["=", "!="])
        label = self._draw_label(name)
        return f"{name} {sense} {label}", SENSES[sense](self.values[name], label)

    def _draw_term(self, name, depth):
        if depth > 0 and self.rng.random() < 0.05:
            text, truth = self._draw_condition(depth - 1)
        elif name not in self.labels or (name in self.numeric_names and self.rng.random() < 0.6):
            return name, self.values[name]
        else:
            label = self._draw_label(name)
            text, truth = f"{name} = {label}", self.values[name] == label
        return f"[{text}]", truth.astype(int).astype(object)

    def draw_sum(self, depth, max_term_count=20):
        """Return a sum's terms, as coefficient and text, and its value."""
        rng = self.rng
        names = self._draw_names(self.values, max_term_count)
        terms = [self._draw_term(name, depth) for name in names]
        max_scale = 2**54 // max(1, sum(abs(x) for _, value in terms for x in set(value.flat)))
        scale = max(min(rng.choice([1, 1, 1, 1, 1, 1000, 10**9, 2**50, 10**16]), max_scale), 1)
        low, high = rng.choice([(1, 1), (1, 9), (-9, 9)])
        noise = rng.choice([0, 3, scale // 2]) if scale > 1 else 0
        factors = [
            rng.randint(low, high) * rng.choice([scale, scale, 1]) + rng.randint(0, noise)
            for _ in terms
        ]
        value = sum(factor * term[1] for factor, term in zip(factors, terms, strict=True))
        return [(factor, term[0]) for factor, term in zip(factors, terms, strict=True)], value

    def _draw_linear(self, depth):
        rng = self.rng
        terms, value = self.draw_sum(depth, 20 if depth > 0 else 4)
        bound = value.flat[rng.randrange(value.size)] + rng.choice([0, 0, 0, 1, -1])
        sense = rng.choice([*SENSES, "<=", ">=", "="])
        exponent = rng.choice(["", "", "e-1", "e-12"])
        left = " + ".join(f"{factor}{exponent} {text}" for factor, text in terms)
        return f"{left} {sense} {bound}{exponent}", SENSES[sense](value, bound)

    def _draw_table(self, _):
        names = self._draw_names(self.labels, 4)
        rows = [[self._draw_label(x) for x in names] for _ in range(self.rng.randint(1, 6))]
        matches = (
            _count_true(self.values[x] == row[k] for k, x in enumerate(names)) for row in rows
        )
        truth = _count_true(match == len(names) for match in matches) > 0
        template = "({})" if len(names) > 1 else "{}"
        left, *row_texts = (template.format(", ".join(map(str, row))) for row in [names, *rows])
        keyword = self.rng.choice(["in", "not in"])
        return f"{left} {keyword} {{{', '.join(row_texts)}}}", truth == (keyword == "in")

    def _draw_distance(self, _):
        row = {name: self._draw_label(name) for name in self._draw_names(self.labels, 16)}
        sense, bound = self.rng.choice(list(SENSES)), self.rng.randint(0, len(row))
        distance = _count_true(self.values[name] != label for name, label in row.items())
        arguments = ", ".join(f"{name} = {label}" for name, label in row.items())
        return f"distance({arguments}) {sense} {bound}", SENSES[sense](distance, bound)

    def _draw_agreement(self, depth):
        if len(self.numeric_names) < 2:
            return self._draw_atom(depth)
        count = min(self.rng.randint(2, 3), len(self.numeric_names))
        names = self.rng.sample(self.numeric_names, count)
        columns = [self.values[name] for name in names]
        if self.rng.random() < 0.4 and all(name in self.labels for name in names):
            k = self.rng.randint(1, 2)
            violation_count = _count_true(_count_true(x == y for y in columns) > k for x in columns)
            return f"agree_at_most({k}, {', '.join(names)})", violation_count == 0
        if self.rng.random() < 0.3:
            names[0], columns[0] = f"{names[0]} + 1", columns[0] + 1
        equal_pair_count = _count_true(x == y for x, y in itertools.combinations(columns, 2))
        return f"all_different({', '.join(names)})", equal_pair_count == 0

    def _draw_logic(self, depth):
        (left, a), (right, b) = self._draw_condition(depth), self._draw_condition(depth)
        keyword = self.rng.choice(list(CONNECTIVES))
        return f"({left}) {keyword} ({right})", CONNECTIVES[keyword](a, b)

    def _draw_negation(self, depth):
        text, truth = self._draw_condition(depth)
        return f"not ({text})", ~truth

    def _draw_conditions(self, depth):
        conditions = [self._draw_condition(depth) for _ in range(self.rng.randint(2, 5))]
        texts, truths = zip(*conditions, strict=True)
        return ", ".join(texts), truths

    def _draw_cardinality(self, depth):
        arguments, truths = self._draw_conditions(depth)
        keyword = self.rng.choice([*CARDINALITY_SENSES, "count"])
        k = self.rng.randint(0, len(truths))
        if keyword == "count":
            return f"count({arguments}) != {k}", _count_true(truths) != k
        return f"{keyword}({k}, {arguments})", CARDINALITY_SENSES[keyword](_count_true(truths), k)

    def _draw_junction(self, depth):
        arguments, truths = self._draw_conditions(depth)
        keyword, join = self.rng.choice([("all_of", operator.and_), ("any_of", operator.or_)])
        return f"{keyword}({arguments})", reduce(join, truths)
