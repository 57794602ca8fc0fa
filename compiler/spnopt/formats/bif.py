"""The Bayesian Interchange Format, as bnlearn, pgmpy and JavaBayes write it."""

import math
import re
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NoReturn

import numpy as np

from padd.arrays import Floats
from spnopt.circuit import Circuit, Variable, Variables
from spnopt.errors import CircuitError, FormatError, QueryError
from spnopt.formats.variable_naming import parse_state_labels
from spnopt.graphical.factors import (
    MAX_ENTRIES,
    MAX_SCOPE,
    ROW_SUM_TOLERANCE,
    Factor,
    import_factors,
    normalise_rows,
)

_SKIPPED = re.compile(r"(?:\s+|//.*|/\*(?s:.*?)(?:\*/|\Z))*+")
_TOKEN = re.compile(r'"[^"\n]*"|[{}()\[\],;|"]|(?:[^\s{}()\[\],;|"/]|/(?![/*]))++|')
# pgmpy leaves a label such as (0, 18] or low(ish) unquoted, so there brackets belong to the word.
_LABEL_TOKEN = re.compile(
    r'(?:[^\s{}()\[\],;|"/]|/(?![/*])|[(\[][^{}()\[\]\n"]*+[)\]])++|' + _TOKEN.pattern
)
_PROPERTY = re.compile(r'(?:"[^"\n]*"|[^;])*+;?')
_PUNCTUATION = frozenset('{}()[],;|"') | {""}


def parse_bif(text: str) -> Circuit:
    """Read a Bayesian network, with its variables' names and labels."""
    tokens = _BifTokens(text)
    try:
        variables, factors = _read_network(tokens)
    except (CircuitError, QueryError) as error:
        tokens.raise_error(str(error))
    for v, variable in enumerate(variables):
        if v not in factors:
            raise FormatError(f"{variable.name} has no probability block")
    try:
        TopologicalSorter({v: factor.scope[:-1] for v, factor in factors.items()}).prepare()
    except CycleError as error:
        cycle = " -> ".join(variables[v].name for v in error.args[1])
        raise FormatError(f"the network has a cycle: {cycle}") from None
    return import_factors(list(variables), list(factors.values()))


def _read_network(tokens: _BifTokens) -> tuple[Variables, dict[int, Factor]]:
    declared: dict[str, Variable] = {}
    blocks = []  # read last, since a block may come before its variables
    while keyword := tokens.expect_token("network", "variable", "probability", ""):
        if keyword == "network":
            tokens.read_words("{")
            for _ in tokens.iter_statements():
                tokens.reject_token("property or '}'")
        elif keyword == "variable":
            name = " ".join(tokens.read_words("{"))
            if not name or name in declared:
                tokens.raise_error(f"two variables are named {name!r}" if name else "missing name")
            declared[name] = _read_variable(tokens, name)
        else:
            blocks.append(tokens.offset)
            tokens.skip_block()
    variables = Variables(declared.values())
    factors: dict[int, Factor] = {}
    entry_budget = MAX_ENTRIES
    for tokens.offset in blocks:
        scope = _read_family(tokens, variables)
        child = variables[scope[-1]]
        if scope[-1] in factors:
            tokens.raise_error(f"{child.name} has a second probability block")
        entry_budget -= math.prod(variables.sizes[scope].tolist())
        if entry_budget < 0 or len(scope) > MAX_SCOPE:
            tokens.raise_error(
                f"the model is too wide: {child.name} gives it width {len(scope) - 1} or more, "
                f"and its tables exceed the limit of {MAX_ENTRIES:,} entries"
            )
        table = _read_table(tokens, child, [variables[v] for v in scope[:-1]])
        factors[scope[-1]] = Factor.from_table(scope, table)
    return variables, factors


def _read_variable(tokens: _BifTokens, name: str) -> Variable:
    labels: list[str] = []
    for keyword in tokens.iter_statements():
        if keyword != "type" or labels:
            tokens.reject_token("one type line, or property")
        tokens.expect_token("discrete")
        tokens.expect_token("[")
        count = " ".join(tokens.read_words("]"))
        tokens.expect_token("{")
        labels = tokens.read_list("}", _LABEL_TOKEN)
        if count != str(len(labels)):
            tokens.raise_error(f"{name} declares [{count}] values and lists {len(labels)}")
    return Variable(name, parse_state_labels(labels))


def _read_family(tokens: _BifTokens, variables: Variables) -> list[int]:
    """Read `(child | parents) {`, and return the parents and then the child."""
    tokens.expect_token("(")
    names = tokens.read_list(")")
    if len(names) > 1 and " ".join(names) in variables:
        names = [" ".join(names)]
    if not names or len(set(names)) < len(names):
        tokens.raise_error("a probability block needs a variable and its parents, each once")
    scope = [variables.index(name) for name in [*names[1:], names[0]]]
    tokens.expect_token("{")
    return scope


