"""The time limit that every solver, pass and learner checks."""

import math
import time
from dataclasses import dataclass


class DeadlineExceeded(Exception):
    """Unwinds a computation at its deadline. Whoever set the deadline catches it."""


@dataclass(frozen=True, order=True, slots=True)
class Deadline:
    """An instant on `time.monotonic()`. `min` of two deadlines is the earlier one."""

    instant: float

    @classmethod
    def from_timeout(cls, seconds: float | None) -> Deadline:
        return cls(math.inf if seconds is None else time.monotonic() + float(seconds))

    @property
    def is_expired(self) -> bool:
        return time.monotonic() >= self.instant

    @property
    def remaining_seconds(self) -> float:
        return max(self.instant - time.monotonic(), 0.0)

    def check(self) -> None:
        if self.is_expired:
            raise DeadlineExceeded


NO_DEADLINE = Deadline(math.inf)
