"""Generators of small tables with known structure, and a reference entropy."""

import math
from collections import Counter
from pathlib import Path

import numpy as np

from spnopt.learning.data_matrix import DataMatrix
from spnopt.learning.scoring import FamilyScorer

BREAKDOWNS = Path(__file__).parents[2] / "examples" / "breakdowns.csv"


def generate_table(seed, column_count, row_count=300, max_size=3):
    """Return a table in which each column is a noisy function of up to three earlier ones."""
    rng = np.random.default_rng(seed)
    table = np.zeros((row_count, column_count), np.int16)
    for v in range(column_count):
        size = rng.integers(2, max_size + 1)
        context = table[:, rng.permutation(v)[:3]] @ max_size ** np.arange(min(v, 3))
        signal = rng.integers(size, size=max_size**3)[context]
        is_signal = rng.random(row_count) < 0.7
        table[:, v] = np.where(is_signal, signal, rng.integers(size, size=row_count))
    return table


def create_scorer(table):
    return FamilyScorer(DataMatrix(table, table.max(axis=0).astype(np.int64) + 1))


def compute_entropy(table, columns):
    counts = Counter(map(tuple, table[:, list(columns)].tolist()))
    return -sum(n / len(table) * math.log(n / len(table)) for n in counts.values())
