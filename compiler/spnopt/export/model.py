"""The result of `Problem.compile`: a compiled model that exports to solvers and files."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import padd
from padd.arrays import Ints
from spnopt._support.deadline import NO_DEADLINE
from spnopt._support.files import PathLike, write_atomically, write_text
from spnopt.circuit import Circuit
from spnopt.constraints.objective import Exact
from spnopt.errors import ConstraintError, FormatError
from spnopt.export.mip_files import format_lp, format_mps
from spnopt.export.mip_model import MipModel
from spnopt.export.readback.mip_export import MipExport
from spnopt.export.readback.sat_export import SatExport
from spnopt.export.sat_model import SatModel
from spnopt.passes.encoding.columns import build_column_names, list_column_labels
from spnopt.passes.encoding.mip import to_proto
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.encoding.sat_builder import CpSatBuilder
from spnopt.passes.encoding.sat_fixed_point import add_fixed_point
from spnopt.passes.encoding.sat_flow import add_flow
from spnopt.passes.encoding.sat_limits import SatLimitEncoder
from spnopt.passes.encoding.sat_log_space import add_log_space, choose_rounding_error
from spnopt.passes.flow.program import FlowProgram
from spnopt.passes.limits import normalise_limits
from spnopt.passes.model import Model
from spnopt.passes.options import CompileOptions
from spnopt.passes.piecewise_linear import LOG_SPACE_ERROR, linearise_within_budget
from spnopt.passes.pipeline import Pipeline
from spnopt.passes.program import BilinearProgram
from spnopt.passes.replacement import replace_diagram
from spnopt.passes.rows import RowKind
from spnopt.result import Result
from spnopt.solving.query import QuerySource
from spnopt.solving.search.heuristics import run_local_search, run_max_product
from spnopt.solving.state import Settings
from spnopt.solving.task import Task

_SUFFIXES = (".lp", ".mps", ".pb", ".pb.txt")
_MAX_MIP_MAGNITUDE = 10**15  # HiGHS rejects larger coefficients; doubles are exact only to 2**53
_MAX_LOCAL_SEARCH_WORK = 50_000_000  # variables times edges, since each move sweeps the circuit
_MAX_COMMENT_LENGTH = 250  # file readers limit the length of a line


@dataclass(frozen=True, eq=False, repr=False)
class ExportableModel(Model):
    def replace_diagram(self, name: str, diagram: padd.Diagram) -> ExportableModel:
        """Compile a new model in which `diagram` replaces a query variable's or latent's diagram.

        Its value is the product of the diagrams, summed over the latents and not normalised.
        """
        circuit = replace_diagram(self.diagrams, name, diagram)
        options = self._pipeline.options
        if not isinstance(options.order, str):  # a list may name latents that no longer exist
            options = replace(options, order=None)
        return compile_model(replace(self._task, circuit=circuit), options)

    def solve(
        self,
        solver: str = "auto",
        time_limit: float | None = None,
        *,
        gap: float = 1e-6,
        threads: int | None = None,
        seed: int = 0,
        progress: Callable[[float, float], None] | None = None,
    ) -> Result:
        """Like `Problem.solve`, for the problem as it was compiled."""
        started = time.monotonic()
        options = gap, seed, self.formulation, self._pipeline.options.order, progress
        settings = Settings.from_options(time_limit, threads, *options)
        return self._query_source.solve_task(self._task, solver, settings, started)

    def to_cp_sat(self) -> SatModel:
        """Return a new CP-SAT model with the side constraints, which accepts more constraints."""
        from ortools.sat.python.cp_model import CpModel

        builder, objective, error = self._encode_cp_sat()
        model = CpModel()
        builder.merge_into(model.proto)
        export = SatExport(self._task, objective, model.proto, error)
        return SatModel(model, self._task, objective, self._query_source, export)

    def to_mathopt(self) -> MipModel:
        """Return a new MathOpt model with the side constraints, which accepts more constraints."""
        from ortools.math_opt.python.model import Model as MathOptModel

        self._check_mip_magnitudes()
        proto = to_proto(self.rows, self.objective, self._exact_objective)
        model = MathOptModel.from_model_proto(proto)
        export = MipExport(self._task, self.objective, self.rows)
        return MipModel(model, self._task, self.objective, self._query_source, export)

    def write(self, path: PathLike) -> EncodedObjective:
        """Write an .lp, .mps, .pb or .pb.txt file. Return its lowering, precision and range."""
        name = Path(path).name.lower()
        if not name.endswith(_SUFFIXES):
            raise FormatError(f"{path}: the name must end in one of {', '.join(_SUFFIXES)}")
        is_default = self._exact_objective.is_default
        if name.endswith((".lp", ".mps")):
            self._check_mip_magnitudes()
            rows, objective = self.rows, self.objective
            labels = list_column_labels(self.constraints)
            root = f"{objective.unit:g} * " * (objective.unit != 1)
            root += rows.column_names[objective.column]
            comments = _format_header(objective, "objective" if is_default else root)
            for column, label in zip(rows.column_names, labels, strict=False):
                if label not in (None, column):
                    comments.append(f"{column} is {label!a}"[:_MAX_COMMENT_LENGTH])
            format_file = format_lp if name.endswith(".lp") else format_mps
            write_text(path, format_file(rows, self.linear_objective, comments))
            return objective
        builder, objective, _ = self._encode_cp_sat()
        expression = f"objective / {objective.sat_scale / objective.unit:.20g}"
        if not is_default:
            expression = f"variables[{objective.column}] / {1 / objective.unit:.20g}"
        builder.set_name("; ".join(_format_header(objective, expression)))
        if name.endswith(".txt"):
            write_text(path, str(builder))
            return objective
        from ortools.sat.python.cp_model_helper import CpModelProto, CpSatHelper

        proto = CpModelProto()
        builder.merge_into(proto)
        with write_atomically(path) as temporary_path:
            temporary_path.touch()  # Python's error names the cause; OR-Tools' does not
            if not CpSatHelper.write_model_to_file(proto, str(temporary_path)):
                raise OSError("OR-Tools could not write the model")
        return objective

    @property
    def _task(self) -> Task:
        return Task(self.circuit, self.constraints, self._exact_objective, self._probability_rows)

    @property
    def _query_source(self) -> QuerySource:
        return QuerySource(self._pipeline.source, self._pipeline.evidence)

    def _encode_cp_sat(self) -> tuple[CpSatBuilder, EncodedObjective, Exact]:
        """Return the model, its log-probability, and the rounding error of its objective."""
        constraints, lowered = self.constraints, self.lowered
        builder = CpSatBuilder.from_constraints(constraints, build_column_names(constraints))
        slots = range(constraints.variables.slot_count)
        if isinstance(lowered, FlowProgram):
            objective = add_flow(builder, lowered, slots)
        elif isinstance(lowered, BilinearProgram):
            objective = add_fixed_point(builder, lowered)
        else:
            linearised = linearise_within_budget(lowered, True, LOG_SPACE_ERROR)
            objective = add_log_space(builder, linearised, slots, choose_rounding_error(linearised))
        encoder = SatLimitEncoder(builder, constraints, objective)
        error = encoder.add_task(self._exact_objective, normalise_limits(self._probability_rows))
        if (point := _find_hint(self._task)) is not None:
            builder.add_hint(constraints.encode_point(point).tolist())
        return builder, encoder.encoded, error

    def _check_mip_magnitudes(self) -> None:
        numbers = self.constraints.coefficient, self.constraints.compute_column_bounds()
        if (magnitude := max(abs(array).max(initial=0) for array in numbers)) >= _MAX_MIP_MAGNITUDE:
            raise ConstraintError(
                f"the constraints contain the number {magnitude:,}, which floating-point solvers "
                "cannot represent exactly: use CP-SAT"
            )
        if not self._task.is_plain:
            costs = [*self.linear_objective.terms.values(), self.linear_objective.offset]
            limits = self.rows.select_rows(self.rows.find_rows(RowKind.PROBABILITY))
            magnitude = abs(np.append(costs, limits.coefficient)).max()
            if magnitude >= _MAX_MIP_MAGNITUDE:
                raise ConstraintError(
                    f"the objective or a probability limit needs the coefficient {magnitude:.3g}, "
                    "but floating-point solvers take less than 1e15: rescale it, or use CP-SAT"
                )


def compile_model(
    task: Task,
    options: CompileOptions,
    source: Circuit | None = None,
    evidence: Mapping[str, object] | None = None,
) -> ExportableModel:
    """Run the passes on `task`, whose circuit is `source` conditioned on `evidence`."""
    pipeline = Pipeline(task.circuit, options, source=source, evidence=evidence or {})
    return ExportableModel.compile(
        pipeline, task.constraints, task.objective, task.probability_rows
    )


def _find_hint(task: Task) -> Ints | None:
    """Return a heuristic solution of the circuit, if it satisfies the constraints."""
    if task.constraints.helpers:
        return None
    circuit = task.circuit
    point = run_max_product(circuit)
    if len(point) * circuit.net.edges <= _MAX_LOCAL_SEARCH_WORK:
        point = run_local_search(circuit, point, NO_DEADLINE)
    log_value, values = task.evaluate(point), task.constraints.encode_point(point).tolist()
    is_within_limits = all(
        log_value > -math.inf and row.is_satisfied(log_value, values)
        for row in task.probability_rows
    )
    return point if is_within_limits and task.constraints.is_satisfied(point) else None


def _format_header(objective: EncodedObjective, expression: str) -> list[str]:
    log_value = expression if objective.is_logarithmic else f"ln({expression})"
    return [f"spnopt: {objective}", f"log-probability = {objective.log_scale!r} + {log_value}"]
