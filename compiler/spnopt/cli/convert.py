"""`spnopt convert`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from spnopt import Circuit, formats, load
from spnopt._support import jit
from spnopt.bayesnet import export
from spnopt.cli import options
from spnopt.cli.evidence import parse_evidence
from spnopt.cli.lists import split_list
from spnopt.cli.terminal import print_stderr


@jit.set_threshold(jit.LINEAR_JOB_THRESHOLD)
def run_command(
    network: options.Network,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .json, .spn, .uai or .bif file.")
    ],
    query: options.Query = None,
    evidence: options.Evidence = None,
) -> None:
    """Save a network in the format given by the suffix of --output.

    With a query or evidence, .json and .spn files contain the conditioned network, and model.uai
    is written together with model.uai.query and model.uai.evid.

    \b
    Example:
      spnopt convert examples/figure1.spn -o figure1.json
    """
    options.check_output(output, [network])
    circuit = load(network)
    query_names = None if query is None else split_list(query)
    observed = parse_evidence(evidence, circuit.variables)
    if output.suffix.lower() in (".uai", ".bif"):
        paths = export.write(circuit, output, query_names, observed)
    else:
        if query_names is not None or observed:
            circuit = circuit.condition(observed, query_names)
        save_network(circuit, output)
        paths = [output]
    print_stderr(f"wrote {', '.join(map(str, paths))}")


def save_network(circuit: Circuit, path: Path) -> None:
    circuit.save(path)
    if formats.is_lossy(circuit, path):
        print_stderr("note: .spn stores no names or labels, except as comments; .json does")
