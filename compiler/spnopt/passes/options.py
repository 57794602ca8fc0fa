"""The compiler's options, validated once for `compile`, `solve` and the command line."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from spnopt._support.validation import check_choice, check_number
from spnopt.errors import QueryError

FORMULATIONS = ("default", "paper")
FLOW, MCCORMICK, LOG_SPACE = "flow", "mccormick", "log-space"
LOWERINGS = ("auto", FLOW, MCCORMICK, LOG_SPACE)
ORDERS = ("widest", "largest", "min-degree", "min-fill", "depth-first")
DEFAULT_BUDGET = 500_000  # terms of the program; in the paper's formulation, also diagram nodes

type OrderChoice = str | Sequence[int | str] | None

_ORDER_ENTRY = re.compile(r"[0-9]+|Y[0-9]+(\.[0-9]+)?")


@dataclass(frozen=True)
class CompileOptions:
    formulation: str = "default"
    order: OrderChoice = None
    lowering: str = "auto"
    budget: int = DEFAULT_BUDGET

    def __post_init__(self) -> None:
        check_choice("formulation", self.formulation, FORMULATIONS)
        check_choice("lowering", self.lowering, LOWERINGS)
        check_number("budget", self.budget, 1)
        vars(self)["order"] = normalise_order(self.order)
        if self.is_paper_form and self.lowering in (FLOW, LOG_SPACE):
            raise QueryError(
                f"formulation='paper' supports only McCormick rows, not {self.lowering}"
            )

    @property
    def is_paper_form(self) -> bool:
        return self.formulation == "paper"


def normalise_order(order: object) -> OrderChoice:
    """Return None, a heuristic's name, or a tuple of sum-node ids and latent names."""
    if order is None:
        return None
    if isinstance(order, str) or not isinstance(order, Iterable):
        check_choice("order", order, ORDERS)
        return str(order)
    entries: dict[str, int | str] = {}
    for entry in order:
        text = str(entry)
        if not _ORDER_ENTRY.fullmatch(text):
            raise QueryError(
                f"the order lists {entry!r}: expected a sum node's id or a latent, as in 8 or Y8"
            )
        if text in entries:
            raise QueryError(f"the order lists {entry!r} twice")
        entries[text] = int(text) if text.isdecimal() else text
    return tuple(entries.values())
