import os
import subprocess
import sys
from pathlib import Path

import pytest

from spnopt.cli.app import COMMANDS


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("solv", "Did you mean 'solve'"),
        ("solve", "NETWORK"),
        ("solve absent.spn", "absent.spn"),
        ("solve holes.csv", "holes.csv"),
        ("solve figure1.spn --jsn", "--json"),
        ("solve figure1.spn --time-limit soon", "--time-limit"),
        ("solve figure1.spn --time-limit nan", "time_limit"),
        ("solve figure1.spn --query X1", "did you mean 'x1'"),
        ("solve figure1.spn --evidence x0", "NAME=VALUE"),
        ("solve figure1.spn --evidence x0=2", "x0 has no value"),
        ("solve figure1.spn --evidence x0=0,x0=1", "two values"),
        ("solve figure1.spn --query x0 --evidence x0=1", "both queried and observed"),
        ("solve figure1.spn --where x0+", "x0+"),
        ("solve figure1.spn --constraints absent.txt", "absent.txt"),
        ("solve figure1.spn --solver cpsat", "did you mean 'cp-sat'"),
        ("solve figure1.spn --order minfill", "did you mean 'min-fill'"),
        ("solve figure1.spn --formulation papre", "did you mean 'paper'"),
        ("solve figure1.spn --top 0", "--top"),
        ("solve figure1.spn --min-distance 2", "requires --top"),
        ("solve figure1.spn --map-file a.map --query x0", "one source of cases"),
        ("compile figure1.spn", "--output"),
        ("compile figure1.spn -o model.txt", ".lp"),
        ("compile figure1.spn -o absent/model.lp", "cannot write"),
        ("impute figure1.spn absent.csv -o out.csv", "absent.csv"),
        ("impute figure1.spn holes.csv -o absent/out.csv", "cannot write"),
        ("impute figure1.spn holes.csv -o holes.csv", "would replace the input"),
        ("impute figure1.spn holes.csv -o o.csv -w x0=1 --solver max-product", "side constraints"),
        ("convert figure1.spn -o figure1.xml", "not as .xml"),
        ("impute figure1.spn holes.csv -o .", "not a regular file"),
        ("impute figure1.spn holes.csv -o out.csv --where x2=1", "x2"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_with_2(cli, command_line, message):
    completed = cli(*command_line.split())
    assert (completed.status, completed.out, completed.err.count("\n")) == (2, "", 1)
    assert completed.err.startswith("spnopt: error: ") and message in completed.err
    assert sorted(path.name for path in Path().iterdir()) == ["figure1.spn", "holes.csv"]


@pytest.mark.parametrize("name", COMMANDS)
def test_command_help_includes_example(cli, name):
    completed = cli(name, "--help")
    assert completed.status == 0 and f"spnopt {name} " in completed.out.partition("Example")[2]


def test_prints_version_and_lists_commands(cli):
    assert cli("--version").out.startswith("spnopt 0.")
    assert all(f"\n  {name} " in cli().out for name in COMMANDS)


@pytest.mark.parametrize("suffix", ["lp", "mps", "pb"])
def test_compile_writes_a_model_with_named_columns(cli, suffix):
    completed = cli("compile", "figure1.spn", "-w", "x0 <= x1", "-o", f"model.{suffix}", "--json")
    assert (completed.status, completed.objects[0]["lowering"]) == (0, "flow")
    assert b"x1_0" in Path(f"model.{suffix}").read_bytes()


def test_impute_reports_infeasible_rows(cli):
    command_line = "impute", "figure1.spn", "holes.csv", "-o", "out.csv"
    note = "note: 1 row had no observed value, and got the unconditional MAP values\n"
    assert cli(*command_line) == (0, "Wrote out.csv: 4 rows, 4 optimal\n", note)
    completed = cli(*command_line, "--where", "x0 <= x1")
    assert (
        completed.status == 1 and completed.err == note + "holes.csv, line 4: it breaks x0 <= x1\n"
    )
    assert Path("out.csv").read_text().splitlines()[-1].startswith("d,0,0,optimal,-1.20397")


def test_small_solve_imports_no_heavy_library_and_handles_broken_pipe(cli):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    command = [sys.executable, "-X", "importtime", "-m", "spnopt", "solve", "figure1.spn"]
    completed = subprocess.run(command, stdout=write_fd, stderr=subprocess.PIPE, text=True)
    os.close(write_fd)
    lines = completed.stderr.splitlines()
    assert completed.returncode == 141 and all(line.startswith("import time:") for line in lines)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    heavy = {"dd", "joblib", "networkx", "numba", "ortools", "pandas", "rich", "scipy", "sympy"}
    assert "numpy" in loaded and not loaded & heavy
