"""The numeric values of labels, for arithmetic and for comparing labels across variables."""

import math
from fractions import Fraction
from functools import lru_cache

from spnopt.circuit.variables import NUMERAL, Value
from spnopt.constraints.expressions import Number, to_exact


def parse_numeric_label(label: object) -> object:
    """Return `label` as an exact number if it is a finite number or a numeral, else unchanged."""
    if isinstance(label, str):
        return to_exact(Fraction(label)) if NUMERAL.fullmatch(label) else label
    return label if isinstance(label, float) and not math.isfinite(label) else to_exact(label)


def make_label_keys(labels: tuple[Value, ...]) -> list[object]:
    """Parse each label. If two then collide, as 3.1 and 3.10 do, zero-padded ones stay strings."""
    keys = list(map(parse_numeric_label, labels))
    if len(set(keys)) == len(keys):
        return keys
    is_padded = [isinstance(x, str) and "." in x and x.endswith("0") for x in labels]
    return [labels[k] if is_padded[k] else key for k, key in enumerate(keys)]


@lru_cache(maxsize=1024)
def parse_numeric_domain(labels: tuple[Value, ...]) -> tuple[Number, ...] | None:
    """Return the labels as numbers, or None if any of them is not numeric."""
    numbers = tuple(x for x in make_label_keys(labels) if isinstance(x, int | Fraction))
    return numbers if len(numbers) == len(labels) else None
