"""Divide each message by its upper bound, so that it lies in [0, 1] with its maximum near 1."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from padd.arrays import Floats
from spnopt._support.readonly import ReadOnly
from spnopt.passes.program import NO_SLOT, BilinearProgram


@dataclass(frozen=True, eq=False)
class ScaledProgram(ReadOnly):
    """The steps of `program`, with `coefficient` replacing its coefficients.

    The circuit is at most `exp(log_scale)` times the last scaled message, and equal to it unless
    a coefficient was rounded up.
    """

    program: BilinearProgram
    coefficient: Floats
    log_scale: float


def scale_program(program: BilinearProgram, min_coefficient: float) -> ScaledProgram:
    """Scale the messages, rounding smaller coefficients up to about `min_coefficient`."""
    source, slot = program.source.tolist(), program.slot.tolist()
    log_terms, log_min = program.log_coefficient.tolist(), math.log(min_coefficient)
    log_bounds = [0.0]  # by message
    for first, end in pairwise(program.start.tolist()):
        for t in range(first, end):
            log_terms[t] += log_bounds[source[t]]
        log_max = max(log_terms[first:end])
        # One variable's indicators are mutually exclusive, so only the largest total counts.
        slot_totals: dict[int, float] = {}
        for t in range(first, end):
            if log_terms[t] < log_max + log_min:
                log_terms[t] = log_max + log_min
            slot_totals[slot[t]] = slot_totals.get(slot[t], 0.0) + math.exp(log_terms[t] - log_max)
        total = slot_totals.pop(NO_SLOT, 0.0) + max(slot_totals.values(), default=0.0)
        log_bounds.append(log_max + math.log(total))
    coefficient = np.exp(np.array(log_terms) - np.repeat(log_bounds[1:], np.diff(program.start)))
    return ScaledProgram(program, coefficient, program.log_scale + log_bounds[-1])
