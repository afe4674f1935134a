"""Every Python block in the README and the manual runs, and prints the text block after it."""

import re
import runpy

import pytest

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text("utf-8")], ids=lambda p: p.name
)
def test_a_pages_examples_print_what_it_shows(page, capsys):
    namespace = {"__name__": __name__}
    for code, shown in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(code, page.name, "exec", dont_inherit=True), namespace)
        assert capsys.readouterr().out.split() == shown.split()


@pytest.mark.parametrize(
    ("script", "expected", "file"),
    [
        ("pollution.py", "Ridge Regression Results", None),
        ("glmnet_workflow.py", "3.162: 0.610083", "plotcvfit.pdf"),
    ],
)
def test_an_example_script_runs(script, expected, file, capsys, tmp_path):
    runpy.run_path(str(ROOT / "examples" / script))
    assert expected in capsys.readouterr().out
    assert file is None or (tmp_path / file).read_bytes().startswith(b"%PDF")
