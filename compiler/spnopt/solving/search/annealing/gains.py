"""The heuristic's only access to the circuit: the value of each slot, given the other variables."""

import numpy as np

from padd.arrays import Floats, Ints, compute_segment_ids
from spnopt.circuit.dense.program import DenseProgram
from spnopt.circuit.sweeps import BOUND, Tape, sweep_down, sweep_up
from spnopt.solving.search.dense.selection import select_dense_layers
from spnopt.solving.search.dense.sweeps import BOUND_RATIOS, UPWARD, sweep_tree
from spnopt.solving.search.dense.tape import DenseTape
from spnopt.solving.search.subproblem import Subproblem

# The log-input of an unchosen value. Unlike -inf, it leaves the value a marginal to divide by it.
MIN_LOG_INPUT = -100.0
_MIN_MARGINAL = 1e-300  # replaces zero, so that every gain is finite
_CASE_LIMIT = 1  # more cases give tighter marginals, but fewer runs and no better answers
_CALL_WORK = 8000  # the loop steps charged for the numpy calls around one sweep


class GainEvaluator:
    """Sweeps a problem's circuit with every leaf at its largest term, as the bound does.

    Summing the leaves instead would favour broad mixture components over peaked ones.
    """

    def __init__(self, problem: Subproblem) -> None:
        self._problem, self.slot_variable = problem, compute_segment_ids(problem.start)
        layers = select_dense_layers(problem, log_incumbent=0.0)  # zeros may be rounded up here
        self._sweeper = (
            _DenseMarginals(problem, layers.program) if layers else _SparseMarginals(problem)
        )

    def compute_gains(self, inputs: Floats) -> tuple[float, Floats, int]:
        """Return the log-value at the finite log-`inputs`, each slot's gain, and the work.

        A gain is the log-value with that slot chosen and its input removed, relative to the
        variable's best slot. At an assignment, that is the exact effect of each single change.
        """
        log_value, marginals, work = self._sweeper.compute_marginals(inputs)
        gains = self.normalize_scores(np.log(np.maximum(marginals, _MIN_MARGINAL)) - inputs)
        return log_value + self._problem.log_scale, gains, work + _CALL_WORK + 4 * len(inputs)

    def normalize_scores(self, scores: Floats) -> Floats:
        """Shift each variable's maximum to 0, and clip at `MIN_LOG_INPUT`."""
        maximum = np.maximum.reduceat(scores, self._problem.start[:-1])
        return np.maximum(scores - maximum[self.slot_variable], MIN_LOG_INPUT)

    def encode_slots(self, slots: Ints) -> Floats:
        inputs = np.full(len(self.slot_variable), MIN_LOG_INPUT)
        inputs[slots] = 0.0
        return inputs


class _SparseMarginals:
    def __init__(self, problem: Subproblem) -> None:
        self._net, self._tape = problem.net, Tape.allocate(problem.net)

    def compute_marginals(self, inputs: Floats) -> tuple[float, Floats, int]:
        net, tape, marginals = self._net, self._tape, np.empty(len(inputs))
        root = net.nodes - 1
        value = sweep_up.select_implementation(net.edges)(net, 0, root, inputs, BOUND, tape)
        sweep_down.select_implementation(net.edges)(net, 0, root, BOUND, tape, False, marginals)
        return value, marginals, 2 * net.edges


class _DenseMarginals:
    def __init__(self, problem: Subproblem, program: DenseProgram) -> None:
        self._program, self._edge_count = program, problem.net.edges
        self._tape = DenseTape.allocate(program, problem.slot_count, _CASE_LIMIT)

    def compute_marginals(self, inputs: Floats) -> tuple[float, Floats, int]:
        program, tape, work = self._program, self._tape, 0
        sweep = sweep_tree.select_implementation(self._edge_count)
        values, ratios = np.empty(program.tree_count), np.empty((program.tree_count, len(inputs)))
        for tree in range(program.tree_count):
            values[tree] = sweep(program, tape, tree, UPWARD, inputs)
            sweep(program, tape, tree, BOUND_RATIOS, ratios[tree])
            work += _CALL_WORK // 4 + 2 * int(tape.work[0])
        total = float(np.logaddexp.reduce(values))
        return total, np.einsum("t,ts->s", np.exp(values - total), ratios), work
