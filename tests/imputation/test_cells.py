"""`impute` overwrites only missing cells, and fills them in the format of their column."""

import os
import threading
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import spnopt
from spnopt.cli.app import main
from spnopt.errors import FormatError, QueryError


@pytest.fixture(autouse=True)
def change_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def learn_model(first, second, *options):
    """Learn that the column v is `first` where k is 0, and `second` where k is 1."""
    Path("train.csv").write_text("k,v\n" + f"0,{first}\n1,{second}\n" * 20)
    return main(["learn", "train.csv", "-o", "m.json", *options])


def impute_cells(rows, *options):
    Path("in.csv").write_text("k,v\n" + "".join(f"{row}\n" for row in rows))
    status = main(["impute", "m.json", "in.csv", "-o", "out.csv", *options])
    if status == 2:
        return None
    return [line.split(",")[1] for line in Path("out.csv").read_text().splitlines()[1:]]


@pytest.mark.parametrize(
    ("first", "second"),
    [("TRUE", "FALSE"), ("02", "11"), ("0117", "117"), ("3.1", "3.10"), ("2.50", "3.00")],
)
def test_empty_column_uses_training_spellings(first, second):
    assert learn_model(first, second) == 0
    assert impute_cells(["0,", "1,"]) == [first, second]


@pytest.mark.parametrize(
    ("trained", "present", "expected"),
    [
        (("0", "1"), "FALSE", "TRUE"),
        (("0", "1"), "false", "true"),
        (("FALSE", "TRUE"), "0", "1"),
        (("2", "3"), "02", "03"),
        (("02", "03"), "2", "3"),
        (("2", "3"), "2.0", "3.0"),
        (("2", "2.125"), "2.0", "2.125"),
        (("-2", "-3"), "-02", "-03"),
    ],
)
def test_filled_cell_uses_format_of_its_column(trained, present, expected):
    assert learn_model(*trained) == 0
    assert impute_cells(["1,", *[f"0,{present}"] * 300])[0] == expected


@pytest.mark.parametrize(("word", "other"), [("NA", "EU"), ("None", "1"), ("null", "set")])
def test_learn_rejects_undeclared_ambiguous_marker(word, other, capsys):
    assert learn_model(word, other) == 2
    error = capsys.readouterr().err
    assert f"line 2: '{word}' in column 'v'" in error
    assert f"--missing {word} or --not-missing {word}" in error
    assert learn_model(word, other, "--not-missing", word) == 0
    assert impute_cells([f"1,{word}", "0,"]) == [word, word]
    assert learn_model(word, other, "--missing", word) == 0
    assert word not in spnopt.load("m.json").variables["v"].values


@pytest.mark.parametrize(("word", "labels"), [("NA", ("EU", "US")), ("None", ("1", "2"))])
def test_impute_rejects_ambiguous_marker_before_writing(word, labels, capsys):
    assert learn_model(*labels) == 0
    rows = ["1,"] * 500 + [f"0,{word}"]
    assert impute_cells(rows) is None
    assert "in.csv, line 502" in capsys.readouterr().err
    assert sorted(os.listdir()) == ["in.csv", "m.json", "train.csv"]  # noqa: PTH208
    assert impute_cells(rows, "--missing", word)[-1] == labels[0]
    assert impute_cells(rows, "--not-missing", f"v={word}")[-1] == word


def test_sentinel_can_be_declared_missing():
    Path("train.csv").write_text("k,v\n" + "0,-99\n0,-99.0\n0,4\n1,2\n" * 20)
    assert main(["learn", "train.csv", "-o", "m.json", "--missing", "-99"]) == 0
    assert impute_cells(["0,-99"]) == ["-99"]
    assert impute_cells(["0,-99", "1,NA"], "--missing", "-99") == ["4", "2"]


def test_table_wide_marker_does_not_overwrite_label():
    table = pd.DataFrame({"region": ["NA", "EU"] * 20, "plan": ["gold", "basic"] * 20})
    circuit = spnopt.learn(table, not_missing="region=NA")
    rows = [["NA", "NA"]]
    with pytest.raises(FormatError, match=r"row 0: .*has it as a label of region"):
        spnopt.impute(circuit, rows, missing="NA")
    for options in ({"missing": "plan=NA"}, {"missing": ["NA"], "not_missing": ["region=NA"]}):
        assert spnopt.impute(circuit, rows, **options).values.tolist() == [["NA", "gold"]]
    filled = spnopt.impute(circuit, [["NA", "basic"]], missing="region=NA")
    assert filled.values.tolist() == [["EU", "basic"]]
    with pytest.raises(QueryError, match="did you mean 'region'"):
        spnopt.impute(circuit, rows, missing="regoin=NA")
    with pytest.raises(QueryError, match="both missing and not missing"):
        spnopt.impute(circuit, rows, missing="NA", not_missing="NA")


