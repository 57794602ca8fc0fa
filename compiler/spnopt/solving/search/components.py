"""Sweeps of one component of a flat mixture, with their work counted."""

from padd.arrays import Floats
from spnopt._support.intrinsics import call_indirect
from spnopt._support.jit import kernel
from spnopt.circuit import CircuitArrays
from spnopt.circuit.sweeps import sweep_down, sweep_up
from spnopt.solving.search.dense.sweeps import BOUND_RATIOS, GRADIENT, UPWARD
from spnopt.solving.search.lookahead import look_ahead
from spnopt.solving.search.state import VisitState


@kernel
def _get_node_range(net: CircuitArrays, component: int) -> tuple[int, int]:
    """Return the first node and the root of `component`."""
    edge = net.start[len(net.kind) - 1] + component
    return net.child[edge - 1] + 1 if component else 0, net.child[edge]


@kernel
def _sweep_dense(state: VisitState, component: int, direction: int, slots: Floats) -> float:
    address, program, tape = state.dense
    log_bound = call_indirect(address, (program, tape, component, direction, slots))
    state.scalars.work += tape.work[0]
    return log_bound


@kernel
def evaluate_component(state: VisitState, component: int, mode: int) -> float:
    """Sweep up from `state.inputs`, and return the component's weighted log-value.

    On dense layers the result is an upper bound on it, and every `mode` is BOUND.
    """
    if state.dense.address:
        return _sweep_dense(state, component, UPWARD, state.inputs)
    return evaluate_sparse_component(state, component, mode)


@kernel
def evaluate_sparse_component(state: VisitState, component: int, mode: int) -> float:
    """Sweep a component of `state.net` edge by edge, which is exact over any range."""
    net = state.net
    first, root = _get_node_range(net, component)
    state.scalars.work += net.start[root + 1] - net.start[first] + len(state.inputs)
    log_weight = float(net.log_weight[net.start[len(net.kind) - 1] + component])
    return log_weight + sweep_up(net, first, root, state.inputs, mode, state.tape)


@kernel
def compute_marginals(state: VisitState, component: int, mode: int, is_argmax: bool) -> None:
    """Sweep an evaluated component down, into `state.marginals`."""
    if state.dense.address:
        _sweep_dense(state, component, GRADIENT if is_argmax else BOUND_RATIOS, state.marginals)
        return
    first, root = _get_node_range(state.net, component)
    state.scalars.work += state.net.start[root + 1] - state.net.start[first]
    sweep_down(state.net, first, root, mode, state.tape, is_argmax, state.marginals)


@kernel
def compute_lookahead_marginals(state: VisitState, component: int) -> float:
    """Fill `state.marginals` by lookahead; return the decrease in the component's log-bound."""
    tape, layout, cells = state.tape, state.layout, state.lookahead_cells
    first, root = _get_node_range(state.net, component)
    previous = tape.value[root]
    state.scalars.work += look_ahead(state.net, first, root, tape, layout, cells)
    for s in range(len(state.marginals)):
        state.marginals[s] = cells[layout.cell[root] + layout.column[s]]
    return float(previous - tape.value[root])
