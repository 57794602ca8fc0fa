"""Aggregate records into Table 1: each solver's probability as a ratio to max-product's."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from spnopt.bench.journal import BenchmarkRecord
from spnopt.bench.protocol import TIE_TOLERANCE
from spnopt.result import Status

EXACT_SOLVER = "auto"


@dataclass(frozen=True)
class SolverComparison:
    """One network's records, by solver and then by case. Ratios are to the first solver."""

    network: str
    records: dict[str, list[BenchmarkRecord]]

    @classmethod
    def from_records(cls, network: str, records: Iterable[BenchmarkRecord]) -> SolverComparison:
        by_solver: dict[str, list[BenchmarkRecord]] = {}
        for record in records:
            by_solver.setdefault(record.solver, []).append(record)
        return cls(network, by_solver)

    @property
    def solvers(self) -> list[str]:
        return list(self.records)

    @property
    def proven_count(self) -> int:
        return sum(record.status == Status.OPTIMAL for record in self.records[EXACT_SOLVER])

    def compute_log_ratios(self, solver: str) -> list[float]:
        pairs = zip(self.records[solver], self.records[self.solvers[0]], strict=True)
        return [record.log_probability - reference.log_probability for record, reference in pairs]

    def format_ratio(self, solver: str) -> str:
        """Format the mean and standard deviation. A case without a solution has ratio 0."""
        ratios = [Decimal(x).exp() for x in self.compute_log_ratios(solver)]  # may exceed 1e308
        mean = sum(ratios, Decimal(0)) / len(ratios)
        deviation = (sum(((x - mean) ** 2 for x in ratios), Decimal(0)) / len(ratios)).sqrt()
        is_lower_bound = solver == EXACT_SOLVER and self.proven_count < len(ratios)
        return f"{'>= ' * is_lower_bound}{_format_number(mean)} +- {_format_number(deviation)}"

    def format_optimal_count(self, solver: str) -> str:
        """Format the number of proven cases in which `solver` reached the optimum."""
        records = self.records[solver]
        optimal_count = sum(
            record.log_probability >= exact.log_probability - TIE_TOLERANCE
            for record, exact in zip(records, self.records[EXACT_SOLVER], strict=True)
            if exact.status == Status.OPTIMAL
        )
        return f"{optimal_count}/{len(records) if solver == EXACT_SOLVER else self.proven_count}"

    def format_median_seconds(self, solver: str) -> str:
        return f"{statistics.median(record.seconds for record in self.records[solver]):.4f}"


def format_heading(solver: str) -> str:
    return "optimum" if solver == EXACT_SOLVER else solver


def _format_number(x: Decimal) -> str:
    return f"{x:.2f}" if x < 100 else f"{x:.0f}" if x < 100_000 else f"{x:.1e}"
