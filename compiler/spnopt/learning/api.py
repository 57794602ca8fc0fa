"""`spnopt.learn`: read a table, score a learner on held-out rows, and refit it to all rows."""

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spnopt._support.deadline import Deadline
from spnopt._support.interrupts import restore_sigint_handler
from spnopt._support.validation import check_integer, check_number
from spnopt.circuit import Circuit, Variables
from spnopt.errors import QueryError
from spnopt.learning.data_matrix import DataMatrix
from spnopt.learning.dataset import read_dataset
from spnopt.learning.interned_table import TableOptions
from spnopt.learning.network import MarkovNetwork
from spnopt.learning.settings import LearnerSettings, ProgressHook, SpnSettings, list_candidates
from spnopt.learning.treewidth import learn_network
from spnopt.tables.markers import MarkerSpec


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LearnedCircuit(Circuit):
    """A Circuit with training metadata. Saving or pickling keeps only the circuit."""

    settings: LearnerSettings
    row_count: int
    held_out_row_count: int
    held_out_log_likelihood: float | None  # in nats per row; None if no row was held out
    network: MarkovNetwork | None  # from the treewidth method
    notes: tuple[str, ...]  # warnings for the user about how the table was read


def learn(
    table: Any,
    method: str | None = None,
    *,
    width: int | None = None,
    search: str | None = None,
    time_limit: float | None = None,
    significance: float | None = None,
    min_rows: int | None = None,
    tune: bool = False,
    smoothing: float | None = None,
    bins: Mapping[str, int] | None = None,
    ignore: Collection[str] = (),
    categorical: Collection[str] = (),
    missing: MarkerSpec = (),
    not_missing: MarkerSpec = (),
    header: bool | None = None,
    skip_lines: Iterable[int] | int = (),
    keep_rows: bool = False,
    validation: Any = None,
    holdout: float = 0.1,
    seed: int = 0,
    progress: ProgressHook = lambda fraction: None,
) -> LearnedCircuit:
    """Learn a circuit from every row of a CSV file, a DataFrame or a 2-D array.

    Args:
        method: "learnspn" or "treewidth"; by default "treewidth" when `width` is given.
        width, search, time_limit: for "treewidth", the maximum treewidth (2), the structure
            search ("auto", "greedy", "windmill" or "exact"), and the seconds for this call.
        significance, min_rows, tune: for "learnspn", the G-test's level, the minimum row count
            to split, and whether to choose settings by a grid search on the held-out rows.
        smoothing: the pseudocount, in rows.
        bins: the bin count for each numeric column to discretise.
        ignore: columns to exclude.
        categorical: columns to keep although they look continuous or like identifiers.
        missing, not_missing: words that are missing-value markers, such as "-99", and words that
            are labels, such as "NA". An item "region=NA" applies to one column.
        header: whether a file has a header; by default that is detected.
        skip_lines: the line numbers to skip in a file, from 1.
        keep_rows: whether a file's rows are records even if they look like totals or units.
        validation: a second table, to hold out instead of a fraction of the first.
        holdout: the fraction of rows that a trial run holds out and is scored on; 0 for no trial.
        progress: called with the fraction of the work completed, from 0 to 1.
    """
    restore_sigint_handler()
    method = method or ("learnspn" if width is None else "treewidth")
    options = {"width": width, "search": search, "time_limit": time_limit}
    options |= {"significance": significance, "min_rows": min_rows, "smoothing": smoothing}
    candidates = list_candidates(method, options, tune)
    deadline = Deadline.from_timeout(time_limit)
    check_number("holdout", holdout, 0, 0.5)
    check_integer("seed", seed, 0)
    if not isinstance(bins or {}, Mapping):
        raise QueryError(f"bins must map column names to bin counts, not {bins!r}")
    bins = {str(name): bin_count for name, bin_count in (bins or {}).items()}
    skip_lines = list(skip_lines) if isinstance(skip_lines, Iterable) else [skip_lines]
    for line in skip_lines:
        check_integer("each of skip_lines", line, 1)
    ignore, categorical = _list_names(ignore), _list_names(categorical)
    table_options = TableOptions(
        header, skip_lines, keep_rows, ignore, bins, categorical, missing, not_missing
    )
    variables, data, held_out, notes = read_dataset(table, validation, table_options)
    training = data
    if validation is None:
        is_held_out = np.random.default_rng(seed).permutation(len(data)) < int(holdout * len(data))
        training, held_out = data.select_rows(~is_held_out), data.select_rows(is_held_out)
    if tune and not len(held_out):
        raise QueryError("tuning needs held-out rows: raise holdout, or give a validation table")

    needs_refit = len(training) < len(data)
    trainer = _Trainer(variables, int(seed), len(candidates) + needs_refit, progress, deadline)
    fits = ((settings, *trainer.fit(training, settings)) for settings in candidates)
    scored_fits = ((_compute_log_likelihood(fit[1], held_out), *fit) for fit in fits)
    score, settings, circuit, network = max(scored_fits, key=lambda fit: fit[0])
    if needs_refit:
        circuit, network = trainer.fit(data, settings)
    if network:
        settings = replace(settings, smoothing=network.smoothing)
        if network.max_table_size > len(data) and network.width > 1:
            notes.append(
                f"a clique's table has {network.max_table_size:,} entries for {len(data):,} rows: "
                "a lower width, or fewer values, may predict better"
            )
    return LearnedCircuit(
        circuit.variables,
        circuit.net,
        circuit.ids,
        settings=settings,
        row_count=len(data),
        held_out_row_count=len(held_out),
        held_out_log_likelihood=score / len(held_out) if len(held_out) else None,
        network=network,
        notes=tuple(notes),
    )


def _list_names(names: Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))


@dataclass
class _Trainer:
    """Runs a learner `run_count` times, dividing the progress and the time limit equally."""

    variables: Variables
    seed: int
    run_count: int
    progress: ProgressHook
    deadline: Deadline
    completed_runs: float = 0.0
    overrun_seconds: float = 0.0  # what the previous run needed after its search; reserved next

    def fit(
        self, data: DataMatrix, settings: LearnerSettings
    ) -> tuple[Circuit, MarkovNetwork | None]:
        run_index, network = round(self.completed_runs), None
        if isinstance(settings, SpnSettings):
            from spnopt.learning.learnspn import learn_spn  # imports scipy

            circuit = learn_spn(data, self.variables, settings, self.seed, self._advance)
        else:
            timeout = self.deadline.remaining_seconds / (self.run_count - run_index)
            deadline = Deadline.from_timeout(max(timeout - self.overrun_seconds, 0))
            network = learn_network(
                data, self.variables, settings, self.seed, deadline, self._advance
            )
            search_end = min(time.monotonic(), deadline.instant)
            circuit = network.to_circuit()
            self.overrun_seconds = time.monotonic() - search_end
        self.completed_runs = run_index + 1
        self._advance(0)
        return circuit, network

    def _advance(self, fraction: float) -> None:
        self.completed_runs += fraction
        self.progress(min(self.completed_runs / self.run_count, 1.0))


def _compute_log_likelihood(circuit: Circuit, data: DataMatrix) -> float:
    positions = (block.cells.astype(np.int64) for block in data.split_blocks())
    blocks = map(circuit.variables.encode_positions, positions)
    return float(sum(circuit.simplified.evaluate_inputs(inputs).sum() for inputs in blocks))
