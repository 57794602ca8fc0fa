import math
import random
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import spnopt
from spnopt.imputation import imputer, pool
from spnopt.imputation.rows import RowSolver
from tests import oracle

# Each constraint as text, and as a function of a complete row.
RULES = [
    ([], lambda x: True),
    (["x0 + x1 + 2 x2 <= 2"], lambda x: x["x0"] + x["x1"] + 2 * x["x2"] <= 2),
    (["x0 != x1", "x2 >= x0"], lambda x: x["x0"] != x["x1"] and x["x2"] >= x["x0"]),
    (["x0 = 1 -> x1 + x2 >= 2"], lambda x: x["x0"] != 1 or x["x1"] + x["x2"] >= 2),
    (["int h in -1..1", "x0 + x1 = 2 h + x2"], lambda x: x["x0"] + x["x1"] - x["x2"] in (-2, 0, 2)),
]


def generate_incomplete_rows(circuit, seed, row_count=8):
    rng = random.Random(seed)
    cells = [
        {x.name: rng.choice(x.values) if rng.random() < 0.4 else None for x in circuit.variables}
        for _ in range(row_count)
    ]
    return pd.DataFrame(cells, dtype="Int64")


def check_against_enumeration(circuit, data, filled, sum_out=(), is_feasible=lambda x: True):
    for input_row, row in zip(data.to_dict("records"), filled.to_dict("records"), strict=True):
        evidence = {name: value for name, value in input_row.items() if value is not None}
        query = [name for name in input_row if name not in evidence and name not in sum_out]
        ranked = oracle.rank_assignments(
            circuit, query, evidence, lambda x, e=evidence: is_feasible(x | e)
        )
        assert all(row[name] == input_row[name] for name in input_row if name not in query)
        if ranked:
            assignment = {name: row[name] for name in query} | evidence
            log_total = oracle.evaluate_circuit(circuit, {})
            value = oracle.evaluate_circuit(circuit, assignment) - log_total
            assert row["status"] == "optimal" and is_feasible(assignment)
            assert value == pytest.approx(ranked[0][0], abs=1e-6)
            assert row["log_probability"] == pytest.approx(value, abs=1e-9)
        else:
            is_impossible = oracle.evaluate_circuit(circuit, evidence) == -math.inf
            assert row["status"] == ("error" if is_impossible else "infeasible")
            assert row["reason"] and all(row[name] is None for name in query)


@pytest.mark.parametrize("seed", range(30))
def test_rows_match_enumeration(seed):
    circuit, (texts, is_feasible) = oracle.generate_circuit(seed), RULES[seed % len(RULES)]
    data, sum_out = generate_incomplete_rows(circuit, seed), ["x4"] if seed % 3 else []
    filled = spnopt.impute(circuit, data, texts, sum_out=sum_out, jobs=1)
    check_against_enumeration(circuit, data, filled, sum_out, is_feasible)


def test_probes_solve_unconstrained_rows_without_full_solver(monkeypatch):
    monkeypatch.delattr("spnopt.solving.registry.solve")
    circuit = oracle.generate_circuit(3, include_edge_cases=False)
    data = generate_incomplete_rows(circuit, 0)
    check_against_enumeration(circuit, data, spnopt.impute(circuit, data, jobs=1))


def test_failed_probes_fall_back_to_full_solver(monkeypatch):
    monkeypatch.setattr("spnopt.solving.search.probe._WORK_LIMIT", 0)
    circuit = oracle.generate_circuit(3, include_edge_cases=False)
    data = generate_incomplete_rows(circuit, 0)
    check_against_enumeration(circuit, data, spnopt.impute(circuit, data, jobs=1))


def test_parallel_run_preserves_rows_and_order():
    circuit = oracle.generate_circuit(1, include_edge_cases=False)
    data = generate_incomplete_rows(circuit, 0, 40)
    check_against_enumeration(circuit, data, spnopt.impute(circuit, data, jobs=2))


def test_small_table_starts_no_workers(figure1, monkeypatch):
    monkeypatch.setattr(pool.time, "monotonic", lambda: 0.0)
    monkeypatch.delattr(pool.AdaptivePool, "_map_in_parallel")
    rows = [[a, b] for a in (0, 1, None) for b in (0, 1, None)]
    assert set(spnopt.impute(figure1, rows).status) == {"optimal"}


def test_duplicate_rows_are_solved_once_with_bounded_cache(figure1, monkeypatch):
    solved, probe = [], RowSolver.probe_row
    monkeypatch.setattr(
        RowSolver, "probe_row", lambda self, key: solved.append(key) or probe(self, key)
    )
    monkeypatch.setattr(imputer, "_WINDOW_CELLS", 100)
    rows = [[0, None], ["0.0", "?"], [None, 0]] * 4
    expected = [[0, 0], ["0.0", 0], [1, 0]] * 4
    assert (spnopt.impute(figure1, rows, jobs=1).values.tolist(), len(solved)) == (expected, 2)
    monkeypatch.setattr(imputer, "_MAX_CACHE_CELLS", 0)
    assert (spnopt.impute(figure1, rows, jobs=1).values.tolist(), len(solved)) == (expected, 10)


