"""Model files, read and solved by SciPy's HiGHS, which is independent of OR-Tools."""

import math
import re

import numpy as np
import pytest
from ortools.math_opt.python import mathopt
from ortools.sat import cp_model_pb2
from ortools.sat.python import cp_model
from scipy.optimize._highspy._core import HighsStatus, _Highs

import spnopt
from spnopt.circuit import Variable, Variables
from spnopt.constraints.linear import Helper, LinearConstraints
from spnopt.errors import FormatError
from spnopt.export.model import compile_model
from spnopt.passes.encoding.columns import build_column_names
from spnopt.passes.options import CompileOptions
from spnopt.solving.task import Task
from tests import oracle
from tests.solving.ortools.cases import build_factorised_circuit, generate_task, solve_model


def read_model(path):
    highs = _Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0.0)
    assert highs.readModel(str(path)) == HighsStatus.kOk
    return highs, list(highs.getLp().col_names_)


@pytest.mark.parametrize("lowering", ["auto", "mccormick", "log-space"])
@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("seed", range(6))
def test_external_solver_finds_optimum_with_added_constraint(seed, suffix, lowering, tmp_path):
    task = generate_task(seed, 4, helper_count=seed % 3, include_edge_cases=False)
    path = tmp_path / f"model{suffix}"
    compile_model(task, CompileOptions(lowering=lowering)).write(path)
    highs, names = read_model(path)
    columns = np.array([names.index("x0_1"), names.index("x1_0")], np.int32)
    highs.addRow(1, 1, 2, columns, np.ones(2))
    highs.run()

    def is_allowed(x):
        return (x["x0"] == 1) + (x["x1"] == 0) == 1 and oracle.is_satisfiable(task.constraints, x)

    ranked = oracle.rank_assignments(
        task.circuit, task.circuit.variables.names, is_allowed=is_allowed
    )
    assert highs.getSolution().value_valid == bool(ranked)
    if ranked:
        values = dict(zip(names, highs.getSolution().col_value, strict=True))
        assert all(values[f"{name}_{value}"] > 0.5 for name, value in ranked[0][1].items())
        log_scale = float(re.search(r"log-probability = (\S+)", path.read_text())[1])
        value = highs.getObjectiveValue()
        log_value, tolerance = (math.log(value), 1e-4) if lowering == "mccormick" else (value, 0.02)
        assert log_scale + log_value == pytest.approx(ranked[0][0], abs=tolerance)


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
def test_coefficients_round_trip_exactly(suffix, tmp_path):
    task = generate_task(1, include_edge_cases=False)
    model = compile_model(task, CompileOptions(lowering="mccormick"))
    model.write(tmp_path / f"model{suffix}")
    written = set(read_model(tmp_path / f"model{suffix}")[0].getLp().a_matrix_.value_)
    matrix = model.to_mathopt().model.export_model().linear_constraint_matrix
    assert written == set(matrix.coefficients)


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("lowering", ["flow", "mccormick", "log-space"])
def test_file_has_the_models_rows_under_their_names(lowering, suffix, tmp_path):
    model = compile_model(generate_task(3, helper_count=1), CompileOptions(lowering=lowering))
    model.write(tmp_path / f"model{suffix}")
    highs, columns = read_model(tmp_path / f"model{suffix}")
    names = list(highs.getLp().row_names_)
    assert sum(not name.endswith("_low") for name in names) == len(model.rows)
    for index, name in enumerate(names):
        _, indices, values = highs.getRowEntries(index)
        terms = sorted(
            (value, columns[c]) for c, value in zip(indices, values, strict=True) if value
        )
        assert terms == sorted(model.rows.get_terms(model.rows.get_index(name)))


