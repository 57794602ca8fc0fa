"""Section 4 of the paper: entire diagrams multiplied and summed out along a path decomposition.

A leaf of a product is a message times at most one indicator, so it is encoded as the integer
`message * stride + slot + 1`. Weights stay logarithms, so no coefficient can underflow.
A leaf that is already a single message keeps its name: renaming it would only add a row u' = u.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

import padd
from spnopt._support.deadline import Deadline
from spnopt.errors import BudgetError
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.latent_order import Order
from spnopt.passes.program import UNIT_MESSAGE, BilinearProgram


class PaperProgram(BilinearProgram):
    """A program whose products are linearised by the paper's three McCormick rows."""


class Cluster(NamedTuple):
    """One cluster of the path: it multiplies by a variable's diagram, sums out a latent or both."""

    variable: str | None
    latent: int | None
    message: padd.Diagram  # `decode_message` decodes its leaves
    steps: range  # the program's steps that the cluster produced


def check_diagram_size(diagrams: Diagrams, budget: int) -> None:
    """Fail before ordering if the diagrams alone exceed `budget` nodes, as on long chains."""
    node_count = sum(diagrams.scopes[latent].width for latent in diagrams.branches)
    if node_count > budget:
        raise BudgetError(
            f"the paper's formulation needs diagrams of about {node_count:,} nodes, which exceeds "
            f"the budget of {budget:,}; use the default formulation or a larger budget"
        )


def eliminate_along_path(order: Order, budget: int, deadline: Deadline) -> PaperProgram:
    """Raises `BudgetError` once the program's terms or the live diagram nodes exceed `budget`."""
    for name in order.diagrams:  # caches the cliques between deadline checks
        deadline.check()
        order.diagrams.get_clique(name)
    manager = order.diagrams.declare_variables(padd.Manager(max_nodes=budget))
    eliminator = PathEliminator(order, manager, budget)
    for _ in eliminator.iter_clusters():
        deadline.check()
    return eliminator.build_program()


class PathEliminator:
    """One execution of the elimination, which collects the steps as `iter_clusters` advances."""

    def __init__(self, order: Order, manager: padd.Manager, budget: float) -> None:
        self._order, self._diagrams = order, order.diagrams
        self._manager, self._budget = manager, budget
        self._stride = order.diagrams.variables.slot_count + 1
        self._start = [0]
        self._codes: list[int] = []  # per term
        self._log_weights: list[float] = []  # per term
        self._nodes: list[int] = []  # per step
        self._node_by_slot_code: dict[int, int] = {}

    @cached_property
    def schedule(self) -> list[tuple[str | None, int | None]]:
        """Each cluster's variable and latent. A variable enters just before its first latent."""
        rank = {latent: index for index, latent in enumerate(self._order.latents)}
        entering: list[list[str]] = [[] for _ in range(len(rank) + 1)]
        for name, clique in self._diagrams.cliques.items():
            entering[min(map(rank.__getitem__, clique), default=-1)].append(name)
        schedule: list[tuple[str | None, int | None]] = []
        for latent, names in zip(rank, entering, strict=False):
            schedule += [(name, None) for name in names[:-1]]
            schedule.append((names[-1] if names else None, latent))
        return schedule + [(name, None) for name in entering[-1]]

    def iter_clusters(self) -> Iterator[Cluster]:
        message = self._manager.constant(UNIT_MESSAGE)
        for number, (variable, latent) in enumerate(self.schedule, 1):
            first_step = len(self._nodes)
            try:
                message = self._apply_cluster(message, variable, latent)
            except padd.NodeLimitError:
                raise BudgetError(
                    f"the paper's formulation exceeds the budget of {self._budget:,} at cluster "
                    f"{number:,} of {len(self.schedule):,} in the {self._order.heuristic} order; "
                    "use the default formulation, another order or a larger budget"
                ) from None
            yield Cluster(variable, latent, message, range(first_step, len(self._nodes)))

    def build_program(self) -> PaperProgram:
        start, codes, nodes = (
            np.array(a, np.int64) for a in (self._start, self._codes, self._nodes)
        )
        source, slot_codes = np.divmod(codes, self._stride)
        terms = start, source, slot_codes - 1, np.array(self._log_weights, np.float64)
        diagrams = self._diagrams
        return PaperProgram(*terms, diagrams.factors, diagrams.log_scale, diagrams.variables, nodes)

    def decode_message(self, leaf: padd.Leaf) -> int:
        return _get_leaf_code(leaf) // self._stride

    def _apply_cluster(
        self, message: padd.Diagram, variable: str | None, latent: int | None
    ) -> padd.Diagram:
        diagrams, manager = self._diagrams, self._manager
        if variable is not None:
            message += diagrams.build_diagram(variable, manager, self._encode_slot)
        if latent is not None:
            weights = [weight for _, weight in diagrams.get_terms(latent)]
            node, name = int(diagrams.node[latent]), diagrams.names[latent]
            message = manager.merge_out(lambda *x: self._add_step(x, weights, node), name, message)
        return message if variable is None else message.map_leaves(self._replace_product)

    def _encode_slot(self, component: int) -> int:
        slot_code = int(self._diagrams.factor[self._diagrams.start[component]]) + 1
        self._node_by_slot_code[slot_code] = int(self._diagrams.node[component])
        return slot_code

    def _replace_product(self, leaf: padd.Leaf) -> padd.Leaf:
        """Return a new message for a leaf that has an indicator, and any other leaf unchanged."""
        code = _get_leaf_code(leaf) % self._stride
        return self._add_step([leaf], [0.0], self._node_by_slot_code[code]) if code else leaf

    def _add_step(self, leaves: Sequence[padd.Leaf], log_weights: list[float], node: int) -> int:
        """Define a new message as a weighted sum of `leaves`, and return its code."""
        self._codes += map(_get_leaf_code, leaves)
        if len(self._codes) > self._budget:
            raise padd.NodeLimitError
        self._log_weights += log_weights
        self._start.append(len(self._codes))
        self._nodes.append(node)
        return len(self._nodes) * self._stride


def _get_leaf_code(leaf: padd.Leaf) -> int:
    assert isinstance(leaf, float)
    return int(leaf)
