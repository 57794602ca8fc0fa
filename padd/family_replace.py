"""Copy a family's components into a builder, with one member's diagram replaced."""

from collections.abc import Callable, Sequence

from padd.diagram import Diagram
from padd.errors import VariableError
from padd.family_builder import FamilyBuilder, check_size
from padd.family_components import NO_MEMBER, Branch, SharedForm, Term
from padd.family_index import FamilyIndex
from padd.trampoline import Call, run_trampoline


class FamilyCopier:
    """Copies each component once. Variables that have weights in `builder` take those."""

    def __init__(
        self, form: SharedForm, builder: FamilyBuilder, check_deadline: Callable[[], None]
    ) -> None:
        self._form, self._builder, self._check_deadline = form, builder, check_deadline
        self._copies: dict[tuple[int, int | None], int] = {}  # by component and cofactor's node
        # The components of the member that is replaced. There are none if only weights change.
        self._replaced: set[int] = set()
        self._cofactors: set[Diagram] = set()  # keeps the nodes in `_copies` alive
        self._member = NO_MEMBER
        self._support: set[str] = set()
        self._terms_by_value: dict[object, list[Term]] = {}

    def select_member(self, index: FamilyIndex, member: int, diagram: Diagram) -> None:
        """Prepare to replace a member's diagram, after checking the variables that it tests."""
        form, self._member = self._form, member
        leaves = [c for c, owner in enumerate(form.leaf_member) if owner == member]
        decisions = index.list_decisions(member)
        sizes = {form.names[decision]: len(form.branches[decision]) for decision in decisions}
        self._support = diagram.support
        for variable in sorted(self._support):
            if variable not in sizes:
                raise self._make_path_error(variable, "is on none of its paths")
            check_size(variable, sizes[variable], diagram)
        self._replaced = {*leaves, *decisions}
        self._terms_by_value = {form.build_leaf(leaf): form.get_terms(leaf) for leaf in leaves}

    def copy_roots(self, diagram: Diagram) -> Branch:
        """Return the new roots. The builder adds the weights' totals again, so they are omitted."""
        roots = [root for root in self._form.roots if self._form.scopes[root].width]
        return tuple(
            run_trampoline(self._copy_component(root, diagram if root in self._replaced else None))
            for root in roots
        )

    def _copy_component(self, component: int, diagram: Diagram | None) -> Call:
        """`diagram` is the replacement's cofactor in this context, if the component has it."""
        self._check_deadline()
        form, builder = self._form, self._builder
        if component not in form.branches:
            terms = self._make_leaf_terms(component, diagram)
            return builder.add_leaf(form.leaf_member[component], terms, component)
        variable, branches = form.names[component], []
        for value, branch in enumerate(form.branches[component]):
            copies = []
            for child in branch:
                cofactor = None
                if diagram is not None and child in self._replaced:
                    cofactor = self._restrict_diagram(diagram, variable, value)
                key = child, None if cofactor is None else cofactor.node
                if key not in self._copies:
                    self._copies[key] = yield self._copy_component(child, cofactor)
                copies.append(self._copies[key])
            branches.append(tuple(copies))
        terms = builder.weight_terms.get(variable) or form.get_terms(component)
        return builder.add_decision(variable, tuple(branches), terms, component)

    def _restrict_diagram(self, diagram: Diagram, variable: str, value: int) -> Diagram:
        if diagram.var == variable:
            diagram = diagram.children[value]
        elif variable in self._support and diagram.level < diagram.manager.level_of_var(variable):
            manager = diagram.manager  # its order differs from the family's
            diagram = manager.let({variable: manager.var(variable).children[value]}, diagram)
        self._cofactors.add(diagram)
        return diagram

    def _make_leaf_terms(self, leaf: int, diagram: Diagram | None) -> Sequence[Term]:
        if diagram is not None and diagram.var is not None:
            path = f"is not on the path to its leaf {self._form.build_leaf(leaf)}"
            raise self._make_path_error(diagram.var, path)
        # An unchanged leaf keeps its logarithms, even those that underflow in a diagram.
        if diagram is None or diagram.value == self._form.build_leaf(leaf):
            return self._form.get_terms(leaf)
        # Equal leaves get equal terms, which is how `FamilyIndex` recognises them.
        return self._terms_by_value.get(diagram.value) or [self._builder.make_term(diagram.value)]

    def _make_path_error(self, variable: str, cause: str) -> VariableError:
        name = self._form.members[self._member]
        return VariableError(f"the new diagram of {name!r} tests {variable!r}, which {cause}")
