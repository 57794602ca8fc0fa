import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from spnopt.cli.app import main

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Run a command line in this process, in a directory with figure1.spn and holes.csv."""
    for name in ("figure1.spn", "holes.csv"):
        shutil.copy(EXAMPLES / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CommandResult(main(arguments), *capfd.readouterr())
