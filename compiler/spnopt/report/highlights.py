"""What an assignment highlights: the indicators that are 1, and each sum's maximal term."""

import math
from collections.abc import Mapping

import numpy as np

from padd.drawing import DiagramSource
from spnopt.passes.diagrams import Diagrams
from spnopt.passes.program import UNIT_MESSAGE, BilinearProgram
from spnopt.passes.symbols import format_indicator

type Assignment = Mapping[str, object]


def build_highlights(diagrams: Diagrams, assignment: Assignment) -> DiagramSource:
    """Return a source that highlights each latent's maximal term, and the indicators that are 1."""
    variables = diagrams.variables
    slots = {variables.get_slot(name, value) for name, value in assignment.items()}
    log_values: list[float] = []
    latent_values = {}
    for component in range(len(diagrams.node)):
        terms = diagrams.get_terms(component)
        if (branches := diagrams.branches.get(component)) is None:
            log_values.append(next((weight for slot, weight in terms if slot in slots), -math.inf))
            continue
        pairs = zip(terms, branches, strict=True)
        log_terms = [weight + sum(log_values[c] for c in branch) for (_, weight), branch in pairs]
        latent_values[diagrams.names[component]] = int(np.argmax(log_terms))
        log_values.append(np.logaddexp.reduce(log_terms))
    return DiagramSource(latent_values, {format_indicator(variables, slot) for slot in slots})


def trace_messages(
    program: BilinearProgram, assignment: Assignment
) -> tuple[list[float], set[int]]:
    """Return each message's log-value, and the steps on the path of maximal terms from the last."""
    log_values, log_terms = program.evaluate_terms(program.variables.encode_evidence(assignment))
    maximal_steps, message = set(), program.step_count
    while message != UNIT_MESSAGE:
        maximal_steps.add(message - 1)  # step i defines message i + 1
        terms = range(program.start[message - 1], program.start[message])
        message = int(program.source[max(terms, key=log_terms.__getitem__)])
    return log_values, maximal_steps
