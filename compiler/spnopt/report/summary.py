"""Summary tables of a compiled model, for the terminal and for the report."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spnopt.passes.costs import OrderCost
from spnopt.passes.model import Model

MAX_TABLE_ROWS = 2_000

# The limit on the cliques' total size, which is quadratic in the length of a chain.
_MIN_CLIQUE_ENTRIES, _CLIQUE_ENTRIES_PER_TERM = 20_000, 8
_HEURISTIC_TIMEOUT = 2.0  # seconds
_MAX_LISTED_NODES = 5  # in the table of the circuit nodes with the most rows


class SummaryTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def make_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], total: int = 0
) -> SummaryTable:
    """Truncate `rows`, and say so in the title. `total` is the count if already truncated."""
    cells, total = [list(map(str, row)) for row in rows[:MAX_TABLE_ROWS]], total or len(rows)
    suffix = f" (the first {len(cells):,} of {total:,})" * (len(cells) < total)
    return SummaryTable(title + suffix, header, cells)


def can_compute_cliques(model: Model) -> bool:
    diagrams = model.diagrams
    entry_count = sum(diagrams.scopes[latent].width for latent in diagrams.branches)
    return entry_count <= _MIN_CLIQUE_ENTRIES + _CLIQUE_ENTRIES_PER_TERM * len(diagrams.factor)


def collect_fields(model: Model) -> dict[str, object]:
    """Return the options, the pass statistics and the order costs as JSON-serialisable values."""
    return {
        "formulation": model.formulation,
        "order": model.order.heuristic,
        "lowering": model.lowering,
        "fallback": model.fallback,
        "passes": [stage._asdict() for stage in model.stats.passes],
        "orders": [cost._asdict() for cost in _compute_order_costs(model, _HEURISTIC_TIMEOUT)],
    }


def build_tables(model: Model, heuristic_timeout: float = _HEURISTIC_TIMEOUT) -> list[SummaryTable]:
    """Tabulate the options, each pass's sizes and time, the order costs, and rows by node."""
    heuristic = model.order.heuristic
    options = [
        ("formulation", model.formulation),
        ("order", heuristic),
        ("lowering", model.lowering),
    ]
    options += model.describe_task()
    if model.fallback:
        options.append(("no elimination", model.fallback))
    passes, orders = [], []
    for name, sizes, seconds in model.stats.passes:
        size_text = ", ".join(f"{quantity} {size:,}" for quantity, size in sizes.items())
        passes.append((name, "" if seconds is None else f"{seconds:.3f}", size_text))
    for name, *costs in _compute_order_costs(model, heuristic_timeout):
        cells = ("past the limit" if cost is None else f"{cost:,}" for cost in costs)
        orders.append((name + " (used)" * (name == heuristic), *cells))
    nodes = list(_iter_node_row_counts(model))
    tables = [
        SummaryTable("Model", (), options),
        SummaryTable("Passes", ("pass", "seconds", "sizes"), passes),
        SummaryTable("Ordering heuristics", ("heuristic", "width", "path width", "terms"), orders),
        SummaryTable("Circuit nodes with the most rows", ("node", "description", "rows"), nodes),
    ]
    return [table for table in tables if table.rows]


def _compute_order_costs(model: Model, timeout: float) -> list[OrderCost]:
    return model.compare_orders(timeout) if len(model.order) and can_compute_cliques(model) else []


def _iter_node_row_counts(model: Model) -> Iterator[tuple[str, str, str]]:
    diagrams = model.diagrams
    for node, row_count in model.rows_by_node().most_common(_MAX_LISTED_NODES):
        components = (diagrams.node == node).nonzero()[0].tolist()
        latent = next((diagrams.names[c] for c in components if c in diagrams.names), None)
        name = latent or diagrams.variables[diagrams.leaf_member[components[0]]].name
        yield f"#{node}", f"sum {name}" if latent else f"leaf of {name}", f"{row_count:,}"
