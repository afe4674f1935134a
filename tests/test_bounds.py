"""Fits within bounds, against SciPy, glmnet and refitting."""

import json
import pickle
from pathlib import Path

import dask
import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

from ridgeformula import KFold, RidgeError, RidgePrK, compare, datasets, load
from ridgeformula.sklearn import RidgePrKClassifier, RidgePrKRegressor

GLMNET = json.loads((Path(__file__).parent / "data" / "bounds_r.json").read_text())
BOUNDS = {"a": (0, None), "b": (None, 0.3), "c": (0.1, 2)}


def table(n=60):
    rng = np.random.default_rng(n)
    data = pd.DataFrame(rng.normal(size=(n, 4)) + rng.normal(size=(n, 1)) + 2, columns=list("abcd"))
    y = data @ [-0.5, 1, 0.7, 0.4] + rng.normal(size=n)
    return data.assign(y=y, g=rng.choice(list("pqr"), n), fold=np.arange(n) % 4)


def model(data=None, formula="y ~ a + b + c + d", **options):
    data = table() if data is None else data
    return RidgePrK.from_formula(formula, data, **{"bounds": BOUNDS} | options)


def by_scipy(x, y, penalties, low, high, weights=1.0):
    root = np.sqrt(weights * np.ones(len(y)))
    rows = np.vstack([x * root[:, None], np.diag(np.sqrt(penalties))])
    target = np.append(y * root, 0 * penalties)
    return lsq_linear(rows, target, (low, high), "bvls", tol=1e-14).x


@pytest.mark.parametrize("shape", [(40, 8), (15, 40), (900, 6)])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_given_k_is_scipys_fit(shape, intercept):
    rng, (n, p) = np.random.default_rng(0), shape
    x = rng.normal(size=shape) * rng.uniform(0.1, 5, p) + 3 * rng.normal(size=(n, 1)) + 1
    y, weights = x @ rng.normal(size=p) + rng.normal(size=n), rng.uniform(0.5, 2, n)
    low, high = rng.choice([-np.inf, 0, 0.1], p), rng.choice([np.inf, 0.5], p)
    low[0], factors = 0, np.append([0, 0, 3], np.ones(p - 3))
    names = [f"x{j + 1}" for j in range(p)]
    built = RidgePrK(
        y,
        x,
        weights=weights,
        intercept=intercept,
        standardize=False,
        penalty_factor=dict(zip(names, factors, strict=True)),
        bounds=dict(zip(names, zip(low, high, strict=True), strict=True)),
    )
    if intercept:
        x, factors = np.c_[np.ones(n), x], np.append(0, factors)
        low, high = np.append(-np.inf, low), np.append(np.inf, high)
    for k in (1e-3, 1.0, 300.0):
        expected, fit = by_scipy(x, y, k * factors, low, high, weights), built.fit(k=k)
        assert_allclose(fit.params, expected, atol=1e-7)
        assert_allclose(built.path([k, 1e4]).iloc[0], expected, atol=1e-6)
        assert_allclose(built.fit(k=7).predict(k=k), x @ expected, atol=1e-6)
        assert_allclose(fit.ssr, weights @ (y - x @ expected) ** 2, 1e-5, 1e-9)


@pytest.mark.parametrize("family", GLMNET)
def test_a_given_k_is_glmnets_fit(family):
    frozen = GLMNET[family]
    bounds = {"disp": (0, None), "hp": (-0.001, None), "drat": (None, 0.2), "wt": (-1, 0)}
    built = RidgePrK.from_formula(
        f"{frozen['response']} ~ disp + hp + drat + wt + qsec",
        datasets.load("mtcars"),
        family=family,
        standardize="columns",
        bounds=bounds | {"qsec": (0, None)},
    )
    fit = built.fit(k=built.k_from("glmnet", frozen["lambda"]))
    assert_allclose(fit.params, frozen["params"], rtol=1e-5, atol=1e-8)
    assert_allclose(fit.k_as("glmnet"), frozen["lambda"])


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_an_infinite_k_goes_as_near_0_as_it_may(family):
    data = table().assign(y=lambda data: np.exp(data.y / 3))
    built = model(data, family=family)
    assert built.fit(k=np.inf).params.tolist()[1:] == [0, 0, 0.1, 0]
    assert_allclose(built.path([5, np.inf]).iloc[0], built.fit(k=5).params, atol=1e-7)


def test_msep_on_folds_is_that_of_bounded_refits():
    data = table()
    fit = model(data, standardize=False).fit(KFold(folds="fold", ks=[3.0]))
    x, y = np.c_[np.ones(60), data[list("abcd")]], data.y.to_numpy()
    ends = [-np.inf, 0, -np.inf, 0.1, -np.inf], [np.inf, np.inf, 0.3, 2, np.inf]
    errors = [
        y[out] - x[out] @ by_scipy(x[~out], y[~out], np.array([0, 3, 3, 3, 3]), *ends)
        for out in (data.fold.to_numpy() == fold for fold in range(4))
    ]
    assert_allclose(fit.rmsep**2, np.mean(np.square(errors)))


def test_held_columns_are_an_offset_in_the_diagnostics():
    fit = model().fit(k=4)
    assert fit.params[["a", "b"]].tolist() == [0, 0.3]
    free = model(formula="y ~ c + d + offset(0.3 * b)", bounds=None).fit(k=4)
    for name in ("edf", "scale", "durbin_watson"):
        assert_allclose(getattr(fit, name), getattr(free, name))
    assert_allclose(*(each.get_influence().summary_frame() for each in (fit, free)))


