"""Impute a CSV file through a checkpoint file, from which an interrupted run resumes."""

import csv
import gzip
import hashlib
import io
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from spnopt._support.files import write_atomically
from spnopt.errors import FormatError, SpnoptError
from spnopt.imputation.imputer import RESULT_COLUMNS, Imputer
from spnopt.imputation.rows import Outcome
from spnopt.imputation.table_profile import TableProfile
from spnopt.tables import Row, Table, escape_cell, open_table
from spnopt.text import open_bytes, prefix_errors

_MAX_REPORTED_FAILURES = 5  # keeps the summary short; the output has the reason for every row

type Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]


@dataclass
class ImputationSummary:
    checkpoint_path: Path  # the checkpoint: it holds the finished rows until the run is complete
    status_counts: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)  # the first rows without a solution
    resumed_count: int = 0
    unobserved_count: int = 0  # rows filled without any evidence, as a footnote would be
    is_interrupted: bool = False


def impute_file(
    imputer: Imputer, data: Path, output: Path, progress: Progress
) -> ImputationSummary:
    """Write `output` atomically or, after Ctrl-C, keep the finished rows in the checkpoint.

    `progress(row_count)` is entered once the table is scanned, and receives row count increments.
    """
    if output.exists() and not output.is_file():
        raise FormatError(f"{output}: cannot write: it is not a regular file")
    with ExitStack() as stack:
        path = stack.enter_context(_make_rereadable(data))
        with open_table(path, imputer.variables, name=str(data)) as table:
            profile = imputer.scan_table(table)
        table = stack.enter_context(open_table(path, imputer.variables, name=str(data)))
        advance = stack.enter_context(progress(profile.row_count))
        checkpoint = output.with_name(f"{output.name}.{_hash_job(imputer, path)}.partial")
        summary = ImputationSummary(checkpoint)
        try:
            checkpoint.touch()
            with checkpoint.open("r+b") as file:
                writer = _CheckpointWriter(file, imputer, table, summary)
                writer.resume()
                advance(summary.resumed_count)
                writer.write_remaining_rows(profile, advance)
        except KeyboardInterrupt:
            summary.is_interrupted = True
            return summary
        except SpnoptError:  # the table must be corrected, which invalidates the checkpoint
            checkpoint.unlink()
            raise
        except OSError as error:
            raise FormatError(f"{output}: cannot write: {error.strerror or error}") from error
    opener = gzip.open if output.suffix.lower() == ".gz" else open
    with write_atomically(output) as path, checkpoint.open("rb") as source, opener(path, "wb") as f:
        shutil.copyfileobj(source, f)
    checkpoint.unlink()
    return summary


@contextmanager
def _make_rereadable(data: Path) -> Iterator[Path]:
    """Yield a path that can be read twice: `data`, or a temporary copy if it is a pipe."""
    if data.is_file():
        yield data
        return
    with TemporaryDirectory() as directory:
        copy = Path(directory, "table")
        with prefix_errors(data), open_bytes(data) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield copy


def _hash_job(imputer: Imputer, data: Path) -> str:
    """Hash everything that determines the output, so that only an identical job resumes."""
    with data.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    job, constraints = imputer.row_solver, imputer.row_solver.constraints
    matrix = constraints.start, constraints.column, constraints.coefficient
    for array in (*job.circuit.net, *matrix, constraints.lower, constraints.upper, job.fillable):
        digest.update(array.tobytes())
    names = list(imputer.variables), constraints.variables.names, constraints.helpers
    cells = [x.spellings for x in imputer.variables], imputer.markers
    options = job.rule_texts, job.solver, job.time_limit, astuple(job.settings)
    digest.update(ascii((names, cells, options)).encode())
    return digest.hexdigest()[:12]


@dataclass
class _CheckpointWriter:
    file: BinaryIO
    imputer: Imputer
    table: Table
    summary: ImputationSummary

    def resume(self) -> None:
        """Write the header, skip the rows already in the file, and truncate an incomplete one."""
        file, table, dialect = self.file, self.table, self.table.dialect
        preamble = list(dialect.titles)
        if table.header is not None:
            preamble.append(table.header + self.imputer.choose_result_columns(table))
        file.write("".join(map(self._format_line, preamble)).encode(dialect.encoding))
        end = file.tell()
        for cells in self._iter_complete_records():
            results = cells[table.width : table.width + len(RESULT_COLUMNS)]
            if len(results) < len(RESULT_COLUMNS) or (row := next(table.rows, None)) is None:
                break
            self._update_summary(row, *results)
            self.summary.resumed_count += 1
            end = file.tell()
        file.seek(end)
        file.truncate()

    def write_remaining_rows(self, profile: TableProfile, advance: Callable[[int], None]) -> None:
        table = self.table
        cell_by_slot = [
            (table.columns.get(reader.variable.name, -1), escape_cell(text))
            for reader in self.imputer.readers
            for text in profile.infer_spellings(reader)
        ]
        for row, outcome in self.imputer.iter_outcomes(table):
            cells = row.cells[: table.width] + [""] * (table.width - len(row.cells))
            for slot in outcome.slots:
                c, text = cell_by_slot[slot]
                cells[c] = text
            results = _format_outcome(outcome)
            self.file.write(self._format_line(cells + results + row.cells[table.width :]).encode())
            self.file.flush()
            self._update_summary(row, *results)
            advance(1)

    def _iter_complete_records(self) -> Iterator[list[str]]:
        lines = (line.decode() for line in self.file if line.endswith(b"\n"))
        with suppress(csv.Error, UnicodeError):
            yield from csv.reader(lines, delimiter=self.table.dialect.delimiter, strict=True)

    def _format_line(self, cells: Sequence[str]) -> str:
        text, dialect = io.StringIO(), self.table.dialect
        # With its default line terminator, the writer quotes cells that contain CR or LF.
        csv.writer(text, delimiter=dialect.delimiter).writerow(cells)
        return text.getvalue().removesuffix("\r\n") + dialect.newline

    def _update_summary(self, row: Row, status: str, log_probability: str, reason: str) -> None:
        summary, table = self.summary, self.table
        summary.status_counts[status] += 1
        if log_probability:
            columns = ((x, table.columns.get(x.variable.name)) for x in self.imputer.readers)
            has_evidence = any(x[row.cells[c]] != x[None] for x, c in columns if c is not None)
            summary.unobserved_count += not has_evidence
        elif not row.is_blank and len(summary.failures) < _MAX_REPORTED_FAILURES:
            summary.failures.append(f"{table.format_location(row)}: {reason}")


def _format_outcome(outcome: Outcome) -> list[str]:
    value = "" if outcome.log_probability is None else repr(round(outcome.log_probability, 9) + 0.0)
    return [outcome.status, value, escape_cell(outcome.reason)]
