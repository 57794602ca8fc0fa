"""Juice's text formats, .psdd and .jpc: variables from 1, log-weights, the root last."""

import re

import numpy as np

from padd.arrays import Floats, Ints
from spnopt.circuit import LEAF, PRODUCT, SUM, Circuit, compute_log_weights
from spnopt.formats.leaf_weights import tabulate_binomials
from spnopt.formats.line_importer import LineImporter
from spnopt.formats.node_lines import NodeLines

_COMMENT_OR_HEADER = re.compile(r"\n[ \t]*(?:c\b.*|(?:psdd|jpc)\b(?:[ \t]+\d+)?)")
_MAX_LOG_PROBABILITY = 1e-6  # above 0, to tolerate rounding


def parse_psdd(text: str) -> Circuit:
    importer, lines = _create_importer(text, "LTD")
    bernoullis, decisions = map(lines.find_rows, (1, 2))

    lengths = lines.lengths[bernoullis]
    _read_variables(importer, bernoullis, lengths.clip(4, 5), "T", "one or two log-probabilities")
    single, double = bernoullis[lengths == 4], bernoullis[lengths == 5]
    importer.add_leaf_tables(single.repeat(2), _read_bernoulli(lines, single, 3).ravel())
    importer.add_leaf_tables(*lines.slice_cells(double, 3))  # ln P(false), then ln P(true)

    _check_child_count(lines, decisions, 3, "triples of a prime, a sub and a log-weight")
    rows, log_weights = lines.slice_cells(decisions, 5, 3)
    elements = importer.add_products(rows)
    importer.add_edges(SUM, rows, elements, log_weights)
    for index in (3, 4):
        importer.add_edges(PRODUCT, elements, importer.find_children(decisions, index, 3)[1])
    importer.check_truncation(text)
    return importer.build_circuit(len(lines) - 1, check_scope=True)


def parse_jpc(text: str) -> Circuit:
    importer, lines = _create_importer(text, "LICBPS")
    indicators, tables, binomials, products, sums = map(lines.find_rows, range(1, 6))

    _read_variables(importer, indicators, 4, "I", "a value")
    importer.add_edges(LEAF, indicators, lines.get_integers(indicators, 3, "a value"))

    _read_variables(importer, tables, lines.lengths[tables].clip(min=4), "C", "log-probabilities")
    importer.add_leaf_tables(*lines.slice_cells(tables, 3))

    _read_variables(importer, binomials, 5, "B", "a trial count with a log-probability")
    trials = lines.get_integers(binomials, 3, "a trial count")
    log_weights = tabulate_binomials(trials, _read_bernoulli(lines, binomials, 4))
    importer.add_leaf_tables(binomials.repeat(trials + 1), log_weights)

    _check_child_count(lines, products, 1, "children")
    importer.add_edges(PRODUCT, *importer.find_children(products, 3))

    _check_child_count(lines, sums, 2, "pairs of a child and a log-weight")
    importer.add_edges(SUM, *importer.find_children(sums, 3, 2), lines.slice_cells(sums, 4, 2)[1])
    importer.check_truncation(text)
    return importer.build_circuit(len(lines) - 1, check_scope=True, smooth=True)


def _create_importer(text: str, letters: str) -> tuple[LineImporter, NodeLines]:
    """Parse the lines, whose kinds index `letters`, and add the literals, which are kind 0."""
    keywords = {letter: kind for kind, letter in enumerate(letters)}
    lines = NodeLines.from_text(text, keywords, _clean_block).drop_duplicates()
    importer, rows = LineImporter(lines), lines.find_rows(0)
    lines.check_rows(rows, lines.lengths[rows] == 3, "L needs an id, a vtree and a literal")
    literals = lines.get_cells(rows, 2)
    importer.leaf_column[rows] = lines.to_integers(rows, np.abs(literals), "a variable", 1) - 1
    importer.add_edges(LEAF, rows, (literals > 0).astype(np.int64))
    return importer, lines


def _clean_block(block: str) -> str:
    return _COMMENT_OR_HEADER.sub("\n", "\n" + block)[1:]


def _read_variables(
    importer: LineImporter, rows: Ints, length: Ints | int, keyword: str, parameters: str
) -> None:
    """Check that the leaves in `rows` have `length` cells, and record their variables."""
    message = f"{keyword} needs an id, a vtree, a variable and {parameters}"
    importer.lines.check_rows(rows, importer.lines.lengths[rows] == length, message)
    importer.leaf_column[rows] = importer.lines.get_integers(rows, 2, "a variable", 1) - 1


def _read_bernoulli(lines: NodeLines, rows: Ints, index: int) -> Floats:
    """Return ln(1 - p) and ln p, from the ln p in cell `index`."""
    log_p = lines.get_cells(rows, index)
    lines.check_rows(rows, log_p <= _MAX_LOG_PROBABILITY, "a log-probability must be a number <= 0")
    log_p = log_p.clip(max=0)
    return np.column_stack([compute_log_weights(-np.expm1(log_p)), log_p])


def _check_child_count(lines: NodeLines, rows: Ints, cells_per_child: int, noun: str) -> None:
    message = f"the node needs an id, a vtree, a count and that many {noun}"
    child_counts = (lines.lengths[rows] - 3) / cells_per_child
    lines.check_rows(rows, child_counts > 0, message)
    lines.check_rows(rows, child_counts == lines.get_cells(rows, 2), message)
