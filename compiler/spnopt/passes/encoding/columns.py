"""The side constraints' columns in a solver's model: portable names, and solution decoding."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np

from padd.arrays import Ints
from spnopt.constraints.linear import LinearConstraints

_MAX_NAME_LENGTH = 200  # before any prefix and suffix; file readers accept 255 characters
_INVALID_CHARACTERS = re.compile(r"[^A-Za-z0-9_]+")
# A leading underscore is reserved for generated columns. The rest parse as numbers or keywords.
_RESERVED_NAME = re.compile(
    r"[0-9_]|$|inf|nan|e([0-9]|$)|(m(in|ax)(imi[sz]e|imum)?|st|subject|such|to|that|bounds?|free"
    r"|gen(erals?)?|int(egers?)?|bin(ary|aries)?|semis?|sos[12]?|end|name|objsense|rows|columns"
    r"|rhs|ranges|endata|marker)$",
    re.IGNORECASE,
)


def decode_point(constraints: LinearConstraints, get_value: Callable[[int], int]) -> Ints:
    """Invert `encode_point`, for the solution whose column c is `get_value(c)`."""
    variables = constraints.variables
    values = np.array([get_value(c) for c in range(constraints.column_count)], np.int64)
    slots = np.flatnonzero(values[: variables.slot_count])
    positions, variable = np.zeros(len(variables), np.int64), variables.slot_variable[slots]
    positions[variable] = slots - variables.start[variable]
    return np.concatenate([positions, values[variables.slot_count :]])


def list_column_labels(constraints: LinearConstraints) -> list[str | None]:
    """Return each column's name before sanitising; None for an unnamed helper."""
    slots = [f"{x.name}_{value}" for x in constraints.variables for value in x.values]
    return [*slots, *(helper.name for helper in constraints.helpers)]


def build_column_names(constraints: LinearConstraints) -> list[str]:
    """Return a distinct, portable name for each column. A label that is portable is unchanged."""
    labels = list_column_labels(constraints)
    names = [f"_h{c}" if label is None else _to_portable(label) for c, label in enumerate(labels)]
    used_names: set[str] = set()
    suffixes: dict[str, int] = {}
    for c in sorted(range(len(names)), key=lambda c: names[c] != labels[c]):
        stem = names[c]
        while names[c] in used_names:
            suffixes[stem] = suffixes.get(stem, 1) + 1
            names[c] = f"{stem}__{suffixes[stem]}"
        used_names.add(names[c])
    return names


def _to_portable(label: str) -> str:
    unaccented = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
    name = _INVALID_CHARACTERS.sub("_", unaccented.replace("_-", "_m"))[:_MAX_NAME_LENGTH]
    return f"v_{name}" if _RESERVED_NAME.match(name) else name
