"""The search's problem type, and its restriction to a subset of the slots."""

import math
from dataclasses import dataclass

import numpy as np

from padd import arrays
from padd.arrays import Bools, Ints, compute_offsets, compute_segment_ids, to_read_only
from spnopt.circuit import CircuitArrays
from spnopt.circuit.simplify import log_add, simplify_net
from spnopt.circuit.sweeps import BOUND, run_forward_pass
from spnopt.solving.search.rows import GroupedRows, create_empty_rows, group_rows


@dataclass(frozen=True, eq=False)
class Subproblem:
    """Maximise `exp(log_scale) * net` over finite variables, subject to `rows`.

    It restricts a *base* problem, whose value at the same feasible point is at least this one's
    and at most `exp(log_dropped)` more.
    """

    net: CircuitArrays
    log_scale: float
    start: Ints  # per variable, its first slot
    rows: GroupedRows
    base_slot: Ints  # per slot, its index in the base problem
    fixed_slots: Ints  # the base slots of the variables that were fixed and removed
    log_dropped: float = -math.inf

    @classmethod
    def create_base(
        cls, net: CircuitArrays, log_scale: float, start: Ints, rows: GroupedRows | None
    ) -> Subproblem:
        slots, rows = np.arange(start[-1]), rows or create_empty_rows(len(start) - 1)
        return cls(net, log_scale, to_read_only(start, np.int64), rows, slots, slots[:0])

    @property
    def variable_count(self) -> int:
        return len(self.start) - 1

    @property
    def slot_count(self) -> int:
        return len(self.base_slot)

    def to_base_slots(self, slots: Ints) -> Ints:
        """Return the base problem's slots, sorted, given one slot of each variable here."""
        return np.sort(np.concatenate([self.fixed_slots, self.base_slot[slots]]))

    def to_base_bound(self, net_bound: float) -> float:
        """Convert a log-bound on `net` to one on the base problem."""
        return log_add(float(net_bound) + self.log_scale, self.log_dropped)

    def evaluate(self, slots: Ints) -> float:
        inputs = np.full(self.slot_count, -np.inf)
        inputs[slots] = 0.0
        return self.log_scale + run_forward_pass(self.net, inputs, BOUND).root_value

    def restrict(
        self, is_allowed: Bools, net: CircuitArrays, log_dropped: float
    ) -> tuple[Subproblem, Ints]:
        """Return the problem over the allowed slots, and the indices of the rows that it keeps.

        `net` replaces `self.net`, and is at most `exp(log_dropped)` lower on the base scale.
        """
        slot_variable = compute_segment_ids(self.start)
        sizes = np.bincount(slot_variable[is_allowed], minlength=self.variable_count)
        is_fixed = is_allowed & (sizes == 1)[slot_variable]
        is_free = is_allowed & ~is_fixed
        new_slot = arrays.renumber_kept(is_free)
        start = to_read_only(compute_offsets(sizes[sizes > 1]), np.int64)
        net, log_factor, _ = simplify_net(net, np.where(is_allowed, 0.0, -np.inf), new_slot)
        if len(self.rows.lower):
            substituted = self.rows.to_sparse().substitute_columns(is_fixed, new_slot)
            rows, kept_rows = group_rows(start, substituted)
        else:
            rows, kept_rows = create_empty_rows(len(start) - 1), self.rows.lower
        fixed_slots = np.concatenate([self.fixed_slots, self.base_slot[is_fixed]])
        log_scale, dropped = self.log_scale + log_factor, log_add(log_dropped, self.log_dropped)
        base_slot = self.base_slot[is_free]
        return Subproblem(net, log_scale, start, rows, base_slot, fixed_slots, dropped), kept_rows
