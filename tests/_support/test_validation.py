"""Python and the command line reject the same options, whichever solver is chosen."""

import re
from pathlib import Path

import numpy as np
import pytest

import spnopt
from spnopt.cli.app import main
from spnopt.errors import QueryError
from tests.solving.ortools import spies

FIGURE1 = Path(__file__).parents[2] / "examples" / "figure1.spn"


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("formulation", "papre", "did you mean 'paper'"),
        ("order", "nonsense", "unknown order 'nonsense'"),
        ("order", ["8", "nonsense"], "the order lists 'nonsense'"),
        ("order", ["8", "8"], "twice"),
        ("solver", "cpsat", "did you mean 'cp-sat'"),
        ("gap", 0.0, "gap must be a number from 1e-09"),
        ("time_limit", float("nan"), "time_limit must be a number from 0 up"),
        ("threads", 10**6, "threads must be an integer from 1 to 4,096"),
        ("seed", -1, "seed must be an integer from 0"),
    ],
)
def test_every_interface_gives_the_same_error(option, value, message, capsys):
    problem = spnopt.Problem(spnopt.load(FIGURE1))
    with pytest.raises(QueryError, match=re.escape(message)) as raised:
        problem.solve(**{option: value})
    with pytest.raises(QueryError, match=re.escape(message)):
        problem.top(2, **{option: value})
    text = ",".join(value) if isinstance(value, list) else str(value)
    assert main(["solve", "absent.spn", f"--{option.replace('_', '-')}={text}"]) == 2
    assert capsys.readouterr().err == f"spnopt: error: {raised.value}\n"


@pytest.mark.parametrize(
    "options",
    [{"time_limit": "10"}, {"gap": None}, {"threads": 1.5}, {"order": 8}, {"progress": True}],
    ids=str,
)
def test_an_option_of_the_wrong_type_is_named(figure1, options):
    with pytest.raises(QueryError, match=next(iter(options))):
        spnopt.Problem(figure1).solve(**options)


def test_numpy_values_are_accepted(figure1, monkeypatch):
    log_values = spies.record_solutions(monkeypatch)
    options = {"threads": np.int64(1), "gap": np.float32(1e-3), "order": np.array([8])}
    assert spnopt.Problem(figure1).solve("highs", np.int32(60), **options).status == "optimal"
    assert log_values["highs"]
