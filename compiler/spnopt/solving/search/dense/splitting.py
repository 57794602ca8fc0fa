"""A bound that branches on the latent variables of a RAT-SPN, instead of on its query variables.

One set of multipliers lets different induced trees violate the rows in opposite directions. The
root is linear in each layer, so a partition of a layer's units splits it into two terms, and each
term gets its own multipliers. The term with the highest bound is split next.
"""

import heapq
import itertools
import math
from collections.abc import Callable

import numpy as np

from spnopt.circuit.dense.detection import may_be_dense
from spnopt.circuit.dense.program import GATHER
from spnopt.solving.search.auxiliary import AuxiliaryResult, ProgressEvents
from spnopt.solving.search.dense.terms import DenseTerm, TermSplitter
from spnopt.solving.search.relaxation import Relaxation
from spnopt.solving.search.subproblem import Subproblem

_TREE_SWEEPS, _TERM_SWEEPS = 80, 12  # the work limits for tuning a whole tree, and a term of one
_MAX_STORED_ELEMENTS = 20_000_000  # in the queue's multipliers and masks, to limit memory
_TERM_WORK = 50_000  # the loop steps charged for a term's Python overhead
_REPORT_INTERVAL = 32  # splits between summations of the queue; a power of 2
_MIN_PROGRESS = 0.05  # the fraction of the gap that each doubling of the splits must close
# Splitting also stops when no term exceeds the incumbent by this many nats. The rest of the gap is
# then due to the sum over the terms, which only branching on the query variables closes.
_MIN_EXCESS = 1.0


def split_latents(problem: Subproblem, get_log_incumbent: Callable[[], float]) -> ProgressEvents:
    """Yield the work of each term, upper bounds, and the solutions that the terms round to."""
    if not len(problem.rows.lower) or not may_be_dense(problem.net):
        return
    relaxation = Relaxation(problem, get_log_incumbent())
    if relaxation.dense is None or GATHER not in relaxation.dense.program.opcode:
        return
    splitter, sequence = TermSplitter(relaxation, relaxation.dense), itertools.count()
    queue: list[tuple[float, int, DenseTerm]] = []
    terms, sweep_count = splitter.list_trees(), _TREE_SWEEPS
    parent_bound, unsplit_bound, checkpoint = math.inf, -math.inf, math.inf
    max_splits = _MAX_STORED_ELEMENTS // (len(terms[0].is_kept) + len(problem.rows.lower))
    for split_count in range(max_splits):
        for term in terms:
            log_bound, slots = splitter.tune_term(term, sweep_count, get_log_incumbent())
            heapq.heappush(queue, (-min(log_bound, parent_bound), next(sequence), term))
            if slots is not None:
                yield AuxiliaryResult(math.inf, slots)
            yield splitter.work + _TERM_WORK
            splitter.work = 0
        min_bound = max(get_log_incumbent() + _MIN_EXCESS, unsplit_bound - _MIN_EXCESS)
        is_finished = not queue or -queue[0][0] <= min_bound
        if is_finished or split_count % _REPORT_INTERVAL == 0:
            total = float(np.logaddexp.reduce([unsplit_bound, *(-entry[0] for entry in queue)]))
            yield AuxiliaryResult(total, None)
            if split_count >= _REPORT_INTERVAL and split_count.bit_count() == 1:
                is_finished |= checkpoint - total < _MIN_PROGRESS * (total - get_log_incumbent())
                checkpoint = total
        if is_finished:
            return
        priority, _, term = heapq.heappop(queue)
        terms, parent_bound, sweep_count = splitter.split_term(term), -priority, _TERM_SWEEPS
        if not terms:
            unsplit_bound = float(np.logaddexp(unsplit_bound, parent_bound))
