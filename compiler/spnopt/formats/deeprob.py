"""deeprob-kit's JSON: networkx's node-link form, of an SPN or of one Chow-Liu tree."""

from typing import Any

from spnopt.circuit import Circuit
from spnopt.errors import FormatError
from spnopt.formats import node_records
from spnopt.formats.field_parsing import translate_errors


def from_json(document: dict[str, Any]) -> Circuit:
    with translate_errors("the list of nodes"):
        nodes = {node["id"]: {**node, **node.get("params", {})} for node in document["nodes"]}
        if len(nodes) < len(document["nodes"]) or 0 not in nodes:
            raise FormatError("expected unique numeric ids, one of which is 0")
    with translate_errors("the list of edges"):
        edges = document["links" if "links" in document else "edges"]
        for edge in edges:
            for end in (edge["source"], edge["target"]):
                if end not in nodes:
                    raise FormatError(f"there is no node {end!r:.40}")
    is_tree = "weight" in nodes[0]
    with translate_errors("the tree" if is_tree else "the list of edges"):
        root = _to_tree_record(nodes, edges) if is_tree else _link_children(nodes, edges)
    return node_records.to_circuit(root, lambda node: (str(node.get("class")), node))


def _link_children(nodes: dict[int, Any], edges: list[Any]) -> Any:
    """Edges point from child to parent, and `idx` is the child's index."""
    for node in nodes.values():
        node["children"] = []
    for edge in sorted(edges, key=lambda edge: edge["idx"]):
        children = nodes[edge["target"]]["children"]
        if edge["idx"] != len(children):
            raise FormatError(f"node {edge['target']!r} needs one child at index {len(children)}")
        children.append(nodes[edge["source"]])
    if orphans := nodes.keys() - {edge["source"] for edge in edges} - {0}:
        raise FormatError(f"node {min(orphans)!r} has no parent")
    return nodes[0]


def _to_tree_record(nodes: dict[int, Any], edges: list[Any]) -> Any:
    """Edges point from parent to child."""
    index = {key: k for k, key in enumerate(nodes)}
    parents = {edge["target"]: index[edge["source"]] for edge in edges}
    if len(parents) < len(edges):
        raise FormatError("a node has two parents")
    return {
        "class": "BinaryCLT",
        "scope": [node["scope"] for node in nodes.values()],
        "tree": [parents.get(key, -1) for key in nodes],
        "params": [node["weight"] for node in nodes.values()],
    }
