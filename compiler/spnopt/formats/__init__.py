"""Read and save circuits. The format is detected from the content, and its module loads lazily."""

import gzip
import os
import re
from pathlib import Path
from pkgutil import resolve_name

from spnopt._support.files import PathLike, write_atomically
from spnopt.circuit import Circuit
from spnopt.errors import FormatError
from spnopt.text import prefix_errors, read_text

__all__ = ["get_writer_module", "is_lossy", "read_circuit", "save_circuit"]

_FIRST_LINE = re.compile(r"^[ \t]*(?!#|//|c\b)(\S.{0,200})", re.MULTILINE)

# The parser for each pattern of the first line that is not a comment.
_READERS = {
    r"\{": "json_detection:parse_json",
    r"psdd\b|[LT]\s+\d": "juice:parse_psdd",
    r"jpc\b": "juice:parse_jpc",
    r"\([\d,\s]+(\)|$)": "libra:parse_libra",
    r"\(|[A-Z]\w+\(": "spflow_text:parse_equation",
    r"(?i)(\d+\s+)?([+*]|indicator|i|l|categorical)\s": "spn:parse_spn",
    r"(?i)(BAYES|MARKOV)\b": "uai:parse_uai",
    r"(?i)(network|variable)\b|/\*": "bif:parse_bif",
}
_WRITERS = {".json": "native", "": "native", ".spn": "spn_writer", ".spn2l": "spn_writer"}
_GZIP_LEVEL = 6  # trades file size against compression time


def read_circuit(path: PathLike) -> Circuit:
    """Read a circuit from a file in any known format, gzipped or not."""
    if os.path.isfile(Path(path, "spac.m")):  # noqa: PTH113  (it never raises)
        raise FormatError(f"{path}: this is a Libra directory: flatten it to .ac with libra spn2ac")
    text = read_text(path)
    first = _FIRST_LINE.search(text)
    if first is None:
        raise FormatError(f"{path}: the file has no nodes")
    with prefix_errors(path):
        for pattern, reader in _READERS.items():
            if re.match(pattern, first[1]):
                # Only the suffix distinguishes toulbar2's tables of logarithms from UAI's.
                is_log = reader == "uai:parse_uai" and _get_suffix(path) == ".lg"
                parse = resolve_name(f"spnopt.formats.{reader}")
                circuit: Circuit = parse(text, log=True) if is_log else parse(text)
                return circuit
        line = text.count("\n", 0, first.start()) + 1
        raise FormatError(f"line {line}: {first[1][:40]!r} matches no supported network format")


def save_circuit(circuit: Circuit, path: PathLike) -> None:
    """Write spnopt's JSON to a .json file and pyspn's text to a .spn file; gzipped after .gz."""
    to_text = resolve_name(f"spnopt.formats.{get_writer_module(path)}:to_text")
    with prefix_errors(path):
        data = to_text(circuit).encode()
    with write_atomically(path) as temporary:
        is_gzip = Path(path).suffix.lower() == ".gz"
        temporary.write_bytes(gzip.compress(data, _GZIP_LEVEL, mtime=0) if is_gzip else data)


def is_lossy(circuit: Circuit, path: PathLike) -> bool:
    """Whether `save` would write some of the circuit's names or labels only as comments."""
    from spnopt.formats.spn_writer import format_legend

    return get_writer_module(path) == "spn_writer" and bool(format_legend(circuit.variables))


def get_writer_module(path: PathLike) -> str:
    """Return the module that writes the suffix of `path`, or raise FormatError."""
    suffix = _get_suffix(path)
    if suffix not in _WRITERS:
        raise FormatError(f"{path}: a circuit is saved as .json or .spn, not as {suffix}")
    return _WRITERS[suffix]


def _get_suffix(path: PathLike) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix
