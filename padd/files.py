"""Saving and loading diagrams as JSON, without loss of precision."""

import json
import os
import re
import uuid
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

from padd.diagram import Diagram
from padd.errors import FileError, PaddError
from padd.manager import Manager
from padd.polynomial import Parameter, Polynomial

# Version 2 adds labels. It is written only when needed, so that older readers load other files.
_FORMAT, _LABELLED_FORMAT = "padd 1", "padd 2"


def dump(path: str | os.PathLike[str], roots: Mapping[str, Diagram]) -> None:
    """Write named diagrams of one manager. The file is replaced atomically."""
    if not isinstance(roots, Mapping) or not roots:
        raise PaddError('roots must map at least one name to a diagram, as in {"value": u}')
    manager = next(iter(roots.values())).manager
    store = manager._store
    nodes = store.list_reachable(map(manager.to_node, roots.values()))
    index_of = {node: index for index, node in enumerate(nodes)}
    values = {node: store.values[node] for node in nodes if node in store.values}
    leaves = {node: Polynomial.of(v) for node, v in values.items() if not isinstance(v, str)}
    domains = {name: manager.get_values(name) for name in manager.var_levels}
    labels = {name: domain for name, domain in domains.items() if not isinstance(domain, range)}

    def encode_node(node: int) -> dict[str, Any]:
        if node in leaves:
            terms = leaves[node].terms.items()
            return {"terms": [[str(c), *sorted(p.name for p in monomial)] for monomial, c in terms]}
        if node in values:
            return {"label": values[node]}
        children = [index_of[child] for child in store.children[node]]
        return {"var": manager.var_at_level(store.levels[node]), "children": children}

    document = {
        "format": _LABELLED_FORMAT if labels else _FORMAT,
        "exact": store.is_exact,
        "variables": [[name, labels.get(name, len(domain))] for name, domain in domains.items()],
        "parameters": sorted({p for leaf in leaves.values() for p in leaf.parameters}),
        "nodes": list(map(encode_node, nodes)),
        "roots": {name: index_of[root.node] for name, root in roots.items()},
    }
    temporary_path = Path(path).parent / f".{uuid.uuid4().hex}.tmp"
    try:
        temporary_path.write_text(json.dumps(document) + "\n", encoding="utf-8")
        temporary_path.replace(path)
    except OSError as error:
        temporary_path.unlink(missing_ok=True)
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def load(path: str | os.PathLike[str], manager: Manager | None = None) -> dict[str, Diagram]:
    """Read a file written by `dump` into `manager`, whose order may differ, or into a new one."""
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise FileError(f"{path} is not JSON: {error}") from None
    if not isinstance(document, dict) or document.get("format") not in (_FORMAT, _LABELLED_FORMAT):
        expected = f'"format": "{_FORMAT}" or "{_LABELLED_FORMAT}"'
        raise FileError(f"{path} is not a diagram file: expected {expected}")
    location = "the header"
    try:
        if manager is None:
            manager = Manager(exact=document["exact"] is True)
        for name, domain in document["variables"]:
            if isinstance(domain, int):
                manager.declare(name, size=domain)
            else:
                manager.declare(name, values=domain or [])
        parameters = {fields[0]: Parameter(*fields) for fields in document["parameters"]}
        nodes: dict[int, Diagram] = {}
        for index, entry in enumerate(document["nodes"]):
            location = f"node {index}"
            if "terms" in entry:
                terms = (_parse_term(term, parameters) for term in entry["terms"])
                nodes[index] = manager.constant(Polynomial.sum(terms))
            elif "label" in entry:
                nodes[index] = manager.constant(str(entry["label"]))
            else:
                nodes[index] = manager.branch(entry["var"], [nodes[c] for c in entry["children"]])
        location = "the roots"
        return {name: nodes[index] for name, index in document["roots"].items()}
    except KeyError as error:
        raise FileError(f"{path}, {location}: {error} is missing or not defined earlier") from None
    except (ValueError, TypeError, IndexError, AttributeError, ZeroDivisionError) as error:
        raise FileError(f"{path}, {location}: {error}") from None


def _parse_term(term: list[Any], parameters: Mapping[str, Parameter]) -> Polynomial:
    coefficient, *names = term
    monomial, text = frozenset(parameters[name] for name in names), str(coefficient)
    is_rational = re.fullmatch(r"-?\d+(/\d+)?", text)
    return Polynomial({monomial: Fraction(text) if is_rational else float(text)})
