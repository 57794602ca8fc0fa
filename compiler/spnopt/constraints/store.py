"""The constraints and the objective of one problem, lowered to rows as they are added."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from spnopt._support.formatting import format_suggestion
from spnopt.circuit import Variables
from spnopt.constraints.binding import Binder
from spnopt.constraints.builder import Checkpoint, ConstraintBuilder
from spnopt.constraints.expressions import Constraint, ObjectiveStatement
from spnopt.constraints.linear import Helper
from spnopt.constraints.objective import DEFAULT_OBJECTIVE, Objective
from spnopt.constraints.rules import Rule
from spnopt.constraints.symbol_table import SymbolTable
from spnopt.errors import ConstraintError, SpnoptError


class _Entry(NamedTuple):
    """A statement, and the sizes before it was lowered."""

    rule: Rule
    checkpoint: Checkpoint
    rule_count: int


class ConstraintStore:
    """A row's `origin` is the index of its rule in `rules`. Every change is atomic."""

    def __init__(self, variables: Variables, query: Variables, evidence: Mapping[str, object]):
        self.rules: list[Rule] = []
        self.objective: Objective = DEFAULT_OBJECTIVE
        self.builder = ConstraintBuilder(query)
        self.symbols = SymbolTable(variables, evidence, self.builder)
        self.change_count = 0
        self.relaxation_count = 0  # the changes after which an earlier bound may not hold
        self._binder = Binder(self.symbols, self.builder)
        self._entries: list[_Entry] = []
        self._objective_index: int | None = None  # in `_entries`

    @property
    def objective_rule(self) -> Rule | None:
        index = self._objective_index
        return None if index is None else self._entries[index].rule

    def add(self, rules: Iterable[Rule]) -> None:
        """Add constraints and declarations. An objective replaces that of an earlier call."""
        added = list(rules)
        objectives = [rule for rule in added if isinstance(rule.body, ObjectiveStatement)]
        if len(objectives) > 1:
            error = ConstraintError(f"there is already an objective: {objectives[0]}")
            raise objectives[1].add_error_location(error)
        index = self._objective_index if objectives else None
        self._replace_entries(set() if index is None else {index}, added)

    def declare(self, helper: Helper) -> None:
        """Like `add`, but an error has no location."""
        entry = _Entry(Rule(helper), self.builder.get_checkpoint(), len(self.rules))
        self.symbols.declare(helper)
        self._entries.append(entry)
        self.change_count += 1

    def remove(self, targets: object) -> None:
        """Remove the constraints, or the objective, that a name, a rule or a list of them gives."""
        self._replace_entries(set(self._find_entries(targets)), [])

    def _find_entries(self, target: object) -> Iterator[int]:
        rules = [entry.rule for entry in self._entries]
        removable = [(k, x) for k, x in enumerate(rules) if not isinstance(x.body, Helper)]
        if isinstance(target, str):
            names = [rule.name for _, rule in removable if rule.name is not None]
            if target not in names:
                hint = format_suggestion(target, names)
                raise ConstraintError(f"there is no constraint named {target!r}{hint}")
            yield from (k for k, rule in removable if rule.name == target)
        elif isinstance(target, Rule | Constraint):
            body = target.body if isinstance(target, Rule) else target
            matches = [k for k, rule in removable if rule is target]
            matches = matches or [k for k, rule in removable if rule.body is body]
            if not (matches or isinstance(body, Helper)):
                raise ConstraintError(f"the problem does not have the constraint {target!s:.60}")
            yield from matches
        elif isinstance(target, Iterable) and not isinstance(target, Mapping | bytes):
            for item in target:
                yield from self._find_entries(item)
        else:
            raise ConstraintError(f"expected a constraint's name or a Rule, got {target!r:.60}")

    def _replace_entries(self, removed: set[int], added: list[Rule]) -> None:
        """Roll back to the first removed entry, and lower the statements from there on."""
        first = min(removed, default=len(self._entries))
        previous = [entry.rule for entry in self._entries[first:]]
        kept = [rule for k, rule in enumerate(previous, first) if k not in removed]
        try:
            self._rewrite_entries(first, kept + added)
        except BaseException:
            self._rewrite_entries(first, previous)
            raise
        self.change_count += 1
        if removed or any(isinstance(rule.body, ObjectiveStatement) for rule in added):
            self.relaxation_count += 1

    def _rewrite_entries(self, first: int, rules: list[Rule]) -> None:
        if first < len(self._entries):
            _, checkpoint, rule_count = self._entries[first]
            for helper in self.builder.helpers[checkpoint.helper_count :]:
                self.symbols.pop(helper.name or "", None)
            self.builder.roll_back(checkpoint)
            del self.rules[rule_count:], self._entries[first:]
            if self._objective_index is not None and self._objective_index >= first:
                self.objective, self._objective_index = DEFAULT_OBJECTIVE, None
        for rule in rules:
            self._entries.append(_Entry(rule, self.builder.get_checkpoint(), len(self.rules)))
            try:
                self._lower_rule(rule)
            except SpnoptError as error:
                raise rule.add_error_location(error) from None

    def _lower_rule(self, rule: Rule) -> None:
        if isinstance(rule.body, Helper):
            self.symbols.declare(rule.body)
        elif isinstance(rule.body, ObjectiveStatement):
            self.builder.begin_constraint(-1)
            self._objective_index = len(self._entries) - 1
            self.objective = self._binder.bind_objective(rule.body)
        else:
            self.builder.begin_constraint(len(self.rules))
            self._binder.add_constraint(rule.body)
            self.rules.append(rule)
