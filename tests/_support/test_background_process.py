"""The detached process is unique, silent and of low priority, and holds no pipe of its caller."""

import os
import subprocess
import sys
import time

import pytest

from spnopt._support.background_process import start_detached
from spnopt._support.file_lock import try_lock

JOB = """
import os, pathlib, sys, time

def run_job():
    directory = pathlib.Path(os.environ["JOB_DIRECTORY"])
    print("output"), print("error", file=sys.stderr)
    with (directory / "log").open("a") as log:
        print(os.nice(0), os.getsid(0), file=log)
    deadline = time.monotonic() + 60
    while not (directory / "stop").exists() and time.monotonic() < deadline:
        time.sleep(0.01)
"""
CALLER = """
import pathlib, sys
from spnopt._support.background_process import start_detached
sys.path.append(".")
environment = {"JOB_DIRECTORY": str(pathlib.Path.cwd())}
print([start_detached("job:run_job", pathlib.Path("lock"), environment) for _ in range(3)])
"""


def is_locked(path, timeout=0.0):
    with try_lock(path, timeout) as is_acquired:
        return not is_acquired


def test_one_process_outlives_its_caller(tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    (tmp_path / "caller.py").write_text(CALLER)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-W", "error", "caller.py"]
    try:
        # This returns only once no process holds the pipes.
        caller = subprocess.run(command, capture_output=True, cwd=tmp_path, env=environment)
        assert (caller.stdout, caller.stderr) == (b"[True, True, True]\n", b"")
        assert is_locked(tmp_path / "lock")
    finally:
        (tmp_path / "stop").touch()
    assert not is_locked(tmp_path / "lock", timeout=60)
    niceness, session = map(int, (tmp_path / "log").read_text().split())
    assert niceness == min(os.nice(0) + 10, 19) and session != os.getsid(0)


@pytest.mark.parametrize("executable", [None, "/missing/python", "/missing/application"])
def test_reports_failure_without_interpreter(executable, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", executable)
    assert not start_detached("os:getpid", tmp_path / "lock", {})


def test_reports_failure_with_unwritable_lock(tmp_path):
    assert not start_detached("os:getpid", tmp_path / "missing" / "lock", {})


def test_lock_times_out_and_is_released(tmp_path):
    with try_lock(tmp_path / "lock") as is_acquired:
        started = time.monotonic()
        assert is_acquired and is_locked(tmp_path / "lock", timeout=0.1)
        assert time.monotonic() >= started + 0.1
    assert not is_locked(tmp_path / "lock")
