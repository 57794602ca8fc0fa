import shutil

import pytest

import spnopt
from spnopt.report import write_report
from tests.cli.conftest import EXAMPLES

MARKUP_NAME = '</script><b>"x"'


@pytest.fixture(scope="session")
def markup_problem():
    """A problem whose names and labels look like markup, escapes and templates."""
    names = [MARKUP_NAME, "a\\N&amp;$title<!--", "line\nbreak\x00 天气"]
    builder = spnopt.CircuitBuilder({name: ["<i>no", 'yes"'] for name in names})
    leaves = ([builder.categorical(name, [p, 1 - p]) for name in names] for p in (0.1, 0.7))
    products = list(map(builder.product, leaves))
    builder.sum(products, [0.5, 0.5])
    return spnopt.Problem(builder.build())


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_report(browser, tmp_path):
    page, errors = browser.new_page(), []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda event: event.url.startswith("file:") or errors.append(event.url))

    def write_and_open(problem, model=None, title="report"):
        write_report(tmp_path / "report.html", problem, problem.solve(time_limit=30), model, title)
        page.goto((tmp_path / "report.html").as_uri())
        return wait_for_view(page, "Summary/0")

    yield write_and_open
    page.close()
    assert not errors


def wait_for_view(page, url_hash):
    page.wait_for_selector(f'body[data-shown="#{url_hash}"]')
    return page


def click_link(page, selector):
    """Follow the first link that matches, and wait until its target is displayed."""
    page.evaluate("delete document.body.dataset.shown")
    page.locator(selector).first.click()
    page.wait_for_selector("body[data-shown]")
    return page


def open_view(page, url_hash):
    page.evaluate("hash => { location.hash = hash; }", url_hash)
    return wait_for_view(page, url_hash)


@pytest.fixture
def breakdowns():
    problem = spnopt.Problem(spnopt.load(EXAMPLES / "breakdowns.bif"), evidence={"towed": "yes"})
    problem.add((EXAMPLES / "breakdowns.rules").read_text(encoding="utf-8"))
    return problem
