import random

import numpy as np
import pandas as pd
import pytest

import spnopt
from spnopt.cli.app import main
from spnopt.errors import FormatError
from spnopt.learning.api import LearnedCircuit
from spnopt.tables import CellReader

_rng = random.Random(0)
RECORDS = [(_rng.choice("AB"), _rng.randrange(18, 80), _rng.randrange(3)) for _ in range(40)]
HEADER, BODY = "site,age,kids\n", "".join(f"{s},{age},{kids}\n" for s, age, kids in RECORDS)
SUMS = f"{sum(row[1] for row in RECORDS)},{sum(row[2] for row in RECORDS)}\n"


def learn_from_text(directory, text, **options) -> LearnedCircuit:
    (directory / "t.csv").write_text(text)
    return spnopt.learn(directory / "t.csv", bins={"age": 3}, **options)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (HEADER + BODY + ",,\nTotal," + SUMS, "skipped as totals: line 43"),
        (HEADER + BODY + HEADER, "skipped as a repeated header: line 42"),
        ("Place,Person,\n" + HEADER + BODY, "skipped 1 row above the table"),
        ("Place,Person,Person\n" + HEADER + BODY, "skipped 1 row above the table"),
    ],
    ids=range(4),
)
def test_non_record_rows_are_skipped_and_noted(tmp_path, text, note):
    clean, circuit = learn_from_text(tmp_path, HEADER + BODY), learn_from_text(tmp_path, text)
    assert (clean.notes, circuit.notes) == ((), (note,))
    assert circuit.variables == clean.variables
    assert np.array_equal(circuit.net.log_weight, clean.net.log_weight)


@pytest.mark.parametrize(
    ("text", "kind", "lines"),
    [
        (HEADER + BODY + "," + SUMS, "a row of totals", [42]),
        (HEADER + BODY + "Summe," + SUMS, "a row of totals", [42]),
        (HEADER + BODY + "Grand total:,,7\nMean,41.5,1\n", "a row of totals", [42, 43]),
        (HEADER + BODY + "Subtotal,20,0\n", "a row of totals", [42]),
        (HEADER + BODY + "Source: the survey,,\n", "a note", [42]),
        (HEADER + ",years,count\n" + BODY, "a row of units", [2]),
    ],
    ids=range(6),
)
def test_ambiguous_row_requires_an_option(tmp_path, text, kind, lines):
    line_list = ",".join(map(str, lines))
    remedy = f"--skip-lines {line_list} .*--keep-rows"
    message = f"line {lines[0]}: this row may be a record or {kind}.*{remedy}"
    with pytest.raises(FormatError, match=message):
        learn_from_text(tmp_path, text)
    clean = learn_from_text(tmp_path, HEADER + BODY)
    skipped = learn_from_text(tmp_path, text, skip_lines=lines)
    assert np.array_equal(skipped.net.log_weight, clean.net.log_weight)
    kept = spnopt.learn(tmp_path / "t.csv", keep_rows=True, categorical=["age"])
    assert kept.row_count == 40 + len(lines)


def test_record_resembling_totals_is_kept(tmp_path):
    text = HEADER + "total loss,20,1\n" * 2 + BODY + "below average,30,0\n"
    assert learn_from_text(tmp_path, text).row_count == 43


@pytest.mark.parametrize(
    "text",
    [
        "tea,coffee\n" + "tea,no\nno,coffee\ntea,coffee\nno,no\n" * 10,
        "brand,pumps\n" + "Shell,4\nTotal,6\nBP,2\n" * 10,
        "cover,claims\n" + "partial,0\ntotal,0\n" * 10 + "partial,1\n" * 2 + "total,2\n",
    ],
    ids=["equals the header", "frequent label", "equals the sum"],
)
def test_row_of_ordinary_labels_is_a_record(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert spnopt.learn(tmp_path / "t.csv", header=True).row_count == text.count("\n") - 1


@pytest.mark.parametrize(
    "text",
    [
        "damage,injuries\n" + "minor,0\n" * 20 + "major,1\n" * 2 + "total loss,2\n",
        "sky,drink\n" + "sun,tea\nrain,soup\n" * 11 + "sky,drink\n",
    ],
    ids=["one small sum", "header among words"],
)
def test_weak_evidence_skips_no_row(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(FormatError, match="line 24: this row may be a record"):
        spnopt.learn(tmp_path / "t.csv", header=True)
    assert spnopt.learn(tmp_path / "t.csv", header=True, keep_rows=True).row_count == 23
    assert spnopt.learn(tmp_path / "t.csv", header=True, skip_lines=24).row_count == 22


@pytest.mark.parametrize(
    "last_row", [["Total", 3, 3], ["below average", 1, 0], ["a b", None, None]]
)
def test_frames_and_arrays_keep_every_row(last_row):
    rows = [["units", "m", "s"], *[["a", 1, 0], ["b", 0, 1]] * 3, ["k", "x", "y"], last_row]
    for table in (rows, pd.DataFrame(rows, columns=["k", "x", "y"])):
        assert spnopt.learn(table).row_count == 9


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["0117", "117", "250"], ("0117", "117", "250")),
        (["3.1", "3.10"], ("3.1", "3.10")),
        (["3.9", "3.10"], ("3.10", "3.9")),
        (["1", "01"], ("01", "1")),
        (["1e3", "1000"], ("1000", "1e3")),
        (["1", "1.0", "many"], ("1", "1.0", "many")),
        (["1", "TRUE", "2"], (1, 2, "TRUE")),
        (["1", "2", "3+"], (1, 2, "3+")),
        (["1,2", "1"], (1, "1,2")),
        (["2", "2.0", "-0.0", "0", "NA"], (0, 2)),
        (["2.50", "3.00", "0.25"], (0.25, 2.5, 3)),
        (["01", "12"], (1, 12)),
        ([b"sun", b"rain", b"?"], ("rain", "sun")),
        (["TRUE", "false"], (0, 1)),
    ],
    ids=str,
)
def test_spellings_merge_only_in_unambiguously_numeric_column(cells, labels):
    actual = spnopt.learn(pd.DataFrame({"v": cells})).variables["v"].values
    assert list(map(repr, actual)) == list(map(repr, labels))


