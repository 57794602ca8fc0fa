"""The lowerings of an embedded circuit, each within its share of the requested error."""

from dataclasses import dataclass

from spnopt.errors import BudgetError
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.flow.program import FlowProgram, to_flow_program
from spnopt.passes.log_space import to_log_program
from spnopt.passes.piecewise_linear import (
    DEFAULT_MAX_PIECES,
    MAX_PIECES,
    MAX_TOTAL_PIECES,
    LinearisedProgram,
    linearise_within_budget,
)

_DEFAULT_ERROR = 0.01  # nats, if the budget of pieces allows


@dataclass(frozen=True)
class ErrorBudget:
    """A requested `error` is reached or else rejected. With None, the default is only a target."""

    error: float | None

    def lower_flow(self, diagrams: Diagrams, share: float) -> FlowProgram:
        return self._check(to_flow_program(diagrams, *self._get_limits(share)), share)

    def linearise(self, diagrams: Diagrams, share: float) -> LinearisedProgram:
        """Return the log-space program's lower bound."""
        program = to_log_program(diagrams)
        return self._check(linearise_within_budget(program, False, *self._get_limits(share)), share)

    def _get_limits(self, share: float) -> tuple[float, int]:
        if self.error is None:
            return _DEFAULT_ERROR * share, DEFAULT_MAX_PIECES
        return self.error * share, MAX_PIECES

    def _check[T: FlowProgram | LinearisedProgram](self, lowered: T, share: float) -> T:
        if self.error is not None and lowered.error > self.error * share:
            raise BudgetError(
                f"error={self.error:.2g} nats needs over {MAX_PIECES} pieces per sum or "
                f"{MAX_TOTAL_PIECES:,} in total; this circuit can reach {lowered.error / share:.3g}"
            )
        return lowered
