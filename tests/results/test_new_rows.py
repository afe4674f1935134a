"""Intervals for new rows that follow the spread and the shape of the errors."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from ridgeformula import RidgeError, RidgePrK, load
from ridgeformula.inference.left_out import LeftOut


def table(n, p=3, seed=0, unequal=0.4):
    """Exponential errors, whose size grows with the mean."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    y = 2 * x[:, 0] + np.exp(unequal * x[:, 0]) * (rng.exponential(size=n) - 1)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def fit(data, formula="y ~ .", k=None, **options):
    return RidgePrK.from_formula(formula, data, **options).fit(k=k)


def ends(results, new, alpha=0.05, **options):
    return results.get_prediction(new, **options).conf_int(obs=True, alpha=alpha)


@pytest.mark.parametrize("alpha", [0.02, 0.1, 0.5, 0.9])
def test_with_many_rows_the_ends_are_the_true_quantiles(alpha):
    new = table(3).assign(x0=[-1.0, 0.0, 1.0])
    errors = np.outer(np.exp(0.4 * new.x0), stats.expon.ppf([alpha / 2, 1 - alpha / 2]) - 1)
    found = ends(fit(table(40_000)), new, alpha) - 2 * new[["x0"]].to_numpy()
    assert_allclose(found, errors, rtol=0.1, atol=0.06)


def test_each_quarter_of_the_predictions_is_covered_with_a_better_score():
    new, covered, scores = table(2000, seed=99).sort_values("x0"), {}, {}
    fits = [fit(table(250, seed=seed)) for seed in range(10)]
    for errors in ("observed", "normal"):
        low, high = np.array([ends(results, new, errors=errors) for results in fits]).T
        y = new[["y"]].to_numpy()
        miss = np.maximum(low - y, 0) + np.maximum(y - high, 0)
        covered[errors] = (miss == 0).reshape(4, -1).mean(axis=1)
        scores[errors] = np.mean(high - low + 40 * miss)
    assert covered["normal"].min() < 0.92 < covered["observed"].min()
    assert scores["observed"] < 0.9 * scores["normal"]


def test_a_weak_signal_in_many_columns_leaves_the_width_that_the_errors_have():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(20):
        x = rng.normal(size=(250, 200))
        y = x @ rng.normal(size=200) / 45 + rng.normal(size=250)
        prediction = RidgePrK(y[:50], x[:50]).fit().get_prediction(x[50:])
        ratios.append(prediction.se_obs.mean() / (y[50:] - prediction.predicted_mean).std())
    assert 0.95 < np.mean(ratios) < 1.1


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(("n", "p"), [(40, 3), (30, 50), (900, 3)])
def test_left_out_errors_are_those_of_refitting(n, p, grouped):
    rng, data = np.random.default_rng(1), table(n, p)
    x, y, w = np.c_[np.ones(n), data.iloc[:, :p]], data.y.to_numpy(), rng.uniform(0.5, 2, n)
    unit = rng.integers(7, size=n) if grouped else np.arange(n)
    model = RidgePrK(y, x[:, 1:], weights=w, standardize=False, groups=unit if grouped else None)
    record, expected = model.fit(k=4)._record, np.empty(n)
    for label in np.unique(unit):
        xw = x.T * w * (unit != label)
        slopes = np.linalg.solve(xw @ x + np.diag([0] + [4] * p), xw @ y)
        expected[unit == label] = x[unit == label] @ slopes
    found = LeftOut(record.training.problem, record.covariance.factor).fold(np.array)
    assert_allclose(found[0] + record.fit.baseline, expected, atol=1e-8)
    assert_allclose(found[1], (y - expected) * w**0.5, atol=1e-8)


def test_the_default_is_observed_but_normal_for_ols():
    data = table(100)
    for k, default, other in [(None, "observed", "normal"), (0, "normal", "observed")]:
        results = fit(data, k=k)
        assert (ends(results, data) == ends(results, data, errors=default)).all()
        assert not np.allclose(ends(results, data), ends(results, data, errors=other))
    with pytest.raises(RidgeError, match="errors must be one of"):
        results.get_prediction(data, errors="skewed")


def test_only_an_interval_for_a_new_row_works_out_the_spread():
    results = fit(data := table(50))
    prediction = results.get_prediction(data)
    results.summary(), prediction.conf_int(), prediction.se_mean
    assert "spread" not in vars(results._record.rows)
    prediction.conf_int(obs=True)
    assert "spread" in vars(results._record.rows)


