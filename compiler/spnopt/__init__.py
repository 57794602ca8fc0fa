"""Proven marginal MAP in sum-product networks, under integer-linear side constraints."""

from typing import TYPE_CHECKING

from spnopt import formats
from spnopt._support import hooks
from spnopt._support.files import PathLike
from spnopt.circuit import Circuit, CircuitBuilder, Variable
from spnopt.constraints.expressions import Constraint, Expression
from spnopt.constraints.functions import (
    agree_at_most,
    all_different,
    all_of,
    allowed,
    any_of,
    at_least,
    at_most,
    automaton,
    count,
    distance,
    exactly,
    forbidden,
    indicator,
    total,
    var,
)
from spnopt.constraints.rules import Rule, parse, read_constraints
from spnopt.errors import SpnoptError
from spnopt.problem import Problem
from spnopt.result import Infeasibility, Result, Status
from spnopt.solving.conflicts import Conflict
from spnopt.solving.kernel_groups import compile_kernels
from spnopt.solving.search import warmup

if TYPE_CHECKING:
    from spnopt.export.embedding import add_circuit
    from spnopt.formats.live_models import from_model
    from spnopt.imputation.api import impute
    from spnopt.learning.api import learn

__all__ = [
    "Circuit",
    "CircuitBuilder",
    "Conflict",
    "Constraint",
    "Expression",
    "Infeasibility",
    "Problem",
    "Result",
    "Rule",
    "SpnoptError",
    "Status",
    "Variable",
    "add_circuit",
    "agree_at_most",
    "all_different",
    "all_of",
    "allowed",
    "any_of",
    "at_least",
    "at_most",
    "automaton",
    "compile_kernels",
    "count",
    "distance",
    "exactly",
    "forbidden",
    "from_model",
    "impute",
    "indicator",
    "learn",
    "load",
    "parse",
    "read_constraints",
    "total",
    "var",
]

# Public names whose modules load on first use.
_LAZY_MODULES = {
    "add_circuit": "spnopt.export.embedding",
    "from_model": "spnopt.formats.live_models",
    "impute": "spnopt.imputation.api",
    "learn": "spnopt.learning.api",
}

hooks.draw_picture.register("spnopt.report.renderers:draw_picture")
hooks.save_circuit.register("spnopt.formats:save_circuit")


def load(path: PathLike) -> Circuit:
    """Read a circuit, in whichever format the file's content shows."""
    circuit = formats.read_circuit(path)
    warmup.preload_kernels(circuit)
    return circuit


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _LAZY_MODULES:
            raise AttributeError(f"module 'spnopt' has no attribute {name!r}")
        return getattr(import_module(_LAZY_MODULES[name]), name)
