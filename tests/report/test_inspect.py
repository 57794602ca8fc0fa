from pathlib import Path
from unittest.mock import Mock

import pytest

from spnopt.passes import pipeline, rows
from tests.cli.conftest import cli as cli


def test_prints_summary(cli):
    out = cli("inspect", "figure1.spn", "--lowering", "mccormick").out
    assert "steps 6, equations 6, terms 13" in out
    assert "widest (used)" in out
    (fields,) = cli("inspect", "figure1.spn", "--formulation", "paper", "--json").objects
    assert fields["passes"][0]["sizes"] == {"variables": 2, "nodes": 9, "edges": 18}
    assert {"min-degree", "min-fill"} <= {order["heuristic"] for order in fields["orders"]}


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("--variable x0", "0.9 [x0=1]"),
        ("--variable Y8", "0.5"),
        ("--step 0", "in: diagram of x0"),
        ("--draw circuit", "0.625"),
        ("--draw conditioned -e x1=0", "times exp("),
        ("--draw domain", "Y8"),
        ("--draw tree", "sum out Y8"),
        ("--draw path --formulation paper", "sum out Y7"),
    ],
)
def test_writes_svg_and_dot(cli, options, text):
    arguments = ["inspect", "figure1.spn", *options.split()]
    for name in ("a.SVG", "a.dot"):
        assert cli(*arguments, "-o", name).status == 0
        assert text in Path(name).read_text(encoding="utf-8")
    assert Path("a.SVG").read_text(encoding="utf-8").startswith("<svg")
    assert cli(*arguments).out == Path("a.dot").read_text(encoding="utf-8")


@pytest.mark.parametrize("options", ["", "--lowering mccormick", "--formulation paper"])
def test_variable_runs_only_the_first_pass(cli, monkeypatch, options):
    spies = []
    for owner, name in [
        (pipeline, "choose_order"),
        (pipeline, "eliminate_latents"),
        (pipeline, "eliminate_along_path"),
        (pipeline, "to_flow_program"),
        (rows, "LinearRows"),
    ]:
        spies.append(Mock(wraps=getattr(owner, name)))
        monkeypatch.setattr(owner, name, spies[-1])
    assert "[x0=1]" in cli("inspect", "figure1.spn", "--variable", "x0", *options.split()).out
    assert not any(spy.called for spy in spies)
    cli("inspect", "figure1.spn", *options.split())
    assert sum(spy.called for spy in spies) >= 3


def test_prints_a_row_with_its_origin(cli):
    arguments = "inspect", "figure1.spn", "-w", "cap: x0 + x1 <= 1", "--lowering", "mccormick"
    out = cli(*arguments, "--row", "_r0").out
    assert "x0_1 + x1_1 <= 1" in out and "cap: x0 + x1 <= 1" in out and "step" not in out
    (fields,) = cli(*arguments, "--row", "_r3", "--json").objects
    assert "_u1" in fields["row"]
    assert (fields["constraint"], fields["step"], fields["diagram"]) == (None, 0, "x0")


def test_writes_html_report(cli):
    assert cli("inspect", "figure1.spn", "-w", "x0 = 0", "-o", "a.html").status == 0
    assert "optimal · probability 0.3<" in Path("a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--variable X0 -o a.svg", "did you mean 'x0'"),
        ("--variable x1 -q x0 -o a.svg", "'x1' is neither a query variable nor a latent"),
        ("--step 6 -o a.svg", "steps 0 to 5"),
        ("--step -1 -o a.svg", "steps 0 to 5"),
        ("--row _r999", "no row is named '_r999'"),
        ("--row _r0_low", "did you mean '_r0'"),
        ("--row _r0 -o a.html", "--row cannot be combined"),
        ("--variable x0 --order 77", "the order lists 77"),
        ("--step 0 --variable x0", "only one of"),
        ("--step 0 --json", "not JSON"),
        ("--step 0 -o a.png", "must end in .svg or .dot"),
        ("-o a.svg", "add --variable"),
        ("-o a.html --solver cpsat", "cp-sat"),
        ("-o a/a.html", "no directory"),
    ],
)
def test_rejects_invalid_options(cli, options, message):
    result = cli("inspect", "figure1.spn", *options.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err
    assert not list(Path().glob("a*"))


def test_rejects_an_output_that_is_an_input(cli):
    Path("rules.html").write_text("x0 = 0\n", encoding="utf-8")
    result = cli("inspect", "figure1.spn", "-c", "rules.html", "-o", "rules.html")
    assert result.status == 2 and "would replace the input" in result.err
    assert Path("rules.html").read_text(encoding="utf-8") == "x0 = 0\n"
