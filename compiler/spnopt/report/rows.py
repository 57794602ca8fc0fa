"""The rows and columns of the exported model, as arrays that the page renders on demand."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from padd.arrays import Floats, Ints
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.flow.program import FlowProgram
from spnopt.passes.model import Model
from spnopt.passes.rows import NO_SOURCE, RowKind, format_terms
from spnopt.passes.symbols import format_indicator

_MAX_OBJECTIVE_TERMS = 12
_COLUMN_DESCRIPTIONS = {  # by name, without its number
    "_log_probability": "the log-probability",
    "_g": "an entropy piece of a choice",
    "_m": "the overlap of a choice",
    "_v": "a log-value",
    "_u": "a message, divided by its upper bound",
    "_z": "a message times an indicator",  # a flow's arcs are described from its network
}


def encode_rows(model: Model, step_by_equation: Mapping[int, int]) -> dict[str, object]:
    """Return JSON-serialisable arrays. `step_by_equation` covers the steps that are listed."""
    rows, origins, variables = model.rows, model.origins, model.constraints.variables
    nodes = zip(origins.node.tolist(), origins.has_node.tolist(), strict=True)
    return {
        "relations": [rows.list_bounds(row) for row in range(len(rows))],
        "start": rows.start.tolist(),
        "column": rows.column.tolist(),
        "coefficient": round_numbers(rows.coefficient),
        "kind": rows.kind.tolist(),
        "kindDescriptions": [kind.description for kind in RowKind],
        "constraint": origins.constraint.tolist(),
        "diagram": origins.diagram.tolist(),
        "diagramNames": origins.diagram_names,
        "equation": origins.equation.tolist(),
        "step": [step_by_equation.get(index) for index in origins.equation.tolist()],
        "node": [node if has_node else None for node, has_node in nodes],
        "columnNames": rows.column_names,
        "columnDescriptions": _describe_columns(model),
        "columnVariable": variables.slot_variable.tolist(),
        "columnRow": _find_defining_rows(model).tolist(),
    }


def round_numbers(values: Floats) -> list[float]:
    """Round to six significant digits, which compress well. Integers stay exact."""
    distinct, indices = np.unique(values, return_inverse=True)
    rounded = [int(x) if x.is_integer() else float(f"{x:.6g}") for x in distinct.tolist()]
    return [rounded[index] for index in indices.tolist()]


def describe_objective(model: Model) -> list[tuple[str, str]]:
    """Return the objective, its conversion to a log-probability and its precision, with labels."""
    objective = model.objective
    linear, names = model.linear_objective, model.rows.column_names
    terms = [(a, names[column]) for column, a in linear.terms.items()]
    terms += [(linear.offset, "")] * bool(linear.offset)
    text = format_terms(terms[:_MAX_OBJECTIVE_TERMS])
    text += f" + ... ({len(terms):,} terms)" * (len(terms) > _MAX_OBJECTIVE_TERMS)
    root = format_terms([(objective.unit, names[objective.column])])
    formula = "objective" if linear.is_maximised and text == root else root
    formula = formula if objective.is_logarithmic else f"ln({formula})"
    if objective.log_scale:
        formula = f"{objective.log_scale:.9g} + {formula}"
    return [
        ("objective", f"{'maximise' if linear.is_maximised else 'minimise'} {text}"),
        ("formula", f"log-probability = {formula}"),
        ("precision", _describe_precision(objective)),
    ]


def _describe_precision(objective: EncodedObjective) -> str:
    direction = "above" if objective.is_lower_bound else "below"
    return f"{objective}; never {direction} the circuit's value"


def _describe_columns(model: Model) -> list[str]:
    variables = model.constraints.variables
    indicators = [format_indicator(variables, slot) for slot in range(variables.slot_count)]
    descriptions = [f"the indicator {indicator}" for indicator in indicators]
    for name, lower, upper in model.constraints.helpers:
        label = "an auxiliary integer" if name is None else f"the helper {name}"
        descriptions.append(f"{label}, from {lower} to {upper}")
    if model.flow is not None:
        descriptions += _describe_arcs(model.flow, indicators)
    names = model.rows.column_names[len(descriptions) :]
    return descriptions + [_COLUMN_DESCRIPTIONS.get(x.rstrip("0123456789"), "") for x in names]


def _describe_arcs(flow: FlowProgram, indicators: list[str]) -> list[str]:
    network, descriptions = flow.network, []
    slots, slot_start = network.slot.tolist(), network.slot_start.tolist()
    for vertex, (first, end) in enumerate(pairwise(network.start.tolist())):
        owner = "a leaf's value" if vertex < network.first_table else "a table's entry"
        for arc in range(first, end):
            label = " ".join(indicators[s] for s in slots[slot_start[arc] : slot_start[arc + 1]])
            is_latent = vertex >= network.first_latent
            target = f"a latent's value {arc - first}" if is_latent else f"{owner} {label}"
            descriptions.append(f"the flow through {target}")
    return descriptions


def _find_defining_rows(model: Model) -> Ints:
    """Per column of the lowering, the first row of a circuit node that has it with a plus sign."""
    rows, entry_row = model.rows, model.rows.entry_row
    is_defining = (rows.coefficient > 0) & model.origins.has_node[entry_row]
    is_defining &= rows.column >= model.constraints.column_count
    columns, entries = np.unique(rows.column[is_defining], return_index=True)
    defining_rows = np.full(rows.column_count, NO_SOURCE)
    defining_rows[columns] = entry_row[is_defining][entries]
    return defining_rows
