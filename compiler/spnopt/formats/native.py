"""spnopt's native JSON format, which is lossless."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from padd.arrays import compute_offsets
from spnopt.circuit import LEAF, PRODUCT, SUM, Circuit, CircuitArrays, Density, Variable
from spnopt.circuit.limits import check_limit
from spnopt.circuit.validate import assemble_circuit
from spnopt.errors import FormatError
from spnopt.formats import densities, limits
from spnopt.formats.field_parsing import parse_floats, parse_integers, translate_errors

FORMAT, VERSION = "spnopt", 1

_LETTERS = {SUM: "+", PRODUCT: "*", LEAF: "L"}
_KINDS = {letter: kind for kind, letter in _LETTERS.items()}


def to_text(circuit: Circuit) -> str:
    net = circuit.net
    document = {
        "format": FORMAT,
        "version": VERSION,
        "variables": [_encode_variable(variable) for variable in circuit.variables],
        "log_scale": circuit.log_scale,
        "ids": circuit.ids.tolist(),
        "kinds": "".join(map(_LETTERS.__getitem__, net.kind.tolist())),
        "counts": np.diff(net.start).tolist(),
        "children": net.child.tolist(),
        "log_weights": [None if w == -math.inf else w for w in net.log_weight.tolist()],
    }
    with translate_errors("cannot save the circuit"):
        encode = json.JSONEncoder(allow_nan=False, default=np.generic.item).encode
        return "{\n" + ",\n".join(f'"{k}": {encode(v)}' for k, v in document.items()) + "\n}\n"


def from_json(document: dict[str, Any]) -> Circuit:
    if document.get("version") != VERSION:
        raise FormatError(f"expected version {VERSION}, got {document.get('version')!r:.20}")
    with translate_errors("the variables"):
        variables = [_decode_variable(entry) for entry in document["variables"]]
        check_limit(sum(len(x.values) for x in variables), limits.VALUES, "values")
    with translate_errors("the nodes"):
        check_limit(len(document["kinds"]), limits.NODES, "nodes")
        check_limit(len(document["children"]), limits.EDGES, "edges")
        if not set(document["kinds"]) <= _KINDS.keys():
            raise FormatError(f"kinds must consist of the letters {' '.join(_KINDS)}")
        kinds = [_KINDS[letter] for letter in document["kinds"]]
        counts, children = (parse_integers(document[key], key) for key in ("counts", "children"))
        ids = parse_integers(document["ids"], "ids", -1)
        log_weights = parse_floats([-math.inf if w is None else w for w in document["log_weights"]])
        if not len(kinds) == len(counts) == len(ids):
            raise FormatError("kinds, counts and ids differ in length")
        if not counts.sum(dtype=float) == len(children) == len(log_weights):
            raise FormatError("children and log_weights must each have sum(counts) entries")
        log_scale = float(document["log_scale"])
        if not math.isfinite(log_scale):
            raise FormatError("log_scale is not finite")
    net = CircuitArrays.from_arrays(kinds, compute_offsets(counts), children, log_weights)
    return assemble_circuit(variables, net, ids=ids, log_scale=log_scale)


def _encode_variable(variable: Variable) -> dict[str, Any]:
    if not variable.densities:
        spellings = {"spellings": variable.spellings} if variable.spellings else {}
        return {"name": variable.name, "values": variable.values, **spellings}
    return {"name": variable.name, "densities": [_encode_density(d) for d in variable.densities]}


def _encode_density(density: Any) -> dict[str, Any]:
    if type(density) not in densities.FAMILIES.values():
        raise FormatError(f"cannot save a density of the class {type(density).__name__}")
    return {"family": type(density).__name__, **asdict(density)}


def _decode_variable(entry: dict[str, Any]) -> Variable:
    name = entry["name"]
    if not isinstance(name, str):
        raise FormatError(f"a name must be a string, got {name!r:.40}")
    if "densities" in entry:
        decoded = tuple(map(_decode_density, entry["densities"]))
        return Variable(name, tuple(range(len(decoded))), decoded)
    values = entry["values"]
    limits.check_domain(len(values))
    if not isinstance(values, list) or not all(isinstance(x, int | float | str) for x in values):
        raise FormatError(f"the values of {name!r} must be a list of numbers or strings")
    spellings = entry.get("spellings", [])
    if not isinstance(spellings, list) or not all(isinstance(x, str) for x in spellings):
        raise FormatError(f"the spellings of {name!r} must be a list of strings")
    return Variable(name, tuple(values), spellings=tuple(spellings))


def _decode_density(entry: dict[str, Any]) -> Density:
    parameters = {
        key: tuple(map(float, value)) if isinstance(value, list) else float(value)
        for key, value in entry.items()
        if key != "family"
    }
    if entry["family"] not in densities.FAMILIES:
        raise FormatError(f"unknown density family {entry['family']!r:.40}")
    density: Density = densities.FAMILIES[entry["family"]](**parameters)
    density.log_density(1.0)  # a list where a number belongs fails here, not in a query
    return density
