"""The mutable state of one visit: a depth-first branch and bound with limited work."""

from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from padd.arrays import Bools, Floats, Ints
from spnopt.circuit import CircuitArrays
from spnopt.circuit.sweeps import Tape
from spnopt.solving.search.dense.selection import DenseSweeper
from spnopt.solving.search.lookahead import LookaheadLayout


@dataclass(slots=True)
class VisitScalars:
    """The scalars that kernels update. Values and bounds are logarithms on the net's scale."""

    incumbent_value: float
    cutoff: float  # a node whose bound is at most this is pruned
    tolerance: float
    work_limit: int
    work: int = 0  # loop steps so far
    pruned_bound: float = -np.inf  # the maximum over the pruned nodes and values
    is_improved: bool = False
    depth: int = 0
    node_count: int = 0
    next_lookahead: int = 0  # the `node_count` at which lookahead resumes
    active_row_count: int = 0

    def to_record(self) -> Any:
        """Return a numpy record, which numba can mutate but plain Python accesses slowly."""
        return np.array(_get_field_values(self), _RECORD_TYPE)[()]


_FIELD_TYPES = np.dtype([(field.name, field.type) for field in fields(VisitScalars)], align=True)
_RECORD_TYPE = np.dtype((np.record, _FIELD_TYPES))  # has attributes in Python too, for a cache miss
_get_field_values = attrgetter(*(field.name for field in fields(VisitScalars)))


class VisitState(NamedTuple):
    net: CircuitArrays  # a flat mixture
    dense: DenseSweeper  # if present, it has the components, and `net` only confirms solutions
    layout: LookaheadLayout
    scalars: VisitScalars  # or its record, in compiled kernels
    incumbent: Ints  # per variable, its slot
    # One entry for each depth:
    bounds: Floats  # per component; a negligible one keeps its bound from an ancestor
    multipliers: Floats  # per component and row
    branch_variable: Ints
    branch_slot: Ints  # the first branch assigns this slot, and the second removes it
    second_bound: Floats  # of the second branch
    # Scratch:
    tape: Tape
    is_swept: Bools  # per component, whether `tape` holds its sweep for this node
    inputs: Floats
    marginals: Floats  # per slot, of the last component swept down
    mean_marginals: Floats  # per slot, over the last tuning of a bound with cases; else 0
    bound_ratio: Floats  # per slot, the bound if it is chosen, divided by the node's bound
    candidate: Ints  # per variable, the slot that rounding proposes
    active_rows: Ints  # the rows in the Lagrangian
    subgradient: Floats
    trial: Floats  # the multipliers at the current subgradient step
    lookahead_cells: Floats