def _read_table(tokens: _BifTokens, child: Variable, parents: list[Variable]) -> Floats:
    shape = [len(parent.values) for parent in parents]
    table = np.full([*shape, len(child.values)], math.nan)
    default = None
    for keyword in tokens.iter_statements():
        if keyword == "default":
            default = _read_rows(tokens, child, [])
            continue
        row: tuple[int, ...] = ()
        if keyword == "(":
            labels = tokens.read_list(")", _LABEL_TOKEN)
            labels = [" ".join(labels)] if len(parents) == 1 else labels
            if len(labels) != len(parents):
                tokens.raise_error(f"{child.name} has {len(parents)} parents, not {len(labels)}")
            row = tuple(map(Variable.get_position, parents, labels, strict=True))
        elif keyword != "table":
            tokens.reject_token("table, default, or the parents' values in parentheses")
        if not np.isnan(table[row]).all():
            tokens.raise_error(f"this row of {child.name} is given twice")
        table[row] = _read_rows(tokens, child, shape[len(row) :])
    is_missing = np.isnan(table[..., 0])
    if default is not None:
        table[is_missing] = default
    elif is_missing.any():
        first = zip(parents, np.argwhere(is_missing)[0], strict=True)
        context = ", ".join(f"{parent.name} = {parent.values[k]}" for parent, k in first)
        tokens.raise_error(f"{child.name} has no probabilities{' for ' * bool(parents)}{context}")
    return table


def _read_rows(tokens: _BifTokens, child: Variable, shape: Sequence[int]) -> Floats:
    """Read one distribution for each entry of `shape`. The child's value varies slowest."""
    words = tokens.read_words(";")
    count = len(child.values) * math.prod(shape)
    if len(words) != count:
        tokens.raise_error(f"{child.name} needs {count} probabilities here, not {len(words)}")
    try:
        rows = np.moveaxis(np.array(list(map(float, words))).reshape(-1, *shape), 0, -1)
    except ValueError as error:
        tokens.raise_error(f"in the probabilities of {child.name}: {error}")
    if not ((rows >= 0) & (rows <= 1 + ROW_SUM_TOLERANCE)).all():
        tokens.raise_error(f"the probabilities of {child.name} must lie between 0 and 1")
    totals = np.ravel(rows.sum(axis=-1))
    if len(invalid := totals[abs(totals - 1) > ROW_SUM_TOLERANCE]):
        tokens.raise_error(f"the probabilities of {child.name} sum to {invalid[0]:g}, not 1")
    return normalise_rows(rows)


class _BifTokens:
    """Words, quoted strings and punctuation, without comments. The empty token is end of file."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._last = ""
        self.offset = 0

    def read_token(self, pattern: re.Pattern[str] = _TOKEN) -> str:
        self._consume_match(_SKIPPED)
        self._last = self._consume_match(pattern)
        return self._last

    def expect_token(self, *expected: str) -> str:
        if (token := self.read_token().lower()) not in expected:
            self.reject_token(" or ".join(repr(word) for word in expected if word))
        return token

    def read_words(self, end: str) -> list[str]:
        return [word for group in self._read_groups(end) for word in group]

    def read_list(self, end: str, pattern: re.Pattern[str] = _TOKEN) -> list[str]:
        """Read a list. The separators are commas or a bar, or else spaces."""
        groups = self._read_groups(end, pattern)
        return groups[0] if len(groups) == 1 else [" ".join(group) for group in groups if group]

    def iter_statements(self) -> Iterator[str]:
        """Yield the first token of each statement in a block, skipping properties."""
        while (token := self.read_token().lower()) != "}":
            if token == "property":
                self._consume_match(_PROPERTY)
            elif token != ";":
                yield token

    def skip_block(self) -> None:
        while self.read_token() not in ("{", ""):
            pass
        for token in self.iter_statements():
            if token in ("{", ""):
                self.reject_token("'}' to close the probability block")

    def reject_token(self, expected: str) -> NoReturn:
        actual = repr(self._last[:40]) if self._last else "the end of the file"
        self.raise_error(f"expected {expected}, not {actual}")

    def raise_error(self, message: str) -> NoReturn:
        line = self._text.count("\n", 0, self.offset) + 1
        raise FormatError(f"line {line}: {message}") from None

    def _read_groups(self, end: str, pattern: re.Pattern[str] = _TOKEN) -> list[list[str]]:
        groups: list[list[str]] = [[]]
        while (token := self.read_token(pattern)) != end:
            if token in (",", "|"):
                groups.append([])
            elif token in _PUNCTUATION:
                self.reject_token(repr(end))
            else:
                groups[-1].append(token.strip('"'))
        return groups

    def _consume_match(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self.offset)
        assert match is not None, "each pattern also matches the empty text"
        self.offset = match.end()
        return match[0]
