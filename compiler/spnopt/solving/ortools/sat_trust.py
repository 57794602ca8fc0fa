"""Decide whether CP-SAT's proof on an open model can be accepted."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

# CP-SAT 9.15 gives incorrect proofs on constraints with numbers above 2**31.
MAX_TRUSTED_MAGNITUDE = 2**30

_STRING_LITERAL = re.compile(r'"(?:[^"\\]|\\.)*"')
_INTEGER_FIELD = re.compile(r"(\w+): (-?\d+)$", re.MULTILINE)
_UNSAFE_PARAMETERS = "cp_model_presolve and auto_detect_greater_than_at_least_one_of"


def find_distrust_reason(proto: Any, parameters: Any, parts: Iterable[Any]) -> str | None:
    """Return why the solver's bound is unreliable, or None if it is reliable.

    `parts` are the submessages of `proto` other than the circuit's encoding, which is safe.
    """
    if parameters.fix_variables_to_their_hinted_value:
        return "fix_variables_to_their_hinted_value restricted the search to the hint"
    if not (parameters.cp_model_presolve or parameters.auto_detect_greater_than_at_least_one_of):
        return None
    if has_trusted_magnitudes(proto, parts):
        return None
    return (
        "a constraint's terms can reach 2**30, where CP-SAT's default settings give "
        f"incorrect proofs: set the solver's parameters {_UNSAFE_PARAMETERS} to False"
    )


def has_trusted_magnitudes(proto: Any, parts: Iterable[Any]) -> bool:
    """Whether these submessages of `proto` stay in the range where every feature is correct."""

    @cache
    def get_magnitude(variable: int) -> int:
        return int(max(map(abs, proto.variables[max(variable, ~variable)].domain)))

    for part in parts:
        # The text format covers every kind of constraint, including those of later releases.
        for block in _STRING_LITERAL.sub("", str(part)).split("}"):
            fields: dict[str, list[int]] = {}
            for name, number in _INTEGER_FIELD.findall(block):
                fields.setdefault(name, []).append(int(number))
            fields.pop("domain", None)  # a bound outside the activity's range is never an operand
            magnitudes = list(map(get_magnitude, fields.pop("vars", [])))
            coefficients = fields.pop("coeffs", [1] * len(magnitudes))
            activity = sum(abs(a) * x for a, x in zip(coefficients, magnitudes, strict=False))
            constants = (abs(number) for numbers in fields.values() for number in numbers)
            if activity + max(constants, default=0) >= MAX_TRUSTED_MAGNITUDE:
                return False
    return True
