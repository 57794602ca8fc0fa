"""The CSV file of benchmark results, from which an interrupted run resumes."""

import csv
import io
import math
import time
from pathlib import Path
from typing import NamedTuple

from spnopt._support.files import write_text
from spnopt.errors import FormatError
from spnopt.result import Status
from spnopt.tables import escape_cell, open_table
from spnopt.tables.cells import normalise_cell

_SAVE_INTERVAL = 2.0  # seconds; trades results lost in a crash against rewrites of the file


class BenchmarkRecord(NamedTuple):
    network: str
    case: int
    solver: str
    status: Status
    log_probability: float  # -inf without a solution, written as an empty cell
    log_bound: float
    seconds: float
    key: str  # a digest of the network, the case, the solver and its settings


class BenchmarkJournal:
    """Records indexed by network, case, solver and key. Records already in the file are kept."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        existing = _read_records(path) if path and path.is_file() and path.stat().st_size else []
        self._records = {(r.network, r.case, r.solver, r.key): r for r in existing}
        self.save()  # an unwritable `path` fails before any solver runs

    def find_record(self, network: str, case: int, solver: str, key: str) -> BenchmarkRecord | None:
        record = self._records.get((normalise_cell(network), case, solver, key))
        return record and record._replace(network=network)

    def add_record(self, record: BenchmarkRecord) -> None:
        network = normalise_cell(record.network)
        self._records[network, record.case, record.solver, record.key] = record
        if time.monotonic() > self._last_save_time + _SAVE_INTERVAL:
            self.save()

    def save(self) -> None:
        self._last_save_time = time.monotonic()
        if self._path is not None:
            buffer = io.StringIO()
            rows = [BenchmarkRecord._fields, *self._records.values()]
            cells = (["" if x == -math.inf else escape_cell(x) for x in row] for row in rows)
            csv.writer(buffer, lineterminator="\n").writerows(cells)
            write_text(self._path, buffer.getvalue())


def _read_records(path: Path) -> list[BenchmarkRecord]:
    records = []
    with open_table(path, header=True) as table:
        if tuple(map(normalise_cell, table.header or ())) != BenchmarkRecord._fields:
            cause = f"expected the columns {', '.join(BenchmarkRecord._fields)}"
            raise FormatError(f"{path}: cannot resume: {cause}; delete it or choose another file")
        for row in table:
            try:
                records.append(_parse_record(row.cells))
            except ValueError as error:
                raise FormatError(f"{table.format_location(row)}: cannot resume: {error}") from None
    return records


def _parse_record(cells: list[str]) -> BenchmarkRecord:
    network, case, solver, status, value, bound, seconds, key = map(normalise_cell, cells)
    numbers = float(value or "-inf"), float(bound), float(seconds)
    if math.isfinite(numbers[0]) == (status == Status.UNKNOWN) or not numbers[0] < math.inf:
        raise ValueError(f"log_probability {value!r} is inconsistent with status {status!r}")
    return BenchmarkRecord(network, int(case), solver, Status(status), *numbers, key)
