"""A problem's objective and probability limits in CP-SAT's integers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from spnopt.constraints.linear import LinearConstraints
from spnopt.constraints.objective import Exact, ExactTerms, Objective, ProbabilityRow, scale_terms
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.encoding.sat_builder import CpSatBuilder

_ACTIVITY_BITS = range(29, 57, 3)  # CP-SAT's proofs are reliable only at the first
_MAX_BOUND = 2**62
_MAX_SCALE = 10**150  # times an offset of up to 1e100, it fits in a double
_PRECISION_SHARE = 0.1  # for rounding the coefficients
_MIN_TOLERANCE = 1e-4  # CP-SAT's default absolute_gap_limit


class SatLimitEncoder:
    """Completes a model that has the columns of `constraints`, and a lowering of the circuit."""

    def __init__(
        self, builder: CpSatBuilder, constraints: LinearConstraints, encoded: EncodedObjective
    ) -> None:
        self.encoded, self._builder = encoded, builder
        self._magnitudes = constraints.list_column_magnitudes()

    def add_task(self, objective: Objective, limits: Sequence[ProbabilityRow]) -> Exact:
        """Set the objective, and add the normalised limits last. Return the objective's error."""
        mixed = [limit.terms for limit in limits if limit.terms or limit.literals]
        spans = [self._compute_magnitude(terms) for terms in mixed]
        if objective.weight and objective.terms:
            spans.append(self._compute_magnitude(objective.terms) / abs(objective.weight))
        if spans:
            self._add_coarse_root(float(max(spans)))
        encoded = self.encoded
        if not encoded.is_lower_bound and not (objective.is_default and not limits):
            # Only a flow excludes probability zero by itself, which a cost could prefer.
            nonzero = encoded.log_floor - 1 if encoded.is_logarithmic else -math.inf
            self._builder.add_row(
                [encoded.column], [1], encoded.compute_threshold(nonzero), _MAX_BOUND
            )
        for index, limit in enumerate(limits):
            self._builder.add_enforced_row(
                f"_limit{index}", *self._round_limit(limit), limit.literals
            )
        if objective.is_default:
            self._builder.maximise_variable(encoded.column, encoded.sat_scale)
            return 0
        terms, scale, error = self._round_terms(objective.weight, objective.terms)
        offset = objective.offset + objective.weight * Fraction(encoded.log_scale)
        self._builder.set_objective(terms, float(offset * scale), float(objective.sign / scale))
        return error / scale

    def _add_coarse_root(self, span: float) -> None:
        """Round the root to a unit in which it and `span` nats of other terms are small integers.

        The lowering's own unit takes it far beyond the magnitudes at which CP-SAT is reliable.
        """
        fine = self.encoded
        lowest, highest = self._get_root_range()
        unit = (span + max(-lowest, highest)) / 2 ** (_ACTIVITY_BITS[0] - 1)
        unit = min(unit, max(fine.precision * _PRECISION_SHARE, _MIN_TOLERANCE))
        ratio = 2 ** max(math.ceil(math.log2(unit / fine.unit)), 0)
        unit = fine.unit * ratio
        column = self._builder.add_variable(math.floor(lowest / unit), math.ceil(highest / unit))
        # A flow is one-sided anyway, and an equality would pin it in CP-SAT's neighbourhoods.
        bounds = (-_MAX_BOUND, 0) if fine.is_lower_bound else (0, ratio - 1)
        self._builder.add_row([column, fine.column], [ratio, -1], *bounds)
        precision = fine.precision + unit - fine.unit
        self.encoded = replace(fine, column=column, unit=unit, precision=precision)

    def _get_root_range(self) -> tuple[float, float]:
        """Return bounds on `unit` times the root, at the assignments of nonzero probability."""
        encoded, margin = self.encoded, self.encoded.precision + 1
        offset = encoded.log_scale
        return encoded.log_floor - margin - offset, encoded.log_ceiling + margin - offset

    def _round_limit(self, limit: ProbabilityRow) -> tuple[dict[int, int], int, int]:
        """Return integer terms and bounds that no assignment outside the limit satisfies."""
        encoded = self.encoded
        min_error, max_error = encoded.error_range
        if not encoded.is_logarithmic:
            threshold = encoded.compute_threshold(float(limit.lower) - min_error)
            return {encoded.column: 1}, threshold, _MAX_BOUND
        terms, scale, error = self._round_terms(1, limit.terms)
        if limit.is_lower_limit:
            lower = (limit.lower - Fraction(encoded.log_scale + min_error)) * scale + error
            return terms, _clip_bound(math.ceil(lower)), _MAX_BOUND
        upper = (limit.upper - Fraction(encoded.log_scale + max_error)) * scale - error
        return terms, -_MAX_BOUND, _clip_bound(math.floor(upper))

    def _round_terms(
        self, weight: Exact, terms: ExactTerms
    ) -> tuple[dict[int, int], Fraction, Exact]:
        """Like `scale_terms`, with the root's term, in the smallest integers that are accurate."""
        encoded, exact = self.encoded, dict(terms)
        root_magnitude = math.ceil(max(map(abs, self._get_root_range())) / encoded.unit) + 1
        exact[encoded.column] = weight * Fraction(encoded.unit)
        magnitudes = {c: self._magnitudes[c] for c in terms} | {encoded.column: root_magnitude}
        total = sum(abs(a) * magnitudes[column] for column, a in exact.items())
        if total * _MAX_SCALE < 2 ** _ACTIVITY_BITS[-1]:
            return {}, Fraction(1), total
        tolerance = max(
            abs(weight) * encoded.precision * _PRECISION_SHARE, _MIN_TOLERANCE * min(total, 1)
        )
        for bits in _ACTIVITY_BITS if terms else _ACTIVITY_BITS[-1:]:
            scaled, scale, error = scale_terms(exact, magnitudes.__getitem__, 2**bits)
            if error <= tolerance * scale:
                break
        return scaled, scale, error

    def _compute_magnitude(self, terms: ExactTerms) -> Exact:
        return sum(abs(a) * self._magnitudes[column] for column, a in terms.items())


def _clip_bound(bound: int) -> int:
    return min(max(bound, -_MAX_BOUND), _MAX_BOUND)
