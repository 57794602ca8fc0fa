"""Scopes, compared in linear time through 62-bit fingerprints."""

import random
from typing import NamedTuple

import numpy as np

from padd.arrays import Ints
from spnopt._support.jit import kernel
from spnopt.circuit.arrays import LEAF, PRODUCT, CircuitArrays

_MASK = (1 << 62) - 1


class Scopes(NamedTuple):
    """Per node: the sum of its variables' random codes, and its variable count."""

    fingerprint: Ints
    size: Ints
    invalid_node: int  # the first node with an invalid scope, or -1


def generate_hash_codes(count: int) -> Ints:
    return np.frombuffer(random.Random(0).randbytes(8 * count), np.int64) & _MASK | 1


def compute_scopes(net: CircuitArrays, slot_variable: Ints) -> Scopes:
    variable_count = int(slot_variable.max(initial=-1)) + 1
    fingerprint, size = np.zeros(net.nodes, np.int64), np.zeros(net.nodes, np.int64)
    slot_codes = generate_hash_codes(variable_count)[slot_variable]
    fill = _fill_scopes.select_implementation(net.edges)
    return Scopes(fingerprint, size, fill(net, slot_codes, variable_count, fingerprint, size))


@kernel
def _fill_scopes(
    net: CircuitArrays, codes: Ints, max_size: int, fingerprint: Ints, size: Ints
) -> int:
    kinds, start, child, _ = net
    for n in range(len(kinds)):
        for e in range(start[n], start[n + 1]):
            if kinds[n] == PRODUCT:
                fingerprint[n] = (fingerprint[n] + fingerprint[child[e]]) & _MASK
                size[n] += size[child[e]]
                continue
            code = codes[child[e]] if kinds[n] == LEAF else fingerprint[child[e]]
            if e > start[n] and code != fingerprint[n]:
                return n
            fingerprint[n], size[n] = code, 1 if kinds[n] == LEAF else size[child[e]]
        if size[n] > max_size:
            return n
    return -1