def test_bounds_that_never_bind_change_nothing():
    plain, wide = model(bounds=None), model(bounds=(-100, 100))
    assert_allclose(wide.fit("loocv").k, plain.fit("loocv").k, 1e-3)
    assert_allclose(wide.fit().k, plain.fit().k)
    assert_allclose(wide.fit(k=3).credible_int(), plain.fit(k=3).credible_int())


def test_the_msep_does_not_jump_where_a_coefficient_meets_its_bound():
    at = model(bounds=None).fit(k=3).params["b"]
    held, free = (model(bounds={"b": (None, at + gap)}).fit(k=3) for gap in (-1e-8, 1e-8))
    assert held.edf < free.edf - 0.5
    assert_allclose(held.msep, free.msep, 1e-6)


def test_intervals_are_cut_and_tests_stay():
    fit, plain = model().fit(k=4), model(bounds=None).fit(k=4)
    assert_allclose(fit.pvalues, plain.pvalues)
    intervals = fit.credible_int()
    assert intervals.loc["a", 0] == 0
    assert intervals.loc["b", 1] == 0.3
    assert ((intervals[0] <= fit.params) & (fit.params <= intervals[1])).all()
    assert_allclose(fit.contrast("a, b, c")[["lower", "upper"]], intervals.loc[list("abc")])
    rows = {line.split()[0]: line.split() for line in str(fit.summary()).splitlines()}
    assert (rows["a"][2], rows["b"][2]) == ("low", "high")


def test_bounds_survive(tmp_path):
    built = model(formula="log(y + 9) ~ a + b + c + d + g", groups="fold")
    fit, new = built.fit(), table(5)
    fit.save(tmp_path / "fit")
    loaded = load(tmp_path / "fit")
    for other in (loaded, pickle.loads(pickle.dumps(fit))):
        assert str(other.summary()) == str(fit.summary())
        assert_allclose(other.credible_int(), fit.credible_int())
        assert_allclose(other.predict(new, scale="response"), fit.predict(new, scale="response"))
    with pytest.raises(RidgeError, match="bounds"):
        loaded.predict(new, k=1)
    assert built.update(". ~ . - b").fit(k=1).params["c"] >= 0.1
    losses = [compare(each, [{"k": 1}], n_draws=3).losses for each in (model(), model(bounds=None))]
    assert (losses[0] > losses[1]).all(axis=None)
    lines = [line.get_ydata() for line in model().fit().plot_trace().lines]
    assert min(min(line) for line in lines) >= 0
    plt.close("all")


def test_dask_and_several_responses_give_the_same_fit():
    data = table().assign(z=lambda data: data.d - data.a**2)
    expected = model(data).fit()
    with dask.config.set(scheduler="synchronous"):
        assert_allclose(model(dd.from_pandas(data, 2)).fit().params, expected.params, 1e-6)
    assert_allclose(model(data, "y + z ~ a + b + c + d").fit().params["y"], expected.params)


def test_the_adapters_take_positive():
    from sklearn.linear_model import Ridge

    x, y = table()[list("abcd")], table().y
    ours = RidgePrKRegressor(k=2.0, standardize=False, positive=True).fit(x, y)
    assert_allclose(ours.coef_, Ridge(2.0, positive=True, tol=1e-10).fit(x, y).coef_, atol=1e-4)
    assert RidgePrKClassifier(positive=True).fit(x, y > y.median()).coef_.min() == 0


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"a": (1, 0)}, "cross"),
        ({"a": (np.nan, 1)}, "pair"),
        ({"a": 0}, "pair"),
        ({"a": (np.inf, None)}, "allow"),
        ({"e": (0, 1)}, "no term"),
        ({"g": (0, 1)}, "factor"),
        ({"bs(b, df=4)": (0, 1)}, "spline"),
        ({"c": (0, 1)}, "mixes"),
        ({"Intercept": (0, 1)}, "intercept"),
    ],
)
def test_impossible_bounds_are_refused(bounds, message):
    with pytest.raises(RidgeError, match=message):
        model(formula="y ~ a + bs(b, df=4) + c * g", bounds=bounds)


@pytest.mark.parametrize(
    "arguments",
    [{"method": name} for name in ("gcv", "reml", "hkb", "prk-paper")]
    + [{"edf": 2}, {"individual": True}],
)
def test_methods_that_would_ignore_the_bounds_are_refused(arguments):
    with pytest.raises(RidgeError, match="With bounds"):
        model().fit(**arguments)


def test_learnt_penalties_keep_to_the_bounds():
    data = table()
    results = model(data).fit(blocks={"first": ["a", "b"]})
    x = data[list("abcd")] - data[list("abcd")].mean()
    penalty = np.diag(np.sqrt(results.penalties[1:]) * x.std(ddof=0))
    ends = [0, -np.inf, 0.1, -np.inf], [np.inf, 0.3, 2, np.inf]
    y = np.r_[data.y - data.y.mean(), np.zeros(4)]
    assert_allclose(
        results.params[1:], lsq_linear(np.vstack([x, penalty]), y, ends, "bvls").x, atol=1e-9
    )


def test_idle_bounds_leave_the_k_i_of_a_wide_table_about_as_they_are():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 120))
    y = x[:, :10].sum(axis=1) + rng.normal(size=60)
    free, bounded = (RidgePrK(y, x, bounds=ends).fit() for ends in (None, (-9, 9)))
    assert_allclose(bounded.k_distribution.median(), free.k_distribution.median(), rtol=0.25)
