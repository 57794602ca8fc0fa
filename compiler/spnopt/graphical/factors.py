"""Compile a product of factors to a circuit, by recording the steps of variable elimination."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints
from spnopt.circuit import LEAF, PRODUCT, SUM, Circuit, Variable, Variables, assemble_circuit
from spnopt.circuit.array_builder import CircuitArraysBuilder, compute_log_weights
from spnopt.errors import BudgetError, CircuitError, FormatError
from spnopt.graphical.ordering import EliminationOrder, find_elimination_order

MAX_ENTRIES = 5_000_000  # over all bags; each entry becomes a node and a few edges
MAX_SCOPE = 60  # variables in one table: numpy's arrays have at most 64 axes
ROW_SUM_TOLERANCE = 0.02  # published conditional tables are rounded, some to two decimals
_MIN_FILL_WIDTH_LIMIT = 60  # from here, the slower min-fill would exceed MAX_ENTRIES too


class Factor(NamedTuple):
    """Axis i of the table belongs to the variable with index `scope[i]`."""

    scope: tuple[int, ...]
    log_table: Floats

    @classmethod
    def from_table(cls, scope: Sequence[int], table: Floats) -> Factor:
        return cls(tuple(scope), compute_log_weights(np.asarray(table)))


def normalise_rows(table: Floats) -> Floats:
    """Undo the rounding of a conditional table, whose last axis is the child's.

    Otherwise the row sums would reweight the parents' values.
    """
    totals: Floats = table.sum(axis=-1, keepdims=True)
    return table / totals


def compile_factors(variables: Variables, factors: Sequence[Factor]) -> Circuit:
    """Return a circuit that equals the factors' product, so `log_total` is their ln Z.

    Raises:
        BudgetError: naming the width, when the best order found needs too many entries.
    """
    order = _find_smallest_order(variables.sizes.tolist(), [factor.scope for factor in factors])
    steps = {v: step for step, v in enumerate(order.vertices)}
    buckets: list[list[Factor]] = [[] for _ in order.vertices]
    for factor in factors:
        buckets[min(map(steps.__getitem__, factor.scope), default=0)].append(factor)

    builder = CircuitArraysBuilder()
    slots = np.arange(variables.slot_count)
    builder.add_grid(LEAF, slots[:, None])  # so each indicator's node index equals its slot
    messages: dict[int | None, list[tuple[Sequence[int], Ints]]] = {}
    for step, v in enumerate(order.vertices):
        axes = [*sorted(order.bags[step] - {v}), v]
        shape = variables.sizes[axes].tolist()
        log_weight = np.zeros(shape)
        for scope, log_table in buckets[step]:
            log_weight += _align_axes(log_table, scope, axes)
        indicators = np.broadcast_to(slots[variables.start[v] : variables.start[v + 1]], shape)
        incoming = [_align_axes(table, scope, axes) for scope, table in messages.pop(step, [])]
        if incoming:
            children = np.stack(np.broadcast_arrays(indicators, *incoming), axis=-1)
            message = builder.add_grid(SUM, builder.add_grid(PRODUCT, children), log_weight)
        else:
            message = builder.add_grid(LEAF, indicators, log_weight)
        messages.setdefault(order.parents[step], []).append((axes[:-1], message))
    builder.add_grid(PRODUCT, np.array([root for _, root in messages[None]]))
    circuit = assemble_circuit(variables, builder.build_arrays()).simplified
    return replace(circuit, ids=np.arange(circuit.net.nodes))


def import_factors(variables: Sequence[Variable], factors: Sequence[Factor]) -> Circuit:
    """Call `compile_factors` on an imported model, reporting an invalid one as FormatError."""
    if not variables:
        raise FormatError("the model has no variables")
    try:
        return compile_factors(Variables(variables), factors)
    except CircuitError as error:
        raise FormatError(str(error)) from None


def _find_smallest_order(sizes: list[int], scopes: list[tuple[int, ...]]) -> EliminationOrder[int]:
    def count_entries(order: EliminationOrder[int]) -> int:
        return sum(math.prod(sizes[v] for v in bag) for bag in order.bags)

    cliques = [*((v,) for v in range(len(sizes))), *scopes]
    order = find_elimination_order(cliques, "min-degree")
    if order.width < _MIN_FILL_WIDTH_LIMIT:
        order = min(order, find_elimination_order(cliques, "min-fill"), key=count_entries)
        if count_entries(order) <= MAX_ENTRIES:
            return order
    raise BudgetError(
        f"the model is too wide: the best elimination order found has width {order.width}, "
        f"and its tables exceed the limit of {MAX_ENTRIES:,} entries"
    )


def _align_axes(table: Floats | Ints, scope: Sequence[int], axes: list[int]) -> Floats | Ints:
    """Return a view of the table that broadcasts over `axes`."""
    padded = table.reshape(table.shape + (1,) * (len(axes) - len(scope)))
    return np.moveaxis(padded, range(len(scope)), [axes.index(v) for v in scope])
