"""The shared form of a family of diagrams: its components, in flat arrays.

A *component* is a leaf of one member's diagram, or a *decision*: a variable, with all the diagrams
that test it first. For each of its values, a decision has a *branch*: the components that
partition those diagrams' cofactors. The components of one branch share no member and no variable.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from itertools import chain
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from padd.arrays import Floats, Ints, to_read_only
from padd.polynomial import Leaf, Polynomial
from padd.program import get_factor, scale_leaf

type Branch = tuple[int, ...]  # the components at one value of a decision
type Branches = tuple[Branch, ...]
type Term = tuple[int, float]  # an index in `factors`, and the logarithm of its coefficient

NO_MEMBER = -1


class Scope(NamedTuple):
    width: int  # the number of members
    min_member: int  # the smallest of their indices


@dataclass(frozen=True, eq=False, repr=False)
class SharedForm:
    """Components are numbered children first. This constructor does not validate.

    Component c has the terms `start[c]:start[c + 1]`, each `exp(log_weight) * factors[factor]`. A
    leaf is their sum. A decision has one for each value: its variable's weights, normalised to sum
    to 1, so that a branch that skips the variable needs no correction. A total other than 1 is a
    leaf of no member in `roots`.
    """

    members: tuple[str, ...]  # the diagrams' names
    roots: Branch
    branches: Mapping[int, Branches]  # by decision, in increasing order
    start: Ints
    factor: Ints
    log_weight: Floats
    factors: Sequence[Leaf]  # may be lazy
    leaf_member: Sequence[int]  # per component, an index in `members`, or else NO_MEMBER
    log_scale: float
    _: KW_ONLY
    _names: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        vars(self).update(
            branches=MappingProxyType(self.branches),
            start=to_read_only(self.start, np.int64),
            factor=to_read_only(self.factor, np.int64),
            log_weight=to_read_only(self.log_weight, np.float64),
        )

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached values. A mapping proxy cannot be pickled."""
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | {"branches": dict(self.branches)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @cached_property
    def names(self) -> Mapping[int, str]:
        """Each decision's variable, parents first. Several decisions may test one variable."""
        return MappingProxyType(self._names)

    @cached_property
    def scopes(self) -> tuple[Scope, ...]:
        """Per component, a summary of its members that takes constant space."""
        leaves = [Scope(1, member) for member in range(len(self.members))] + [Scope(0, 0)]
        scopes = [leaves[member] for member in self.leaf_member]
        for decision, branches in self.branches.items():
            widths, min_members = zip(*map(scopes.__getitem__, branches[0]), strict=True)
            scopes[decision] = Scope(sum(widths), min(min_members))
        return tuple(scopes)

    def get_terms(self, component: int) -> list[Term]:
        """Return a component's factor indices with their log-weights."""
        terms = slice(self.start[component], self.start[component + 1])
        return list(zip(self.factor[terms].tolist(), self.log_weight[terms].tolist(), strict=True))

    def build_terms(self, component: int) -> list[Leaf]:
        """Return the value of each of a component's terms."""
        return [
            scale_leaf(get_factor(self.factors, factor), log_weight)
            for factor, log_weight in self.get_terms(component)
        ]

    def build_leaf(self, component: int) -> Leaf:
        return Polynomial.sum(self.build_terms(component)).to_leaf()

    def list_post_order(self, list_children: Callable[[Branches], list[int]]) -> list[int]:
        """Return the decisions in depth-first post-order, with siblings as in `list_children`."""
        order, unvisited = [], set(self.branches)
        stack = [(-1, iter(list_children((self.roots,))))]
        while stack:
            decision, children = stack[-1]
            child = next(filter(unvisited.__contains__, children), None)
            if child is None:
                order.append(decision)
                stack.pop()
            else:
                unvisited.remove(child)
                stack.append((child, iter(list_children(self.branches[child]))))
        return order[:-1]


def flatten_branches(branches: Iterable[Branch]) -> list[int]:
    return list(chain.from_iterable(branches))
