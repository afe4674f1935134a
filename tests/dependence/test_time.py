"""With time=, every split trains on the past and tests `horizon` distinct times ahead."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.stattools import durbin_watson

from ridgeformula import RidgeError, RidgePrK, compare, load
from tests.algebra import refit_error, some_points
from tests.dependence.tables import formula, predictors, series


def timed(table, **options):
    return RidgePrK.from_formula(formula(table), table, time="t", **options)


def untimed(table):
    return RidgePrK.from_formula(formula(table), table)


def forward_splits(t, horizon):
    """Ten blocks over the later half of the times 0, 1, ..., whose count is a multiple of 20."""
    t = np.asarray(t)
    blocks = np.split(np.arange((t.max() + 1) // 2, t.max() + 1), 10)
    return [(np.flatnonzero(t <= b[0] - horizon), np.flatnonzero(np.isin(t, b))) for b in blocks]


def wandering(seed=0):
    """Unrelated random walks, which fit each other well between the rows and never beyond them."""
    walks = np.random.default_rng(seed).normal(size=(120, 31)).cumsum(axis=0)
    table = pd.DataFrame(walks, columns=["y", *(f"x{j}" for j in range(1, 31))])
    return table.assign(t=np.arange(120))


CASES = {
    "plain": (series(), {}),
    "horizon": (series(), {"horizon": 4}),
    "weighted": (series(), {"horizon": 2, "weights": "w", "unpenalized": "x1"}),
    "equal times": (series(40, 3), {"horizon": 3}),
    "panel": (series(40, 5), {"groups": "unit"}),
    "wide": (series(40, p=50), {}),
    "many rows": (series(60, 25), {"horizon": 2}),
}


@pytest.mark.parametrize("method", ["loocv", "kfold"])
@pytest.mark.parametrize(("table", "options"), CASES.values(), ids=CASES)
def test_cross_validation_equals_refits_on_the_past(table, options, method):
    curve = some_points(timed(table, **options).fit(method).selection.curve)
    x, w = predictors(table), table.w if "weights" in options else None
    ratios = 1.0 * (x.columns != options.get("unpenalized"))
    splits = forward_splits(table.t, options.get("horizon", 1))
    expected = [refit_error(x, table.y, k, splits, w, ratios) for k in curve.index]
    assert_allclose(curve, expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(80, 1), (40, 3), (60, 25)])
@pytest.mark.parametrize("method", ["prk", "kfold"])
def test_shuffling_the_rows_changes_nothing(method, shape):
    table = series(*shape, p=6)
    before, after = (
        timed(rows, horizon=2).fit(method) for rows in (table, table.sample(frac=1, random_state=1))
    )
    for member in ("k", "msep", "params", "tvalues"):
        assert_allclose(getattr(after, member), getattr(before, member), rtol=1e-5, err_msg=member)


def test_shuffling_the_rows_leaves_the_k_i():
    table = series(p=6)
    before, after = (timed(rows).fit() for rows in (table, table.sample(frac=1, random_state=1)))
    assert_allclose(after.k_distribution, before.k_distribution, rtol=1e-4)


TIMES = {
    "uneven numbers": 1.1 ** np.arange(80) - 50,
    "dates": pd.date_range("2001-01-31", periods=80, freq="ME"),
    "zoned dates": pd.date_range("2001-03-20", periods=80, freq="D", tz="Europe/Paris"),
    "plain dates": pd.date_range("2001-01-01", periods=80).date,
    "periods": pd.period_range("1999Q3", periods=80, freq="Q"),
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_only_the_order_of_the_times_matters(times):
    table = series()
    ours, expected = (timed(rows, horizon=3).fit() for rows in (table.assign(t=times), table))
    assert_allclose([ours.k, ours.msep], [expected.k, expected.msep])
    assert_allclose(ours.tvalues, expected.tvalues)


def test_a_model_of_arrays_takes_an_array_of_times():
    table = series()
    arrays = table.y.to_numpy(), predictors(table).to_numpy()
    ours = RidgePrK(*arrays, time=table.t.to_numpy(), horizon=2).fit()
    expected = timed(table, horizon=2).fit()
    assert_allclose([ours.k, ours.msep], [expected.k, expected.msep], rtol=1e-6)


def test_the_dot_leaves_out_time_and_groups():
    table = series(40, 4, p=2)
    model = RidgePrK.from_formula("y ~ .", table, time="t", groups="unit", weights="w")
    assert model.exog_names == ["Intercept", "x1", "x2"]


@pytest.mark.parametrize("method", ["prk", "gcv", "reml"])
def test_a_spurious_fit_of_random_walks_reports_a_larger_error(method):
    table = wandering()
    assert timed(table, horizon=4).fit(method).msep > 2 * untimed(table).fit(method).msep


@pytest.mark.parametrize("method", ["gcv", "reml"])
def test_criteria_without_splits_keep_their_k(method):
    table = series()
    assert_allclose(timed(table).fit(method).k, untimed(table).fit(method).k, rtol=1e-6)


def test_compare_tests_on_the_future():
    table, methods = wandering(), {"light": {"k": 0.1}}
    honest = compare(timed(table, horizon=4), methods, n_draws=10).losses["light"]
    leaky = compare(untimed(table), methods, n_draws=10).losses["light"]
    assert honest.mean() > 2 * leaky.mean()


def test_the_reported_error_and_intervals_hold_for_forecasts():
    reported, true, covered = [], [], []
    for seed in range(60):
        table = series(150, p=10, seed=seed)
        results, new = timed(table.head(120), horizon=4).fit(), table.iloc[123:]
        frame = results.get_prediction(new).summary_frame()
        reported.append(results.rmsep**2)
        true.append(np.mean((new.y - frame["mean"]) ** 2))
        covered.append(new.y.between(frame.obs_ci_lower, frame.obs_ci_upper).mean())
    assert 0.85 < (np.mean(reported) / np.mean(true)) ** 0.5 < 1.15
    assert 0.92 <= np.mean(covered) < 0.99


def test_the_summary_names_the_splits_and_the_covariance():
    text = str(timed(series(), horizon=3).fit().summary())
    assert "forward" in text.lower()
    assert "jackknife" in text


def test_a_saved_fit_keeps_its_errors_and_tests(tmp_path):
    table = series()
    results = timed(table, horizon=3).fit()
    results.save(tmp_path / "fit.ridge")
    loaded = load(tmp_path / "fit.ridge")
    assert str(loaded.summary()) == str(results.summary())
    assert_allclose(loaded.conf_int(), results.conf_int())
    assert_allclose(*(r.get_prediction(table).conf_int(obs=True) for r in (loaded, results)))


@pytest.mark.parametrize("n", [80, 2000])
def test_the_summary_shows_the_durbin_watson_statistic(n):
    results = untimed(series(n)).fit()
    shown = re.search(r"Durbin.Watson\D*(\d\.\d+)", str(results.summary()))
    assert float(shown[1]) == pytest.approx(durbin_watson(results.resid), abs=0.006)


def test_correlated_residuals_bring_advice_unless_the_model_allows_for_them():
    def advises(model):
        text = str(model.fit().summary())
        return "groups=" in text and "time=" in text

    assert advises(untimed(series()))
    assert not advises(untimed(series(400, persistence=0)))
    assert not advises(timed(series()))


def test_the_diagnostics_show_the_residuals_in_row_order():
    results = untimed(series()).fit()
    results.plot_diagnostics()
    drawn = [line.get_xydata() for ax in plt.gcf().axes for line in ax.lines]
    drawn += [dots.get_offsets() for ax in plt.gcf().axes for dots in ax.collections]
    in_order = [xy[:, 1] for xy in drawn if len(xy) == 80 and (np.diff(xy[:, 0]) == 1).all()]
    assert any(np.corrcoef(heights, results.resid)[0, 1] > 0.99 for heights in in_order)


def test_one_time_is_too_few():
    with pytest.raises(RidgeError, match="time"):
        timed(series().assign(t=2020)).fit()


@pytest.mark.parametrize("horizon", [80, 500, 0, -1, 1.5])
def test_a_horizon_must_be_a_count_that_leaves_rows_to_train_on(horizon):
    with pytest.raises(RidgeError, match="horizon"):
        timed(series(), horizon=horizon).fit()


def test_a_horizon_needs_a_time():
    table = series()
    with pytest.raises(RidgeError, match="time"):
        RidgePrK.from_formula(formula(table), table, horizon=4).fit()


@pytest.mark.parametrize("times", [np.arange(80.0), TIMES["dates"]], ids=["numbers", "dates"])
def test_a_missing_time_is_an_error_that_names_the_column(times):
    table = series().assign(when=times)
    table["when"] = table["when"].mask(table.t == 7)
    with pytest.raises(RidgeError, match="when"):
        RidgePrK.from_formula(formula(table), table, time="when").fit()


def test_text_is_not_taken_for_time_in_alphabetical_order():
    table = series().assign(t=lambda rows: "week " + rows.t.astype(str))
    with pytest.raises(RidgeError, match="time"):
        timed(table).fit()
