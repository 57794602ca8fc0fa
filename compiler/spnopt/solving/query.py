"""The steps that every public `solve` shares: timing, and evaluation on the original circuit."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from spnopt.circuit import Circuit
from spnopt.result import Result
from spnopt.solving.dispatch import solve_task
from spnopt.solving.state import Settings
from spnopt.solving.task import Task


class QuerySource(NamedTuple):
    """What a task's circuit was conditioned from. A circuit with a replaced diagram has none."""

    circuit: Circuit | None
    evidence: Mapping[str, object]

    def solve_task(self, task: Task, solver: str, settings: Settings, started: float) -> Result:
        return self.finish_result(solve_task(task, solver, settings).to_result(), started)

    def finish_result(self, result: Result, started: float) -> Result:
        """Evaluate the result, and set the seconds since `started`, on `time.monotonic()`."""
        return replace(self.evaluate_result(result), seconds=time.monotonic() - started)

    def evaluate_result(self, result: Result) -> Result:
        """Evaluate the assignment on the original circuit, and shift the bound to keep the gap."""
        if self.circuit is None or result.assignment is None or result.log_probability is None:
            return result
        inputs = self.circuit.variables.encode_evidence({**self.evidence, **result.assignment})
        if not self.evidence.keys().isdisjoint(result.assignment):  # queried with likelihoods
            queried = {x: self.evidence[x] for x in result.assignment if x in self.evidence}
            inputs += self.circuit.variables.encode_evidence(queried)
        value = float(self.circuit.simplified.evaluate_inputs(inputs)) - self.circuit.log_total
        gap = result.log_bound - result.log_probability
        bound = value + gap
        while bound - value > gap:
            bound = math.nextafter(bound, value)
        return replace(result, log_probability=value, log_bound=bound)
