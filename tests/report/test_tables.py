import csv
import io
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK, compare, datasets, summary_table
from tests.helpers import R, fit

NASTY = ["<b>a&b</b>", "50%_of $x^2$ {~}", '=SUM(A1),"x"', r"[$\frac$ \input"]
LONG = "bs(education, knots=c(8, 12, 16), degree=2):C(region, Treatment('west')):ethnicity"


def cells(table):
    return {row[0]: row[1:] for row in csv.reader(io.StringIO(table.as_csv())) if row}


def test_each_column_has_its_own_estimates_and_errors(model, pollution):
    ols = smf.ols("mort ~ prec + educ", pollution).fit(cov_type="HC3")
    ours = model.update(". ~ prec + educ").fit("ols", cov_type="HC3")
    table = summary_table({"ridge": model.fit(k=5), "ours": ours, "theirs": ols}, digits=7)
    found, mgcv = cells(table), R["cases"]["pollution"]["mgcv_k5"]
    assert found[""] == ["ridge", "ours", "theirs"]
    assert_allclose(
        np.array(found["prec"], float), [mgcv["coef"][1], *[ols.params["prec"]] * 2], 1e-6
    )
    errors = np.array(found["prec (std err)"], float)
    assert_allclose(errors, [mgcv["se_bayes"][1], *[ols.bse["prec"]] * 2], 1e-6)
    assert found["so2"][1:] == found["so2 (std err)"][1:] == ["", ""]
    assert found["Observations"] == ["60"] * 3
    assert "OLS standard errors (HC3) for ours, theirs" in " ".join(str(table).split())


def test_no_format_has_stars(model):
    table = summary_table([model.fit(), model.fit("ols")])
    assert "*" not in table.as_text() + table.as_html() + table.as_csv() + table.as_latex()


def test_terms_pick_the_rows_and_several_responses_are_columns(mixed):
    several = fit("y + x ~ u + g + poly(v, 2)", mixed)
    found = cells(summary_table(several, terms=["poly(v,2)", "g[T.q]"]))
    assert found[""] == ["y", "x"]
    assert list(found)[1:7:2] == ["poly(v, 2)[0]", "poly(v, 2)[1]", "g[T.q]"]
    assert cells(summary_table([several, several["y"]]))[""] == ["(1) y", "(1) x", "(2)"]


def test_mistakes_are_named(model):
    for fits, options, message in [
        ([], {}, "no fits"),
        ([model], {}, "not RidgePrK"),
        (model.fit(), {"terms": "perc"}, "Did you mean 'prec'"),
        (model.fit(), {"digits": 0}, "digits"),
    ]:
        with pytest.raises(RidgeError, match=message):
            summary_table(fits, **options)


@pytest.fixture(scope="module")
def tables():
    wages = datasets.load("wages").head(600)
    model = RidgePrK.from_formula("log(wage) ~ ns(experience, df=4) * parttime + region", wages)
    small, large = model.fit(), model.update(f". ~ . + {LONG}", wages).fit()
    odd = wages[["wage", "education", "experience", "smsa"]].set_axis(NASTY, axis=1)
    odd = odd.assign(**{"W" * 90: wages.wage**0.5 * 1e-9})
    odd_model = RidgePrK.from_formula(f"`{NASTY[0]}` + `{'W' * 90}` ~ .", odd)
    several = odd_model.fit(blocks="terms")
    panel = RidgePrK.from_formula(
        "gsp ~ pc + emp", datasets.load("states"), groups="state", time="year"
    )
    return {
        "splines": small.summary(),
        "interactions": large.summary(),
        "panel": panel.fit("kfold").summary(),
        "spectrum": fit("octane ~ .", datasets.load("gasoline")).summary(max_rows=None),
        "comparison": compare(model, ["ols", "gcv"], n_draws=2).summary(),
        "many fits": summary_table([small, large] * 6, digits=6),
        "odd individual": odd_model.fit(individual=True)["W" * 90].summary(),
        "odd blocks": several[NASTY[0]].summary(),
        "odd responses": several.summary(),
        "odd fits": summary_table(dict(zip(NASTY, [*several.values()] * 2, strict=True))),
    }


def test_text_fits_80_columns_and_cuts_no_name(tables):
    for table in tables.values():
        assert max(map(len, str(table).splitlines())) <= 80
    assert "(12)" in str(tables["many fits"])
    assert "W" * 90 in "".join(str(tables["odd fits"]).split())


@pytest.mark.parametrize("name", ["odd blocks", "odd responses", "odd fits"])
def test_html_and_csv_are_rectangles_of_text(tables, name):
    for table in tables[name].tables:
        rows = list(csv.reader(io.StringIO(table.as_csv())))
        assert len(set(map(len, rows))) == 1
        assert not any(cell.startswith("=") for row in rows for cell in row)
        lines = re.findall("<tr>.*</tr>", table.as_html())
        assert {sum(map(int, re.findall(r'colspan="(\d+)"', line))) for line in lines} == {
            len(rows[0])
        }
    found, parser = [], HTMLParser()
    parser.handle_data = found.append
    parser.feed(tables[name].as_html())
    assert NASTY[0] in found


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("size", [10, 11, 12])
def test_latex_fits_the_pages_of_an_article(tables, size, tmp_path):
    body = "\n".join(table.as_latex() for table in tables.values())
    text = f"\\documentclass[{size}pt]{{article}}\\begin{{document}}\n{body}\n\\end{{document}}"
    (tmp_path / "paper.tex").write_text(text)
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert not re.findall(r"(?m)^(?:!|Overfull).*", run.stdout)
    assert run.returncode == 0
    assert tables["spectrum"].as_latex().count("\nnm") == 401


def test_a_weighted_summary_has_its_two_errors_on_one_scale(mixed):
    def errors(weights):
        text = str(fit("y ~ u + v + g", mixed, weights.mean(), weights=weights).summary())
        return [
            float(re.search(rf"{name}: +(\S+)", text)[1]) for name in ("std. error", "Root MSEP")
        ]

    residual, predicted = errors(200 * mixed.w)
    assert errors(mixed.w / 200) == [residual, predicted]
    assert 1 < predicted / residual < 1.15
    ols = smf.wls("y ~ u + v + g", mixed, weights=mixed.w / mixed.w.mean()).fit()
    assert_allclose(residual, ols.scale**0.5, rtol=0.01)


def test_printed_tests_say_that_they_are_those_of_ols(mixed):
    results = fit("y ~ u + g", mixed)
    for test in results.t_test("u"), results.f_test("u"), results.wald_test_terms():
        assert "OLS fit (k = 0), nonrobust" in str(test)
        assert "OLS fit" in repr(test)