@pytest.mark.parametrize(
    ("cells", "dtype", "filled"),
    [
        ([0, None], "float64", 1.0),
        ([0, None], "Int8", 1),
        ([False, None], "boolean", True),
        (["0", "?"], "string", "1"),
        ([0, None], "category", 1),
        ([0, None], "object", 1),
    ],
)
def test_frame_preserves_dtypes_index_and_other_columns(figure1, cells, dtype, filled):
    data = pd.DataFrame({"status": ["=a", None], "B": 0, "A": pd.Series(cells, dtype=dtype)})
    data.index = ["same", "same"]
    before = data.copy()
    result = spnopt.impute(figure1, data)
    pd.testing.assert_frame_equal(data, before)
    pd.testing.assert_frame_equal(result[["status", "B"]], before[["status", "B"]])
    assert (result["A"].dtype.name, result["A"].iloc[1]) == (dtype, filled)
    assert result["impute_status"].tolist() == ["optimal"] * 2


def test_text_labels_fill_all_nan_column():
    builder = spnopt.CircuitBuilder({"sky": ["clear", "overcast"]})
    circuit = builder.build(builder.categorical("sky", [0.3, 0.7]))
    assert spnopt.impute(circuit, pd.DataFrame({"sky": [np.nan]}))["sky"].tolist() == ["overcast"]
    assert spnopt.impute(circuit, np.array([["?"]])).values.tolist() == [["overcast"]]


def test_array_input_returns_array_and_continues_after_invalid_row(figure1):
    result = spnopt.impute(figure1, np.array([[np.nan, np.nan], [7, np.nan], [0, np.nan]]))
    np.testing.assert_equal(result.values, np.array([[1, 0], [7, np.nan], [0, 0]]))
    np.testing.assert_allclose(np.exp(result.log_probability), [0.4, np.nan, 0.3])
    assert result.status.tolist() == ["optimal", "error", "optimal"]
    assert "A has no value '7.0'" in result.reason[1]


def test_applies_constraints_of_problem(figure1):
    problem = spnopt.Problem(figure1)
    problem.add(problem["A"] == problem["B"])
    result = spnopt.impute(problem, [[None, None], [1, None], [1, 0]])
    assert result.values.tolist() == [[0, 0], [1, 1], [1, 0]]
    assert result.status.tolist() == ["optimal", "optimal", "infeasible"]


def test_constrained_summed_out_cell_must_be_observed(figure1):
    result = spnopt.impute(figure1, [[None, 0], [None, None]], "A = B", sum_out="B")
    assert result.values.tolist() == [[0, 0], [None, None]]
    assert "needs B" in result.reason[1]


def test_absent_column_must_be_summed_out(figure1):
    data = pd.DataFrame({"A": [None]})
    with pytest.raises(spnopt.SpnoptError, match="no column for B"):
        spnopt.impute(figure1, data)
    result = spnopt.impute(figure1, data, sum_out=["B"])
    assert math.exp(result["log_probability"][0]) == pytest.approx(0.55)


def test_continuous_cell_is_evidence_or_summed_out():
    class Exponential(NamedTuple):
        rate: float

        def log_density(self, x):
            return math.log(self.rate) - self.rate * x

    wait = spnopt.Variable("wait", (0, 1), (Exponential(1), Exponential(5)))
    builder = spnopt.CircuitBuilder([wait, spnopt.Variable("fast")])
    components = [
        builder.product([builder.indicator("wait", k), builder.indicator("fast", k)])
        for k in (0, 1)
    ]
    circuit = builder.build(builder.sum(components, [0.6, 0.4]))
    result = spnopt.impute(circuit, [["0.1", None], [None, None], ["soon", None]], "fast <= 1")
    assert result.values.tolist() == [["0.1", 1], [None, 0], ["soon", None]]
    np.testing.assert_allclose(np.exp(result.log_probability), [2 * math.exp(-0.5), 0.6, np.nan])


def test_keyboard_interrupt_returns_finished_rows(figure1):
    def raise_interrupt(row_count):
        raise KeyboardInterrupt

    result = spnopt.impute(figure1, [[None, 0], [None, 1]], progress=raise_interrupt)
    assert result.values.tolist() == [[1, 0], [None, 1]]
    assert result.reason == ["", "interrupted"]


@pytest.mark.parametrize(
    "options",
    [{"solver": "x"}, {"jobs": 0}, {"gap": -1}, {"time_limit": -1}, {"sum_out": "C"}],
    ids=str,
)
def test_invalid_option_raises_before_solving_rows(figure1, options):
    with pytest.raises(spnopt.SpnoptError):
        spnopt.impute(figure1, [[None, 0]], **options)


@pytest.mark.libraries
def test_runs_on_dask_cluster():
    import joblib
    from distributed import Client, LocalCluster, get_task_stream

    circuit, (texts, is_feasible) = oracle.generate_circuit(1, include_edge_cases=False), RULES[1]
    data = generate_incomplete_rows(circuit, 0, 40)
    cluster_options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **cluster_options) as cluster, Client(cluster):
        with joblib.parallel_config(backend="dask"), get_task_stream() as tasks:
            filled = spnopt.impute(circuit, data, texts, jobs=-1)
        assert tasks.data
    check_against_enumeration(circuit, data, filled, is_feasible=is_feasible)
