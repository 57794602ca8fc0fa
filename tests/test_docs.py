"""Run every example in the manual and in examples/. A command that fails says so in a comment."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from spnopt.cli.app import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def copy_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples_run(page, capsys):
    text, namespace = page.read_text(encoding="utf-8"), {}
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("spnopt "):
                status = main(shlex.split(line, comments=True)[1:])
                declared = re.search(r"# exit status (\d+)", line)
                assert status == (int(declared[1]) if declared else 0), (
                    f"{line}\n{capsys.readouterr().err}"
                )


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_links_resolve(page):
    text = BLOCK.sub("", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), f"broken link to {path}"
        assert not anchor or anchor in list_anchors(target), f"broken link to {path}#{anchor}"


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda s: s.name)
def test_example_script_runs(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script.name])
    runpy.run_path(f"examples/{script.name}", run_name="__main__")
    assert capsys.readouterr().out
