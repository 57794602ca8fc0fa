"""`spnopt inspect`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from padd import drawing
from padd.graph import MAX_NODES
from padd.picture import Picture
from spnopt import Problem, report
from spnopt._support.files import write_text
from spnopt._support.formatting import format_suggestion
from spnopt.cli import options
from spnopt.cli.terminal import print_json, print_table, show_progress
from spnopt.errors import FormatError, QueryError
from spnopt.passes.latent_order import check_order_entries
from spnopt.passes.model import Model
from spnopt.passes.options import CompileOptions
from spnopt.passes.pipeline import Pipeline
from spnopt.report import summary
from spnopt.solving import registry
from spnopt.solving.state import Settings

Stage = Literal["circuit", "conditioned", "domain", "tree", "path"]

_PICTURE_SUFFIXES = (".svg", ".dot", ".gv")
_REPORT_SUFFIXES = (".html", ".htm")


def run_command(
    network: options.Network,
    query: options.Query = None,
    evidence: options.Evidence = None,
    constraints: options.Constraints = None,
    where: options.Where = None,
    maximize: options.Maximize = None,
    minimize: options.Minimize = None,
    formulation: options.Formulation = "default",
    order: options.Order = None,
    lowering: options.Lowering = "auto",
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="An .html report, or .svg or .dot picture."),
    ] = None,
    variable: Annotated[
        str | None, Option(metavar="NAME", help="Draw a variable's diagram, or a latent's weights.")
    ] = None,
    step: Annotated[
        int | None, Option(metavar="N", help="Draw an elimination step, numbered from 0.")
    ] = None,
    row: Annotated[
        str | None, Option(metavar="NAME", help="Print a row of the LP file, with its origin.")
    ] = None,
    draw: Annotated[
        Stage | None, Option(help="Draw a circuit, the domain graph or a decomposition.")
    ] = None,
    max_nodes: Annotated[
        int, Option(metavar="N", min=2, max=800, help="Collapse graphs with more than N nodes.")
    ] = MAX_NODES,
    solver: options.Solver = "auto",
    time_limit: Annotated[float, Option(metavar="SECONDS", help="For the report's solve.")] = 10,
    as_json: options.Json = False,
) -> None:
    """Show what a problem compiles to: as a summary, a picture, or an HTML report of every stage.

    A picture without --output is printed as DOT.

    \b
    Examples:
      spnopt inspect examples/figure1.spn
      spnopt inspect examples/figure1.spn --variable x0 -o x0.svg
      spnopt inspect examples/figure1.spn --row _r5
      spnopt inspect examples/figure1.spn -o report.html
    """
    picture_count = sum(option is not None for option in (variable, step, draw))
    if row is not None and (picture_count or output is not None):
        raise QueryError("--row cannot be combined with --variable, --step, --draw or --output")
    _check_output_format(output, picture_count, as_json)
    if output is not None:
        options.check_output(output, [network, *(constraints or ())])
    registry.check_solver(solver)
    Settings.from_options(time_limit)
    rules = options.read_rules(constraints, where, maximize, minimize)
    problem = options.load_problem(network, query, evidence, rules)
    compile_options = formulation, options.parse_order(order), lowering
    if picture_count:
        if variable is not None:
            picture = _draw_diagram(problem, CompileOptions(*compile_options), variable, max_nodes)
        else:
            picture = _draw_stage(problem.compile(*compile_options), step, draw, max_nodes)
        if output is None:
            print(picture.to_dot(), end="")
            return
        is_svg = output.suffix.lower() == ".svg"
        write_text(output, picture.to_svg() if is_svg else picture.to_dot())
    elif output is not None:
        model = problem.compile(*compile_options)
        with show_progress("solving") as update:
            result = problem.solve(solver, time_limit)
            update(description="drawing")
            report.write_report(output, problem, result, model, network.name)
    elif row is not None:
        _print_row(problem, problem.compile(*compile_options), row, as_json)
        return
    else:
        _print_summary(problem.compile(*compile_options), as_json)
        return
    if as_json:
        print_json({"output": str(output)})
    else:
        print_table([("wrote", output)])


def _check_output_format(output: Path | None, picture_count: int, as_json: bool) -> None:
    if picture_count > 1:
        raise QueryError("expected only one of --variable, --step and --draw")
    if output is None:
        if picture_count and as_json:
            raise QueryError("a picture is not JSON: write it to a file with --output")
    elif picture_count and output.suffix.lower() not in _PICTURE_SUFFIXES:
        raise FormatError(f"{output}: a picture's file name must end in .svg or .dot")
    elif not picture_count and output.suffix.lower() not in _REPORT_SUFFIXES:
        hint = "for an .svg or .dot picture, add --variable, --step or --draw"
        raise FormatError(f"{output}: a report's file name must end in .html; {hint}")


def _draw_diagram(
    problem: Problem, compile_options: CompileOptions, name: str, max_nodes: int
) -> Picture:
    """Run only the first pass, since `Problem.compile` would also run the lowering."""
    source, evidence = problem.circuit, problem.evidence
    diagrams = Pipeline(
        problem.conditioned, compile_options, source=source, evidence=evidence
    ).diagrams
    check_order_entries(diagrams, compile_options.order)
    if name in diagrams:
        return drawing.draw(diagrams.get_cursor(name), max_nodes)
    if name in diagrams.weights:
        return drawing.draw(diagrams.weights[name], max_nodes)
    hint = (
        "" if name in source.variables else format_suggestion(name, [*diagrams, *diagrams.weights])
    )
    raise QueryError(f"{name!r} is neither a query variable nor a latent{hint}")


def _draw_stage(model: Model, step: int | None, draw: Stage | None, max_nodes: int) -> Picture:
    if step is not None:
        if not 0 <= step < len(model.steps):
            valid_steps = f"steps 0 to {len(model.steps) - 1}" if model.steps else "no steps"
            raise QueryError(f"invalid --step {step}: the {model.lowering} model has {valid_steps}")
        return report.step_picture(model.steps[step], max_nodes)
    if draw == "domain":
        return report.domain_picture(model.diagrams, max_nodes)
    if draw in ("tree", "path"):
        return report.decomposition_picture(model.order, max_nodes, path=draw == "path")
    return report.circuit_picture(model.source if draw == "circuit" else model.circuit, max_nodes)


def _print_row(problem: Problem, model: Model, name: str, as_json: bool) -> None:
    index = model.rows.get_index(name)
    names = [relation[0] for relation in model.rows.list_bounds(index)]
    if name not in names:
        raise QueryError(f"no row is named {name!r}; did you mean {names[0]!r}?")
    origin, step = model.get_origin(index), model.trace(index).step
    constraint = None if origin.constraint is None else problem.constraints[origin.constraint]
    fields = {
        "name": name,
        "row": model.rows[index],
        "description": origin.description,
        "constraint": None if constraint is None else str(constraint),
        "diagram": origin.diagram,
        "step": None if step is None else step.index,
        "node": origin.node,
    }
    if as_json:
        print_json(fields)
    else:
        print_table(field for field in fields.items() if field[1] is not None)


def _print_summary(model: Model, as_json: bool) -> None:
    if as_json:
        print_json(summary.collect_fields(model))
        return
    overview, *tables = summary.build_tables(model)
    print_table(overview.rows)
    for title, header, rows in tables:
        print(f"\n{title}")
        print_table(rows, header)
