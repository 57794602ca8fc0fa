"""Plot each case's probability ratio to max-product, with one panel per network."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spnopt._support.files import write_atomically
from spnopt.bench.summary import EXACT_SOLVER, SolverComparison, format_heading
from spnopt.errors import FormatError, MissingExtraError

try:
    from matplotlib.figure import Figure
except ImportError:
    raise MissingExtraError("matplotlib", "plot") from None

_MAX_COLUMNS = 3
_MAX_LOG_RATIO = math.log(1e200)  # a matplotlib axis overflows not far above this
_MAX_LINEAR_RATIO = 20  # a wider linear axis compresses the ratios near 1


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise FormatError(f"{path}: a plot's file name must end in .png, .svg or .pdf")


def plot_ratios(comparisons: Sequence[SolverComparison], path: Path) -> None:
    column_count = min(len(comparisons), _MAX_COLUMNS)
    row_count = math.ceil(len(comparisons) / column_count)
    reference, *solvers = comparisons[0].solvers
    size = 2 + 3 * column_count, 0.4 + row_count * (0.8 + 0.3 * len(solvers))
    figure = Figure(figsize=size, layout="constrained")
    for panel, comparison in enumerate(comparisons):
        axes = figure.add_subplot(row_count, column_count, panel + 1)
        axes.axvline(1, color="0.7", linewidth=1)
        for y, solver in enumerate(solvers):
            ratios = np.exp(np.minimum(comparison.compute_log_ratios(solver), _MAX_LOG_RATIO))
            jitter = np.linspace(-0.25, 0.25, len(ratios) + 2)[1:-1]
            colour = "#c2410c" if solver == EXACT_SOLVER else "#1d4ed8"
            axes.scatter(ratios, y + jitter, s=14, color=colour, alpha=0.6, linewidths=0)
        labels = [format_heading(solver) if panel % column_count == 0 else "" for solver in solvers]
        axes.set_yticks(range(len(solvers)), labels)
        axes.set_ylim(len(solvers) - 0.5, -0.5)
        if axes.get_xlim()[1] > _MAX_LINEAR_RATIO:
            axes.set_xscale("log")
        axes.set_title(comparison.network, loc="left", parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(f"ratio to {reference}, one point per case", fontsize="medium")
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=110)
