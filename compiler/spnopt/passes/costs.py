"""Statistics of the passes, and the cost of each ordering heuristic."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from spnopt._support.deadline import Deadline, DeadlineExceeded
from spnopt.errors import BudgetError
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.eliminate import predict_term_count
from spnopt.passes.latent_order import to_order
from spnopt.passes.options import ORDERS
from spnopt.passes.paper import eliminate_along_path


class PassStats(NamedTuple):
    name: str
    sizes: dict[str, int]
    seconds: float | None  # None for an input circuit, which no pass produced


@dataclass(frozen=True, repr=False)
class Stats:
    """Each pass's output sizes and time. `stats["rows"]` is the last size with that name."""

    passes: tuple[PassStats, ...]

    @property
    def sizes(self) -> dict[str, int]:
        return {name: size for stage in self.passes for name, size in stage.sizes.items()}

    @property
    def seconds(self) -> float:
        return sum(stage.seconds or 0.0 for stage in self.passes)

    def __getitem__(self, name: str) -> int:
        return self.sizes[name]

    def __repr__(self) -> str:
        lines = []
        for name, sizes, seconds in self.passes:
            duration = "" if seconds is None else f"{seconds:.3f} s"
            counts = ", ".join(f"{label} {size:,}" for label, size in sizes.items())
            lines.append(f"{name:12}{duration:>9}  {counts}".rstrip())
        return "\n".join(lines)


class OrderCost(NamedTuple):
    """A heuristic's result. A size is None if computing it exceeded the budget or the timeout."""

    heuristic: str
    width: int | None
    path_width: int | None
    terms: int | None


def compare_orders(diagrams: Diagrams, budget: int, timeout: float) -> list[OrderCost]:
    costs = []
    for heuristic in ORDERS:
        deadline = Deadline.from_timeout(timeout)
        width = path_width = terms = None
        with suppress(DeadlineExceeded):
            order = to_order(diagrams, heuristic, deadline)
            if diagrams.is_paper_form:
                with suppress(BudgetError):
                    terms = len(eliminate_along_path(order, budget, deadline).slot)
            else:
                terms = predict_term_count(order, budget, deadline)
            width, path_width = order.width, order.decomposition.path_width
        costs.append(OrderCost(heuristic, width, path_width, terms))
    return costs
