import gzip
import io
import random

import numpy as np
import pandas as pd
import pytest

from spnopt import SpnoptError, Variable
from spnopt.circuit import Variables
from spnopt.tables import MISSING, CellReader, escape_cell, open_table, read_positions
from spnopt.tables.cells import parse_number

VARIABLES = Variables(
    [Variable("Âge band", ("young", "âgé")), Variable("smokes"), Variable("n", (0, 1, 5))]
)
CLEAN = "Âge band,smokes,n\nyoung,1,5\nâgé,,0\n,0,1\n"
BODY = CLEAN.split("\n", 1)[1]
POSITIONS = [[0, 1, 2], [1, -1, 0], [-1, 0, 1]]

VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";").replace("5", "5,0"),
    "padded": CLEAN.replace(",", " , "),
    "decomposed accents": CLEAN.replace("é", "e\u0301").replace("Â", "A\u0302"),
    "header case and spaces": " âGE_BAND ,Smokes,N\n" + BODY,
    "spellings": "Âge band,smokes,n\nYOUNG,TRUE,5.0\nâgé,NA,0\n?,0.0,1e0\n",
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "title": "Survey, 2020\n\n" + CLEAN,
    "title that is a name": "smokes\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "no header": BODY,
    "title and no header": "Survey,,\n,,\n" + BODY,
    "numbered columns": "0,1,2\n" + BODY,
    "numbered columns and an index": ",0,1,2\n" + "".join(f"9,{x}\n" for x in BODY.split()),
    "no header and trailing delimiters": BODY.replace("\n", ",\n"),
    "a delimiter after the header": "Âge band,smokes,n,\n" + BODY,
    "order and extras": 'n,id,smokes,Âge band\n5,"a,\nb",1,young\n,,,\n0,b,,âgé\n1,c,0,\n',
    "trailing delimiters": "Âge band,smokes,n\n" + BODY.replace("\n", ",\n"),
}


