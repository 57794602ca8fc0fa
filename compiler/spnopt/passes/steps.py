"""A view of the elimination for inspection: equations and steps, each built on access."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import padd
from padd.program import get_factor
from padd.sequences import LazySequence
from padd.symbolic import format_latex
from spnopt._support.formatting import format_count
from spnopt._support.hooks import Drawable
from spnopt._support.readonly import ReadOnly
from spnopt.passes import symbols
from spnopt.passes.eliminate import ContextProgram
from spnopt.passes.latent_order import Order
from spnopt.passes.paper import Cluster, PathEliminator
from spnopt.passes.printing import format_aligned_latex
from spnopt.passes.program import BilinearProgram

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True, repr=False)
class Equation:
    """Message `number` equals a polynomial in earlier messages and one variable's indicators."""

    number: int
    polynomial: padd.Polynomial
    node: int  # the id of the originating circuit node

    @property
    def name(self) -> str:
        return symbols.format_message(self.number)

    def to_sympy(self) -> sympy.Eq:
        import sympy

        return sympy.Eq(sympy.Symbol(self.name), self.polynomial.to_sympy(), evaluate=False)

    def __repr__(self) -> str:
        return f"{self.name} = {self.polynomial}"

    def _repr_latex_(self) -> str:
        return f"${format_latex(self.to_sympy())}$"


@dataclass(frozen=True, repr=False)
class Step(ReadOnly, Drawable):
    """The `inputs` are multiplied and `latent` is summed out, which gives `result`.

    `message` is `result` with each leaf renamed, and the `equations` define the new names.
    """

    index: int
    variable: str | None  # the query variable whose diagram is multiplied in
    latent: str | None
    node: int  # the id of the originating circuit node
    inputs: dict[str, padd.Diagram]
    result: padd.Diagram
    message: padd.Diagram
    equations: tuple[Equation, ...]

    @property
    def action(self) -> str:
        operations = [("multiply by", self.variable), ("sum out", self.latent)]
        return ", ".join(f"{verb} {name}" for verb, name in operations if name is not None)

    def __repr__(self) -> str:
        count = len(self.equations)
        summary = self.equations[0] if count == 1 else f"{count:,} equations"
        return f"<Step {self.index}: {self.action}; {summary}>"

    def _repr_latex_(self) -> str:
        return format_aligned_latex(len(self.equations), lambda i: self.equations[i].to_sympy())


class Equations(ReadOnly, LazySequence[Equation]):
    """The bilinear program. The circuit is `exp(log_scale)` times the last equation's message."""

    def __init__(self, program: BilinearProgram) -> None:
        self.program = program
        self.log_scale = program.log_scale

    def __len__(self) -> int:
        return self.program.step_count

    def _build_item(self, index: int) -> Equation:
        program = self.program
        polynomial = padd.Polynomial.sum(
            math.exp(program.log_coefficient[t])
            * symbols.make_message(int(program.source[t]))
            * get_factor(program.factors, int(program.slot[t]))
            for t in range(program.start[index], program.start[index + 1])
        )
        return Equation(index + 1, polynomial, int(program.node[index]))

    def to_sympy(self) -> list[sympy.Eq]:
        return [equation.to_sympy() for equation in self]

    def __repr__(self) -> str:
        return f"<Bilinear program: {format_count(len(self), 'equation')}>"

    def _repr_latex_(self) -> str:
        return format_aligned_latex(len(self), lambda index: self[index].to_sympy())


class Steps(ReadOnly, LazySequence[Step]):
    """The default formulation's steps. Each produces one equation, in one context."""

    def __init__(self, order: Order, equations: Equations) -> None:
        self.order, self.equations = order, equations

    def __len__(self) -> int:
        return len(self.equations)

    def find_by_equation(self, index: int) -> Step:
        """Return the step that produced `equations[index]`."""
        return self[index]

    def _build_item(self, index: int) -> Step:
        diagrams, program = self.order.diagrams, self.equations.program
        assert isinstance(program, ContextProgram)
        manager, component = diagrams.manager, int(program.component[index])
        sources = program.source[program.start[index] : program.start[index + 1]].tolist()
        variable, latent = None, diagrams.names.get(component)
        if latent is None:
            variable = diagrams.variables[diagrams.leaf_member[component]].name
            inputs = {
                "message": manager.constant(symbols.make_message(sources[0])),
                f"diagram of {variable}": manager.constant(diagrams.build_leaf(component)),
            }
        else:
            inputs = {
                "message": manager.branch(latent, map(symbols.make_message, sources)),
                f"weights of {latent}": diagrams.weights[latent],
            }
        equation = self.equations[index]
        result = manager.constant(equation.polynomial)
        message = manager.constant(symbols.make_message(equation.number))
        return Step(index, variable, latent, equation.node, inputs, result, message, (equation,))

    def __repr__(self) -> str:
        return f"<{format_count(len(self), 'elimination step')}>"


class PathSteps(Steps):
    """The paper's steps, one for each cluster. The first access repeats the elimination."""

    @cached_property
    def _eliminator(self) -> PathEliminator:
        return PathEliminator(self.order, self.order.diagrams.manager, math.inf)

    @cached_property
    def _clusters(self) -> list[Cluster]:
        return list(self._eliminator.iter_clusters())

    def __len__(self) -> int:
        return len(self._eliminator.schedule)

    def find_by_equation(self, index: int) -> Step:
        return self[bisect_right(self._clusters, index, key=lambda cluster: cluster.steps.stop)]

    def _build_item(self, index: int) -> Step:
        diagrams, cluster = self.order.diagrams, self._clusters[index]
        latent = None if cluster.latent is None else diagrams.names[cluster.latent]
        inputs = {"message": self._decode_leaves(index - 1)} if index else {}
        if cluster.variable is not None:
            inputs[f"diagram of {cluster.variable}"] = diagrams[cluster.variable]
        if latent is not None:
            inputs[f"weights of {latent}"] = diagrams.weights[latent]
        equations = tuple(self.equations[i] for i in cluster.steps)
        node = equations[0].node if cluster.latent is None else int(diagrams.node[cluster.latent])
        result, message = self._decode_leaves(index, equations), self._decode_leaves(index)
        return Step(index, cluster.variable, latent, node, inputs, result, message, equations)

    def _decode_leaves(self, index: int, inlined: Sequence[Equation] = ()) -> padd.Diagram:
        """Return a cluster's message with parameters at its leaves, or their `inlined` values."""
        definitions = {equation.number: equation.polynomial for equation in inlined}

        def decode_leaf(leaf: padd.Leaf) -> padd.Leaf:
            number = self._eliminator.decode_message(leaf)
            return definitions.get(number, symbols.make_message(number))

        return self._clusters[index].message.map_leaves(decode_leaf)
