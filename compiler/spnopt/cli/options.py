"""Options that several commands share, and the functions that parse and check them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spnopt import Problem, load
from spnopt.cli.evidence import parse_evidence
from spnopt.cli.lists import split_list
from spnopt.constraints.rules import Rule, as_rules, read_constraints, to_objective_rule
from spnopt.errors import FormatError, QueryError
from spnopt.passes.options import OrderChoice, normalise_order

Network = Annotated[Path, Argument(metavar="NETWORK", help="A network, in any supported format.")]
Query = Annotated[
    list[str] | None,
    Option("--query", "-q", metavar="x1,x4", help="MAP variables; by default, all unobserved."),
]
Evidence = Annotated[
    list[str] | None,
    Option(
        "--evidence",
        "-e",
        metavar="x0=1,x2=0",
        help="Observed values; a set as 'x0={1,2}'; likelihoods as 'x0={1:0.8,2:0.1}'.",
    ),
]
Constraints = Annotated[
    list[Path] | None,
    Option("--constraints", "-c", metavar="FILE", help="A file with one constraint per line."),
]
Where = Annotated[
    list[str] | None, Option("--where", "-w", metavar="TEXT", help="A constraint; may be repeated.")
]
Maximize = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="A linear objective, such as 'log_probability() - 0.1 x0'."),
]
Minimize = Annotated[list[str] | None, Option(metavar="TEXT", help="A linear cost to minimise.")]
Solver = Annotated[
    str, Option(metavar="NAME", help="auto, search, cp-sat, scip, highs, or a baseline.")
]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="Stop each solve with the best solution found.")
]
Gap = Annotated[
    float,
    Option(
        metavar="NUMBER", help="Optimality tolerance in the objective's units; by default, nats."
    ),
]
Threads = Annotated[int | None, Option(metavar="N", help="Thread count; by default, one per core.")]
Seed = Annotated[int, Option(metavar="N", help="Random seed.")]
Formulation = Annotated[str, Option(metavar="NAME", help="default, or paper for the 2020 paper's.")]
Order = Annotated[
    str | None,
    Option(metavar="NAME", help="Elimination order: a heuristic, or sum nodes as 4,2,7."),
]
Lowering = Annotated[str, Option(metavar="NAME", help="auto, flow, mccormick or log-space.")]
Budget = Annotated[int, Option(metavar="TERMS", help="Maximum size of the McCormick form.")]
Missing = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="A missing-value marker, such as -99; COLUMN=TEXT for one column."),
]
NotMissing = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="Read a marker such as NA as a label; COLUMN=TEXT for one column."),
]
Json = Annotated[bool, Option("--json", help="Print only JSON, one object per line.")]


def load_problem(network: Path, query: Query, evidence: Evidence, rules: list[Rule]) -> Problem:
    """Load `network`, and build the problem that the shared options describe."""
    query_names = None if query is None else split_list(query)
    circuit = load(network)
    problem = Problem(circuit, query_names, parse_evidence(evidence, circuit.variables))
    problem.add(rules)
    return problem


def read_rules(
    constraints: Constraints, where: Where, maximize: Maximize = None, minimize: Minimize = None
) -> list[Rule]:
    """Parse the files in `constraints`, then each text in `where`, then the objective."""
    objectives = [(text, True) for text in maximize or ()] + [(x, False) for x in minimize or ()]
    if len(objectives) > 1:
        raise QueryError(f"expected at most one --maximize or --minimize, got {len(objectives)}")
    rules = [rule for path in constraints or () for rule in read_constraints(path)]
    rules += [rule for text in where or () for rule in as_rules(text, None)]
    return rules + [to_objective_rule(text, is_maximised) for text, is_maximised in objectives]


def check_output(output: Path, inputs: Iterable[Path | None]) -> None:
    """Fail early if `output` is in a missing directory, or would overwrite one of `inputs`."""
    if not output.parent.is_dir():
        raise FormatError(f"{output}: cannot write: there is no directory {output.parent}")
    if output.exists() and any(x and x.exists() and output.samefile(x) for x in inputs):
        raise FormatError(f"{output}: the output would replace the input")


def parse_order(order: str | None) -> OrderChoice:
    items = split_list([order or ""])
    is_list = len(items) > 1 or any(map(str.isdecimal, order or ""))  # no heuristic has a digit
    return normalise_order(items if is_list else order)
