"""The content of the report: one section for each compiler stage, each with a list of items."""

import re
from itertools import islice

from padd.drawing import DiagramSource, DrawableDiagram
from padd.picture import Picture
from spnopt import Problem, Result
from spnopt._support.formatting import format_count
from spnopt.passes.model import Model
from spnopt.report import highlights, stages
from spnopt.report.circuits import circuit_picture
from spnopt.report.elimination import EliminationBuilder
from spnopt.report.entries import (
    MAX_GRAPH_NODES,
    EntryStore,
    Link,
    Section,
    SectionItem,
    TargetKind,
    format_limit_note,
)
from spnopt.report.rows import describe_objective
from spnopt.report.statement import (
    MAX_TEXT_LENGTH,
    describe_problem,
    describe_result,
    format_evidence,
    shorten_text,
)
from spnopt.report.summary import (
    MAX_TABLE_ROWS,
    SummaryTable,
    build_tables,
    can_compute_cliques,
    make_table,
)

# Limits on the size of the report, and on the time to write it.
_MAX_DIAGRAMS = 2_000  # of variables, and separately of weights
_MAX_BAG_NODES, _MAX_BAG_NAMES = 8, 8  # bags in a picture, and latents in a bag's table row
_MAX_BAG_ENTRIES = 2_000_000  # latents times the path width
_HEURISTIC_TIMEOUT = 0.5  # seconds, for each heuristic in the summary


