"""One thread's conflict-driven search, which takes jobs in turn and keeps the rows' nogoods."""

from dataclasses import dataclass, field

import numpy as np

from padd.arrays import Floats, Ints, compute_segment_ids
from spnopt.circuit import CircuitArrays
from spnopt.solving.search.dense.selection import NO_SWEEPER, DenseSweeper
from spnopt.solving.search.nogoods.analysis import NO_LITERAL
from spnopt.solving.search.nogoods.cdcl import CLAUSES_FULL, EXHAUSTED, run_search
from spnopt.solving.search.nogoods.clauses import Clauses, keep_clauses
from spnopt.solving.search.nogoods.dual import NO_TREE, Dual
from spnopt.solving.search.nogoods.formula import Formula
from spnopt.solving.search.nogoods.trail import Trail, backtrack_trail

_FIRST_CLAUSE_LIMIT, _CLAUSE_LIMIT_STEP = 2000, 300  # the growth guarantees termination
_LITERALS_PER_CLAUSE = 100  # allocated; with longer clauses, deletion comes sooner
MIXTURE = -1  # as a job's component, the sum of them all


@dataclass(eq=False)
class Job:
    """Visit each feasible assignment in `cube` at which `component` is above a cutoff."""

    component: int
    cube: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # true literals
    # From the latest run:
    multipliers: Floats | float = 0.0  # at the root
    root_decision: int = NO_LITERAL
    node_count: int = 0

    def split_cube(self) -> list[Job]:
        """Return two jobs that partition this one at its root decision."""
        node_count = self.node_count // 2
        cubes = [np.append(self.cube, self.root_decision ^ sign) for sign in range(2)]
        return [
            Job(self.component, cube, self.multipliers, node_count=node_count) for cube in cubes
        ]


class Worker:
    def __init__(
        self,
        formula: Formula,
        net: CircuitArrays,
        query_slot_count: int,
        dense: DenseSweeper = NO_SWEEPER,
    ) -> None:
        self._formula, self._job = formula, Job(0)
        self._trail = Trail.allocate(formula)
        self._dual = Dual.allocate(formula, net, dense)
        self._dual.scalars.query_slot_count = query_slot_count
        self._clauses = self._allocate_clauses(_FIRST_CLAUSE_LIMIT)
        self.counters = self._trail.scalars

    @property
    def job(self) -> Job:
        return self._job

    @property
    def improvement(self) -> tuple[float, Ints] | None:
        """The value and slots of a solution above `incumbent_value` from the last `advance`."""
        if not self._dual.scalars.is_improved:
            return None
        return float(self._dual.scalars.incumbent_value), np.flatnonzero(self._dual.inputs == 0)

    @property
    def work(self) -> int:
        return int(self.counters.work)

    def start_job(self, job: Job) -> None:
        """Forget all that depends on the previous job, which is what contains the selector."""
        trail, clauses, dual = self._trail, self._clauses, self._dual
        self._backtrack_to_root()
        start = clauses.start[: trail.scalars.clause_count + 1]
        is_kept = np.ones(len(start) - 1, bool)
        is_selector = clauses.literal[: start[-1]] == trail.scalars.selector ^ 1
        is_kept[compute_segment_ids(start)[is_selector]] = False
        keep_clauses(clauses, np.flatnonzero(is_kept), clauses, trail)
        self._job, job.node_count, trail.scalars.root_decision = job, 0, NO_LITERAL
        is_dense = dual.dense.address and job.component != MIXTURE
        dual.scalars.tree, k = (job.component, 0) if is_dense else (NO_TREE, job.component)
        roots = dual.net.child[dual.net.start[-2] :]
        dual.scalars.first_node = roots[k - 1] + 1 if k > 0 else 0
        dual.scalars.root = dual.net.nodes - 1 if k == MIXTURE else roots[k]
        dual.multipliers[0] = job.multipliers

    def advance(self, cutoff: float, target: float, incumbent_value: float, work: int) -> bool:
        """Run about `work` loop steps; return whether the job is finished.

        A node is pruned if the unweighted component is at most `cutoff`, or the mixture at most
        `target`. The job's nogoods depend on both, so neither may decrease during it.
        """
        trail, dual, job = self._trail, self._dual, self._job
        dual.scalars.cutoff, dual.scalars.target = cutoff, target
        dual.scalars.incumbent_value = incumbent_value
        dual.scalars.is_improved, previous_count = 0, trail.scalars.node_count
        work_limit = self.work + max(run_search.scale_work_limit(work), 1)
        search = run_search.select_implementation(0)
        status = search(self._formula, trail, self._clauses, dual, job.cube, work_limit)
        job.node_count += int(trail.scalars.node_count - previous_count)
        if status == CLAUSES_FULL:
            self._reduce_clauses()
        elif status == EXHAUSTED:
            job.multipliers = dual.multipliers[min(dual.scalars.tuned_level, 1)].copy()
            job.root_decision = int(trail.scalars.root_decision)
        return status == EXHAUSTED

    def _backtrack_to_root(self) -> None:
        backtrack_trail.select_implementation(0)(self._formula, self._trail, 0)
        self._dual.scalars.tuned_level = 0

    def _reduce_clauses(self) -> None:
        """Keep the half of the clauses that span the fewest levels, preferring recent ones."""
        scalars, previous = self._trail.scalars, self._clauses
        self._dual.multipliers[0] = self._dual.multipliers[min(self._dual.scalars.tuned_level, 1)]
        self._backtrack_to_root()
        count = int(scalars.clause_count)
        order = np.lexsort((-np.arange(count), previous.level_count[:count]))
        self._clauses = self._allocate_clauses(int(scalars.clause_limit) + _CLAUSE_LIMIT_STEP)
        keep_clauses(previous, np.sort(order[: count // 2]), self._clauses, self._trail)

    def _allocate_clauses(self, limit: int) -> Clauses:
        self._trail.scalars.clause_limit = limit
        literal_capacity = _LITERALS_PER_CLAUSE * limit + len(self._trail.learned)
        return Clauses.allocate(self._trail, limit, literal_capacity)
