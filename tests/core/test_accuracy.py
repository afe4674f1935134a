import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgePrK, RidgeWarning
from ridgeformula.core.search import KRange, minimize_over_k
from tests.helpers import Case, arrays, each_case, fit, folder, mixed_table

NIST = [
    "Norris",
    "Pontius",
    "NoInt1",
    "NoInt2",
    "Filip",
    "Longley",
    *(f"Wampler{i}" for i in range(1, 6)),
]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("name", NIST)
def test_nist_certified_coefficients(name, standardize):
    nist = folder("RIDGEFORMULA_NIST")
    case = json.loads((nist / "certified.json").read_text())[name]
    data = pd.read_csv(nist / case["file"], dtype=str).map(float)
    terms = " + ".join(f"I(x^{j + 1})" for j in range(case["degree"])) if case["degree"] else "."
    results = fit(f"y ~ {terms} + {int(case['intercept'])}", data, k=0, standardize=standardize)
    digits = 11 if name in ("Norris", "Pontius", "Longley") else 6
    assert_allclose(results.params, case["coef"], rtol=10.0**-digits)
    assert_allclose(
        results.bse, case["coef_sd"], rtol=1e-6, atol=1e-12 * (case["residual_sd"] == 0)
    )


@each_case
@pytest.mark.parametrize("k", [0.01, 3.0, 1e6])
def test_fit_and_covariance_are_those_of_the_normal_equations(case, k):
    results = case.model.fit(k=k)
    x = np.column_stack([np.ones(case.n), case.x])
    penalty = np.diag(np.r_[np.zeros(case.m), case.sd[case.m - 1 :] ** 2])
    gram = x.T @ (case.w[:, None] * x)
    inverse = np.linalg.inv(gram + k * penalty)
    augmented = np.vstack([np.sqrt(case.w)[:, None] * x, np.sqrt(k * penalty)])
    expected = np.linalg.lstsq(augmented, np.r_[case.target, np.zeros(len(penalty))])[0]
    assert_allclose(results.params, expected, rtol=1e-7)
    assert_allclose(results.edf, case.edf(k))
    assert_allclose(results.ssr, (case.residuals(k) ** 2).sum())
    assert_allclose(results.cov_params(), results.scale * inverse, rtol=1e-5, atol=1e-13)
    assert_allclose(results.bse**2, results.scale * np.diag(inverse), rtol=1e-7)
    assert_allclose(results.resid, case.residuals(k) / np.sqrt(case.w), atol=1e-10)


@each_case
def test_infinite_k_leaves_the_unpenalised_terms(case):
    results = case.model.fit(k=np.inf)
    assert_allclose(np.sqrt(case.w) * results.fittedvalues, case.smoother(np.inf) @ case.target)
    assert results.edf == case.m
    assert results.bse.isna().tolist() == (np.arange(len(results.bse)) >= case.m).tolist()
    assert "k is infinite" in str(results.summary())


def test_singular_ols_is_the_minimum_norm_fit_with_a_warning(d):
    with pytest.warns(RidgeWarning, match="minimum-norm"):
        results = fit("y ~ u + kelvin + v", d.assign(kelvin=d.u + 273.15), k=0)
    plain = fit("y ~ u + v", d, k=0)
    assert_allclose(results.params[["u", "kelvin"]], plain.params["u"] / 2)
    assert results.pvalues[["u", "kelvin"]].isna().all()
    assert_allclose(results.pvalues["v"], plain.pvalues["v"])
    assert_allclose(results.t_test("u + kelvin").pvalue, plain.pvalues["u"])


def test_collinear_unpenalised_terms_give_the_same_predictions(mixed):
    with pytest.warns(RidgeWarning, match="minimum-norm"):
        results = fit("y ~ u + I(2 * u) + v", mixed, unpenalized=["u", "I(2*u)"])
    plain = fit("y ~ u + v", mixed, unpenalized="u")
    assert_allclose(
        results.get_prediction().summary_frame().astype(float),
        plain.get_prediction().summary_frame().astype(float),
    )


def test_unscaled_columns_of_wildly_different_sizes_keep_their_digits():
    x, y, _ = arrays(40, 4)
    units = np.array([1e-12, 1.0, 1e12, 1e-3])
    expected = np.linalg.lstsq(np.column_stack([np.ones(40), x]), y)[0]
    model = RidgePrK(y, x * units, standardize=False)
    assert_allclose(model.fit(k=0).params * np.r_[1, units], expected, rtol=1e-10)
    assert 0 < model.fit().msep < 1


