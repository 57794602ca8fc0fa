"""--maximize and --minimize. P(x0, x1) is 0.3, 0.15, 0.4 and 0.15 for 00, 01, 10 and 11."""

import math
from contextlib import contextmanager
from pathlib import Path

import pytest

import spnopt
from spnopt.cli import solve
from spnopt.cli.results import format_progress

SOLVE = "solve", "figure1.spn"
COST = "--minimize", "5 - 2 x0 - 3 x1"


def split_lines(completed):
    return [line.split() for line in completed.out.splitlines()]


@pytest.mark.parametrize(
    ("options", "values", "objective"),
    [
        (["--maximize", "log_probability() - 0.5 x0"], [0, 0], math.log(0.3)),
        (["--maximize", "-x0 + x1"], [0, 1], 1),
        (COST, [1, 1], 0),
        ([*COST, "-w", "log_probability() >= -1.5"], [1, 0], 3),
        ([*COST, "-e", "x1={0}"], [1, 0], 3),
        (["--maximize", "log_probability() + x1", "-e", "x0={0:4,1:1}"], [0, 1], math.log(0.6) + 1),
    ],
)
def test_json_has_objective_and_bound(cli, options, values, objective):
    [result] = cli(*SOLVE, "--json", *options).objects
    assert (result["status"], list(result["assignment"].values())) == ("optimal", values)
    assert result["objective"] == pytest.approx(objective)
    assert result["objective_bound"] == pytest.approx(objective, abs=2e-6)


def test_tables_show_objective_and_bound_only_if_there_is_one(cli):
    lines = split_lines(cli(*SOLVE, *COST, "-e", "x1=0"))
    assert lines[1:3] == [["objective", "3"], ["objective", "bound", "3"]]
    header, _, *rows = split_lines(cli(*SOLVE, *COST, "--top", "3"))
    assert header[2:4] == ["objective", "bound"]
    assert [row[2] for row in rows] == ["0", "2", "3"]
    assert [float(row[3]) for row in rows] == pytest.approx([0, 2, 3], abs=1e-6)
    assert "objective" not in cli(*SOLVE).out + cli(*SOLVE, "--top", "2").out


@pytest.mark.parametrize("top", [[], ["--top", "2"]])
def test_unreachable_probability_prints_conflict_and_no_bound(cli, top):
    completed = cli(*SOLVE, *COST, "-w", "log_probability() >= -0.5", *top)
    assert completed.status == 1 and "bound" not in completed.out
    assert completed.out.endswith("log_probability() >= -0.5\n")


def test_objective_applies_to_every_case(cli):
    Path("a.evid").write_text("1 0 0\n1 1 0\n")
    results = cli(*SOLVE, *COST, "--evidence-file", "a.evid", "--top", "2").objects
    assert [(x["case"], x["objective"]) for x in results] == [(1, 2), (1, 5), (2, 3), (2, 5)]


def test_progress_is_in_the_objective_units(cli, monkeypatch):
    descriptions = []

    @contextmanager
    def record_progress(description):
        yield lambda description: descriptions.append(description)

    monkeypatch.setattr(solve, "show_progress", record_progress)
    cli(*SOLVE, *COST, "-e", "x1=0")
    assert descriptions[-1] == "best 3, bound 3"
    problem = spnopt.Problem(spnopt.load("figure1.spn"))
    problem.minimize("x0")
    assert format_progress(problem, math.inf, 0.5) == "best none yet, bound 0.5"


@pytest.mark.parametrize("command", [["solve"], ["compile", "-o", "m.lp"], ["inspect"]])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--maximize x0 --minimize x1", "at most one --maximize or --minimize, got 2"),
        ("--maximize x0 --maximize x1", "at most one --maximize or --minimize, got 2"),
        ("--maximize x0 -c rules.txt", "there is already an objective: rules.txt, line 1"),
        ("--minimize x0+", "objective 'x0+'"),
        ("--maximize x7", "unknown variable 'x7'"),
    ],
)
def test_invalid_objective_prints_one_line(cli, command, options, message):
    Path("rules.txt").write_text("minimize x1\n")
    completed = cli(*command, "figure1.spn", *options.split())
    assert (completed.status, completed.out, completed.err.count("\n")) == (2, "", 1)
    assert message in completed.err
