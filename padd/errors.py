"""The exceptions that `padd` raises."""


class PaddError(Exception):
    """The base class of every error in this package."""


class VariableError(PaddError, ValueError):
    """A variable or parameter is undeclared, inconsistently declared, or given an invalid value."""


class LeafError(PaddError, ValueError):
    """A leaf has a type or value that the operation does not support."""


class NotMultilinearError(LeafError):
    """A product would square a continuous parameter."""


class ManagerError(PaddError, ValueError):
    """A diagram was passed to a manager that does not own it."""


class NodeLimitError(PaddError):
    """An operation would exceed the manager's `max_nodes`."""


class FileError(PaddError, ValueError):
    """A file of diagrams cannot be read or written."""
