"""The .spn text of pyspn (zero-based, root last) and SPNetworks.jl (one-based, root first)."""

import re

import numpy as np

from padd.arrays import Ints
from spnopt.circuit import LEAF, PRODUCT, SUM, Circuit, compute_log_weights
from spnopt.formats.line_importer import LineImporter
from spnopt.formats.node_lines import NodeLines

_KEYWORDS = {"+": 0, "*": 1, "indicator": 2, "l": 2, "i": 2, "categorical": 3}


def parse_spn(text: str) -> Circuit:
    lines = NodeLines.from_text(text, _KEYWORDS, _clean_block).drop_duplicates()
    sums, products, indicators, tables = map(lines.find_rows, range(4))
    lengths = lines.lengths
    is_paired = (lengths[sums] > 1) & (lengths[sums] % 2 == 1)
    lines.check_rows(sums, is_paired, "a sum needs an id, then pairs of a child and a weight")
    lines.check_rows(products, lengths[products] > 1, "a product needs an id, then its children")
    message = "an indicator needs an id, a variable and a value"
    lines.check_rows(indicators, lengths[indicators] == 3, message)
    lines.check_rows(tables, lengths[tables] > 2, "categorical needs an id, a variable and weights")

    importer = LineImporter(lines)
    base = int(importer.ids.min() > 0)
    rows, terms = importer.find_children(sums, 1, 2)
    importer.add_edges(SUM, rows, terms, compute_log_weights(lines.slice_cells(sums, 2, 2)[1]))
    rows, factors = importer.find_children(products, 1)
    importer.add_edges(PRODUCT, rows, factors)

    reason = "the file has no node 0, so " * base
    for rows in (indicators, tables):
        importer.leaf_column[rows] = lines.get_integers(rows, 1, reason + "a variable", base) - base
    values = lines.get_integers(indicators, 2, reason + "a value", base)
    importer.add_edges(LEAF, indicators, values - base)
    rows, weights = lines.slice_cells(tables, 2)
    importer.add_leaf_tables(rows, compute_log_weights(weights))
    root = _find_root(lines, importer.ids, np.concatenate([terms, factors]), base)
    is_unterminated = importer.check_truncation(text)
    if base:
        may_be_truncated = is_unterminated and root == len(lines) - 1
    else:  # a zero-based file that does not end in node 0 may have lost its last lines
        may_be_truncated = is_unterminated or bool(importer.ids[root] != 0)
    return importer.build_circuit(root, check_scope=may_be_truncated)


def _clean_block(block: str) -> str:
    return (re.sub(r"#.*", "", block) if "#" in block else block).lower()


def _find_root(lines: NodeLines, ids: Ints, children: Ints, base: int) -> int:
    """Return the row where the dialect puts the root, or else the only parentless inner node."""
    default = 0 if base else len(lines) - 1
    is_inner = lines.kind <= _KEYWORDS["*"]
    is_candidate = is_inner.copy()
    is_candidate[children] = False
    candidates = np.flatnonzero(is_candidate)
    if len(candidates) == 0 or is_candidate[default] or (ids[default] == 0 and is_inner[default]):
        return default
    if len(candidates) > 1:
        a, b = ids[candidates[:2]]
        lines.reject_row(candidates[1], f"nodes {a} and {b} both have no parent: ambiguous root")
    return int(candidates[0])
