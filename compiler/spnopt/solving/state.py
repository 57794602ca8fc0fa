"""One solve in progress: its settings, incumbent and upper bound."""

import math
import os
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from padd.arrays import Ints
from spnopt._support.deadline import NO_DEADLINE, Deadline
from spnopt._support.validation import MAX_WORKERS, check_integer, check_number
from spnopt.circuit import Circuit
from spnopt.constraints.objective import Exact
from spnopt.errors import QueryError
from spnopt.passes.options import CompileOptions, OrderChoice
from spnopt.result import Infeasibility, Result, Status
from spnopt.solving.task import Task

MIN_GAP = 1e-9  # below this, rounding in the forward pass could decide a proof


def count_cores() -> int:
    return os.process_cpu_count() or 1


@dataclass(frozen=True)
class Settings:
    deadline: Deadline = NO_DEADLINE
    gap: float = 1e-6
    threads: int = field(default_factory=count_cores)
    seed: int = 0
    compile_options: CompileOptions = CompileOptions()  # noqa: RUF009  (it is immutable)
    progress: Callable[[float, float], None] | None = None  # receives the objective and its bound
    jobs: int = 1  # joblib workers for the search's open subtrees; -1 is all of them

    def __post_init__(self) -> None:
        check_number("gap", self.gap, MIN_GAP, sys.float_info.max)
        check_integer("threads", self.threads, 1, MAX_WORKERS)
        check_jobs(self.jobs)
        check_integer("seed", self.seed, 0, 2**31 - 1)
        # numpy's scalars pass the checks, but the solvers' parameters take only Python's.
        vars(self).update(gap=float(self.gap), threads=int(self.threads), seed=int(self.seed))
        if not (self.progress is None or callable(self.progress)):
            raise QueryError(f"progress must be a function or None, not {self.progress!r:.60}")

    @classmethod
    def from_options(
        cls,
        time_limit: float | None = None,
        threads: int | None = None,
        gap: float = 1e-6,
        seed: int = 0,
        formulation: str = "default",
        order: OrderChoice = None,
        progress: Callable[[float, float], None] | None = None,
        jobs: int = 1,
    ) -> Settings:
        """Validate the keyword options of `Problem.solve`, and start the time limit."""
        threads = count_cores() if threads is None else threads
        options = CompileOptions(formulation, order)
        return cls(start_deadline(time_limit), gap, threads, seed, options, progress, jobs)

    def limit_time(self, seconds: float) -> Settings:
        """Return the settings of a subproblem that takes at most `seconds`."""
        deadline = min(self.deadline, Deadline.from_timeout(seconds))
        return replace(self, deadline=deadline, progress=None)


def check_jobs(jobs: int) -> None:
    if jobs != -1:
        check_integer("jobs, unless it is -1 for every core,", jobs, 1, MAX_WORKERS)


def start_deadline(time_limit: float | None) -> Deadline:
    if time_limit is not None:
        check_number("time_limit", time_limit, 0)
    return Deadline.from_timeout(time_limit)


class BaseState(ABC):
    """Solvers report here, from any thread, so that stopping at any moment loses nothing.

    `value` and `bound` are in the units of the maximised objective.
    """

    def __init__(self, settings: Settings, floor: Exact, upper_bound: Exact) -> None:
        self.settings = settings
        self.route: list[str] = []
        self.interrupted = False
        self.infeasibility: Infeasibility | None = None
        self._best: tuple[Exact, Ints | None] = (floor, None)
        self._upper_bound = upper_bound
        self._started = time.monotonic()
        self._lock = threading.Lock()

    @property
    def value(self) -> Exact:
        return self._best[0]

    @property
    def incumbent(self) -> Ints | None:
        return self._best[1]

    @property
    def bound(self) -> Exact:
        return max(self._upper_bound, self.value)

    @property
    def is_solved(self) -> bool:
        """Whether the incumbent is proven optimal, or the task infeasible."""
        return self.is_dominated(self.bound)

    @property
    def status(self) -> Status:
        if self.incumbent is None:
            return Status.INFEASIBLE if self.is_solved else Status.UNKNOWN
        return Status.OPTIMAL if self.is_solved else Status.FEASIBLE

    @property
    def deadline(self) -> Deadline:
        return self.settings.deadline

    def is_dominated(self, bound: Exact) -> bool:
        """Whether nothing up to `bound` improves the incumbent by more than the gap."""
        return bool(bound == -math.inf or bound - self.value <= self.settings.gap)

    def update_upper_bound(self, bound: Exact) -> None:
        """Record that no feasible point is above both `bound` and the incumbent."""
        with self._lock:
            if not bound < self._upper_bound:
                return
            self._upper_bound = bound
        self.report_progress(self.value, self.bound)

    def report_progress(self, value: Exact, bound: Exact) -> None:
        if self.settings.progress is not None:
            self.settings.progress(float(value), float(bound))

    @abstractmethod
    def to_result(self) -> Result: ...

    def _update_incumbent(self, value: Exact, point: Ints) -> bool:
        with self._lock:
            if value <= self.value:
                return False
            self._best = (value, point.copy())
        self.report_progress(self.value, self.bound)
        return True

    def _build_result(
        self, circuit: Circuit, log_value: float, log_bound: float, helpers: dict[str, int]
    ) -> Result:
        """`log_value` and `helpers` are the incumbent's, if there is one."""
        result = Result(self.status, None, None, log_bound, infeasibility=self.infeasibility)
        if (point := self.incumbent) is not None:
            assignment = circuit.variables.to_assignment(point)
            result = Result(self.status, assignment, log_value, max(log_bound, log_value), helpers)
            result = replace(result, log_posterior=min(log_value - circuit.log_total, 0.0))
        seconds, route = time.monotonic() - self._started, tuple(dict.fromkeys(self.route))
        return replace(result, route=route, seconds=seconds, interrupted=self.interrupted)


class SolveState(BaseState):
    """A plain task's. Only points above `log_floor` count, and one at `log_target` solves it."""

    def __init__(
        self,
        task: Task,
        settings: Settings,
        log_floor: float = -math.inf,
        log_target: float = math.inf,
    ) -> None:
        super().__init__(settings, log_floor, task.circuit.log_total)
        self.task, self.log_target = task, log_target

    @property
    def log_value(self) -> float:
        """The incumbent's; without one, the floor."""
        return float(self.value)

    @property
    def log_bound(self) -> float:
        return float(self.bound)

    @property
    def is_solved(self) -> bool:
        return self.value >= self.log_target or self.is_dominated(self.bound)

    def submit_solution(self, point: Ints) -> bool:
        """Check and evaluate a point; keep it, and return True, if it improves the incumbent."""
        is_feasible = self.task.constraints.is_satisfied(point)
        return is_feasible and self._update_incumbent(self.task.evaluate(point), point)

    def create_child(self, task: Task) -> SolveState:
        """Return the state of another task, with the same settings but no progress callback."""
        return SolveState(task, replace(self.settings, progress=None))

    def to_result(self) -> Result:
        circuit, helpers, point = self.task.circuit, self.task.constraints.helpers, self.incumbent
        values = [] if point is None else point[len(circuit.variables) :].tolist()
        named = {x.name: n for x, n in zip(helpers, values, strict=False) if x.name is not None}
        return self._build_result(circuit, self.log_value, self.log_bound, named)
