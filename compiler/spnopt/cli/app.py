"""Dispatch to a subcommand, and report invalid input as one line and exit status 2."""

import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from spnopt.cli.evidence import QUOTING_HINT
from spnopt.cli.terminal import ExitStatus, print_stderr
from spnopt.errors import SpnoptError

# Each command is the function `run_command` in the module of the same name.
COMMANDS = {
    "solve": "Find the most probable assignment, and prove it optimal.",
    "compile": "Write the problem as an LP, MPS or CP-SAT model.",
    "inspect": "Describe a network and what a problem compiles to.",
    "convert": "Save a network in another format.",
    "impute": "Fill the empty cells of a table.",
    "learn": "Learn a network from a table.",
    "bench": "Compare solvers on the same cases.",
    "warmup": "Compile every kernel now, for images and CI.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for labels outside its encoding
    try:
        exit_status = _dispatch_command(arguments)
        sys.stdout.flush()
    except (SpnoptError, typer.TyperException) as error:
        message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        if re.match(r"Got unexpected extra argument.*=", message):
            message += f"; {QUOTING_HINT}"  # a shell expands a={0,1} to the arguments a=0 and a=1
        print_stderr(f"spnopt: error: {message}")
        return ExitStatus.INVALID_INPUT
    except KeyboardInterrupt:
        return ExitStatus.INTERRUPTED
    except OSError as error:
        # Python flushes stdout again at exit, which would report the error a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return ExitStatus.BROKEN_PIPE
        print_stderr(f"spnopt: error: {error}")
        return ExitStatus.INVALID_INPUT
    return exit_status


def _dispatch_command(arguments: list[str]) -> int:
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_declare_global_options)
    selected = next((argument for argument in arguments if not argument.startswith("-")), None)
    for name, summary in COMMANDS.items():
        # Only the selected command is imported; the others are stubs for the help listing.
        module = import_module(f"spnopt.cli.{name}") if name == selected else None
        app.command(name, short_help=summary)(module.run_command if module else lambda: None)
    group = typer.main.get_command(app)
    try:
        with group.make_context("spnopt", arguments) as context:
            group.invoke(context)
    except typer.Exit as exit_request:
        return exit_request.exit_code
    return ExitStatus.SUCCESS


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"spnopt {version('spnopt')}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Proven marginal MAP in sum-product networks, under side constraints.

    \b
    Example:
      spnopt solve examples/figure1.spn --where "x0 + x1 != 1"
    """
