"""A vectorised parser for formats with one node per line, each a keyword and numbers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from padd.arrays import (
    Bools,
    Floats,
    Ints,
    compute_offsets,
    compute_segment_ids,
    gather_segments,
)
from spnopt.circuit import check_limit
from spnopt.errors import FormatError
from spnopt.formats import limits
from spnopt.formats.field_parsing import is_exact_integer

_SPACE, _NEWLINE = b" \n"
_BLOCK_BYTES = 2**20  # parsed at once: bounds the size of the temporary arrays


@dataclass(frozen=True)
class NodeLines:
    """Row r comes from line `line_number[r]` and has the numbers `cells[start[r]:start[r + 1]]`."""

    kind: Ints
    line_number: Ints
    start: Ints
    cells: Floats

    @classmethod
    def from_text(
        cls, text: str, keywords: Mapping[str, int], clean_block: Callable[[str], str] = str
    ) -> NodeLines:
        """Parse lines whose first or second token is a keyword.

        `clean_block` removes comments from some whole lines, so that `text` is never copied whole.
        """
        blocks, begin, line, row_count = [], 0, 1, 0
        while begin < len(text):
            end = text.find("\n", begin + _BLOCK_BYTES) + 1 or len(text)
            block = clean_block(text[begin:end])
            blocks.append(_parse_block(f"{block}\n".encode(), line, keywords))
            begin, line = end, line + block.count("\n")
            row_count += len(blocks[-1][0])
            check_limit(row_count, limits.NODES, "nodes")
        if row_count == 0:
            raise FormatError("the file has no nodes")
        kind, line_number, lengths, cells = map(np.concatenate, zip(*blocks, strict=True))
        return cls(kind, line_number, compute_offsets(lengths), cells)

    def __len__(self) -> int:
        return len(self.kind)

    @cached_property
    def lengths(self) -> Ints:
        """The number of cells in each row."""
        return np.diff(self.start)

    def find_rows(self, kind: int) -> Ints:
        return np.flatnonzero(self.kind == kind)

    def reject_row(self, row: int, message: str) -> NoReturn:
        raise FormatError(f"line {self.line_number[row]}: {message}")

    def check_rows(self, rows: Ints, is_valid: Bools, message: str) -> None:
        if not is_valid.all():
            self.reject_row(rows[is_valid.argmin()], message)

    def get_cells(self, rows: Ints, index: int) -> Floats:
        return self.cells[self.start[rows] + index]

    def get_integers(self, rows: Ints, index: int, name: str, minimum: int = 0) -> Ints:
        return self.to_integers(rows, self.get_cells(rows, index), name, minimum)

    def slice_cells(self, rows: Ints, first: int, step: int = 1) -> tuple[Ints, Floats]:
        """Concatenate the cells `[first::step]` of `rows`. Return their rows and values."""
        counts = (self.lengths[rows] - first + step - 1) // step
        start = step * compute_offsets(counts)
        indices = np.arange(0, start[-1], step)
        indices += (self.start[rows] + first - start[:-1]).repeat(counts)
        return rows.repeat(counts), self.cells[indices]

    def to_integers(self, rows: Ints, cells: Floats, name: str, minimum: int = 0) -> Ints:
        is_valid = is_exact_integer(cells, minimum)
        if not is_valid.all():
            k = is_valid.argmin()
            self.reject_row(rows[k], f"{name} must be an integer >= {minimum}, got {cells[k]:.15g}")
        return cells.astype(np.int64)

    def drop_duplicates(self) -> NodeLines:
        """Keep one definition of each id, which is a row's first cell. Duplicates must be equal."""
        rows = np.arange(len(self))
        self.check_rows(rows, self.lengths > 0, "the node has no id")
        ids = self.get_integers(rows, 0, "a node's id")
        if np.diff(np.sort(ids)).all():
            return self
        _, first_rows, group = np.unique(ids, return_index=True, return_inverse=True)
        first = first_rows[group]
        is_equal = (self.kind == self.kind[first]) & (self.lengths == self.lengths[first])
        if is_equal.all():
            expected = self.cells[gather_segments(self.start, first)[1]]
            is_different = (expected != self.cells) & ~np.isnan(expected)
            is_equal[compute_segment_ids(self.start)[is_different]] = False
        if not is_equal.all():
            row = int(is_equal.argmin())
            line = self.line_number[first[row]]
            self.reject_row(row, f"node {ids[row]} has a different definition on line {line}")
        kept = np.sort(first_rows)
        start, cells = gather_segments(self.start, kept)
        return NodeLines(self.kind[kept], self.line_number[kept], start, self.cells[cells])


def _parse_block(
    block: bytes, first_line: int, keywords: Mapping[str, int]
) -> tuple[Ints, Ints, Ints, Floats]:
    """Return each row's kind, line number and cell count, and the cells."""
    chars = np.frombuffer(bytearray(b" " + block), np.uint8)
    is_blank = chars <= _SPACE
    boundaries = np.flatnonzero(is_blank[1:] != is_blank[:-1]) + 1
    begin, end = boundaries[::2], boundaries[1::2]
    token_counts = np.diff(begin.searchsorted(np.flatnonzero(chars == _NEWLINE)), prepend=0)
    line_index = np.flatnonzero(token_counts)
    token_counts = token_counts[line_index]
    first_token = compute_offsets(token_counts)[:-1]
    kind = np.full(len(first_token), -1)
    for offset in (0, 1):
        for keyword, code in keywords.items():
            rows = np.flatnonzero((kind < 0) & (token_counts > offset))
            tokens = first_token[rows] + offset
            kind[rows[_strip_keyword(chars, begin[tokens], end[tokens], keyword)]] = code
    if (kind < 0).any():
        line = int(line_index[kind.argmin()])
        excerpt = block.split(b"\n")[line].decode().strip()[:40]
        message = f"{excerpt!r} is not a node: expected one of the keywords {' '.join(keywords)}"
        raise FormatError(f"line {first_line + line}: {message}")
    cells = _parse_numbers(chars.tobytes(), len(begin) - len(first_token))
    if cells is None:
        _reject_invalid_number(chars.tobytes(), first_line)
    return kind, line_index + first_line, token_counts - 1, cells


def _strip_keyword(chars: NDArray[np.uint8], begin: Ints, end: Ints, keyword: str) -> Ints:
    """Overwrite the tokens that equal `keyword` with spaces, and return their indices."""
    matches = np.flatnonzero(end - begin == len(keyword))
    for k, letter in enumerate(keyword.encode()):
        matches = matches[chars[begin[matches] + k] == letter]
    for k in range(len(keyword)):
        chars[begin[matches] + k] = _SPACE
    return matches


def _parse_numbers(data: bytes, count: int) -> Floats | None:
    try:
        cells = np.fromstring(data + b" 0", sep=" ")  # numpy reads blank text as one number
    except ValueError:
        return None
    return cells[:-1] if len(cells) == count + 1 else None


def _reject_invalid_number(data: bytes, first_line: int) -> NoReturn:
    for line_number, line in enumerate(data.split(b"\n"), first_line):
        if _parse_numbers(line, len(line.split())) is None:
            token = next(token for token in line.split() if _parse_numbers(token, 1) is None)
            raise FormatError(f"line {line_number}: {token.decode()[:40]!r} is not a number")
    raise AssertionError("a block that fails to parse has a line that fails to parse")
