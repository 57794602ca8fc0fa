"""The learners' hyperparameters, and their validation."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

from spnopt._support.validation import check_choice, check_integer, check_number
from spnopt.errors import QueryError

MAX_WIDTH = 8
SEARCHES = ("auto", "greedy", "windmill", "exact")

_SMOOTHING_RANGE = 1e-6, 1e9
_TUNING_GRID = {"significance": (2e-4, 1e-2, 2e-3, 1e-5, 1e-7), "smoothing": (0.5, 4.0, 30.0)}

type ProgressHook = Callable[[float], object]
type LearnerSettings = SpnSettings | TreewidthSettings


@dataclass(frozen=True)
class SpnSettings:
    significance: float = 2e-4  # two columns are dependent when the G-test's p-value is lower
    min_rows: int = 20  # a slice with fewer rows is modelled as independent columns
    smoothing: float = 0.5  # pseudocount per degree of freedom; the prior is the parent cluster

    def __post_init__(self) -> None:
        if not 0 < self.significance < 1:
            raise QueryError(f"significance must be above 0 and below 1, not {self.significance!r}")
        check_number("min_rows", self.min_rows, 2)
        check_number("smoothing", self.smoothing, *_SMOOTHING_RANGE)


@dataclass(frozen=True)
class TreewidthSettings:
    width: int = 2
    search: str = "auto"
    smoothing: float | None = None  # pseudocount in rows; None chooses it by leave-one-out
    time_limit: float = math.inf

    def __post_init__(self) -> None:
        if self.width not in range(1, MAX_WIDTH + 1):  # an integral float is valid too
            check_integer("width", self.width, 1, MAX_WIDTH)
        check_choice("search", self.search, SEARCHES)
        if not self.time_limit > 0:
            raise QueryError(f"time_limit must be above 0, not {self.time_limit!r}")
        if self.smoothing is not None:
            check_number("smoothing", self.smoothing, *_SMOOTHING_RANGE)


def list_candidates(method: str, options: Mapping[str, Any], tune: bool) -> list[LearnerSettings]:
    """Return the settings to try. With `tune`, that is a grid over the options that are None."""
    check_choice("method", method, ("learnspn", "treewidth"))
    settings_type = SpnSettings if method == "learnspn" else TreewidthSettings
    fixed = {name: value for name, value in options.items() if value is not None}
    unsupported = sorted(fixed.keys() - {field.name for field in fields(settings_type)})
    if unsupported or (tune and method != "learnspn"):
        raise QueryError(f"{(unsupported or ['tune'])[0]} is not an option of the method {method}")
    grid: Mapping[str, Any] = _TUNING_GRID if tune else {}
    points = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    return list(dict.fromkeys(settings_type(**(point | fixed)) for point in points))
