"""Every error that spnopt raises on bad input."""

import sys


class SpnoptError(ValueError):
    """Bad input. The message is one line that names the cause and the location."""


class CircuitError(SpnoptError):
    """A circuit is malformed. `node` is the invalid node's index in the input."""

    def __init__(self, message: str, node: int | None = None) -> None:
        super().__init__(message)
        self.node = node


class FormatError(SpnoptError):
    """A file or a library's object cannot be read or written."""


class QueryError(SpnoptError):
    """A query, evidence or option is invalid for the circuit."""


class ImpossibleEvidenceError(QueryError):
    """The evidence has probability zero."""


class ConstraintError(SpnoptError):
    """A constraint is malformed, or the chosen solver does not support it."""


class BudgetError(SpnoptError):
    """An input, or the model compiled from it, exceeds a stated limit."""


class MissingExtraError(SpnoptError):
    """An optional dependency is not installed."""

    def __init__(self, package: str, extra: str) -> None:
        remedy = f'run pip install ".[{extra}]" in your clone of spnopt'
        if extra == "pgmpy" and sys.version_info >= (3, 15):
            remedy = f"pgmpy 1.1 has no release for Python 3.15, so use Python 3.14 and {remedy}"
        super().__init__(f"this needs {package}: {remedy}")
