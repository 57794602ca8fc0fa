"""Circuits that are too large to enumerate, with optima from independent algorithms."""

import itertools

import numpy as np

from spnopt import CircuitBuilder


def build_hidden_chain(length, state_count, seed, value_count=2, self_transition_weight=2.0):
    """Return the circuit of a random hidden Markov chain."""
    rng = np.random.default_rng(seed)
    initial = rng.dirichlet(np.ones(state_count))
    transitions = rng.dirichlet(
        np.ones(state_count), (length, state_count)
    ) + self_transition_weight * np.eye(state_count)
    emissions = rng.dirichlet(np.full(value_count, 3.0), (length, state_count))
    builder = CircuitBuilder({f"x{t}": value_count for t in range(length)})
    next_states = []
    for t in reversed(range(length)):
        suffixes = [
            [builder.sum(next_states, row)] if next_states else [] for row in transitions[t]
        ]
        leaves = [builder.categorical(f"x{t}", row) for row in emissions[t]]
        next_states = [
            builder.product([leaf, *suffix]) for leaf, suffix in zip(leaves, suffixes, strict=True)
        ]
    return builder.build(builder.sum(next_states, initial))


def build_markov_chain(length, seed):
    """Return a deterministic circuit, and its optimum by the Viterbi recurrence."""
    transitions = np.random.default_rng(seed).dirichlet(np.full(2, 20.0), (length, 2))
    builder = CircuitBuilder({f"x{t}": 2 for t in range(length)})
    suffixes, optimum = [[], []], np.zeros(2)
    for t in reversed(range(length)):
        children = [
            builder.product([builder.indicator(f"x{t}", k), *suffixes[k]]) for k in range(2)
        ]
        suffixes = [[builder.sum(children, row)] for row in transitions[t]]
        optimum = (np.log(transitions[t]) + optimum).max(axis=1)
    return builder.build(suffixes[0][0]), optimum[0]


def build_mixture_product(block_count, width, component_count, seed):
    """Return a product of independent mixtures, and its optimum by enumerating each."""
    rng = np.random.default_rng(seed)
    builder = CircuitBuilder({f"x{v}": 2 for v in range(block_count * width)})
    assignments = np.array(list(itertools.product(range(2), repeat=width)))
    factors, optimum = [], 0.0
    for block in range(block_count):
        weights = rng.dirichlet(np.full(component_count, 20.0))
        leaves = rng.dirichlet(np.full(2, 6.0), (component_count, width))
        children = [
            builder.product(
                [builder.categorical(f"x{block * width + v}", p) for v, p in enumerate(component)]
            )
            for component in leaves
        ]
        factors.append(builder.sum(children, weights))
        optimum += np.log((weights @ leaves[:, np.arange(width), assignments].prod(axis=2)).max())
    return builder.build(builder.product(factors)), optimum
