import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import spnopt
from spnopt.cli.app import main
from spnopt.errors import SpnoptError
from spnopt.learning import data_matrix
from spnopt.learning.data_matrix import DataMatrix
from spnopt.learning.learnspn import find_independent_groups
from spnopt.tables import read_positions
from tests.learning.generators import BREAKDOWNS, generate_table

EACH_METHOD = pytest.mark.parametrize("options", [{}, {"width": 1}], ids=["learnspn", "treewidth"])


@pytest.fixture(scope="module")
def frame():
    return pd.read_csv(BREAKDOWNS)


def get_labels(circuit):
    return {x.name: x.values for x in circuit.variables}


def test_g_test_matches_scipy_on_rows_with_both_cells():
    table = generate_table(3, 2, row_count=60)
    table[:7, 0], table[5:9, 1] = -1, -1
    counts = pd.crosstab(*table[9:].T)
    p = chi2_contingency(counts, correction=False, lambda_="log-likelihood").pvalue
    data = DataMatrix(table, np.array([4, 4]))
    assert [len(find_independent_groups(data, p * factor)) for factor in (0.99, 1.01)] == [2, 1]


def test_independent_groups_are_connected_components():
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(400, 22))
    columns = [2 * bits[:, k] + bits[:, k + 1] for k in range(21) if k != 12]
    order = rng.permutation(20)
    data = DataMatrix(np.array(columns, np.int16)[order].T, np.full(20, 4))
    groups = sorted(sorted(order[group]) for group in find_independent_groups(data, 1e-6))
    assert groups == [list(range(12)), list(range(12, 20))]


@EACH_METHOD
def test_block_size_does_not_change_circuit(frame, options, monkeypatch):
    expected = spnopt.learn(frame, **options)
    monkeypatch.setattr(data_matrix, "_BLOCK_ENTRIES", 2000)
    assert spnopt.learn(frame, **options).net.log_weight == pytest.approx(expected.net.log_weight)


@EACH_METHOD
def test_learned_circuit_approximates_source_and_is_solvable(frame, options):
    circuit = spnopt.learn(BREAKDOWNS, **options)
    expected = spnopt.load(BREAKDOWNS.with_suffix(".bif")).log_probabilities(frame).mean()
    assert circuit.log_total == pytest.approx(0, abs=1e-9)
    assert circuit.log_probabilities(frame).mean() == pytest.approx(expected, abs=0.7)
    assert get_labels(circuit)["cranking"] == ("normal", "silent", "slow")
    result = spnopt.Problem(circuit, ["battery"], {"lights": "dim"}).solve()
    assert result.assignment == {"battery": 1}


@EACH_METHOD
def test_seed_is_reproducible_for_file_and_frame(frame, options):
    first, second = (spnopt.learn(table, seed=3, **options) for table in (BREAKDOWNS, frame))
    assert np.array_equal(first.net.log_weight, second.net.log_weight)
    assert first.held_out_log_likelihood == second.held_out_log_likelihood


@EACH_METHOD
def test_held_out_rows_are_scored_then_included_in_refit(frame, options):
    fractions = []
    circuit = spnopt.learn(frame, progress=fractions.append, **options)
    assert (circuit.row_count, circuit.held_out_row_count) == (600, 60)
    assert fractions[-1] == 1 and np.diff(fractions).min() > -1e-9
    expected = spnopt.learn(frame, holdout=0, **options)
    assert expected.held_out_log_likelihood is None
    assert np.array_equal(circuit.net.log_weight, expected.net.log_weight)
    validation = frame[500:].iloc[:, ::-1].replace({"season": {"summer": "spring"}})
    split = spnopt.learn(frame[:500], validation=validation, **options)
    assert split.held_out_log_likelihood == pytest.approx(
        split.log_probabilities(validation).mean()
    )
    assert split.marginals()["season"]["spring"] < 0.01


def test_tuning_maximises_held_out_score_and_keeps_fixed_settings(frame):
    tuned = spnopt.learn(frame, tune=True, significance=0.01)
    untuned = [spnopt.learn(frame, significance=0.01, smoothing=value) for value in (0.5, 4, 30)]
    best = max(untuned, key=lambda circuit: circuit.held_out_log_likelihood)
    assert tuned.settings == best.settings != untuned[0].settings
    assert np.array_equal(tuned.net.log_weight, best.net.log_weight)


@pytest.mark.parametrize("options", [{}, {"width": 2, "search": "greedy"}])
def test_rows_with_missing_cells_are_used_and_reported(frame, options):
    is_missing = np.random.default_rng(0).random(frame.shape) < 0.15
    is_missing[np.arange(600), np.arange(600) % 12] = True
    circuit = spnopt.learn(frame.mask(is_missing), holdout=0, **options)
    assert "600 of 600 rows have missing cells" in circuit.notes[0]
    complete = spnopt.learn(frame, holdout=0, **options).log_probabilities(frame).mean()
    assert circuit.log_probabilities(frame).mean() > complete - 0.4


@EACH_METHOD
def test_infers_labels_from_cells(tmp_path, options):
    (tmp_path / "t.csv").write_text(
        "count;flag;damage;never;site\n10;TRUE;none;0;A\n2.0;false; mild ;0;A\n2;True;NA;0;A\n"
    )
    circuit = spnopt.learn(tmp_path / "t.csv", missing="NA", **options)
    assert list(get_labels(circuit).values()) == [(2, 10), (0, 1), ("mild", "none"), (0, 1), ("A",)]
    positions = read_positions(tmp_path / "t.csv", circuit.variables)
    assert positions.tolist() == [[1, 1, 1, 0, 0], [0, 0, 0, 0, 0], [0, 1, -1, 0, 0]]
    assert -10 < circuit.log_probability({"never": 1}) < math.log(0.3)


