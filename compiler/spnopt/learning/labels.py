"""Infer a variable's labels, bins and spellings from a column's distinct cells."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from padd.arrays import Ints
from spnopt._support.validation import check_integer
from spnopt.circuit import Value
from spnopt.errors import FormatError
from spnopt.learning.diagnostics import MAX_DOMAIN_SIZE
from spnopt.tables.bins import format_bin_label
from spnopt.tables.cells import BOOLEANS, format_cell, is_code, parse_number, strip_zero_fraction
from spnopt.tables.spellings import infer_spellings

_FRACTION = re.compile(r"[+-]?\d*[.,](\d*[1-9](0*))")

type Labels = tuple[Value, ...]


def infer_labels(cells: list[Any], allow_decimal_comma: bool) -> list[Value]:
    """Return each cell's label. Only an unambiguously numeric column merges two spellings."""
    numbers = [parse_number(cell, allow_decimal_comma) for cell in cells]
    texts = [
        format_cell(cell) if isinstance(cell, str | bytes) or number is None else str(number)
        for cell, number in zip(cells, numbers, strict=True)
    ]
    if all(text.casefold() in BOOLEANS for text in texts):
        return [BOOLEANS[text.casefold()] for text in texts]
    pairs = list(zip(texts, numbers, strict=True))
    if None in numbers:
        uses_numbers = all(number is None or str(number) == text for text, number in pairs)
    else:
        uses_numbers = _is_unambiguously_numeric(texts, len(set(numbers)))
    return [number if uses_numbers and number is not None else text for text, number in pairs]


def _is_unambiguously_numeric(numerals: list[str], number_count: int) -> bool:
    """Reject codes such as 0117, and versions such as 3.9 and 3.10; accept 2 together with 2.0."""
    fractions = [match for text in numerals if (match := _FRACTION.fullmatch(text))]
    is_fixed_point = len({len(match[1]) for match in fractions}) <= 1
    if any(map(is_code, numerals)) or (not is_fixed_point and any(m[2] for m in fractions)):
        return False
    return len({strip_zero_fraction(text) for text in numerals}) == number_count


def encode_labels(values: Sequence[Value]) -> tuple[Labels, Ints]:
    """Return the sorted domain of `values`, and the position of each value in it."""
    domain = set(values)
    if domain <= {0, 1}:
        domain = {0, 1}  # a constant Boolean column can still take the other value
    labels = tuple(sorted(domain, key=lambda value: (isinstance(value, str), value)))
    positions = {label: k for k, label in enumerate(labels)}
    return labels, np.array([positions[value] for value in values])


def discretise_cells(
    cells: list[Any], counts: Ints, bin_count: int, location: str
) -> tuple[Labels, Ints]:
    """Return quantile bins, labelled by minimum and maximum as in `18..34`, and each cell's bin."""
    check_integer(f"{location}: the bin count", bin_count, 2, MAX_DOMAIN_SIZE)
    numbers = []
    for cell in cells:
        if (number := parse_number(cell)) is None:
            text = format_cell(cell)[:40]
            raise FormatError(f"{location} cannot be binned: {text!r} is not a number like 1234.5")
        numbers.append(number)
    values, positions = encode_labels(numbers)
    value_counts = np.bincount(positions, counts, len(values))
    quantiles = (value_counts.cumsum() - value_counts / 2) / value_counts.sum()
    bin_ids = np.minimum(quantiles * bin_count // 1, bin_count - 1)
    _, starts, bin_by_position = np.unique(bin_ids, return_index=True, return_inverse=True)
    bounds = zip(starts, [*starts[1:] - 1, len(values) - 1], strict=True)
    labels = tuple(format_bin_label(values[first], values[last]) for first, last in bounds)
    return labels, bin_by_position[positions]


def find_spellings(
    labels: Labels, cells: list[Any], positions: Ints, counts: Ints
) -> tuple[str, ...]:
    """Return each label's most frequent spelling, or () if each is just `str(label)`."""
    by_frequency = (k for k in counts.argsort(kind="stable") if isinstance(cells[k], str))
    observed = {int(positions[k]): format_cell(cells[k]) for k in by_frequency}
    spellings = infer_spellings(labels, observed)
    return () if spellings == tuple(map(str, labels)) else spellings
