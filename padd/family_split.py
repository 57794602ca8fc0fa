"""Convert single diagrams to the shared form, by splitting them into independent components."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Any

from padd.diagram import Diagram
from padd.errors import ManagerError
from padd.family_builder import FamilyBuilder, check_diagram, read_weights
from padd.manager import Manager
from padd.trampoline import Call, run_trampoline

type Group = tuple[tuple[int, int], ...]  # members in increasing order, each with a node's id


def split_diagrams(
    diagrams: Mapping[str, Diagram],
    weights: Mapping[str, Diagram],
    max_nodes: int,
    check_deadline: Callable[[], None],
) -> dict[str, Any]:
    """Return the fields of a family. Each group of cofactors becomes one component."""
    manager = _find_manager(diagrams, weights)
    nodes = _NodeTable(diagrams.values())
    variables = {*weights, *nodes.variable_at_level.values()}
    unit = manager.constant(1)
    values = {
        name: read_weights(name, manager.vars[name], weights.get(name, unit))
        for name in sorted(variables, key=manager.level_of_var)
    }
    builder = FamilyBuilder(manager, values, max_nodes)
    components: dict[Group, int] = {}

    def convert_group(group: Group) -> Call:
        check_deadline()
        member, node = min(group, key=lambda pair: nodes.levels[pair[1]])
        if not nodes.children[node]:
            return builder.add_leaf(member, [builder.make_term(nodes.handles[node].value)])
        level, branches = nodes.levels[node], []
        for value in range(len(nodes.children[node])):
            parts = nodes.partition_group(
                (m, nodes.children[n][value] if nodes.levels[n] == level else n) for m, n in group
            )
            for part in parts:
                if part not in components:
                    components[part] = yield convert_group(part)
            branches.append(tuple(map(components.__getitem__, parts)))
        variable = nodes.variable_at_level[level]
        return builder.add_decision(variable, tuple(branches), builder.weight_terms[variable])

    groups = nodes.partition_group(enumerate(diagram.node for diagram in diagrams.values()))
    return builder.build_fields(tuple(run_trampoline(convert_group(group)) for group in groups))


def _find_manager(diagrams: Mapping[str, Diagram], weights: Mapping[str, Diagram]) -> Manager:
    """Return the manager of `diagrams`. Weights are only read, so theirs may differ."""
    for name, diagram in diagrams.items():
        check_diagram(diagram, f"the member {name!r}")
    for name, diagram in weights.items():
        check_diagram(diagram, f"the weights of {name!r}")
    managers = [diagram.manager for diagram in (diagrams or weights).values()]
    for name, diagram in diagrams.items():
        if diagram.manager is not managers[0]:
            raise ManagerError(f"{name!r} and {next(iter(diagrams))!r} have different managers")
    return managers[0] if managers else Manager()


class _NodeTable:
    """The nodes under some diagrams, by id, with each one's support as a bit set of levels."""

    def __init__(self, diagrams: Iterable[Diagram]) -> None:
        self.handles: dict[int, Diagram] = {}
        self.levels: dict[int, int] = {}
        self.children: dict[int, list[int]] = {}
        self.variable_at_level: dict[int, str] = {}
        self._supports: dict[int, int] = {}
        for diagram in diagrams:
            run_trampoline(self._add_node(diagram))

    def partition_group(self, pairs: Iterable[tuple[int, int]]) -> list[Group]:
        """Split members and their nodes into the smallest groups that share no variable."""
        leaves: list[Group] = []
        parts: list[tuple[int, list[tuple[int, int]]]] = []  # each with its support
        all_supports = 0
        for pair in pairs:
            if not (support := self._supports[pair[1]]):
                leaves.append((pair,))
                continue
            merged = [pair]
            overlap, all_supports = support & all_supports, support | all_supports
            index = len(parts)
            while overlap:  # scans from the end, where the latest merge is
                index -= 1
                if parts[index][0] & overlap:
                    other_support, other = parts.pop(index)
                    overlap, support = overlap & ~other_support, support | other_support
                    other += merged
                    merged = other
            parts.append((support, merged))
        return leaves + [tuple(sorted(part)) for _, part in parts]

    def _add_node(self, diagram: Diagram) -> Call:
        node, children = diagram.node, diagram.children
        for child in children:
            if child.node not in self.handles:
                yield self._add_node(child)
        self.handles[node], self.levels[node] = diagram, diagram.level
        self.children[node] = [child.node for child in children]
        self._supports[node] = reduce(or_, (self._supports[child.node] for child in children), 0)
        if (variable := diagram.var) is not None:
            self.variable_at_level[diagram.level] = variable
            self._supports[node] |= 1 << diagram.level
        return node