def test_intervals_are_nested_and_a_far_rows_is_that_of_its_mean():
    results, new = fit(table(200)), table(4).assign(x0=0.0, x1=[0, 10, 100, 1e5])
    nested = np.array([ends(results, new, alpha) for alpha in np.geomspace(1e-9, 0.999, 60)])
    assert (np.diff(nested[..., 0], axis=0) > 0).all()
    assert (np.diff(nested[..., 1], axis=0) < 0).all()
    assert (np.diff(np.ptp(ends(results, new), axis=1)) > 0).all()
    assert_allclose(ends(results, new)[-1], results.get_prediction(new).conf_int()[-1], rtol=1e-4)


def test_units_a_sign_an_offset_and_the_scale_of_the_weights_carry_through():
    data = table(120).assign(o=np.arange(120.0), w=np.linspace(1, 3, 120))
    expected = ends(fit(data, "y ~ x0 + x1", weights="w"), data)
    moved = data.assign(y=1e6 - 1000 * data.y + data.o, w=50 * data.w)
    found = ends(fit(moved, "y ~ x0 + x1 + offset(o)", weights="w"), moved)
    assert_allclose((1e6 + data[["o"]].to_numpy() - found[:, ::-1]) / 1000, expected, atol=1e-4)


def test_copies_change_little():
    data = table(40, 10)
    single, stacked = (ends(fit(rows), data) for rows in (data, pd.concat([data] * 3)))
    assert_allclose(stacked, single, atol=0.05 * np.ptp(single, axis=1).mean())


@pytest.mark.parametrize("role", [None, "groups", "time"])
@pytest.mark.parametrize("n", [90, 1200])
def test_dask_row_order_pickles_and_files_give_the_same_intervals(n, role, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    data = table(n).assign(unit=np.arange(n) ** 2 * 30 // n**2, w=np.linspace(1, 3, n))
    options = {"formula": "y ~ x0 + x1", "k": 2, "weights": "w"} | ({role: "unit"} if role else {})
    results, shuffled = fit(data, **options), data.sample(frac=1, random_state=0, ignore_index=True)
    results.save(tmp_path / "fit.ridge")
    parts = dd.from_pandas(pd.concat([shuffled.assign(w=0.0), shuffled], ignore_index=True), 4)
    others = load(tmp_path / "fit.ridge"), pickle.loads(pickle.dumps(results))
    for other in (*others, fit(shuffled, **options), fit(parts, **options)):
        assert_allclose(ends(other, data[:5]), ends(results, data[:5]), atol=1e-6)


def test_sparse_rows_and_several_responses_give_the_same_intervals():
    data = table(1000, 5)
    x, y = data.iloc[:, :5].to_numpy().clip(1) - 1, data.y.to_numpy()
    expected = ends(RidgePrK(y, x).fit(k=2), x[:5])
    assert_allclose(ends(RidgePrK(y, sparse.csr_array(x)).fit(k=2), x[:5]), expected)
    both = RidgePrK(pd.DataFrame({"z": y**2, "y": y}), x).fit(k=2)
    assert_allclose(ends(both["y"], x[:5]), expected)


@pytest.mark.parametrize("n", [3, 4, 8])
def test_a_tiny_fit_has_nearly_the_t_interval(n):
    results = fit(data := table(n, 1), k=0.1)
    widths = (np.ptp(ends(results, data, errors=kind), axis=1) for kind in ("observed", "normal"))
    assert_allclose(*widths, rtol=0.5)


def test_a_noiseless_fit_has_no_width_and_no_signal_has_one_width():
    data = table(60)
    exact = data.assign(y=1 + data.x0)
    assert_allclose(ends(fit(exact), exact, errors="observed"), exact[["y", "y"]], atol=1e-6)
    for results in fit(data, k=np.inf), fit(data, "y ~ 1", k=1):
        assert_allclose(results.get_prediction(data).se_obs, data.y.std(), rtol=0.1)


def test_an_old_file_keeps_its_intervals_and_refuses_observed_errors():
    old = load(Path(__file__).parents[1] / "data" / "transforms-v1.ridge")
    with pytest.raises(RidgeError, match=r"formats 1 and 2.*save again"):
        old.get_prediction(errors="observed")


@pytest.mark.parametrize("role", ["groups", "time"])
def test_dependent_rows_are_on_average_as_wide_as_the_rmsep_implies(role):
    data = table(300).assign(unit=np.arange(300) // 15)
    data["y"] += np.random.default_rng(2).normal(size=20).cumsum()[data.unit]
    results = fit(data, "y ~ x0 + x1 + C(unit)", **{role: "unit"})
    assert np.mean(results.get_prediction(data).se_obs ** 2) > 0.98 * results.rmsep**2
