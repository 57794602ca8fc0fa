"""The UAI competitions' format for Markov and Bayesian networks."""

import math
import re
from itertools import islice
from typing import NoReturn

import numpy as np

from padd.arrays import Floats
from spnopt.circuit import Circuit, Variable
from spnopt.errors import FormatError
from spnopt.formats.uai_tables import decode_bayes_tables
from spnopt.graphical.factors import MAX_ENTRIES, MAX_SCOPE, Factor, import_factors


def parse_uai(text: str, log: bool = False) -> Circuit:
    """Read a model, whose variables are `x0, x1, ...`. With `log`, its entries are logarithms."""
    tokens = _UaiTokens(text)
    if (kind := tokens.read_token("MARKOV or BAYES").upper()) not in ("MARKOV", "BAYES"):
        tokens.reject_token("MARKOV or BAYES")
    sizes, max_size = [], MAX_ENTRIES
    for v in range(tokens.read_integer("the number of variables", 1, MAX_ENTRIES)):
        sizes.append(tokens.read_integer(f"the number of values of x{v}", 1, max_size))
        max_size -= sizes[-1]
    count = tokens.read_integer("the number of factors", 0, MAX_ENTRIES)
    scopes = [_read_scope(tokens, factor, len(sizes)) for factor in range(count)]
    tables = []
    for factor, scope in enumerate(scopes):
        shape = [sizes[v] for v in scope]
        size = math.prod(shape)
        tokens.read_integer(f"the number of entries of factor {factor}", size, size)
        tables.append(tokens.read_weights(f"an entry of factor {factor}", size, log).reshape(shape))
    tokens.expect_end()
    if kind == "BAYES" and not log:
        tables = decode_bayes_tables(text, tables)
    factors = list(map(Factor if log else Factor.from_table, scopes, tables, strict=True))
    variables = [Variable(f"x{v}", tuple(range(size))) for v, size in enumerate(sizes)]
    return import_factors(variables, factors)


def _read_scope(tokens: _UaiTokens, factor: int, variable_count: int) -> tuple[int, ...]:
    scope: list[int] = []
    size = tokens.read_integer(f"the number of variables in factor {factor}", 0, MAX_SCOPE)
    for _ in range(size):
        v = tokens.read_integer(f"a variable of factor {factor}", 0, variable_count - 1)
        if v in scope:
            tokens.reject_token(f"a variable that factor {factor} does not have yet")
        scope.append(v)
    return tuple(scope)


class _UaiTokens:
    """The file's tokens in order. Line numbers are computed only for an error."""

    def __init__(self, text: str) -> None:
        self._text = re.sub(r"(?m)#.*|^[ \t]*c\b.*", "", text)
        self._tokens = self._text.split()
        self._index = 0

    def read_token(self, expected: str) -> str:
        if self._index == len(self._tokens):
            raise FormatError(f"the file ends where {expected} should be")
        self._index += 1
        return self._tokens[self._index - 1]

    def read_integer(self, expected: str, minimum: int, maximum: int) -> int:
        token = self.read_token(expected)
        if not (token.isdecimal() and len(token) < 19 and minimum <= int(token) <= maximum):
            upper = f" to {maximum:,}" if maximum > minimum else ""
            self.reject_token(f"{expected} ({minimum:,}{upper})")
        return int(token)

    def read_weights(self, expected: str, count: int, log: bool) -> Floats:
        lower, kind = (-math.inf, "a logarithm") if log else (0, "a finite number, 0 or more")
        weights = []
        for _ in range(count):
            token = self.read_token(expected)
            try:
                weight = float(token)
            except ValueError:
                weight = math.nan
            if not lower <= weight < math.inf:
                self.reject_token(f"{expected} ({kind})")
            weights.append(weight)
        return np.array(weights)

    def expect_end(self) -> None:
        if self._index < len(self._tokens):
            self._index += 1
            self.reject_token("the end of the file, after the last table")

    def reject_token(self, expected: str) -> NoReturn:
        """Raise a FormatError at the last token read."""
        token = next(islice(re.finditer(r"\S+", self._text), self._index - 1, None))
        line = self._text.count("\n", 0, token.start()) + 1
        raise FormatError(f"line {line}: expected {expected}, not {token[0][:40]!r}")
