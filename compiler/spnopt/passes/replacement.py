"""Convert the diagrams back to a circuit, after the user has replaced one of them."""

import math
import sys
from functools import cache

import numpy as np

import padd
from padd.family_components import NO_MEMBER, Branch
from spnopt._support.formatting import format_suggestion
from spnopt.circuit import (
    LEAF,
    PRODUCT,
    SUM,
    Circuit,
    CircuitArraysBuilder,
    Variables,
    compute_log_weights,
)
from spnopt.errors import BudgetError, QueryError
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.program import NO_SLOT
from spnopt.passes.symbols import format_indicator

# In a leaf a + b x, a sum a + b this far below zero, relative to a > 0, is a rounded zero.
_ROUNDING_TOLERANCE = 4 * sys.float_info.epsilon


def replace_diagram(diagrams: Diagrams, name: str, diagram: padd.Diagram) -> Circuit:
    """Return the simplified circuit that `diagrams` denotes once `name` has the given diagram.

    `name` is a query variable, or else a latent for its weights. The circuit equals the sum over
    all latents of the product of all diagrams, so it is not normalised. Sums and leaves keep
    their node ids, and a product takes the id of its parent.
    """
    if name not in diagrams and name not in diagrams.weights:
        suggestion = format_suggestion(name, [*diagrams, *diagrams.weights])
        raise QueryError(f"{name!r} is neither a query variable nor a latent{suggestion}")
    if not isinstance(diagram, padd.Diagram):
        kind = type(diagram).__name__
        raise QueryError(f"expected a padd.Diagram to replace {name!r}, got {kind}")
    reader = _LeafReader(diagrams.variables, name)
    zero_error = QueryError(f"replacing {name!r} gives every assignment probability zero")
    try:
        if max(max(reader.compute_log_values(leaf)) for leaf in diagram.leaves) == -math.inf:
            raise zero_error
        family = diagrams.replace(name, diagram)
    except padd.NodeLimitError as error:
        raise BudgetError(f"cannot replace {name!r}: {error}") from None
    except padd.PaddError as error:
        raise QueryError(str(error)) from None
    circuit = _build_circuit(diagrams, family, reader).simplified
    if circuit.log_scale == -math.inf:
        raise zero_error
    return circuit


class _LeafReader:
    """Evaluates leaves at each value of a query variable. A latent's weights are plain numbers."""

    def __init__(self, variables: Variables, name: str) -> None:
        self._name, self._variables = name, variables
        self.slots = range(0)
        if name in variables:
            index = variables.index(name)
            self.slots = range(variables.start[index], variables.start[index + 1])
        self._positions = {format_indicator(variables, s): k for k, s in enumerate(self.slots)}

    def compute_log_values(self, leaf: padd.Leaf) -> list[float]:
        """Return a log-value for each slot, or a single one for a weight."""
        polynomial, name = padd.Polynomial.of(leaf), self._name
        if foreign := {p.name for p in polynomial.parameters} - self._positions.keys():
            cause = f"is not an indicator of {name!r}" if self.slots else "a weight cannot have"
            raise QueryError(
                f"the leaf {leaf} of {name!r} has the parameter {min(foreign)!r}, which {cause}"
            )
        constant = polynomial.terms.get(frozenset(), 0)
        totals = [constant] * max(len(self.slots), 1)
        for monomial, coefficient in polynomial.terms.items():
            if len(monomial) == 1:  # a product of two of the indicators is zero
                totals[self._positions[next(iter(monomial)).name]] += coefficient
        for position, total in enumerate(totals):
            if not -sys.float_info.max <= total <= sys.float_info.max:
                raise self._make_value_error(leaf, position, "is not a finite float")
            if total < 0 and -total / _ROUNDING_TOLERANCE > constant:
                raise self._make_value_error(leaf, position, f"is negative ({float(total):.6g})")
        return compute_log_weights([max(float(total), 0.0) for total in totals])

    def _make_value_error(self, leaf: padd.Leaf, position: int, cause: str) -> QueryError:
        name = self._name
        location = f" at {name} = {self._variables[name].values[position]}" if self.slots else ""
        return QueryError(f"the leaf {padd.Polynomial.of(leaf)} of {name!r} {cause}{location}")


def _build_circuit(diagrams: Diagrams, family: padd.Family, reader: _LeafReader) -> Circuit:
    """The factors that `family` adds to the slots are new leaves, weights or a weights' total."""
    builder, log_scale = CircuitArraysBuilder(), family.log_scale
    slot_count = diagrams.variables.slot_count
    get_log_values = cache(lambda factor: reader.compute_log_values(family.factors[factor]))
    images: dict[int, int] = {}  # by component, its node
    products: dict[Branch, int] = {}
    sources: list[int] = []  # per node, the component of `diagrams` whose id it takes

    def add_product(branch: Branch) -> int:
        if branch not in products:
            products[branch] = builder.add_node(PRODUCT, [images[c] for c in branch])
        return products[branch]

    for component, origin in enumerate(family.origin):
        factors, log_weights = map(list, zip(*family.get_terms(component), strict=True))
        if component in family.branches:
            if factors[0] != NO_SLOT:
                log_weights = [get_log_values(factor)[0] for factor in factors]
            children = list(map(add_product, family.branches[component]))
            images[component] = builder.add_node(SUM, children, log_weights)
        elif family.leaf_member[component] == NO_MEMBER:
            log_scale += get_log_values(factors[0])[0]
        elif factors[0] < slot_count:
            images[component] = builder.add_node(LEAF, factors, log_weights)
        else:
            images[component] = builder.add_node(LEAF, reader.slots, get_log_values(factors[0]))
        sources += [origin] * (len(builder) - len(sources))
    builder.add_node(PRODUCT, [images[root] for root in family.roots if root in images])
    ids = diagrams.node[np.array([*sources, -1])]
    return Circuit(diagrams.variables, builder.build_arrays(), ids, log_scale)
