"""PrK as the paper has it: Algorithm 1 on random splits."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose

from ridgeformula import PrK, RidgePrK
from tests.helpers import Case, argmin_k, arrays, each_case, mixed_table

THIRDS = PrK(test_size=1 / 3)


def pilot_by_hand(case, kind="ridge"):
    """Fitted values, errors to resample, and their variance."""
    n = case.n

    def criterion(k):
        rss, edf = (case.residuals(k) ** 2).sum(), case.edf(k)
        if case.z.shape[1] >= n:
            return np.log(rss) + 2 * (edf + 1) / (n - edf - 2) if edf < n - 2 else np.inf
        return rss / (n - 1 - edf) ** 2

    k = argmin_k(criterion) if kind == "ridge" else 0
    errors, rest = case.residuals(k), np.eye(n) - case.smoother(k)
    fitted, variance = (
        case.target - errors,
        errors @ errors / (n if kind == "ols" else np.trace(rest @ rest)),
    )
    if kind == "ridge":
        errors = (errors - errors.mean()) / errors.std() * variance**0.5
    return fitted, errors, variance


def draws_of(case, prk, errors):
    """The splits of fit(rng=0), with its choices among these errors."""
    rng, n_test = default_rng(0), round(case.n * prk.test_size)
    order = rng.random((prk.n_splits, case.n)).argsort(axis=1)
    sides = order[:, n_test:], order[:, :n_test]
    drawn = [errors[rng.integers(case.n, size=(*side.shape, prk.n_reps))] for side in sides]
    return zip(*sides, *drawn, strict=True)


def assert_algorithm_1(case, prk):
    fitted, errors, _ = pilot_by_hand(case, prk.pilot)
    ks = case.model.fit(prk).k_distribution
    for split, (train, test, train_errors, test_errors) in enumerate(draws_of(case, prk, errors)):
        assert sorted([*train, *test]) == list(range(case.n))
        assert len(test) == round(case.n * prk.test_size)
        for rep in range(prk.n_reps):
            y, y0 = fitted[train] + train_errors[:, rep], fitted[test] + test_errors[:, rep]

            def loss(k, y=y, y0=y0, train=train, test=test):
                return np.mean((y0 - case.smoother(k, train, test) @ y) ** 2)

            expected, k = argmin_k(loss, high=min(prk.k_max, 1e8)), ks[split, rep]
            if expected < 1e-6:
                assert k == 0
            elif expected > 1e7:
                assert k == np.inf
            else:
                assert_allclose(k, expected, rtol=1e-4)
    return ks


@each_case
def test_each_k_i_is_that_of_algorithm_1_as_a_loop(case):
    assert_algorithm_1(case, PrK(n_splits=10, n_reps=5, test_size=1 / 3))


def test_the_papers_settings_take_the_mean_of_bounded_k_i():
    case = Case(30, 5, seed=3)
    ks = assert_algorithm_1(case, PrK.paper())
    assert len(ks) == 200
    assert_allclose(case.model.fit("prk-paper").k, ks.mean())


@each_case
def test_closed_form_msep_is_the_monte_carlo_average(case):
    results, rng = case.model.fit(THIRDS), default_rng(1)
    fitted, errors, variance = pilot_by_hand(case)
    splits = [draw[:2] for draw in draws_of(case, THIRDS, errors)]

    def by_split(k):
        found = []
        for train, test in splits:
            a = case.smoother(k, train, test)
            bias = fitted[test] - a @ fitted[train]
            found.append((bias @ bias + variance * (len(test) + (a**2).sum())) / len(test))
        return np.array(found) / case.y_variance

    def equation_8(k):
        return by_split(k).mean()

    losses = []
    for train, test in splits:
        y = fitted[:, None] + rng.choice(errors, (case.n, 3000))
        losses.append(np.mean((y[test] - case.smoother(results.k, train, test) @ y[train]) ** 2))
    assert_allclose(results.msep, np.mean(losses) / case.y_variance, rtol=0.01)
    assert_allclose(results.msep, equation_8(results.k), rtol=1e-6)
    assert_allclose(1 - results.rsquared_pred, equation_8(results.k), rtol=1e-6)
    assert_allclose(results.k, argmin_k(equation_8, size=35), rtol=1e-4)
    error = by_split(results.k).std(ddof=1) / 20**0.5
    assert_allclose(results.selection.curve_se[results.k], error, rtol=1e-6)


def test_pollution_gives_the_expected_figures(model):
    fits = [model.fit(THIRDS, rng=seed) for seed in range(60)]
    ks, mseps = [r.k for r in fits], [r.msep for r in fits]
    assert_allclose([np.mean(ks), np.std(ks)], [10.1, 1.0], atol=0.4)
    assert_allclose([np.mean(mseps), np.std(mseps)], [0.453, 0.008], atol=0.004)
    assert_allclose(np.mean([r.edf for r in fits]), 10.9, atol=0.2)
    assert_allclose(
        np.quantile([r.k_distribution for r in fits], [0.25, 0.5, 0.75]), [3, 8, 17], rtol=0.15
    )


def test_the_same_call_gives_the_same_answer(model):
    ks = [
        model.fit(THIRDS, rng=rng).k for rng in (0, np.int64(0), 1, default_rng(5), default_rng(5))
    ]
    assert ks[0] == ks[1] != ks[2]
    assert ks[3] == ks[4]


def test_a_split_that_loses_an_unpenalised_level_does_not_distort_k():
    table = mixed_table(40)
    table.loc[[0, 1, 2], "g"] = ["aa", "zz", "zz"]
    shifted = table.assign(y=table.y + 1e4 * table.g.isin(["aa", "zz"]))
    renamed = table.assign(g=table.g.replace("aa", "t"))
    fits = [
        RidgePrK.from_formula("y ~ g + u + v + x", t, unpenalized="g").fit(THIRDS)
        for t in (table, shifted, renamed)
    ]
    for other in fits[1:]:
        assert_allclose(other.k_distribution, fits[0].k_distribution, rtol=1e-5)
        assert_allclose([other.k, other.rmsep], [fits[0].k, fits[0].rmsep], rtol=1e-6)
    without = RidgePrK.from_formula("y ~ g + u + v + x", table.iloc[3:], unpenalized="g").fit(
        THIRDS
    )
    assert_allclose(fits[0].rmsep, without.rmsep, rtol=0.1)


def test_splits_whose_test_rows_are_all_lost_count_for_nothing():
    """Half the rows are levels of their own. Every other split has the same expected error."""
    table = mixed_table(20).assign(g=["common"] * 10 + list("abcdefghij"))
    results = RidgePrK.from_formula("y ~ g", table, unpenalized="g").fit(PrK(test_size=0.05))
    expected = table.y[:10].var() * (1 + 1 / 9)
    assert_allclose(results.msep * table.y.var(), expected)


@pytest.mark.parametrize("test_size", [0.1, 1 / 3, 0.5])
def test_many_rows_honour_the_test_size(test_size):
    """OLS on m of the rows has the expected error s2 (1 + q / (m - q - 1)), for q coefficients."""
    x, y, _ = arrays(1000, 100)
    results = RidgePrK(y, x).fit(PrK(test_size=test_size, pilot="ols", k_max=1e-9))
    variance = RidgePrK(y, x).fit(k=0).ssr / 1000
    assert_allclose(
        results.rmsep**2 / variance - 1, 101 / (1000 * (1 - test_size) - 102), rtol=0.03
    )


def test_splits_that_are_not_kept_give_the_same_answer(model, monkeypatch):
    kept = model.fit(THIRDS)
    monkeypatch.setattr("ridgeformula.resampling.splits._MOST_KEPT", 0)
    again = model.fit(THIRDS)
    assert (again.k, again.msep) == (kept.k, kept.msep)
    assert again.k_distribution.equals(kept.k_distribution)
