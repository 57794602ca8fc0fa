import base64
import gzip
import json
import math
import re

import pytest

import padd
import spnopt
from examples.benchmarks.compiling import build_chain
from spnopt.report import elimination, highlights, write_report
from tests import oracle


def write_and_parse(tmp_path, *arguments):
    """Return a report's sections by name, and its entries."""
    write_report(tmp_path / "report.html", *arguments)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("</script>") == 2
    assert "http" not in re.sub(r'"index":.*|http-equiv|http://www.w3.org/2000/svg', "", page)
    data = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    index, *chunks = (
        json.loads(gzip.decompress(base64.b64decode(text)))
        for text in [data["index"], *data["chunks"]]
    )
    return {s["name"]: s for s in index["sections"]}, [entry for c in chunks for entry in c]


@pytest.mark.parametrize("formulation", ["default", "paper"])
@pytest.mark.parametrize("seed", range(6))
def test_last_message_equals_circuit_value(seed, formulation):
    circuit = oracle.generate_circuit(seed, 3)
    program = spnopt.Problem(circuit).compile(formulation).equations.program
    for log_probability, assignment in oracle.rank_assignments(circuit, circuit.variables.names):
        log_value = highlights.trace_messages(program, assignment)[0][-1]
        assert log_value + program.log_scale == pytest.approx(log_probability, abs=1e-9)


def test_step_tables_of_figure1(tmp_path, figure1):
    problem = spnopt.Problem(figure1)
    section_of, entries = write_and_parse(tmp_path, problem, problem.solve())
    steps = section_of["Elimination"]["items"]
    tables = [entries[entry]["tables"] for _, _, entry, *_ in steps]
    assert tables[-1][0][2][0][1] == "0.4"
    # The maximal path is 0.3 * 0.9 * 0.8.
    highlighted = [table[0][2][0][1] for table, step in zip(tables, steps, strict=True) if step[4]]
    assert highlighted == ["0.9", "0.72", "0.4"]


@pytest.mark.parametrize("formulation", ["default", "paper"])
def test_last_step_explains_the_scale(tmp_path, figure1, formulation):
    problem = spnopt.Problem(figure1, ["A"], {"B": 0})
    result = problem.solve()
    section_of, entries = write_and_parse(tmp_path, problem, result, problem.compile(formulation))
    text = entries[section_of["Elimination"]["items"][-1][2]]["text"]
    value, scale, product = map(
        float, re.search(r"solution, (\S+) . (\S+) = (\S+)\.$", text).groups()
    )
    assert scale < 0.99
    assert [value * scale, product] == pytest.approx(
        [math.exp(result.log_probability)] * 2, rel=1e-5
    )


def test_report_of_a_chain_grows_linearly(tmp_path, monkeypatch):
    def fail(*_):
        pytest.fail("a whole diagram or clique was built")

    monkeypatch.setattr(padd.Family, "build_diagram", fail)
    monkeypatch.setattr(padd.Family, "get_clique", fail)
    sizes = []
    for length in (200, 400):
        write_report(tmp_path / "report.html", spnopt.Problem(build_chain(length)))
        sizes.append((tmp_path / "report.html").stat().st_size)
    assert sizes[1] < 2 * sizes[0]


def test_names_cannot_close_the_script_element(tmp_path, markup_problem):
    section_of, _ = write_and_parse(
        tmp_path, markup_problem, markup_problem.solve(), None, "</script>"
    )
    assert [item[0] for item in section_of["Diagrams"]["items"][:3]] == markup_problem.query


@pytest.mark.parametrize("formulation", ["default", "paper"])
@pytest.mark.parametrize("query", [[], ["A"]])
def test_small_queries(tmp_path, figure1, query, formulation):
    problem = spnopt.Problem(figure1, query, {"B": 0})
    section_of, entries = write_and_parse(
        tmp_path, problem, problem.solve(), problem.compile(formulation)
    )
    assert ["Evidence", ["variable", "value"], [["B", "0"]]] in entries[0]["tables"]
    assert all(section["items"] or section["note"] for section in section_of.values())


def test_infeasible_result_with_log_space_model(tmp_path, figure1):
    problem = spnopt.Problem(figure1)
    problem.add("A + B >= 3")
    section_of, entries = write_and_parse(
        tmp_path, problem, problem.solve(), problem.compile(lowering="log-space")
    )
    assert "log-space" in section_of["Rows"]["note"]
    assert entries[0]["tables"][0][2][0] == ["status", "infeasible"]
    assert not any("node highlighted" in (entry["svg"] or "") for entry in entries)


def test_step_limit_keeps_the_maximal_path(tmp_path, figure1, monkeypatch):
    monkeypatch.setitem(elimination._MAX_STEPS, "default", 2)
    problem = spnopt.Problem(figure1)
    steps = write_and_parse(tmp_path, problem, problem.solve())[0]["Elimination"]
    assert [item[0] for item in steps["items"]] == ["Step 0", "Step 1", "Step 4", "Step 5"]
    assert steps["note"].startswith("4 of 6 are listed")


def test_model_past_the_budget_has_rows_but_no_steps(tmp_path, figure1):
    problem = spnopt.Problem(figure1)
    section_of, _ = write_and_parse(tmp_path, problem, problem.solve(), problem.compile(budget=1))
    assert "exceeds the budget of 1" in section_of["Elimination"]["note"]
    assert "maximise _log_probability" in section_of["Rows"]["note"]
