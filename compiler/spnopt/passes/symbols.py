"""The display names and `padd` parameters of indicators and messages."""

import padd
from padd.sequences import LazySequence
from spnopt.circuit import Variables
from spnopt.passes.program import NO_SLOT, UNIT_MESSAGE


def format_indicator(variables: Variables, slot: int) -> str:
    index = int(variables.slot_variable[slot])
    name, value = variables[index].name, variables[index].values[slot - variables.start[index]]
    return f"[{name!r}={value}]" if "=" in name else f"[{name}={value}]"


def make_indicator(variables: Variables, slot: int, is_paper_form: bool = False) -> padd.Leaf:
    """Return a slot's indicator. If `is_paper_form`, a binary variable's are 1 - x and x."""
    if slot == NO_SLOT:
        return 1
    index = int(variables.slot_variable[slot])
    if is_paper_form and variables.sizes[index] == 2 and slot == variables.start[index]:
        return 1 - make_indicator(variables, slot + 1)
    return padd.binary(format_indicator(variables, slot), group=variables[index].name)


class IndicatorTable(LazySequence[padd.Leaf]):
    """Each slot's indicator, created on first access."""

    def __init__(self, variables: Variables, is_paper_form: bool) -> None:
        self._variables, self._is_paper_form = variables, is_paper_form
        self._indicators: dict[int, padd.Leaf] = {}

    def __len__(self) -> int:
        return self._variables.slot_count

    def _build_item(self, index: int) -> padd.Leaf:
        if index not in self._indicators:
            self._indicators[index] = make_indicator(self._variables, index, self._is_paper_form)
        return self._indicators[index]


def format_message(number: int) -> str:
    return f"u{number}"


def make_message(number: int) -> padd.Leaf:
    return 1 if number == UNIT_MESSAGE else padd.parameter(format_message(number))