def write_table(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("variant", VARIANTS)
def test_file_variants_give_same_positions(tmp_path, variant):
    for content in (VARIANTS[variant], gzip.compress(VARIANTS[variant].encode())):
        assert read_positions(write_table(tmp_path, content), VARIABLES).tolist() == POSITIONS


def test_frames_and_arrays_match_files():
    frame = pd.read_csv(io.StringIO(CLEAN))
    unnamed = pd.DataFrame(frame.to_numpy())
    for source in (frame, frame.convert_dtypes(), frame.iloc[:, ::-1], unnamed, frame.to_numpy()):
        assert read_positions(source, VARIABLES).tolist() == POSITIONS
    binary = Variables([Variable("a"), Variable("b")])
    assert read_positions(np.array([[1, np.nan]]), binary).tolist() == [[1, -1]]
    assert read_positions([[True, None]], binary).tolist() == [[1, -1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("% a note\n\n@RELATION r\n@attribute n {0,1}\n@data\n1\n", "ARFF"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot read"),
        (CLEAN + 'young,"1,5\nyoung,1,5\n', "line 5.*quotation"),
        ("elderly,,\n" + BODY, "line 1: Âge band has no value 'elderly'"),
        (CLEAN + "young,1\n", "line 5: 2 cells in a table of 3"),
        (CLEAN + "young,2,5\n", "line 5: smokes has no value '2'"),
        (CLEAN + 'young,"1,000",5\n', "no value '1,000'"),
        (CLEAN.replace("smokes", "smoke"), "no column for smokes.*'smoke'"),
        ("smokes,SMOKES,n\n1,1,1\n", "columns 1 and 2 are both smokes"),
        ("a,b,c\n" + BODY, "names none"),
        ("0,1\n1,0\n", "2 columns for 3 variables"),
    ],
)
def test_error_names_the_cause(tmp_path, content, message):
    with pytest.raises(SpnoptError, match=message):
        read_positions(write_table(tmp_path, content), VARIABLES)


@pytest.mark.parametrize(
    ("content", "names", "row_count"),
    [
        ("a,b\n0,1\n1,1\n", ["a", "b"], 2),
        ("0,1\n1,1\n", ["x0", "x1"], 2),
        ("red,big\nblue,big\nred,small\n", ["x0", "x1"], 3),
        ("colour,size\n" + "red,big\nblue,small\n" * 20, ["colour", "size"], 40),
        ("2019,2020,2021\n" + "0,1,1\n1,0,1\n" * 20, ["2019", "2020", "2021"], 40),
        ("colour\n" + "red\nblue\n" * 50, ["colour"], 100),
        ("day,TRUE\nnight,FALSE\n" * 20, ["x0", "x1"], 40),
        ("ann,1.5,0\nbob,2.5,1\ncat,0.5,0\n", ["x0", "x1", "x2"], 3),
        ("Survey\n0,1\n1,1\n", ["x0", "x1"], 2),
        ("Survey;\n;\na;b\n0;1\n;\n", ["a", "b"], 1),
        (",a,b\n0,1,1\n1,0,1\n", ["a", "b"], 2),
        ("0,1,2\n1,1,0\n", ["x0", "x1", "x2"], 1),
        ("a\n0\n1\n", ["a"], 2),
    ],
)
def test_detects_header_without_variables(tmp_path, content, names, row_count):
    with open_table(write_table(tmp_path, content)) as table:
        assert (list(table.columns), len(list(table))) == (names, row_count)


@pytest.mark.parametrize(
    "content",
    [
        "red,small\n" + "blue,large\ngreen,medium\n" * 10,
        "name,city\n" + "".join(f"n{k},c{k}\n" for k in range(100)),
        "2019,2020,2021\n1.5,2.5,3.5\n4.5,0.5,7.5\n",
        "item,1,2,3\n" + "a,1,2,3\nb,3,1,2\n" * 30,
        "0,1,2\n1,1,2\n",
        "unknown,1,0\n" + "0,1,0\n1,0,1\n" * 30,
        "smoker,sex,region\n" + "smoker,m,north\nnonsmoker,f,south\n" * 100,
        "0,1,2\n" + "0,1,0\n1,0,1\n" * 20,
        ("sky,drink\n" + "sun,tea\nrain,soup\n" * 30) * 2,
    ],
    ids=[
        "few rows",
        "identifiers",
        "years",
        "items",
        "numbering",
        "one word",
        "name as label",
        "0 1 2",
        "joined",
    ],
)
def test_ambiguous_first_row_requires_header_option(tmp_path, content):
    path = write_table(tmp_path, content)
    with (
        pytest.raises(SpnoptError, match=r"line 1: .* pass --header or --no-header"),
        open_table(path),
    ):
        pass
    for header in (False, True):
        with open_table(path, header=header) as table:
            assert len(list(table)) == content.count("\n") - header


def test_short_header_is_not_skipped_as_title(tmp_path):
    path = write_table(tmp_path, "a,b\n" + "r1,0,1\nr1,1,1\n")
    with (
        pytest.raises(SpnoptError, match="line 1: 2 cells in a table of 3"),
        open_table(path) as table,
    ):
        list(table)


def test_strips_padding_only_in_rows_with_padded_quotes(tmp_path):
    content = 'n, drink\n1, "tea, iced"\n2, soup\n3,"a ""b"""\n'
    with open_table(write_table(tmp_path, content)) as table:
        assert [row.cells for row in table] == [["1", "tea, iced"], ["2", " soup"], ["3", 'a "b"']]


def test_codes_match_by_spelling_and_numbers_by_value():
    codes, counts = CellReader(Variable("v", ("0117", "250"))), CellReader(Variable("v", (2, 117)))
    assert [codes[cell] for cell in ("0117", 117, 250.0)] == [0, 0, 1]
    assert [counts[cell] for cell in ("02", "117.0")] == [0, 1]
    assert not codes.accepts("117") and not counts.accepts("0117")
    assert not CellReader(Variable("v", ("3.1", "3.10"))).accepts("3.100")


def test_label_takes_precedence_over_missing_marker():
    reader = CellReader(Variable("region", ("NA", "EU", "None")))
    assert [reader[cell] for cell in ("NA", "none", "", "?")] == [0, 2, MISSING, MISSING]


def test_parses_numbers():
    cells = ["1.0", " 2 ", "NA", "0.5", "-0,5", "1,500", "1e999", True, float("nan")]
    assert list(map(parse_number, cells)) == [1, 2, None, 0.5, -0.5, None, None, 1, None]


def test_escaped_labels_are_not_formulas_and_round_trip():
    labels = ("=1+1", "+x", "-x", "@a", "\tb", " =c", "'d", -3, "plain")
    escaped = list(map(escape_cell, labels))
    assert escaped == ["'=1+1", "'+x", "'-x", "'@a", "'\tb", "' =c", "'d", "-3", "plain"]
    reader = CellReader(Variable("v", labels))
    assert [reader[cell] for cell in escaped] == list(range(len(labels)))


def test_corrupt_files_raise_only_spnopt_error(tmp_path):
    rng, success_count = random.Random(0), 0
    for _ in range(200):
        content = bytearray(rng.choice(list(VARIANTS.values())).encode())
        for _ in range(rng.randint(1, 4)):
            offset = rng.randrange(len(content))
            content[offset : offset + rng.randint(0, 3)] = rng.choices(b',;"\n\r\t\0 e9\xff', k=2)
        try:
            with open_table(write_table(tmp_path, content), rng.choice([VARIABLES, None])) as table:
                assert all(len(row.cells) == table.width for row in table)
            success_count += 1
        except SpnoptError as error:
            assert "table.csv" in str(error)
    assert success_count


def test_rejects_line_over_length_limit(tmp_path):
    with pytest.raises(SpnoptError, match="longer than"):
        read_positions(write_table(tmp_path, gzip.compress(b"0," * 2**24, 1)), VARIABLES)
