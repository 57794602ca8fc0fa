"""Run a function in one detached, silent process of low priority, which may outlive this one."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from spnopt._support.file_lock import try_lock

_SPAWN_TIMEOUT = 10.0  # seconds for the interpreter to start and fork

# The fork leaves the caller no child to reap. The lock is taken before it, so it is held by the
# time that the caller continues.
_PROGRAM = """
import fcntl, os, pkgutil, sys
lock = open(sys.argv[2], "ab")
try:
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError:
    sys.exit()
if os.fork():
    os._exit(0)
os.nice(10)
pkgutil.resolve_name(sys.argv[1])()
"""


def start_detached(function: str, lock_path: Path, environment: Mapping[str, str]) -> bool:
    """Call `function`, given as "module:name", unless a process holds `lock_path`.

    `environment` extends this process's. Return whether such a process is now running.
    """
    # In a frozen or embedded application, `sys.executable` is not a Python interpreter.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if not is_python or not hasattr(os, "fork"):
        return False
    with try_lock(lock_path) as is_free:
        if not is_free:
            return True
    try:
        search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        process = subprocess.run(
            [sys.executable, "-P", "-c", _PROGRAM, function, lock_path.absolute()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=os.sep,
            env={**os.environ, **environment, "PYTHONPATH": search_path},
            start_new_session=True,
            timeout=_SPAWN_TIMEOUT,
            check=False,
        )
    except OSError, subprocess.TimeoutExpired:
        return False
    return process.returncode == 0
