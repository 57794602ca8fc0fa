"""Exit statuses, tables, JSON lines and progress bars. No text is interpreted as markup."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import IntEnum
from unicodedata import east_asian_width


class ExitStatus(IntEnum):
    SUCCESS = 0
    NO_SOLUTION = 1
    INVALID_INPUT = 2
    INTERRUPTED = 130  # 128 + SIGINT, as shells report it
    BROKEN_PIPE = 141  # 128 + SIGPIPE


def escape_text(value: object) -> str:
    """Escape non-printable characters, including newlines and terminal control codes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def print_stderr(message: str) -> None:
    print(escape_text(message), file=sys.stderr)


def print_json(fields: Mapping[str, object]) -> None:
    """Print `fields` as one JSON line, with null for an infinite value."""
    finite = {k: None if x in (math.inf, -math.inf) else x for k, x in fields.items()}
    print(json.dumps(finite), flush=True)


def print_table(rows: Iterable[Sequence[object]], header: Sequence[object] = ()) -> None:
    """Print aligned columns without truncation or wrapping, so each row stays one line."""
    lines = [[escape_text(cell) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(_measure_width, column)) for column in zip(*lines, strict=True)]
    if header:
        lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = (x + " " * (w - _measure_width(x)) for x, w in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())


def _measure_width(text: str) -> int:
    return len(text) + sum(east_asian_width(c) in "WF" for c in text)


@contextmanager
def show_progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yield `update(advance=0, description="", completed=None)`. Only a terminal shows the bar."""
    if not sys.stderr.isatty():
        yield lambda advance=0, description="", completed=None: None
        return
    from rich import progress
    from rich.console import Console

    columns = [progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()]
    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        *(columns if total is not None else []),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task(escape_text(description), total=total)

    def update(advance: int = 0, description: str = "", completed: int | None = None) -> None:
        text = escape_text(description) or None
        bar.update(task, advance=advance, description=text, completed=completed)

    with bar:
        yield update
