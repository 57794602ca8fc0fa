"""Read a `CpModel` back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import batched, chain, compress, pairwise
from typing import Any

import numpy as np

from spnopt.constraints import relations
from spnopt.constraints.formulas import Formula, make_iff, make_junction, negate
from spnopt.constraints.lowering import Lowering
from spnopt.constraints.objective import Objective
from spnopt.errors import ConstraintError
from spnopt.export.readback import sat_text
from spnopt.export.readback.collector import (
    MAX_SEARCH_RANGE,
    TaskCollector,
    create_edit_error,
    create_reference_error,
)
from spnopt.export.readback.sat_export import SatExport, sum_terms
from spnopt.solving.extended.task import ExtendedTask, SatResidual
from spnopt.solving.ortools.sat_trust import has_trusted_magnitudes

_CLAUSE_KINDS = ("bool_or", "bool_and", "bool_xor", "at_most_one", "exactly_one")
_SEARCH_KINDS = (*_CLAUSE_KINDS, "linear", "table", "all_diff")


class SatReader:
    def __init__(self, export: SatExport) -> None:
        self._export, self._collector = export, TaskCollector(export.task)
        self._map_literal, self._map_terms = self._collector.map_literal, self._collector.map_terms
        self._wide_variables: set[int] = set()
        self._residual: dict[int, Any] = {}  # by constraint index
        self._wide_domains: list[str] = []

    def read_model(self, model: Any) -> ExtendedTask:
        proto, export, side = model.proto, self._export, self._export.side_rows
        internal = range(export.task.constraints.column_count, len(export.proto.variables))
        changes = sat_text.find_changes(proto, export.proto)
        for index in changes["variable"]:
            if index in internal:
                raise create_edit_error(f"variable {index}")
        for index in changes["constraint"]:
            if index < export.first_limit and index not in side:
                raise create_edit_error(f"constraint {index}")
        if reason := model.validate():
            raise ConstraintError(f"the model is invalid: {' '.join(reason.split())[:200]}")
        self._read_variables(proto, internal)
        is_kept = self._collector.keep_rows(~np.isin(side, changes["constraint"]))
        for index in chain(
            compress(side, ~is_kept), range(export.first_limit, len(proto.constraints))
        ):
            self._read_constraint(index, proto.constraints[index])
        self._check_variables("an assumption", (max(x, ~x) for x in proto.assumptions))
        for literal in proto.assumptions:
            self._collector.try_add(lambda _: False, [~self._map_literal(literal)])
        objective = self._read_objective(proto)
        return self._collector.build_task(objective, self._build_residual(proto))

    def _read_variables(self, proto: Any, internal: range) -> None:
        collector, variables, restricted = self._collector, proto.variables, {}
        for index in chain(range(internal.start), range(internal.stop, len(variables))):
            variable = variables[index]
            domain, is_slot = list(variable.domain), index < collector.builder.slot_count
            if not is_slot:
                collector.add_variable(index, variable.name, domain[0], domain[-1])
            if index >= internal.stop and domain[-1] - domain[0] > MAX_SEARCH_RANGE:
                self._wide_variables.add(index)
            if len(domain) > 2 or (is_slot and domain != [0, 1]):
                restricted[index] = domain
        for index, domain in restricted.items():
            self._add_domain({index: 1}, domain)

    def _add_domain(self, terms: dict[int, int], domain: list[int]) -> None:
        columns = self._map_terms(terms)
        is_wide = not self._wide_variables.isdisjoint(terms)
        if is_wide or not self._collector.try_add(lambda _: self._encode_domain(columns, domain)):
            body = f"vars:{[*columns]} coeffs:{[*columns.values()]} domain:{domain}"
            self._wide_domains.append(f"constraints{{linear{{{body}}}}}")

    def _read_constraint(self, index: int, constraint: Any) -> None:
        text, encoded = str(constraint), self._export.encoded
        if (kind := sat_text.get_kind(text)) is None:
            return
        label = f"constraint {constraint.name or index!r} ({kind})"
        self._check_variables(label, (max(x, ~x) for x in constraint.enforcement_literal))
        if (limit := self._export.read_limit(index, constraint)) is not None:
            self._check_variables(label, limit.terms)
            self._collector.add_probability_row(limit)
            return
        variables = sat_text.list_variables(text)
        if kind == "linear" and encoded.is_logarithmic and encoded.column in variables:
            raise ConstraintError(f"{label} must limit the log-probability to one interval")
        self._check_variables(label, variables)
        literals = [self._map_literal(x) for x in constraint.enforcement_literal]
        encode = partial(self._encode_constraint, kind, getattr(constraint, kind))
        is_supported = kind in _SEARCH_KINDS and self._wide_variables.isdisjoint(variables)
        if not (is_supported and self._collector.try_add(encode, literals)):
            self._residual[index] = constraint

    def _encode_constraint(self, kind: str, body: Any, lowering: Lowering) -> Formula:
        collector, builder = self._collector, self._collector.builder
        if kind == "linear":
            terms = self._map_terms(sum_terms(body.vars, body.coeffs))
            return self._encode_domain(terms, list(body.domain))
        if kind in ("at_most_one", "exactly_one"):
            literals = [self._map_literal(x) for x in body.literals]
            terms, offset = sum_terms(literals, [1] * len(literals)), sum(x < 0 for x in literals)
            return collector.make_range(terms, (kind == "exactly_one") - offset, 1 - offset)
        if kind in _CLAUSE_KINDS:
            formulas = [collector.to_formula(self._map_literal(x)) for x in body.literals]
            if kind != "bool_xor":
                return make_junction(kind == "bool_and", formulas)
            parity: Formula = False
            return reduce(lambda a, b: make_iff(lowering.reify(a), negate(b)), formulas, parity)
        sums = [(sum_terms(x.vars, x.coeffs), x.offset) for x in body.exprs]
        sums += [(sum_terms([x], [1]), 0) for x in getattr(body, "vars", ())]
        sums = [(self._map_terms(terms), offset) for terms, offset in sums]
        if kind == "all_diff":
            operands = [relations.Quantity.from_sum(builder, *operand) for operand in sums]
            return relations.encode_agree_at_most(lowering, 1, operands)
        if not sums:
            raise ConstraintError("a table without columns is left to CP-SAT")
        rows = [list(enumerate(row)) for row in batched(body.values, len(sums), strict=True)]
        cells: dict[tuple[int, int], Formula] = {}
        for k, value in dict.fromkeys(chain(*rows)):
            terms, bound = sums[k][0], value - sums[k][1]
            cells[k, value] = lowering.reify(collector.make_range(terms, bound, bound))
        encode = relations.encode_forbidden if body.negated else relations.encode_allowed
        return encode([[cells[cell] for cell in row] for row in rows])

    def _encode_domain(self, terms: Mapping[int, int], domain: Sequence[int]) -> Formula:
        if not domain:
            return False
        make_range = partial(self._collector.make_range, terms)
        holes = [
            make_range(a[1] + 1, b[0] - 1) for a, b in pairwise(batched(domain, 2, strict=True))
        ]
        return make_junction(True, [make_range(domain[0], domain[-1]), *map(negate, holes)])

    def _read_objective(self, proto: Any) -> Objective:
        if proto.has_objective() and (domain := list(proto.objective.domain)):
            limited = sum_terms(proto.objective.vars, proto.objective.coeffs)
            self._check_variables("the objective's domain", limited)
            self._add_domain(limited, domain)
        objective = self._export.read_objective(proto)
        self._check_variables("the objective", objective.terms)
        return replace(objective, terms=self._map_terms(objective.terms))

    def _build_residual(self, proto: Any) -> SatResidual | None:
        if not self._residual and not self._wide_domains:
            return None
        parts, positions = self._residual.values(), {x: k for k, x in enumerate(self._residual)}
        maps = self._map_literal, positions.__getitem__
        texts = [f"constraints{{{sat_text.renumber_references(str(x), *maps)}}}" for x in parts]
        is_trusted = not self._wide_domains and has_trusted_magnitudes(proto, parts)
        variables = chain.from_iterable(sat_text.list_variables(str(x)) for x in parts)
        columns = frozenset(map(self._map_literal, variables))
        return SatResidual(texts + self._wide_domains, is_trusted, columns)

    def _check_variables(self, label: str, variables: Iterable[int]) -> None:
        for variable in variables:
            if variable not in self._collector.columns:
                raise create_reference_error(label, f"variable {variable}")
