"""Export a circuit's Bayesian network as a UAI or BIF file, or as a pgmpy model."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from padd.arrays import Floats
from spnopt._support.files import PathLike, write_atomically
from spnopt.bayesnet.network import BayesNet
from spnopt.circuit import Circuit, Variable
from spnopt.errors import FormatError, MissingExtraError, QueryError

_MIN_LOG_WEIGHT = math.log(np.finfo(float).tiny)
_BIF_TOKEN = re.compile(r"[A-Za-z0-9_.\-]+")


def write(
    circuit: Circuit,
    path: PathLike,
    query: Iterable[str] | None = None,
    evidence: Mapping[str, object] | None = None,
) -> list[Path]:
    """Write the network as `.uai` or `.bif`, and return the paths written.

    A `.uai` file comes with `.uai.query` and `.uai.evid`, which state the same marginal MAP
    problem: the evidence also sets the last node to 1. BIF stores neither query nor evidence.
    """
    target, evidence = Path(path), dict(evidence or {})
    if target.suffix.lower() == ".uai":
        queried = circuit.condition(evidence, query).variables
        # An .evid file holds only discrete labels, so other evidence goes into the tables.
        folded = [name for name in evidence if circuit.variables[name].densities]
        folded += circuit.variables.find_uncertain(evidence)
        network = _build_discrete_network(circuit, {name: evidence.pop(name) for name in folded})
        if query is not None and (continuous := [x.name for x in queried if x.densities]):
            raise QueryError(f"{continuous[0]} is continuous: observe it, or remove it from query")
        query_indices = [v for v, x in enumerate(network.variables) if x.name in queried]
        observed = [
            f"{v} {x.get_position(evidence[x.name])}"
            for v, x in enumerate(network.variables)
            if x.name in evidence
        ]
        contents = {
            target: _format_uai(network),
            Path(f"{target}.query"): _format_uai_list(query_indices),
            Path(f"{target}.evid"): _format_uai_list([*observed, f"{len(network.nodes) - 1} 1"]),
        }
    elif target.suffix.lower() == ".bif":
        if query is not None or evidence:
            raise FormatError(f"{path}: BIF stores no query or evidence; write a .uai file")
        contents = {target: _format_bif(_build_discrete_network(circuit, {}), target)}
    else:
        raise FormatError(f"{path}: a Bayesian network is written as .uai or .bif")
    with ExitStack() as stack:
        for output_path, text in contents.items():
            temporary_path = stack.enter_context(write_atomically(output_path))
            temporary_path.write_text(text, encoding="utf-8", newline="")
    return list(contents)


def to_pgmpy(circuit: Circuit) -> Any:
    """Return a pgmpy `DiscreteBayesianNetwork`, whose last node is the circuit's root."""
    try:
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.models import DiscreteBayesianNetwork
    except ImportError:
        raise MissingExtraError("pgmpy", "pgmpy") from None

    network, model = _build_discrete_network(circuit, {}), DiscreteBayesianNetwork()
    model.add_nodes_from(node.name for node in network.nodes)
    for parents, node, rows in _iter_cpts(network):
        model.add_edges_from([(parent.name, node.name) for parent in parents])
        names, sizes = [x.name for x in parents], [len(x.values) for x in parents]
        states = {x.name: list(x.values) for x in (*parents, node)}
        # add_cpds scans the earlier tables for duplicates, which is quadratic; these are distinct.
        model.cpds.append(TabularCPD(node.name, len(node.values), rows.T, names, sizes, states))
    return model


def _build_discrete_network(circuit: Circuit, evidence: Mapping[str, object]) -> BayesNet:
    """Condition on `evidence`, which fixes no discrete value, and keep the discrete variables."""
    discrete_names = [x.name for x in circuit.variables if not x.densities]
    if not discrete_names:
        raise QueryError("a Bayesian network needs at least one discrete variable")
    network = BayesNet.from_circuit(circuit.condition(evidence, discrete_names))
    if (log_weight := network.net.log_weight.min()) < _MIN_LOG_WEIGHT:
        raise FormatError(f"a weight of exp({log_weight:.0f}) is too small for a probability table")
    return network


def _iter_cpts(network: BayesNet) -> Iterator[tuple[list[Variable], Variable, Floats]]:
    """Yield (parents, node, table), with one row per parent configuration in row-major order."""
    for family, log_table in network.iter_families():
        *parents, node = (network.nodes[v] for v in family)
        yield parents, node, np.exp(log_table).reshape(-1, len(node.values))


def _format_uai_list(items: Sequence[object]) -> str:
    return " ".join(map(str, [len(items), *items])) + "\n"


def _format_uai(network: BayesNet) -> str:
    scopes, tables = [], []
    for family, table in network.iter_families():
        scopes.append(_format_uai_list(family))
        tables.append(f"\n{table.size}\n{' '.join(map(repr, np.exp(table).ravel().tolist()))}\n")
    sizes = " ".join(str(len(node.values)) for node in network.nodes)
    return "".join([f"BAYES\n{len(scopes)}\n{sizes}\n{len(scopes)}\n", *scopes, *tables])


def _format_bif(network: BayesNet, path: Path) -> str:
    for x in network.variables:
        for token in (x.name, *map(str, x.values)):
            if not _BIF_TOKEN.fullmatch(token):
                hint = "BIF allows only letters, digits, '_', '-' and '.'; write a .uai file"
                raise FormatError(f"{path}: invalid token {token!r} in variable {x.name!r}: {hint}")
    lines = ["network circuit {", "}"]
    for node in network.nodes:
        states = f"[ {len(node.values)} ] {{ {', '.join(map(str, node.values))} }}"
        lines += [f"variable {node.name} {{", f"  type discrete {states};", "}"]
    for parents, node, rows in _iter_cpts(network):
        condition = " | " * bool(parents) + ", ".join(x.name for x in parents)
        lines.append(f"probability ( {node.name}{condition} ) {{")
        for values, row in zip(product(*(x.values for x in parents)), rows.tolist(), strict=True):
            label = f"({', '.join(map(str, values))})" if parents else "table"
            lines.append(f"  {label} {', '.join(map(repr, row))};")
        lines.append("}")
    return "\n".join(lines) + "\n"
