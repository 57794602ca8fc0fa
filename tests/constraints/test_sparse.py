"""Seeded property tests of the sparse rows, against dense matrices and enumeration."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from spnopt.circuit import Variable, Variables
from spnopt.constraints.linear import INFINITY, Helper, LinearConstraints
from spnopt.constraints.sparse import SparseRows, SparseRowsBuilder

SEEDS = range(100)
COLUMN_COUNT = 7


def generate_dense(rng, column_count=COLUMN_COUNT, dtype=np.int64):
    """Return a matrix with its lower and upper bounds. It may have no rows, or empty rows."""
    shape = rng.integers(6), column_count
    matrix = rng.integers(-4, 5, shape) * (rng.random(shape) < rng.choice([0, 0.3, 0.6, 1]))
    lower = rng.integers(-8, 3, len(matrix))
    arrays = matrix, lower, lower + rng.integers(12, size=len(matrix))
    return arrays if dtype is np.int64 else tuple(array / 4 for array in arrays)


def to_sparse(matrix, lower, upper, row_type=SparseRows, **fields):
    """Convert a dense matrix without calling the code under test."""
    row, column = np.nonzero(matrix)
    start = np.searchsorted(row, np.arange(len(matrix) + 1))
    return row_type(start, column, matrix[row, column], lower, upper, **fields)


def assert_rows_equal(rows, matrix, lower, upper):
    expected = to_sparse(matrix, lower, upper)
    for field in ("start", "column", "coefficient", "lower", "upper"):
        actual_array, expected_array = getattr(rows, field), getattr(expected, field)
        np.testing.assert_array_equal(actual_array, expected_array, field, strict=True)


def generate_constraints(rng):
    """Return the dense matrix and the constraints. Some bounds are infinite."""
    variables = Variables(Variable(f"x{v}", range(rng.integers(1, 4))) for v in range(3))
    ranges = np.sort(rng.integers(-2, 3, (rng.integers(3), 2))).tolist()
    helpers = tuple(Helper(f"h{k}", *bounds) for k, bounds in enumerate(ranges))
    matrix, lower, upper = generate_dense(rng, variables.slot_count + len(helpers))
    lower[rng.random(len(lower)) < 0.3] = -INFINITY
    upper[rng.random(len(upper)) < 0.3] = INFINITY
    fields = {"variables": variables, "helpers": helpers, "origin": rng.permutation(len(matrix))}
    return matrix, to_sparse(matrix, lower, upper, LinearConstraints, **fields)


def list_helper_ranges(constraints):
    return [range(helper.lower, helper.upper + 1) for helper in constraints.helpers]


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_from_triplets_sorts_entries_by_row_and_column(dtype):
    for rng in map(np.random.default_rng, SEEDS):
        matrix, lower, upper = generate_dense(rng, dtype=dtype)
        row, column = rng.permutation(np.argwhere(matrix)).T
        rows = SparseRows.from_triplets(row, column, matrix[row, column], lower, upper)
        assert_rows_equal(rows, matrix, lower, upper)
        assert rows.entry_row.tolist() == sorted(row)


def test_select_rows_matches_dense_indexing():
    for rng in map(np.random.default_rng, SEEDS):
        matrix, constraints = generate_constraints(rng)
        indices = rng.permutation(np.arange(len(matrix)).repeat(rng.integers(3, size=len(matrix))))
        expected = matrix[indices], constraints.lower[indices], constraints.upper[indices]
        selected = constraints.select_rows(indices)
        assert_rows_equal(selected, *expected)
        assert selected.origin.tolist() == constraints.origin[indices].tolist()


def test_substitute_columns_moves_offsets_into_bounds():
    for rng in map(np.random.default_rng, SEEDS):
        matrix, lower, upper = generate_dense(rng)
        offset, is_kept = rng.integers(-3, 4, COLUMN_COUNT), rng.random(COLUMN_COUNT) < rng.random()
        new_column = np.full(COLUMN_COUNT, -1)
        new_column[is_kept] = np.arange(is_kept.sum())
        rows = to_sparse(matrix, lower, upper).substitute_columns(offset, new_column)
        shift = matrix @ offset
        assert_rows_equal(rows, matrix[:, is_kept], lower - shift, upper - shift)


def test_substitute_columns_permutes_columns():
    for rng in map(np.random.default_rng, SEEDS):
        matrix, lower, upper = generate_dense(rng)
        new_column, values = rng.permutation(COLUMN_COUNT), rng.integers(-9, 10, COLUMN_COUNT)
        rows = to_sparse(matrix, lower, upper).substitute_columns(0 * values, new_column)
        assert rows.compute_activities(values).tolist() == (matrix @ values[new_column]).tolist()


def test_activities_are_exact_when_prefix_sums_overflow():
    matrix, bounds = np.full((40, 1), INFINITY - 1), np.zeros(40, np.int64)
    activities = to_sparse(matrix, bounds, bounds).compute_activities(np.ones(1, np.int64))
    assert activities.tolist() == [INFINITY - 1] * 40


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_builder_appends_and_truncates_rows(dtype):
    for rng in map(np.random.default_rng, SEEDS):
        builder = SparseRowsBuilder()
        expected = [np.zeros(shape, dtype) for shape in ((0, COLUMN_COUNT), 0, 0)]
        for _ in range(4):
            block = generate_dense(rng, dtype=dtype)
            if rng.random() < 0.7:
                builder.add_rows(to_sparse(*block))
            else:
                for row in to_sparse(*block).iter_rows():
                    builder.add_row(*row)
            expected = [np.concatenate(pair) for pair in zip(expected, block, strict=True)]
            assert_rows_equal(builder.build(SparseRows, dtype), *expected)
            row_count = rng.integers(len(expected[0]) + 1)
            builder.truncate(row_count)
            expected = [array[:row_count] for array in expected]
            assert_rows_equal(builder.build(SparseRows, dtype), *expected)


def test_fix_variables_preserves_feasibility_of_every_point():
    outcomes = set()
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        matrix, constraints = generate_constraints(rng)
        variables, is_free = constraints.variables, rng.random(3) < 0.5
        positions = np.where(is_free, -1, rng.integers(variables.sizes))
        free = Variables(itertools.compress(variables, is_free))
        fixed = constraints.fix_variables(positions, is_free, free)
        assert fixed.variables is free and fixed.helpers == constraints.helpers
        assert fixed.origin.tolist() == constraints.origin.tolist()
        assert np.array_equal(fixed.lower == -INFINITY, constraints.lower == -INFINITY)
        assert np.array_equal(fixed.upper == INFINITY, constraints.upper == INFINITY)
        for point in itertools.product(*map(range, free.sizes), *list_helper_ranges(constraints)):
            positions[is_free] = point[: len(free)]
            indicators = np.isin(np.arange(variables.slot_count), variables.start[:-1] + positions)
            activity = matrix @ np.array([*indicators, *point[len(free) :]], np.int64)
            expected = all((constraints.lower <= activity) & (activity <= constraints.upper))
            assert fixed.is_satisfied(np.array(point, np.int64)) == expected, (seed, point)
            outcomes.add(expected)
    assert outcomes == {False, True}


def test_fix_variables_clamps_shifted_bounds_to_infinity():
    variables, large = Variables([Variable("x")]), INFINITY - 1
    matrix, bounds = np.array([[0, large], [0, -large]]), np.array([-large, large])
    fields = {"variables": variables, "helpers": (), "origin": np.arange(2)}
    constraints = to_sparse(matrix, bounds, bounds, LinearConstraints, **fields)
    fixed = constraints.fix_variables(np.array([1]), np.array([False]), Variables([]))
    assert fixed.lower.tolist() == fixed.upper.tolist() == [-INFINITY, INFINITY]
    assert not fixed.is_satisfied(np.zeros(0, np.int64))


def test_find_violated_origin_matches_enumeration_of_column_bounds():
    outcomes = set()
    for seed in SEEDS:
        matrix, constraints = generate_constraints(np.random.default_rng(seed))
        constraints = replace(constraints, origin=constraints.origin + 10)  # not the row indices
        domains = [(0, 1)] * constraints.variables.slot_count + list_helper_ranges(constraints)
        activities = np.array(list(itertools.product(*domains))) @ matrix.T
        is_violated = (activities > constraints.upper).all(0)
        is_violated |= (activities < constraints.lower).all(0)
        expected = next(iter(constraints.origin[is_violated]), None)
        assert constraints.find_violated_origin() == expected, seed
        outcomes.add(expected is None)
    assert outcomes == {False, True}
