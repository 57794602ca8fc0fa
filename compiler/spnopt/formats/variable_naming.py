"""Convert between spnopt's variable names and labels, and those of other formats."""

import re
from collections.abc import Sequence

from spnopt.circuit import Value, Variables


def compute_columns(variables: Variables) -> dict[str, int]:
    """Return each variable's column: k for xk if all names have that form, and else its index."""
    is_numbered = all(re.fullmatch(r"x(0|[1-9][0-9]{0,14})", name) for name in variables.names)
    return {name: int(name[1:]) if is_numbered else v for v, name in enumerate(variables.names)}


def parse_state_labels(names: Sequence[str]) -> tuple[Value, ...]:
    """Return integers if all state `names` are integer literals, so constraints can sum them."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names):
        return tuple(map(int, names))
    return tuple(names)
