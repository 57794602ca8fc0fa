"""Cases in .query, .evid and .map files, which identify a variable by its zero-based column.

A value is written as itself when its variable's labels are numbers, and as its position otherwise.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from spnopt._support.files import PathLike, write_atomically, write_text
from spnopt.circuit import Value, Variable, Variables
from spnopt.errors import FormatError, QueryError
from spnopt.formats.variable_naming import compute_columns
from spnopt.text import prefix_errors, read_text


class Case(NamedTuple):
    """A variable in neither the query nor the evidence is summed out."""

    query: list[str]
    evidence: dict[str, Value]


class _CaseLine(NamedTuple):
    location: str
    tokens: list[str]


def read_cases(
    variables: Variables, query: PathLike | None = None, evidence: PathLike | None = None
) -> list[Case]:
    """Read a .query and an .evid file, paired by line. With no .query, the rest is queried."""
    codec = _CaseCodec(variables)
    queries, observed = _read_counted_lines(query, 1), _read_counted_lines(evidence, 2)
    if queries and observed and len(queries) != len(observed):
        raise FormatError(f"{query}: {len(queries)} cases, but {evidence} has {len(observed)}")
    return [codec.decode_case(*lines) for lines in zip_longest(queries, observed)]


def read_map(variables: Variables, path: PathLike) -> list[Case]:
    """Read a .map file: lines q, m and e for each case, or two lines with no letters."""
    codec, all_lines = _CaseCodec(variables), _read_lines(path)
    lines = [line for line in all_lines if line.tokens]
    if lines[0].tokens[0].lower() != "q":
        # A query is never empty here, so only a blank line after one counts: as no evidence.
        rest = iter(all_lines)
        return [codec.decode_case(line, next(rest, None)) for line in rest if line.tokens]
    for k, line in enumerate(lines):
        if line.tokens[0].lower() != "qme"[k % 3]:
            raise FormatError(f"{line.location}: expected a line that starts with {'qme'[k % 3]}")
    if len(lines) % 3:
        raise FormatError(f"{lines[-1].location}: the last case lacks its line e")
    lines = [_CaseLine(location, tokens[1:]) for location, tokens in lines]
    cases = []
    for query, hidden, evidence in zip(lines[::3], lines[1::3], lines[2::3], strict=True):
        cases.append(codec.decode_case(query, evidence))
        if overlap := set(codec.decode_names(hidden)) & {*cases[-1].query, *cases[-1].evidence}:
            raise QueryError(f"{hidden.location}: {min(overlap)} is also queried or observed")
    return cases


def write_cases(
    variables: Variables, cases: Sequence[Case], query: PathLike, evidence: PathLike
) -> None:
    codec = _CaseCodec(variables)
    queries = [[len(case.query), *codec.encode_names(case.query)] for case in cases]
    observed = [[len(case.evidence), *codec.encode_evidence(case.evidence)] for case in cases]
    with write_atomically(query) as temporary:
        temporary.write_text(_format_lines(queries), encoding="utf-8")
        write_text(evidence, _format_lines(observed))


def write_map(variables: Variables, cases: Sequence[Case], path: PathLike) -> None:
    codec = _CaseCodec(variables)
    lines: list[list[Value]] = []
    for query, evidence in cases:
        used = {*query, *evidence}
        lines.append(["q", *codec.encode_names(query)])
        lines.append(["m", *codec.encode_names(x for x in variables.names if x not in used)])
        lines.append(["e", *codec.encode_evidence(evidence)])
    write_text(path, _format_lines(lines))


class _CaseCodec:
    """Translate between names and labels, and the numbers in the files."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._columns = compute_columns(variables)
        self._names = {column: name for name, column in self._columns.items()}

    def encode_names(self, names: Iterable[str]) -> list[int]:
        return [self._columns[self._variables[name].name] for name in names]

    def encode_evidence(self, evidence: dict[str, Value]) -> list[Value]:
        tokens: list[Value] = []
        for name, value in evidence.items():
            variable = self._variables[name]
            if not variable.densities:
                position = variable.get_position(value)
                value = variable.values[position] if _is_numeric(variable) else position
            tokens += [self._columns[variable.name], value]
        return tokens

    def decode_names(self, line: _CaseLine) -> list[str]:
        with prefix_errors(line.location):
            columns = [_parse_index(token) for token in line.tokens]
            if unknown := [column for column in columns if column not in self._names]:
                raise QueryError(f"the network has no variable {unknown[0]}, counting from 0")
            if len(set(columns)) < len(columns):
                raise QueryError("a variable is listed twice")
        return [self._names[column] for column in columns]

    def decode_case(self, query: _CaseLine | None, evidence: _CaseLine | None) -> Case:
        evidence = evidence or _CaseLine("", [])
        observed = self.decode_names(_CaseLine(evidence.location, evidence.tokens[::2]))
        with prefix_errors(evidence.location):
            if len(evidence.tokens) % 2:
                raise FormatError("expected evidence in pairs of a variable and a value")
            pairs = zip(observed, evidence.tokens[1::2], strict=True)
            values = {name: _parse_value(self._variables[name], token) for name, token in pairs}
        if query is None:
            return Case([name for name in self._variables.names if name not in values], values)
        names = self.decode_names(query)
        if overlap := [name for name in names if name in values]:
            raise QueryError(f"{query.location}: {overlap[0]} is both queried and observed")
        return Case(names, values)


