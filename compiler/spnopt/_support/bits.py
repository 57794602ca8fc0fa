"""Python integers as bit sets."""

from collections.abc import Iterator


def iter_set_bits(mask: int) -> Iterator[int]:
    """Yield the indices of the set bits, highest first."""
    while mask:
        index = mask.bit_length() - 1
        mask ^= 1 << index
        yield index
