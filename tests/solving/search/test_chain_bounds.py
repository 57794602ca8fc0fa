"""The chain solver's bounds and pruning, without an incumbent that could hide an error."""

import math

import numpy as np
import pytest

import spnopt
from spnopt.solving.search.chains import beam, layout, pruning, state_space, suffix_bounds
from spnopt.solving.search.chains.matrices import build_chain
from spnopt.solving.search.chains.multipliers import tune_multipliers
from tests.solving.search import networks
from tests.solving.search.chain_cases import build_word_automaton, generate_case


def run_generator(generator):
    try:
        while True:
            next(generator)
    except StopIteration as stop:
        return stop.value


def prepare_chain(problem):
    """Return the chain, the state space, and the suffix bounds without multipliers."""
    task = problem.to_task()
    chain_layout = layout.find_chain_layout(task.circuit)
    order = layout.order_variables(chain_layout.height, task.constraints.automata)
    chain = run_generator(build_chain(task.circuit, chain_layout, order))
    space = run_generator(state_space.build_state_space(chain, task.constraints))
    multipliers = np.zeros(space.rows.row_count)
    return (
        chain,
        space,
        run_generator(suffix_bounds.compute_suffix_bounds(chain, space, multipliers)),
    )


def check_optimum_is_kept(chain, space, bounds, optimum):
    optimum -= chain.log_scale
    assert bounds.root_log_bound >= optimum - 1e-9
    search = beam.BeamPass(chain, space, [bounds], 5000, optimum - 1e-6, log_error=1e-8)
    log_values, _ = run_generator(search.run())
    assert log_values.max(initial=-math.inf) >= optimum - 2e-8


@pytest.mark.parametrize("max_log_weight", [4, 700])
def test_tuned_and_tightened_bounds_keep_the_optimum(max_log_weight, monkeypatch):
    monkeypatch.setattr(state_space, "_MAX_ROW_COST", 0)
    monkeypatch.setattr(beam, "_MIN_PRUNED_COUNT", 0)
    monkeypatch.setattr(suffix_bounds, "_BEAM_WIDTH", 1)
    tuned_count = tightened_count = 0
    for seed in range(60):
        case = generate_case(seed, max_log_weight)
        if not len(case.log_values):
            continue
        chain, space, plain = prepare_chain(case.problem)
        check_optimum_is_kept(chain, space, plain, case.log_values[0])
        bounds = run_generator(tune_multipliers(chain, space, plain))
        check_optimum_is_kept(chain, space, bounds, case.log_values[0])
        tuned_bound = bounds.root_log_bound
        tuned_count += tuned_bound < plain.root_log_bound - 1e-3
        run_generator(suffix_bounds.tighten_suffix_bounds(chain, space.graphs[0], bounds, 3))
        check_optimum_is_kept(chain, space, bounds, case.log_values[0])
        tightened_count += bounds.root_log_bound < tuned_bound - 1e-6
    assert tuned_count > 3 and (tightened_count > 10 or max_log_weight > 4)


def test_interpolation_removes_prefixes_but_not_the_best():
    _, space, _ = prepare_chain(generate_case(0).problem)
    space = state_space.StateSpace([[]], space.rows.select(slice(0)))
    rng, zeros, removed_count = np.random.default_rng(0), np.zeros(20, np.int64), 0
    for _ in range(300):
        suffixes, vectors = rng.random((6, 4)) ** 3, rng.random((20, 4))
        weights, log_scales = suffixes.max(axis=0), rng.random(20) / 4
        log_values = np.log(vectors @ suffixes.T).max(axis=1) + log_scales
        log_bounds, cutoff = np.log(vectors @ weights) + log_scales, log_values.max() - 1e-9
        bounds = suffix_bounds.SuffixBounds([0, weights[None]], [0, np.zeros(1)], *[zeros[:0]] * 3)
        prefixes = pruning.Prefixes(
            vectors, log_scales, zeros[:, None], log_bounds, zeros, np.arange(20), zeros
        ).select(log_bounds > cutoff)
        kept = run_generator(pruning.prune_by_interpolation(prefixes, space, bounds, 0, cutoff, 0))
        assert log_values.argmax() in kept.parents
        removed_count += len(prefixes.parents) - len(kept.parents)
    assert removed_count > 200


def test_hidden_state_below_floating_point_range_is_not_lost():
    names = [f"x{t}" for t in range(9)]
    builder = spnopt.CircuitBuilder(dict.fromkeys(names, 2))
    components = [
        builder.product([builder.categorical(name, weights) for name in names])
        for weights in ([1, 0], [1e-60, 1])
    ]
    problem = spnopt.Problem(builder.build(builder.sum(components, [1, 1])))
    problem.add(build_word_automaton(names, [0] * 8 + [1], 2))
    check_optimum_is_kept(*prepare_chain(problem), optimum=8 * math.log(1e-60) - math.log(2))


def test_tightened_bounds_cover_every_suffix(monkeypatch):
    monkeypatch.setattr(suffix_bounds, "_BEAM_WIDTH", 1)
    for seed in range(20):
        circuit = networks.build_hidden_chain(6, 4, seed, value_count=3, self_transition_weight=0.5)
        chain, space, bounds = prepare_chain(spnopt.Problem(circuit))
        run_generator(suffix_bounds.tighten_suffix_bounds(chain, space.graphs[0], bounds, 4))
        suffixes = chain.transitions[-1].T
        for step in reversed(range(6)):
            emission = chain.emissions[step] * np.exp(chain.log_scales[step])[:, None]
            suffixes = (suffixes[:, None] * emission).reshape(-1, emission.shape[1])
            if chain.transitions[step] is not None:
                suffixes = suffixes @ chain.transitions[step].T
            bound = bounds.vectors[step][0] * np.exp(bounds.log_scales[step][0])
            assert (suffixes <= bound * (1 + 1e-12)).all()
