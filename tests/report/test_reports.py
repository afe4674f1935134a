import csv
import io
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.iolib.summary import Summary

from ridgeformula import RidgeError, RidgePrK, compare
from ridgeformula.report.summary import number
from tests.helpers import R, fit, r_model

NASTY = ["<b>a&b</b>", "50%_of $x^2$ {~}", '=SUM(A1),"x"', r"$\frac$ \input"]
PLOTS = [
    "plot_trace",
    "plot_selection",
    "plot_k_distribution",
    "plot_coefficients",
    "plot_diagnostics",
]


@pytest.fixture
def nasty(mixed):
    data = (
        mixed[["y", "u", "v", "x"]]
        .set_axis(NASTY, axis=1)
        .set_axis([f"$\\{i}$" for i in range(60)])
    )
    return fit(f"`{NASTY[0]}` ~ .", data)


def test_the_summary_shows_r_values_and_says_which_is_which(model):
    summary = model.fit(k=5).summary()
    assert isinstance(summary, Summary)
    row = next(line for line in str(summary).splitlines() if line.startswith("prec"))
    case = R["cases"]["pollution"]
    expected = [
        case["mgcv_k5"]["coef"][1],
        case["mgcv_k5"]["se_bayes"][1],
        case["mass"][0]["coef"][1],
    ]
    assert_allclose([float(cell) for cell in row.split()[1:4]], expected, rtol=5e-4)
    for part in (
        "Ridge",
        "OLS (k = 0)",
        "MSEP / var(y)",
        "Splits",
        "k_i quartiles",
        "standardized",
    ):
        assert part in str(summary)


def test_without_ols_the_summary_has_credible_intervals():
    results = r_model("gasoline")[0].fit()
    assert results.pvalues.isna().all()
    for test, hypothesis in (results.t_test, "nm900 = nm902"), (results.f_test, "nm900"):
        with pytest.raises(RidgeError, match="OLS passes through"):
            test(hypothesis)
    text = str(results.summary(max_rows=None))
    assert "Credible interval" in text
    assert "P>|t|" not in text
    assert text.count("\nnm") == 401


@pytest.mark.parametrize("options", [{}, {"individual": True}, {"method": "kfold"}, {"k": 1e-30}])
def test_the_summary_fits_80_columns(mixed, options):
    data = mixed.assign(u=mixed.u * -1e-9, v=mixed.v * 1e12).rename(
        columns={"y": "y" * 90, "x": "x" * 120}
    )
    text = str(RidgePrK.from_formula("y" * 90 + " ~ .^2", data).fit(**options).summary())
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("value", [1234567.8, -0.00012345, 9.99996, 1e-120, -3.2e15, 42.0])
def test_numbers_keep_three_digits_in_ten_characters(value):
    assert len(number(value)) <= 10
    assert_allclose(float(number(value)), value, rtol=5e-3)


def test_names_stay_text_in_html(nasty):
    found = []
    parser = HTMLParser()
    parser.handle_data = found.append
    for html in (
        nasty.summary().as_html(),
        nasty._repr_html_(),
        nasty.summary().tables[1].as_html(),
    ):
        assert "<b>" not in html
        parser.feed(html)
    assert set(NASTY) <= set(found)


def test_names_stay_text_in_latex(nasty):
    latex = nasty.summary().as_latex()
    assert r"50\%\_of \$x\textasciicircum{}2\$ \{\textasciitilde{}\}" in latex
    assert latex.count(r"\textless{}b\textgreater{}a\&b") == 2  # in the table and in the notes
    assert r"\input" not in latex


def test_names_stay_text_in_csv(nasty):
    rows = {row[0]: row for row in csv.reader(io.StringIO(nasty.summary().as_csv())) if row}
    assert {NASTY[1], "'" + NASTY[2]} <= set(rows)
    assert_allclose(float(rows[NASTY[3]][1]), nasty.params.iloc[3], rtol=1e-3)


@pytest.mark.parametrize("plot", PLOTS)
def test_plots_draw_on_the_given_axes_and_keep_names_as_text(nasty, plot):
    figure, ax = plt.subplots(*[2, 2] * (plot == "plot_diagnostics"))
    assert getattr(nasty, plot)(ax=ax) is ax
    figure.canvas.draw()  # a name read as mathematics would fail here
    with pytest.raises(RidgeError, match=r"Axes|four"):
        getattr(nasty, plot)(ax=figure)


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize(("formula", "k"), [("y ~ g + u", 0), ("y ~ u", np.inf), ("y ~ 1", 1)])
def test_plots_cope_with_the_extremes(mixed, plot, formula, k):
    ax = np.ravel(getattr(fit(formula, mixed, k), plot)())[0]
    ax.figure.canvas.draw()
    assert ax.get_xlabel()


def test_the_trace_of_401_predictors_has_labels_that_do_not_overlap():
    ax = r_model("gasoline")[0].fit().plot_trace()
    ax.figure.canvas.draw()
    boxes = sorted((plt.Text.get_window_extent(text) for text in ax.texts), key=lambda box: box.y0)
    assert len(boxes) == 15
    assert all(lower.y1 <= upper.y0 for lower, upper in zip(boxes, boxes[1:]))  # noqa: B905, RUF007


def test_the_histogram_counts_every_k_i(mixed):
    results = RidgePrK.from_formula("y ~ x + h", mixed).fit()
    heights = [bar.get_height() for bar in results.plot_k_distribution().patches]
    assert sum(heights) == 200
    assert heights[-2:] == [
        (results.k_distribution == 0).sum(),
        np.isinf(results.k_distribution).sum(),
    ]


def test_reprs_are_one_line(model):
    results = model.fit()
    for thing in (
        model,
        results,
        results.get_influence(),
        results.get_prediction(),
        compare(model, "ols", n_draws=2),
    ):
        assert len(repr(thing)) <= 80
        assert "\n" not in repr(thing)
