"""No public attribute can be assigned or modified in place, on any object that a user can reach."""

import copy
import json
import math
import pickle
from collections import deque
from collections.abc import Mapping, Sequence
from enum import Enum
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from ortools.sat.python import cp_model

import padd
import spnopt
from spnopt.errors import SpnoptError

EXAMPLES = Path(__file__).parents[2] / "examples"
RULES = [
    "int n in 0..2",
    "battery + starter + n <= 2",
    "battery -> not starter",
    "all_different(battery, starter)",
    "(battery, starter) in {(0, 1), (1, 0)}",
]


@pytest.fixture
def problem():
    circuit = spnopt.load(EXAMPLES / "breakdowns.bif")
    problem = spnopt.Problem(circuit, ["battery", "starter", "lights"], {"cranking": "slow"})
    problem.add(RULES)
    return problem


def is_project_object(value):
    return type(value).__module__.startswith(("spnopt", "padd")) and not isinstance(value, Enum)


def is_mutable(value):
    if isinstance(value, np.ndarray):
        return value.flags.writeable
    if isinstance(value, nx.Graph):
        return not nx.is_frozen(value)
    return type(value) in (dict, list, set)


def find_mutable_attributes(roots):
    """Return the writable paths, and the classes visited. A fresh copy is not shared state."""
    faults, visited = [], {}
    queue = deque(roots.items())
    while queue:
        path, value = queue.popleft()
        if id(value) in visited or isinstance(value, str) or path.count(".simplified") > 1:
            continue
        visited[id(value)] = value
        if is_mutable(value):
            faults.append(path)
        if isinstance(value, Mapping):
            queue += [(f"{path}[{key!r}]", value[key]) for key in list(value)[:8]]
        elif isinstance(value, Sequence):
            queue += [(f"{path}[{index}]", item) for index, item in enumerate(value[:8])]
        for name in (
            [name for name in dir(value) if name[0] != "_"] if is_project_object(value) else ()
        ):
            try:
                attribute = getattr(value, name)
            except SpnoptError, padd.PaddError:
                continue
            if callable(attribute):
                continue
            try:
                setattr(value, name, attribute)
                faults.append(f"{path}.{name} =")
            except AttributeError:
                pass
            if getattr(value, name) is attribute:
                queue.append((f"{path}.{name}", attribute))
    return faults, {type(value).__name__ for value in visited.values()}


def test_no_reachable_attribute_is_mutable(problem):
    model, manager = problem.compile(), padd.Manager()
    manager.declare("a")
    infeasible = spnopt.Problem(problem.circuit)
    infeasible.add(["battery = 1", "battery = 0"])
    roots = {
        "problem": problem,
        "constraints": problem.constraints,
        "result": problem.solve(),
        "conflict": infeasible.conflicts(),
        "model": model,
        "paper": spnopt.Problem(spnopt.load(EXAMPLES / "figure1.spn")).compile("paper"),
        "log_space": problem.compile(lowering="log-space"),
        "sat": model.to_cp_sat(),
        "mip": model.to_mathopt(),
        "embedded": spnopt.add_circuit(cp_model.CpModel(), problem.circuit, {}),
        "builder": spnopt.CircuitBuilder([spnopt.Variable("v", ["a", "b"], [])]),
        "learned": spnopt.learn(EXAMPLES / "breakdowns.csv", width=1),
        "expression": 2 * problem["battery"] + 1,
        "diagram": manager.var("a") * padd.parameter("p"),
        "unpickled": pickle.loads(pickle.dumps(problem)),
    }
    faults, classes = find_mutable_attributes(roots)
    assert not faults
    assert classes > {"Variables", "Step", "LinearRows", "BooleanOp", "Manager", "MarkovNetwork"}


def test_a_problem_rejects_changes_and_keeps_its_result(problem):
    expected = problem.solve()
    with pytest.raises(TypeError, match="read-only"):
        problem.evidence["cranking"] = "silent"
    with pytest.raises(TypeError, match="read-only"):
        problem.constraints.pop()
    with pytest.raises(TypeError, match="read-only"):
        problem.query.append("plugs")
    with pytest.raises(AttributeError, match="make a new Problem"):
        problem.evidence = {"cranking": "silent"}
    with pytest.raises(AttributeError, match="read-only"):
        del problem.evidence
    result = problem.solve()
    assert (result.assignment, result.log_bound) == (expected.assignment, expected.log_bound)


def test_arguments_are_copied(figure1):
    evidence, labels = {"A": 1}, ["a", "b"]
    problem, variable = spnopt.Problem(figure1, evidence=evidence), spnopt.Variable("v", labels)
    evidence["A"] = 0
    labels.append("c")
    assert problem.solve().log_probability == pytest.approx(math.log(0.4))
    assert variable.values == ("a", "b")


def test_read_only_containers_behave_as_dicts_and_lists_and_copy_to_writable_ones(problem):
    assert json.loads(json.dumps([problem.evidence, problem.query])) == [
        {"cranking": "slow"},
        ["battery", "starter", "lights"],
    ]
    result = problem.solve()
    copies = [problem.evidence.copy(), copy.deepcopy(problem.evidence), problem.evidence | {}]
    assert {type(x) for x in [*copies, result.to_dict()["assignment"]]} == {dict}
    assert pickle.loads(pickle.dumps(result)) == result
    problem.add("battery + starter = 2")
    conflict = pickle.loads(pickle.dumps(problem.conflicts()))
    assert (len(conflict), conflict.kind, conflict.minimal) == (2, "constraints", True)
