"""The output of elimination: a bilinear program in flat arrays."""

from dataclasses import dataclass

from padd.arrays import Ints
from padd.program import NO_FACTOR, StraightLineProgram
from padd.program import UNIT_MESSAGE as UNIT_MESSAGE
from spnopt._support.readonly import ReadOnly
from spnopt.circuit import Variables

NO_SLOT = NO_FACTOR


@dataclass(frozen=True, eq=False, repr=False)
class BilinearProgram(ReadOnly, StraightLineProgram):
    """A program that equals the circuit, and whose factors are the indicators.

    The default formulation has two kinds of step: one source times the slots of one variable, and
    a weighted sum of sources.
    """

    variables: Variables
    node: Ints  # per step, the id of the originating circuit node

    @property
    def slot(self) -> Ints:
        """Per term, the slot of its indicator, or NO_SLOT if it has none."""
        return self.factor