@pytest.mark.parametrize("method", ["prk", "gcv", "loocv", "kfold", "reml", "hkb", "lw"])
def test_an_exact_fit_is_recovered(mixed, method):
    results = RidgePrK.from_formula("z ~ u + v + x", mixed.assign(z=1 + 2 * mixed.u - mixed.v)).fit(
        method
    )
    assert_allclose(results.params, [1, 2, -1, 0], atol=1e-7)
    assert results.msep < 1e-12
    assert "R-squared" in str(results.summary())


@pytest.mark.parametrize("method", ["prk", "gcv", "loocv", "kfold", "reml", "ols"])
@pytest.mark.parametrize("individual", [False, True])
def test_a_model_with_no_predictor_is_the_mean(mixed, method, individual):
    results = RidgePrK.from_formula("y ~ 1", mixed).fit(method, individual=individual)
    assert_allclose(results.params, mixed.y.mean())
    assert_allclose(results.bse, mixed.y.sem())
    assert_allclose(results.msep, 1 + 1 / 59, rtol=1e-12)


def test_without_an_intercept_the_scale_is_the_root_mean_square(mixed):
    x = mixed[["u", "v"]].to_numpy()
    expected = np.linalg.solve(x.T @ x + 7 * np.diag((x**2).mean(axis=0)), x.T @ mixed.y)
    results = fit("y ~ 0 + u + v", mixed, k=7)
    assert_allclose(results.params, expected)
    assert_allclose(results.predict(mixed), x @ expected)


def test_a_factor_is_penalised_by_the_spread_of_its_level_effects(mixed):
    mixed = mixed.iloc[7:]
    dummies = pd.get_dummies(mixed.g).to_numpy(float)
    shares = mixed.w @ dummies / mixed.w.sum()
    penalty = (1 - shares @ shares) / 3 * (np.eye(4) - 1 / 4)
    weighted = dummies.T * mixed.w.to_numpy()
    inverse = np.linalg.inv(weighted @ dummies + 9 * penalty)
    results = fit("y ~ 0 + g", mixed, k=9, weights="w")
    assert_allclose(results.params, inverse @ weighted @ mixed.y)
    assert_allclose(results.bse**2, results.scale * np.diag(inverse))


def test_the_search_finds_the_global_minimum_and_both_ends():
    def two_dips(ks):
        t = np.log(np.clip(ks, 1e-30, 1e30))
        return -1 / np.cosh((t + 8) / 2) ** 2 - 1.1 / np.cosh((t - 12) / 2) ** 2

    k_range = KRange(1e-6, 1e8)
    assert_allclose(minimize_over_k(two_dips, k_range), np.exp(12), rtol=1e-6)
    assert minimize_over_k(lambda ks: 1 / (1 + ks), k_range) == np.inf
    assert minimize_over_k(lambda ks: -1 / (1 + ks), k_range) == 0


# With many rows, only factors of groups are kept.


def by_least_squares(x, y, k, w):
    centred = x - np.average(x, axis=0, weights=w)
    centred -= np.average(centred, axis=0, weights=w)
    least = np.where(np.isin(x, [0, 1]).all(axis=0), 0.3, 0)  # the scale of a rare indicator
    penalty = np.sqrt(k * np.diag(np.average(centred**2, axis=0, weights=w).clip(least**2)))
    target = np.r_[np.sqrt(w) * (y - np.average(y, weights=w)), np.zeros(x.shape[1])]
    return np.linalg.lstsq(np.vstack([np.sqrt(w)[:, None] * centred, penalty]), target)[0]


def tall(kind, n=6000):
    x, y, w = arrays(n, 6)
    if kind == "ill-conditioned":
        x = x[:, :1] + 5e-7 * np.random.default_rng(1).normal(size=x.shape) * x[:, 0].std()
    elif kind == "offset":
        x, y = x + 1e9, y + 1e9
    elif kind == "sorted":
        x, y = x[np.argsort(y)], np.sort(y)
    elif kind == "periodic":
        x[:, :3] = np.arange(n)[:, None] % 12 == [0, 1, 2]
        y = y + 3 * x[:, 0]
    elif kind == "rare":
        x[:, 0] = np.arange(n) == 17
    elif kind == "nearly exact":
        y = x.sum(axis=1) + 1e-7 * y
    return x, y, w


