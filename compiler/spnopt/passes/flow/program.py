"""The flow lowering's columns, rows and objective."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from padd.arrays import (
    Floats,
    Ints,
    compute_offsets,
    compute_segment_ids,
    gather_segments,
)
from spnopt._support.readonly import ReadOnly
from spnopt.constraints.objective import FLOAT_ERROR
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.flow.choices import Choices, allocate_pieces
from spnopt.passes.flow.coupling import CouplingLimits, find_coupling
from spnopt.passes.flow.network import FlowNetwork
from spnopt.passes.piecewise_linear import SLOPE_SCALE, build_pieces
from spnopt.passes.rows import RowKind, RowsBuilder

_DEFAULT_ERROR = 0.03  # nats, if the budget of pieces allows
_DEFAULT_MAX_PIECES = 24  # per choice; half as many columns, since entropy is symmetric


@dataclass(frozen=True, eq=False, repr=False)
class FlowProgram(ReadOnly):
    """At each assignment, no flow's value is above the circuit's log-value, and the best flow's is
    within `error` of it. An assignment of probability zero has no flow.

    A flow's value is `log_offset` plus each arc's and piece's flow times its cost. The arcs' costs
    are reduced, so at most 0: CP-SAT's propagation then starts from the max-product bound.
    """

    network: FlowNetwork
    choices: Choices
    error: float
    log_offset: float
    arc_cost: Floats
    piece_start: Ints  # by choice
    piece_share: Floats  # of the piece's flow that goes to the smaller side; at most 1/2
    piece_cost: Floats  # the entropy of that share

    @cached_property
    def log_floor(self) -> float:
        """A lower bound on the value of any flow, and so on every nonzero probability."""
        return self.log_offset - self.network.maximise_at_root(-self.arc_cost) - FLOAT_ERROR

    @cached_property
    def log_ceiling(self) -> float:
        """An upper bound on the circuit's log-values."""
        entropy = self.network.maximise_at_root(self.choices.depth) * math.log(2)
        return min(self.log_offset + entropy, self.network.diagrams.log_scale) + FLOAT_ERROR

    @property
    def sizes(self) -> dict[str, int]:
        network = self.network
        tables = network.first_latent - network.first_table
        return {"tables": tables, "choices": len(self.choices), "pieces": len(self.piece_share)}

    def add_rows(self, builder: RowsBuilder, limits: CouplingLimits) -> tuple[Ints, Floats]:
        """Add the flow to a model that starts with the slots. Return its columns and costs."""
        network, variables = self.network, self.network.diagrams.variables
        counts = np.diff(network.start[[0, network.first_table, network.first_latent, -1]])
        blocks = [builder.add_columns(x, n, 0, 1) for x, n in zip("ztf", counts, strict=True)]
        arcs = np.concatenate(blocks)

        # The other rows imply the row of each variable's first slot.
        is_linked = np.ones(variables.slot_count, bool)
        is_linked[variables.start[:-1]] = False
        slots, is_entry = np.flatnonzero(is_linked), is_linked[network.slot]
        rows = builder.add_rows(
            RowKind.INDICATOR, variables.slot_variable[slots], 0, 0, (-1, slots)
        )
        entry_arcs = arcs[compute_segment_ids(network.slot_start)[is_entry]]
        builder.add_entries(rows[slots.searchsorted(network.slot[is_entry])], entry_arcs, 1)

        is_root = np.bincount(np.array(network.roots, np.int64), minlength=network.vertex_count)
        rows = builder.add_rows(RowKind.CONSERVATION, network.component, is_root, is_root)
        builder.add_entries(rows[compute_segment_ids(network.start)], arcs, 1)
        arc, head = network.list_heads()
        builder.add_entries(rows[head], arcs[arc], -1)

        pieces = self._add_choices(builder, arcs, limits) if self.choices else arcs[:0]
        return np.append(arcs, pieces), np.append(self.arc_cost, self.piece_cost)

    def _add_choices(self, builder: RowsBuilder, arcs: Ints, limits: CouplingLimits) -> Ints:
        """Add pieces g with shares a, and an overlap m >= sum of a g. Return the columns g."""
        components = self.network.component[self.choices.latent]
        piece_choice = compute_segment_ids(self.piece_start)
        overlaps = builder.add_columns("m", len(components), 0, 0.5)
        pieces = builder.add_columns("g", len(piece_choice), 0, 1)
        totals = builder.add_rows(RowKind.PIECES, components, -np.inf, 0)
        builder.add_entries(totals[piece_choice], pieces, 1)
        rows = builder.add_rows(RowKind.OVERLAP, components, -np.inf, 0, (-1, overlaps))
        builder.add_entries(rows[piece_choice], pieces, self.piece_share)
        for side in (0, 1):
            choice, arc = self.choices.list_side_arcs(side)
            rows = builder.add_rows(RowKind.SIDE, components, -np.inf, 0, (1, overlaps))
            builder.add_entries(rows[choice], arcs[arc], -1)
            builder.add_entries(totals[choice], arcs[arc], -1)
        choice, entry_row, entry_arc = find_coupling(self.network, self.choices, limits)
        terms = 1, overlaps[choice]
        rows = builder.add_rows(RowKind.COUPLING, components[choice], -np.inf, 0, terms)
        builder.add_entries(rows[entry_row], arcs[entry_arc], -1)
        return pieces


def to_flow_program(
    diagrams: Diagrams, error: float = _DEFAULT_ERROR, max_pieces: int = _DEFAULT_MAX_PIECES
) -> FlowProgram:
    """Lower a nonzero circuit's diagrams, with the fewest pieces that reach `error` nats."""
    network = FlowNetwork.from_diagrams(diagrams)
    choices = Choices.from_network(network)
    piece_counts, error = allocate_pieces(network, choices, error, max_pieces)
    totals, maxima = network.maximise_over_trees(network.log_weight)
    log_offset = diagrams.log_scale + float(maxima[list(network.roots)].sum())
    arc_cost = totals - maxima.repeat(np.diff(network.start))

    counts, kind = np.unique(piece_counts[choices.latent], return_inverse=True)
    tangents = [_list_lower_half(count) for count in counts.tolist()]
    piece_start, indices = gather_segments(compute_offsets(list(map(len, tangents))), kind)
    share, cost = np.concatenate([np.zeros((0, 2)), *tangents])[indices].T
    return FlowProgram(network, choices, error, log_offset, arc_cost, piece_start, share, cost)


def _list_lower_half(piece_count: int) -> Floats:
    """Return a row with the share and the entropy of each tangent whose share is in (0, 1/2]."""
    pieces = build_pieces(piece_count, False)
    tangents = np.array([np.array(pieces.slopes) / SLOPE_SCALE, pieces.intercepts]).T
    return tangents[(tangents[:, 0] > 0) & (tangents[:, 0] <= 0.5)]
