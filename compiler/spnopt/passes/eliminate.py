"""The third pass: sum the latents out, context by context, into a bilinear program."""

from dataclasses import dataclass

from padd.elimination import FamilyProgram
from spnopt._support.deadline import Deadline
from spnopt.passes.latent_order import Order
from spnopt.passes.program import BilinearProgram


@dataclass(frozen=True, eq=False, repr=False)
class ContextProgram(BilinearProgram, FamilyProgram):
    """A program with one step for each context in which a `component` occurs."""


def eliminate_latents(order: Order, deadline: Deadline) -> ContextProgram:
    """Return a program in which every product is of one message and one indicator."""
    diagrams = order.diagrams
    program = diagrams.eliminate(order, check_deadline=deadline.check)
    node = diagrams.node[program.component]
    return ContextProgram(**vars(program), variables=diagrams.variables, node=node)


def predict_term_count(order: Order, work_limit: int, deadline: Deadline) -> int | None:
    """Count the terms of `eliminate_latents(order)`, or return None past `work_limit` terms."""
    diagrams = order.diagrams
    return diagrams.predict_term_count(order, work_limit=work_limit, check_deadline=deadline.check)