def test_semicolon_file_accepts_decimal_commas(tmp_path):
    (tmp_path / "t.csv").write_text("a;b\n0,5;1\n2;0\n")
    assert spnopt.learn(tmp_path / "t.csv").variables["a"].values == (0.5, 2)


def test_rejects_ambiguous_thousands_separator(tmp_path, capsys):
    path, model = tmp_path / "t.csv", str(tmp_path / "m.json")
    path.write_text("pay;n\n900;1\n1.200;0\n")
    with pytest.raises(FormatError, match=r"line 3: '1\.200' in column 'pay' may be 1200 or 1\.2:"):
        spnopt.learn(path)
    spnopt.learn(pd.DataFrame({"pay": [1, 2, 900, 1300], "n": 0}), bins={"pay": 2}).save(model)
    assert main(["impute", model, str(path), "-o", str(tmp_path / "out.csv")]) == 2
    assert "line 3: '1.200' in column 'pay' may be 1200" in capsys.readouterr().err
    path.write_text("pay;n\n0.5;1\n1.125;0\n")
    assert spnopt.learn(path).variables["pay"].values == (0.5, 1.125)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("v = 3.10", {"3.10"}),
        ("3.10 = v", {"3.10"}),
        ("v = 3.1", {"3.1"}),
        ("v != 3.10", {"3.1", "4"}),
        ("v in {3.10, 4}", {"3.10", "4"}),
        ("v = w and w = 3.1", {"3.1"}),
    ],
)
def test_constraints_distinguish_labels_with_equal_numeric_value(rule, expected):
    versions = ["3.1", "3.10", "4"]
    problem = spnopt.Problem(spnopt.learn(pd.DataFrame({"v": versions, "w": versions})))
    problem.add(rule)
    assert {result.assignment["v"] for result in problem.top(9)} == expected


def test_evidence_accepts_spelling_or_number():
    table = pd.DataFrame({"open": ["TRUE", "FALSE"], "price": ["2.5", "3.10"]})
    circuit = spnopt.learn(table)
    by_spelling = circuit.log_probability({"open": "TRUE", "price": "3.10"})
    assert by_spelling == circuit.log_probability({"open": 1, "price": 3.1})


def test_number_maps_to_nearest_bin():
    reader = CellReader(spnopt.Variable("v", ("-5..-1", 0, "2.5..10")))
    cells = ["-9", -1, "-0.4", 0, 1.2, "1,3", "2.5..10", "'-5..-1", 25, "NA"]
    assert [reader[cell] for cell in cells] == [0, 0, 1, 1, 1, 2, 2, 0, 2, -1]
    assert not any(map(reader.accepts, [-999, "1,300", "tall"]))


def test_training_table_can_be_imputed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text(HEADER + BODY + "A,,1\nB,50,\n")
    assert main(["learn", "t.csv", "-o", "m.json", "--bins", "age=3"]) == 0
    assert main(["impute", "m.json", "t.csv", "-o", "out.csv"]) == 0
    circuit = spnopt.load("m.json")
    for filled in (pd.read_csv("out.csv"), spnopt.impute(circuit, pd.read_csv("t.csv"))):
        assert set(filled["status"]) == {"optimal"}
        assert filled["age"][40] in circuit.variables["age"].values
        assert list(map(float, filled["age"][:40])) == [row[1] for row in RECORDS]


def test_codes_keep_leading_zeros():
    table = pd.DataFrame({"zip": ["01234", "01234", "90210", None], "month": ["01", "12"] * 2})
    circuit = spnopt.learn(table)
    assert [x.values for x in circuit.variables] == [("01234", "90210"), (1, 12)]
    filled = spnopt.impute(
        circuit, table, ["zip = 01234 or zip = 90210", "month = 01 or month = 12"]
    )
    assert filled["zip"].tolist() == ["01234", "01234", "90210", "01234"]
