import pytest

import spnopt
from spnopt import Problem, var
from spnopt.errors import ConstraintError


@pytest.mark.parametrize("evidence", [{}, {"A": 1}])
@pytest.mark.parametrize(
    "rule",
    [
        *("A = 7", "A != 7", "7 = A", "A == -1", "A=0.5", "[A = 7] = 1", "A in {7}"),
        *("B = 1 or A = 7", "count(A = 7) <= 1", var("A") == 7, var("A") != 7),
    ],
    ids=str,
)
def test_rejects_value_outside_domain(figure1, rule, evidence):
    with pytest.raises(ConstraintError, match="A has no value"):
        Problem(figure1, evidence=evidence).add(rule)


@pytest.mark.parametrize("rule", ["1 A = 7", "A + B = 7", "A >= 7", "int n in 0..3\nn = 7"])
def test_unsatisfiable_arithmetic_is_infeasible(figure1, rule):
    problem = Problem(figure1)
    problem.add(rule)
    assert problem.solve().status == spnopt.Status.INFEASIBLE
