"""A bilinear program in CP-SAT's integers: fixed-point messages, rounded up.

Rounding up keeps the model's upper bound valid. Each message is constrained from both sides, since
CP-SAT stalls on `<=` rows alone. A McCormick product is encoded as a maximum, never as rows with an
enforcement literal: with numbers above 2**31 in those, CP-SAT 9.15 reports feasible models as
infeasible and suboptimal solutions as optimal.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from padd.arrays import Floats, Ints
from spnopt._support.deadline import NO_DEADLINE, Deadline
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.encoding.sat_builder import CpSatBuilder
from spnopt.passes.options import MCCORMICK
from spnopt.passes.program import NO_SLOT, UNIT_MESSAGE, BilinearProgram
from spnopt.passes.scaling import scale_program

MESSAGE_SCALE = 2**40  # the integer that encodes a message at its upper bound

_UNIT = 1 / MESSAGE_SCALE
_MAX_DENOMINATOR = 2**18  # times MESSAGE_SCALE, leaves CP-SAT's presolve a margin below 2**62
_EPSILON = 1e-13  # relative, so that 0.5 plus a rounding error is 1/2; `log_scale` compensates
_FLOOR_ERROR = 1e-3  # nats of integer rounding error at `log_floor`


class _IntegerMessage(NamedTuple):
    """A variable that is at most `absolute_error` above `exp(log_error)` times its exact value."""

    variable: int
    upper: int  # from the integer recurrence, since rounded weights sum to more than 1
    log_error: float
    absolute_error: int


class _RationalTerm(NamedTuple):
    source: _IntegerMessage
    numerator: int
    denominator: int
    log_error: float

    def to_message(self, variable: int) -> _IntegerMessage:
        _, upper, log_error, absolute_error = self.source
        upper = -(-upper * self.numerator // self.denominator)
        return _IntegerMessage(variable, upper, log_error + self.log_error, absolute_error + 2)


def add_fixed_point(
    builder: CpSatBuilder, program: BilinearProgram, deadline: Deadline = NO_DEADLINE
) -> EncodedObjective:
    """Add the steps of `program` to a model whose first variables are the slots' indicators."""
    scaled = scale_program(program, _UNIT)
    coefficient = np.clip(scaled.coefficient, _UNIT, 1.0)
    numerator, denominator = round_up_to_fractions(coefficient)
    log_error = np.log(numerator / denominator / coefficient) + 2 * _EPSILON
    ratios = list(zip(numerator.tolist(), denominator.tolist(), log_error.tolist(), strict=True))
    source, slot = program.source.tolist(), program.slot.tolist()
    encoder = _StepEncoder(builder, program)
    one = builder.add_variable(MESSAGE_SCALE, MESSAGE_SCALE)
    messages = [_IntegerMessage(one, MESSAGE_SCALE, 0.0, 0)]
    for first, end in pairwise(program.start.tolist()):
        deadline.check()
        terms = [_RationalTerm(messages[source[t]], *ratios[t]) for t in range(first, end)]
        slots, sources = slot[first:end], set(source[first:end])
        if NO_SLOT in slots or len(sources) > 1 or len(set(slots)) < len(slots):
            messages.append(encoder.add_sum(terms, slots))
        else:
            messages.append(
                encoder.add_selection(terms, slots, is_constant=sources == {UNIT_MESSAGE})
            )
    root, _, root_log_error, absolute_error = messages[-1]
    log_scale = scaled.log_scale + _EPSILON * absolute_error
    log_floor = log_scale + math.log(max(absolute_error, 1) / _FLOOR_ERROR / MESSAGE_SCALE)
    precision = root_log_error + _EPSILON * absolute_error + _FLOOR_ERROR
    return EncodedObjective(MCCORMICK, log_scale, log_floor, log_scale, precision, root, _UNIT)


