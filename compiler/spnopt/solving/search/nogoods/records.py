"""Mutable scalars for kernels, which can update a numpy record but not a tuple."""

from typing import Any

import numpy as np


def allocate_record(integer_fields: tuple[str, ...], float_fields: tuple[str, ...]) -> Any:
    """Return a record of zeros. In plain Python, numpy's attributes such as `size` hide fields."""
    fields = [(name, "i8") for name in integer_fields] + [(name, "f8") for name in float_fields]
    return np.zeros(1, np.dtype((np.record, fields)))[0]
