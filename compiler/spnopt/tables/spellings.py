"""Infer how a column formats its labels, so that imputed cells match the observed ones."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from spnopt.circuit import Value
from spnopt.tables.cells import BOOLEANS, parse_number

_FIXED_POINT = re.compile(r"[+-]?(\d+)(?:([.,])(\d+))?", re.ASCII)
_MAX_EXAMPLES = 8  # bounds the candidate formats, each of which is checked against every spelling


def infer_spellings(
    labels: Sequence[Value], observed: Mapping[int, str], defaults: Sequence[str] = ()
) -> tuple[str, ...]:
    """Return a spelling for each label.

    `observed` maps positions to the spellings in a column. The other labels use the first format
    that reproduces all of those; `defaults` is tried first.
    """
    default = dict(zip(labels, defaults or map(str, labels), strict=True)).__getitem__
    formats = [default, str, *_derive_formats(list(observed.values())[:_MAX_EXAMPLES])]
    matching = (f for f in formats if all(f(labels[k]) == text for k, text in observed.items()))
    format_label = next(matching, default)
    return tuple(observed.get(k) or format_label(label) for k, label in enumerate(labels))


def _derive_formats(examples: list[str]) -> Iterator[Callable[[Value], str]]:
    for example in examples:
        if example.casefold() in BOOLEANS:
            case = str.upper if example.isupper() else str.lower if example.islower() else str.title
            yield partial(_format_boolean, case)
        elif match := _FIXED_POINT.fullmatch(example):
            width, decimal_mark = len(match[1]) if match[1][0] == "0" else 1, match[2] or "."
            yield partial(_format_number, width, decimal_mark, len(match[3] or ""))
            yield partial(_format_number, width, decimal_mark, 0)


def _format_boolean(convert_case: Callable[[str], str], label: Value) -> str:
    return convert_case(str(label == 1)) if label in (0, 1) else str(label)


def _format_number(width: int, decimal_mark: str, precision: int, label: Value) -> str:
    integer, _, fraction = str(label).partition(".")
    fraction = fraction.ljust(precision, "0")
    text = integer.zfill(width + integer.startswith("-")) + decimal_mark * bool(fraction) + fraction
    return text if parse_number(text) == label else str(label)