KINDS = ["plain", "ill-conditioned", "offset", "sorted", "periodic", "rare", "nearly exact"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("k", [0, 5])
def test_many_rows_keep_their_digits(kind, k):
    x, y, w = tall(kind)
    model = RidgePrK(y, x, weights=w)
    assert model._problem.rows.is_root
    results = model.fit(k=k)
    expected = by_least_squares(x, y, k, w)
    # At a condition number of 5e6, least squares fixes the vector, not each small entry.
    slack = 1e-8 * np.abs(expected).max() * (kind == "ill-conditioned")
    assert_allclose(results.params.iloc[1:], expected, rtol=1e-8, atol=slack)
    assert_allclose(results.ssr, w @ results.resid**2, rtol=1e-7)


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_grouped_prk_agrees_with_row_by_row_prk(kind, monkeypatch):
    x, y, _ = tall(kind, n=1200)
    grouped = RidgePrK(y, x)
    monkeypatch.setattr("ridgeformula.core.rows._FEW_ROWS", 10**9)
    real = RidgePrK(y, x)
    assert not real._problem.rows.is_root
    assert grouped._problem.rows.is_root
    a, b = ([model.fit(rng=seed) for seed in range(6)] for model in (grouped, real))
    assert_allclose(np.mean([r.msep for r in a]), np.mean([r.msep for r in b]), rtol=0.002)
    assert_allclose(np.mean([r.edf for r in a]), np.mean([r.edf for r in b]), atol=0.05)
    shares = [
        [np.mean([r.k_distribution <= cut for r in fits]) for cut in (0, 3, 10, 30)]
        for fits in (a, b)
    ]
    assert_allclose(*shares, atol=0.07)  # 1200 draws each: the sd of a difference is about 0.02


def test_large_matrices_keep_their_digits_through_cross_products():
    for case in (Case(700, 250), Case(150, 1000, weighted=True), Case(150, 1000)):
        assert_allclose(
            np.sqrt(case.w) * case.model.fit(k=0.5).resid, case.residuals(0.5), atol=1e-9
        )


def test_many_rows_with_factors_and_no_intercept_match_few(monkeypatch):
    table = mixed_table(2000).assign(twice=lambda t: 2 * t.u)
    formulas = ["y ~ 0 + g * u + h", "y ~ 0 + u + v", "y ~ u + twice + g"]
    grouped = [fit(formula, table, weights="w") for formula in formulas]
    monkeypatch.setattr("ridgeformula.core.rows._FEW_ROWS", 10**9)
    for formula, results in zip(formulas, grouped, strict=True):
        real = fit(formula, table, weights="w")
        assert_allclose(results.params, real.params, rtol=1e-9)
        assert_allclose(results.bse, real.bse, rtol=1e-9)
        assert_allclose(
            results.get_influence().summary_frame().astype(float),
            real.get_influence().summary_frame().astype(float),
            rtol=1e-6,
        )


@pytest.mark.parametrize("seed", range(12))
def test_one_huge_weight_makes_no_false_axis(seed):
    x, y, _ = arrays(30, 2, seed)
    model = RidgePrK(y, np.column_stack([x, x.sum(axis=1)]), weights=np.r_[1e8, np.ones(29)])
    with pytest.warns(RidgeWarning, match="minimum-norm"):
        assert model.fit("ols").edf == 3


@pytest.mark.parametrize(("n", "seed"), [(14, 12), (13, 4), (20, 12)])
def test_unscaled_wild_units_with_few_rows_keep_the_ridge_fit(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 12))
    y, units = x.sum(axis=1) + rng.normal(size=n), 10.0 ** rng.uniform(-8, 8, 12)
    augmented = np.vstack([x - x.mean(axis=0), np.diag(1 / units)])
    lengths = np.linalg.norm(augmented, axis=0)
    slopes = np.linalg.lstsq(augmented / lengths, np.r_[y - y.mean(), np.zeros(12)])[0] / lengths
    fitted = RidgePrK(y, x * units, standardize=False).fit(k=1).fittedvalues
    assert_allclose(fitted, y.mean() + augmented[:n] @ slopes, atol=1e-7)


def test_the_search_finds_a_narrow_valley_between_grid_points():
    for valley in np.exp(np.linspace(0, 0.6, 7)):

        def score(ks, valley=valley):
            ks = np.minimum(ks, 1e30)
            steep = 1e4 * (ks / (ks + valley) - 0.5) ** 2 * (1e6 / (ks + 1e6)) ** 2
            return steep + ks / (ks + 1e9)

        assert_allclose(minimize_over_k(score, KRange(0.1, 1e10)), valley, rtol=1e-6)


@pytest.mark.parametrize("k", [1e-170, 1e300])
def test_extreme_k_give_the_limits(k):
    case = Case(10, 20)
    results = case.model.fit(k=k)
    assert_allclose(results.fittedvalues, case.y if k < 1 else case.y.mean())
    assert np.isfinite(results.vif).all()
    assert "Ridge" in str(results.summary())
    assert results.plot_trace().lines
    assert results.plot_selection().lines
