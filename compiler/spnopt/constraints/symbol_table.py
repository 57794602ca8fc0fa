"""The symbol that each name in a constraint resolves to in one problem."""

from collections.abc import Mapping
from typing import NamedTuple

from spnopt._support.formatting import format_suggestion
from spnopt.circuit import Variable, Variables
from spnopt.circuit.evidence import is_uncertain
from spnopt.constraints.builder import ConstraintBuilder
from spnopt.constraints.expressions import Number, to_exact
from spnopt.constraints.linear import INFINITY, Helper
from spnopt.errors import ConstraintError


class QuerySymbol(NamedTuple):
    variable: Variable
    first_slot: int


class EvidenceSymbol(NamedTuple):
    variable: Variable
    position: int


class HelperSymbol(NamedTuple):
    helper: Helper
    column: int


DiscreteSymbol = QuerySymbol | EvidenceSymbol
type ResolvedName = DiscreteSymbol | HelperSymbol | Number  # a Number is continuous evidence


class SymbolTable(dict[str, ResolvedName]):
    """The circuit's variables are resolved lazily, on first use."""

    def __init__(
        self, variables: Variables, evidence: Mapping[str, object], builder: ConstraintBuilder
    ) -> None:
        self._variables = variables
        self._evidence = evidence
        self._builder = builder

    def __missing__(self, name: str) -> ResolvedName:
        query = self._builder.variables
        if name in query:
            v = query.index(name)
            return self.setdefault(name, QuerySymbol(query[v], int(query.start[v])))
        if name in self._evidence:
            variable, value = self._variables[name], self._evidence[name]
            if is_uncertain(variable, value):
                cause = "a set or likelihoods fix no value"
                raise ConstraintError(f"{name} is summed out, as {cause}: query it to constrain it")
            if variable.densities:
                return to_exact(float(value) if isinstance(value, str) else value)
            return EvidenceSymbol(variable, variable.get_position(value))
        if name in self._variables:
            raise ConstraintError(f"{name} is summed out: query or observe it to constrain it")
        hint = format_suggestion(name, [*self._variables.names, *self])
        raise ConstraintError(f"unknown variable {name!r}{hint}")

    def is_defined(self, name: object) -> bool:
        return name in self or name in self._variables

    def declare(self, helper: Helper) -> None:
        name, lower, upper = helper
        if not name or not isinstance(name, str):
            raise ConstraintError(f"expected a non-empty name for a helper variable, got {name!r}")
        if self.is_defined(name):
            raise ConstraintError(f"there is already a variable named {name!r}")
        if not -INFINITY < lower <= upper < INFINITY:
            raise ConstraintError(f"{name} needs lower <= upper, both below 2**60 in magnitude")
        self[name] = HelperSymbol(helper, self._builder.add_helper(helper))
