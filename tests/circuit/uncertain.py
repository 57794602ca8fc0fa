"""Random evidence of every kind, and its joint distribution by enumeration."""

import math
import random
from collections import defaultdict

from tests import oracle


def generate_evidence(seed, circuit):
    """Return evidence of nonzero probability. x0 has likelihoods and x1 a set; x2 is unobserved."""
    rng = random.Random(seed)
    _, anchor = rng.choice(oracle.rank_assignments(circuit, circuit.variables.names)[:20])
    evidence = {}
    for v, variable in enumerate(circuit.variables):
        kind = ["likelihoods", "set", None][v] if v < 3 else rng.choice(["likelihoods", "label"])
        label = anchor[variable.name]
        labels = [x for x in variable.values if x == label or rng.random() < 0.7]
        if kind == "label":
            evidence[variable.name] = label
        elif kind == "set":
            evidence[variable.name] = rng.choice([set, frozenset, list, tuple])(labels)
        elif kind == "likelihoods":
            scale = rng.choice([1, 1, 1e-30, 1e6])
            likelihoods = {x: scale * rng.choice([0, 0.02, 0.3, 1, 2.5]) for x in labels}
            evidence[variable.name] = likelihoods | {label: scale * rng.uniform(0.1, 0.9)}
    return evidence


def get_likelihood(observation, value):
    if isinstance(observation, dict):
        return observation.get(value, 0)
    return value == observation if isinstance(observation, int) else value in observation


def enumerate_joint(circuit, query, evidence):
    """Return ln P(x, evidence) by the tuple x of the query's values, where it is finite."""
    terms = defaultdict(list)
    for log_probability, x in oracle.rank_assignments(circuit, circuit.variables.names):
        factors = [get_likelihood(observation, x[name]) for name, observation in evidence.items()]
        if all(factors):
            log_weight = log_probability + sum(map(math.log, factors))
            terms[tuple(x[name] for name in query)].append(log_weight)
    return {key: sum_logs(log_weights) for key, log_weights in terms.items()}


def sum_logs(log_values):
    maximum = max(log_values)
    return maximum + math.log(sum(math.exp(x - maximum) for x in log_values))
