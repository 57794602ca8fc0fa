"""Time `spnopt` commands end to end. Usage: python startup.py CORPUS"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from hidden_trees import write_hidden_tree
from timing import time_call

from spnopt._support.file_lock import try_lock

FIGURE1 = Path(__file__).resolve().parents[1] / "figure1.spn"


def time_command(arguments):
    command = [sys.executable, "-m", "spnopt", *map(str, arguments)]
    return time_call(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)[1]


def wait_for_background_process(cache):
    for path in cache.rglob("background.lock"):
        with try_lock(path, timeout=600):
            pass


with tempfile.TemporaryDirectory() as output_directory:
    plants = Path(sys.argv[1]) / "networks" / "plants.spn"
    commands = {
        "--help": ["--help"],
        "solve Figure 1": ["solve", FIGURE1],
        "solve Figure 1, constrained": ["solve", FIGURE1, "--where", "x0 + x1 != 1"],
        "compile Figure 1": ["compile", FIGURE1, "-o", Path(output_directory) / "model.lp"],
        "solve plants, 5 queried": ["solve", plants, "--query", "x1,x2,x3,x4,x5"],
    }
    print(f"{'command':30}{'median s':>10}{'slowest s':>11}")
    for title, arguments in commands.items():
        time_command(arguments)  # fills the bytecode and kernel caches
        times = [time_command(arguments) for _ in range(5)]
        print(f"{title:30}{statistics.median(times):10.2f}{max(times):11.2f}")

    # Each command gets an empty cache. The last column includes its background process.
    dense = Path(output_directory) / "dense.spn"
    write_hidden_tree(dense, variable_count=60, state_count=32)
    first_runs = {
        "solve plants": ["solve", plants],
        "solve a hidden tree for 1 s": ["solve", dense, "--time-limit", 1],
        "warmup": ["warmup"],
    }
    print(f"\n{'with an empty cache':30}{'command s':>10}{'cached s':>11}")
    for index, (title, arguments) in enumerate(first_runs.items()):
        os.environ["NUMBA_CACHE_DIR"] = str(cache := Path(output_directory, f"cache{index}"))
        seconds = time_command(arguments)
        _, wait_seconds = time_call(wait_for_background_process, cache)
        print(f"{title:30}{seconds:10.2f}{seconds + wait_seconds:11.2f}")
