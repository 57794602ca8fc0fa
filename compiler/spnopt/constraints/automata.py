"""An automaton as one unit of flow through its unrolled, minimal deterministic graph.

Propagating the rows then removes every value that no accepted sequence has.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain

import numpy as np

from spnopt.constraints.builder import ConstraintBuilder
from spnopt.constraints.expressions import AutomatonConstraint
from spnopt.constraints.formulas import Formula
from spnopt.constraints.linear import Helper
from spnopt.constraints.symbol_table import DiscreteSymbol, QuerySymbol, SymbolTable
from spnopt.constraints.unrolled import UnrolledAutomaton
from spnopt.errors import BudgetError, ConstraintError, QueryError

MAX_CELLS = 2_000_000  # states times values, summed over the steps

_DEAD = -1

type _Layer = list[list[int]]  # by state and position, a state of the next layer or `_DEAD`
type _Moves = Callable[[frozenset[int]], list[frozenset[int]]]  # the next states, by position


def add_automaton(
    node: AutomatonConstraint, symbols: SymbolTable, builder: ConstraintBuilder, is_negated: bool
) -> None:
    """Require the automaton to accept, or to reject if `is_negated`."""
    steps, layers, is_accepting = _unroll_states(node, symbols)
    layers, root = _merge_states(layers, [0 if x != is_negated else _DEAD for x in is_accepting])
    if root == _DEAD:
        builder.add_row({}, 1, None)
    elif steps:
        first_helper = len(builder.helpers)
        arcs, _ = _add_flow(builder, steps, layers)
        automaton = UnrolledAutomaton(
            builder.variables.slot_variable[[step.first_slot for step in steps]],
            tuple(map(np.array, layers)),
            tuple(np.maximum(np.array(table) - builder.slot_count, _DEAD) for table in arcs),
            range(first_helper, len(builder.helpers)),
            builder.origin,
        )
        builder.automata.append(automaton)


def reify_automaton(
    node: AutomatonConstraint, symbols: SymbolTable, builder: ConstraintBuilder
) -> Formula:
    """Return the formula that the automaton accepts. Rejected sequences keep their paths."""
    steps, layers, is_accepting = _unroll_states(node, symbols)
    if len(set(is_accepting)) == 1:
        return is_accepting[0]
    _, inflows = _add_flow(builder, steps, _merge_states(layers, [*map(int, is_accepting)])[0])
    return builder.make_range(inflows[1], 1, None)


def _unroll_states(
    node: AutomatonConstraint, symbols: SymbolTable
) -> tuple[list[QuerySymbol], list[_Layer], list[bool]]:
    """Run the subset construction. Return the query steps, and which last states accept."""
    steps, layers, cell_count = list[QuerySymbol](), list[_Layer](), 0
    subsets = [frozenset([0])]
    for symbol, moves in _bind_steps(node, symbols):
        if (cell_count := cell_count + len(subsets) * len(symbol.variable.values)) > MAX_CELLS:
            raise BudgetError(
                f"the unrolled automaton has more than {MAX_CELLS:,} transitions "
                f"at {symbol.variable.name}"
            )
        targets = list(map(moves, subsets))
        if isinstance(symbol, QuerySymbol):
            indices: dict[frozenset[int], int] = {}
            layers.append([[indices.setdefault(x, len(indices)) for x in row] for row in targets])
            steps.append(symbol)
            subsets = list(indices)
        else:
            subsets = [row[symbol.position] for row in targets]
    return steps, layers, [not subset.isdisjoint(node.accepting) for subset in subsets]


def _bind_steps(
    node: AutomatonConstraint, symbols: SymbolTable
) -> list[tuple[DiscreteSymbol, _Moves]]:
    """Resolve names and labels. A label may be missing from some of the domains, but not all."""
    steps, moves_by_domain = [], dict[object, _Moves]()
    labels = dict.fromkeys(label for _, label, _ in node.transitions)
    matched, errors = set[object](), dict[object, QueryError]()
    for name in node.names:
        if not isinstance(symbol := symbols[name], DiscreteSymbol):
            raise ConstraintError(f"automaton reads discrete circuit variables, and {name} is not")
        variable = symbol.variable
        if (domain := (variable.values, variable.spellings)) not in moves_by_domain:
            positions = {}
            for label in labels:
                try:
                    positions[label] = variable.get_position(label)
                except QueryError as error:
                    errors[label] = error
            triples = [(a, positions[x], b) for a, x, b in node.transitions if x in positions]
            moves_by_domain[domain] = _build_moves(triples, len(variable.values))
            matched |= positions.keys()
        steps.append((symbol, moves_by_domain[domain]))
    for label in errors:
        if label not in matched:
            raise errors[label]
    return steps


def _build_moves(triples: list[tuple[int, int, int]], domain_size: int) -> _Moves:
    outgoing = defaultdict[int, list[tuple[int, int]]](list)
    for source, position, target in triples:
        outgoing[source].append((position, target))

    @cache
    def list_targets(subset: frozenset[int]) -> list[frozenset[int]]:
        targets = [frozenset[int]()] * domain_size
        for position, target in chain.from_iterable(map(outgoing.__getitem__, subset)):
            targets[position] |= {target}
        return targets

    return list_targets


def _merge_states(layers: list[_Layer], classes: list[int]) -> tuple[list[_Layer], int]:
    """Merge equivalent states, given the last layer's classes. Return the root's class too."""
    merged = []
    for layer in reversed(layers):
        indices: dict[tuple[int, ...], int] = {}
        rows = [tuple(classes[state] for state in row) for row in layer]
        classes = [indices.setdefault(x, len(indices)) if max(x) >= 0 else _DEAD for x in rows]
        merged.append([list(row) for row in indices])
    return merged[::-1], classes[0]


def _add_flow(
    builder: ConstraintBuilder, steps: Sequence[QuerySymbol], layers: list[_Layer]
) -> tuple[list[_Layer], dict[int, dict[int, int]]]:
    """Return each cell's column, and the terms that enter each state of the last layer."""
    tables, inflows = [], dict[int, dict[int, int]]()
    for step, layer in zip(steps, layers, strict=True):
        table, next_inflows = [], defaultdict[int, dict[int, int]](dict)
        for state, row in enumerate(layer):
            slots = defaultdict[int, list[int]](list)
            for slot, target in enumerate(row, step.first_slot):
                slots[target].append(slot)
            arcs = {x: builder.add_helper(Helper(None, 0, 1)) for x in slots if x != _DEAD}
            for target, arc in arcs.items():
                next_inflows[target][arc] = 1
                if len(slots) > 1:
                    builder.add_row(dict.fromkeys(slots[target], 1) | {arc: -1}, 0, None)
            supply, outflow = 0 if inflows else -1, dict.fromkeys(arcs.values(), -1)
            builder.add_row(inflows.get(state, {}) | outflow, supply, supply)
            table.append([arcs.get(target, _DEAD) for target in row])
        supported = defaultdict[tuple[int, ...], list[int]](list)
        for slot, supports in enumerate(zip(*table, strict=True), step.first_slot):
            supported[tuple(arc for arc in supports if arc != _DEAD)].append(slot)
        for supports, group in supported.items():
            builder.add_row(dict.fromkeys(supports, 1) | dict.fromkeys(group, -1), 0, None)
        tables.append(table)
        inflows = next_inflows
    return tables, inflows
