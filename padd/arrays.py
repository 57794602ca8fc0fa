"""Array types, and the few operations on ragged arrays that numpy lacks."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


def to_read_only[Scalar: np.generic](values: ArrayLike, dtype: type[Scalar]) -> NDArray[Scalar]:
    """Return a contiguous read-only view, so that each kernel is compiled for one array type."""
    view = np.ascontiguousarray(values, dtype).view()
    view.setflags(write=False)
    return view


def compute_offsets(lengths: ArrayLike) -> Ints:
    """Return the start of each segment of the given `lengths`, and the end of the last."""
    counts = np.asarray(lengths, dtype=np.int64)
    start = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=start[1:])
    return start


def compute_segment_ids(start: Ints) -> Ints:
    """Return the segment index of each entry."""
    return np.arange(len(start) - 1).repeat(start[1:] - start[:-1])


def renumber_kept(kept: Bools) -> Ints:
    """Return each kept entry's index among the kept ones, and -1 for the rest."""
    return np.where(kept, kept.cumsum() - 1, -1)


def gather_segments(start: Ints, segments: Ints) -> tuple[Ints, Ints]:
    """Return the offsets and the entry indices of the concatenation of `segments`."""
    lengths = start[segments + 1] - start[segments]
    offsets = compute_offsets(lengths)
    return offsets, np.arange(offsets[-1]) + (start[segments] - offsets[:-1]).repeat(lengths)
