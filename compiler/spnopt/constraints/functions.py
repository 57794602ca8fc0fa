"""Constraints over many variables. A variable's name is accepted wherever a variable is."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from spnopt.constraints import expressions as syntax
from spnopt.constraints.expressions import Constraint, Expression
from spnopt.errors import ConstraintError


@lru_cache(maxsize=4096, typed=True)  # expressions are immutable, and text repeats its names
def var(name: str) -> Expression:
    """Return the value of the variable with this name, in whichever problem it is added to."""
    return Expression({name: 1})


def indicator(name: str, label: object) -> Expression:
    """Return 1 when the variable has the label, and 0 otherwise."""
    return Expression({(name, label): 1})


def total(items: Iterable[object], weights: Iterable[object] | None = None) -> Expression:
    """Return the weighted sum of the items."""
    operands = _list_operands(items)
    factors = [1] * len(operands) if weights is None else list(map(syntax.to_exact, weights))
    if len(factors) != len(operands):
        raise ConstraintError(f"expected {len(operands)} weights, one per item, got {len(factors)}")
    return syntax.sum_scaled(zip(factors, operands, strict=True))


def count(conditions: Iterable[object]) -> Expression:
    """Return the number of conditions that hold."""
    return syntax.sum_scaled((1, syntax.to_condition(item)) for item in _list_operands(conditions))


def at_most(k: object, conditions: Iterable[object]) -> Constraint:
    return count(conditions) <= k


def at_least(k: object, conditions: Iterable[object]) -> Constraint:
    return count(conditions) >= k


def exactly(k: object, conditions: Iterable[object]) -> Constraint:
    return count(conditions) == k


def all_of(conditions: Iterable[object]) -> Constraint:
    return syntax.apply_connective("and", _list_operands(conditions))


def any_of(conditions: Iterable[object]) -> Constraint:
    return syntax.apply_connective("or", _list_operands(conditions))


def distance(row: Mapping[str, object]) -> Expression:
    """Return the Hamming distance from `row`: the number of its variables with another label."""
    return Expression(dict.fromkeys(row.items(), -1), len(row))


def agree_at_most(k: object, variables: Iterable[object]) -> Constraint:
    """Require that at most `k` of the variables take the same value."""
    limit = syntax.to_expression(k)
    if limit.terms or limit.constant < 1 or limit.constant % 1:
        raise ConstraintError(f"agree_at_most expected a positive integer k, got {limit!r:.60}")
    operands = [syntax.to_expression(item) for item in _list_operands(variables)]
    keys = (key for operand in operands for key in operand.terms)
    return syntax.record_nesting(syntax.AgreeAtMost(int(limit.constant), operands), keys)


def all_different(variables: Iterable[object]) -> Constraint:
    return agree_at_most(1, variables)


def allowed(variables: Iterable[object], rows: Iterable[Any]) -> Constraint:
    """Require the variables' labels to form one of the rows. For one variable, list labels."""
    names = _list_names(variables, "to look up in a list")
    tuples = [
        tuple(row) if isinstance(row, Iterable) and not isinstance(row, str) else (row,)
        for row in rows
    ]
    for row in tuples:
        if len(row) != len(names):
            raise ConstraintError(f"{row!r:.60} needs one value for each of {len(names)} variables")
    return syntax.TableConstraint(names, tuples)


def forbidden(variables: Iterable[object], rows: Iterable[Any]) -> Constraint:
    return ~allowed(variables, rows)


def automaton(
    variables: Iterable[object],
    start: object,
    accepting: Iterable[object],
    transitions: Iterable[Any],
) -> Constraint:
    """Require a path from `start` to an accepting state that reads the variables' labels in order.

    `transitions` has (state, label, state) triples. Several may share a state and a label.
    """
    names, triples = _list_names(variables, "for the automaton to read"), []
    try:
        states = {start: 0}
        for transition in transitions:
            if isinstance(transition, str) or len(triple := tuple(transition)) != 3:
                raise ConstraintError(f"expected (state, label, state), got {transition!r:.60}")
            source, target = (states.setdefault(state, len(states)) for state in triple[::2])
            triples.append((source, triple[1], target))
        hash(tuple(triples))
        is_single = isinstance(accepting, str) or not isinstance(accepting, Iterable)
        final_states = [accepting] if is_single else list(accepting)
        unknown = [state for state in final_states if state not in states]
    except TypeError as error:
        raise ConstraintError(
            f"automaton takes triples of hashable states and labels: {error}"
        ) from None
    if unknown and len(unknown) == len(final_states):
        raise ConstraintError(f"the accepting state {unknown[0]!r:.60} is in no transition")
    indices = [states[state] for state in final_states if state in states]
    return syntax.AutomatonConstraint(names, indices, triples)


def _list_names(variables: Iterable[object], purpose: str) -> list[str]:
    names = []
    for operand in map(syntax.to_expression, _list_operands(variables)):
        if not isinstance(operand.key, str):
            raise ConstraintError(f"expected a variable {purpose}, got {operand!r:.60}")
        names.append(operand.key)
    return names


def _list_operands(items: Iterable[object]) -> list[object]:
    iterable = [items] if isinstance(items, str) or not isinstance(items, Iterable) else items
    return [var(item) if isinstance(item, str) else item for item in iterable]
