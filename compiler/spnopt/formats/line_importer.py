"""Build a validated circuit from `NodeLines`, with one edge list for each kind of line."""

import numpy as np

from padd.arrays import Floats, Ints, compute_offsets, compute_segment_ids
from spnopt.circuit import LEAF, PRODUCT, Circuit, CircuitArrays, Variable, assemble_circuit
from spnopt.circuit.array_builder import CircuitArraysBuilder
from spnopt.circuit.limits import check_limit
from spnopt.errors import CircuitError
from spnopt.formats import limits
from spnopt.formats.node_lines import NodeLines
from spnopt.text import prefix_errors

_MIN_ROUNDING, _MAX_ROUNDING = 2.5e-7, 0.02  # the range of |sum of weights - 1| taken as rounding
_TRUNCATION_FACTOR = 4  # the margin over the other lines' rounding, against false positives
_MAX_LOG_WEIGHT = 100  # keeps exp from overflowing


class LineImporter(CircuitArraysBuilder):
    """Row r is node r. Implicit nodes, which have no line, are numbered after the rows."""

    def __init__(self, lines: NodeLines, ids: Ints | None = None) -> None:
        """Take each row's id, by default its first cell."""
        super().__init__(max_edges=limits.EDGES)
        self.lines = lines
        self._row = np.empty(0, np.int64)  # by node
        rows = self.add_products(np.arange(len(lines)))
        self.ids = lines.get_cells(rows, 0).astype(np.int64) if ids is None else ids
        self._id_order = self.ids.argsort(kind="stable")
        self.leaf_column = np.zeros(len(lines), np.int64)  # by row: a leaf's variable

    def find_children(self, rows: Ints, first: int, step: int = 1) -> tuple[Ints, Ints]:
        """Resolve the ids in the cells `[first::step]` of `rows`. Return parents and children."""
        parents, cells = self.lines.slice_cells(rows, first, step)
        ids = self.lines.to_integers(parents, cells, "a child's id")
        sorted_ids = self.ids[self._id_order]
        is_range = (np.diff(sorted_ids) == 1).all()  # as most writers number their nodes
        ranks = ids - sorted_ids[0] if is_range else sorted_ids.searchsorted(ids)
        children: Ints = self._id_order.take(ranks, mode="clip")
        if (is_missing := self.ids[children] != ids).any():
            row, child = parents[is_missing.argmax()], ids[is_missing.argmax()]
            self.lines.reject_row(row, f"the child {child} of node {self.ids[row]} is missing")
        return parents, children

    def add_products(self, rows: Ints) -> Ints:
        """Add an empty product for each of `rows`. Errors in it are reported at that row."""
        self._row = np.concatenate([self._row, rows])
        return self.add_grid(PRODUCT, np.empty((len(rows), 0)))

    def add_leaf_tables(self, rows: Ints, log_weights: Floats) -> None:
        """Add leaf edges to the values 0, 1, ...; each row repeats once for each of its values."""
        self.add_edges(LEAF, rows, np.arange(len(rows)) - rows.searchsorted(rows), log_weights)

    def check_truncation(self, text: str) -> bool:
        """Reject a file that seems to be truncated inside its last line's weights.

        Return whether that line is unterminated, so that it may be truncated elsewhere.
        """
        row, last_line = len(self.lines) - 1, text[text.rfind("\n") + 1 :]
        if not last_line or "#" in last_line or self.lines.line_number[row] != text.count("\n") + 1:
            return False
        parent, _, log_weight = self.collect_edges()
        weights = np.exp(log_weight.clip(max=_MAX_LOG_WEIGHT))
        totals = np.bincount(parent, weights, len(self))
        errors = np.where(np.equal(self.kind, PRODUCT), 0, abs(totals - 1))
        # The other lines show how coarsely this file rounds its weights, if it normalises them.
        rounding = max(np.delete(errors, row).max(initial=0), _MIN_ROUNDING)
        is_normalised = rounding < _MAX_ROUNDING and weights[parent == row][:-1].sum() < 1
        if is_normalised and errors[row] > _TRUNCATION_FACTOR * rounding:
            self.lines.reject_row(
                row,
                "the file may be truncated: its last line has no newline, and weights that sum "
                f"to {totals[row]:.7g}. If it is complete, add a newline",
            )
        return True

    def build_circuit(
        self, root: int, sizes: Ints | None = None, *, check_scope: bool, smooth: bool = False
    ) -> Circuit:
        """`sizes` are declared domain sizes. With `check_scope`, `root` needs every variable."""
        variables, net = self._assign_slots(self.build_arrays(), sizes)
        ids = self.ids[self._row]
        try:
            circuit = assemble_circuit(variables, net, root, ids, 0.0, limits.EDGES * smooth)
        except CircuitError as error:
            line = self.lines.line_number[self._row[root if error.node is None else error.node]]
            raise CircuitError(f"line {line}: {error}", error.node) from None
        if check_scope and len(circuit.variables) < len(variables):
            name = next(x.name for x in variables if x.name not in circuit.variables)
            message = f"the last node, the root, lacks {name}: the file may be truncated"
            self.lines.reject_row(root, message)
        return circuit

    def _assign_slots(
        self, net: CircuitArrays, declared: Ints | None
    ) -> tuple[list[Variable], CircuitArrays]:
        """Infer the variables, and convert the targets of the leaf edges from values to slots."""
        is_leaf_edge = net.find_leaf_edges()
        rows, values = compute_segment_ids(net.start)[is_leaf_edge], net.child[is_leaf_edge]
        if len(values):
            with prefix_errors(f"line {self.lines.line_number[rows[values.argmax()]]}"):
                limits.check_domain(values.max() + 1)
        columns = np.unique(self.leaf_column[rows])
        variable = columns.searchsorted(self.leaf_column[rows])
        sizes = np.full(len(columns), 2) if declared is None else declared[columns]
        np.maximum.at(sizes, variable, values + 1)
        check_limit(sizes.sum(), limits.VALUES, "values")
        pairs = zip(columns.tolist(), sizes.tolist(), strict=True)
        variables = [Variable(f"x{column}", tuple(range(size))) for column, size in pairs]
        return variables, net.replace_slots(compute_offsets(sizes)[variable] + values)
