"""Layered deterministic graphs over a chain's steps: automata, rows, and their products."""

from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padd.arrays import Bools, Ints
from spnopt.constraints.unrolled import UnrolledAutomaton
from spnopt.solving.search.chains.scaling import STEP_WORK

# Per step, by state and position: the next state, or -1. It starts in state 0, and every state
# after the last step accepts.
type LayeredGraph = list[Ints]
type GraphBuilder = Generator[int, None, LayeredGraph | None]  # yields its work
type _States = NDArray[Any]  # one scalar or vector for each state

_ARC_WORK = 30  # loop steps


def create_free_graph(sizes: Sequence[int]) -> LayeredGraph:
    """Return the graph that accepts every assignment."""
    return [np.zeros((1, size), np.int64) for size in sizes]


def explore_graph(
    initial: _States,
    expand: Callable[[int, _States], tuple[_States, Bools]],
    arc_costs: Sequence[int],
    max_cost: int,
) -> GraphBuilder:
    """Return the graph that is reachable from the one state in `initial`; None beyond `max_cost`.

    `expand(step, states)` returns the next states and their validity, by state and position.
    `arc_costs` has the cost of all the arcs of one state, for each step.
    """
    graph, states = [], initial
    for step, cost in enumerate(arc_costs):
        if (max_cost := max_cost - len(states) * cost) < 0:
            return None
        targets, is_valid = expand(step, states)
        successors, axis = np.full(is_valid.shape, -1), 0 if initial.ndim > 1 else None
        states, successors[is_valid] = np.unique(targets[is_valid], return_inverse=True, axis=axis)
        graph.append(successors)
        yield STEP_WORK // 2 + _ARC_WORK * targets.size
    return graph


def intersect_graphs(
    first: LayeredGraph, second: LayeredGraph, arc_costs: Sequence[int], max_cost: int
) -> GraphBuilder:
    def expand(step: int, pairs: Ints) -> tuple[Ints, Bools]:
        left, right = first[step][pairs >> 32], second[step][pairs & 0xFFFFFFFF]
        return left << 32 | right, (left >= 0) & (right >= 0)

    return explore_graph(np.zeros(1, np.int64), expand, arc_costs, max_cost)


def align_automaton(
    automaton: UnrolledAutomaton, order: Ints, sizes: Sequence[int], max_cells: int
) -> GraphBuilder:
    """Return `automaton` as a graph over the variables in `order`, whose domains have `sizes`.

    Return None unless it reads them in that order, or in reverse within `max_cells`.
    """
    steps = order.argsort()[automaton.variables]
    layers: LayeredGraph | None = list(automaton.successors)
    if not (np.diff(steps) > 0).all():
        steps = steps[::-1]
        if not (np.diff(steps) > 0).all():
            return None
        layers = yield from _reverse_graph(list(automaton.successors), max_cells)
    if layers is None:
        return None
    graph, state_count, read = [], 1, dict(zip(steps.tolist(), layers, strict=True))
    for step, size in enumerate(sizes):
        if step in read:
            graph.append(read[step])
            state_count = int(read[step].max(initial=-1)) + 1
        else:
            graph.append(np.broadcast_to(np.arange(state_count)[:, None], (state_count, size)))
    return graph


def _reverse_graph(graph: LayeredGraph, max_cells: int) -> GraphBuilder:
    """Apply the subset construction to the reversed arcs of a graph with one final state."""

    def expand(step: int, subsets: Bools) -> tuple[Bools, Bools]:
        successors = graph[-1 - step].T
        predecessors = subsets[:, successors] & (successors >= 0)
        return predecessors, predecessors.any(axis=2)

    return explore_graph(np.ones((1, 1), bool), expand, [x.size for x in graph[::-1]], max_cells)
