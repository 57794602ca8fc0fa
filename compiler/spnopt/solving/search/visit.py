"""A visit: one depth-first branch and bound on a region, up to a work limit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from inspect import isfunction

import numpy as np

from padd.arrays import Bools, Ints
from spnopt.circuit.sweeps import Tape
from spnopt.solving.search.branching import explore_tree
from spnopt.solving.search.dense.selection import NO_SWEEPER, DenseSweeper
from spnopt.solving.search.domains import Domains
from spnopt.solving.search.relaxation import Region
from spnopt.solving.search.state import VisitScalars, VisitState

_MAX_STACK_FLOATS = 4_000_000  # limits the memory of the per-depth arrays, and so a visit's depth


def visit_region(
    region: Region, log_incumbent: float, tolerance: float, mode: int, work_limit: int
) -> VisitResult:
    """Run `explore_tree` in `mode`, pruning nodes within `tolerance` of the incumbent."""
    relaxation, problem = region.relaxation, region.relaxation.problem
    value = log_incumbent - problem.log_scale
    cutoff = max(value + tolerance, relaxation.min_value)
    scalars = VisitScalars(value, cutoff, tolerance, explore_tree.scale_work_limit(work_limit))
    explore = explore_tree.select_implementation(relaxation.size)
    record = None if isfunction(explore) else scalars.to_record()
    state = _allocate_state(region, scalars if record is None else record)
    domains = Domains.allocate(problem.start, problem.rows, region.is_allowed)
    open_bound = explore(problem.rows, domains, state, mode)
    scalars = scalars if record is None else VisitScalars(*record.item())
    return VisitResult(scalars, region, state, domains.removed_at, open_bound)


def _allocate_state(region: Region, scalars: VisitScalars) -> VisitState:
    relaxation, (component_count, row_count) = region.relaxation, region.multipliers.shape
    variable_count, slot_count = relaxation.problem.variable_count, relaxation.problem.slot_count
    height = min(variable_count + 2, _MAX_STACK_FLOATS // (component_count * (row_count + 1)) + 3)
    layers = relaxation.dense
    state = VisitState(
        net=relaxation.net,
        dense=DenseSweeper.allocate(layers.program, slot_count) if layers else NO_SWEEPER,
        layout=relaxation.layout,
        scalars=scalars,
        incumbent=np.empty(variable_count, np.int64),
        bounds=np.empty((height, component_count)),
        multipliers=np.empty((height, component_count, row_count)),
        branch_variable=np.empty(height, np.int64),
        branch_slot=np.empty(height, np.int64),
        second_bound=np.empty(height),
        tape=Tape.allocate(relaxation.net),
        is_swept=np.empty(component_count, bool),
        inputs=np.empty(slot_count),
        marginals=np.empty(slot_count),
        mean_marginals=np.zeros(slot_count),
        bound_ratio=np.empty(slot_count),
        candidate=np.empty(variable_count, np.int64),
        active_rows=np.empty(row_count, np.int64),
        subgradient=np.zeros(row_count),
        trial=np.empty(row_count),
        lookahead_cells=np.empty(relaxation.layout.cell_count),
    )
    state.bounds[0], state.multipliers[0] = region.bounds, region.multipliers
    return state


@dataclass(eq=False)
class VisitResult:
    """The outcome of a visit. Its properties and methods use the base problem's scale and slots."""

    scalars: VisitScalars
    _region: Region
    _state: VisitState
    _removed_at: Ints
    _open_bound: float

    @property
    def is_finished(self) -> bool:
        return self._open_bound == -math.inf

    @property
    def improvement(self) -> tuple[float, Ints] | None:
        """The log-value and slots of a new incumbent."""
        problem, scalars = self._region.relaxation.problem, self.scalars
        value, slots = float(scalars.incumbent_value) + problem.log_scale, self._state.incumbent
        return (value, problem.to_base_slots(slots)) if scalars.is_improved else None

    @property
    def closed_bound(self) -> float:
        """A log-bound on all the nodes that the visit closed."""
        relaxation, pruned = self._region.relaxation, self.scalars.pruned_bound
        pruned = -math.inf if pruned <= relaxation.min_value else pruned
        return relaxation.problem.to_base_bound(max(pruned, self.scalars.incumbent_value))

    def iter_open_regions(self) -> Iterator[Region]:
        """Yield disjoint regions that cover the open nodes, the deepest last."""
        for depth in range(self.scalars.depth):
            is_allowed = self._removed_at > depth
            is_allowed[self._state.branch_slot[depth]] = False
            yield self._build_region(depth, is_allowed, self._state.second_bound[depth])
        depth = self.scalars.depth
        yield self._build_region(depth, self._removed_at > depth, self._open_bound)

    def merge_open_regions(self) -> Region:
        bound = self._state.second_bound[: self.scalars.depth].max(initial=self._open_bound)
        return self._build_region(0, self._removed_at > 0, bound)

    def _build_region(self, depth: int, is_allowed: Bools, bound: float) -> Region:
        relaxation, state = self._region.relaxation, self._state
        log_bound = min(relaxation.problem.to_base_bound(bound), self._region.log_bound)
        multipliers, bounds = state.multipliers[depth].copy(), state.bounds[depth].copy()
        return Region(relaxation, is_allowed, multipliers, bounds, log_bound)
