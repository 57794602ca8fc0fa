"""Coupling rows, which stop a choice's two sides from earning entropy at different assignments.

Partition a variable's values into those that the left side favours and the rest. At any
assignment, either all of the left flow is on the rest, or all of the right flow is on the former.
So the sum of those two flows is at least the smaller side's flow, and thus the choice's overlap.
"""

import math
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints, compute_segment_ids, gather_segments
from spnopt.passes.flow.choices import Choices
from spnopt.passes.flow.network import FlowNetwork

# The rows only tighten the relaxation, so these limits trade that against the model's size.
_MIN_CONTRAST = 0.5  # nats between the sides' log-odds, below which a row is rarely tight
_MAX_ENTRIES = 300_000
_MIN_MASS = 1e-9


class CouplingLimits(NamedTuple):
    rows_per_choice: int
    leaves_per_variable: int  # on average, under a latent whose choices are coupled


class Coupling(NamedTuple):
    choice: Ints  # per row
    entry_row: Ints
    entry_arc: Ints


def find_coupling(network: FlowNetwork, choices: Choices, limits: CouplingLimits) -> Coupling:
    """Return rows for the variables on which each choice's sides differ most."""
    variables = network.diagrams.variables
    side, vertex = _list_side_terminals(network, choices, limits.leaves_per_variable)
    arc_start, arc = gather_segments(network.start, vertex)
    entry_start, entries = gather_segments(network.slot_start, arc)
    side, arc = (a.repeat(np.diff(entry_start)) for a in (side.repeat(np.diff(arc_start)), arc))
    choice, is_right = np.divmod(side, 2)

    # A cell is a choice's slot, and a candidate row is a choice's variable.
    cells, cell = np.unique(
        choice * variables.slot_count + network.slot[entries], return_inverse=True
    )
    cell_choice, cell_slot = np.divmod(cells, variables.slot_count or 1)
    keys = cell_choice * len(variables) + variables.slot_variable[cell_slot]
    _, first_cell, cell_row = np.unique(keys, return_index=True, return_inverse=True)
    prior, log_ratio = _compute_prior_flows(network)[arc], np.zeros(len(cells))
    for index, sign in enumerate((1, -1)):
        mass = np.bincount(cell, prior * (is_right == index), len(cells))
        total = np.maximum(np.bincount(cell_row, mass)[cell_row], np.finfo(float).tiny)
        log_ratio += sign * np.log(mass / total + _MIN_MASS)
    contrast = np.maximum.reduceat(log_ratio, first_cell) - np.minimum.reduceat(
        log_ratio, first_cell
    )

    row_choice = cell_choice[first_cell]
    order = np.lexsort((-contrast, row_choice))
    rank = np.argsort(order) - row_choice.searchsorted(row_choice)
    is_selected = (rank < limits.rows_per_choice) & (contrast >= _MIN_CONTRAST)
    is_term = is_selected[cell_row[cell]] & ((log_ratio[cell] > 0) == is_right)
    entry_row = (is_selected.cumsum() - 1)[cell_row[cell[is_term]]]
    return Coupling(row_choice[is_selected], entry_row, arc[is_term])


def _list_side_terminals(
    network: FlowNetwork, choices: Choices, max_leaves: int
) -> tuple[Ints, Ints]:
    """Return pairs of a side, `2 * choice + is_right`, and a leaf or table that it reaches."""
    start, branches = network.start.tolist(), network.branches
    # Per vertex: its variables, and its leaves, counted once for each path.
    widths = np.diff(network.slot_start)[network.start[:-1]].tolist()
    leaf_counts: list[float] = widths.copy()
    entry_counts = np.diff(network.slot_start[network.start]).tolist()
    terminals = {vertex: {vertex} for vertex in range(network.first_latent)}
    arc_terminals: dict[int, set[int]] = {}
    remaining_entries = _MAX_ENTRIES
    for latent in network.latents:
        arcs = range(start[latent], start[latent + 1])
        widths[latent] = sum(map(widths.__getitem__, branches[arcs[0]]))
        children = [vertex for arc in arcs for vertex in branches[arc]]
        leaf_counts[latent] = sum(map(leaf_counts.__getitem__, children))
        entry_counts[latent] = min(sum(map(entry_counts.__getitem__, children)), _MAX_ENTRIES + 1)
        work = entry_counts[latent] * (len(arcs) - 1).bit_length()
        if leaf_counts[latent] > max_leaves * widths[latent] or work > remaining_entries:
            leaf_counts[latent] = math.inf
            continue
        remaining_entries -= work
        for arc in arcs:
            arc_terminals[arc] = set().union(*map(terminals.__getitem__, branches[arc]))
        terminals[latent] = set().union(*map(arc_terminals.__getitem__, arcs))
    sides: list[int] = []
    vertices: list[int] = []
    for choice in np.flatnonzero(np.isin(choices.latent, list(terminals))).tolist():
        first, middle, end = choices.bounds[choice].tolist()
        for is_right, side in enumerate((choices.arcs[first:middle], choices.arcs[middle:end])):
            reached = set().union(*map(arc_terminals.__getitem__, side.tolist()))
            sides += [2 * choice + is_right] * len(reached)
            vertices += sorted(reached)
    return np.array(sides, np.int64), np.array(vertices, np.int64)


def _compute_prior_flows(network: FlowNetwork) -> Floats:
    """Return each arc's flow when every variable is summed out."""
    start, flows = network.start.tolist(), [0.0] * network.vertex_count
    weights = np.exp(network.log_weight)
    for root in network.roots:
        flows[root] = 1.0
    weight_list = weights.tolist()
    for latent in reversed(network.latents):
        for arc in range(start[latent], start[latent + 1]):
            flow = flows[latent] * weight_list[arc]
            for vertex in network.branches[arc]:
                flows[vertex] += flow
    prior: Floats = weights * np.array(flows)[compute_segment_ids(network.start)]
    return prior
