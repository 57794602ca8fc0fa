import csv
import math
from collections import Counter
from itertools import islice

import numpy as np
import pytest

from spnopt import Problem, Status
from spnopt.bench import protocol
from spnopt.bench.journal import BenchmarkRecord
from spnopt.bench.summary import SolverComparison
from spnopt.cli.app import main
from tests import oracle

# Max-product returns 000 from the component of weight 0.4; the others give 0.6 * 0.729 to 111.
MIXTURE = """\
categorical 0 0 1 0
categorical 1 1 1 0
categorical 2 2 1 0
categorical 3 0 0.05 0.95
categorical 4 1 0.1 0.9
categorical 5 2 0.1 0.9
categorical 6 0 0.15 0.85
* 7 0 1 2
* 8 3 4 5
* 9 6 4 5
+ 10 7 0.4 8 0.3 9 0.3
"""


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mix.spn").write_text(MIXTURE)
    (tmp_path / "mix.map").write_text("q 0 1 2\nm\ne\nq 0\nm 1\ne 2 1\n")

    def run_bench(arguments):
        status = main(["bench", "mix.spn", *arguments.split()])
        captured = capsys.readouterr()
        return status, " ".join(captured.out.split()), captured.err

    return run_bench


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_sample_frequencies_match_distribution():
    circuit = oracle.generate_circuit(3, variable_count=3, include_edge_cases=False)
    samples = protocol.iter_samples(circuit, np.random.default_rng(0))
    counts = Counter(map(tuple, islice(samples, 4000)))
    for value, x in oracle.rank_assignments(circuit, circuit.variables.names):
        assert counts[tuple(x.values())] / 4000 == pytest.approx(math.exp(value), abs=0.025)


def test_cases_are_reproducible_and_take_evidence_from_data():
    circuit = oracle.generate_circuit(1, variable_count=7, include_edge_cases=False)
    data = [[0] * 7, [1] * 7, [1] * 7, [None] * 7]

    def list_cases(seed, source):
        return [
            (p.query, p.evidence) for p in protocol.generate_cases(circuit, 4, seed, source, None)
        ]

    assert list_cases(0, None) == list_cases(0, None) != list_cases(1, None)
    cases = list_cases(0, data)
    assert sorted(list(evidence.values()) for _, evidence in cases) == [[], [0, 0], [1, 1]]
    assert all(query == cases[0][0] and len(query) == 2 for query, _ in cases)


def test_only_beaten_keeps_suboptimal_cases():
    circuits = [
        oracle.generate_circuit(seed, variable_count=6, include_edge_cases=False)
        for seed in range(12)
    ]
    problems = [p for c in circuits for p in protocol.generate_cases(c, 2, 0, None, "max-product")]
    assert problems
    for p in problems:
        optimum, _ = oracle.rank_assignments(p.circuit, p.query, p.evidence)[0]
        assert p.solve("max-product").log_probability < optimum - 1e-6


def test_ratios_handle_overflow_and_missing_solutions_and_proofs():
    values = {"max-product": [-2000, -1], "timed-out": [-math.inf, -1], "auto": [-1000, -1]}
    records = [
        BenchmarkRecord("n", case, solver, [Status.FEASIBLE, Status.OPTIMAL][case], value, 0, 0, "")
        for solver, pair in values.items()
        for case, value in enumerate(pair)
    ]
    comparison = SolverComparison.from_records("n", records)
    assert comparison.format_ratio("timed-out") == "0.50 +- 0.50"
    assert comparison.format_ratio("auto") == ">= 9.9e+433 +- 9.9e+433"
    assert comparison.format_optimal_count("timed-out") == "1/1"
    assert comparison.format_optimal_count("auto") == "1/2"


def test_prints_tables_and_plot_for_case_file(bench, tmp_path):
    status, out, _ = bench("--cases-from . --solver local-search,argmax-product --plot p.svg")
    deviation = (0.6 * 0.729 / (0.4 + 0.6 * 0.001) - 1) / 2
    ratio = f"{1 + deviation:.2f} +- {deviation:.2f}"
    assert status == 0
    assert f"mix.spn 1.00 +- 0.00 {ratio} {ratio}" in out
    assert "mix.spn 1/2 1/2 2/2 2/2" in out
    assert "<svg" in (tmp_path / "p.svg").read_text()


def test_unfolded_max_product_maximises_marginalised_variables(bench, tmp_path):
    (tmp_path / "mix.query").write_text("1 0\n")
    out = bench("--cases-from mix.query --unfolded --solver max-product")[1]
    ratio = f"{0.54 / 0.46:.2f} +- 0.00"
    assert "Ratio to unfolded-max-product" in out and f"mix.spn {ratio} {ratio}" in out


def test_resumes_after_interrupt_and_reruns_changed_settings(bench, tmp_path, monkeypatch):
    solve, solved, interrupt_at = Problem.solve, [], [4]

    def record_solve(problem, solver, time_limit=None, **options):
        if time_limit is not None:
            if len(solved) in interrupt_at:
                raise KeyboardInterrupt
            solved.append(solver)
        return solve(problem, solver, time_limit, **options)

    monkeypatch.setattr(Problem, "solve", record_solve)
    arguments = "--cases-from mix.map --solver max-search -o r.csv"
    assert bench(arguments)[0] == 130
    assert len(read_rows(tmp_path / "r.csv")) == 4
    interrupt_at.clear()
    finished = bench(arguments)
    assert finished == bench(arguments) and finished[0] == 0
    assert len(solved) == len(read_rows(tmp_path / "r.csv")) == 6
    bench(f"{arguments} --time-limit 5")
    assert solved[6:] == ["max-product", "max-search"] * 2
    (tmp_path / "mix.spn").write_text(MIXTURE.replace("0.15 0.85", "0.2 0.8"))
    bench(arguments)
    assert len(solved) == 16


@pytest.mark.parametrize("value", ["", "nan", "inf", "n/a"])
def test_reports_line_of_corrupt_record(bench, tmp_path, value):
    row = f"mix.spn,0,auto,optimal,{value},-1,0.1,k0"
    (tmp_path / "r.csv").write_text(f"{','.join(BenchmarkRecord._fields)}\n{row}\n")
    status, _, error = bench("-o r.csv")
    assert status == 2 and "r.csv, line 2: cannot resume" in error


def test_reads_evidence_from_test_file_or_samples_it(bench, tmp_path):
    assert " sampled " in bench("--data . --solver local-search")[1]
    (tmp_path / "mix.test.csv").write_text("1,1,1\n")
    assert " 1 mix.test.csv " in bench("--data . --solver local-search")[1]
    status, _, error = bench("--data . --only-beaten")
    assert status == 1 and "no case where max-product is beaten" in error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--solver max-serch", "did you mean 'max-search'"),
        ("-o mix.map", "cannot resume: expected the columns"),
        ("-o absent/r.csv", "cannot write"),
        ("--plot p.txt", "must end in .png"),
        ("--cases-from mix.spn", "a .map, .query or .evid file"),
        ("--cases-from mix.map --only-beaten", "cannot be combined"),
        ("--time-limit -1", "from 0 up"),
        ("--seed -1", "seed"),
        ("--data absent.csv", "cannot read"),
    ],
)
def test_invalid_input_prints_one_error_line(bench, arguments, message):
    status, out, error = bench(arguments)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error
