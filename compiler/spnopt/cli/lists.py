"""Comma-separated option values."""

import csv
from collections.abc import Iterable


def split_list(texts: Iterable[str] | None) -> list[str]:
    """Split each occurrence of an option at commas. A double-quoted item may contain commas."""
    lines = [line for text in texts or () for line in text.splitlines()]
    items = (item.strip() for row in csv.reader(lines, skipinitialspace=True) for item in row)
    return [item for item in items if item]
