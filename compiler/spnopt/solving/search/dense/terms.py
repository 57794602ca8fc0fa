"""Terms of a dense circuit: one of its trees, with some of the units under its gathers removed."""

import copy
from typing import NamedTuple

import numpy as np

from padd.arrays import Bools, Floats, Ints, compute_offsets, compute_segment_ids
from spnopt.circuit.dense.detection import DenseLayers
from spnopt.circuit.dense.program import GATHER, DenseProgram
from spnopt.solving.search.branching import TIGHTEN
from spnopt.solving.search.dense.sweeps import GRADIENT, UPWARD, sweep_tree
from spnopt.solving.search.dense.tape import DenseTape
from spnopt.solving.search.relaxation import Relaxation
from spnopt.solving.search.visit import visit_region

_PROBE_COUNT, _PROBE_LENGTH = 2, 0.3  # iterations of the power method, and its step in nats
_MIN_DIRECTION = 1e-9  # added to each row's entry, so that the power method never starts from 0
_MIN_FLOW_CHANGE = 1e-3  # a term whose flows depend less on the multipliers is not split
_TUNING_MARGIN = 6.0  # nats below the incumbent: tuning stops, since the term adds little


class DenseTerm(NamedTuple):
    tree: int
    is_kept: Bools  # per unit that a gather reads
    multipliers: Floats  # per row


class TermSplitter:
    """Tunes and splits terms, and counts the loop steps of both in `work`."""

    def __init__(self, relaxation: Relaxation, layers: DenseLayers) -> None:
        problem, program = relaxation.problem, layers.program
        self._relaxation, self._layers, self._rows = relaxation, layers, problem.rows
        self._entry_row, self.work = problem.rows.term_row, 0
        self._tape = tape = DenseTape.allocate(program, problem.slot_count, case_limit=1)
        tape.cells[:] = 0.0  # the flows of every tree are read, swept or not
        gathers = np.flatnonzero(program.opcode == GATHER)
        gathers = gathers[program.parameter[gathers].argsort()]
        operands = program.left[gathers]
        unit_start = compute_offsets(program.width[operands])
        self._unit_layer = layer = compute_segment_ids(unit_start)
        self._unit_cell = np.arange(len(layer)) + (tape.offset[operands] - unit_start[:-1])[layer]
        self._unit_tree = (program.tree_start.searchsorted(operands, "right") - 1)[layer]
        self._index_unit = program.indices + unit_start[:-1].repeat(program.width[gathers])
        self._sweep = sweep_tree.select_implementation(relaxation.size)
        self._sweep(program, tape, 0, UPWARD, np.zeros(problem.slot_count))
        self._sweep_work = int(tape.work[0])

    def list_trees(self) -> list[DenseTerm]:
        is_kept, trees = np.ones(len(self._unit_layer), bool), self._layers.program.tree_count
        return [DenseTerm(tree, is_kept, np.zeros(len(self._rows.lower))) for tree in range(trees)]

    def tune_term(
        self, term: DenseTerm, sweep_count: int, log_incumbent: float
    ) -> tuple[float, Ints | None]:
        """Update `term.multipliers`; return its log-bound, and any better solution."""
        relaxation = copy.copy(self._relaxation)
        relaxation.dense = self._layers._replace(program=self._restrict_program(term))
        root, work_limit = relaxation.to_region(term.multipliers), sweep_count * self._sweep_work
        visit = visit_region(root, log_incumbent - _TUNING_MARGIN, 1e-6, TIGHTEN, work_limit)
        self.work += visit.scalars.work
        log_bound, improvement = visit.closed_bound, visit.improvement
        if not visit.is_finished:
            region = visit.merge_open_regions()
            term.multipliers[:], log_bound = region.multipliers[0], max(log_bound, region.log_bound)
        return log_bound, improvement[1] if improvement and improvement[0] > log_incumbent else None

    def split_term(self, term: DenseTerm) -> list[DenseTerm]:
        """Partition the layer whose flows change most with the multipliers; [] if none does.

        The power method finds the direction in which the rows' activities change most.
        """
        rows, program, center = self._rows, self._restrict_program(term), term.multipliers
        limits = rows.scale * np.where(center < 0, rows.lower, rows.upper)
        direction = self._compute_flows(program, center)[0] - limits
        for _ in range(_PROBE_COUNT):
            direction = (direction + _MIN_DIRECTION) * ((center != 0) | (rows.lower == rows.upper))
            length = max(float(np.linalg.norm(direction)), _MIN_DIRECTION)
            step = direction * rows.scale * (_PROBE_LENGTH / length)
            activity, flow = self._compute_flows(program, center + step)
            other_activity, other_flow = self._compute_flows(program, center - step)
            direction, change = activity - other_activity, flow - other_flow
        change = np.where((self._unit_tree == term.tree) & term.is_kept, change, 0.0)
        distances = np.bincount(self._unit_layer, abs(change))
        if not distances.max() > _MIN_FLOW_CHANGE:
            return []
        is_outside = self._unit_layer != distances.argmax()
        masks = [term.is_kept & (is_outside | side) for side in (change > 0, change <= 0)]
        return [DenseTerm(term.tree, mask, center.copy()) for mask in masks]

    def _restrict_program(self, term: DenseTerm) -> DenseProgram:
        program = self._layers.program
        return program._replace(
            tree_start=program.tree_start[term.tree : term.tree + 2],
            indices=np.where(term.is_kept[self._index_unit], program.indices, -1),
        )

    def _compute_flows(self, program: DenseProgram, multipliers: Floats) -> tuple[Floats, Floats]:
        """Return the rows' scaled activities, and each unit's share of the bound."""
        tape, rows, entry_row = self._tape, self._rows, self._entry_row
        slots = np.zeros(self._relaxation.problem.slot_count)
        np.subtract.at(slots, rows.slot, multipliers[entry_row] * rows.coefficient)
        self._sweep(program, tape, 0, UPWARD, slots)
        self._sweep(program, tape, 0, GRADIENT, slots)
        self.work += 2 * self._sweep_work
        activity = np.bincount(entry_row, rows.coefficient * slots[rows.slot], len(rows.lower))
        flow = tape.cells[self._unit_cell] * tape.cells[2 * tape.plane_size + self._unit_cell]
        return activity * rows.scale, flow
