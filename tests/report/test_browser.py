"""The report in the Chromium on the PATH. A console message or a network request fails a test."""

from pathlib import Path

import pytest

import spnopt
from examples.benchmarks.compiling import build_chain
from tests.report.conftest import MARKUP_NAME, click_link, open_view, wait_for_view

pytestmark = pytest.mark.browser


def test_stepping_through_figure1(open_report, figure1):
    problem = spnopt.Problem(figure1)
    page = open_report(problem, problem.compile("paper", "depth-first"))
    assert page.inner_text("#status") == "optimal · probability 0.4"
    page.click("#tabs >> text=Elimination")
    assert "u1 = 0.6 - 0.2 [A=1]" in wait_for_view(page, "Elimination/0").inner_text("#details")
    assert page.is_disabled("#previous")
    page.click("#next")
    wait_for_view(page, "Elimination/1").keyboard.press("ArrowRight")
    wait_for_view(page, "Elimination/2").keyboard.press("End")
    assert wait_for_view(page, "Elimination/5").inner_text("#details td >> nth=1") == "0.4"
    page.go_back()
    wait_for_view(page, "Summary/0").click(".values a")
    highlighted = wait_for_view(page, "Diagrams/0").locator(".node.highlighted")
    assert "[A=1]" in highlighted.all_text_contents()


def test_pan_zoom_and_save(open_report, figure1):
    page = open_report(spnopt.Problem(figure1))
    page.click("#tabs >> text=Circuit")
    get_box = wait_for_view(page, "Circuit/0").locator("#canvas svg").bounding_box
    fitted_box = get_box()
    page.mouse.move(700, 300)
    page.mouse.down()
    page.mouse.move(760, 340)
    page.mouse.up()
    expected = (fitted_box["x"] + 60, fitted_box["y"] + 40)
    assert (get_box()["x"], get_box()["y"]) == pytest.approx(expected)
    page.dispatch_event("#canvas", "wheel", {"deltaY": -300})
    assert get_box()["width"] > 1.5 * fitted_box["width"]
    page.click("#fit")
    assert get_box() == pytest.approx(fitted_box)
    with page.expect_download() as download:
        page.click("#save")
    assert "0.625" in Path(download.value.path()).read_text(encoding="utf-8")


def test_names_are_escaped(open_report, markup_problem):
    page = open_report(markup_problem, title=MARKUP_NAME)
    assert page.title() == page.inner_text("h1") == MARKUP_NAME
    page.fill("#search", MARKUP_NAME)
    assert page.inner_text("tr.search-match td") == MARKUP_NAME
    page.keyboard.press("Enter")
    assert f'[{MARKUP_NAME}=yes"]' in wait_for_view(page, "Diagrams/0").text_content("#canvas")
    assert page.locator("#list a b").all_inner_texts() == [MARKUP_NAME]
    for link in (".to-rows", "#details td a", "#tabs >> text=Circuit", "#list a >> nth=2"):
        click_link(page, link)
        assert page.locator("#canvas b, #canvas i, #details b, #details i").count() == 0
    assert "leaf of" in page.text_content("#canvas")
    page.click("#tabs >> text=Rows")
    page.fill("#search", MARKUP_NAME)
    page.wait_for_selector(".to-diagram")
    assert f"the indicator [{MARKUP_NAME}=<i>no]" in page.inner_text("#details")


def test_search_unfold_and_filter_in_large_report(open_report, corpus, tmp_path):
    page = open_report(spnopt.Problem(spnopt.load(corpus / "networks" / "dna.spn")))
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    page.fill("#search", "x17")
    page.keyboard.press("Enter")
    assert wait_for_view(page, "Diagrams/17").locator("#list a").count() == 1
    folded = page.locator("[data-open]").first
    name, entry = folded.get_attribute("data-name"), folded.get_attribute("data-open")
    folded.click()
    assert wait_for_view(page, f"Diagrams/17/{entry}").text_content(".node") == name
    page.click("#tabs >> text=Elimination")
    page.wait_for_selector('body[data-shown^="#Elimination"]')
    assert set(page.locator("#list span").all_inner_texts()) == {"multiply by x17"}
    page.fill("#search", "")
    page.check("#only-highlighted input")
    page.keyboard.press("End")
    probability = wait_for_view(page, "Elimination/10333").inner_text("#details td >> nth=1")
    assert page.inner_text("#status").endswith(probability)
    assert page.locator("#list a").count() == page.locator("#list a.highlighted").count() < 40


def test_answer_precedes_statistics(open_report, breakdowns):
    captions = open_report(breakdowns).locator("caption").all_inner_texts()
    assert captions[:5] == ["Result", "Solution", "Evidence", "Exported objective", "Model"]


def test_keyboard_leaves_long_lists_and_tables(open_report):
    page = open_report(spnopt.Problem(build_chain(60)))
    page.focus("#search")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert page.evaluate("document.activeElement.textContent") == "x1"
    assert page.locator(".values a[tabindex='0']").count() == 1
    open_view(page, "Rows/0").click("#list a >> nth=3")
    wait_for_view(page, "Rows/3").keyboard.press("ArrowDown")
    wait_for_view(page, "Rows/4").focus("#search")
    focused_ids = []
    for _ in range(3):
        page.keyboard.press("Tab")
        focused_ids.append(page.evaluate("document.activeElement.id"))
    assert focused_ids == ["list", "previous", "next"]
    page.focus("#tabs >> text=Order")
    page.keyboard.press("Enter")
    assert wait_for_view(page, "Order/0").evaluate("document.activeElement.textContent") == "Order"


def test_every_view_fits_a_narrow_window(open_report, breakdowns):
    page = open_report(breakdowns)
    page.set_viewport_size({"width": 360, "height": 640})
    find_overflow = """[...document.querySelectorAll('table, button, input, #tabs a, #canvas')]
        .filter((element) => element.getBoundingClientRect().right > 360).length"""
    views = "Constraints/1 Circuit/0 Circuit/30 Diagrams/0 Order/1 Elimination/3 Rows/6 Summary/0"
    for view in views.split():
        assert open_view(page, view).evaluate(find_overflow) == 0, view
        assert page.locator("#details").bounding_box()["width"] == 360


def test_search_ignores_case_and_spaces_and_finds_evidence(open_report):
    circuit = build_chain(12)
    page = open_report(spnopt.Problem(circuit, evidence={"x1": 0}))
    page.fill("#search", "  X1 ")
    assert page.locator("tr.search-match td").all_text_contents() == ["x1", "0"]
    page.keyboard.press("Enter")
    page.wait_for_selector('body[data-shown^="#Diagrams"]')
    assert page.inner_text("#heading b") == "x1"
    assert page.locator("#list span").all_inner_texts() == ["evidence = 0"]
    click_link(page, "#tabs >> text=Circuit")
    assert set(page.locator("#list span").all_inner_texts()) == {"leaf of x1"}
