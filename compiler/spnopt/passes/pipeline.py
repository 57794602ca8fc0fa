"""The passes in sequence: diagrams, order, elimination, and the choice of a lowering."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from spnopt._support.deadline import NO_DEADLINE, Deadline
from spnopt.circuit import Circuit
from spnopt.errors import BudgetError
from spnopt.passes.binarise import binarise_circuit
from spnopt.passes.diagrams import Diagrams, to_diagrams
from spnopt.passes.eliminate import eliminate_latents, predict_term_count
from spnopt.passes.flow.program import FlowProgram, to_flow_program
from spnopt.passes.latent_order import Order, count_unshared_terms, to_order
from spnopt.passes.log_space import LogProgram, to_log_program
from spnopt.passes.options import FLOW, LOG_SPACE, MCCORMICK, CompileOptions
from spnopt.passes.paper import check_diagram_size, eliminate_along_path
from spnopt.passes.program import BilinearProgram

# Term prediction is skipped if, even without shared steps, the program is at most this many times
# the size of the diagrams: no order could then save much.
_MAX_UNPREDICTED_GROWTH = 2


@dataclass(eq=False)
class Pipeline:
    """Compiles a conditioned circuit. Each pass runs when its output is first read.

    Given the unconditioned `source` and its `evidence`, the paper's formulation keeps the sums
    over one variable that conditioning folds into leaves.
    """

    circuit: Circuit
    options: CompileOptions
    deadline: Deadline = NO_DEADLINE
    source: Circuit | None = None
    evidence: Mapping[str, object] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # by pass

    def lower(self) -> FlowProgram | BilinearProgram | LogProgram:
        """Return the program of the lowering that the options select for an open model."""
        if self.options.lowering == LOG_SPACE:
            return self.log_program
        is_bilinear = self.options.lowering == MCCORMICK or self.options.is_paper_form
        return self.program if is_bilinear else self.flow

    def lower_for_proof(self, is_in_range: bool, log_floor: float) -> BilinearProgram | LogProgram:
        """Return a program that never underestimates, and is exact from `log_floor` up.

        That is the bilinear program if the solver's arithmetic resolves the optimum in it
        (`is_in_range`), unless the default formulation exceeds `budget`.
        """
        try:
            if is_in_range:
                return self.program
        except BudgetError:
            if self.options.is_paper_form:
                raise
        return to_log_program(self.diagrams, log_floor)

    @cached_property
    def flow(self) -> FlowProgram:
        diagrams = self.diagrams
        with self.time_pass(FLOW):
            return to_flow_program(diagrams)

    @cached_property
    def log_program(self) -> LogProgram:
        diagrams = self.diagrams
        with self.time_pass(LOG_SPACE):
            return to_log_program(diagrams)

    @cached_property
    def diagrams(self) -> Diagrams:
        with self.time_pass("diagrams"):
            if self.options.is_paper_form and self.source is not None:
                binary = binarise_circuit(self.source, self.circuit.variables, self.evidence)
                return to_diagrams(binary, is_paper_form=True)
            circuit = self.circuit.simplified
            if not self.options.is_paper_form or circuit.log_scale == -math.inf:
                return to_diagrams(circuit)
            binary = binarise_circuit(circuit, circuit.variables, {})
            return to_diagrams(replace(binary, log_scale=circuit.log_scale), is_paper_form=True)

    @cached_property
    def order(self) -> Order:
        diagrams = self.diagrams
        with self.time_pass("order"):
            return choose_order(diagrams, self.options, self.deadline)

    @cached_property
    def program(self) -> BilinearProgram:
        """Equal to the circuit at every assignment. Raises `BudgetError` above `budget` terms."""
        order = self.order
        with self.time_pass("eliminate"):
            if order.diagrams.is_paper_form:
                return eliminate_along_path(order, self.options.budget, self.deadline)
            return eliminate_latents(order, self.deadline)

    @contextmanager
    def time_pass(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] = time.perf_counter() - started


def choose_order(diagrams: Diagrams, options: CompileOptions, deadline: Deadline) -> Order:
    """Return `options.order`, or else the order with the fewest predicted terms."""
    choice, budget = options.order, options.budget
    if diagrams.is_paper_form:
        check_diagram_size(diagrams, budget)
        return to_order(diagrams, choice, deadline)
    orders = [to_order(diagrams, choice, deadline)]
    max_term_count = sum(map(count_unshared_terms(diagrams).__getitem__, diagrams.roots))
    if max_term_count <= min(budget, _MAX_UNPREDICTED_GROWTH * len(diagrams.factor)):
        return orders[0]
    if choice is None:
        alternative = to_order(diagrams, "largest", deadline)
        orders += [alternative] * (alternative.branches != orders[0].branches)
    counts = {order: n for order in orders if (n := predict_term_count(order, budget, deadline))}
    best = min(counts, key=counts.__getitem__, default=None)
    if best is None or counts[best] > budget:
        size = f"over {budget:,}" if best is None else f"{counts[best]:,}"
        raise BudgetError(
            f"the McCormick form would have {size} terms, which exceeds the budget of {budget:,}"
        )
    return best