def test_optimum_far_below_the_unconstrained_one_is_kept(tmp_path):
    circuit = build_factorised_circuit([[1, 10.0 ** (-40 - k)] for k in range(6)])
    spnopt.Problem(circuit).compile().write(tmp_path / "model.mps")
    highs, names = read_model(tmp_path / "model.mps")
    columns = np.array([names.index(f"x{k}_1") for k in range(6)], np.int32)
    highs.addRow(3, 6, 6, columns, np.ones(6))
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(-123 * math.log(10))


def test_scip_finds_the_optimum_where_mccormick_rows_mislead_it(corpus):
    circuit = spnopt.load(corpus / "faults" / "scip_wrong.spn")
    mip = spnopt.Problem(circuit).compile().to_mathopt()
    result = mathopt.solve(mip.model, mathopt.SolverType.GSCIP)
    assert mip.decode(result).log_probability == pytest.approx(-2.2388, abs=1e-4)


@pytest.mark.parametrize("name", ["m.pb", "m.pb.txt", "M.PB"])
def test_cp_sat_file_header_converts_objective(name, figure1, tmp_path):
    spnopt.Problem(figure1).compile().write(tmp_path / name)
    data, model = (tmp_path / name).read_bytes(), cp_model.CpModel()
    text = (
        data.decode() if name.endswith("txt") else str(cp_model_pb2.CpModelProto.FromString(data))
    )
    assert model.proto.parse_text_format(text)
    log_scale, denominator = re.search(r"= (\S+) \+ objective / (\S+)", model.name).groups()
    solver = solve_model(model)
    probability = math.exp(float(log_scale) + solver.objective_value / float(denominator))
    assert probability == pytest.approx(0.4)
    assert model.proto.variables[1].name == "A_1" and solver.response_proto.solution[1] == 1


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
def test_arbitrary_labels_give_distinct_portable_column_names(suffix, tmp_path):
    names = ["a b", "a_b", "2nd", "infection", "e1", "größe", "天", "地", "x\nEnd", "_m1"]
    names.append("y" * 400)
    labels = (-1, 1, 0.5, "<= 3", '"', "\\")
    builder = spnopt.CircuitBuilder([Variable(name, labels) for name in names])
    builder.product([builder.categorical(name, [1, 2, 3, 4, 6, 5]) for name in names])
    circuit = builder.build().condition({})
    helpers = tuple(Helper(name, -3, -1) for name in ("end", "free", "ST", "a_b_1", "RHS", None))
    empty = LinearConstraints.create_empty(circuit.variables)
    constraints = LinearConstraints(
        empty.start, *[empty.column] * 4, circuit.variables, helpers, empty.column
    )
    compile_model(Task(circuit, constraints), CompileOptions()).write(tmp_path / f"model{suffix}")
    highs, columns = read_model(tmp_path / f"model{suffix}")
    column_names = build_column_names(constraints)
    assert len(set(column_names)) == len(column_names) and set(column_names) <= set(columns)
    assert column_names[6:8] == ["a_b_m1__2", "a_b_1"]
    highs.run()
    values = dict(zip(columns, highs.getSolution().col_value, strict=True))
    assert all(values[name] > 0.5 for name in column_names[4 : circuit.variables.slot_count : 6])
    assert all(-3 <= values[name] <= -1 for name in column_names[circuit.variables.slot_count :])
    assert max(map(len, (tmp_path / f"model{suffix}").read_text("ascii").splitlines())) < 510


def test_portable_names_are_unchanged():
    constraints = LinearConstraints.create_empty(
        Variables([Variable("x1"), Variable("sky", ("sun", -2))])
    )
    assert build_column_names(constraints) == ["x1_0", "x1_1", "sky_sun", "sky_m2"]


@pytest.mark.parametrize("name", ["model.txt", "missing/model.lp", "missing/model.pb"])
def test_invalid_path_creates_no_file(name, figure1, tmp_path):
    with pytest.raises(FormatError, match="model"):
        spnopt.Problem(figure1).compile().write(tmp_path / name)
    assert not list(tmp_path.iterdir())
