"""Circuits of known structure, and a reference evaluator for bilinear programs."""

import itertools
import math
import random

import numpy as np

from spnopt import CircuitBuilder, Problem
from spnopt._support.deadline import NO_DEADLINE
from spnopt.passes.options import CompileOptions
from spnopt.passes.pipeline import Pipeline


def compile_circuit(circuit, query=None, evidence=None, **options):
    return Problem(circuit, query, evidence).compile(**options)


def to_program(circuit, deadline=NO_DEADLINE, formulation="default", order=None, **options):
    return Pipeline(circuit, CompileOptions(formulation, order, **options), deadline).program


def build_chain(length):
    """A hidden Markov chain of two states."""
    rng, builder = random.Random(0), CircuitBuilder({f"x{i}": 2 for i in range(length)})
    tails = [[], []]
    for name in builder.variables.names:
        leaves = (builder.categorical(name, [rng.random(), 0.5]) for _ in tails)
        states = [builder.product([leaf, *tail]) for leaf, tail in zip(leaves, tails, strict=True)]
        tails = [[builder.sum(states, [rng.random(), 0.5])] for _ in tails]
    return builder.build()


def build_hidden_tree(depth, state_count=6):
    """A complete binary tree of hidden states, whose program has superlinear size."""
    rng, builder = random.Random(0), CircuitBuilder({f"x{i}": 2 for i in range(2**depth)})
    level = [
        [builder.categorical(name, [rng.random(), 0.5]) for _ in range(state_count)]
        for name in builder.variables.names
    ]
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=True)
        products = [list(map(builder.product, zip(*pair, strict=True))) for pair in pairs]
        level = [
            [builder.sum(children, [rng.random() for _ in children]) for _ in children]
            for children in products
        ]
    return builder.build()


def evaluate_program(program, assignment):
    """Return the log-value, independently of `BilinearProgram.evaluate_terms`."""
    active = {-1, *(program.variables.get_slot(name, value) for name, value in assignment.items())}
    terms = list(zip(program.source, program.slot, program.log_coefficient, strict=True))
    messages = [0.0]
    for first, end in itertools.pairwise(program.start):
        log_terms = [messages[source] + c for source, slot, c in terms[first:end] if slot in active]
        messages.append(np.logaddexp.reduce([-math.inf, *log_terms]))
    return messages[-1] + program.log_scale
