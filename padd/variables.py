"""A manager's variables: their names, order and domains."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any

from padd.errors import VariableError

MAX_SIZE = 10_000_000  # values of one variable; a node has a child for each
_MAX_INTEGER_LABEL = 2**53  # larger integers can collide as float leaves
_MAX_LISTED_ITEMS = 20  # in an error message

type Value = int | str


class Domain:
    """The values of a variable: 0 to size - 1, or labels that are all strings or all integers."""

    def __init__(self, values: range | tuple[Value, ...]) -> None:
        self.values = values
        self.is_labelled = not isinstance(values, range)
        self._indices = {v: index for index, v in enumerate(values)} if self.is_labelled else {}

    def find_index(self, value: Any) -> int | None:
        """Return the index of `value`, or None if it is not in the domain."""
        if type(value) is not int and isinstance(value, Real) and value % 1 == 0:
            value = math.floor(value)  # `range` searches linearly for any other type
        try:
            return self._indices[value] if self.is_labelled else self.values.index(value)
        except KeyError, TypeError, ValueError:
            return None

    def __str__(self) -> str:
        return _format_items(self.values) if self.is_labelled else f"0 to {self.values[-1]}"


class VariableTable:
    """The part of `Manager` that declares variables and looks them up."""

    __slots__ = ("_domains", "_levels", "_names", "_sizes", "_string_labels")

    def __init__(self) -> None:
        self._domains: dict[str, Domain] = {}
        self._sizes: dict[str, int] = {}
        self._names: list[str] = []
        self._levels: dict[str, int] = {}
        self._string_labels: set[str] = set()

    def declare(
        self, *names: str, size: int | None = None, values: Iterable[Value] | None = None
    ) -> None:
        """Add variables below the others. Declaring is idempotent.

        They take the labels in `values`, or else 0 to `size - 1`; the default size is 2.
        """
        try:
            domain = _build_domain(size, values)
        except VariableError as error:
            raise VariableError(f"cannot declare {_format_items(names)}: {error}") from None
        for name in names:
            if not isinstance(name, str):
                raise VariableError(f"expected a string as a variable's name, got {name!r}")
            if (known := self._domains.setdefault(name, domain)).values != domain.values:
                raise VariableError(
                    f"{name!r} is already declared with {self._sizes[name]} values: {known}"
                )
            if name not in self._levels:
                self._sizes[name], self._levels[name] = len(domain.values), len(self._names)
                self._names.append(name)
                if domain.is_labelled:
                    self._string_labels.update(v for v in domain.values if isinstance(v, str))

    @property
    def vars(self) -> Mapping[str, int]:
        """Each variable's number of values."""
        return MappingProxyType(self._sizes)

    @property
    def var_levels(self) -> dict[str, int]:
        return dict(self._levels)

    def var_at_level(self, level: int) -> str:
        return self._names[level]

    def level_of_var(self, name: str) -> int:
        if name not in self._levels:
            known = _format_items(self._names, "{}") or "none"
            raise VariableError(f"{name!r} is not declared; the variables are: {known}")
        return self._levels[name]

    def get_values(self, name: str) -> Sequence[Value]:
        """Return the values of `name` in the order of a node's children: labels, or a `range`."""
        return self._get_domain(name).values

    def validate_value(self, name: str, value: object) -> int:
        """Return the index of `value`, after checking that it is in the domain of `name`."""
        domain = self._get_domain(name)
        if (index := domain.find_index(value)) is None:
            raise VariableError(f"{name!r} takes the values {domain}, got {value!r}")
        return index

    def _get_domain(self, name: str) -> Domain:
        self.level_of_var(name)
        return self._domains[name]


def _build_domain(size: int | None, values: Iterable[Value] | None) -> Domain:
    labels = None if values is None else _validate_labels(values)
    if size is None:
        size = 2 if labels is None else len(labels)
    if not isinstance(size, int) or size < 1:
        raise VariableError(f"expected an integer size >= 1, got {size!r}")
    if size > MAX_SIZE:
        raise VariableError(f"size is {size:,}, and the limit is {MAX_SIZE:,}")
    if labels is not None and len(labels) != size:
        raise VariableError(f"size is {size}, but values has {len(labels)} labels")
    return Domain(range(size) if labels is None or labels == tuple(range(size)) else labels)


def _validate_labels(values: Iterable[Any]) -> tuple[Value, ...]:
    """Return the labels as plain `str` or `int`, so that they can be leaves and JSON values."""
    if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
        raise VariableError(f"values must be an ordered collection of labels, got {values!r}")
    labels = tuple(islice(values, MAX_SIZE + 1))
    if len(labels) > MAX_SIZE:
        raise VariableError(f"values has more than {MAX_SIZE:,} labels")
    if all(isinstance(label, str) for label in labels):
        labels = tuple(map(str.__str__, labels))
    elif all(isinstance(label, Integral) and not isinstance(label, bool) for label in labels):
        labels = tuple(map(int, labels))
        if abs(largest := max(labels, key=abs)) >= _MAX_INTEGER_LABEL:
            raise VariableError(f"integer labels must be below 2**53 in magnitude, got {largest}")
    else:
        raise VariableError(
            f"values must be all strings or all integers, got {_format_items(labels)}"
        )
    if len(set(labels)) < len(labels):
        raise VariableError(f"values must be distinct, got {_format_items(labels)}")
    return labels


def _format_items(items: Sequence[object], template: str = "{!r}") -> str:
    text = ", ".join(map(template.format, items[:_MAX_LISTED_ITEMS]))
    return text + ", ..." * (len(items) > _MAX_LISTED_ITEMS)
