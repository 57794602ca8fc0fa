"""Diagnostics for a training table: unsuitable columns, likely typos, and missing cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from padd.arrays import Ints
from spnopt._support.formatting import format_list
from spnopt.circuit import Value, Variables
from spnopt.learning.data_matrix import DataMatrix
from spnopt.tables import MISSING
from spnopt.tables.cells import BOOLEANS, is_code, parse_number

MAX_DOMAIN_SIZE = 1000

# A column with more distinct values is probably a measurement or an identifier, and so is one
# with at least `_MIN_IDENTIFIER_COUNT` values if more than `_MAX_DISTINCT_RATIO` are distinct.
_MAX_CATEGORY_COUNTS = {"fractions": 20, "integers": 50, "text": 200}
_MIN_IDENTIFIER_COUNT, _MAX_DISTINCT_RATIO = 10, 0.8
_MAX_SERIAL_RANGE = 1.25  # times the row count: serial numbers have few gaps
_COMMA_NUMBER = re.compile(r"[+-]?\d[\d.]*,[\d,.]+")


def diagnose_domain(labels: Sequence[Value], row_count: int, is_categorical: bool) -> str | None:
    """Return why a column is unsuitable as a variable, and the remedy; None if it is suitable."""
    size = len(labels)
    if is_categorical:
        return f"exceeds the limit of {MAX_DOMAIN_SIZE:,}" if size > MAX_DOMAIN_SIZE else None
    parsed = (parse_number(label) for label in labels if not is_code(str(label)))
    numbers = sorted(number for number in parsed if number is not None)
    has_commas = 2 * sum(bool(_COMMA_NUMBER.fullmatch(str(x))) for x in labels) > size
    kind = "text" if 2 * len(numbers) < size else "integers"
    if has_commas or (kind == "integers" and float in map(type, numbers)):
        kind = "fractions"
    is_mostly_distinct = size >= _MIN_IDENTIFIER_COUNT and size > _MAX_DISTINCT_RATIO * row_count
    if not is_mostly_distinct and size <= _MAX_CATEGORY_COUNTS[kind]:
        return None
    if has_commas:
        return "looks continuous: give it bins, or ignore it"
    is_serial = kind == "integers" and numbers[-1] - numbers[0] < _MAX_SERIAL_RANGE * row_count
    if kind == "text" or (is_mostly_distinct and is_serial):
        return "looks like an identifier: ignore it, or declare it categorical"
    return "looks continuous: give it bins, ignore it, or declare it categorical"


def diagnose_labels(labels: Sequence[Value], counts: Ints) -> str | None:
    """Return a warning about a label that may be a typo, or come from a row of totals or units."""
    keys = list(map(_normalise_label, labels))
    modal_key, variant_count = Counter(keys).most_common(1)[0]
    if variant_count > 1:
        variants = [repr(x) for x, key in zip(labels, keys, strict=True) if key == modal_key]
        return f"has the labels {' and '.join(variants[:3])}, which are kept distinct"
    textual = [k for k, label in enumerate(labels) if parse_number(label) is None]
    if textual and 2 * counts[textual].sum() < counts.sum():
        return f"has {labels[textual[0]]!r:.40} among its numbers, which is kept as a label"
    rare = np.flatnonzero(counts < 3)  # a singleton is suspect only if no other label is rare
    if len(rare) == 1 and rare[0] in textual and counts[rare[0]] == 1 < len(labels):
        return f"has {labels[rare[0]]!r:.40} in one row only, which is kept as a label"
    return None


def _normalise_label(label: Value) -> object:
    text = unicodedata.normalize("NFKC", str(label)).casefold().rstrip(". ")
    return BOOLEANS.get(text, text) if (number := parse_number(text)) is None else number


def describe_missing_cells(data: DataMatrix, variables: Variables) -> list[str]:
    is_missing = data.cells == MISSING
    names = [variables[int(v)].name for v in np.flatnonzero(is_missing.any(axis=0))]
    if not names:
        return []
    rows = f"{is_missing.any(axis=1).sum():,} of {len(data):,} rows"
    return [f"{rows} have missing cells (in {format_list(names, 5)}); their other cells are used"]
