"""An open table, and how its columns are matched to a network's variables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from spnopt._support.formatting import format_list, format_suggestion
from spnopt.circuit import Variables
from spnopt.errors import FormatError
from spnopt.tables.cells import fold_name, normalise_cell


class Row(NamedTuple):
    number: int  # in a file, the line number, from 1; otherwise the row index, from 0
    cells: list[Any]  # verbatim; one for each column, unless `error` is set
    error: str | None = None
    is_blank: bool = False  # only delimiters, which is how spreadsheets save an unused row


@dataclass(frozen=True)
class CsvDialect:
    """The formatting of an input file, which the output file reproduces."""

    delimiter: str = ","
    newline: str = "\n"
    encoding: str = "utf-8"
    titles: Sequence[list[str]] = ()  # the rows above the table
    may_group_digits: bool = False  # whether 1.200 may mean 1200


@dataclass(frozen=True)
class Table:
    """A single-pass iterable of the non-blank rows. A row of the wrong length raises an error."""

    source: str
    header: list[str] | None  # verbatim
    width: int
    columns: dict[str, int]  # index by name: the matched variables or, with none given, all columns
    rows: Iterator[Row]  # unfiltered, for callers that keep blank rows and continue after an error
    is_file: bool = False
    dialect: CsvDialect = CsvDialect()

    def __iter__(self) -> Iterator[Row]:
        for row in self.rows:
            if row.error:
                raise FormatError(f"{self.format_location(row)}: {row.error}")
            if not row.is_blank:
                yield row

    def format_location(self, row: Row) -> str:
        return f"{self.source}, {'line' if self.is_file else 'row'} {row.number}"

    def require_columns(self, names: Iterable[str], remedy: str = "") -> None:
        """Raise FormatError unless the table has a column for each of `names`."""
        if absent := [name for name in names if name not in self.columns]:
            matched = set(self.columns.values())
            unmatched = [text for c, text in enumerate(self.header or []) if c not in matched]
            hint = format_suggestion(absent[0], unmatched) or remedy
            raise FormatError(f"{self.source}: no column for {format_list(absent, 8)}{hint}")


class NameMatcher:
    """Map a heading to a variable name: exactly, or else ignoring case and spacing."""

    def __init__(self, variables: Variables) -> None:
        self._by_text = {normalise_cell(name): name for name in variables.names}
        self._by_folded_text: dict[str, list[str]] = defaultdict(list)
        for name in variables.names:
            self._by_folded_text[fold_name(name)].append(name)

    def __call__(self, heading: str) -> str | None:
        matches = self._by_folded_text.get(fold_name(heading), [])
        return self._by_text.get(normalise_cell(heading), matches[0] if len(matches) == 1 else None)


def is_range_header(header: Sequence[str]) -> bool:
    """Return whether `header` is pandas' default 0, 1, 2, ..., optionally after an index column."""
    numbers = list(header[1:] if header and not header[0] else header)
    return numbers == list(map(str, range(len(numbers))))


def match_columns(
    source: str, header: Sequence[str] | None, width: int, variables: Variables | None
) -> dict[str, int]:
    if header is None or (is_range_header(header) and "0" not in (variables or ())):
        offset = int(bool(header and not header[0]))
        names = [f"x{c}" for c in range(width - offset)] if variables is None else variables.names
        if width - offset != len(names):
            raise FormatError(
                f"{source}: there is no header that names the network's variables, and"
                f" {width - offset} columns for {len(names)} variables"
            )
        return {name: c for c, name in enumerate(names, offset)}
    match_name = normalise_cell if variables is None else NameMatcher(variables)
    columns: dict[str, int] = {}
    for c, name in enumerate(map(match_name, header)):
        if name and columns.setdefault(name, c) != c:
            raise FormatError(f"{source}: columns {columns[name] + 1} and {c + 1} are both {name}")
    if variables is not None and not columns:
        actual, expected = ", ".join(header[:5])[:200], ", ".join(variables.names[:5])
        raise FormatError(
            f"{source}: the header ({actual}) names none of the network's variables ({expected})"
        )
    return columns
