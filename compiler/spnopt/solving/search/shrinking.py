"""Rebuild a region as a smaller subproblem, without the sums' negligible children."""

import math

import numpy as np

from padd.arrays import Floats, compute_segment_ids
from spnopt.circuit import SUM, CircuitArrays
from spnopt.circuit.sweeps import BOUND, run_forward_pass, sweep_down
from spnopt.solving.search.bound import UNDERFLOW
from spnopt.solving.search.relaxation import Region
from spnopt.solving.search.subproblem import Subproblem

_MAX_GAP = 0.01  # the allowance treats `gap` as a relative error, which holds only if it is small


def shrink_region(region: Region, log_incumbent: float, gap: float) -> tuple[Subproblem, Floats]:
    """Return the subproblem, and its rows' multipliers in the component with the highest bound.

    Each call drops at most half of the unused allowance, so the total stays below `gap / 4`.
    """
    problem = region.relaxation.problem
    allowance = log_incumbent + math.log(min(gap, _MAX_GAP) / 4)
    if allowance > -math.inf:
        allowance += math.log(-math.expm1(min(problem.log_dropped - allowance, -1e-30)) / 2)
    drop = _drop_edges if region.relaxation.dense is None else _drop_trees
    reduced, kept_rows = problem.restrict(region.is_allowed, *drop(region, allowance))
    return reduced, region.multipliers[region.bounds.argmax(), kept_rows]


def _drop_trees(region: Region, allowance: float) -> tuple[CircuitArrays, float]:
    """Return the net without its negligible dense trees, and their log-mass. Layers stay whole."""
    problem, dense = region.relaxation.problem, region.relaxation.dense
    net, masses = problem.net, region.bounds + problem.log_scale
    is_negligible = masses <= allowance - math.log(len(masses))
    if dense is None or net.kind[-1] != SUM or not is_negligible.any():
        return net, -math.inf
    log_weight = net.log_weight.copy()
    log_weight[net.start[-2] :][is_negligible[dense.root_edge_tree]] = -np.inf
    log_dropped = float(np.logaddexp.reduce(masses[is_negligible]))
    return CircuitArrays.from_arrays(net.kind, net.start, net.child, log_weight), log_dropped


def _drop_edges(region: Region, allowance: float) -> tuple[CircuitArrays, float]:
    """Return the mixture without its negligible edges, and their log-mass."""
    problem, net = region.relaxation.problem, region.relaxation.mixture
    inputs, log_dropped = np.where(region.is_allowed, 0.0, -np.inf), -math.inf
    tape = run_forward_pass(net, inputs, BOUND)
    if tape.root_value > -math.inf:  # drop the edges through which a negligible mass can flow
        compute_flows = sweep_down.select_implementation(net.edges)
        compute_flows(net, 0, net.nodes - 1, BOUND, tape, False, inputs)
        parent, log_weight = compute_segment_ids(net.start), net.log_weight.copy()
        edges = np.flatnonzero(net.kind[parent] == SUM)
        flows = tape.flow[parent[edges]] * tape.term[edges].clip(0, 1)
        masses = np.log(flows + UNDERFLOW) + tape.root_value
        components = masses[-len(region.bounds) :]
        np.minimum(components, region.bounds, out=components)
        masses += problem.log_scale
        is_negligible = masses <= allowance - math.log(len(edges))
        log_weight[edges[is_negligible]] = -np.inf
        log_dropped = float(np.logaddexp.reduce(masses[is_negligible], initial=-np.inf))
        net = CircuitArrays.from_arrays(net.kind, net.start, net.child, log_weight)
    return net, log_dropped
