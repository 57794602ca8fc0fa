import pytest

from spnopt import SpnoptError, Variable, load
from spnopt.circuit import Variables
from spnopt.formats.cases import Case, read_cases, read_map, write_cases, write_map
from spnopt.formats.densities import Normal

NAMED = Variables(
    [
        Variable("rain", ("no", "yes")),
        Variable("dose", (10, 20)),
        Variable("size", (0,), (Normal(0, 1),)),
    ]
)
NON_CONTIGUOUS = Variables([Variable("x0"), Variable("x2"), Variable("x5")])


def test_query_evidence_and_map_files_round_trip(tmp_path):
    cases = [
        Case(["dose"], {"rain": "yes", "size": -0.5}),
        Case([], {"dose": 20}),
        Case(["rain"], {}),
    ]
    query, evidence, map_path = (tmp_path / name for name in ("a.query", "a.evid", "a.map"))
    write_cases(NAMED, cases, query, evidence)
    write_map(NAMED, cases, map_path)
    assert evidence.read_text() == "2 0 1 2 -0.5\n1 1 20\n0\n"
    assert read_cases(NAMED, query, evidence) == read_map(NAMED, map_path) == cases


def test_numbers_are_columns_and_unobserved_variables_are_queried(tmp_path):
    (tmp_path / "a").write_bytes(b"\xef\xbb\xbf1\t2 1.0\r\n\r\n")
    assert read_cases(NON_CONTIGUOUS, evidence=tmp_path / "a") == [Case(["x0", "x5"], {"x2": 1})]


def test_legacy_map_form_reads_blank_line_as_no_evidence(tmp_path):
    (tmp_path / "a").write_text("0 5\n2 1\n2\n0 0\n")
    assert read_map(NON_CONTIGUOUS, tmp_path / "a") == [
        Case(["x0", "x5"], {"x2": 1}),
        Case(["x2"], {"x0": 0}),
    ]
    (tmp_path / "a").write_text("0 5\n\n2 0\n\n")
    assert read_map(NON_CONTIGUOUS, tmp_path / "a") == [
        Case(["x0", "x5"], {}),
        Case(["x2", "x0"], {}),
    ]


@pytest.mark.parametrize(
    ("query", "evidence", "message"),
    [
        ("2 0", "0", "q, line 1: count 2 requires 2 numbers, got 1"),
        ("1 0", "2 0 0", "e, line 1: count 2 requires 4 numbers, got 2"),
        ("1 1", "0", "q, line 1: the network has no variable 1"),
        ("2 0 0", "0", "listed twice"),
        ("1 0", "\n1 2 7", "e, line 2: x2 has no value"),
        ("1 0", "1 0 1", "x0 is both queried and observed"),
        ("1 0\n1 2", "0", "2 cases, but .* has 1"),
        ("", "0", "no cases"),
    ],
)
def test_rejects_malformed_cases(query, evidence, message, tmp_path):
    (tmp_path / "q").write_text(query)
    (tmp_path / "e").write_text(evidence)
    with pytest.raises(SpnoptError, match=message):
        read_cases(NON_CONTIGUOUS, tmp_path / "q", tmp_path / "e")


def test_reads_corpus_cases(corpus):
    variables, directory = (
        load(corpus / "networks/vote.spn2l").variables,
        corpus / "formats/queries",
    )
    first = read_cases(variables, directory / "vote.query", directory / "vote.evid")[0]
    assert first.query == ["x4", "x14", "x11", "x13", "x0"]
    assert first.evidence == {"x2": 1, "x5": 1, "x6": 0, "x8": 0, "x10": 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 0 1 5 0\n", [{"x0": 1, "x5": 0}]),
        ("2\n0 1\n5 0\n", [{"x0": 1, "x5": 0}]),
        ("c observed\n2\n 0 1 5 0", [{"x0": 1, "x5": 0}]),
        ("1\n2 0 1 5 0\n", [{"x0": 1, "x5": 0}]),
        ("1\n2\n0 1\n5 0\n", [{"x0": 1, "x5": 0}]),
        ("2\n1 0 1\n0\n", [{"x0": 1}, {}]),
        ("1\n0\n", [{}]),
        ("0\n1 0 1\n", [{}, {"x0": 1}]),
    ],
)
def test_reads_every_form_of_uai_evidence(text, expected, tmp_path):
    (tmp_path / "e").write_text(text)
    assert [
        case.evidence for case in read_cases(NON_CONTIGUOUS, evidence=tmp_path / "e")
    ] == expected


def test_reads_query_with_one_variable_per_line(tmp_path):
    (tmp_path / "q").write_text("2\n0\n5\n")
    assert read_cases(NON_CONTIGUOUS, tmp_path / "q") == [Case(["x0", "x5"], {})]
