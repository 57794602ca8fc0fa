"""Detect which JSON format a file has, and call its reader."""

import json

from spnopt.circuit import Circuit
from spnopt.errors import BudgetError, FormatError
from spnopt.formats import deeprob, native, node_records


def parse_json(text: str) -> Circuit:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        location = f"line {error.lineno}, column {error.colno}"
        raise FormatError(f"{location}: invalid JSON: {error.msg.removesuffix(' at')}") from None
    except ValueError:
        raise FormatError("the JSON contains a number with thousands of digits") from None
    except RecursionError:
        message = "the JSON is nested too deeply: use spnopt.from_model on the live model"
        raise BudgetError(message) from None
    if document.get("format") == native.FORMAT:
        return native.from_json(document)
    if "nodes" in document:
        return deeprob.from_json(document)
    if len(document) == 1 and isinstance(next(iter(document.values())), dict):
        return node_records.from_nested_json(document)
    raise FormatError("this JSON is not a network saved by spnopt, deeprob-kit or SPFlow")
