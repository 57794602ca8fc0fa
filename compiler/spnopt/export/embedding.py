"""A circuit's log-probability as a linear expression in the user's model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from spnopt.circuit import Circuit, Value, Variable
from spnopt.errors import QueryError
from spnopt.export.adapters import ModelAdapter, create_adapter
from spnopt.export.error_budget import ErrorBudget
from spnopt.passes.diagrams import to_diagrams
from spnopt.solving.search import warmup


@dataclass(frozen=True, eq=False, repr=False)
class EmbeddedCircuit:
    """At every solution, `log_probability <= exact(solution) <= log_probability + error`.

    Without `two_sided`, the second inequality holds only where `log_probability` is maximised.
    """

    log_probability: Any  # a linear expression, for an objective
    error: float
    _adapter: ModelAdapter
    _circuit: Circuit
    _indicators: list[Any]

    def at_least(self, log_probability: float) -> Any:
        """Return a constraint that excludes every point with `exact` below `log_probability`."""
        if math.isnan(log_probability):
            raise QueryError("log_probability must be a number, got nan")
        return self._adapter.build_lower_bound(log_probability)

    def indicator(self, name: str, value: object) -> Any:
        """Return the binary variable that is 1 when the input `name` equals `value`."""
        return self._indicators[self._circuit.variables.get_slot(name, value)]

    def assignment(self, solution: Any) -> dict[str, Value]:
        """Return the values of the inputs that are variables, in a `CpSolver` or `SolveResult`."""
        labels = [(x.name, value) for x in self._circuit.variables for value in x.values]
        values = self._adapter.get_values(solution, self._indicators)
        return dict(label for label, value in zip(labels, values, strict=True) if value > 0.5)

    def exact(self, solution: Any) -> float:
        """Return ln P(inputs, evidence) at `solution`, evaluated on the circuit."""
        inputs = self._circuit.variables.encode_evidence(self.assignment(solution))
        return float(self._circuit.evaluate_inputs(inputs))

    def __repr__(self) -> str:
        count = len(self._circuit.variables)
        return f"<EmbeddedCircuit: {count:,} variables, within {self.error:.2g} nats>"


def add_circuit(
    model: Any,
    circuit: Circuit,
    inputs: Mapping[str, Any] | Sequence[Any],
    evidence: Mapping[str, object] | None = None,
    *,
    error: float | None = None,
    two_sided: bool = True,
) -> EmbeddedCircuit:
    """Add ln P(inputs, evidence) to a `CpModel` or a `mathopt.Model`, with the rest summed out.

    `inputs` maps names to, or lists in the circuit's order: an integer variable or expression that
    equals the value; a dict from values to binary variables; a constant; or None to sum it out.
    An input that is not a constant may also have a set or likelihoods in `evidence`.
    The inputs are constrained to the circuit's domains and to points of nonzero probability.
    `error` is the maximum approximation error of the sums, in nats. The default target is 0.01.
    With `two_sided=False` the model is a flow alone, which is smaller, but whose expression
    may only be maximised or limited from below.
    """
    adapter = create_adapter(model)
    if error is not None and not 0 < error < math.inf:
        raise QueryError(f"error must be a positive number of nats, got {error}")
    free, observed = {}, dict(evidence or {})
    uncertain = set(circuit.variables.find_uncertain(observed))
    for name, item in _index_by_name(circuit, inputs).items():
        is_free = isinstance(item, Mapping) or adapter.is_expression(item)
        if name in observed and not (is_free and name in uncertain):
            raise QueryError(f"{name} is both an input and evidence")
        if is_free:
            free[name] = _validate_input(adapter, circuit.variables[name], item)
        else:
            observed[name] = item
    warmup.prepare_circuit(circuit)
    conditioned = circuit.condition(observed, free)
    adapter.lower_circuit(to_diagrams(conditioned.simplified), ErrorBudget(error), two_sided)
    # `model` is first modified here, so invalid input leaves it unchanged.
    indicators = [b for x in conditioned.variables for b in _link_input(adapter, x, free[x.name])]
    expression, error_bound = adapter.add_lowering(indicators)
    return EmbeddedCircuit(expression, error_bound, adapter, conditioned, indicators)


def _index_by_name(circuit: Circuit, inputs: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    names = circuit.variables.names
    if not hasattr(inputs, "keys"):
        if len(inputs) != len(names):
            raise QueryError(f"expected {len(names)} inputs, one per variable, got {len(inputs)}")
        inputs = dict(zip(names, inputs, strict=True))
    by_name = {circuit.variables[str(name)].name: item for name, item in dict(inputs).items()}
    return {name: item for name, item in by_name.items() if item is not None}


def _validate_input(adapter: ModelAdapter, variable: Variable, item: Any) -> Any:
    """Return an expression unchanged, and a dict of binary variables keyed by position."""
    name, values = variable.name, variable.values
    if variable.densities:
        raise QueryError(f"{name} is continuous: pass a number, or omit it")
    if isinstance(item, Mapping):
        for indicator in item.values():
            adapter.check_expression(name, indicator)
        return {variable.get_position(value): indicator for value, indicator in item.items()}
    if not all(isinstance(v, int | float) and adapter.is_representable(v) for v in values):
        raise QueryError(
            f"{name} has values, such as {values[-1]!r}, that no variable of this model can "
            "equal: pass a dict from each value to a binary variable"
        )
    adapter.check_expression(name, item)
    return item


def _link_input(adapter: ModelAdapter, variable: Variable, item: Any) -> list[Any]:
    """Add and return the indicators of `variable`, constrained to agree with `item`."""
    indicators = adapter.add_one_hot(len(variable.values))
    if isinstance(item, dict):
        for position, indicator in enumerate(indicators):
            adapter.add_equality([indicator], [1], item.get(position, 0))
    else:
        adapter.add_equality(indicators, variable.values, item)
    return indicators
