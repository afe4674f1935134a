import re
import shutil
import subprocess

import pytest

from ridgeformula.report.latex import escape, paragraph
from tests.helpers import fit


def test_symbols_and_accents_become_commands():
    assert escape("β≥65") == r"{\ensuremath{\beta}}{\ensuremath{\geq}}65"
    assert escape("é") == escape("e\u0301") == r"\'{e}"
    assert escape("m²") == r"m\textsuperscript{2}"
    assert "[U+4E2D]" in escape("中")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_any_character_compiles_with_no_package(mixed, tmp_path):
    table = mixed.rename(columns={"u": "β", "v": "Größe_м²", "y": "收入"})
    table["age"] = ["≥65", "≤17 ±½", "年齢が十八歳から六十四歳まで"] * (len(table) // 3)
    summary = fit("收入 ~ β + `Größe_м²` + age", table, k=1).summary().as_latex()
    codes = [*range(0xA0, 0x500), *range(0x1E00, 0x2300), 0x0663, 0xFB01, 0xFF05, 0x1F600]
    every = "\n\n".join(paragraph(chr(code)) for code in codes)
    text = f"\\documentclass{{article}}\\begin{{document}}\n{summary}\n\n{every}\n\\end{{document}}"
    (tmp_path / "paper.tex").write_text(text, "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    log = (tmp_path / "paper.log").read_text("latin-1")
    assert not re.findall(r"(?m)^(?:!|Overfull|Missing character).*", log)
    assert run.returncode == 0
