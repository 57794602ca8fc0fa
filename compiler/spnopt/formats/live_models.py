"""Circuits from other libraries' live models. No library is imported here."""

from collections.abc import Callable
from pkgutil import resolve_name

from spnopt.circuit import Circuit
from spnopt.errors import FormatError
from spnopt.formats.field_parsing import translate_errors
from spnopt.solving.search import warmup

# A model's top-level package, and the function that converts it.
_CONVERTERS = {
    "spn": "node_records:from_object",
    "deeprob": "node_records:from_object",
    "spflow": "spflow_modules:to_circuit",
    "cirkit": "cirkit_layers:to_circuit",
    "pyjuice": "pyjuice_nodes:to_circuit",
    "pgmpy": "pgmpy_models:to_circuit",
}


def from_model(model: object) -> Circuit:
    """Convert a model of SPFlow (1.x or legacy), deeprob-kit, cirkit, PyJuice or pgmpy."""
    circuit = model if isinstance(model, Circuit) else _convert_model(model)
    warmup.preload_kernels(circuit)
    return circuit


def _convert_model(model: object) -> Circuit:
    for ancestor in type(model).__mro__:
        package = ancestor.__module__.partition(".")[0]
        if package in _CONVERTERS:
            convert: Callable[..., Circuit] = resolve_name(f"spnopt.formats.{_CONVERTERS[package]}")
            with translate_errors(f"{package} {type(model).__name__}"):
                return convert(model)
    raise FormatError(
        f"a {type(model).__name__} is not a model of SPFlow, deeprob-kit, cirkit, PyJuice or "
        "pgmpy; for a file, use spnopt.load"
    )
