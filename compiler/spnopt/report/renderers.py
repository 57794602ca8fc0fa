"""The implementation of `hooks.draw_picture`: the picture that notebooks display for each type."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any

from padd.picture import Picture
from spnopt.circuit import Circuit
from spnopt.passes.latent_order import Order
from spnopt.passes.steps import Step
from spnopt.report.circuits import circuit_picture
from spnopt.report.stages import decomposition_picture, draw_diagrams, graph_picture, step_picture


@singledispatch
def draw_picture(item: Any) -> Picture:
    """Draw a networkx graph, or an object of a type that is registered below."""
    return graph_picture(item)


draw_picture.register(Circuit, circuit_picture)
draw_picture.register(Mapping, draw_diagrams)
draw_picture.register(Order, decomposition_picture)
draw_picture.register(Step, step_picture)
