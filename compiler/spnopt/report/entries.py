"""The report's pictures and tables, in compressed chunks that the page decompresses on demand."""

import base64
import gzip
import json
from collections import deque
from collections.abc import Sequence
from typing import Literal, NamedTuple

from padd.graph import SubgraphView
from padd.picture import Picture
from spnopt.report.summary import SummaryTable

CHUNK_SIZE = 64  # entries; trades the compression ratio against the time to open one entry
MAX_GRAPH_NODES = 24  # so that a graph fits a screen
# The node limit over all the pictures of folded nodes. It grows with the circuit, within a range.
_UNFOLDED_PER_CIRCUIT_NODE, _MIN_UNFOLDED_NODES, _MAX_UNFOLDED_NODES = 2, 3_000, 60_000

type TargetKind = Literal["constraint", "node", "diagram", "step"]


class Link(NamedTuple):
    kind: TargetKind
    key: int | str  # the `SectionItem.key` of the target, or a circuit node's id
    label: str = ""  # by default, the page derives it from the kind and the key


class SectionItem(NamedTuple):
    title: str
    note: str
    entry: int  # the index in the EntryStore
    names: Sequence[str] = ()  # the search keys
    is_highlighted: bool = False
    key: int | str | None = None  # identifies the item in links and in the rows' origins


class Section(NamedTuple):
    name: str
    items: list[SectionItem]
    note: str = ""


class EntryStore:
    def __init__(self, circuit_node_count: int) -> None:
        node_limit = _MIN_UNFOLDED_NODES + _UNFOLDED_PER_CIRCUIT_NODE * circuit_node_count
        self._node_limit = min(node_limit, _MAX_UNFOLDED_NODES)
        self._entries: list[dict[str, object] | None] = []
        self._view_indices: dict[SubgraphView, int] = {}
        self._pending_views: deque[SubgraphView] = deque()

    def add_entry(
        self,
        picture: Picture | None,
        text: str = "",
        tables: Sequence[SummaryTable] = (),
        links: Sequence[Link] = (),
        row_scope: tuple[TargetKind, int | str] | None = None,
        full_text: str = "",
    ) -> int:
        """Store an item's content, and return its index.

        The page adds the rows of `row_scope`, and shows `full_text` collapsed.
        """
        svg = picture and picture.to_svg(self._register_view)
        entry: dict[str, object] = {
            "svg": svg,
            "text": text,
            "tables": tables,
            "links": links,
            "rowScope": row_scope,
        }
        self._entries.append(entry | {"fullText": full_text} if full_text else entry)
        return len(self._entries) - 1

    def pack_chunks(self) -> list[str]:
        """Draw the folded views breadth first, up to the node limit, and compress all entries."""
        node_count = 0
        while self._pending_views and node_count < self._node_limit:
            view = self._pending_views.popleft()
            graph = view.build_graph(MAX_GRAPH_NODES)
            svg = Picture([graph]).to_svg(self._register_view)
            self._entries[self._view_indices[view]] = {"svg": svg}
            node_count += len(graph.nodes)
        starts = range(0, len(self._entries), CHUNK_SIZE)
        return [compress_json(self._entries[i : i + CHUNK_SIZE]) for i in starts]

    def _register_view(self, view: SubgraphView) -> int:
        if view not in self._view_indices:
            self._view_indices[view] = len(self._entries)
            self._entries.append(None)
            self._pending_views.append(view)
        return self._view_indices[view]


def compress_json(value: object) -> str:
    """Return `value` as JSON, compressed with gzip and encoded in base 64."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def format_limit_note(shown_count: int, total: int, option: str) -> str:
    note = f"{shown_count:,} of {total:,} are listed. Draw any other with spnopt inspect {option}."
    return note * (shown_count < total)
