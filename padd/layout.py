"""Node and edge coordinates. Graphviz receives only sizes, never text, so it needs no fonts."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

Point = tuple[float, float]
LayoutEdge = tuple[int, int, int]  # tail index, head index and label width

_LABEL_HEIGHT = 14
_POINTS_PER_INCH = 72
_CACHE_SIZE = 512  # trades memory for Graphviz calls on graphs of the same shape


class LayoutNode(NamedTuple):
    width: int
    height: int
    shape: str
    rank: int | None  # nodes of equal rank are drawn in one row


class GraphLayout(NamedTuple):
    """Coordinates in pixels from the top left."""

    width: float
    height: float
    nodes: Sequence[LayoutNode]
    centres: list[Point]
    curves: list[str]  # per edge, an SVG path
    labels: list[Point | None]


@lru_cache(maxsize=_CACHE_SIZE)
def compute_layout(
    nodes: tuple[LayoutNode, ...], edges: tuple[LayoutEdge, ...], is_layered: bool
) -> GraphLayout:
    """Compute a layered layout with edges downwards and in order, or a force-directed one."""
    import pygraphviz

    graph = pygraphviz.AGraph(string=_format_dot(nodes, edges, is_layered))
    output = json.loads(graph.draw(format="json0", prog="dot" if is_layered else "neato"))
    left, bottom, right, top = map(float, output["bb"].split(","))

    def parse_point(text: str) -> Point:
        x, y = map(float, text.split(","))
        return round(x - left, 1), round(top - y, 1)

    def parse_curve(text: str) -> str:
        first, *rest = (f"{x:g},{y:g}" for x, y in map(parse_point, text.split()))
        return f"M{first}C{' '.join(rest)}"

    objects = {item["name"]: item for item in output.get("objects", ())}
    splines = sorted(output.get("edges", ()), key=lambda spline: int(spline["id"]))
    centres = [parse_point(objects[str(index)]["pos"]) for index in range(len(nodes))]
    curves = [parse_curve(spline["pos"]) for spline in splines]
    labels = [parse_point(spline["lp"]) if "lp" in spline else None for spline in splines]
    return GraphLayout(right - left, top - bottom, nodes, centres, curves, labels)


def _format_dot(nodes: Sequence[LayoutNode], edges: Sequence[LayoutEdge], is_layered: bool) -> str:
    has_labels = any(label_width for _, _, label_width in edges)
    layered_options = f"ordering=out nodesep=0.2 ranksep={0.25 if has_labels else 0.45}"
    options = layered_options if is_layered else 'overlap=vpsc sep="+8" edge [len=1.4]'
    lines = [options, 'node [label="" fixedsize=true] edge [dir=none]']
    ranks = defaultdict(list)
    for index, (width, height, shape, rank) in enumerate(nodes):
        size = f"width={width / _POINTS_PER_INCH:.3f} height={height / _POINTS_PER_INCH:.3f}"
        lines.append(f"{index} [{size} shape={'ellipse' if shape == 'oval' else 'box'}]")
        if rank is not None:
            ranks[rank].append(str(index))
    lines += [f"{{rank=same {' '.join(row)}}}" for row in ranks.values() if len(row) > 1]
    for index, (tail, head, label_width) in enumerate(edges):
        # An empty table reserves the space of the label.
        table = f'<table width="{label_width}" height="{_LABEL_HEIGHT}"><tr><td></td></tr></table>'
        lines.append(f"{tail} -> {head} [id={index}{f' label=<{table}>' if label_width else ''}]")
    return "digraph {\n" + "\n".join(lines) + "\n}"
