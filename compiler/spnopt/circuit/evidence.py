"""Uncertain evidence: a set of a variable's values, or a likelihood for each value."""

import math
from collections.abc import Mapping, Set
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from padd.arrays import Floats
from spnopt._support.readonly import ReadOnlyDict
from spnopt.errors import QueryError

if TYPE_CHECKING:
    from spnopt.circuit.variables import Value, Variable

Evidence = Mapping[str, object]

# Loops over evidence skip `is_uncertain` for these types, since its tests are much slower.
LABEL_TYPES = (int, str, np.generic, float)
_COLLECTION_TYPES = (Mapping, Set, list, tuple, range)


class ValueSet(frozenset["Value"]):
    """A copy of set evidence. Its text does not depend on the hash seed."""

    __slots__ = ()

    def __repr__(self) -> str:
        labels = sorted(self, key=lambda x: (0, x) if isinstance(x, Real) else (1, str(x)))
        return f"{{{', '.join(map(repr, labels))}}}"


class Likelihoods(ReadOnlyDict["Value", float]):
    """A copy of likelihood evidence. Unlike its base class, it stays read-only when unpickled."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Likelihoods, (dict(self),)


def is_uncertain(variable: Variable, observation: object) -> bool:
    """Return whether `observation` is a set or likelihoods. A tuple that is a label is neither."""
    if isinstance(observation, np.ndarray):
        return observation.size != 1  # rejected by `_parse_likelihoods`
    if isinstance(observation, tuple | frozenset):
        return variable.find_position(observation) is None
    return isinstance(observation, _COLLECTION_TYPES)


def copy_uncertain(variable: Variable, observation: object) -> ValueSet | Likelihoods:
    """Return a validated, immutable copy of uncertain evidence, in the variable's own labels."""
    by_label = {variable.values[k]: x for k, x in _parse_likelihoods(variable, observation).items()}
    return Likelihoods(by_label) if isinstance(observation, Mapping) else ValueSet(by_label)


def encode_uncertain(variable: Variable, observation: object) -> Floats:
    """Return the log-likelihood of each of the variable's values under uncertain evidence."""
    log_likelihoods = np.full(len(variable.values), -np.inf)
    for position, likelihood in _parse_likelihoods(variable, observation).items():
        if likelihood > 0:
            log_likelihoods[position] = math.log(likelihood)
    return log_likelihoods


def _parse_likelihoods(variable: Variable, observation: Any) -> dict[int, float]:
    """Return the listed likelihoods by position. Each member of a set has likelihood 1."""
    name, is_mapping = variable.name, isinstance(observation, Mapping)
    if variable.densities:
        raise QueryError(f"{name} is continuous: expected a number, not a set or likelihoods")
    if isinstance(observation, np.ndarray):
        raise QueryError(
            f"the evidence on {name} is an array, which is ambiguous: "
            "pass a set of labels, or a dict from labels to likelihoods"
        )
    likelihoods: dict[int, float] = {}
    for label, likelihood in observation.items() if is_mapping else ((x, 1) for x in observation):
        position = variable.get_position(label)
        if position in likelihoods:
            raise QueryError(f"the evidence on {name} lists {variable.values[position]!r} twice")
        likelihoods[position] = _to_float(likelihood)
        if not 0 <= likelihoods[position] < math.inf:
            raise QueryError(
                f"the likelihood of {name} = {label!r} must be a finite number >= 0, "
                f"not {likelihood!r:.60}"
            )
    if not likelihoods:
        raise QueryError(f"the evidence on {name} is empty: list at least one value")
    return likelihoods


def _to_float(number: object) -> float:
    """Return NaN for anything but a real number in the range of a float."""
    try:
        return float(number) if isinstance(number, Real) else math.nan
    except OverflowError:
        return math.nan
