"""Rendering of graphs as SVG or DOT. In both formats, labels are escaped."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from html import escape
from unicodedata import east_asian_width

from padd.graph import DisplayGraph, Edge, Node, SubgraphView
from padd.layout import GraphLayout, LayoutNode, Point, compute_layout

_CHARACTER_WIDTH, _LINE_HEIGHT = 7.3, 15  # pixels, in a monospace font of size 12
_MAX_LABEL_LENGTH, _MAX_NOTE_LENGTH = 56, 112  # characters; a tooltip has the full text
_MARGIN, _GRAPH_GAP, _CAPTION_HEIGHT, _MIN_ROW_WIDTH = 14, 44, 26, 1000  # pixels
_ROW_ASPECT_RATIO = 4  # keeps tall graphs in one row, which fits a screen better
_WIDTH_STEP = 16  # node widths round up to this, so that similar graphs share a cached layout
_TEXT_CACHE_SIZE = 4096  # labels; most recur in many graphs
_TEXT_COLOUR, _MUTED, _HIGHLIGHT, _HIGHLIGHT_FILL = "#1f2933", "#66727f", "#c2410c", "#ffedd5"
_FILL = {"oval": "#e4eefb", "box": "#ffffff"}
_FONT = "ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace"

ViewRegistrar = Callable[[SubgraphView], int]


@dataclass(frozen=True, repr=False)
class Picture:
    """Graphs from left to right, with lines of text under them. Notebooks display it as SVG."""

    graphs: Sequence[DisplayGraph]
    notes: Sequence[str] = ()

    def to_svg(self, register_view: ViewRegistrar | None = None) -> str:
        """Return an SVG image. `register_view` gives each folded node its `data-open` attribute."""
        parts = []
        layouts = list(map(_layout_graph, self.graphs))
        row_width = max([_MIN_ROW_WIDTH, *(_ROW_ASPECT_RATIO * each.height for each in layouts)])
        x = y = width = bottom = 0.0
        for graph, layout in zip(self.graphs, layouts, strict=True):
            span = max(layout.width, _measure_text(graph.caption))
            if x and x + span > row_width:
                x, y = 0, bottom + _GRAPH_GAP
            top = y + _CAPTION_HEIGHT * bool(graph.caption)
            parts.append(_render_text(graph.caption, (x + span / 2, y + 6), f' fill="{_MUTED}"'))
            parts.append(f'<g transform="translate({x + (span - layout.width) / 2:g} {top:g})">')
            parts += map(_render_edge, graph.edges, layout.curves, layout.labels, strict=True)
            for node, box, centre in zip(graph.nodes, layout.nodes, layout.centres, strict=True):
                parts += _render_node(node, box, centre, register_view)
            parts.append("</g>")
            width, bottom = max(width, x + span), max(bottom, top + layout.height)
            x += span + _GRAPH_GAP
        for note in self.notes:
            bottom += _LINE_HEIGHT + 6
            width = max(width, _measure_text(note, _MAX_NOTE_LENGTH))
            parts.append(_render_text(note, (0, bottom), ' text-anchor="start"', _MAX_NOTE_LENGTH))
        width, height = round(width) + 2 * _MARGIN, round(bottom) + 2 * _MARGIN
        size, corner = f'width="{width}" height="{height}"', -_MARGIN
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} '
            f'viewBox="{corner} {corner} {width} {height}" font-family="{_FONT}" font-size="12" '
            f'text-anchor="middle" fill="{_TEXT_COLOUR}">'
            f'<rect x="{corner}" y="{corner}" {size} fill="#fff"/>{"".join(parts)}</svg>\n'
        )

    def to_dot(self) -> str:
        """Return the source for Graphviz, with one cluster for each graph."""
        lines = [f"label={_quote_label(*self.notes)}", "ordering=out", "edge [dir=none]"]
        highlight = f' color="{_HIGHLIGHT}"'
        for g, (nodes, edges, caption, _) in enumerate(self.graphs):
            lines.append(f"subgraph cluster{g} {{ label={_quote_label(caption)} peripheries=0")
            for n, node in enumerate(nodes):
                style = " peripheries=2" * bool(node.folded) + highlight * node.is_highlighted
                label = _quote_label(*node.lines)
                lines.append(f"  g{g}n{n} [label={label} shape={node.shape}{style}]")
            for tail, head, label, is_dashed, is_highlighted in edges:
                style = f"style={'dashed' if is_dashed else 'solid'}" + highlight * is_highlighted
                text = f" label={_quote_label(label)}" if label else ""
                lines.append(f"  g{g}n{tail} -> g{g}n{head} [{style}{text}]")
            lines.append("}")
        return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __repr__(self) -> str:
        return f"<Picture of {sum(len(graph.nodes) for graph in self.graphs)} nodes>"


def _layout_graph(graph: DisplayGraph) -> GraphLayout:
    edges = tuple((edge.tail, edge.head, _measure_text(edge.label)) for edge in graph.edges)
    # Ranks are renumbered, so that graphs of one shape at different levels share a cached layout.
    ranks: dict[int, int] = {}
    nodes = tuple(
        _measure_node(node, None if node.rank is None else ranks.setdefault(node.rank, len(ranks)))
        for node in graph.nodes
    )
    return compute_layout(nodes, edges, graph.is_layered)


def _render_edge(edge: Edge, curve: str, label_centre: Point | None) -> str:
    colour = _HIGHLIGHT if edge.is_highlighted else _MUTED
    style = ' stroke-width="2.4"' * edge.is_highlighted + ' stroke-dasharray="5 4"' * edge.is_dashed
    label = _render_text(edge.label, label_centre, f' fill="{colour}"') if label_centre else ""
    return f'<path d="{curve}" fill="none" stroke="{colour}"{style}/>{label}'


def _render_node(
    node: Node, box: LayoutNode, centre: Point, register_view: ViewRegistrar | None
) -> Iterator[str]:
    classes = "node" + " folded" * bool(node.folded) + " highlighted" * node.is_highlighted
    data = "" if node.name is None else f' data-name="{escape(_escape_unprintable(node.name))}"'
    if node.folded and register_view:
        data += f' data-open="{register_view(node.folded)}"'
    yield f'<g class="{classes}"{data}>'
    paint = f'fill="{_FILL[node.shape]}" stroke="{_MUTED}"'
    if node.is_highlighted:
        paint = f'fill="{_HIGHLIGHT_FILL}" stroke="{_HIGHLIGHT}" stroke-width="1.6"'
    (x, y), rx, ry = centre, box.width / 2, box.height / 2
    for dy in (7, 3.5, 0) if node.folded else (0,):  # a folded node is three stacked shapes
        if node.shape == "oval":
            yield f'<ellipse cx="{x:g}" cy="{y + dy:g}" rx="{rx}" ry="{ry}" {paint}/>'
        else:
            corner = f'x="{x - rx:g}" y="{y + dy - ry:g}"'
            yield f'<rect {corner} width="{box.width}" height="{box.height}" rx="4" {paint}/>'
    for index, line in enumerate(node.lines):
        style = f' fill="{_HIGHLIGHT}" font-weight="bold"' * (index in node.highlighted_lines)
        yield _render_text(line, (x, y + _LINE_HEIGHT * (index - (len(node.lines) - 1) / 2)), style)
    yield "</g>"


def _measure_node(node: Node, rank: int | None) -> LayoutNode:
    width_factor, padding = (1.15, 17) if node.shape == "oval" else (1, 11)
    width = (max(map(_measure_text, node.lines), default=0) + 12) * width_factor
    width = _WIDTH_STEP * max(2, math.ceil(width / _WIDTH_STEP))
    return LayoutNode(width, _LINE_HEIGHT * len(node.lines) + padding, node.shape, rank)


def _render_text(text: str, anchor: Point, style: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    if not text:
        return ""
    full_text, shown = _escape_unprintable(text), _truncate_text(text, max_length)
    tooltip = f"<title>{escape(full_text)}</title>" if shown != full_text else ""
    return f'<text x="{anchor[0]:g}" y="{anchor[1] + 4:g}"{style}>{tooltip}{escape(shown)}</text>'


@lru_cache(maxsize=_TEXT_CACHE_SIZE)
def _measure_text(text: str, max_length: int = _MAX_LABEL_LENGTH) -> int:
    shown = _truncate_text(text, max_length)
    wide_count = 0 if shown.isascii() else sum(east_asian_width(c) in "WF" for c in shown)
    return round(_CHARACTER_WIDTH * (len(shown) + wide_count))


def _truncate_text(text: str, max_length: int) -> str:
    text, half = _escape_unprintable(text), max_length // 2
    return text if len(text) <= max_length else f"{text[: half - 1]}…{text[-half:]}"


def _escape_unprintable(text: str) -> str:
    """Use backslash escapes, since XML cannot contain control characters, even as entities."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _quote_label(*lines: str) -> str:
    """Escape for DOT, which interprets both backslashes and HTML entities in a quoted label."""
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;"}
    return '"' + "\\n".join(_escape_unprintable(line).translate(escapes) for line in lines) + '"'
