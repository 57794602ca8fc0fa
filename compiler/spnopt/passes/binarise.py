"""Convert a circuit to the paper's form: binary sums over indicator leaves."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np

from spnopt.circuit import LEAF, PRODUCT, SUM, Circuit, CircuitArraysBuilder, Variables
from spnopt.circuit.sweeps import EXACT, run_forward_pass

_CONSTANT = -1  # the image of a node with no query variable in its scope

type _Term = tuple[int, float]  # a child and its log-weight


def binarise_circuit(circuit: Circuit, query: Variables, evidence: Mapping[str, object]) -> Circuit:
    """Return a normalised circuit over `query` whose value is P(x, evidence).

    Unlike conditioning, this keeps every sum over a query variable, so that its latent stays
    explicit. A sum of k children becomes a balanced tree of k - 1 sums that share its id.
    """
    net, inputs = circuit.net, circuit.variables.encode_evidence(evidence)
    tape = run_forward_pass(net, inputs, EXACT)
    log_scale = tape.root_value + circuit.log_scale - circuit.log_total
    kinds, start, child, log_weight = (array.tolist() for array in net)
    log_mass, log_inputs = tape.value.tolist(), inputs.tolist()
    query_slots = [
        query.get_slot(x.name, value) if x.name in query else None
        for x in circuit.variables
        for value in x.values
    ]

    def list_nonzero_terms(n: int) -> list[_Term]:
        log_values = log_inputs if kinds[n] == LEAF else log_mass
        terms = ((e, log_weight[e] + log_values[child[e]]) for e in range(start[n], start[n + 1]))
        return [(child[e], term) for e, term in terms if term > -math.inf]

    reachable = {net.nodes - 1}
    for n in reversed(range(net.nodes)):
        if n in reachable and kinds[n] != LEAF:
            reachable.update(c for c, _ in list_nonzero_terms(n))

    builder = CircuitArraysBuilder()
    get_indicator = cache(lambda slot: builder.add_node(LEAF, [slot]))
    image: dict[int, int] = {}
    sources: list[int] = []  # for each new node, the node of `net` whose id it takes
    for n in sorted(reachable):
        terms = list_nonzero_terms(n)
        if kinds[n] == LEAF:
            terms = [(get_indicator(s), w) for c, w in terms if (s := query_slots[c]) is not None]
        else:
            terms = [(image[c], w) for c, w in terms if image[c] != _CONSTANT]
        if not terms:
            image[n] = _CONSTANT
        elif kinds[n] == PRODUCT:
            image[n] = builder.add_node(PRODUCT, [c for c, _ in terms])
        else:
            image[n] = _add_sum_tree(builder, terms)[0]
        sources += [n] * (len(builder) - len(sources))
    root = image[net.nodes - 1]
    builder.add_node(PRODUCT, [] if root == _CONSTANT else [root])
    return Circuit(query, builder.build_arrays(), circuit.ids[[*sources, -1]], log_scale)


def _add_sum_tree(builder: CircuitArraysBuilder, terms: list[_Term]) -> _Term:
    """Return a normalised node for `terms`, and the log of their total weight."""
    if len(terms) == 1:
        return terms[0]
    half = (len(terms) + 1) // 2
    left, left_weight = _add_sum_tree(builder, terms[:half])
    right, right_weight = _add_sum_tree(builder, terms[half:])
    total = float(np.logaddexp(left_weight, right_weight))
    return builder.add_node(SUM, [left, right], [left_weight - total, right_weight - total]), total
