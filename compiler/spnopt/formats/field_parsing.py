"""Convert the fields of untyped records, such as JSON objects, to arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from padd.arrays import Bools, Floats, Ints
from spnopt.errors import FormatError, SpnoptError
from spnopt.text import prefix_errors

_BRACKETS_TO_SPACES = str.maketrans("[],", "   ")


@contextmanager
def translate_errors(location: object) -> Iterator[None]:
    """Report a missing or mistyped field as a FormatError at `location`."""
    with prefix_errors(location):
        try:
            yield
        except SpnoptError:
            raise
        except KeyError as error:
            raise FormatError(f"{error} is missing") from error
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
            raise FormatError(f"malformed field: {' '.join(str(error).split()):.120}") from error


def parse_floats(value: Any) -> Floats:
    """Return a flat array. A printed array, such as '[0.3 0.7]', is accepted too."""
    if value is None:
        raise FormatError("it has no parameters yet")
    if isinstance(value, str):
        value = value.translate(_BRACKETS_TO_SPACES).split()
    return np.array(value, dtype=np.float64).ravel()


def parse_integers(value: Any, name: str, minimum: int = 0) -> Ints:
    numbers = parse_floats(value)
    if not is_exact_integer(numbers, minimum).all():
        raise FormatError(f"expected integers >= {minimum} in {name}")
    return numbers.astype(np.int64)


def is_exact_integer(numbers: Floats, minimum: int) -> Bools:
    """Return the mask of the integers from `minimum` that a float represents unambiguously."""
    return (numbers >= minimum) & (numbers < 2**53) & np.equal(numbers, np.floor(numbers))
