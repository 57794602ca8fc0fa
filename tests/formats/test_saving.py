import math
from pathlib import Path

import numpy as np
import pytest

from spnopt import CircuitBuilder, SpnoptError, Variable, load
from spnopt.cli.app import main
from spnopt.formats.densities import Histogram, Normal
from tests import oracle

TEST_DIRECTORY = Path(__file__).parent


def build_labelled_circuit():
    size = Variable("size", (0, 1), (Normal(0.1, 2.0), Histogram((0.0, 1.0, 3.0), (0.5, 0.25))))
    b = CircuitBuilder([Variable("café", ("no", "=1+1", "1")), Variable("dose", (2.5, 10)), size])
    shared = b.categorical("dose", [1 / 3, 2 / 3])
    left = [b.categorical("café", [0.5, 0.0, 0.5]), shared, b.indicator("size", 0)]
    right = [b.indicator("café", "=1+1"), shared, b.indicator("size", 1)]
    b.sum([b.product(left), b.product(right)], [math.log(3), -2000.0], log=True)
    return b.build()


def assert_circuits_equal(a, b):
    assert (a.variables, a.log_scale, a.ids.tolist()) == (b.variables, b.log_scale, b.ids.tolist())
    assert all(map(np.array_equal, a.net, b.net, strict=True))


@pytest.mark.parametrize("name", ["net.json", "net.json.gz", "net"])
def test_json_round_trip_is_lossless(name, tmp_path):
    for circuit in (
        build_labelled_circuit(),
        *(oracle.generate_circuit(seed, 3) for seed in range(5)),
    ):
        circuit.save(tmp_path / name)
        assert_circuits_equal(load(tmp_path / name), circuit)


def test_reads_version_1_json():
    assert_circuits_equal(load(TEST_DIRECTORY / "version1.json"), build_labelled_circuit())


@pytest.mark.parametrize("name", ["net.json", "net.spn", "NET.SPN.GZ"])
def test_round_trip_preserves_unnormalised_values(name, tmp_path):
    for seed in range(10):
        circuit = oracle.generate_circuit(seed, 3)
        if seed % 2:
            circuit = circuit.fold_inputs(
                np.full(circuit.variables.slot_count, -900.0), np.arange(3) > 0
            )
        circuit.save(tmp_path / name)
        loaded = load(tmp_path / name)
        assert loaded.variables == circuit.variables
        for x in oracle.enumerate_assignments(circuit.variables):
            assert oracle.evaluate_circuit(loaded, x) == pytest.approx(
                oracle.evaluate_circuit(circuit, x)
            )


def test_saves_circuit_without_variables(figure1, tmp_path):
    figure1.condition({"A": 1}, []).save(tmp_path / "net.json")
    assert load(tmp_path / "net.json").log_total == pytest.approx(math.log(0.55))


def test_spn_preserves_extreme_weights_root_indicators_and_constants(tmp_path):
    b = CircuitBuilder({"x0": 3})
    b.categorical("x0", [0.0, -2000.0, 900.0], log=True)
    b.build().save(tmp_path / "net.spn")
    assert load(tmp_path / "net.spn").log_probability({"x0": 1}) == pytest.approx(-2900, abs=1e-9)
    b.indicator("x0", 1)
    b.build().save(tmp_path / "net.spn")
    assert load(tmp_path / "net.spn").marginals() == {"x0": {0: 0, 1: 1, 2: 0}}
    load(TEST_DIRECTORY / "samples/figure1.ac").save(tmp_path / "net.spn")
    assert load(tmp_path / "net.spn").log_total == pytest.approx(math.log(100))


def test_failed_save_preserves_existing_file(figure1, tmp_path):
    b = CircuitBuilder({"x0": 2})
    b.categorical("x0", [0.0, -1e9], log=True)
    for circuit, name, message in [
        (build_labelled_circuit(), "net.spn", "size is continuous"),
        (b.build(), "net.spn", "does not fit"),
        (figure1, "net.psdd", r"not as \.psdd"),
    ]:
        (tmp_path / name).write_text("old")
        with pytest.raises(SpnoptError, match=message):
            circuit.save(tmp_path / name)
        assert (tmp_path / name).read_text() == "old"


def test_convert_warns_when_names_become_comments(tmp_path, capsys):
    b = CircuitBuilder({"a\nl 1 0 0": ["no\r", "yes"]})
    b.categorical("a\nl 1 0 0", [0.25, 0.75])
    b.build().save(tmp_path / "net.json")
    assert main(["convert", str(tmp_path / "net.json"), "-o", str(tmp_path / "net.spn")]) == 0
    assert "no names or labels" in capsys.readouterr().err
    assert "1 for 'yes'" in (tmp_path / "net.spn").read_text()
    assert load(tmp_path / "net.spn").marginals()["x0"] == pytest.approx({0: 0.25, 1: 0.75})


def test_convert_conditions_exports_and_never_overwrites_its_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = str(TEST_DIRECTORY / "samples/figure1.psdd")
    assert main(["convert", source, "-o", "given.spn", "--evidence", "x0=1"]) == 0
    assert load("given.spn").log_total == pytest.approx(math.log(0.55))
    assert load("given.spn").marginals() == {"x1": pytest.approx({0: 8 / 11, 1: 3 / 11})}
    assert main(["convert", source, "-o", "net.uai", "--query", "x1"]) == 0
    assert Path("net.uai.query").read_text().split() == ["1", "1"]
    assert main(["convert", source, "-o", "net.bif"]) == 0
    assert "x1" in load("net.bif").variables
    assert main(["convert", "given.spn", "-o", "./given.spn"]) == 2


def test_json_keeps_spellings(tmp_path):
    builder = CircuitBuilder([Variable("open", (0, 1), spellings=("FALSE", "TRUE"))])
    builder.build(builder.categorical("open", [1, 3])).save(tmp_path / "m.json")
    assert load(tmp_path / "m.json").variables["open"].spellings == ("FALSE", "TRUE")
