"""A compiled problem, which exposes the output of every pass."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from spnopt._support.deadline import NO_DEADLINE
from spnopt._support.formatting import format_count
from spnopt._support.readonly import freeze
from spnopt.circuit import Circuit
from spnopt.constraints.linear import LinearConstraints
from spnopt.constraints.objective import Objective, ProbabilityRow
from spnopt.errors import BudgetError, QueryError
from spnopt.passes.costs import OrderCost, PassStats, Stats, compare_orders
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.encoding.columns import build_column_names
from spnopt.passes.encoding.mip import add_circuit_rows, add_tangent_rows, start_mip
from spnopt.passes.encoding.mip_limits import LinearObjective, add_limit_rows, to_linear_objective
from spnopt.passes.encoding.objective import EncodedObjective
from spnopt.passes.flow.program import FlowProgram
from spnopt.passes.latent_order import Order, check_order_entries, to_order
from spnopt.passes.limits import describe_task, normalise_limits, select_lowering
from spnopt.passes.log_space import LogProgram
from spnopt.passes.options import FLOW, LOG_SPACE, MCCORMICK
from spnopt.passes.origins import RowOrigin, RowOrigins, compute_origins
from spnopt.passes.piecewise_linear import LOG_SPACE_ERROR, linearise_within_budget
from spnopt.passes.pipeline import Pipeline
from spnopt.passes.program import BilinearProgram
from spnopt.passes.rows import LinearRows, SourceKind
from spnopt.passes.steps import Equation, Equations, PathSteps, Step, Steps

_LOWERINGS = {FlowProgram: FLOW, BilinearProgram: MCCORMICK, LogProgram: LOG_SPACE}


class Trace(NamedTuple):
    """The origin of a linear row in the elimination and the circuit, as far as it has one."""

    row: str
    equation: Equation | None
    step: Step | None
    node: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A snapshot of a problem. The passes that its lowering does not need run on first access."""

    source: Circuit  # before conditioning
    circuit: Circuit  # after conditioning, over the query variables only
    constraints: LinearConstraints
    formulation: str
    lowered: FlowProgram | BilinearProgram | LogProgram
    _pipeline: Pipeline
    _exact_objective: Objective
    _probability_rows: tuple[ProbabilityRow, ...]

    @classmethod
    def compile(
        cls,
        pipeline: Pipeline,
        constraints: LinearConstraints,
        objective: Objective,
        probability_rows: tuple[ProbabilityRow, ...],
    ) -> Self:
        options = select_lowering(pipeline.options, objective, probability_rows)
        pipeline = replace(pipeline, options=options)
        check_order_entries(pipeline.diagrams, options.order)
        inputs = pipeline.source or pipeline.circuit, pipeline.circuit, constraints
        lowered = pipeline.lower()
        return cls(*inputs, options.formulation, lowered, pipeline, objective, probability_rows)

    @property
    def lowering(self) -> str:
        return next(name for kind, name in _LOWERINGS.items() if isinstance(self.lowered, kind))

    @property
    def diagrams(self) -> Diagrams:
        """Each query variable's diagram by name, with `.weights` and `.domain_graph()`."""
        return self._pipeline.diagrams

    @cached_property
    def fallback(self) -> str | None:
        """Why the elimination is not available, if it would exceed the budget."""
        try:
            _ = self._pipeline.order
        except BudgetError as error:
            return str(error)
        return None

    @cached_property
    def order(self) -> Order:
        if self.fallback:
            return to_order(self.diagrams, self._pipeline.options.order, NO_DEADLINE)
        return self._pipeline.order

    @cached_property
    def equations(self) -> Equations:
        """The bilinear program."""
        if self.fallback:
            raise QueryError(f"this model has no equations: {self.fallback}")
        return Equations(self._pipeline.program)

    @cached_property
    def steps(self) -> Sequence[Step]:
        """The steps of the elimination; none if it would exceed the budget."""
        if self.fallback:
            return ()
        return (PathSteps if self.diagrams.is_paper_form else Steps)(self.order, self.equations)

    @property
    def rows(self) -> LinearRows:
        """The rows of the MathOpt model and of the LP and MPS files, side constraints first."""
        return self._mip[0]

    @property
    def objective(self) -> EncodedObjective:
        """The column of `rows` that represents the circuit, and its relation to the logarithm."""
        return self._mip[1]

    @property
    def linear_objective(self) -> LinearObjective:
        """The objective of the MathOpt model and of the LP and MPS files."""
        return to_linear_objective(self._exact_objective, self.objective)

    def describe_task(self) -> list[tuple[str, str]]:
        """Return a custom objective and the probability limits as short texts, with labels."""
        return describe_task(self.constraints, self._exact_objective, self._probability_rows)

    @cached_property
    def _mip(self) -> tuple[LinearRows, EncodedObjective]:
        lowered, pipeline = self.lowered, self._pipeline
        program = pipeline.flow if isinstance(lowered, LogProgram) else lowered
        with pipeline.time_pass("linearise"):
            builder = start_mip(self.constraints, build_column_names(self.constraints))
            objective = add_circuit_rows(builder, program)
            if isinstance(lowered, LogProgram):
                linearised = linearise_within_budget(lowered, False, LOG_SPACE_ERROR)
                objective = add_tangent_rows(builder, linearised, objective)
            limits = normalise_limits(self._probability_rows)
            add_limit_rows(builder, limits, self.constraints, objective)
            return builder.build_rows(), objective

    @property
    def flow(self) -> FlowProgram | None:
        """The flow that `rows` contain, in the flow and log-space lowerings."""
        return None if isinstance(self.lowered, BilinearProgram) else self._pipeline.flow

    @cached_property
    def origins(self) -> RowOrigins:
        """The origins of all `rows`, as arrays."""
        program = None if self.fallback else self.equations.program
        return compute_origins(self.rows, self.diagrams, program)

    def get_origin(self, row: int | str) -> RowOrigin:
        """Return the origin of one of `rows`, given by index or by its name in a file."""
        return self.origins[self.rows.get_index(row)]

    def trace(self, row: int | str) -> Trace:
        """Return one of `rows`, with the equation, step and circuit node that it comes from."""
        origin = self.get_origin(row)
        if (index := origin.equation) is None:
            return Trace(self.rows[row], None, None, origin.node)
        assert isinstance(self.steps, Steps)
        step = self.steps.find_by_equation(index)
        return Trace(self.rows[row], self.equations[index], step, origin.node)

    def rows_by_node(self) -> Counter[int]:
        """Count the rows that each circuit node produces, by node id."""
        rows, is_bilinear = self.rows, isinstance(self.lowered, BilinearProgram)
        nodes = self.equations.program.node if is_bilinear else self.diagrams.node
        is_traced = rows.has_source_kind(SourceKind.STEP if is_bilinear else SourceKind.COMPONENT)
        return Counter(nodes[rows.source[is_traced]].tolist())

    def compare_orders(self, seconds_each: float = 2.0) -> list[OrderCost]:
        """Return each heuristic's widths and program size, with a timeout of `seconds_each`."""
        return compare_orders(self.diagrams, self._pipeline.options.budget, seconds_each)

    @cached_property
    def stats(self) -> Stats:
        """The output size and running time of each pass."""
        lowered, seconds = self.lowered, self._pipeline.seconds
        sizes = {
            "circuit": _measure_circuit(self.source),
            "conditioned": _measure_circuit(self.circuit),
            "diagrams": {"diagrams": len(self.diagrams), "latents": len(self.diagrams.branches)},
        }
        if isinstance(lowered, BilinearProgram):
            counts = {"equations": lowered.step_count, "terms": len(lowered.slot)}
            sizes |= {"order": {}, "eliminate": {"steps": len(self.steps)} | counts}
        else:
            sizes[FLOW] = self._pipeline.flow.sizes
        if isinstance(lowered, LogProgram):
            counts = {"equations": len(lowered.steps), "soft maxima": lowered.log_sum_exp_count}
            sizes[LOG_SPACE] = counts
        sizes["linearise"] = self.rows.sizes
        passes = (PassStats(name, freeze(sizes[name]), seconds.get(name)) for name in sizes)
        return Stats(tuple(passes))

    def __repr__(self) -> str:
        variables = format_count(len(self.diagrams), "variable")
        latents = format_count(len(self.diagrams.branches), "latent")
        details = "; ".join([f"{variables}, {latents}", *(x for _, x in self.describe_task())])
        return f"<Model ({self.formulation} formulation, {self.lowering}): {details}>"


def _measure_circuit(circuit: Circuit) -> dict[str, int]:
    net = circuit.net
    return {"variables": len(circuit.variables), "nodes": net.nodes, "edges": net.edges}
