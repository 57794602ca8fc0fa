"""Srebro's method: search for the maximum-likelihood Markov network of bounded treewidth."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations
from random import Random

import numpy as np

from spnopt._support.deadline import NO_DEADLINE, Deadline, DeadlineExceeded
from spnopt.circuit import Variables
from spnopt.errors import BudgetError
from spnopt.graphical.factors import MAX_ENTRIES
from spnopt.learning.data_matrix import DataMatrix
from spnopt.learning.hypertree import Structure, build_greedy_hypertree, extend_hypertree
from spnopt.learning.local_search import MIN_IMPROVEMENT, iter_local_search
from spnopt.learning.marginals import Marginals
from spnopt.learning.network import MarkovNetwork
from spnopt.learning.scoring import Family, FamilyScorer
from spnopt.learning.settings import ProgressHook, TreewidthSettings
from spnopt.learning.stochastic_em import sample_missing_cells

MAX_EXACT_FAMILIES = 10_000  # bounds the CP-SAT model, which has a literal for each family

# Without a time limit the searches stop by deterministic work, so that a seed is reproducible.
_LOCAL_SEARCH_WORK, _MAX_ENUMERATION_WORK = 2_000_000_000, 2_500_000_000
_CP_SAT_WORK = {"auto": 2.0, "exact": 30.0}
_MAX_STALLED_ROUNDS = 100  # per variable; the local search stops after this many without a gain
_ROUNDING_COUNT = 4  # randomised roundings of the windmill LP; trades time against the best one
_MAX_AUTO_EXACT_FAMILIES = 850  # up to 12 variables at width 2, and 9 at width 3
# The fraction of the remaining time that each stage gets when another stage follows it.
_EM_TIME_FRACTION, _STAGE_TIME_FRACTION = 1 / 3, 1 / 2


def learn_network(
    data: DataMatrix,
    variables: Variables,
    settings: TreewidthSettings,
    seed: int,
    deadline: Deadline,
    advance: ProgressHook,
) -> MarkovNetwork:
    """Return the best network found by `deadline`. `advance` receives each completed fraction."""
    width, search = int(settings.width), settings.search
    _check_size(variables, width, search)
    em_deadline = _split_deadline(deadline, _EM_TIME_FRACTION)
    data = sample_missing_cells(data, width, np.random.default_rng(seed), em_deadline)
    scorer = FamilyScorer(data, deadline)
    structure = _find_structure(scorer, width, search, Random(seed), advance)
    marginals = Marginals(data, structure.families, settings.smoothing)
    return MarkovNetwork(variables, scorer, structure, marginals)


def _check_size(variables: Variables, width: int, search: str) -> None:
    largest = variables.sizes.argsort(kind="stable")[::-1][:width].tolist()
    entry_count = math.prod(variables.sizes[largest].tolist()) * variables.slot_count
    if entry_count > MAX_ENTRIES:
        names = ", ".join(variables[v].name for v in largest)
        raise BudgetError(
            f"at width {width} the tables could reach {entry_count:,} entries, and the limit is "
            f"{MAX_ENTRIES:,}: lower the width, or give fewer values to {names}"
        )
    size = len(variables)
    if search == "exact" and width > 1 and _count_families(size, width) > MAX_EXACT_FAMILIES:
        max_size = max(n for n in range(1, size) if _count_families(n, width) <= MAX_EXACT_FAMILIES)
        raise BudgetError(
            f"the exact search takes at most {max_size} columns at width {width}, not {size}"
        )


def _find_structure(
    scorer: FamilyScorer, width: int, search: str, rng: Random, advance: ProgressHook
) -> Structure:
    deadline, best = scorer.deadline, build_greedy_hypertree(scorer, width)
    if width == 1 or scorer.variable_count <= width + 1:
        scorer.deadline = NO_DEADLINE
        return Structure(best, scorer.sum_gains(best))
    is_small = _count_families(scorer.variable_count, width) <= _MAX_AUTO_EXACT_FAMILIES
    is_exact = search == "exact" or (search == "auto" and is_small)
    if search == "windmill":
        farms = _iter_completed_farms(scorer, width, rng)
        return Structure(max(farms, key=scorer.compute_log_likelihood, default=best))
    if search != "greedy":
        scorer.deadline = _split_deadline(deadline, _STAGE_TIME_FRACTION)
        farms = _iter_completed_farms(scorer, width, rng)
        best = max([best, *farms], key=scorer.compute_log_likelihood)
    fraction = _STAGE_TIME_FRACTION if is_exact else 1.0
    scorer.deadline = _split_deadline(deadline, fraction)
    best = _run_local_search(scorer, width, best, rng, lambda step: advance(step * fraction))
    if not is_exact:
        return Structure(best)
    from spnopt.learning.exact import find_maximum_hypertree

    scorer.deadline = NO_DEADLINE  # the bound needs the gain of every family, and there are few
    work_limit = _CP_SAT_WORK[search] if deadline == NO_DEADLINE else math.inf
    return find_maximum_hypertree(scorer, width, best, work_limit, deadline)


def _split_deadline(deadline: Deadline, fraction: float) -> Deadline:
    return Deadline.from_timeout(deadline.remaining_seconds * fraction)


def _count_families(variable_count: int, width: int) -> int:
    return variable_count * sum(math.comb(variable_count - 1, size) for size in range(width + 1))


def _iter_completed_farms(scorer: FamilyScorer, width: int, rng: Random) -> Iterator[list[Family]]:
    """Yield randomised roundings of the windmill-farm LP, each extended to a hypertree."""
    if scorer.deadline.is_expired:
        return
    from spnopt.learning.windmill import FarmProgram, list_candidate_paths

    largest = tuple(scorer.data.sizes.argsort()[-width:].tolist())
    enumeration_work = math.comb(scorer.variable_count, width) * scorer.estimate_work(largest)
    with suppress(DeadlineExceeded):
        # Score every parent set if that is cheap: some dependencies show in no smaller set.
        if enumeration_work <= _MAX_ENUMERATION_WORK:
            for parents in combinations(range(scorer.variable_count), width):
                scorer.compute_gains(parents)
        program = FarmProgram(scorer, list_candidate_paths(scorer, width))
        for _ in range(_ROUNDING_COUNT):
            yield extend_hypertree(scorer, width, [], program.round_solution(rng))


def _run_local_search(
    scorer: FamilyScorer, width: int, best: list[Family], rng: Random, advance: ProgressHook
) -> list[Family]:
    initial_work, timeout = scorer.work, scorer.deadline.remaining_seconds

    def compute_progress() -> float:
        if timeout == math.inf:
            return min((scorer.work - initial_work) / _LOCAL_SEARCH_WORK, 1.0)
        return 1 - scorer.deadline.remaining_seconds / timeout if timeout else 1.0

    with suppress(DeadlineExceeded):
        best_gain, stalled_rounds, progress = scorer.sum_gains(best), 0, 0.0
        for gain, families in iter_local_search(scorer, width, best, rng):
            stalled_rounds += 1
            if gain > best_gain + MIN_IMPROVEMENT:
                best, best_gain, stalled_rounds = families, gain, 0
            previous, progress = progress, compute_progress()
            advance(progress - previous)
            if progress == 1 or stalled_rounds > _MAX_STALLED_ROUNDS * scorer.variable_count:
                break
    return best
