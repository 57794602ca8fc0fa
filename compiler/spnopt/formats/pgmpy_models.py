"""pgmpy's discrete Bayesian networks, Markov networks, factor graphs and junction trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spnopt.circuit import Circuit, Value, Variable
from spnopt.errors import FormatError
from spnopt.formats.variable_naming import parse_state_labels
from spnopt.graphical.factors import Factor, import_factors, normalise_rows


def to_circuit(model: Any) -> Circuit:
    """Return the product of the model's tables. A node numbered 3 is named `x3`."""
    tables = getattr(model, "cpds", None) or getattr(model, "factors", None)
    if not tables:
        raise FormatError("it has no tables yet: add CPDs or factors, or fit it first")
    if not all(hasattr(table, "state_names") for table in tables):
        raise FormatError("only models with discrete tables can be converted")
    try:
        model.check_model()
    except ValueError as error:
        raise FormatError(" ".join(str(error).split())) from None

    states: dict[Any, list[Any]] = {}
    for table in tables:
        for node in table.variables:
            states.setdefault(node, list(table.state_names[node]))
    nodes = list(dict.fromkeys([*(node for node in model.nodes if node in states), *states]))
    index = {node: v for v, node in enumerate(nodes)}
    factors = []
    for table in tables:
        scope, values = [index[node] for node in table.variables], _align_table(table, states)
        if hasattr(table, "variable"):  # a CPD, whose first axis is the child's
            scope, values = scope[::-1], normalise_rows(values.T)
        factors.append(Factor.from_table(scope, values))
    variables = [Variable(_format_name(node), _convert_states(states[node])) for node in nodes]
    return import_factors(variables, factors)


def _align_table(table: Any, states: dict[Any, list[Any]]) -> Any:
    """Return the table with each axis in the order of `states`, which factors need not share."""
    values = np.asarray(table.values, dtype=np.float64)
    if not (np.isfinite(values) & (values >= 0)).all():
        scope = ", ".join(map(str, table.variables))
        raise FormatError(f"the table over {scope} has a negative, infinite or NaN entry")
    for axis, node in enumerate(table.variables):
        positions = {state: k for k, state in enumerate(table.state_names[node])}
        if positions.keys() != set(states[node]):
            raise FormatError(f"two tables give {node} different state names")
        values = values.take([positions[state] for state in states[node]], axis)
    return values


def _format_name(node: object) -> str:
    return f"x{node}" if isinstance(node, int | np.integer) else str(node)


def _convert_states(states: Sequence[Any]) -> tuple[Value, ...]:
    values = [state.item() if isinstance(state, np.generic) else state for state in states]
    if all(isinstance(state, int | float) for state in values):
        return tuple(int(state) if float(state).is_integer() else state for state in values)
    return parse_state_labels(list(map(str, values)))
