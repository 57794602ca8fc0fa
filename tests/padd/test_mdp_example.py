import itertools
import math
import runpy
from pathlib import Path

import pytest


def test_symbolic_backup_matches_state_enumeration():
    mdp = runpy.run_path(Path(__file__).parents[2] / "examples" / "imprecise_mdp.py")
    names, intervals = mdp["MACHINES"], mdp["UP_PROBABILITY_BOUNDS"]
    states = list(itertools.product((0, 1), repeat=len(names)))
    value = sum(mdp["manager"].var(name) * (i - 1) for i, name in enumerate(names))
    value *= value
    table = {state: value.evaluate(dict(zip(names, state, strict=True))) for state in states}

    def compute_expectation(probabilities):
        return sum(
            table[s]
            * math.prod(p if is_up else 1 - p for p, is_up in zip(probabilities, s, strict=True))
            for s in states
        )

    backup = mdp["compute_backup"](value)
    for action in names:
        diagram = backup.let(reboot=action)
        for state in states:
            box = [
                intervals["healthy" if state[i - 1] else "exposed"]
                if is_up
                else [mdp["RECOVERY_PROBABILITY"]]
                for i, is_up in enumerate(state)
            ]
            box[names.index(action)] = [1]
            worst_case = min(map(compute_expectation, itertools.product(*box)))
            expected = sum(state) + mdp["DISCOUNT"] * worst_case
            assert diagram.evaluate(dict(zip(names, state, strict=True))) == pytest.approx(expected)