class SectionBuilder:
    """Draws the stages of `model` into `entries`, with the assignment of `result` highlighted."""

    def __init__(self, problem: Problem, model: Model, result: Result | None) -> None:
        self.problem, self.model, self.result = problem, model, result
        self.entries = EntryStore(model.source.net.nodes)
        self.assignment = result.assignment if result else None
        self.elimination = EliminationBuilder(model, self.entries, self.assignment)
        self.source = DiagramSource()
        if self.assignment is not None:
            self.source = highlights.build_highlights(model.diagrams, self.assignment)

    def build_sections(self) -> list[Section]:
        """The page adds the circuit's nodes and the rows as items, from their arrays."""
        objective = "\n".join(f"{name}: {text}" for name, text in describe_objective(self.model))
        return [
            self._build_summary(),
            self._build_constraints(),
            self._build_circuits(),
            self._build_diagrams(),
            self._build_order(),
            self.elimination.build_section(self.source),
            Section("Rows", [], objective),
        ]

    def _build_summary(self) -> Section:
        problem, result, header = self.problem, self.result, ("variable", "value")
        tables = [] if result is None else [SummaryTable("Result", (), describe_result(result))]
        tables.append(make_table("Problem", (), describe_problem(problem, self.model)))
        if result is not None:
            values = {**(self.assignment or {}), **result.helpers}
            tables.append(make_table("Solution", header, [*values.items()]))
        evidence = [(name, format_evidence(problem, name)) for name in problem.evidence]
        tables.append(make_table("Evidence", header, evidence))
        tables.append(SummaryTable("Exported objective", (), describe_objective(self.model)))
        tables += build_tables(self.model, _HEURISTIC_TIMEOUT)
        entry = self.entries.add_entry(None, tables=[table for table in tables if table.rows])
        return Section("Summary", [SectionItem("Summary", "", entry)])

    def _build_constraints(self) -> Section:
        items, variables = [], self.model.source.variables
        for index, rule in enumerate(self.problem.constraints):
            text, is_long = rule.text, len(rule.text) > MAX_TEXT_LENGTH
            fields = [("text", shorten_text(text))]
            fields += [("location", rule.location)] * bool(rule.location)
            tables = [SummaryTable("Constraint", (), fields)]
            full_text = text if is_long else ""
            scope: tuple[TargetKind, int] = "constraint", index
            entry = self.entries.add_entry(
                None, tables=tables, row_scope=scope, full_text=full_text
            )
            title = rule.name or f"Constraint {index}"
            mentioned = [word for word in re.findall(r"\w+", text) if word in variables]
            names = [*[title] * bool(rule.name), *dict.fromkeys(mentioned), text]
            items.append(SectionItem(title, shorten_text(text), entry, names, key=index))
        return Section("Constraints", items, "" if items else "There are no side constraints.")

    def _build_circuits(self) -> Section:
        items, assignment = [], self.assignment
        all_values = None if assignment is None else {**self.problem.evidence, **assignment}
        for title, circuit, values, text in (
            ("As given", self.model.source, all_values, "The circuit before conditioning."),
            ("Conditioned", self.model.circuit, assignment, "Over the query alone, simplified."),
        ):
            picture = circuit_picture(circuit, MAX_GRAPH_NODES, values)
            entry = self.entries.add_entry(picture, f"{text} A sum #n gives the latent Yn.")
            items.append(SectionItem(title, format_count(circuit.net.nodes, "node"), entry))
        return Section("Circuit", items)

    def _build_diagrams(self) -> Section:
        diagrams, evidence, items = self.model.diagrams, self.problem.evidence, []
        for name in islice(diagrams, _MAX_DIAGRAMS):
            text = f"The diagram of {name}: its leaf at each value of the latents."
            if name in evidence:
                text += f" Its leaves include the evidence {format_evidence(self.problem, name)}."
            note = "query" if self.assignment is None else f"= {self.assignment[name]}"
            items.append(self._add_diagram(name, diagrams.get_cursor(name), note, text))
        for name in islice(diagrams.weights, _MAX_DIAGRAMS):
            text = f"The weight of each child of the sum node of {name}."
            link = Link("node", int(diagrams.node[diagrams.latents[name]]))
            items.append(self._add_diagram(name, diagrams.weights[name], "weights", text, link))
        total = len(diagrams) + len(diagrams.weights)
        limit_note = format_limit_note(len(items), total, "--variable NAME")
        for name in self.model.source.variables.names:
            if name not in diagrams:
                note = "summed out"
                if name in evidence:
                    note = f"evidence = {format_evidence(self.problem, name)}"
                text = f"{name} has no diagram ({note}): conditioning folds it into the weights."
                items.append(SectionItem(name, note, self.entries.add_entry(None, text), [name]))
        return Section("Diagrams", items, limit_note)

    def _add_diagram(
        self, name: str, diagram: DrawableDiagram, note: str, text: str, *links: Link
    ) -> SectionItem:
        picture = Picture([self.source.build_graph(diagram, MAX_GRAPH_NODES)])
        entry = self.entries.add_entry(picture, text, links=links, row_scope=("diagram", name))
        return SectionItem(name, note, entry, [name], key=name)

    def _build_order(self) -> Section:
        if not len(order := self.model.order):
            return Section("Order", [], "Conditioning left no sum, so there is nothing to order.")
        title, latent_count = f"Order: {order.heuristic}", format_count(len(order), "latent")
        if (
            not can_compute_cliques(self.model)
            or len(order) * order.decomposition.path_width > _MAX_BAG_ENTRIES
        ):
            text = "The domain graph is too dense for this page. Use spnopt inspect --draw."
            table = make_table(title, ("index", "latent"), list(enumerate(order)))
            entry = self.entries.add_entry(None, text, [table])
            return Section("Order", [SectionItem("Order", latent_count, entry)])
        text = "Two latents are joined when one variable's diagram tests both."
        entry = self.entries.add_entry(stages.domain_picture(self.model.diagrams), text)
        items = [SectionItem("Domain graph", latent_count, entry)]
        text = "A bag for each latent. Messages flow upwards."
        for kind, width in (("Tree", order.width), ("Path", order.decomposition.path_width)):
            source = stages.BagSource(order, is_path=kind == "Path")
            bags = zip(source.vertices, source.bags[:MAX_TABLE_ROWS], strict=False)
            rows = [(y, len(bag), source.format_bag(bag, _MAX_BAG_NAMES)) for y, bag in bags]
            table = make_table(title, ("latent", "size", "bag"), rows, len(order))
            picture = stages.decomposition_picture(order, _MAX_BAG_NODES, path=kind == "Path")
            entry = self.entries.add_entry(picture, text, [table])
            items.append(SectionItem(f"{kind} decomposition", f"width {width:,}", entry))
        return Section("Order", items)
