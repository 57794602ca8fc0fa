"""Size limits on input. Each is checked before the structure that it bounds is built."""

import numpy as np

from spnopt.circuit.limits import check_limit

NODES = 20_000_000
EDGES = 50_000_000
DOMAIN = 100_000  # values of one variable
VALUES = 10_000_000  # of all variables together
NESTING = 100_000  # brackets in SPFlow text


def check_domain(size: float | np.integer) -> None:
    check_limit(size, DOMAIN, "values of one variable")
