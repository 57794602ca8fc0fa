"""Libra's .ac and maxspn's .spn: domain sizes, then nodes numbered in order, then EOF."""

import re

import numpy as np

from padd.arrays import Ints
from spnopt.circuit import LEAF, PRODUCT, SUM, Circuit, compute_log_weights
from spnopt.errors import FormatError
from spnopt.formats import limits
from spnopt.formats.line_importer import LineImporter
from spnopt.formats.node_lines import NodeLines

_HEADER = re.compile(r"\s*\(([0-9, \t]+)\)")
_END = re.compile(r"\n[ \t]*EOF\b")
_KEYWORDS = {"v": 0, "n": 1, "+": 2, "*": 3}


def parse_libra(text: str) -> Circuit:
    header, end = _HEADER.match(text), _END.search(text)
    if header is None:
        raise FormatError("line 1: expected the variables' domain sizes, like (2 2 3)")
    if end is None:
        raise FormatError("there is no line EOF: the file may be truncated")
    declared = np.array(header[1].replace(",", " ").split(), float)
    limits.check_domain(declared.max(initial=0))
    sizes = declared.astype(np.int64)
    body = "\n" * header[0].count("\n") + text[header.end() : end.start()]
    lines = NodeLines.from_text(body, _KEYWORDS)
    importer = LineImporter(lines, np.arange(len(lines)))
    indicators, constants, sums, products = map(lines.find_rows, range(4))
    _add_indicators(importer, lines, indicators, sizes)

    lines.check_rows(constants, lines.lengths[constants] == 1, "n needs one number")
    log_constants = compute_log_weights(lines.get_cells(constants, 0))
    importer.add_edges(SUM, constants, importer.add_products(constants), log_constants)

    for rows in (sums, products):
        lines.check_rows(rows, lines.lengths[rows] > 0, "the node has no children")
    importer.add_edges(PRODUCT, *importer.find_children(products, 0))
    if len(constants) == 0 and _has_weights(lines, sums):
        is_paired = lines.lengths[sums] % 2 == 0
        lines.check_rows(sums, is_paired, "a sum needs pairs of a child and a log-weight")
        log_weights = lines.slice_cells(sums, 1, 2)[1]
        importer.add_edges(SUM, *importer.find_children(sums, 0, 2), log_weights)
    else:
        importer.add_edges(SUM, *importer.find_children(sums, 0))
    return importer.build_circuit(len(lines) - 1, sizes, check_scope=False)


def _add_indicators(importer: LineImporter, lines: NodeLines, rows: Ints, sizes: Ints) -> None:
    lines.check_rows(rows, lines.lengths[rows] == 2, "v needs a variable and a value")
    columns = importer.leaf_column[rows] = lines.get_integers(rows, 0, "a variable")
    lines.check_rows(rows, columns < len(sizes), f"the first line declares {len(sizes)} variables")
    values = lines.get_integers(rows, 1, "a value")
    lines.check_rows(rows, values < sizes[columns], "the value is outside the declared domain")
    importer.add_edges(LEAF, rows, values)


def _has_weights(lines: NodeLines, sums: Ints) -> bool:
    """Whether the sums are maxspn's: their second, fourth, ... cells cannot all be children."""
    cells = lines.slice_cells(sums, 1, 2)[1]
    if (lines.lengths[sums] % 2 == 0).all() and not cells.any():
        return True
    return bool(((cells < 0) | (cells != np.floor(cells))).any())
