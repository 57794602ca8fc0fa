"""Hybrid-product belief propagation (Liu and Ihler 2013), with every X maximised and root Y = 1.

A message about a binary Y is one number. Upwards, towards the circuit's root, it is ln P(Y = 1).
Downwards it is proportional to 1 + d Y with d >= 0, and is stored as the log-slope ln d or as the
log-ratio ln(1 + d). All arithmetic is in log space, so nothing underflows.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from padd.arrays import Bools, Floats, Ints
from spnopt._support.jit import kernel
from spnopt.bayesnet.network import BayesNet
from spnopt.circuit import LEAF, PRODUCT, CircuitArrays
from spnopt.circuit.simplify import log_add

_ROOT_LOG_SLOPE = 1e6  # encodes Y = 1; finite, so that a message can be divided out of a product
_SOFTPLUS_CUTOFF = 37.0  # 1 + exp(-37) rounds to 1
_ESTIMATED_PASSES = 4  # over the edges; decides whether the kernel is compiled


class _BeliefMessages(NamedTuple):
    upward: Floats  # per node: ln P(Y = 1), from its children
    log_slope: Floats  # per unshared node: the downward message
    log_ratio: Floats  # per shared node: the product of the downward messages
    edge_upward: Floats  # per edge: the child's upward message
    edge_log_ratio: Floats  # per edge to a shared node: the downward message
    log_belief: Floats  # per slot, up to an additive constant


def iterate_beliefs(network: BayesNet, positions: Ints | None) -> Iterator[tuple[Ints, Floats]]:
    """Yield each iteration's assignment and log-beliefs, starting from `positions` or uniformly.

    Each X sends the indicator of its best value, the first one in a tie.
    """
    net, variables = network.net, network.variables
    children = net.child[~net.find_leaf_edges()]
    is_shared = np.bincount(children, minlength=net.nodes) > 1
    sizes = [net.nodes] * 3 + [net.edges] * 2 + [variables.slot_count]
    messages = _BeliefMessages(*map(np.zeros, sizes))
    send_messages = _send_messages.select_implementation(_ESTIMATED_PASSES * net.edges)
    while True:
        if positions is None:
            inputs = -np.log(variables.sizes)[variables.slot_variable]
        else:
            inputs = variables.encode_positions(positions)
        send_messages(net, is_shared, inputs, messages)
        ranked_slots = np.lexsort((-messages.log_belief, variables.slot_variable))
        positions = ranked_slots[variables.start[:-1]] - variables.start[:-1]
        yield positions, messages.log_belief.copy()


@kernel
def _to_log_ratio(log_slope: float) -> float:
    """Return the softplus ln(1 + exp(`log_slope`))."""
    if log_slope > _SOFTPLUS_CUTOFF:
        return log_slope
    return 0.0 if log_slope < -_SOFTPLUS_CUTOFF else math.log1p(math.exp(log_slope))


@kernel
def _to_log_slope(log_ratio: float) -> float:
    """Invert `_to_log_ratio`."""
    if log_ratio > _SOFTPLUS_CUTOFF:
        return log_ratio
    return math.log(math.expm1(log_ratio)) if log_ratio > 0.0 else -math.inf


@kernel
def _send_messages(
    net: CircuitArrays, is_shared: Bools, inputs: Floats, messages: _BeliefMessages
) -> None:
    """Send every upward message, then every downward message."""
    kinds, start, child, log_weight = net
    upward, log_slope, log_ratio, edge_upward, edge_log_ratio, log_belief = messages
    root = len(kinds) - 1
    for n in range(root + 1):
        total = 0.0 if kinds[n] == PRODUCT else -math.inf
        for e in range(start[n], start[n + 1]):
            c = child[e]
            sent = inputs[c] if kinds[n] == LEAF else upward[c]
            if kinds[n] != LEAF and is_shared[c]:
                cavity = log_ratio[c] - edge_log_ratio[e]  # from the other parents of c
                sent = min(sent + cavity - _to_log_ratio(sent + _to_log_slope(cavity)), 0.0)
            edge_upward[e] = sent
            total = total + sent if kinds[n] == PRODUCT else log_add(total, log_weight[e] + sent)
        upward[n] = total
    for n in range(root):
        log_ratio[n] = 0.0
    for s in range(len(log_belief)):
        log_belief[s] = 0.0
    log_slope[root] = _ROOT_LOG_SLOPE
    for n in range(root, -1, -1):
        incoming = _to_log_slope(log_ratio[n]) if is_shared[n] else log_slope[n]
        for e in range(start[n], start[n + 1]):
            if kinds[n] == LEAF:
                log_belief[child[e]] += _to_log_ratio(incoming + log_weight[e])
                continue
            sibling = 2 * start[n] + 1 - e
            term = incoming + log_weight[sibling] + edge_upward[sibling]
            sent = term if kinds[n] == PRODUCT else incoming + log_weight[e] - _to_log_ratio(term)
            log_slope[child[e]] = sent
            if is_shared[child[e]]:
                edge_log_ratio[e] = _to_log_ratio(min(sent, _ROOT_LOG_SLOPE))
                log_ratio[child[e]] += edge_log_ratio[e]
