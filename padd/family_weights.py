"""The weight diagrams of a family's variables."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from padd.diagram import Diagram
from padd.errors import VariableError

if TYPE_CHECKING:
    from padd.family import Family


class UnknownNameError(VariableError, KeyError):
    """A family has no member or variable of this name."""

    def __str__(self) -> str:
        return str(self.args[0])  # a KeyError would quote the message


class WeightMap(Mapping[str, Diagram]):
    """Each variable's weight diagram, built on access. Variables that no member tests come last."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._decisions = {variable: decision for decision, variable in family.names.items()}
        self._sizes = {name: len(family.branches[c]) for name, c in self._decisions.items()}
        self._sizes |= {name: len(values) for name, values in family._weights.items()}

    def get_size(self, variable: str) -> int:
        """Return the number of a variable's values."""
        if variable not in self:
            raise self._family._make_lookup_error(variable, is_variable=True)
        return self._sizes[variable]

    def __getitem__(self, variable: str) -> Diagram:
        self.get_size(variable)
        family = self._family
        values = family._weights.get(variable) or family.build_terms(self._decisions[variable])
        return family.manager.branch(variable, values)

    def __contains__(self, variable: object) -> bool:
        return variable in self._sizes

    def __iter__(self) -> Iterator[str]:
        return iter(self._sizes)

    def __len__(self) -> int:
        return len(self._sizes)

    def __repr__(self) -> str:
        return f"<Weight diagrams of {len(self):,} variables>"
