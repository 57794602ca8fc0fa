"""Time `spnopt impute` end to end, on plants with 30% of the cells blanked.

Usage: python impute.py CORPUS
"""

import csv
import gzip
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import time_call

corpus = Path(sys.argv[1])
with gzip.open(corpus / "data" / "plants.test.csv.gz", "rt") as file:
    complete_rows = list(csv.reader(file))


def time_imputation(rows, directory, *options):
    """Return the proven row count, the seconds, and the peak megabytes of the largest process."""
    rng, data, output = random.Random(0), directory / "holes.csv", directory / "filled.csv"
    with data.open("w", newline="") as file:
        csv.writer(file).writerows(["" if rng.random() < 0.3 else c for c in row] for row in rows)
    network = corpus / "networks" / "plants.spn"
    command = [sys.executable, "-m", "spnopt", "impute", network, data, "-o", output, *options]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    (_, status, usage), seconds = time_call(os.wait4, process.pid, 0)
    assert status == 0
    with output.open(newline="") as file:
        proven_count = sum(row[-3] == "optimal" for row in csv.reader(file))
    return proven_count, seconds, usage.ru_maxrss / 1024


with tempfile.TemporaryDirectory() as directory:
    time_imputation(complete_rows[:200], Path(directory))  # fills the kernel cache
    print(f"{'workers':8}{'rows':>8}{'proven':>8}{'seconds':>9}{'rows/s':>8}{'peak MB':>9}")
    for copies, options in [(1, ["--jobs", "1"]), (1, []), (10, [])]:
        rows = complete_rows * copies
        proven_count, seconds, megabytes = time_imputation(rows, Path(directory), *options)
        sizes = f"{'one' if options else 'all':8}{len(rows):8,}{proven_count:8,}"
        print(f"{sizes}{seconds:9.2f}{proven_count / seconds:8,.0f}{megabytes:9.0f}")