def _read_lines(path: PathLike) -> list[_CaseLine]:
    lines = [
        _CaseLine(f"{path}, line {number}", line.partition("#")[0].split())
        for number, line in enumerate(read_text(path).split("\n"), 1)
        if not line.lstrip().startswith(("#", "c ")) and line.strip() != "c"
    ]
    if not any(line.tokens for line in lines):
        raise FormatError(f"{path}: the file has no cases")
    return lines


def _read_counted_lines(path: PathLike | None, width: int) -> list[_CaseLine]:
    """Return each case's numbers: `width` is 1 in a query file and 2 in an evidence file."""
    if path is None:
        return []
    first, *rest = lines = [line for line in _read_lines(path) if line.tokens]
    with prefix_errors(first.location):
        count = _parse_index(first.tokens[0])
    # UAI's other forms: one case over many lines (2008), or the number of samples first (2010).
    if count and len(first.tokens) == 1:
        tokens = [token for line in rest for token in line.tokens]
        has_case_lines = width == 2 and len(rest) == count and all(len(x.tokens) % 2 for x in rest)
        if has_case_lines:
            lines = rest
        elif len(tokens) == count * width:
            return [_CaseLine(first.location, tokens)]
        elif width == 2 and (samples := _split_samples(tokens, count)):
            return [_CaseLine(f"{path}, sample {k}", x) for k, x in enumerate(samples, 1)]
    return [_strip_count(line, width) for line in lines]


def _split_samples(tokens: list[str], sample_count: int) -> list[list[str]] | None:
    """Split tokens into samples, each a count and that many pairs; None if they do not fit."""
    samples, end = [], 0
    while end < len(tokens) and re.fullmatch(r"[0-9]{1,18}", tokens[end]):
        start, end = end + 1, end + 1 + 2 * int(tokens[end])
        samples.append(tokens[start:end])
    return samples if (len(samples), end) == (sample_count, len(tokens)) else None


def _strip_count(line: _CaseLine, width: int) -> _CaseLine:
    with prefix_errors(line.location):
        count, rest = _parse_index(line.tokens[0]), line.tokens[1:]
        if len(rest) != count * width:
            raise FormatError(f"count {count} requires {count * width} numbers, got {len(rest)}")
    return _CaseLine(line.location, rest)


def _parse_index(token: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}(\.0*)?", token):
        raise FormatError(f"expected an integer >= 0, got {token[:40]!r}")
    return int(token.partition(".")[0])


def _is_numeric(variable: Variable) -> bool:
    return not any(isinstance(value, str) for value in variable.values)


def _parse_value(variable: Variable, token: str) -> Value:
    if variable.densities:
        variable.evaluate_densities(token)
        return float(token)
    if _is_numeric(variable):
        return variable.values[variable.get_position(token)]
    if (position := _parse_index(token)) >= len(variable.values):
        raise QueryError(f"{variable.name} has values 0 to {len(variable.values) - 1}, not {token}")
    return variable.values[position]


def _format_lines(lines: Iterable[Iterable[Value]]) -> str:
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)
