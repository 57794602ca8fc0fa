"""Accumulate a family's components, children first."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from padd.arrays import compute_offsets
from padd.diagram import Diagram
from padd.errors import LeafError, NodeLimitError, VariableError
from padd.family_components import NO_MEMBER, Branch, Branches, Term
from padd.manager import Manager
from padd.polynomial import Leaf, Polynomial
from padd.sequences import ExtendedSequence

type Weights = Mapping[str, tuple[Leaf, ...]]  # by variable, the weight of each value

NO_ORIGIN = -1


class FamilyBuilder:
    """Given leaves and weights become factors with coefficient 1: a logarithm would round them."""

    def __init__(
        self, manager: Manager, weights: Weights, max_nodes: int, factors: Sequence[Leaf] = ()
    ) -> None:
        self._manager, self._weights, self._max_nodes = manager, weights, max_nodes
        self._added_factors: dict[Leaf, int] = {}
        if isinstance(factors, ExtendedSequence):  # so that repeated replacements do not nest
            self._added_factors = {x: i for i, x in enumerate(factors.suffix, len(factors.base))}
        self._factors = factors.base if isinstance(factors, ExtendedSequence) else factors
        self._terms: list[Sequence[Term]] = []  # per component
        self._leaf_member: list[int] = []
        self._origin: list[int] = []
        self._branches: dict[int, Branches] = {}
        self._names: dict[int, str] = {}
        self._totals = {name: _sum_weights(name, values) for name, values in weights.items()}
        self.weight_terms = {
            name: [self.make_term(value / self._totals[name]) for value in values]
            for name, values in weights.items()
        }

    def make_term(self, value: Leaf) -> Term:
        next_index = len(self._factors) + len(self._added_factors)
        return self._added_factors.setdefault(Polynomial.of(value).to_leaf(), next_index), 0.0

    def add_leaf(self, member: int, terms: Sequence[Term], origin: int = NO_ORIGIN) -> int:
        if len(self._terms) >= self._max_nodes:
            raise NodeLimitError(f"the components would exceed max_nodes ({self._max_nodes:,})")
        self._terms.append(terms)
        self._leaf_member.append(member)
        self._origin.append(origin)
        return len(self._terms) - 1

    def add_decision(
        self, variable: str, branches: Branches, terms: Sequence[Term], origin: int = NO_ORIGIN
    ) -> int:
        decision = self.add_leaf(NO_MEMBER, terms, origin)
        self._branches[decision], self._names[decision] = branches, variable
        return decision

    def build_fields(self, roots: Branch) -> dict[str, Any]:
        """Return the arguments of `Family`, except for `members` and `log_scale`."""
        totals = [total for total in self._totals.values() if total != 1]
        constants = [self.add_leaf(NO_MEMBER, [self.make_term(total)]) for total in totals]
        names = sorted(self._names.items(), key=lambda item: self._manager.level_of_var(item[1]))
        return {
            "roots": (*roots, *constants),
            "branches": self._branches,
            "start": compute_offsets(list(map(len, self._terms))),
            "factor": [factor for terms in self._terms for factor, _ in terms],
            "log_weight": [log_weight for terms in self._terms for _, log_weight in terms],
            "factors": ExtendedSequence(self._factors, tuple(self._added_factors)),
            "leaf_member": tuple(self._leaf_member),
            "origin": tuple(self._origin),
            "_names": dict(names),
            "_weights": dict(self._weights),
            "_manager": self._manager,
        }


def check_diagram(diagram: object, role: str) -> None:
    if not isinstance(diagram, Diagram):
        raise LeafError(f"expected a padd.Diagram as {role}, got {type(diagram).__name__}")


def check_size(variable: str, size: int, diagram: Diagram) -> None:
    """Reject a diagram whose manager declares `variable` with a size other than `size`."""
    if (declared := diagram.manager.vars[variable]) != size:
        raise VariableError(f"{variable!r} has {size} values, but {declared} in the given diagram")


def read_weights(variable: str, size: int, diagram: Diagram) -> tuple[Leaf, ...]:
    """Return the leaf of a weight diagram at each value of its variable."""
    check_diagram(diagram, f"the weights of {variable!r}")
    if others := diagram.support - {variable}:
        raise VariableError(
            f"the weights of {variable!r} may test only {variable!r}, but they test {min(others)!r}"
        )
    if diagram.is_leaf:
        return (diagram.value,) * size
    check_size(variable, size, diagram)
    return tuple(child.value for child in diagram.children)


def _sum_weights(variable: str, values: Sequence[Leaf]) -> Any:
    total = Polynomial.sum(values).to_leaf()
    if isinstance(total, Polynomial) or not total or not -math.inf < total < math.inf:
        raise LeafError(
            f"the weights of {variable!r} must sum to a finite, nonzero number, got {total}"
        )
    return total
