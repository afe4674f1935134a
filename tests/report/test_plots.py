"""What each plot draws, against figures from statsmodels or from brute force."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from ridgeformula import RidgeError, datasets
from ridgeformula.report.style import distinct
from tests.helpers import Case, fit

CASE, K = Case(30, 5), 4.0


def labels(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def bars(container):
    """The centres and ends of horizontal error bars."""
    points, _, (lines,) = container
    return np.column_stack([points.get_xdata(), np.array(lines.get_segments())[..., 0]])


def band(collection, x):
    corners = pd.DataFrame(collection.get_paths()[0].vertices, columns=["x", "y"])
    return corners.groupby("x")["y"].agg(["min", "max"]).loc[x].to_numpy()


def posterior(case, k):
    """The standardised coefficients with their intervals."""
    inverse = np.linalg.inv(case.z.T @ case.z + k * np.diag(np.arange(case.z.shape[1]) > 0))
    centre, rest = inverse @ case.z.T @ case.target, np.eye(case.n) - case.smoother(k)
    scale = (case.residuals(k) ** 2).sum() / np.trace(rest)
    half = stats.t.isf(0.025, np.trace(rest) ** 2 / np.trace(rest @ rest))
    half *= np.sqrt(scale * np.diag(inverse))
    return np.column_stack([centre, centre - half, centre + half])[1:]


def test_coefficients_are_standardised_and_sorted_beside_those_of_ols():
    ax, expected = CASE.model.fit(k=K).plot_coefficients(), posterior(CASE, K)
    order = np.argsort(-abs(expected[:, 0]))
    assert labels(ax) == [f"x{at + 1}" for at in order]
    assert_allclose(bars(ax.containers[0]), expected[order])
    assert_allclose(bars(ax.containers[1]), posterior(CASE, 0)[order], rtol=1e-6)


@pytest.mark.parametrize("n", [25, 90])
def test_a_long_run_of_columns_is_a_curve_with_a_band(n):
    case = Case(n, 40)
    results, expected = case.model.fit(k=K), posterior(case, K)
    ax = results.plot_coefficients()
    assert_allclose(ax.lines[0].get_xydata(), np.c_[np.arange(40), expected[:, 0]])
    assert_allclose(band(ax.collections[0], np.arange(40)), expected[:, 1:])
    assert [t.get_text() for t in ax.get_xticklabels()] == [f"x{at + 1}" for at in ax.get_xticks()]
    assert len(labels(results.plot_coefficients(max_rows=7))) == 7
    assert len(labels(results.plot_coefficients(kind="largest"))) == 30


def test_columns_beside_a_spectrum_are_points():
    results = fit("fat ~ . - protein", datasets.load("meats"))
    ax = results.plot_coefficients()
    assert_allclose(ax.lines[0].get_ydata(), results.standardized_params.filter(regex=r"a\d"))
    assert_allclose(ax.containers[0][0].get_xydata(), [[0, results.standardized_params["water"]]])


def test_no_two_rows_share_a_label(mixed):
    names = [f"the concentration of the sample at {at} before any treatment" for at in "abc"]
    table = mixed.rename(columns=dict(zip("uvx", names, strict=True)))
    formula = f"y ~ . - w + bs(w, df=5, degree=2):g:`{names[0]}`"
    results = fit(formula, table)
    for found in (
        labels(results.plot_coefficients()),
        [t.get_text() for t in results.plot_trace().texts],
    ):
        assert len(set(found)) == len(found)
    assert ["at a be" in label for label in distinct(names)] == [True, False, False]
    assert len(set(distinct(["a b", "a  b", "a\nb"]))) == 3


def test_the_trace_is_the_path_of_the_standardised_coefficients():
    ax, order = CASE.model.fit(k=K).plot_trace(), np.argsort(-abs(posterior(CASE, K)[:, 0]))
    ks, drawn = ax.lines[1].get_xdata(), np.array([line.get_ydata() for line in ax.lines[1:6]])
    for at in 0, len(ks) // 2, -1:
        assert_allclose(drawn[:, at], posterior(CASE, ks[at])[order, 0], rtol=1e-6)
    assert [text.get_text() for text in ax.texts] == [f"x{at + 1}" for at in order]
    assert ax.lines[-1].get_xdata()[0] == K


def test_the_selection_curve_is_the_methods_criterion():
    ks, scores = CASE.model.fit("gcv").plot_selection().lines[0].get_data()
    expected = [30 * (CASE.residuals(k) ** 2).sum() / (30 - CASE.edf(k)) ** 2 for k in ks]
    assert_allclose(scores, expected, rtol=1e-6)


def test_the_diagnostics_draw_residuals_quantiles_and_leverage():
    axes = CASE.model.fit(k=K).plot_diagnostics()
    residuals, hat = CASE.residuals(K), np.diag(CASE.smoother(K))
    standard = residuals / np.sqrt((1 - hat) * (residuals @ residuals) / (30 - hat.sum()))
    fitted, quantiles = CASE.y - residuals, stats.norm.ppf((stats.rankdata(standard) - 0.5) / 30)
    expected = (
        (fitted, residuals),
        (quantiles, standard),
        (fitted, abs(standard) ** 0.5),
        (hat, standard),
    )
    assert axes.shape == (2, 2)
    for ax, points in zip(axes.flat, expected, strict=True):
        assert_allclose(ax.collections[0].get_offsets(), np.transpose(points))
    cooks = standard**2 * hat / (1 - hat)
    assert {int(text.get_text()) for text in axes[1, 1].texts} == set(np.argsort(cooks)[-3:])
    assert_allclose(
        axes[0, 0].figure.axes[4].lines[0].get_xydata(), np.c_[np.arange(30), residuals]
    )


@pytest.mark.parametrize(
    "times",
    [
        np.arange(60),
        pd.date_range("2020-01-01", periods=60, tz="Europe/Paris"),
        pd.date_range("2020-01-01", periods=60).date,
        pd.period_range("2000Q1", periods=60, freq="Q"),
        pd.to_timedelta(np.arange(60), "h"),
        pd.Categorical.from_codes(np.arange(60), [f"week {at}" for at in range(60)], ordered=True),
    ],
)
def test_with_time_the_residuals_are_in_time_order(mixed, times):
    results = fit("y ~ u + v", mixed.assign(t=times).sample(frac=1, random_state=0), time="t")
    figure, axes = plt.subplots(5)
    results.plot_diagnostics(axes)
    figure.canvas.draw()
    assert_allclose(axes[4].lines[0].get_ydata(), results.resid.sort_index())


def test_an_effect_is_a_curve_for_each_level_with_its_band(mixed):
    ax = fit("y ~ log(u) * h", mixed, 0).plot_effect("u", by="h", alpha=0.1)
    ols = smf.ols("y ~ np.log(u) * h", mixed).fit()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b"]
    for level, line, area in zip("ab", ax.lines, ax.collections, strict=True):
        u = line.get_xdata()
        expected = ols.get_prediction(pd.DataFrame({"u": u, "h": level}))
        assert_allclose(line.get_ydata(), expected.predicted_mean)
        assert_allclose(band(area, u), expected.conf_int(alpha=0.1))


def test_a_factors_levels_are_sorted_points(mixed):
    ax = fit("y ~ g + u", mixed, 0).plot_effect("g")
    ols = smf.ols("y ~ 0 + g + u", mixed).fit().t_test(np.c_[np.eye(4) - 1 / 4, np.zeros(4)])
    order = np.argsort(-ols.effect)
    assert labels(ax) == ["pqrs"[at] for at in order]
    assert_allclose(bars(ax.containers[0]), np.c_[ols.effect, ols.conf_int()][order])


def test_many_levels_are_drawn_by_rank_with_the_ends_named():
    table = pd.DataFrame(
        {"g": np.arange(300) % 100, "y": np.random.default_rng(0).normal(size=300)}
    )
    results, means = (
        fit("y ~ C(g)", table, 0),
        table.groupby("g").y.mean().sort_values(ascending=False),
    )
    ax = results.plot_effect("g")
    assert_allclose(ax.lines[0].get_ydata(), means - means.mean())
    assert ax.texts[0].get_text().split()[1:] == list(map(str, means.index[:5]))
    assert ax.texts[1].get_text().split()[1:] == list(map(str, means.index[:-6:-1]))
    with pytest.raises(RidgeError, match="at="):
        fit("y ~ C(g) + u", table.assign(u=np.arange(300) % 7)).plot_effect("u", by="g")


def test_an_effect_plot_keeps_names_and_levels_as_text(mixed):
    table = mixed.replace({"p": r"$\frac$", "q": "_q"}).rename(columns={"u": r"$\u$"})
    results = fit(r"y ~ `$\u$` * g + h", table)
    for term, by in ("h", "g"), (r"$\u$", "g"), ("g", r"$\u$"):
        ax = results.plot_effect(term, by)
        ax.figure.canvas.draw()
        assert len(ax.get_legend().get_texts()) == (4 if by == "g" else 3)
