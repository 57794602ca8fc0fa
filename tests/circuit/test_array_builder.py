import math

import numpy as np
import pytest

from spnopt import CircuitBuilder
from spnopt.circuit import LEAF, PRODUCT, SUM, CircuitArraysBuilder, compute_log_weights
from spnopt.errors import BudgetError, CircuitError


def test_nodes_grids_and_edge_lists_combine_in_insertion_order():
    builder = CircuitArraysBuilder()
    assert builder.add_node(LEAF, [3]) == 0
    assert builder.add_grid(LEAF, [0, 1], [[[-1.0, -2.0]], [[-3.0, -4.0]]]).tolist() == [[1], [2]]
    assert builder.add_node(PRODUCT, []) == 3
    assert builder.add_node(SUM, [1], [-5.0]) == 4
    builder.add_edges(SUM, np.array([4, 3, 3]), np.array([2, 2, 1]), np.array([-6.0, -7.0, -8.0]))
    net = builder.build_arrays()
    assert net.kind.tolist() == [LEAF, LEAF, LEAF, SUM, SUM]
    assert net.start.tolist() == [0, 1, 3, 5, 7, 9]
    assert net.child.tolist() == [3, 0, 1, 0, 1, 2, 1, 1, 2]
    assert net.log_weight.tolist() == [0, -1, -2, -3, -4, -7, -8, -5, -6]

    copy = CircuitArraysBuilder()
    copy.copy_nodes(net)
    assert all(map(np.array_equal, copy.build_arrays(), net, strict=True))


@pytest.mark.parametrize(
    ("add", "noun"),
    [
        (lambda builder: builder.add_node(PRODUCT, [0, 0]), "edges"),
        (lambda builder: builder.add_edges(SUM, np.array([0, 0]), np.array([0, 0])), "edges"),
        (lambda builder: builder.add_grid(PRODUCT, np.broadcast_to(0, (1, 10**12))), "edges"),
        (lambda builder: builder.add_grid(PRODUCT, np.broadcast_to(0, (10**12, 1))), "nodes"),
    ],
)
def test_limits_are_checked_before_allocation(add, noun):
    builder = CircuitArraysBuilder(max_nodes=2, max_edges=3)
    builder.add_node(LEAF, [0])
    builder.add_edges(LEAF, np.array([0]), np.array([1]))
    with pytest.raises(BudgetError, match=f"too many {noun}"):
        add(builder)
    assert builder.add_node(PRODUCT, [0]) == 1  # exactly at both limits


def test_log_weights_of_lists_and_arrays_agree():
    weights, expected = [1.0, 0.0, -1.0, math.nan], [0.0, -math.inf, math.nan, math.nan]
    np.testing.assert_array_equal(compute_log_weights(weights), expected)
    np.testing.assert_array_equal(compute_log_weights(np.array(weights)), expected)


def test_circuit_builder_accepts_float_indices_and_stays_usable_after_errors():
    builder = CircuitBuilder({"x": 2})
    leaves = [builder.indicator("x", 0), builder.indicator("x", 1)]
    with pytest.raises(ValueError, match="could not convert"):
        builder.sum(leaves, [0.0, "a"], log=True)
    with pytest.raises(CircuitError) as caught:  # keeps the traceback, and its arrays, alive
        builder.build(builder.product(leaves))
    assert caught.value.node == 2
    circuit = builder.build(builder.sum(np.array(leaves, float), [1, 3]))
    assert circuit.marginals()["x"] == pytest.approx({0: 0.25, 1: 0.75})
