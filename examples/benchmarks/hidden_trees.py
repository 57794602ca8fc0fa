"""Random hidden trees, the dense circuits that PyJuice trains, in memory and as .spn files."""

from pathlib import Path

import numpy as np

import spnopt
from spnopt.formats.model_importer import ModelImporter


def build_hidden_tree(variable_count: int, state_count: int) -> spnopt.Circuit:
    """Pass whole layers to the builder that `from_model` uses. Variable v's parent is v // 2."""
    rng, importer, messages = np.random.default_rng(0), ModelImporter(), {}
    for v in range(variable_count, 0, -1):
        leaves = importer.add_categoricals(v - 1, rng.normal(0, 2, (state_count, 2)))
        children = [messages.pop(child) for child in (2 * v, 2 * v + 1) if child in messages]
        states = importer.add_products(np.stack([leaves, *children], axis=-1))
        log_weights = rng.normal(0, 2, (state_count if v > 1 else 1, state_count))
        messages[v] = importer.add_sums(states, log_weights)
    return importer.build_circuit(messages[1])


def write_hidden_tree(path: Path, variable_count: int, state_count: int) -> None:
    build_hidden_tree(variable_count, state_count).save(path)
