"""The timer that the benchmark scripts share."""

import time


def time_call(function, *arguments, **options):
    """Return the result of calling `function`, and the elapsed seconds."""
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started
