"""`spnopt learn`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spnopt._support.formatting import format_list
from spnopt.cli.convert import save_network
from spnopt.cli.lists import split_list
from spnopt.cli.options import Missing, NotMissing, Seed, check_output
from spnopt.cli.terminal import print_stderr, print_table, show_progress
from spnopt.errors import FormatError, QueryError
from spnopt.formats import get_writer_module
from spnopt.learning.api import LearnedCircuit, learn

_PROGRESS_STEPS = 100
_MAX_BIN_COUNT_DIGITS = 9  # the value fits in 32 bits
_MAX_LINE_NUMBER_DIGITS = 18  # the value fits in 64 bits
_MAX_LISTED_VARIABLES = 8  # keeps the summary line short


def run_command(
    data: Annotated[Path, Argument(metavar="DATA", help="A CSV file, one observation per row.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="A .json or .spn file to write.")
    ],
    method: Annotated[
        str | None, Option(metavar="NAME", help="learnspn, or treewidth (implied by --width).")
    ] = None,
    width: Annotated[
        int | None, Option(metavar="K", help="treewidth: maximum treewidth; by default 2.")
    ] = None,
    search: Annotated[
        str | None, Option(metavar="NAME", help="treewidth: auto, greedy, windmill or exact.")
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="treewidth: structure search time limit.")
    ] = None,
    picture: Annotated[
        Path | None, Option(metavar="FILE.svg", help="treewidth: draw the graph.")
    ] = None,
    significance: Annotated[
        float | None, Option(metavar="P", help="learnspn: level of the independence test.")
    ] = None,
    min_rows: Annotated[
        int | None, Option(metavar="N", help="learnspn: minimum row count for a split.")
    ] = None,
    tune: Annotated[
        bool, Option("--tune", help="learnspn: tune hyperparameters on the held-out rows.")
    ] = False,
    smoothing: Annotated[float | None, Option(metavar="ROWS", help="Pseudocount, in rows.")] = None,
    bins: Annotated[
        list[str] | None, Option(metavar="age=4,pay=3", help="Bin counts of numeric columns.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="id,name", help="Columns to exclude.")
    ] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="zip", help="High-cardinality categorical columns.")
    ] = None,
    missing: Missing = None,
    not_missing: NotMissing = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="By default, the header is detected.")
    ] = None,
    skip_lines: Annotated[
        list[str] | None, Option(metavar="2,43", help="Lines to skip, such as totals.")
    ] = None,
    keep_rows: Annotated[
        bool, Option("--keep-rows", help="Keep the rows that look like totals, units or notes.")
    ] = False,
    validation: Annotated[
        Path | None, Option(metavar="FILE", help="A held-out table to score.")
    ] = None,
    holdout: Annotated[
        float, Option(metavar="FRACTION", help="Rows to hold out, without --validation.")
    ] = 0.1,
    seed: Seed = 0,
) -> None:
    """Learn a network from a table, and report its log-likelihood on held-out rows.

    \b
    Examples:
      spnopt learn examples/breakdowns.csv -o breakdowns.json
      spnopt learn examples/breakdowns.csv -o breakdowns.json --width 2 --picture graph.svg
    """
    if picture and (method or ("learnspn" if width is None else "treewidth")) == "learnspn":
        raise QueryError("--picture draws the graph of --method treewidth")
    if picture and picture.suffix.lower() != ".svg":
        raise FormatError(f"{picture}: the --picture file name must end in .svg")
    for path in filter(None, (output, picture)):
        check_output(path, [data, validation])
    get_writer_module(output)  # reject an unsupported suffix before learning
    with show_progress("Learning", _PROGRESS_STEPS) as update:
        circuit = learn(
            data,
            method,
            width=width,
            search=search,
            time_limit=time_limit,
            significance=significance,
            min_rows=min_rows,
            tune=tune,
            smoothing=smoothing,
            bins=_parse_bins(bins),
            ignore=split_list(ignore),
            categorical=split_list(categorical),
            missing=missing,
            not_missing=not_missing,
            header=header,
            skip_lines=_parse_line_numbers(skip_lines),
            keep_rows=keep_rows,
            validation=validation,
            holdout=holdout,
            seed=seed,
            progress=lambda fraction: update(completed=round(fraction * _PROGRESS_STEPS)),
        )
    save_network(circuit, output)
    if picture and circuit.network:
        circuit.network.draw(picture)
    for note in circuit.notes:
        print_stderr(f"note: {note}")
    print_table([*_build_summary(circuit), ("saved", output)])


def _parse_bins(texts: list[str] | None) -> dict[str, int]:
    bins = {}
    for item in split_list(texts):
        name, _, count = (part.strip() for part in item.rpartition("="))
        if not (name and count.isdecimal() and len(count) <= _MAX_BIN_COUNT_DIGITS):
            raise QueryError(f"--bins takes COLUMN=COUNT pairs separated by commas, got {item!r}")
        bins[name] = int(count)
    return bins


def _parse_line_numbers(texts: list[str] | None) -> list[int]:
    items = split_list(texts)
    for item in items:
        if not (item.isdecimal() and len(item) <= _MAX_LINE_NUMBER_DIGITS):
            raise QueryError(f"--skip-lines takes comma-separated line numbers, got {item!r}")
    return list(map(int, items))


def _build_summary(circuit: LearnedCircuit) -> list[tuple[str, str]]:
    settings = (f"{name} {value}" for name, value in vars(circuit.settings).items())
    network, score = circuit.network, circuit.held_out_log_likelihood
    rows = [
        ("table", f"{circuit.row_count:,} rows, {len(circuit.variables):,} columns"),
        ("variables", format_list(circuit.variables.names, _MAX_LISTED_VARIABLES)),
        ("method", "treewidth" if network else "learnspn"),
        ("settings", ", ".join(text for text in settings if text != "time_limit inf")),
        ("circuit", f"{circuit.net.nodes:,} nodes, {circuit.net.edges:,} edges"),
    ]
    if network:
        bound = "" if network.log_bound is None else f" (upper bound {network.log_bound:.4f})"
        bound = " (optimal for this width)" if network.is_optimal else bound
        rows.append(("training log-likelihood", f"{network.log_likelihood:.4f} per row{bound}"))
    if score is not None:
        sample_size = f"{circuit.held_out_row_count:,} rows"
        rows.append(("held-out log-likelihood", f"{score:.4f} per row, over {sample_size}"))
    return rows
