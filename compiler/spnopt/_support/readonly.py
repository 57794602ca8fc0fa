"""Read-only attributes and containers, for objects that derive state from what they expose.

The containers subclass `dict` and `list`, so they compare, serialise and concatenate like them.
"""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, NoReturn

import numpy as np

_MUTABLE_TYPES = frozenset({dict, list, np.ndarray})


def _reject_mutation(container: object, *args: object, **kwargs: object) -> NoReturn:
    kind = "dict" if isinstance(container, dict) else "list"
    raise TypeError(f"this {kind} is read-only: make a new object, or modify a .copy() of it")


class ReadOnlyDict[K, V](dict[K, V]):
    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = _reject_mutation
    clear = pop = popitem = setdefault = update = _reject_mutation

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # a copy belongs to the caller, so it is writable


class ReadOnlyList[T](list[T]):
    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _reject_mutation
    append = clear = extend = insert = pop = remove = reverse = sort = _reject_mutation

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def freeze[T](value: T) -> T:
    """Return a read-only copy of a dict or list, a read-only view of an array, or else `value`."""
    frozen: Any = value
    kind = type(frozen)
    if kind is dict:
        frozen = ReadOnlyDict(frozen)
    elif kind is list:
        frozen = ReadOnlyList(frozen)
    elif kind is np.ndarray and frozen.flags.writeable:
        frozen = frozen.view()
        frozen.setflags(write=False)
    return frozen  # type: ignore[no-any-return]


def read_only_property[T](method: Callable[[Any], T]) -> cached_property[T]:
    """Like `cached_property`, for a value that `freeze` must protect from its callers."""
    return cached_property(wraps(method)(lambda self: freeze(method(self))))


class ReadOnly:
    """A public attribute is assigned once, through `freeze`. Frozen dataclasses may inherit too."""

    __slots__ = ()

    def __post_init__(self) -> None:
        fields = vars(self)
        for name, value in fields.items():
            if type(value) in _MUTABLE_TYPES and name[0] != "_":
                fields[name] = freeze(value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        ReadOnly.__post_init__(self)

    def __setattr__(self, name: str, value: object) -> None:
        if name[0] != "_":
            if name in vars(self) or hasattr(type(self), name):
                raise _make_error(self, name)
            value = freeze(value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> NoReturn:
        raise _make_error(self, name)


def _make_error(owner: object, name: str) -> AttributeError:
    kind = type(owner).__name__
    return AttributeError(f"{kind}.{name} is read-only: make a new {kind}")
