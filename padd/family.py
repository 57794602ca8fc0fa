"""`Family`: named diagrams in shared form, with a weight diagram for each variable."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from padd import elimination
from padd.diagram import Diagram
from padd.elimination import FamilyProgram, Schedule
from padd.errors import VariableError
from padd.family_builder import FamilyBuilder, Weights, check_diagram, read_weights
from padd.family_components import SharedForm
from padd.family_index import IRREDUCIBLE, FamilyIndex
from padd.family_replace import FamilyCopier
from padd.family_split import split_diagrams
from padd.family_view import DiagramCursor, MemberView
from padd.family_weights import UnknownNameError, WeightMap
from padd.manager import Manager
from padd.polynomial import Leaf

MAX_NODES = 5_000_000  # the default limit on a new family's components, which bounds memory


def _ignore_deadline() -> None:
    """The default `check_deadline`. A caller's callback cancels an operation by raising."""


@dataclass(frozen=True, eq=False, repr=False)
class Family(SharedForm, Mapping[str, Diagram]):
    """Each member's diagram by name, built on access. Create one with `from_diagrams`.

    The family denotes `exp(log_scale)` times the sum, over all values of the variables in
    `weights`, of the product of all diagrams and weights.
    """

    _: KW_ONLY
    origin: tuple[int, ...] = ()  # after `replace`, per component: the one that it copies, or -1
    _weights: Weights = field(default_factory=dict)  # unnormalised; else the terms are used
    _manager: Manager | None = None
    _cliques: dict[str, tuple[int, ...]] = field(default_factory=dict, init=False)

    @staticmethod
    def from_diagrams(
        diagrams: Mapping[str, Diagram],
        weights: Mapping[str, Diagram] | None = None,
        *,
        max_nodes: int = MAX_NODES,
        check_deadline: Callable[[], None] = _ignore_deadline,
    ) -> Family:
        """Convert diagrams of one manager. A variable without `weights` has weights of 1."""
        members = dict(diagrams)
        fields = split_diagrams(members, dict(weights or {}), max_nodes, check_deadline)
        return Family(members=tuple(members), log_scale=0.0, **fields)

    @cached_property
    def manager(self) -> Manager:
        """The manager of the diagrams that this family returns."""
        return self.declare_variables(Manager()) if self._manager is None else self._manager

    @cached_property
    def weights(self) -> WeightMap:
        """Each variable's weight diagram, by name."""
        return WeightMap(self)

    @property
    def cliques(self) -> dict[str, tuple[int, ...]]:
        return {name: self.get_clique(name) for name in self}

    def get_clique(self, name: str) -> tuple[int, ...]:
        """Return the decisions of a member's reduced diagram, children first."""
        if name not in self._cliques:
            index, member = self._index, self._get_member(name)
            if index.first_reducible[member] == IRREDUCIBLE:
                self._cliques[name] = tuple(index.list_decisions(member))
            else:
                self._cliques[name] = tuple(MemberView(index, member).list_decisions())
        return self._cliques[name]

    def get_cursor(self, name: str) -> DiagramCursor:
        """Return the root of a member's reduced diagram, without building the diagram."""
        view = MemberView(self._index, self._get_member(name), is_lazy=True)
        return DiagramCursor(view, self.manager, view.root)

    def declare_variables(self, manager: Manager) -> Manager:
        """Declare the variables in `manager`, parents first, and return it."""
        for variable in self.weights:
            manager.declare(variable, size=self.weights.get_size(variable))
        return manager

    def build_diagram(
        self, name: str, manager: Manager, make_leaf: Callable[[int], Leaf]
    ) -> Diagram:
        """Return a member's diagram in `manager`, with `make_leaf(component)` at its leaves."""
        member = self._get_member(name)
        view, names = MemberView(self._index, member), self.names
        nodes = {leaf: manager.constant(make_leaf(leaf)) for leaf in self._index.leaves[member]}
        for decision in view.list_decisions():
            children = map(nodes.__getitem__, view.list_children(decision))
            nodes[decision] = manager.branch(names[decision], children)
        return nodes[view.root]

    def replace(
        self,
        name: str,
        diagram: Diagram,
        *,
        max_nodes: int = MAX_NODES,
        check_deadline: Callable[[], None] = _ignore_deadline,
    ) -> Family:
        """Return a family in which a member's diagram, or else a variable's weights, is `diagram`.

        `diagram` may have any manager and order. Along each of the member's paths, it may test only
        that path's variables. A component is copied for each cofactor of `diagram` that reaches it.
        """
        weights = dict(self._weights)
        if name in self:
            check_diagram(diagram, f"the member {name!r}")
        elif name in self.weights:
            weights[name] = read_weights(name, self.weights.get_size(name), diagram)
        else:
            raise UnknownNameError(f"{name!r} is neither a member nor a variable of the family")
        builder = FamilyBuilder(self.manager, weights, max_nodes, self.factors)
        copier = FamilyCopier(self, builder, check_deadline)
        if name in self:
            copier.select_member(self._index, self._get_member(name), diagram)
        fields = builder.build_fields(copier.copy_roots(diagram))
        return Family(members=self.members, log_scale=self.log_scale, **fields)

    def eliminate(
        self,
        order: Sequence[str] | Schedule = (),
        *,
        check_deadline: Callable[[], None] = _ignore_deadline,
    ) -> FamilyProgram:
        """Sum out every variable. Independent ones go as listed in `order`, then widest first."""
        return elimination.eliminate_variables(self._make_schedule(order), check_deadline)

    def predict_term_count(
        self,
        order: Sequence[str] | Schedule = (),
        *,
        work_limit: int | None = None,
        check_deadline: Callable[[], None] = _ignore_deadline,
    ) -> int | None:
        """Return `eliminate(order).term_count`, or None after visiting `work_limit` terms."""
        schedule = self._make_schedule(order)
        return elimination.count_program_terms(schedule, work_limit, check_deadline)

    def __getitem__(self, name: str) -> Diagram:
        return self.build_diagram(name, self.manager, self.build_leaf)

    def __contains__(self, name: object) -> bool:
        return name in self._member_indices

    def __iter__(self) -> Iterator[str]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_manager": vars(self).get("manager", self._manager)}

    def __repr__(self) -> str:
        sizes = f"{len(self.weights):,} variables, {len(self.leaf_member):,} components"
        return f"<Family of {len(self):,} diagrams: {sizes}>"

    @cached_property
    def _index(self) -> FamilyIndex:
        return FamilyIndex(self)

    @cached_property
    def _member_indices(self) -> dict[str, int]:
        return {name: member for member, name in enumerate(self.members)}

    def _get_member(self, name: str) -> int:
        if name not in self:
            raise self._make_lookup_error(name, is_variable=False)
        return self._member_indices[name]

    def _make_lookup_error(self, name: str, is_variable: bool) -> KeyError:
        kind = "variable" if is_variable else "member"
        return UnknownNameError(f"{name!r} is not a {kind} of the family")

    def _make_schedule(self, order: Sequence[str] | Schedule) -> Schedule:
        if isinstance(order, Schedule):
            if order.form is not self:
                raise VariableError("order is a schedule of another family")
            return order
        ranks: dict[str, int] = {}
        for rank, variable in enumerate([order] if isinstance(order, str) else order):
            if variable not in self.weights:
                raise self._make_lookup_error(variable, is_variable=True)
            if ranks.setdefault(variable, rank) != rank:
                raise VariableError(f"order lists {variable!r} twice")
        ranking = elimination.rank_by_scope(self)
        ranking.sort(key=lambda decision: ranks.get(self.names[decision], len(ranks)))
        return Schedule(self, tuple(ranking))
