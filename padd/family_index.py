"""An index of linear size, which finds one member's components without a scan of the others."""

import math
from bisect import bisect_right
from collections import Counter
from functools import cached_property

from padd.family_components import NO_MEMBER, SharedForm

ROOT = -1  # a virtual decision, whose one branch is the family's roots
IRREDUCIBLE = math.inf


class FamilyIndex:
    """Each part is built when it is first read. Equal leaves of one member count as one."""

    def __init__(self, form: SharedForm) -> None:
        self.form = form
        self.leaves: list[list[int]] = [[] for _ in form.members]  # by member
        self.branches = {**form.branches, ROOT: (form.roots,)}
        self._sorted_branches: dict[int, list[list[int]]] = {}
        if duplicates := self._collect_leaves():
            for decision, branches in self.branches.items():
                self.branches[decision] = tuple(
                    tuple(duplicates.get(c, c) for c in branch) for branch in branches
                )

    def list_decisions(self, member: int) -> list[int]:
        """Return the decisions that contain a member, children first."""
        # A decision's first branch has the member once, so this finds no decision twice.
        parents, found = self._first_branch_parents, list(self.leaves[member])
        for component in found:
            found += parents[component]
        return sorted(found[len(self.leaves[member]) :])

    def collect_children(self, member: int) -> dict[int, list[int]]:
        """Return, for each decision that contains a member, its component in each branch."""
        parent_edges, found = self._parent_edges, list(self.leaves[member])
        children: dict[int, list[int]] = {}
        for component in found:
            for parent, value in parent_edges[component]:
                if parent not in children:
                    children[parent] = [component] * len(self.branches[parent])
                    found.append(parent)
                children[parent][value] = component
        return children

    def find_children(self, decision: int, member: int) -> list[int] | None:
        """Return one entry of `collect_children` by bisection, or None if that cannot decide."""
        ranks, first, last = self._intervals
        rank, get_first = ranks[member], first.__getitem__
        if decision not in self._sorted_branches:
            branches = self.branches[decision]
            self._sorted_branches[decision] = [sorted(b, key=get_first) for b in branches]
        children = [
            branch[bisect_right(branch, rank, key=get_first) - 1]
            for branch in self._sorted_branches[decision]
        ]
        return children if all(first[c] <= rank <= last[c] for c in children) else None

    @cached_property
    def first_reducible(self) -> list[float]:
        """Per member, a lower bound on the decisions that reduction removes from its diagram.

        Reduction starts only where all branches share a component, or two decisions a variable.
        """
        names, test_counts = self.form.names, Counter(self.form.names.values())
        bounds = [IRREDUCIBLE] * len(self.form.leaf_member)  # for all the members of a component
        for decision in reversed(list(self.form.branches)):
            first_branch, *other_branches = self.branches[decision]
            if test_counts[names[decision]] > 1:
                bounds[decision] = min(bounds[decision], decision)
            for component in set(first_branch).intersection(*other_branches):
                bounds[component] = min(bounds[component], decision)
            if (bound := bounds[decision]) != IRREDUCIBLE:
                for component in first_branch:
                    bounds[component] = min(bounds[component], bound)
        return [min(map(bounds.__getitem__, own), default=IRREDUCIBLE) for own in self.leaves]

    def _collect_leaves(self) -> dict[int, int]:
        """Fill `leaves`, and return a map from each duplicate leaf to the first equal one."""
        form, duplicates = self.form, {}
        start, factor = form.start.tolist(), form.factor.tolist()
        log_weight = form.log_weight.tolist()
        unique: dict[tuple[object, ...], int] = {}
        for leaf, member in enumerate(form.leaf_member):
            if member != NO_MEMBER:
                terms = range(start[leaf], start[leaf + 1])
                key = sorted([(factor[t], c) for t in terms if (c := math.exp(log_weight[t]))])
                if (first := unique.setdefault((member, *key), leaf)) == leaf:
                    self.leaves[member].append(leaf)
                else:
                    duplicates[leaf] = first
        return duplicates

    @cached_property
    def _first_branch_parents(self) -> list[list[int]]:
        parents: list[list[int]] = [[] for _ in self.form.leaf_member]
        for decision in self.form.branches:
            for component in self.branches[decision][0]:
                parents[component].append(decision)
        return parents

    @cached_property
    def _parent_edges(self) -> list[list[tuple[int, int]]]:
        """Per component, and last for ROOT, each decision and value whose branch lists it."""
        edges: list[list[tuple[int, int]]] = [[] for _ in range(len(self.form.leaf_member) + 1)]
        for decision, branches in self.branches.items():
            for value, branch in enumerate(branches):
                edge = decision, value
                for component in branch:
                    edges[component].append(edge)
        return edges

    @cached_property
    def _intervals(self) -> tuple[list[int], list[int], list[int]]:
        """Each member's depth-first rank, and each component's first and last rank.

        The last is -1 if a component's ranks have gaps, as when branches partition differently.
        """
        form = self.form
        ranks, stack, rank = [0] * len(form.members) + [-1], list(form.roots), 0
        while stack:
            if (component := stack.pop()) in form.branches:
                stack += form.branches[component][0]
            elif (member := form.leaf_member[component]) != NO_MEMBER:
                ranks[member], rank = rank, rank + 1
        first = [ranks[member] for member in form.leaf_member]
        last = first.copy()
        for decision, (branch, *_) in form.branches.items():
            first[decision] = min(map(first.__getitem__, branch))
            last[decision] = max(map(last.__getitem__, branch))
        for decision in form.branches:
            if last[decision] - first[decision] >= form.scopes[decision].width:
                last[decision] = -1
        return ranks, first, last
