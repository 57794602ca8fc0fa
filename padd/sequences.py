"""Sequences whose items are built on access."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload


class LazySequence[T](Sequence[T]):
    """A subclass defines `__len__`, and `_build_item` for a nonnegative index in range."""

    @abstractmethod
    def _build_item(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        key = range(len(self))[index]
        return list(map(self._build_item, key)) if isinstance(key, range) else self._build_item(key)


@dataclass(frozen=True, eq=False, repr=False)
class ExtendedSequence[T](LazySequence[T]):
    """The items of `base`, which stay lazy, followed by those of `suffix`."""

    base: Sequence[T]
    suffix: tuple[T, ...]

    def __len__(self) -> int:
        return len(self.base) + len(self.suffix)

    def _build_item(self, index: int) -> T:
        offset = index - len(self.base)
        return self.base[index] if offset < 0 else self.suffix[offset]
