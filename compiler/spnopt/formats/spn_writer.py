"""Write the pyspn dialect of .spn: indicators, linear weights, and the root last as node 0."""

import math

import numpy as np

from spnopt.circuit import LEAF, PRODUCT, Circuit, Variables
from spnopt.errors import FormatError
from spnopt.formats.variable_naming import compute_columns

_MAX_LOG_WEIGHT = 700.0  # up to this magnitude, exp(log_weight) is a float with full precision
_MAX_CHAIN_LENGTH = 100  # bounds the one-child sums that are written for one weight


def to_text(circuit: Circuit) -> str:
    variables = circuit.variables
    for variable in variables:
        if variable.densities:
            raise FormatError(f"{variable.name} is continuous, which .spn cannot store: use .json")
    if len(variables) == 0:
        raise FormatError("a .spn file needs a variable: use .json")
    if not np.diff(circuit.net.start).all():
        circuit = circuit.simplified  # the format has no constants
    columns = compute_columns(variables)
    # Each entry is a keyword and the text after the id. Slot s is node s + 1.
    nodes = [
        ("indicator", f"{columns[x.name]} {k}") for x in variables for k in range(len(x.values))
    ]
    kinds, start, child, log_weight = (array.tolist() for array in circuit.net)
    node_ids: list[int] = []
    for kind, begin, end in zip(kinds, start, start[1:], strict=False):
        children = [c + 1 if kind == LEAF else node_ids[c] for c in child[begin:end]]
        if kind == LEAF and log_weight[begin:end] == [0.0]:
            node_ids.append(children[0])
            continue
        if kind == PRODUCT:
            nodes.append(("*", " ".join(map(str, children))))
        else:
            terms = zip(children, log_weight[begin:end], strict=True)
            nodes.append(("+", " ".join([_format_term(nodes, *term) for term in terms])))
        node_ids.append(len(nodes))
    if circuit.log_scale != 0 or nodes[-1][0] == "indicator":
        nodes.append(("+", _format_term(nodes, node_ids[-1], circuit.log_scale)))
    lines = [f"{kind} {n % len(nodes)} {rest}\n" for n, (kind, rest) in enumerate(nodes, 1)]
    return "".join([*format_legend(variables), *lines])


def format_legend(variables: Variables) -> list[str]:
    """Return a comment for each variable whose name or labels the format cannot store."""
    comments = []
    for x, column in zip(variables, compute_columns(variables).values(), strict=True):
        if x.name != f"x{column}" or x.values != tuple(range(len(x.values))):
            labels = ", ".join(f"{k} for {str(label)!r}" for k, label in enumerate(x.values))
            comments.append(f"# x{column} is {x.name!r}, with {labels}\n")
    return comments


def _format_term(nodes: list[tuple[str, str]], child: int, log_weight: float) -> str:
    """Return a child and its weight. A weight outside a float's range becomes a chain of sums."""
    if log_weight == -math.inf:
        return f"{child} 0.0"
    if abs(log_weight) > _MAX_LOG_WEIGHT * _MAX_CHAIN_LENGTH:
        raise FormatError(f"a weight of exp({log_weight:.6g}) does not fit in .spn: use .json")
    chain_length = max(1, math.ceil(abs(log_weight) / _MAX_LOG_WEIGHT))
    weight = math.exp(log_weight / chain_length)
    for _ in range(chain_length - 1):
        nodes.append(("+", f"{child} {weight!r}"))
        child = len(nodes)
    return f"{child} {weight!r}"
