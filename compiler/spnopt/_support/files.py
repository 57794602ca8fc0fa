"""Atomic file writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spnopt.errors import FormatError

PathLike = str | os.PathLike[str]


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise FormatError(f"{path}: cannot write: it is not a regular file")
    temporary_path = target.with_name(f".{os.urandom(4).hex()}.{target.name}")
    try:
        yield temporary_path
        if target.exists():
            temporary_path.chmod(target.stat().st_mode)
        temporary_path.replace(target)
    except OSError as error:
        raise FormatError(f"{path}: cannot write: {error.strerror or error}") from error
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


def write_text(path: PathLike, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")
