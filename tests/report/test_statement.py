"""The objective, the limits, the evidence and long constraints in the report."""

import math
from types import SimpleNamespace

import pytest

import spnopt
from spnopt.report.statement import format_evidence
from spnopt.report.summary import build_tables
from tests.report.conftest import open_view
from tests.report.test_document import write_and_parse


@pytest.fixture
def problem(figure1):
    problem = spnopt.Problem(figure1)
    problem.add("log_probability() >= -1.5", name="<b>plausible")
    transitions = [(state, k, (state + k) % 500) for state in range(500) for k in range(2)]
    problem.add(spnopt.automaton([problem["A"], problem["B"]], 0, [0, 1], transitions))
    problem.minimize("2 * A - B + 7")
    return problem


def test_summary_has_the_objective_the_limits_and_the_bound(tmp_path, problem):
    section_of, entries = write_and_parse(tmp_path, problem, problem.solve())
    summary = entries[section_of["Summary"]["items"][0][2]]
    tables = {title: dict(row[:2] for row in rows) for title, _, rows in summary["tables"]}
    assert tables["Problem"] == {
        "objective": "minimize 2 * A - B + 7",
        "limit": "<b>plausible: log_probability() >= -1.5",
    }
    result = tables["Result"]
    assert (result["objective"], result["objective bound"]) == ("7", "7")
    assert float(result["log-probability"]) == pytest.approx(math.log(0.3), abs=1e-6)
    assert tables["Exported objective"]["objective"] == "minimise 2 A_1 + 7 - B_1"
    assert tables["Exported objective"]["formula"] == "log-probability = _log_probability"
    assert ("limit", "log_probability() >= -1.5") in build_tables(problem.compile())[0].rows


@pytest.mark.browser
def test_long_constraint_is_collapsed(open_report, problem):
    page, text = open_report(problem), problem.constraints[1].text
    assert page.inner_text("#status") == "optimal · objective 7"
    assert "<b>plausible" in page.inner_text("#details")
    open_view(page, "Constraints/1")
    assert len(page.inner_text("body")) < len(text) / 5
    page.click("#details summary")
    assert text in page.inner_text("#details")


@pytest.mark.parametrize(
    ("observation", "expected"),
    [
        ("clay", "clay"),
        (frozenset({"clay", "<i>sand"}), "{<i>sand, clay}"),
        ({"clay": 1 / 3, "<i>sand": 2}, "{<i>sand: 2, clay: 0.333333}"),
    ],
)
def test_evidence_is_listed_in_domain_order(observation, expected):
    builder = spnopt.CircuitBuilder({"soil": ["<i>sand", "loam", "clay"]})
    circuit = builder.build(builder.categorical("soil", [1, 2, 3]))
    problem = SimpleNamespace(circuit=circuit, evidence={"soil": observation})
    assert format_evidence(problem, "soil") == expected
