"""Inspect CP-SAT messages through their text format, which covers every kind of constraint."""

import re
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

_VARIABLE_FIELD = re.compile(
    r"^( *(?:vars|literals|enforcement_literal|active_literals|f_direct|f_inverse|index|target): )"
    r"(-?\d+)$",
    re.MULTILINE,
)
_INTERVAL_FIELD = re.compile(r"^( *(?:[xy]_)?intervals: )(\d+)$", re.MULTILINE)
_NAME_FIELD = re.compile(r'^ *name: ".*\n?', re.MULTILINE)
_KIND = re.compile(r"^(\w+) \{", re.MULTILINE)


def get_kind(text: str) -> str | None:
    """Return the type of a constraint; None if it is empty."""
    return match[1] if (match := _KIND.search(text)) else None


def list_variables(text: str) -> list[int]:
    return [max(int(x), ~int(x)) for _, x in _VARIABLE_FIELD.findall(text)]


def renumber_references(
    text: str, map_literal: Callable[[int], int], map_interval: Callable[[int], int]
) -> str:
    text = _VARIABLE_FIELD.sub(lambda match: f"{match[1]}{map_literal(int(match[2]))}", text)
    return _INTERVAL_FIELD.sub(lambda match: f"{match[1]}{map_interval(int(match[2]))}", text)


def find_changes(proto: Any, exported: Any) -> dict[str, list[int]]:
    """Return the exported variables and constraints that differ in more than their names."""
    actual, changes = _split_messages(proto), {}
    for kind, expected in _split_messages(exported).items():
        pairs = enumerate(zip_longest(actual[kind][: len(expected)], expected, fillvalue=""))
        changes[kind] = [
            index
            for index, (new, old) in pairs
            if new != old and _NAME_FIELD.sub("", new) != _NAME_FIELD.sub("", old)
        ]
    return changes


def _split_messages(proto: Any) -> dict[str, list[str]]:
    """One call of `str` is many times faster than reading each message's fields."""
    messages, count = f"{proto}\n".split("\n}\n"), len(proto.variables)
    end = count + len(proto.constraints)
    assert len(messages) > end, "unexpected text format"
    return {"variable": messages[:count], "constraint": messages[count:end]}
