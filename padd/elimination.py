"""Sum out a family's variables, context by context, into a straight-line program."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType

import numpy as np

from padd.arrays import Ints, gather_segments, to_read_only
from padd.family_components import Branch, Branches, SharedForm
from padd.program import UNIT_MESSAGE, StraightLineProgram
from padd.trampoline import Call, run_trampoline

_EMPTY_SUFFIX = 0


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    """The order of the components within each branch, which determines the program's size."""

    form: SharedForm
    ranking: Sequence[int]  # all decisions; of two in a branch, the earlier is eliminated first

    @property
    def roots(self) -> Branch:
        return self.sort_components(self.form.roots)

    @property
    def branches(self) -> Mapping[int, Branches]:
        """The family's branches by decision, each with its components sorted."""
        return MappingProxyType(self._branches)

    def sort_components(self, branch: Branch) -> Branch:
        """Return the decisions by rank, then the leaves by member."""
        return tuple(sorted(branch, key=self._sort_keys.__getitem__))

    @cached_property
    def _branches(self) -> dict[int, Branches]:
        get_key = self._sort_keys.__getitem__
        return {
            decision: tuple([tuple(sorted(branch, key=get_key)) for branch in branches])
            for decision, branches in self.form.branches.items()
        }

    @cached_property
    def _sort_keys(self) -> list[int]:
        keys = list(self.form.leaf_member)
        for rank, decision in enumerate(self.ranking, -len(self.ranking)):
            keys[decision] = rank
        return keys


@dataclass(frozen=True, eq=False, repr=False)
class FamilyProgram(StraightLineProgram):
    """A program with one step for each context in which a component occurs."""

    component: Ints  # per step


def rank_by_scope(form: SharedForm, costs: Sequence[float] | None = None) -> list[int]:
    """Rank by scope, so that branches with the same partition start with the same component.

    Scopes are ordered by the largest of their decisions' `costs`, and then by width.
    """
    scopes = form.scopes
    max_costs = {scopes[decision]: 0.0 for decision in form.branches}
    if costs is not None:
        for decision in form.branches:
            max_costs[scopes[decision]] = max(max_costs[scopes[decision]], costs[decision])
    keys = {scope: (-cost, -scope.width, scope.min_member) for scope, cost in max_costs.items()}
    return sorted(form.branches, key=lambda decision: keys[scopes[decision]])


def eliminate_variables(schedule: Schedule, check_deadline: Callable[[], None]) -> FamilyProgram:
    """Create one step for each pair of a component and an incoming message.

    A leaf multiplies its incoming message. A decision propagates it through each branch's
    components in order, and sums the weighted results. So no term multiplies two messages.
    """
    form, decision_branches = schedule.form, schedule._branches
    stride = len(form.leaf_member)
    outgoing: dict[int, int] = {}  # incoming message * stride + component -> outgoing message
    decision_sources: list[int] = []  # per term of the decisions' steps

    def visit_branches(branches: Branches, incoming: int) -> Call:
        check_deadline()
        results = []
        for branch in branches:
            message = incoming
            for component in branch:
                key = message * stride + component
                if key not in outgoing:
                    if component in decision_branches:
                        yield visit_branches(decision_branches[component], message)
                    outgoing[key] = len(outgoing) + 1
                message = outgoing[key]
            results.append(message)
        decision_sources.extend(results)
        return UNIT_MESSAGE

    run_trampoline(visit_branches((schedule.roots,), UNIT_MESSAGE))
    incoming, component = np.divmod(np.fromiter(outgoing, np.int64, len(outgoing)), stride)
    start, terms = gather_segments(form.start, component)
    is_decision, term_counts = np.zeros(stride, bool), np.diff(start)
    is_decision[list(decision_branches)] = True
    source = incoming.repeat(term_counts)
    source[is_decision[component].repeat(term_counts)] = decision_sources[:-1]
    start, source, factor, component = (
        to_read_only(array, np.int64) for array in (start, source, form.factor[terms], component)
    )
    arrays = start, source, factor, to_read_only(form.log_weight[terms], np.float64)
    return FamilyProgram(*arrays, form.factors, form.log_scale, component)


def count_program_terms(
    schedule: Schedule, work_limit: int | None, check_deadline: Callable[[], None]
) -> int | None:
    """Count the terms of `eliminate_variables(schedule)` without creating them.

    The steps downstream of a message depend only on the set of branch suffixes that receive it, so
    counts are memoised by set. Returns None if counting visits more than `work_limit` terms.
    """
    term_counts: list[int] = np.diff(schedule.form.start).tolist()  # per component
    suffix_ids: dict[tuple[int, int], int] = {}  # (head component, tail suffix) -> suffix

    def intern_branch(branch: Branch) -> int:
        tail = _EMPTY_SUFFIX
        for component in reversed(branch):
            tail = suffix_ids.setdefault((component, tail), len(suffix_ids) + 1)
        return tail

    root = intern_branch(schedule.roots)
    branch_ids = {c: list(map(intern_branch, each)) for c, each in schedule.branches.items()}
    suffixes = [(-1, _EMPTY_SUFFIX), *suffix_ids]
    memo: dict[frozenset[int], int] = {frozenset(): 0}
    remaining_work = math.inf if work_limit is None else work_limit

    def count_terms(receivers: frozenset[int]) -> Call:
        nonlocal remaining_work
        check_deadline()
        tails: dict[int, set[int]] = {}  # by head component
        stack = list(receivers)
        while stack:
            component, tail = suffixes[stack.pop()]
            if component not in tails:
                tails[component] = set()
                stack += branch_ids.get(component, ())
            if tail != _EMPTY_SUFFIX:
                tails[component].add(tail)
        total = sum(map(term_counts.__getitem__, tails))
        remaining_work -= total
        for successors in map(frozenset, tails.values()):
            if remaining_work < 0:
                break
            total += memo[successors] if successors in memo else (yield count_terms(successors))
        memo[receivers] = total
        return total

    total = run_trampoline(count_terms(frozenset({root} - {_EMPTY_SUFFIX})))
    return total if remaining_work >= 0 else None
