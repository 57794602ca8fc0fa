"""Named variables with labelled values, and their numbering as slots."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from itertools import islice
from numbers import Integral
from operator import length_hint
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from padd.arrays import Floats, Ints, compute_offsets, compute_segment_ids
from spnopt._support.formatting import format_list, format_suggestion
from spnopt._support.readonly import ReadOnly
from spnopt.circuit.evidence import (
    LABEL_TYPES,
    Evidence,
    copy_uncertain,
    encode_uncertain,
    is_uncertain,
)
from spnopt.circuit.limits import check_limit
from spnopt.errors import CircuitError, QueryError

Value = int | float | str

MAX_VALUES = 10_000_000  # of all the variables of a circuit that is built in Python

NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]{1,99})?")  # a label that is also a number

_MAX_LINEAR_SEARCH_SIZE = 32  # up to this many values, a scan is faster than building a dict


class Density(Protocol):
    """A normalised density over the real line."""

    def log_density(self, x: float) -> float: ...


@dataclass(frozen=True)
class Variable:
    """A variable and its labels.

    A continuous one has `densities`, and its values are their indices: a leaf on value k is the
    k-th density. It may be observed or summed out, never queried. `spellings` are the labels as
    written in a table, such as 02 or TRUE, where that differs from `str(label)`.
    """

    name: str
    values: tuple[Value, ...] = (0, 1)
    densities: tuple[Density, ...] = ()
    spellings: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.values, tuple):
            noun = f"values of variable {self.name!r}"
            check_limit(length_hint(self.values), MAX_VALUES, noun)
            object.__setattr__(self, "values", tuple(islice(self.values, MAX_VALUES + 1)))
            check_limit(len(self.values), MAX_VALUES, noun)
        object.__setattr__(self, "densities", tuple(self.densities))
        object.__setattr__(self, "spellings", tuple(self.spellings))
        if len(self.spellings) not in (0, len(self.values)):
            raise CircuitError(f"variable {self.name!r} needs one spelling for each value, or none")
        if not self.values or len(set(self.values)) < len(self.values):
            raise CircuitError(f"variable {self.name!r} needs at least one value, each listed once")

    @cached_property
    def _positions(self) -> dict[Any, int]:
        """The position by label, by spelling, and by numeric value where that is unique."""
        numerals = [(k, x) for k, x in enumerate(self.values) if NUMERAL.fullmatch(str(x))]
        counts = Counter(float(x) for _, x in numerals)
        positions: dict[Any, int] = {float(x): k for k, x in numerals if counts[float(x)] == 1}
        for keys in (self.spellings, map(str, self.values), self.values):
            positions |= {key: k for k, key in enumerate(keys)}
        return positions

    def find_position(self, value: object) -> int | None:
        """Return a label's position, or None. A string matches what it denotes: '1.0' is 1."""
        try:
            if len(self.values) <= _MAX_LINEAR_SEARCH_SIZE and value in self.values:
                return self.values.index(value)
            if value in self._positions:
                return self._positions[value]
            if isinstance(value, date | timedelta):
                return self._positions[str(value)]
            return self._positions[float(value)]  # type: ignore[arg-type]
        except KeyError, TypeError, ValueError, OverflowError:
            return None

    def get_position(self, value: object) -> int:
        if (position := self.find_position(value)) is None:
            labels = format_list(list(map(repr, self.values)), 12)
            hint = format_suggestion(value, self.values) if isinstance(value, str) else ""
            message = f"{self.name} has no value {value!r}: its values are {labels}{hint}"
            raise QueryError(message)
        return position

    def evaluate_densities(self, value: object) -> list[float]:
        try:
            x = float(value)  # type: ignore[arg-type]
        except TypeError, ValueError:
            x = math.nan
        if not math.isfinite(x):
            raise QueryError(f"{self.name} is continuous, and {value!r} is not a finite number")
        return [density.log_density(x) for density in self.densities]