@pytest.mark.parametrize(
    ("word", "others"),
    [
        ("no, unsure", ("no", "yes")),
        ("3.1", ("3.10", "3.9")),
        ("99", ("0099", "0100")),
        ("<=5", ("a", "b")),
    ],
)
@pytest.mark.parametrize("scope", ["", "v="])
def test_declared_marker_matches_no_other_label(word, others, scope):
    Path("t.csv").write_text("k,v\n" + "".join(f'1,"{x}"\n' for x in (word, *others)))
    assert main(["learn", "t.csv", "-o", "m.json", "--missing", scope + word]) == 0
    assert spnopt.load("m.json").variables["v"].values == others


def test_missing_none_declares_no_marker():
    circuit = spnopt.learn([["mild"], ["bad"]])
    with pytest.raises(FormatError, match="may be a label"):
        spnopt.impute(circuit, [["None"]], missing=None)


def test_pipe_is_scanned_like_a_file():
    assert learn_model("0", "1") == 0
    os.mkfifo("pipe")
    writer = threading.Thread(target=Path("pipe").write_text, args=["k,v\n1,\n0,FALSE\n"])
    writer.start()
    assert main(["impute", "m.json", "pipe", "-o", "out.csv"]) == 0
    writer.join()
    assert Path("out.csv").read_text().splitlines()[1].startswith("1,TRUE,optimal")


COLUMNS = {
    "datetime": pd.to_datetime(["2020-01-01", "2021-06-30"]).to_series(),
    "zoned datetime": pd.to_datetime(["2020-01-01 10:30", "2021-06-30 00:00"]).tz_localize("CET"),
    "timedelta": pd.to_timedelta([1, 36], "h"),
    "period": pd.period_range("2020-01", periods=2, freq="M"),
    "boolean": pd.array([False, True]),
    "Int8": pd.array([3, -4], "Int8"),
    "float32": np.array([0.1, 0.7], np.float32),
    "str": pd.array(["02", "03"], "str"),
    "ordered category": pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True),
    "boolean category": pd.Categorical([False, True]),
    "interval category": pd.cut([1, 9], [0, 5, 10]),
    "date objects": np.array([date(2020, 1, 1), date(2021, 6, 30)]),
    "decimal objects": np.array([Decimal("1.5"), Decimal("2.25")]),
    "mixed objects": np.array(["many", 1], object),
    "bool objects": np.array([False, True], object),
}


@pytest.mark.parametrize("row_count", [2, 4], ids=["label absent", "label present"])
@pytest.mark.parametrize("kind", COLUMNS)
def test_frame_preserves_dtype(kind, row_count):
    values = pd.Series(COLUMNS[kind]).reset_index(drop=True)
    table = pd.DataFrame({"k": [0, 1], "v": values}).iloc[[0, 1] * 20].reset_index(drop=True)
    expected = table.head(row_count)
    data = expected.copy()
    data.loc[1, "v"] = None
    assert data["v"].dtype == values.dtype
    filled = spnopt.impute(spnopt.learn(table), data)
    pd.testing.assert_frame_equal(filled[["k", "v"]], expected)
    assert type(filled["v"][1]) is type(expected["v"][1])


def test_sparse_column_and_nanosecond_array_preserve_dtype():
    days = np.array([["2020-01-01"], ["NaT"]], "M8[ns]")
    filled = spnopt.impute(spnopt.learn(days), days).values
    assert filled.dtype == days.dtype and filled[1] == days[0]
    sparse = pd.DataFrame({"v": [2.5, None]}, dtype="Sparse[float]")
    filled = spnopt.impute(spnopt.learn(sparse), sparse)["v"]
    assert (filled.dtype, filled.tolist()) == (sparse["v"].dtype, [2.5, 2.5])


def test_network_learned_from_file_fills_typed_columns():
    Path("t.csv").write_text("k,day,dose\n" + "0,2020-01-01,0.1\n1,2021-06-30,0.7\n" * 20)
    expected = pd.read_csv("t.csv", parse_dates=["day"], dtype={"dose": "float32"}).head(2)
    data = expected.copy()
    data.loc[1, ["day", "dose"]] = None
    filled = spnopt.impute(spnopt.learn("t.csv"), data)
    pd.testing.assert_frame_equal(filled[list(expected)], expected)
