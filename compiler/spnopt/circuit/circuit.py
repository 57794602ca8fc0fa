"""The Circuit type: evaluation, marginals, conditioning and sampling."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from padd.arrays import Bools, Floats, Ints, renumber_kept, to_read_only
from spnopt._support.files import PathLike
from spnopt._support.hooks import Drawable, save_circuit
from spnopt._support.validation import check_integer
from spnopt.circuit.arrays import CircuitArrays
from spnopt.circuit.batches import iter_input_batches
from spnopt.circuit.dense.detection import DenseLayers, find_dense_layers, may_be_dense
from spnopt.circuit.dense.evaluation import BATCH_SIZE, evaluate_batch
from spnopt.circuit.evidence import Evidence
from spnopt.circuit.limits import check_limit
from spnopt.circuit.sampling import MAX_SAMPLE_CELLS, build_frame, sample_positions
from spnopt.circuit.simplify import simplify_net
from spnopt.circuit.sweeps import BOUND, Tape, run_forward_pass, sweep_rows
from spnopt.circuit.variables import Value, Variables
from spnopt.errors import ImpossibleEvidenceError, QueryError

_MAX_BATCH_STEPS = 20_000_000  # per kernel call, to bound the latency of Ctrl-C and the memory
_MIN_DENSE_ROWS = 32  # fewer do not repay the detection of dense layers
_STEPS_PER_SLOT = 16  # a slot counts for more than an edge, since a batch stores it for every row


@dataclass(frozen=True, eq=False, repr=False)
class Circuit(Drawable):
    """A smooth, decomposable sum-product network, equal to `exp(log_scale)` times its root.

    Use `spnopt.load`, `CircuitBuilder` or `assemble_circuit`: this constructor does not validate.
    """

    variables: Variables
    net: CircuitArrays
    ids: Ints  # each node's id in the source file or model; conditioning preserves them
    log_scale: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "ids", to_read_only(self.ids, np.int64))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (list(self.variables), tuple(self.net), self.ids, self.log_scale)

    def __repr__(self) -> str:
        sizes = f"{len(self.variables):,} variables, {self.net.nodes:,} nodes"
        return f"<Circuit: {sizes}, {self.net.edges:,} edges>"

    @cached_property
    def simplified(self) -> Circuit:
        """The same function, normalised, with redundant structure removed."""
        return self.fold_inputs(
            np.zeros(self.variables.slot_count), np.ones(len(self.variables), bool)
        )

    @property
    def log_total(self) -> float:
        """The log of the sum over all assignments: 0 when the circuit is normalised."""
        return self.simplified.log_scale

    def log_probability(self, evidence: Evidence) -> float:
        """Return ln P(evidence). Unobserved variables are summed out.

        Here and in every method, a variable's evidence is a label, a set of labels, or a mapping
        from labels to likelihoods, which multiply the probability.
        """
        inputs = self.variables.encode_evidence(evidence)
        return float(self.simplified.evaluate_inputs(inputs)) - self.log_total

    def log_probabilities(self, rows: Any) -> Floats:
        """Return `log_probability` for each row of a DataFrame, a 2-D array or a list of dicts.

        None and NaN are summed out. An array has one column for each variable, in order.
        """
        min_size = BATCH_SIZE if may_be_dense(self.simplified.net) else 1
        values = map(self.simplified.evaluate_inputs, self._iter_batches(rows, min_size))
        return np.concatenate([np.empty(0), *values]) - self.log_total

    def marginals(self, evidence: Evidence | None = None) -> dict[str, dict[Value, float]]:
        """Return P(variable = value | evidence) for every discrete variable."""
        tables = self.batch_marginals([evidence or {}])
        return {
            name: dict(zip(self.variables[name].values, table[0].tolist(), strict=True))
            for name, table in tables.items()
        }

    def batch_marginals(self, rows: Any) -> dict[str, Floats]:
        """Return, for each discrete variable, its marginals in an array of rows by values."""
        blocks = [np.empty((0, self.variables.slot_count))]
        for inputs in self._iter_batches(rows):
            blocks.append(np.empty_like(inputs))
            is_impossible = self.simplified._sweep_rows(inputs, blocks[-1]) == -np.inf
            if is_impossible.any():
                row = sum(map(len, blocks[:-1])) + is_impossible.argmax()
                raise ImpossibleEvidenceError(f"the evidence in row {row} has probability zero")
        tables = np.split(np.concatenate(blocks), self.variables.start[1:-1], axis=1)
        return {x.name: t for x, t in zip(self.variables, tables, strict=False) if not x.densities}

    def condition(self, evidence: Evidence, keep: Iterable[str] | None = None) -> Circuit:
        """Return a circuit over `keep` (default: the unobserved variables), the rest summed out.

        Its value is P(x, evidence), so its `log_total` is ln P(evidence) and its
        `log_probability` is conditional on the evidence. A variable whose evidence is a set or
        likelihoods counts as unobserved.
        """
        inputs = self.variables.encode_evidence(evidence)
        observed = dict(evidence)  # a dict is faster to copy than a set is to build
        for name in self.variables.find_uncertain(evidence):
            del observed[name]
        names = [x for x in self.variables.names if x not in observed] if keep is None else keep
        is_kept = np.zeros(len(self.variables), bool)
        for name in names:
            is_kept[self.variables.index(name)] = True
            if name in observed:
                raise QueryError(f"{name} is both queried and observed")
        conditioned = self.simplified.fold_inputs(inputs, is_kept, -self.log_total)
        if conditioned.log_scale == -np.inf:
            raise ImpossibleEvidenceError("the evidence has probability zero")
        return conditioned

    def sample(self, row_count: int, evidence: Evidence | None = None, seed: int = 0) -> Any:
        """Return a DataFrame of independent samples given `evidence`, one column per variable."""
        check_integer("row_count", row_count, 0)
        check_integer("seed", seed, 0)
        row_count, evidence, width = int(row_count), evidence or {}, max(len(self.variables), 1)
        noun = f"cells for row_count rows of {width:,} variables"
        check_limit(row_count * width, MAX_SAMPLE_CELLS, noun)
        conditioned = self.condition(evidence)
        free = conditioned.variables
        if continuous := [x.name for x in free if x.densities]:
            raise QueryError(
                f"{continuous[0]} is continuous and cannot be sampled: observe it, or sum it out "
                "with circuit.condition({}, keep)"
            )
        positions = sample_positions(conditioned.net, free, row_count, int(seed))
        sampled = dict(zip(free.names, positions, strict=True))
        return build_frame(self.variables, evidence, sampled, row_count)

    def fold_inputs(self, inputs: Floats, is_kept: Bools, log_factor: float = 0.0) -> Circuit:
        """Multiply each slot by `exp(inputs)`, sum out the variables not kept, and simplify.

        Every node of the result sums to 1. The zero function has `log_scale` -inf and an
        empty net.
        """
        new_slot = renumber_kept(is_kept[self.variables.slot_variable])
        net, log_scale, source = simplify_net(self.net, inputs, new_slot)
        variables = self.variables if is_kept.all() else self.variables.select(is_kept.nonzero()[0])
        folded = Circuit(variables, net, self.ids[source], self.log_scale + log_scale + log_factor)
        folded.__dict__["simplified"] = Circuit(variables, net, folded.ids, folded.log_scale)
        return folded

    def evaluate_inputs(self, inputs: Floats) -> Floats:
        """Return the unnormalised log-value for each row of `inputs`, the log-inputs by slot."""
        rows, no_marginals = np.atleast_2d(inputs), np.empty((0, 0))
        if len(rows) >= _MIN_DENSE_ROWS and self._dense_layers is not None:
            values = evaluate_batch(self._dense_layers.program, rows)
            if (is_inexact := np.isnan(values)).any():
                values[is_inexact] = self._sweep_rows(rows[is_inexact], no_marginals)
        else:
            values = self._sweep_rows(rows, no_marginals)
        return (values + self.log_scale).reshape(inputs.shape[:-1])

    def evaluate_at(self, positions: Ints) -> float:
        """Return the unnormalised log-value of the assignment given by `positions`."""
        inputs = np.full(self.variables.slot_count, -np.inf)
        inputs[self.variables.start[:-1] + positions] = 0.0
        # With one value of each variable, a leaf's maximum equals its sum, and is faster.
        return run_forward_pass(self.net, inputs, BOUND).root_value + self.log_scale

    def save(self, path: PathLike) -> None:
        """Write the circuit in spnopt's JSON format, or in the format that the suffix names."""
        save_circuit(self, path)

    @cached_property
    def _dense_layers(self) -> DenseLayers | None:
        return find_dense_layers(self.net, self.variables.start)

    def _sweep_rows(self, inputs: Floats, marginals: Floats) -> Floats:
        values = np.empty(len(inputs))
        sweep = sweep_rows.select_implementation(self.net.edges * len(inputs))
        sweep(self.net, inputs, Tape.allocate(self.net), values, marginals)
        return values

    def _iter_batches(self, rows: Any, min_size: int = 1) -> Iterator[Floats]:
        steps_per_row = self.net.edges + _STEPS_PER_SLOT * self.variables.slot_count + 1
        return iter_input_batches(
            self.variables, rows, _MAX_BATCH_STEPS // steps_per_row + min_size
        )


def _restore(variables: Any, arrays: Any, ids: Ints, log_scale: float) -> Circuit:
    """Unpickle a circuit, making its arrays read-only again."""
    return Circuit(Variables(variables), CircuitArrays.from_arrays(*arrays), ids, log_scale)
