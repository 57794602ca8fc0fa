"""The size check behind every limit on nodes, edges and values."""

import numpy as np

from spnopt.errors import BudgetError


def check_limit(count: float | np.integer, limit: float, noun: str) -> None:
    if count > limit:
        raise BudgetError(f"too many {noun}: the limit is {limit:,}")
