"""The part of the problem that produced each linear row."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from padd.arrays import Bools, Ints
from spnopt._support.readonly import ReadOnly
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.eliminate import ContextProgram
from spnopt.passes.program import BilinearProgram
from spnopt.passes.rows import NO_SOURCE, LinearRows, SourceKind


class RowOrigin(NamedTuple):
    """What a row states, and the part of the problem that produced it."""

    description: str
    constraint: int | None = None  # an index into `Problem.constraints`
    diagram: str | None = None  # the name of a query variable or a latent
    equation: int | None = None  # an index into `Model.equations`
    node: int | None = None  # a circuit node's id


@dataclass(frozen=True, eq=False, repr=False)
class RowOrigins(ReadOnly):
    """The fields of `RowOrigin` as arrays by row, with NO_SOURCE for None."""

    rows: LinearRows
    diagram_names: tuple[str, ...]  # the query variables, then the latents
    constraint: Ints
    diagram: Ints  # an index into `diagram_names`
    equation: Ints
    node: Ints  # meaningful only where `has_node`, since any integer can be an id
    has_node: Bools

    def __getitem__(self, row: int) -> RowOrigin:
        constraint, diagram, equation = (
            None if indices[row] == NO_SOURCE else int(indices[row])
            for indices in (self.constraint, self.diagram, self.equation)
        )
        name = None if diagram is None else self.diagram_names[diagram]
        node = int(self.node[row]) if self.has_node[row] else None
        return RowOrigin(self.rows.get_kind(row).description, constraint, name, equation, node)


def compute_origins(
    rows: LinearRows, diagrams: Diagrams, program: BilinearProgram | None
) -> RowOrigins:
    """A component's rows get the first equation of `program` that eliminates the component."""

    def select_sources(kind: SourceKind) -> Ints:
        return np.where(rows.has_source_kind(kind), rows.source, NO_SOURCE)

    component, equation = select_sources(SourceKind.COMPONENT), select_sources(SourceKind.STEP)
    if program is not None:
        by_equation = _find_components(diagrams, program)
        first_equation = np.full(len(diagrams.node), NO_SOURCE)
        components, indices = np.unique(by_equation, return_index=True)
        first_equation[components] = indices
        component, equation = (
            _gather(by_equation, equation, component),
            _gather(first_equation, component, equation),
        )
    by_component = np.array(diagrams.leaf_member, np.int64)
    by_component[list(diagrams.names)] = len(diagrams) + np.arange(len(diagrams.names))
    return RowOrigins(
        rows,
        (*diagrams, *diagrams.names.values()),
        select_sources(SourceKind.CONSTRAINT),
        _gather(by_component, component, select_sources(SourceKind.VARIABLE)),
        equation,
        _gather(diagrams.node, component, component),
        component != NO_SOURCE,
    )


def _find_components(diagrams: Diagrams, program: BilinearProgram) -> Ints:
    """Return each equation's component. In the paper's form, that is the last with its node id."""
    if isinstance(program, ContextProgram):
        return program.component
    components = set(diagrams.roots).union(*chain(*diagrams.branches.values()))
    by_node = {int(diagrams.node[component]): component for component in sorted(components)}
    return np.array([by_node[node] for node in program.node.tolist()], np.int64)


def _gather(values: Ints, indices: Ints, defaults: Ints) -> Ints:
    """Return `values[indices]`, with `defaults` where an index is NO_SOURCE."""
    return np.where(indices == NO_SOURCE, defaults, np.append(values, NO_SOURCE)[indices])
