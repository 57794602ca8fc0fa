"""Pictures of the compiler's stages, and the HTML report that contains them all."""

from spnopt.passes.printing import rows_to_sympy
from spnopt.report.circuits import circuit_picture
from spnopt.report.document import write_report
from spnopt.report.stages import decomposition_picture, domain_picture, graph_picture, step_picture

__all__ = [
    "circuit_picture",
    "decomposition_picture",
    "domain_picture",
    "graph_picture",
    "rows_to_sympy",
    "step_picture",
    "write_report",
]
