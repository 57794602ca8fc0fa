"""Random constrained chains, with every assignment's value and feasibility by enumeration."""

import itertools
from typing import NamedTuple

import numpy as np

import spnopt


class ChainCase(NamedTuple):
    problem: spnopt.Problem
    log_values: np.ndarray  # of the feasible assignments, descending


def build_word_automaton(names, word, value_count):
    """Return the constraint that the variables in `names` contain `word`."""
    loops = [(state, k, state) for state in (0, len(word)) for k in range(value_count)]
    steps = [(state, k, state + 1) for state, k in enumerate(word)]
    return spnopt.automaton(names, 0, [len(word)], loops + steps)


def generate_chain(rng, length, value_count, max_log_weight):
    """Return a chain nested from either end, with zeros, ties and maybe an independent variable."""
    builder = spnopt.CircuitBuilder({f"x{t}": value_count for t in range(length)})
    zero_rate, is_tied = rng.choice([0, 0, 0.3, 0.7]), rng.random() < 0.1

    def draw_weights(count):
        weights = np.exp(-max_log_weight * rng.random(count) * (not is_tied))
        weights[(rng.random(count) < zero_rate) & (np.arange(count) != rng.integers(count))] = 0
        return weights

    def add_leaf(t):
        return builder.categorical(f"x{t}", draw_weights(value_count))

    def add_sum(children):
        return builder.sum(children, draw_weights(len(children)))

    steps = list(range(length))[:: rng.choice([1, -1])]
    factors = [add_leaf(steps.pop(rng.integers(length)))] if rng.random() < 0.25 else []
    states = []
    for t in steps:
        if states and rng.random() < 0.2:  # a second emission of the same hidden state
            states = [builder.product([add_leaf(t), state]) for state in states]
        else:
            tails = [[add_sum(states)] if states else [] for _ in range(rng.integers(2, 6))]
            states = [builder.product([add_leaf(t), *tail]) for tail in tails]
    return builder.build(builder.product([add_sum(states), *factors]))


def generate_case(seed, max_log_weight=4.0, allow_any_order=False):
    """With `allow_any_order`, an automaton may read its variables shuffled and repeated."""
    rng = np.random.default_rng(seed)
    value_count = int(rng.integers(2, 5))
    length = int(rng.integers(4, {2: 13, 3: 9, 4: 7}[value_count]))
    circuit = generate_chain(rng, length, value_count, max_log_weight)
    is_queried = rng.random(length) < rng.choice([0.7, 1, 1])
    is_queried[rng.choice(length, 3, replace=False)] = True
    names, evidence = [f"x{t}" for t in np.flatnonzero(is_queried)], {}
    for t in np.flatnonzero(~is_queried & (rng.random(length) < 0.5)):
        marginal = circuit.marginals(evidence)[f"x{t}"]
        evidence[f"x{t}"] = max(marginal, key=marginal.get)
    problem = spnopt.Problem(circuit, names, evidence)

    rows = np.array(list(itertools.product(range(value_count), repeat=len(names))))
    is_feasible = np.ones(len(rows), bool)
    for _ in range(rng.integers(0, 4)):
        is_feasible &= _add_automaton(rng, problem, names, rows, allow_any_order)
    for index in range(rng.choice([0, 0, 1, 2, 3])):
        is_feasible &= _add_row(rng, problem, names, rows, f"h{index}")
    observed = [evidence | dict(zip(names, row, strict=True)) for row in rows[is_feasible].tolist()]
    log_values = circuit.log_probabilities(observed)
    return ChainCase(problem, np.sort(log_values[log_values > -np.inf])[::-1])


def _add_automaton(rng, problem, names, rows, allow_any_order):
    read = np.flatnonzero(rng.random(len(names)) < rng.choice([0.6, 1]))[:: rng.choice([1, -1])]
    if not len(read) or (allow_any_order and rng.random() < 0.5):
        read = rng.integers(len(names), size=4 if allow_any_order else 1)
    state_count = rng.integers(2, 6)
    table = rng.integers(state_count, size=(state_count, rows.max() + 1))
    states = np.zeros(len(rows), int)
    for v in read:
        states = table[states, rows[:, v]]
    accepting = rng.choice(states, 2).tolist()
    transitions = [(q, k, int(target)) for (q, k), target in np.ndenumerate(table)]
    problem.add(spnopt.automaton([names[v] for v in read], 0, accepting, transitions))
    return np.isin(states, accepting)


def _add_row(rng, problem, names, rows, helper_name):
    shape, limit = (len(names), rows.max() + 1), rng.choice([1, 3, 1000])
    weights = rng.integers(-limit, limit + 1, shape) * (rng.random(shape) < rng.choice([0.3, 1]))
    activities = weights[np.arange(len(names)), rows].sum(axis=1)
    terms = [int(w) * spnopt.indicator(names[v], k) for (v, k), w in np.ndenumerate(weights)]
    total, target = spnopt.total(terms), int(rng.choice(activities))
    match rng.integers(5):
        case 0:
            problem.add(total == target)
            return activities == target
        case 1:
            problem.add(total == target + 3 * problem.int_var(helper_name, -2, 5))
            return np.isin(activities, target + 3 * np.arange(-2, 6))
        case 2:
            problem.add((total < target) | (spnopt.indicator(names[0], 0) == 1))
            return (activities < target) | (rows[:, 0] == 0)
        case 3:
            problem.add(total >= target)
            return activities >= target
    problem.add(total <= target)
    return activities <= target
