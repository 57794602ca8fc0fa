"""`spnopt compile`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from spnopt._support import jit
from spnopt.cli import options
from spnopt.cli.results import format_log_value
from spnopt.cli.terminal import print_json, print_table
from spnopt.passes.options import DEFAULT_BUDGET


@jit.set_threshold(jit.LINEAR_JOB_THRESHOLD)
def run_command(
    network: options.Network,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="An .lp, .mps, .pb or .pb.txt file.")
    ],
    query: options.Query = None,
    evidence: options.Evidence = None,
    constraints: options.Constraints = None,
    where: options.Where = None,
    maximize: options.Maximize = None,
    minimize: options.Minimize = None,
    formulation: options.Formulation = "default",
    order: options.Order = None,
    lowering: options.Lowering = "auto",
    budget: options.Budget = DEFAULT_BUDGET,
    as_json: options.Json = False,
) -> None:
    """Write the problem as a model for another solver, to which you can add constraints.

    The column x1_0 is 1 when x1 takes the value 0. The file header gives the formula for
    the log-probability.

    \b
    Example:
      spnopt compile examples/figure1.spn --where "x0 + x1 != 1" -o model.lp
    """
    options.check_output(output, [network, *(constraints or ())])
    rules = options.read_rules(constraints, where, maximize, minimize)
    problem = options.load_problem(network, query, evidence, rules)
    model = problem.compile(formulation, options.parse_order(order), lowering, budget)
    metadata = model.write(output)
    if as_json:
        print_json({"output": str(output), **asdict(metadata)})
        return
    lower, upper = map(format_log_value, (metadata.log_floor, metadata.log_ceiling))
    rows = [
        ("wrote", output),
        ("query variables", f"{len(problem.query):,}"),
        ("lowering", metadata.lowering),
        ("log-probabilities", f"{lower} to {upper}"),
        ("precision", f"{metadata.precision:.2g} nats"),
    ]
    print_table(rows)
