"""Read a user's file as text, and prefix errors with their location."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spnopt._support.files import PathLike
from spnopt.errors import BudgetError, FormatError, SpnoptError

MAX_BYTES = 512 * 2**20  # of a file that is read into memory, after decompression

_GZIP_MAGIC = b"\x1f\x8b"
_PICKLE_AND_ZIP_MAGIC = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"PK\x03\x04")
_CHUNK_BYTES = 2**22


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prefix `location` to the message of any `SpnoptError` that the block raises."""
    try:
        yield
    except SpnoptError as error:
        separator = "," if str(error).startswith("line ") else ":"
        error.args = (f"{location}{separator} {error}",)
        raise


@contextmanager
def open_bytes(path: PathLike) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """Open a file, gzipped or not. Any failure to read it in the block is a FormatError."""
    try:
        with Path(path).open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"cannot read: the gzip data is damaged: {error}") from None
    except OSError as error:
        raise FormatError(f"cannot read: {error.strerror or error}") from None


def read_text(path: PathLike) -> str:
    """Return a UTF-8 file's text, with newlines for line ends and no byte-order mark."""
    with prefix_errors(path):
        data = _read_bytes(path)
        if data.startswith(_PICKLE_AND_ZIP_MAGIC):
            raise FormatError(
                "this is a pickle or a zip archive, which spnopt never opens: save it as text or, "
                "for another library's model, call spnopt.from_model(model).save('model.json')"
            )
        try:
            text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise FormatError(f"line {line}: this is not UTF-8 text: save it as UTF-8") from None
        if "\0" in text:
            raise FormatError("this is not UTF-8 text: save it as UTF-8")
        return text


def _read_bytes(path: PathLike) -> bytes:
    chunks, size = [], 0
    with open_bytes(path) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            chunks.append(chunk)
            size += len(chunk)
            if max(size, Path(path).stat().st_size) > MAX_BYTES:
                raise BudgetError(f"too many bytes: the limit is {MAX_BYTES:,}")
    return b"".join(chunks)
