import math

import pytest

import spnopt
from spnopt.circuit import Variables
from spnopt.cli.evidence import parse_evidence

SOLVE = "solve", "figure1.spn"
VARIABLES = Variables(
    [
        spnopt.Variable("soil", ("sand", "clay", "a,b", "c}", "12:30")),
        spnopt.Variable("odd", ("{a", "{a}", "{a,b}", "{b,c}", "a", "b", "c")),
        spnopt.Variable("last", ("b}", "0")),
    ]
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("soil={sand,clay}", {"soil": ["sand", "clay"]}),
        ("soil={sand}", {"soil": ["sand"]}),
        (" soil = { sand , clay } , last=0", {"soil": ["sand", "clay"], "last": "0"}),
        ("last=0,soil={sand:0.8, clay: 1e-2}", {"last": "0", "soil": {"sand": 0.8, "clay": 0.01}}),
        ("soil={sand,clay}\nodd={b,a}", {"soil": ["sand", "clay"], "odd": ["b", "a"]}),
        ('"soil={sand,clay}"', {"soil": ["sand", "clay"]}),
        ('soil={"a,b","c}"}', {"soil": ["a,b", "c}"]}),
        ('soil={"a,b":2,12:30:1}', {"soil": {"a,b": 2, "12:30": 1}}),
        ("soil={12:30,sand}", {"soil": ["12:30", "sand"]}),
        # Labels take precedence.
        ("odd={a}", {"odd": "{a}"}),
        ('"odd={a,b}"', {"odd": "{a,b}"}),
        ("odd={b,c}", {"odd": "{b,c}"}),
        ("odd={a,last=b}", {"odd": "{a", "last": "b}"}),
        ('"soil=a,b",odd={c}', {"soil": "a,b", "odd": ["c"]}),
    ],
)
def test_parses_sets_likelihoods_and_labels(text, expected):
    assert parse_evidence([text], VARIABLES) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x0={}", "the evidence on x0 is empty"),
        ("x0={0,1", "check its braces"),
        ("x0={0,1}x", "check its braces"),
        ("x0={0,2}", "x0 has no value '2'"),
        ("x9={0,1}", "unknown variable 'x9'"),
        ("x0={0,0}", "lists 0 twice"),
        ("x0={0:1,0:2}", "lists x0=0 twice"),
        ("x0={0:0.5,1}", "'1' has none"),
        ("x0={0:high}", "finite number >= 0, not 'high'"),
        ("x0={0:-1}", "finite number >= 0, not -1"),
        ("x0={0:nan}", "finite number >= 0, not nan"),
        ("x0={0:0}", "probability zero"),
        ("x0={0} -e x0=0", "two values"),
        ("x0={0} -q x1 -w x0=0", "x0 is summed out"),
        ("x0=0 x0=1", "quote it for the shell"),
    ],
)
def test_invalid_evidence_prints_one_line(cli, arguments, message):
    completed = cli(*SOLVE, "-e", *arguments.split())
    assert (completed.status, completed.out, completed.err.count("\n")) == (2, "", 1)
    assert message in completed.err


def test_json_and_tables_show_the_log_posterior(cli):
    arguments = *SOLVE, "-e", "x0={0:1,1:0.5},x1={0}"
    [result] = cli(*arguments, "--json").objects
    assert result["assignment"] == {"x0": 0, "x1": 0}
    assert math.exp(result["log_probability"]) == pytest.approx(0.3)
    assert math.exp(result["log_posterior"]) == pytest.approx(0.6)
    assert ["log-posterior", "-0.510826"] in map(str.split, cli(*arguments).out.splitlines())
    header, _, *rows = map(str.split, cli(*arguments, "--top", "3").out.splitlines())
    assert [row[header.index("log-posterior")] for row in rows] == ["-0.510826", "-0.916291"]


def test_convert_keeps_a_variable_with_likelihoods(cli):
    assert cli("convert", "figure1.spn", "-e", "x0={0:1,1:0.5},x1=0", "-o", "out.json").status == 0
    assert spnopt.load("out.json").marginals() == {"x0": pytest.approx({0: 0.6, 1: 0.4})}