def create_variables(domains: Mapping[str, int | Iterable[Value]]) -> list[Variable]:
    """Take labels or their count by name. `MAX_VALUES` is checked before any label is created."""
    labels: dict[str, Any] = {}
    value_count = 0
    for name, domain in domains.items():
        if not isinstance(domain, Integral | Iterable):
            raise CircuitError(f"variable {name!r}: expected labels or their count, got {domain!r}")
        value_count += length_hint(domain) if isinstance(domain, Iterable) else int(domain)
        check_limit(value_count, MAX_VALUES, f"values in total at variable {name!r}")
        labels[name] = domain if isinstance(domain, Iterable) else range(domain)
    return [Variable(name, values) for name, values in labels.items()]


class Variables(ReadOnly):
    """An ordered set of variables. Value k of variable v is slot `start[v] + k`."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self._variables = tuple(variables)
        self._index = {variable.name: v for v, variable in enumerate(self._variables)}
        if len(self._index) < len(self._variables):
            name = next(x.name for v, x in enumerate(self._variables) if self._index[x.name] != v)
            raise CircuitError(f"two variables are named {name!r}")
        self.sizes: Ints = np.array([len(x.values) for x in self._variables], np.int64)
        self.start: Ints = compute_offsets(self.sizes)
        self.slot_variable: Ints = compute_segment_ids(self.start)

    def __len__(self) -> int:
        return len(self._variables)

    def __iter__(self) -> Iterator[Variable]:
        return iter(self._variables)

    def __contains__(self, name: object) -> bool:
        return name in self._index

    def __getitem__(self, key: int | str) -> Variable:
        return self._variables[self.index(key) if isinstance(key, str) else key]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variables) and self._variables == other._variables

    def __repr__(self) -> str:
        return f"Variables({format_list(self.names, 8)})"

    @property
    def names(self) -> list[str]:
        return list(self._index)

    @property
    def slot_count(self) -> int:
        return len(self.slot_variable)

    def index(self, name: str) -> int:
        if name not in self._index:
            raise QueryError(f"unknown variable {name!r}{format_suggestion(name, self._index)}")
        return self._index[name]

    def get_slot(self, name: str, value: object) -> int:
        v = self.index(name)
        return int(self.start[v]) + self._variables[v].get_position(value)

    def select(self, indices: Sequence[int] | Ints) -> Variables:
        return Variables(map(self._variables.__getitem__, np.asarray(indices).tolist()))

    def to_assignment(self, positions: Ints) -> dict[str, Value]:
        """Return the assignment that gives each variable the value at its position."""
        pairs = zip(self._variables, positions.tolist(), strict=False)
        return {variable.name: variable.values[k] for variable, k in pairs}

    def copy_evidence(self, evidence: Evidence) -> dict[str, object]:
        """Return a copy of `evidence` whose sets and likelihoods are immutable."""
        uncertain = self.find_uncertain(evidence)
        return dict(evidence) | {x: copy_uncertain(self[x], evidence[x]) for x in uncertain}

    def find_uncertain(self, evidence: Evidence) -> list[str]:
        """Return the names whose evidence is a set or likelihoods, and so fixes no value."""
        return [
            name
            for name, value in evidence.items()
            if not isinstance(value, LABEL_TYPES) and is_uncertain(self[self.index(name)], value)
        ]

    def encode_evidence(self, evidence: Evidence) -> Floats:
        """Return each slot's log-value under `evidence`; unobserved variables are summed out."""
        observed, positions, weighted = [], [], list[tuple[int, ArrayLike]]()
        for name, value in evidence.items():
            variable = self._variables[v := self.index(name)]
            if not isinstance(value, LABEL_TYPES) and is_uncertain(variable, value):
                weighted.append((v, encode_uncertain(variable, value)))
            elif variable.densities:
                weighted.append((v, variable.evaluate_densities(value)))
            else:
                observed.append(v)
                positions.append(variable.get_position(value))
        row = np.full(len(self), -1)
        row[observed] = positions
        inputs = self.encode_positions(row)
        for v, log_weights in weighted:
            inputs[self.start[v] : self.start[v + 1]] = log_weights
        return inputs

    def encode_positions(self, positions: Ints) -> Floats:
        """Return the log-inputs by slot for each row of `positions`; -1 is summed out."""
        chosen = positions.take(self.slot_variable, axis=-1)
        return np.where((chosen < 0) | (chosen == self._slot_position), 0.0, -np.inf)

    @cached_property
    def _slot_position(self) -> Ints:
        return np.arange(self.slot_count) - self.start[self.slot_variable]
