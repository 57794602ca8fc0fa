import math
from pathlib import Path

import pytest

import spnopt
from spnopt._support.formatting import format_probability
from spnopt.solving import portfolio
from tests.solving.ortools import spies

SOLVE = "solve", "figure1.spn"


@pytest.mark.parametrize(
    ("options", "assignment", "value"),
    [
        ([], {"x0": 1, "x1": 0}, 0.4),
        (["--query", "x0"], {"x0": 1}, 0.55),
        (["--query", "x1, x0,"], {"x0": 1, "x1": 0}, 0.4),
        (["--query", "", "--evidence", "x0 = 1.0"], {}, 0.55),
        (["-e", "x0=0"], {"x1": 0}, 0.3),
        (["--where", "x0 = x1"], {"x0": 0, "x1": 0}, 0.3),
        (
            ["-w", "x0 = x1", "-w", "x0 > 0", "--gap", "1e-8", "--seed", "3"],
            {"x0": 1, "x1": 1},
            0.15,
        ),
    ],
)
def test_json_prints_result_fields_on_one_line(cli, options, assignment, value):
    completed = cli(*SOLVE, "--json", *options)
    [result] = completed.objects
    assert (completed.status, completed.err, result["status"]) == (0, "", "optimal")
    assert result["assignment"] == assignment
    assert math.exp(result["log_probability"]) == pytest.approx(value)


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        ("cp-sat", ["--formulation", "paper", "--order", "min-fill"]),
        ("highs", ["--threads", "1", "--time-limit", "60"]),
    ],
)
def test_selected_solver_produces_solution(cli, solver, options, monkeypatch):
    log_values = spies.record_solutions(monkeypatch)
    [result] = cli(*SOLVE, "--json", "--solver", solver, *options).objects
    assert (result["status"], result["assignment"]) == ("optimal", {"x0": 1, "x1": 0})
    assert solver in result["route"] and max(log_values[solver]) == pytest.approx(math.log(0.4))


def test_table_includes_conditional_probability(cli):
    lines = [" ".join(line.split()) for line in cli(*SOLVE, "-e", "x1=0").out.splitlines()]
    assert {"status optimal", "probability 0.4", "given the evidence 0.571429", "x0 1"} <= {*lines}


def test_top_k_is_sorted_and_respects_min_distance(cli):
    ranked = cli(*SOLVE, "--top", "9", "--json").objects
    assert [result["rank"] for result in ranked] == [1, 2, 3, 4]
    values = [math.exp(result["log_probability"]) for result in ranked]
    assert values == pytest.approx([0.4, 0.3, 0.15, 0.15])
    lines = cli(*SOLVE, "--top", "9", "--min-distance", "2").out.splitlines()
    assert [line.split()[-1] for line in lines[2:]] == ["x0=1,x1=0", "x0=0,x1=1"]


@pytest.mark.parametrize("top", [[], ["--top", "2"]])
def test_infeasible_problem_prints_minimal_conflict(cli, top):
    Path("rules.txt").write_text("x0 = 1\nx1 <= 1\nx0 + x1 < 1\n")
    conflict = ["rules.txt, line 1: x0 = 1", "rules.txt, line 3: x0 + x1 < 1"]
    completed = cli(*SOLVE, "--constraints", "rules.txt", *top)
    assert (
        completed.status == 1 and [x.strip() for x in completed.out.splitlines()[-2:]] == conflict
    )
    [result] = cli(*SOLVE, "--constraints", "rules.txt", "--json", *top).objects
    expected = {"status": "infeasible", "infeasibility": "constraints", "log_bound": None}
    assert result | expected | {"conflict": conflict, "conflict_is_minimal": True} == result


def test_case_files_print_one_json_line_per_case(cli):
    Path("a.query").write_text("1 0\n1 1\n")
    Path("a.evid").write_text("0\n1 0 0\n")
    Path("a.map").write_text("q 0\nm 1\ne\nq 1\nm\ne 0 0\n")
    for files in (
        ["--query-file", "a.query", "--evidence-file", "a.evid"],
        ["--map-file", "a.map"],
    ):
        completed = cli(*SOLVE, *files)
        actual = [(result["case"], result["assignment"]) for result in completed.objects]
        assert (completed.status, actual) == (0, [(1, {"x0": 1}), (2, {"x1": 0})])
    completed = cli(*SOLVE, "--map-file", "a.map", "--where", "x1 = 1")
    assert (completed.status, [x["status"] for x in completed.objects]) == (2, ["error", "optimal"])


def test_ctrl_c_prints_incumbent(cli, monkeypatch):
    def submit_then_interrupt(state):
        state.submit_solution(state.task.circuit.variables.sizes * 0)
        raise KeyboardInterrupt

    monkeypatch.setattr(portfolio, "solve", submit_then_interrupt)
    completed = cli(*SOLVE)
    assert (
        completed.status == 0
        and "feasible: interrupted" in completed.out
        and "-1.203973" in completed.out
    )


def test_prints_markup_literally_and_escapes_control_codes(cli):
    builder = spnopt.CircuitBuilder({"[bold]a": ["[/]x,y\x1b[2J", "b"], "c": ["p,q", "r"]})
    leaves = [builder.categorical(name, [0.9, 0.1]) for name in ("[bold]a", "c")]
    builder.build(builder.product(leaves)).save("odd.json")
    assert r"[bold]a   [/]x,y\x1b[2J" in cli("solve", "odd.json", "-e", '"c=p,q"').out


def test_formats_probability_below_float_range():
    assert format_probability(-1000 * math.log(10) + math.log(2.5)) == "2.5e-1000"
    assert format_probability(-math.inf) == "0"
