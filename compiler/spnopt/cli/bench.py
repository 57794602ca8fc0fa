"""`spnopt bench`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from spnopt import Circuit, Problem, load
from spnopt.bench import protocol, runner
from spnopt.bench.journal import BenchmarkJournal
from spnopt.bench.reference import FOLDED_MAX_PRODUCT, UNFOLDED_MAX_PRODUCT
from spnopt.bench.summary import EXACT_SOLVER, SolverComparison, format_heading
from spnopt.cli import options
from spnopt.cli.lists import split_list
from spnopt.cli.terminal import ExitStatus, print_stderr, print_table, show_progress
from spnopt.errors import FormatError, QueryError
from spnopt.formats.cases import read_cases, read_map
from spnopt.solving.state import Settings
from spnopt.text import prefix_errors

DEFAULT_SOLVERS = "local-search, argmax-product, belief-propagation, beam-search, max-search"
DEFAULT_CASE_COUNT = 30

_DATA_HELP = """A table of evidence, or a directory with NAME.test.* for each network.
By default, evidence is sampled."""
_CASES_FROM_HELP = """Read the cases from a .map file, a .query and .evid pair, or a directory
with such files named after each network."""


def run_command(
    networks: Annotated[
        list[Path], Argument(metavar="NETWORK...", help="Networks, in any supported format.")
    ],
    data: Annotated[Path | None, Option(metavar="PATH", help=_DATA_HELP)] = None,
    cases: Annotated[
        int | None,
        Option(min=1, metavar="N", help=f"Cases per network; by default {DEFAULT_CASE_COUNT}."),
    ] = None,
    cases_from: Annotated[Path | None, Option(metavar="PATH", help=_CASES_FROM_HELP)] = None,
    only_beaten: Annotated[
        bool, Option("--only-beaten", help="Keep the cases where argmax-product beats max-product.")
    ] = False,
    unfolded: Annotated[
        bool,
        Option(
            "--unfolded", help="Compare with max-product over all of the original network's sums."
        ),
    ] = False,
    solvers: Annotated[
        list[str] | None,
        Option("--solver", metavar="NAME,...", help=f"By default, {DEFAULT_SOLVERS}."),
    ] = None,
    time_limit: Annotated[float, Option(metavar="SECONDS", help="Limit per solver and case.")] = 10,
    proof_limit: Annotated[float, Option(metavar="SECONDS", help="Limit per exact solve.")] = 60,
    seed: options.Seed = 0,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A CSV file to write, and to resume from."),
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="A .png, .svg or .pdf file.")] = None,
) -> None:
    """Compare solvers with max-product and with the proven optimum.

    A random third of the variables is queried, a third observed and the rest summed out.

    \b
    Example:
      spnopt bench examples/breakdowns.bif --data examples/breakdowns.csv --cases 5 -o results.csv
    """
    if plot is not None:
        from spnopt.bench.plot import check_suffix, plot_ratios

        check_suffix(plot)
    for path in filter(None, (output, plot)):
        options.check_output(path, [*networks, data, cases_from])
    if cases_from is not None and (data is not None or only_beaten):
        raise QueryError("--cases-from cannot be combined with --data or --only-beaten")
    for limit in (time_limit, proof_limit):
        Settings.from_options(limit, seed=seed)
    reference = UNFOLDED_MAX_PRODUCT if unfolded else FOLDED_MAX_PRODUCT
    beaten_solver = reference if only_beaten else None
    selected = [reference, FOLDED_MAX_PRODUCT, *split_list(solvers or [DEFAULT_SOLVERS])]
    time_limits = {solver: time_limit for solver in selected if solver != EXACT_SOLVER}
    time_limits[EXACT_SOLVER] = proof_limit
    circuits = {path: load(path) for path in networks}
    runner.warm_up(time_limits, max(circuit.net.edges for circuit in circuits.values()))
    journal, comparisons, size_rows = BenchmarkJournal(output), [], []
    for path, circuit in circuits.items():
        name = path.name if [p.name for p in circuits].count(path.name) == 1 else str(path)
        if cases_from is not None:
            source = _find_input_file(path, cases_from, (".map", ".query", ".evid"))
            if source is None:
                raise FormatError(f"{cases_from}: found no {_get_stem(path)}.map, .query or .evid")
            problems = _read_problems(circuit, source)[:cases]
        else:
            source = data and _find_input_file(path, data, (".test.",))
            case_count = cases or DEFAULT_CASE_COUNT
            generated = protocol.generate_cases(circuit, case_count, seed, source, beaten_solver)
            problems = _collect_with_progress(generated, f"{name}: generating cases", case_count)
        if not problems:
            print_stderr(f"{name}: no case{' where max-product is beaten' * only_beaten} was found")
            continue
        pending = runner.run_cases(name, problems, time_limits, seed, journal)
        try:
            records = _collect_with_progress(pending, name, len(problems) * len(time_limits))
        finally:
            journal.save()
        comparisons.append(SolverComparison.from_records(name, records))
        origin = source.name if source else "sampled"
        size_rows.append([name, len(circuit.variables), circuit.net.nodes, len(problems), origin])
    if not comparisons:
        raise Exit(ExitStatus.NO_SOLUTION)
    print_table(size_rows, ["network", "variables", "nodes", "cases", "evidence"])
    _print_comparisons(comparisons)
    if plot is not None:
        plot_ratios(comparisons, plot)


def _collect_with_progress[T](items: Iterable[T], description: str, total: int) -> list[T]:
    collected = []
    with show_progress(description, total) as update:
        for item in items:
            collected.append(item)
            update(1)
    return collected


def _get_stem(network: Path) -> str:
    return Path(network.name.removesuffix(".gz")).stem


def _find_input_file(network: Path, path: Path, suffixes: Sequence[str]) -> Path | None:
    """Return `path` or, if it is a directory, the file in it that is named after `network`."""
    if not path.is_dir():
        return path
    stems = _get_stem(network), network.name.removesuffix(".gz")
    prefixes = tuple(stem + suffix for stem in stems for suffix in suffixes)
    return min((file for file in path.iterdir() if file.name.startswith(prefixes)), default=None)


def _read_problems(circuit: Circuit, path: Path) -> list[Problem]:
    suffix = path.suffix.lower()
    if suffix == ".map":
        cases = read_map(circuit.variables, path)
    elif suffix in (".query", ".evid"):
        sibling = path.with_suffix(".evid" if suffix == ".query" else ".query")
        files = {sibling.suffix: sibling if sibling.exists() else None, suffix: path}
        cases = read_cases(circuit.variables, files[".query"], files[".evid"])
    else:
        raise FormatError(f"{path}: --cases-from takes a .map, .query or .evid file")
    problems = []
    for number, case in enumerate(cases, 1):
        with prefix_errors(f"{path}, case {number}"):
            problems.append(Problem(circuit, case.query, case.evidence))
    return problems


def _print_comparisons(comparisons: Sequence[SolverComparison]) -> None:
    solvers = comparisons[0].solvers
    for title, format_cell, columns in (
        (f"Ratio to {solvers[0]}: mean +- deviation", SolverComparison.format_ratio, solvers[1:]),
        ("Cases at the proven optimum", SolverComparison.format_optimal_count, solvers),
        ("Median seconds", SolverComparison.format_median_seconds, solvers),
    ):
        print(f"\n{title}")
        rows = ([row.network, *(format_cell(row, name) for name in columns)] for row in comparisons)
        print_table(rows, ["network", *map(format_heading, columns)])
