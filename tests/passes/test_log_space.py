"""The log-space program and the piecewise-linear bounds on its log-sum-exps."""

import random

import numpy as np
import pytest

from spnopt.passes.diagrams import to_diagrams
from spnopt.passes.log_space import LogSumExp, to_log_program
from spnopt.passes.piecewise_linear import MAX_PIECES, SLOPE_SCALE, LinearisedProgram
from tests.solving.ortools.cases import generate_task

PROGRAM = to_log_program(to_diagrams(generate_task(0, include_edge_cases=False).circuit))


def compute_signed_errors(pieces, differences):
    values = np.outer(differences, pieces.slopes) / SLOPE_SCALE + pieces.intercepts
    return values.max(axis=1) - np.logaddexp(differences, 0)


@pytest.mark.parametrize("is_upper_bound", [True, False])
@pytest.mark.parametrize("piece_count", [2, 3, 8, 9, 11, 32, MAX_PIECES])
def test_pieces_bound_softplus_within_their_error(piece_count, is_upper_bound):
    linearised = LinearisedProgram(PROGRAM, is_upper_bound, piece_count)
    for i, step in enumerate(PROGRAM.steps):
        if isinstance(step, LogSumExp):
            pieces = linearised.get_pieces(i, step)
            differences = np.linspace(*linearised.get_difference_range(step), 500)
            errors = compute_signed_errors(pieces, differences) * (1 if is_upper_bound else -1)
            assert errors.min() > -1e-12 and errors.max() <= pieces.error + 1e-12
            assert pieces.error < 4 / piece_count**2


@pytest.mark.parametrize("piece_count", [2, 5, 12])
def test_extra_knots_are_tight_and_never_increase_the_error(piece_count):
    rng = random.Random(piece_count)
    i, step = next((i, s) for i, s in enumerate(PROGRAM.steps) if isinstance(s, LogSumExp))
    unrefined = LinearisedProgram(PROGRAM, True, piece_count)
    for outliers in ([], [-900.0, 55.0]):
        d = rng.uniform(*unrefined.get_difference_range(step))
        refined = LinearisedProgram(PROGRAM, True, piece_count, {i: [d, d + 1e-15, *outliers]})
        pieces = refined.get_pieces(i, step)
        errors = compute_signed_errors(
            pieces, np.linspace(*unrefined.get_difference_range(step), 500)
        )
        assert errors.min() > -1e-12 and errors.max() <= unrefined.get_pieces(i, step).error + 1e-12
        assert outliers or compute_signed_errors(pieces, [d])[0] < pieces.error / 20


def test_size_is_linear_in_the_circuit():
    for seed in range(10):
        circuit = generate_task(seed, variable_count=7).circuit
        assert len(to_log_program(to_diagrams(circuit)).steps) <= circuit.net.edges
