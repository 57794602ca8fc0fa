import sys

from spnopt.errors import MissingExtraError


def test_an_extra_without_a_release_for_this_python_names_the_python_to_use(monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    assert "use Python 3.14" in str(MissingExtraError("pgmpy", "pgmpy"))
    assert "3.14" not in str(MissingExtraError("pyGMs", "pygms"))
    monkeypatch.setattr(sys, "version_info", (3, 14, 0))
    assert "3.14" not in str(MissingExtraError("pgmpy", "pgmpy"))
