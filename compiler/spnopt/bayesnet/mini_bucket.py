"""Weighted mini-bucket elimination (Liu and Ihler 2011) on the network, through pyGMs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from padd.arrays import Ints
from spnopt._support.deadline import Deadline
from spnopt.bayesnet.network import BayesNet
from spnopt.errors import MissingExtraError

try:
    import pygms
    from pygms.wmb import WMB
except ImportError:
    raise MissingExtraError("pyGMs", "pygms") from None

I_BOUND = 8  # variables per mini-bucket; trades accuracy against time and memory
MAX_TABLE_SIZE = 4096  # entries per mini-bucket, for variables with large domains
_MAP_VARIABLE_WEIGHT = 1e-6  # a power sum with a weight this small is a maximum
_LOG_ZERO = -1e4  # moment matching subtracts log-tables, so their entries must be finite


def iter_assignments(network: BayesNet, deadline: Deadline) -> Iterator[Ints]:
    """Yield the value positions decoded after each iteration of message passing."""

    def iter_until_deadline(items: Iterator[Any]) -> Iterator[Any]:
        for item in items:
            deadline.check()
            yield item

    # pyGMs takes no time limit, so the lists that its long loops iterate over check `deadline`.
    class DeadlineCheckingList(list[Any]):
        def __iter__(self) -> Iterator[Any]:
            return iter_until_deadline(super().__iter__())

    query_count, node_count = len(network.variables), len(network.nodes)
    nodes = [pygms.Var(v, len(node.values)) for v, node in enumerate(network.nodes)]
    model = pygms.GraphModel(isLog=True)
    for family, log_table in iter_until_deadline(network.iter_families()):
        sorted_table = np.maximum(log_table, _LOG_ZERO).transpose(np.argsort(family))
        model.addFactors([pygms.Factor([nodes[v] for v in sorted(family)], sorted_table)])
    model.addFactors([pygms.Factor([nodes[-1]], [_LOG_ZERO, 0.0])])
    model.factors = DeadlineCheckingList(model.factors)
    solver = WMB(model, [*range(query_count, node_count), *range(query_count)])
    solver.buckets = [DeadlineCheckingList(bucket) for bucket in solver.buckets]
    solver.merge(solver.scoreByScope(I_BOUND, MAX_TABLE_SIZE))
    solver.setWeights([_MAP_VARIABLE_WEIGHT] * query_count + [1.0] * (node_count - query_count))
    while True:
        solver.msgForward(stepTheta=0.5, stepWeights=0.0)
        assignment = solver.assignBackward()
        yield np.array([assignment[node] for node in nodes[:query_count]], np.int64)
        solver.msgBackward()