def round_up_to_fractions(values: Floats) -> tuple[Ints, Ints]:
    """Return the best rational upper bounds that fit a row, for `values` from `_UNIT` to 1."""
    # A small value has a small numerator, so its denominator can be larger without overflow.
    shift = np.maximum(-np.frexp(values)[1], 0).astype(np.int64)
    p = np.ldexp(values, shift) * (1 - _EPSILON)
    # Descend the Stern-Brocot tree, with a / b < p <= c / d.
    a, (b, c, d) = np.zeros(len(p)), np.ones((3, len(p)))
    while True:
        left_steps = (c - p * d) // np.maximum(p * b - a, 1e-30)
        left_steps = np.clip(left_steps, 0, (_MAX_DENOMINATOR - d) // b)
        c, d = c + left_steps * a, d + left_steps * b
        right_steps = np.ceil((p * b - a) / np.maximum(c - p * d, 1e-30)) - 1
        right_steps = np.clip(right_steps, 0, (_MAX_DENOMINATOR - b) // d)
        a, b = a + right_steps * c, b + right_steps * d
        if not (left_steps.any() or right_steps.any()):
            return c.astype(np.int64), d.astype(np.int64) << shift


class _StepEncoder:
    def __init__(self, builder: CpSatBuilder, program: BilinearProgram) -> None:
        self._builder = builder
        self._domain_size = program.variables.sizes[program.variables.slot_variable].tolist()

    def add_sum(self, terms: list[_RationalTerm], slots: list[int]) -> _IntegerMessage:
        """Sum the terms, each multiplied by its slot's indicator unless that is `NO_SLOT`."""
        parts = [
            self._add_term(term) if slot == NO_SLOT else self.add_selection([term], [slot], False)
            for term, slot in zip(terms, slots, strict=True)
        ]
        if len(parts) == 1:
            return parts[0]
        variables, uppers, log_errors, absolute_errors = zip(*parts, strict=True)
        # Without indicators the coefficients sum to 1, so the errors are averaged.
        log_error, absolute_error = max(log_errors), max(absolute_errors) + 2 * len(parts)
        upper = math.ceil(MESSAGE_SCALE * math.exp(log_error)) + 2 * absolute_error
        upper = min(upper, sum(uppers))
        total = self._builder.add_variable(0, upper)
        self._builder.add_row([*variables, total], [1] * len(parts) + [-1], 0, 0)
        return _IntegerMessage(total, upper, log_error, absolute_error)

    def add_selection(
        self, terms: list[_RationalTerm], slots: list[int], is_constant: bool
    ) -> _IntegerMessage:
        """Select the term whose slot's indicator is 1, or zero. All terms have the same source."""
        if is_constant:
            parts = [term.to_message(0) for term in terms]
            result = self._add_result(parts)
            self._builder.add_row([*slots, result.variable], [*(z.upper for z in parts), -1], 0, 0)
            return result
        slots_by_term: dict[_RationalTerm, list[int]] = {}  # smoothing makes many weights equal
        for term, slot in zip(terms, slots, strict=True):
            slots_by_term.setdefault(term, []).append(slot)
        parts = [self._add_term(term) for term in slots_by_term]
        # Each expression equals its part if one of its indicators is 1, and is at most 0 if not.
        expressions = [
            ([z.variable, *indicators], [1] + [z.upper] * len(indicators), -z.upper)
            for z, indicators in zip(parts, slots_by_term.values(), strict=True)
        ]
        if len(slots) < self._domain_size[slots[0]]:
            expressions.append(([], [], 0))
        else:
            ratios = [term.numerator / term.denominator for term in slots_by_term]
            smallest = ratios.index(min(ratios))
            expressions[smallest] = ([parts[smallest].variable], [1], 0)
        result = self._add_result(parts)
        self._builder.add_maximum(result.variable, expressions)
        return result

    def _add_result(self, parts: list[_IntegerMessage]) -> _IntegerMessage:
        """Add an unconstrained variable whose bound and errors cover each of `parts`."""
        _, uppers, log_errors, absolute_errors = zip(*parts, strict=True)
        variable = self._builder.add_variable(0, upper := max(uppers))
        return _IntegerMessage(variable, upper, max(log_errors), max(absolute_errors))

    def _add_term(self, term: _RationalTerm) -> _IntegerMessage:
        source, numerator, denominator, log_error = term
        if numerator == denominator:
            return source._replace(log_error=source.log_error + log_error)
        product = term.to_message(self._builder.variable_count)
        variables = [self._builder.add_variable(0, product.upper), source.variable]
        self._builder.add_row(variables, [denominator, -numerator], 0, denominator - 1)
        return product
