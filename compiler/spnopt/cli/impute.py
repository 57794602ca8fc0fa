"""`spnopt impute`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from spnopt import load
from spnopt._support.formatting import format_count
from spnopt.cli import options
from spnopt.cli.lists import split_list
from spnopt.cli.terminal import ExitStatus, escape_text, print_stderr, show_progress
from spnopt.imputation.csv_file import ImputationSummary, impute_file
from spnopt.imputation.imputer import DEFAULT_TIME_LIMIT, Imputer, create_full_problem
from spnopt.imputation.rows import BLANK


def run_command(
    network: options.Network,
    data: Annotated[Path, Argument(metavar="DATA", help="A CSV file, optionally gzipped.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The CSV file to write.")
    ],
    constraints: options.Constraints = None,
    where: options.Where = None,
    sum_out: Annotated[
        list[str] | None, Option(metavar="x1,x4", help="Variables to sum out instead of filling.")
    ] = None,
    missing: options.Missing = None,
    not_missing: options.NotMissing = None,
    solver: options.Solver = "auto",
    time_limit: options.TimeLimit = DEFAULT_TIME_LIMIT,
    gap: options.Gap = 1e-6,
    seed: options.Seed = 0,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Workers; by default, one per core for long jobs.")
    ] = None,
) -> None:
    """Fill each row's empty cells with their proven most probable values.

    The columns status, log_probability and reason are added. Rerun an interrupted command to
    resume it.

    \b
    Example:
      spnopt impute examples/figure1.spn examples/holes.csv -o filled.csv --where "x0 <= x1"
    """
    options.check_output(output, [network, data, *(constraints or ())])
    problem = create_full_problem(load(network))
    problem.add(options.read_rules(constraints, where))
    sum_out = split_list(sum_out)
    imputer = Imputer(problem, sum_out, solver, time_limit, gap, seed, jobs, missing, not_missing)
    summary = impute_file(imputer, data, output, partial(show_progress, "imputing"))
    rows = format_count(summary.status_counts.total(), "row")
    if summary.is_interrupted:
        print_stderr(f"Interrupted: {rows} saved in {summary.checkpoint_path}. Rerun to resume.")
        raise Exit(ExitStatus.INTERRUPTED)
    _print_notes(summary)
    counts = "".join(
        f", {count:,} {status}" for status, count in summary.status_counts.most_common()
    )
    print(escape_text(f"Wrote {output}: {rows}{counts}"))
    if summary.failures:
        raise Exit(ExitStatus.NO_SOLUTION)


def _print_notes(summary: ImputationSummary) -> None:
    if summary.resumed_count:
        print_stderr(
            f"note: resumed an earlier run after {format_count(summary.resumed_count, 'row')}"
        )
    if summary.status_counts[BLANK]:
        rows = format_count(summary.status_counts[BLANK], "blank row")
        print_stderr(f"note: {rows} left unchanged; to fill one, put ? in a cell")
    if summary.unobserved_count:
        rows = format_count(summary.unobserved_count, "row")
        print_stderr(f"note: {rows} had no observed value, and got the unconditional MAP values")
    for failure in summary.failures:
        print_stderr(failure)
