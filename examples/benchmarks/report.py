"""Time writing a report and opening it. Needs playwright, and Chromium on the PATH.

Usage: python examples/benchmarks/report.py CORPUS
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from compiling import build_chain
from playwright.sync_api import sync_playwright

import spnopt
from spnopt.report import write_report

CHAIN_LENGTHS = (250, 500, 1000, 4000)


def main(corpus: Path) -> None:
    print(f"{'network':14}{'MB':>6}{'write s':>9}{'open s':>8}{'a row s':>10}")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as output_directory:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        circuits = {
            name: spnopt.load(corpus / "networks" / name) for name in ("vote.spn2l", "dna.spn")
        }
        circuits |= {f"chain {length}": build_chain(length) for length in CHAIN_LENGTHS}
        for name, circuit in circuits.items():
            problem = spnopt.Problem(circuit)
            result, page = problem.solve(time_limit=10), browser.new_page()
            path, times = Path(output_directory, f"{name}.html"), [time.perf_counter()]
            write_report(path, problem, result)
            times.append(time.perf_counter())
            for fragment in ("#Summary/0", "#Rows/100"):
                page.goto(path.as_uri() + fragment)
                page.wait_for_selector(f'body[data-shown="{fragment}"]')
                times.append(time.perf_counter())
            write_seconds, open_seconds, row_seconds = (times[i + 1] - times[i] for i in range(3))
            seconds = f"{write_seconds:9.2f}{open_seconds:8.2f}{row_seconds:10.2f}"
            print(f"{name:14}{path.stat().st_size / 1e6:6.1f}{seconds}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
