"""The report's rows in Chromium, against the LP file and the model's origins."""

import math
import re

import pytest

import spnopt
from examples.benchmarks.compiling import build_chain
from tests.report.conftest import click_link, open_view, wait_for_view

pytestmark = pytest.mark.browser

each_lowering = pytest.mark.parametrize(
    "options",
    [{}, {"lowering": "mccormick"}, {"lowering": "log-space"}, {"formulation": "paper"}],
    ids=["flow", "mccormick", "log-space", "paper"],
)


def build_problem(length):
    problem = spnopt.Problem(build_chain(length))
    problem.add("x0 + x1 <= 1", "cap")
    problem.add("x0 + x2 >= 1", "cover")
    problem._store.builder.add_row({1: 1, 3: 1, 5: 1}, 1, 2)  # a range, which the files split
    return problem


def parse_relation(text):
    """Return the coefficients by column, with the bound under the sense."""
    *tokens, sense, bound = re.sub(r"([+-]) ", r"\1", text).split()
    terms, coefficient = {sense: float(bound)}, 1.0
    for token in tokens:
        if re.match(r"[+-]?[0-9]", token):
            coefficient = float(token)
        else:
            terms[token.lstrip("+-")], coefficient = -1.0 if token[0] == "-" else coefficient, 1.0
    return terms


def read_table(page, title):
    lines = page.locator(f"table:has(caption:text-matches('^{title}( |$)')) tbody tr")
    return dict(lines.evaluate_all("all => all.map(x => [...x.cells].map(y => y.textContent))"))


def list_titles(page):
    return page.locator("#list b").all_inner_texts()


@each_lowering
def test_rows_equal_the_lp_file(open_report, tmp_path, options):
    problem = build_problem(3)
    model = problem.compile(**options)
    model.write(tmp_path / "model.lp")
    text = (tmp_path / "model.lp").read_text(encoding="utf-8")
    expected = dict(re.findall(r"^ (_r\w+): (.*)$", text.replace("\n  ", " "), re.MULTILINE))
    page, actual = open_report(problem, model), {}
    objective = read_table(page, "Exported objective")
    for row in range(len(model.rows)):
        actual |= read_table(open_view(page, f"Rows/{row}"), "Row")
        assert all(read_table(page, "Columns").values())
    assert list(actual) == list(expected)
    assert "_r2_low" in actual
    for name, relation in actual.items():
        assert parse_relation(relation) == pytest.approx(parse_relation(expected[name]), rel=1e-5)
    unit, column = re.search(r"_objective: (\S+) (\S+)", text).groups()
    assert objective["objective"] == f"maximise {unit} {column}".replace(" 1 ", " ")
    offset = re.search(r"= (\S+) \+", objective["formula"])
    expected_offset = float(re.search(r"log-probability = (\S+)", text)[1])
    assert math.isclose(float(offset[1]) if offset else 0, expected_offset, rel_tol=1e-8)
    assert ("ln(" in objective["formula"]) == ("ln(" in text)


@each_lowering
def test_rows_link_to_their_origins_and_back(open_report, options):
    problem = build_problem(4 if "formulation" in options else 14)
    model = problem.compile(**options)
    page = open_report(problem, model)
    click_link(open_view(page, "Rows/0"), ".to-constraint")
    assert page.inner_text("#heading b") == "cap"
    assert list_titles(click_link(page, ".to-rows")) == ["_r0"]

    row = max(r for r in range(len(model.rows)) if model.get_origin(r).node is not None)
    origin, step = model.get_origin(row), model.trace(row).step
    titles = {"step": f"Step {step.index}", "diagram": origin.diagram, "node": f"#{origin.node}"}
    for kind, title in titles.items():
        click_link(open_view(page, f"Rows/{row}"), f".to-{kind}")
        assert page.inner_text("#heading b") == title
        click_link(page, ".to-rows").keyboard.press("End")
        assert wait_for_view(page, f"Rows/{row}").is_visible("#scope")
        assert "_r0" not in list_titles(page)
        open_view(page, "Summary/0")


def test_step_opens_a_node_deep_in_the_circuit(open_report):
    problem = spnopt.Problem(build_chain(150))
    node = problem.compile().steps[0].node
    page = open_view(open_report(problem), "Elimination/0")
    click_link(page, f"text=From circuit node #{node}")
    assert page.text_content(".node.selected text") == f"#{node}"
    parent = page.locator("#canvas .node text").first.text_content()
    assert click_link(page, "#canvas .node").text_content(".node.selected text") == parent
    assert f"#{node}" in page.locator("#details .to-node").all_inner_texts()


def test_search_finds_rows(open_report):
    problem = build_problem(14)
    rows = problem.compile().rows
    page = open_report(problem)
    page.fill("#search", " _R12 ")
    page.keyboard.press("Enter")
    assert list_titles(wait_for_view(page, "Rows/12")) == ["_r12"]

    def find_rows(*columns):
        used = (any(name in columns for _, name in rows.get_terms(r)) for r in range(len(rows)))
        return [rows.get_name(row) for row, is_used in enumerate(used) if is_used]

    for query, expected in [
        ("CAP", ["_r0"]),
        ("x0 + x1 <=", ["_r0"]),
        ("_f1", find_rows("_f1")),
        ("x5_1", find_rows("x5_1")),
        ("nothing", []),
    ]:
        page.fill("#search", query)
        assert list_titles(page) == expected, query
    for name in ("x5", problem.compile().order[-1]):
        page.fill("#search", name)
        origins = map(problem.compile().get_origin, range(len(rows)))
        expected = [f"_r{row}" for row, origin in enumerate(origins) if origin.diagram == name]
        assert expected and list_titles(page) == expected
    page.fill("#search", "_r2_low")
    assert list_titles(page) == ["_r2, _r2_low"]


def test_node_in_a_table_links_to_the_rows_of_the_table(open_report, figure1):
    page = open_view(open_report(spnopt.Problem(figure1)), "Circuit/2")
    assert "No rows come from" in page.inner_text("#details")
    click_link(page, ".to-rows")
    assert page.inner_text("#details .to-node") == f"circuit node #{figure1.ids[-1]}"
    assert all("a table's entry" in text for text in read_table(page, "Columns").values())
