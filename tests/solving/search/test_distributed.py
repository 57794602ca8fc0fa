import os

import joblib
import numpy as np
import pytest

import spnopt
from spnopt.solving import registry
from spnopt.solving.search import distributed, engine, tree
from spnopt.solving.state import Settings


@pytest.fixture
def distribute_at_once(monkeypatch):
    """Make visits and rounds so short that a small problem takes several rounds."""
    for name in ("_LOCAL_SECONDS", "_SERIAL_SECONDS", "_INTERPRETED_SECONDS"):
        monkeypatch.setattr(engine, name, 0)
    monkeypatch.setattr(engine, "_MIN_ROUND_SECONDS", 1e-4)
    monkeypatch.setattr(tree, "_MAX_WORK_LIMIT", 1000)
    monkeypatch.setattr(tree, "_MESSAGE_RATIO", 0)


def generate_task(seed):
    """Return a mixture under two dense equalities, which needs branching, and its optimum."""
    rng, names = np.random.default_rng(seed), [f"x{v}" for v in range(12)]
    builder, leaves = spnopt.CircuitBuilder(dict.fromkeys(names, 2)), rng.dirichlet([1, 1], (4, 12))
    products = [builder.product([*map(builder.categorical, names, x, strict=True)]) for x in leaves]
    problem = spnopt.Problem(builder.build(builder.sum(products, [1] * 4)))
    points, rows = np.array([*np.ndindex((2,) * 12)]), rng.integers(1, 12, (2, 12))
    activities = points @ rows.T
    bounds = activities[rng.integers(len(points))]
    problem.add([spnopt.total(names, row) == b for row, b in zip(rows, bounds, strict=True)])
    feasible = points[(activities == bounds).all(axis=1)]
    return problem.to_task(), np.log(leaves[:, range(12), feasible].prod(axis=2).mean(axis=0).max())


def count_distributed_solves(seeds):
    count = 0
    for task, expected in map(generate_task, seeds):
        state = registry.solve(task, "search", Settings(jobs=2))
        assert state.is_solved and state.log_value == pytest.approx(expected, abs=1.1e-6)
        assert state.log_bound >= expected - 1e-9
        count += "workers" in state.route
    return count


def test_rounds_match_enumeration(distribute_at_once):
    with joblib.parallel_config(backend="threading"):
        assert count_distributed_solves(range(12)) >= 6


def test_subtrees_run_in_other_processes(distribute_at_once, monkeypatch, tmp_path):
    def explore_and_record(batch):
        (tmp_path / str(os.getpid())).touch()
        return distributed._explore_batch(batch)

    monkeypatch.setattr(distributed, "_explore_batch", explore_and_record)
    assert count_distributed_solves(range(3))
    assert {int(path.name) for path in tmp_path.iterdir()} - {os.getpid()}


@pytest.mark.libraries
def test_subtrees_run_on_dask_cluster(distribute_at_once):
    from distributed import Client, LocalCluster, get_task_stream

    cluster_options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **cluster_options) as cluster, Client(cluster):
        with joblib.parallel_config(backend="dask"), get_task_stream() as tasks:
            assert count_distributed_solves(range(3))
        assert tasks.data


def test_interrupted_round_keeps_true_bound(distribute_at_once, monkeypatch):
    def map_then_interrupt(*arguments):
        yield next(map_batches(*arguments))
        raise KeyboardInterrupt

    map_batches, interrupted_count = distributed._map_batches, 0
    monkeypatch.setattr(distributed, "_map_batches", map_then_interrupt)
    for task, expected in map(generate_task, range(12)):
        with joblib.parallel_config(backend="sequential"):
            state = registry.solve(task, "search", Settings(jobs=2))
        assert state.log_bound >= expected - 1e-9
        interrupted_count += state.interrupted
    assert interrupted_count


def test_rejects_invalid_jobs(figure1):
    with pytest.raises(spnopt.SpnoptError, match="jobs"):
        spnopt.Problem(figure1).solve(jobs=0)