def test_bins_have_equal_frequency_and_keep_ties_together():
    table = pd.DataFrame({"size": np.arange(100) + 0.5, "pay": [0] * 80 + list(range(1, 21))})
    circuit = spnopt.learn(table, bins={"size": 4, "pay": 3}, width=1)
    assert get_labels(circuit)["size"] == ("0.5..24.5", "25.5..49.5", "50.5..74.5", "75.5..99.5")
    assert circuit.marginals()["pay"] == pytest.approx({0: 0.8, "1..20": 0.2}, abs=0.01)


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (range(1001, 1601), {}, "'extra' (600 values) looks like an identifier"),
        ([f"car {k}" for k in range(600)], {}, "'extra' (600 values) looks like an identifier"),
        (np.arange(600) % 40 / 7, {}, "'extra' (40 values) looks continuous: give it bins"),
        (np.arange(600) % 80, {}, "'extra' (80 values) looks continuous"),
        ([f"{k % 40},5" for k in range(600)], {}, "looks continuous: give it bins"),
        ([*np.arange(599) / 7, "lost"], {}, "'extra' (600 values) looks continuous"),
        (None, {}, "column 'extra' is empty"),
        ([[1]] * 600, {}, "a cell is not a single value"),
        ("1,500", {"bins": {"extra": 2}}, "'1,500' is not a number"),
        (0, {"bins": {"extra": 1}}, "the bin count must be an integer from 2 to 1,000"),
        (0, {"bins": 3}, "bins must map column names to bin counts"),
        (0, {"ignore": ["extar"]}, "no column 'extar'; did you mean 'extra'?"),
        (0, {"validation": BREAKDOWNS}, "the validation table has no column 'extra'"),
        (0, {"method": "chow"}, "unknown method 'chow': give one of learnspn, treewidth"),
        (0, {"method": "learnspn", "width": 2}, "width is not an option of the method learnspn"),
        (0, {"width": 2, "tune": True}, "tune is not an option of the method treewidth"),
        (0, {"width": 0}, "width must be an integer from 1 to 8"),
        (0, {"width": 2, "search": "fast"}, "unknown search 'fast'"),
        (0, {"width": 2, "time_limit": 0}, "time_limit must be above 0"),
        (0, {"significance": 1}, "significance must be above 0 and below 1"),
        (0, {"min_rows": 1}, "min_rows must be a number from 2"),
        (0, {"seed": -1}, "seed must be an integer from 0"),
        (0, {"smoothing": 0}, "smoothing must be a number from 1e-06 to 1e+09"),
        (0, {"holdout": 10}, "holdout must be a number from 0 to 0.5"),
        (0, {"tune": True, "holdout": 0}, "tuning needs held-out rows"),
    ],
)
def test_invalid_input_error_names_the_cause(frame, column, options, message):
    with pytest.raises(SpnoptError, match=re.escape(message)):
        spnopt.learn(frame.assign(extra=column), **options)


@pytest.mark.parametrize(
    ("column", "cell", "note"),
    [
        ("season", "WINTER", "has the labels 'WINTER' and 'winter', which are kept distinct"),
        ("battery", "#DIV/0!", "has '#DIV/0!' among its numbers, which is kept as a label"),
        ("age", "Total", "has 'Total' in one row only, which is kept as a label"),
    ],
)
def test_likely_typo_is_noted(frame, column, cell, note):
    table = frame.astype(object)
    assert spnopt.learn(table, width=1).notes == ()
    table.loc[599, column] = cell
    assert spnopt.learn(table, width=1).notes == (f"column {column!r} {note}",)


def test_rejected_column_can_be_ignored_or_declared_categorical(frame):
    table = frame.assign(id=range(600), zone=np.arange(600) % 80)
    circuit = spnopt.learn(table, ignore=["id"], categorical=["zone"], holdout=0)
    assert circuit.variables.names == [*frame.columns, "zone"]


@pytest.mark.parametrize("name", ["model.json", "model.spn"])
def test_command_saves_same_circuit_as_function(frame, tmp_path, capsys, name):
    arguments = ["learn", str(BREAKDOWNS), "-o", str(tmp_path / name), "--ignore", "towed"]
    assert main([*arguments, "--method", "treewidth", "--width", "1"]) == 0
    circuit = spnopt.learn(frame, width=1, ignore=["towed"])
    assert f"{circuit.held_out_log_likelihood:.4f} per row, over 60 rows" in capsys.readouterr().out
    saved, rows = spnopt.load(tmp_path / name), frame.drop(columns="towed")
    cells = rows if name == "model.json" else read_positions(rows, circuit.variables)
    assert saved.log_probabilities(cells) == pytest.approx(circuit.log_probabilities(rows))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o t.csv", "would replace the input"),
        ("-o absent/m.json", "there is no directory absent"),
        ("-o m.json --picture g.svg", "--picture draws the graph of --method treewidth"),
        ("-o m.json --width 1 --picture g.png", "must end in .svg"),
        ("-o m.xml", "saved as .json or .spn"),
        ("-o m.json --bins a", "--bins takes COLUMN=COUNT"),
    ],
)
def test_command_validates_before_writing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("a,b\n0,1\n")
    assert main(["learn", "t.csv", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a,b\n0,1\n"]


def test_log_likelihoods_on_public_benchmark(corpus):
    train, test = (corpus / "data" / f"nltcs.{part}.csv.gz" for part in ("train", "test"))
    spn, tree, wider = (
        spnopt.learn(train, validation=test, width=width).held_out_log_likelihood
        for width in (None, 1, 2)
    )
    assert spn > -6.08 and tree == pytest.approx(-6.759, abs=0.02) and wider > -6.35
