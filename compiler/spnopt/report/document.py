"""The report: one self-contained HTML file with inline style, script and data."""

import json
from html import escape
from importlib.resources import files
from string import Template

from spnopt import Problem, Result
from spnopt._support.files import PathLike, write_text
from spnopt._support.formatting import format_probability
from spnopt.passes.model import Model
from spnopt.report.circuits import encode_circuit
from spnopt.report.entries import CHUNK_SIZE, compress_json
from spnopt.report.rows import encode_rows
from spnopt.report.sections import SectionBuilder

_SCRIPTS = ("dom", "viewport", "list", "search", "rows", "circuit", "details", "report", "controls")


def write_report(
    path: PathLike,
    problem: Problem,
    result: Result | None = None,
    model: Model | None = None,
    title: str = "spnopt report",
) -> None:
    """Write a report on `model`, by default `problem.compile()`, with `result` highlighted."""
    model = model or problem.compile()
    builder = SectionBuilder(problem, model, result)
    index = {
        "sections": [section._asdict() for section in builder.build_sections()],
        "rows": encode_rows(model, builder.elimination.step_by_equation),
        "circuit": encode_circuit(model.source),
    }
    chunks = builder.entries.pack_chunks()
    data = {"chunkSize": CHUNK_SIZE, "index": compress_json(index), "chunks": chunks}
    status_text = str(result.status) if result else "not solved"
    if result and result.objective is not None:
        if result.custom_objective is None:
            status_text += f" · probability {format_probability(result.objective)}"
        else:
            status_text += f" · objective {result.objective:z.6g}"
    page = Template(_read_asset("index.html")).substitute(
        title=escape(title),
        status=result.status if result else "unknown",
        status_text=status_text,
        style=_read_asset("report.css"),
        script="".join(_read_asset(f"{name}.js") for name in _SCRIPTS),
        data=json.dumps(data, separators=(",", ":")),
    )
    write_text(path, page)


def _read_asset(name: str) -> str:
    return (files("spnopt.report") / "page" / name).read_text(encoding="utf-8")
