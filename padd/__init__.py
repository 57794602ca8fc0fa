"""Parametrized algebraic decision diagrams: ADDs whose leaves are multilinear polynomials."""

from typing import TYPE_CHECKING

from padd.conversions import from_bdd, from_sympy, to_bdd, to_sympy
from padd.diagram import Diagram
from padd.errors import (
    FileError,
    LeafError,
    ManagerError,
    NodeLimitError,
    NotMultilinearError,
    PaddError,
    VariableError,
)
from padd.family_weights import UnknownNameError
from padd.files import dump, load
from padd.manager import Manager
from padd.polynomial import Leaf, Parameter, Polynomial, binary, parameter

if TYPE_CHECKING:
    from padd.family import Family
else:

    def __getattr__(name: str) -> object:
        """Import `Family` on first use, since only it needs numpy."""
        if name != "Family":
            raise AttributeError(f"module 'padd' has no attribute {name!r}")
        from padd.family import Family

        return Family


__all__ = [
    "Diagram",
    "Family",
    "FileError",
    "Leaf",
    "LeafError",
    "Manager",
    "ManagerError",
    "NodeLimitError",
    "NotMultilinearError",
    "PaddError",
    "Parameter",
    "Polynomial",
    "UnknownNameError",
    "VariableError",
    "binary",
    "dump",
    "from_bdd",
    "from_sympy",
    "load",
    "parameter",
    "to_bdd",
    "to_sympy",
]
