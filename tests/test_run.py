import runpy
import subprocess
import sys
import venv

from tests.helpers import ROOT


def test_a_relative_environment_is_found_from_any_folder(tmp_path, monkeypatch):
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RIDGEFORMULA_VENV", "here")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setattr(sys, "argv", ["run.py", "example"])
    monkeypatch.setattr(venv, "create", lambda home, with_pip: None)
    monkeypatch.setattr(subprocess, "call", lambda command, cwd: calls.append(cwd / command[0]))
    runpy.run_path(str(ROOT / "run.py"), run_name="__main__")
    assert [python.parents[1] for python in calls] == [tmp_path.resolve() / "here"] * 2
