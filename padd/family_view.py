"""One member's reduced diagram, read from the shared form without creating a manager's nodes."""

from dataclasses import dataclass

from padd.errors import LeafError
from padd.family_index import ROOT, FamilyIndex
from padd.manager import Manager
from padd.polynomial import Leaf


class MemberView:
    """The nodes are components. If `is_lazy`, decisions are read only when they are needed."""

    def __init__(self, index: FamilyIndex, member: int, is_lazy: bool = False) -> None:
        self.form, self._index, self._member = index.form, index, member
        self._unreduced = {} if is_lazy else index.collect_children(member)
        self._replacements: dict[int, int] = {}  # a decision that reduction removes -> its node
        self._reduce_decisions()
        (self.root,) = self.list_children(ROOT)

    def list_decisions(self) -> list[int]:
        """Return the inner nodes, children first."""
        decisions = self._index.list_decisions(self._member)
        return [decision for decision in decisions if decision not in self._replacements]

    def list_children(self, decision: int) -> list[int]:
        children = self._find_unreduced_children(decision)
        if self._replacements:
            return [self._replacements.get(child, child) for child in children]
        return children

    def _find_unreduced_children(self, decision: int) -> list[int]:
        if decision not in self._unreduced:
            if (children := self._index.find_children(decision, self._member)) is None:
                self._unreduced = self._index.collect_children(self._member)
            else:
                self._unreduced[decision] = children
        return self._unreduced[decision]

    def _reduce_decisions(self) -> None:
        """Remove redundant tests and merge equal nodes, above the first decision that needs it."""
        bound, names = self._index.first_reducible[self._member], self.form.names
        candidates, stack = set(), [ROOT]
        while stack:
            for child in self._find_unreduced_children(stack.pop()):
                if child >= bound and child not in candidates and child in names:
                    candidates.add(child)
                    stack.append(child)
        unique_table: dict[tuple[object, ...], int] = {}
        for decision in sorted(candidates):
            children = self.list_children(decision)
            if children.count(children[0]) == len(children):
                self._replacements[decision] = children[0]
                continue
            node = unique_table.setdefault((names[decision], *children), decision)
            if node != decision:
                self._replacements[decision] = node


@dataclass(frozen=True, repr=False)
class DiagramCursor:
    """A node of a member's diagram. It reads like a `Diagram`, so `padd.drawing` can draw it.

    Two cursors that descend from one `Family.get_cursor` call are equal if their nodes are.
    """

    _view: MemberView
    manager: Manager
    component: int

    @property
    def is_leaf(self) -> bool:
        return self.var is None

    @property
    def var(self) -> str | None:
        return self._view.form.names.get(self.component)

    @property
    def level(self) -> int:
        return len(self.manager.vars) if self.var is None else self.manager.level_of_var(self.var)

    @property
    def children(self) -> tuple[DiagramCursor, ...]:
        children = [] if self.is_leaf else self._view.list_children(self.component)
        return tuple(DiagramCursor(self._view, self.manager, child) for child in children)

    @property
    def value(self) -> Leaf:
        if not self.is_leaf:
            raise LeafError(f"the cursor is not at a leaf: it tests {self.var!r}")
        return self.manager.constant(self._view.form.build_leaf(self.component)).value

    def __repr__(self) -> str:
        return f"<DiagramCursor at {self.value if self.is_leaf else self.var}>"
