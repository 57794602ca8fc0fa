"""Read a `mathopt.Model` back."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from spnopt.constraints.objective import Exact, ExactTerms, Objective, ProbabilityRow
from spnopt.errors import ConstraintError
from spnopt.export.readback import mip_proto
from spnopt.export.readback.collector import (
    MAX_SEARCH_RANGE,
    TaskCollector,
    create_edit_error,
    create_reference_error,
)
from spnopt.export.readback.mip_export import MipExport, check_numbers
from spnopt.solving.extended.task import ExtendedTask, MipResidual, MipRow, to_exact

_MAX_BOUND = 2**53  # doubles do not represent every larger integer


class MipReader:
    def __init__(self, export: MipExport) -> None:
        self._export, self._collector = export, TaskCollector(export.task)
        self._exported, self._encoded, self._root = (
            export.rows,
            export.encoded,
            export.encoded.column,
        )
        self._internal = range(export.task.constraints.column_count, export.rows.column_count)
        self._bounds: dict[int, tuple[Exact, Exact]] = {}
        self._integers: set[int] = set()
        self._residual_variables: set[int] = set()  # continuous, or too wide for the search

    def read_model(self, model: Any) -> ExtendedTask:
        proto, export, collector = model.export_model(), self._export, self._collector
        exempt = self._root if self._encoded.is_logarithmic else -1
        mip_proto.check_variables(proto, self._exported, self._internal, exempt)
        is_changed = mip_proto.find_changed_rows(proto, self._exported)
        for row_id in np.flatnonzero(is_changed).tolist():
            if row_id in export.internal_rows:
                raise create_edit_error(f"constraint {self._exported.get_name(row_id)!r}")
        rows = [*self._read_variables(proto.variables), *mip_proto.iter_nonlinear_rows(proto)]
        is_unchanged = export.find_unchanged_side_rows(is_changed)
        is_kept = collector.keep_rows(is_unchanged, self._residual_variables)
        kept_ids = export.side_ids[is_kept[export.side_rows]].tolist()
        linear_rows = mip_proto.read_linear_rows(proto, {*export.internal_rows, *kept_ids})
        limits = export.read_limits(linear_rows, is_changed)
        for row_id, limit in limits.items():
            variables = {*limit.terms, *(max(x, ~x) for x in limit.literals)}
            if variables <= collector.columns.keys() - self._residual_variables:
                collector.add_probability_row(limit)
                del linear_rows[row_id]
            else:
                linear_rows[row_id] = self._remove_margin(linear_rows[row_id], limit)
        relaxed_rows = [row for row in [*rows, *linear_rows.values()] if not self._add_row(row)]
        objective, residual_objective = self._read_objective(proto.objective)
        if not (relaxed_rows or self._residual_variables or residual_objective.products):
            return collector.build_task(objective, None)
        residual = self._build_residual(proto, rows, limits, residual_objective)
        return collector.build_task(objective, residual)

    def _build_residual(
        self, proto: Any, rows: list[MipRow], limits: dict[int, ProbabilityRow], objective: MipRow
    ) -> MipResidual:
        """`rows` are those that are not linear constraints."""
        internal_rows, constraints = [*self._export.internal_rows], proto.linear_constraints
        linear_rows = mip_proto.read_linear_rows(proto, self._export.internal_rows)
        for k, row_id in enumerate(constraints.ids):
            if row_id not in limits:
                continue
            row = linear_rows[row_id] = self._remove_margin(linear_rows[row_id], limits[row_id])
            if self._encoded.is_logarithmic:
                constraints.upper_bounds[k] = row.upper
            else:  # a completion fixes the root at a log-value, so it must skip a McCormick row
                constraints.lower_bounds[k] *= math.exp(-self._encoded.precision)
                internal_rows.append(row_id)
        proto.variables.ClearField("names")  # MathOpt's solvers reject duplicates
        constraints.ClearField("names")
        all_rows = [*rows, *linear_rows.values()]
        return MipResidual(proto, all_rows, objective, internal_rows, self._root)

    def _remove_margin(self, row: MipRow, limit: ProbabilityRow) -> MipRow:
        """Return an exported limit's row for a root that equals the exact log-probability."""
        if self._encoded.is_logarithmic:
            return row._replace(upper=row.upper + self._encoded.error_range[1])
        return row._replace(terms={self._root: 1.0}, lower=float(limit.lower))

    def _read_variables(self, variables: Any) -> list[MipRow]:
        """Add the variables. Return, as rows, the bounds that their columns do not have."""
        collector, exported, rows = self._collector, self._exported, []
        fields = variables.ids, variables.lower_bounds, variables.upper_bounds, variables.integers
        for k, (x, lower, upper, is_integer) in enumerate(zip(*fields, strict=True)):
            if x in self._internal and x != self._root:
                continue
            name = variables.names[k] if variables.names else ""
            check_numbers(MipRow(f"variable {name or x!r}", {}, lower, upper))
            self._bounds[x] = to_exact(lower), to_exact(upper)
            if is_integer:
                self._integers.add(x)
            is_slot = x < collector.builder.slot_count
            if is_slot and not (is_integer and lower > -1):
                raise ConstraintError(f"the indicator {name!r} must stay a non-negative integer")
            is_wide = x >= exported.column_count and upper - lower > MAX_SEARCH_RANGE
            if is_slot or x == self._root:
                if (lower, upper) != (exported.column_lower[x], exported.column_upper[x]):
                    rows.append(MipRow(f"variable {name!r}", {x: 1.0}, lower, upper))
            elif is_integer and not is_wide and max(abs(lower), abs(upper)) <= _MAX_BOUND:
                collector.add_variable(x, name, math.ceil(lower), math.floor(upper))
            else:
                collector.add_variable(x, name, 0, -(lower > upper))
                self._residual_variables.add(x)
                rows.append(MipRow(f"variable {name or x!r}", {x: 1.0}, lower, upper))
        for slot in range(collector.builder.slot_count):
            if slot not in self._bounds:
                raise create_edit_error(f"variable {exported.column_names[slot]!r}")
        return rows

    def _add_row(self, row: MipRow) -> bool:
        """Add the row and return True, or else add a relaxation of it."""
        collector, literals = self._collector, []
        terms = self._check_row(row)
        if row.indicator is not None:
            x, value = row.indicator
            self._check_variables(row.label, [x])
            if x not in self._integers or self._bounds[x][0] < 0 or self._bounds[x][1] > 1:
                raise ConstraintError(f"{row.label} needs a binary indicator variable")
            literals = [x if value else ~x]
        weight, (terms, rest) = terms.pop(self._root, 0), self._split_terms(terms)
        minimum, maximum = self._bound_activity(rest, row.products)
        lower = -math.inf if row.lower == -math.inf else to_exact(row.lower) - maximum
        upper = math.inf if row.upper == math.inf else to_exact(row.upper) - minimum
        if weight:  # the root's column is in nats
            collector.add_probability_row(ProbabilityRow(weight, terms, lower, upper, literals))
            return not rest and not row.products
        columns, literals = collector.map_terms(terms), list(map(collector.map_literal, literals))
        is_added = collector.try_add(
            lambda _: collector.make_range(columns, lower, upper), literals
        )
        return is_added and not rest and not row.products

    def _read_objective(self, source: Any) -> tuple[Objective, MipRow]:
        """Return the search's part, and the rest."""
        objective, products = self._export.read_objective(source)
        factors = (x for product in products for x in product[:2])
        self._check_variables("the objective", [*objective.terms, *factors])
        terms, rest = self._split_terms(objective.terms)
        bound = self._bound_activity(rest, products)[1] if rest or products else None
        objective = replace(objective, terms=self._collector.map_terms(terms), residual_bound=bound)
        rest = {x: float(a) for x, a in rest.items()}
        return objective, MipRow("the objective", rest, -math.inf, math.inf, products)

    def _check_row(self, row: MipRow) -> dict[int, Exact]:
        """Return the linear terms in exact numbers."""
        check_numbers(row)
        exempt = self._root if self._encoded.is_logarithmic else -1
        self._check_variables(row.label, (x for x in row.terms if x != exempt))
        self._check_variables(row.label, (x for product in row.products for x in product[:2]))
        return {x: to_exact(a) for x, a in row.terms.items()}

    def _check_variables(self, label: str, variables: Iterable[int]) -> None:
        for x in variables:
            if x not in self._collector.columns:
                raise create_reference_error(label, repr(self._exported.column_names[x]))

    def _split_terms(self, terms: ExactTerms) -> tuple[dict[int, Exact], dict[int, Exact]]:
        """Return the terms that the search takes, and the others."""
        rest = {x: a for x, a in terms.items() if x in self._residual_variables}
        return {x: a for x, a in terms.items() if x not in rest}, rest

    def _bound_activity(
        self, terms: dict[int, Exact], products: Iterable[tuple[int, int, float]]
    ) -> tuple[Exact, Exact]:
        corners = [[a * end for end in self._bounds[x]] for x, a in terms.items()]
        for x, y, a in products:
            pairs = ((u, v) for u in self._bounds[x] for v in self._bounds[y])
            corners.append([to_exact(a) * u * v if u and v else 0 for u, v in pairs])
        return sum(map(min, corners)), sum(map(max, corners))
