"""The report's section of elimination steps."""

from padd.drawing import DiagramSource
from padd.picture import Picture
from spnopt._support.formatting import format_probability
from spnopt.passes.model import Model
from spnopt.passes.program import UNIT_MESSAGE
from spnopt.passes.steps import Step
from spnopt.passes.symbols import format_message
from spnopt.report import highlights, stages
from spnopt.report.entries import EntryStore, Link, Section, SectionItem, format_limit_note
from spnopt.report.summary import SummaryTable, make_table

# Limits on the size of the report, and on the time to write it.
_MAX_STEPS = {"default": 12_000, "paper": 300}
_MAX_STEP_NODES = 14  # of each of a step's graphs, which share the screen
_MAX_STEP_LINES = 40  # of a step's equations, and of its links


class EliminationBuilder:
    """Draws the steps of `model` into `entries`, with the values at `assignment` if it is given."""

    def __init__(
        self, model: Model, entries: EntryStore, assignment: highlights.Assignment | None
    ) -> None:
        self.model, self.entries, self.is_paper = model, entries, model.formulation != "default"
        self.step_by_equation: dict[int, int] = {}  # filled by `build_section`
        self.log_values: list[float] = []
        self.maximal_steps: set[int] = set()
        if assignment is not None and model.steps:
            self.log_values, steps = highlights.trace_messages(model.equations.program, assignment)
            # A default step defines one message. A paper step defines many, so all are on the path.
            self.maximal_steps = set() if self.is_paper else steps

    def build_section(self, source: DiagramSource) -> Section:
        model, steps = self.model, self.model.steps
        if not steps:
            reason = model.fallback or "the query is empty"
            return Section("Elimination", [], f"There are no steps: {reason}.")
        limit, last = _MAX_STEPS[model.formulation], len(steps) - 1
        shown = {*range(min(len(steps), limit)), *sorted(self.maximal_steps)[-limit:], last}
        off_path_source, items = DiagramSource(true_binaries=source.true_binaries), []
        for index in sorted(shown):
            step, is_maximal = steps[index], index in self.maximal_steps
            self.step_by_equation |= {equation.number - 1: index for equation in step.equations}
            step_source = source if self.is_paper or is_maximal else off_path_source
            entry = self.entries.add_entry(
                Picture(stages.build_step_graphs(step, step_source, _MAX_STEP_NODES)),
                self._explain_scale() if index == last else "",
                self._tabulate_equations(step),
                self._list_links(step),
                ("step", index) if model.flow is None else ("node", step.node),
            )
            names = [name for name in (step.variable, step.latent) if name is not None]
            items.append(SectionItem(f"Step {index}", step.action, entry, names, is_maximal, index))
        return Section("Elimination", items, format_limit_note(len(items), len(steps), "--step N"))

    def _explain_scale(self) -> str:
        equations = self.model.equations
        scale, message = format_probability(equations.log_scale), format_message(len(equations))
        text = (
            f"The probability is {message} times the scale {scale}, "
            "the constant that conditioning and normalisation factor out."
        )
        if not self.log_values:
            return text
        value = format_probability(self.log_values[-1])
        product = format_probability(self.log_values[-1] + equations.log_scale)
        return f"{text} At the solution, {value} \N{MULTIPLICATION SIGN} {scale} = {product}."

    def _tabulate_equations(self, step: Step) -> list[SummaryTable]:
        lines = [[repr(equation)] for equation in step.equations[:_MAX_STEP_LINES]]
        if self.log_values:
            for line, equation in zip(lines, step.equations, strict=False):
                line.append(format_probability(self.log_values[equation.number]))
        header = ("equation", "at the solution") if self.log_values else ()
        return [make_table("Equations", header, lines, len(step.equations))] if lines else []

    def _list_links(self, step: Step) -> list[Link]:
        links = [Link("node", step.node, f"From circuit node #{step.node}")]
        links += [Link("diagram", name) for name in (step.variable, step.latent) if name]
        if not self.is_paper:
            program = self.model.equations.program
            sources = program.source[program.start[step.index] : program.start[step.index + 1]]
            for message in list(dict.fromkeys(sources.tolist()))[:_MAX_STEP_LINES]:
                if message != UNIT_MESSAGE:
                    label = f"{format_message(message)}, from step {message - 1}"
                    links.append(Link("step", message - 1, label))
        return links
