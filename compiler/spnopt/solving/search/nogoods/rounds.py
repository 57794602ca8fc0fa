"""Iterative deepening on the objective: each round proves that nothing is above its target.

If a mixture is above a target, then some component is above its share of that target, for any
shares that sum to 1. So a round has independent jobs, each on one component.
"""

import math
from collections import deque

import numpy as np

from padd.arrays import Floats
from spnopt.solving.search.nogoods.analysis import NO_LITERAL
from spnopt.solving.search.nogoods.worker import Job

_NODE_GROWTH = 4.0  # the intended ratio of a round's nodes to the previous round's
_FIRST_STEP, _MIN_STEP, _MAX_STEP = 2.0, 0.5, 3.0  # nats between targets
_MAX_STEP_DIVISOR = 6  # a step may exceed `_MAX_STEP` up to this part of the remaining gap
_MIN_STEP_FACTOR, _MAX_STEP_FACTOR = 0.3, 1.5
_FINAL_STEPS = 1.5  # a round goes straight to an incumbent that is within this many steps
_SHARE_EXPONENT = 0.8  # a component's share grows with its nodes in the previous round
_MIN_SPLIT_NODES = 50  # a smaller job is not worth splitting for threads


class Rounds:
    """The jobs of the current round. Values are logarithms on the mixture's scale."""

    def __init__(self, log_weights: Floats, thread_count: int) -> None:
        self._log_weights, self._thread_count = log_weights, thread_count
        self._jobs = [Job(component) for component in range(len(log_weights))]
        self._queue: deque[Job] = deque()
        self._open_count, self._previous_total, self._step = 0, 0, _FIRST_STEP
        self._target, self._offsets = math.inf, -log_weights

    def start_round(self, floor: float, upper_bound: float) -> None:
        """Queue the jobs for a lower target, which is at least `floor`."""
        components = [job.component for job in self._jobs]
        node_counts = np.bincount(components, [job.node_count for job in self._jobs]).clip(1)
        total, start = int(node_counts.sum()), min(self._target, upper_bound)
        if self._previous_total:
            growth = math.log(max(total / self._previous_total, 1.01), _NODE_GROWTH)
            self._step *= min(max(1 / growth, _MIN_STEP_FACTOR), _MAX_STEP_FACTOR)
        max_step = max(_MAX_STEP, (start - floor) / _MAX_STEP_DIVISOR)
        self._previous_total, self._step = total, min(max(self._step, _MIN_STEP), max_step)
        self._target = floor if start - floor <= _FINAL_STEPS * self._step else start - self._step
        shares = node_counts**_SHARE_EXPONENT
        self._offsets = np.log(shares / shares.sum()) - self._log_weights
        if self._thread_count > 1:
            self._split_jobs(max(total // (2 * self._thread_count), _MIN_SPLIT_NODES))
        self._queue.extend(sorted(self._jobs, key=lambda job: -job.node_count))
        self._open_count = len(self._jobs)

    def take_job(self) -> Job | None:
        return self._queue.popleft() if self._queue else None

    def finish_job(self) -> bool:
        """Return whether that was the round's last job."""
        self._open_count -= 1
        return self._open_count == 0

    def get_target(self, floor: float) -> float:
        return max(self._target, floor)

    def get_cutoff(self, job: Job, floor: float) -> float:
        """Return the job's share of the target, divided by its component's weight."""
        return self.get_target(floor) + float(self._offsets[job.component])

    def _split_jobs(self, max_node_count: int) -> None:
        jobs = []
        for job in self._jobs:
            is_split = job.node_count > max_node_count and job.root_decision != NO_LITERAL
            jobs += job.split_cube() if is_split else [job]
        self._jobs = jobs
