"""The variables' domains at a search node, and activity-based propagation of the rows."""

from typing import NamedTuple

import numpy as np

from padd.arrays import Bools, Ints
from spnopt._support.jit import kernel
from spnopt.solving.search.rows import GroupedRows

NOT_REMOVED = 1 << 60  # greater than every depth
_INFINITY = 1 << 61  # greater than every coefficient


class Domains(NamedTuple):
    start: Ints  # per variable, its first slot
    removed_at: Ints  # per slot, the depth that removed it, -1 if before the root, or NOT_REMOVED
    size: Ints  # per variable
    group_min: Ints  # the minimum and maximum activity of each group, and of each row
    group_max: Ints
    row_min: Ints
    row_max: Ints
    pending: Ints  # a stack of rows to propagate
    pending_count: Ints  # one element, so that kernels can update it
    is_pending: Bools

    @classmethod
    def allocate(cls, start: Ints, rows: GroupedRows, is_allowed: Bools) -> Domains:
        """Return domains that `restore_domains` must initialise."""
        return cls(
            start=start,
            removed_at=np.where(is_allowed, NOT_REMOVED, -1),
            size=np.empty(len(start) - 1, np.int64),
            group_min=np.empty_like(rows.row),
            group_max=np.empty_like(rows.row),
            row_min=np.empty_like(rows.lower),
            row_max=np.empty_like(rows.lower),
            pending=np.empty_like(rows.lower),
            pending_count=np.empty(1, np.int64),
            is_pending=np.empty(len(rows.lower), bool),
        )


@kernel
def restore_domains(rows: GroupedRows, domains: Domains, depth: int) -> None:
    """Restore the values removed at `depth` or deeper, and mark every row as pending."""
    start, removed_at = domains.start, domains.removed_at
    for v in range(len(domains.size)):
        size = 0
        for s in range(start[v], start[v + 1]):
            if removed_at[s] >= depth:
                removed_at[s] = NOT_REMOVED
                size += 1
        domains.size[v] = size
    for r in range(len(rows.lower)):
        low = high = 0
        for g in range(rows.start[r], rows.start[r + 1]):
            _update_group(rows, domains, g)
            low += domains.group_min[g]
            high += domains.group_max[g]
        domains.row_min[r], domains.row_max[r] = low, high
        domains.pending[r], domains.is_pending[r] = r, True
    domains.pending_count[0] = len(rows.lower)


@kernel
def _update_group(rows: GroupedRows, domains: Domains, group: int) -> None:
    low, high, term_count = _INFINITY, -_INFINITY, 0
    for t in range(rows.term_start[group], rows.term_start[group + 1]):
        if domains.removed_at[rows.slot[t]] == NOT_REMOVED:
            low, high = min(low, rows.coefficient[t]), max(high, rows.coefficient[t])
            term_count += 1
    if term_count == 0 or term_count < domains.size[rows.variable[group]]:
        low, high = min(low, 0), max(high, 0)
    domains.group_min[group], domains.group_max[group] = low, high


@kernel
def can_be_violated(rows: GroupedRows, domains: Domains, row: int) -> bool:
    return bool(domains.row_max[row] > rows.upper[row] or domains.row_min[row] < rows.lower[row])


@kernel
def remove_slot(domains: Domains, variable: int, slot: int, depth: int) -> None:
    """Remove `slot` if it is in the domain. Call `update_activities` after the last removal."""
    if domains.removed_at[slot] == NOT_REMOVED:
        domains.removed_at[slot] = depth
        domains.size[variable] -= 1


@kernel
def update_activities(rows: GroupedRows, domains: Domains, variable: int) -> None:
    for i in range(rows.variable_start[variable], rows.variable_start[variable + 1]):
        g = rows.variable_groups[i]
        r, low, high = rows.row[g], domains.group_min[g], domains.group_max[g]
        _update_group(rows, domains, g)
        if low != domains.group_min[g] or high != domains.group_max[g]:
            domains.row_min[r] += domains.group_min[g] - low
            domains.row_max[r] += domains.group_max[g] - high
            if not domains.is_pending[r]:
                domains.pending[domains.pending_count[0]], domains.is_pending[r] = r, True
                domains.pending_count[0] += 1


@kernel
def assign_slot(rows: GroupedRows, domains: Domains, variable: int, slot: int, depth: int) -> None:
    for s in range(domains.start[variable], domains.start[variable + 1]):
        if s != slot:
            remove_slot(domains, variable, s, depth)
    update_activities(rows, domains, variable)


@kernel
def propagate_rows(rows: GroupedRows, domains: Domains, depth: int) -> bool:
    """Remove the values that would violate a pending row; return False on a conflict."""
    while domains.pending_count[0] > 0:
        domains.pending_count[0] -= 1
        r = domains.pending[domains.pending_count[0]]
        domains.is_pending[r] = False
        row_min, row_max = domains.row_min[r], domains.row_max[r]
        upper_slack, lower_slack = rows.upper[r] - row_min, row_max - rows.lower[r]
        if upper_slack < 0 or lower_slack < 0 or rows.lower[r] > rows.upper[r]:
            return False
        if min(upper_slack, lower_slack) >= min(rows.max_span[r], row_max - row_min):
            continue
        for g in range(rows.start[r], rows.start[r + 1]):
            low, high = domains.group_min[g], domains.group_max[g]
            if high - low <= min(upper_slack, lower_slack):
                continue
            v, t = rows.variable[g], rows.term_start[g]
            for s in range(domains.start[v], domains.start[v + 1]):
                coefficient = 0
                if t < rows.term_start[g + 1] and rows.slot[t] == s:
                    coefficient = rows.coefficient[t]
                    t += 1
                if coefficient - low > upper_slack or high - coefficient > lower_slack:
                    remove_slot(domains, v, s, depth)
            if domains.size[v] == 0:
                return False
            update_activities(rows, domains, v)
    return True
