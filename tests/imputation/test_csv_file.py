import gzip
import itertools
from contextlib import nullcontext

import pytest

import spnopt
from spnopt.imputation.csv_file import ImputationSummary, impute_file
from spnopt.imputation.imputer import Imputer

DATA = 'note,A,B\n"two\nlines",0,\n"a\rb",?,0.0\né,7,\nshort,1\nlong,1,,0\n"""",,\n'


def run_imputation(
    circuit, directory, output="out.csv", stop_after=None, **options
) -> ImputationSummary:
    calls = itertools.count()

    def advance(row_count):
        if next(calls) == stop_after:
            raise KeyboardInterrupt

    imputer = Imputer(spnopt.Problem(circuit), **options)
    return impute_file(
        imputer, directory / "in.csv", directory / output, lambda _: nullcontext(advance)
    )


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "in.csv").write_bytes(DATA.encode())
    return tmp_path


def test_observed_cells_are_written_verbatim(figure1, directory):
    summary = run_imputation(figure1, directory)
    assert (directory / "out.csv").read_bytes().decode() == (
        "note,A,B,status,log_probability,reason\n"
        '"two\nlines",0,0.0,optimal,-1.203972804,\n'
        '"a\rb",1,0.0,optimal,-0.916290732,\n'
        "é,7,,error,,\"A has no value '7': its values are 0, 1\"\n"
        "short,1,,error,,2 cells in a table of 3 columns\n"
        "long,1,,error,,4 cells in a table of 3 columns,0\n"
        '"""",1,0.0,optimal,-0.916290732,\n'
    )
    assert summary.status_counts == {"optimal": 3, "error": 3}
    assert sorted(path.name for path in directory.iterdir()) == ["in.csv", "out.csv"]


def test_output_preserves_dialect_and_escapes_formulas(directory):
    builder = spnopt.CircuitBuilder({"=v": ["ok", "=1+1"]})
    circuit = builder.build(builder.categorical("=v", [0, 1]))
    (directory / "in.csv").write_bytes("\ufeffTitle;\r\nid;=v\r\n1;\r\n2;no\r\n".encode())
    run_imputation(circuit, directory, "out.csv.gz")
    assert gzip.decompress((directory / "out.csv.gz").read_bytes()).decode() == (
        "\ufeffTitle;\r\nid;=v;status;log_probability;reason\r\n1;'=1+1;optimal;0.0;\r\n"
        "2;no;error;;'=v has no value 'no': its values are ok, =1+1\r\n"
    )


def test_checkpoint_truncated_at_any_byte_resumes_to_same_output(figure1, directory):
    complete = run_imputation(figure1, directory, "complete.csv")
    expected = (directory / "complete.csv").read_bytes()
    (directory / "out.csv").write_text("old")
    interrupted_run = run_imputation(figure1, directory, stop_after=2)
    assert interrupted_run.is_interrupted and (directory / "out.csv").read_text() == "old"
    assert run_imputation(figure1, directory).resumed_count == 2
    for length in range(len(expected) + 1):
        interrupted_run.checkpoint_path.write_bytes(expected[:length])
        summary = run_imputation(figure1, directory)
        assert (directory / "out.csv").read_bytes() == expected
        assert (summary.status_counts, summary.failures) == (
            complete.status_counts,
            complete.failures,
        )


def test_only_identical_job_resumes(figure1, directory):
    run_imputation(figure1, directory, stop_after=2)
    assert run_imputation(figure1, directory, sum_out=["B"]).resumed_count == 0
    (directory / "in.csv").write_text(DATA.replace(",0,", ",1,"), encoding="utf-8")
    assert run_imputation(figure1, directory).resumed_count == 0


def test_malformed_table_leaves_no_output(figure1, directory):
    (directory / "in.csv").write_text("A,B\n" + "1,\n" * 300 + '"1,\n')
    with pytest.raises(spnopt.SpnoptError, match="line 302"):
        run_imputation(figure1, directory)
    assert [path.name for path in directory.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("extra", ["", ",note"])
def test_blank_row_is_kept_and_not_filled(figure1, directory, extra):
    padding = "," * bool(extra)
    (directory / "in.csv").write_text(f"A,B{extra}\n1,{padding}\n,{padding}\n?,{padding}\n")
    summary = run_imputation(figure1, directory)
    assert (summary.status_counts, summary.failures) == ({"optimal": 2, "blank": 1}, [])
    assert (directory / "out.csv").read_text().splitlines()[2] == f",{padding},blank,,"
