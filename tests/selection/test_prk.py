"""The default PrK: an averaged pilot, and the n splits that leave one row out."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy.optimize import brentq

from ridgeformula import KFold, PrK, RidgeError, RidgePrK
from tests.helpers import Case, argmin_k, arrays, each_case, mixed_table, r_model


def left_out(case, k):
    """By refits, the matrix from all responses to each row's error when it is left out."""
    matrix = np.eye(case.n)
    for row in range(case.n):
        rest = np.arange(case.n) != row
        matrix[row, rest] = -case.smoother(k, rest, [row])[0]
    return matrix


def at_mean_leverage(case, k):
    return (np.eye(case.n) - case.smoother(k)) / (1 - case.edf(k) / case.n)


def observed(case, k):
    errors = case.residuals(k) / (1 - np.diag(case.smoother(k)))
    return np.mean(errors**2) / case.y_variance


def pilot_k(results):
    return float(results._record.assessment.bootstrap.pilot.k)


def pilot_at(case, k):
    """Fitted values and the error variance."""
    errors = case.residuals(k)
    return case.target - errors, errors @ errors / (case.n - case.edf(k))


def expected_error(matrix, fitted, variance):
    return np.mean((matrix @ fitted) ** 2 + variance * (matrix**2).sum(axis=1))


def correction(case, k, errors):
    """The ratio when the truth is drawn from the pilot's posterior, N(f, s2 H), and when not."""
    (fitted, variance), matrix, df = pilot_at(case, k), errors(case, k), case.n - case.edf(k)
    extra = variance * np.trace(matrix @ case.smoother(k) @ matrix.T) / case.n
    return max((1 + extra / expected_error(matrix, fitted, variance)) * df / (df + 1), 1)


@each_case
def test_the_pilot_has_the_weighted_mean_edf(case):
    contrasts = np.linalg.svd(case.z[:, : case.m])[0][:, case.m :]
    z, y = contrasts.T @ case.z[:, case.m :], contrasts.T @ case.target
    logs, weights, edfs = np.arange(-9, 14, 0.25), [], []
    for k in np.exp(logs):
        covariance, hat = np.eye(len(y)) + z @ z.T / k, case.smoother(k)
        reml = (
            len(y) * np.log(y @ np.linalg.solve(covariance, y)) + np.linalg.slogdet(covariance)[1]
        )
        loocv = np.mean((case.residuals(k) / (1 - np.diag(hat))) ** 2)
        weights.append(np.exp(-(reml + len(y) * np.log(loocv)) / 4) * np.trace(hat - hat @ hat))
        edfs.append(np.trace(hat))
    mean = np.average(edfs, weights=weights)
    expected = np.exp(brentq(lambda log: case.edf(np.exp(log)) - mean, -9, 14))
    assert_allclose(pilot_k(case.model.fit()), expected, rtol=0.01)


@each_case
def test_the_closed_form_equals_refits_averaged_over_errors(case):
    results = case.model.fit()
    fitted, variance = pilot_at(case, pilot_k(results))
    factor = correction(case, pilot_k(results), left_out) / case.y_variance

    def equation_8(k):
        return factor * expected_error(left_out(case, k), fitted, variance)

    y = fitted[:, None] + default_rng(0).normal(scale=variance**0.5, size=(case.n, 40_000))
    expected = results.selection.curve[results.k]
    assert_allclose(expected, factor * np.mean((left_out(case, results.k) @ y) ** 2), rtol=0.01)
    assert_allclose(expected, equation_8(results.k), rtol=1e-8)
    floor = case.model.fit(edf=case.n - 2).k if case.z.shape[1] >= case.n else 1e-7
    assert_allclose(results.k, argmin_k(equation_8, floor, size=25), rtol=1e-4)
    for fit in (results, case.model.fit(k=2), case.model.fit("reml")):
        assert_allclose(fit.msep, max(equation_8(fit.k), observed(case, fit.k)), rtol=1e-8)
    matrix = left_out(case, results.k)
    by_row = factor * ((matrix @ fitted) ** 2 + variance * (matrix**2).sum(axis=1))
    assert_allclose(results.selection.curve_se[results.k], by_row.std(ddof=1) / case.n**0.5)
    assert_allclose(results.msep_curve[results.k], results.msep)


@pytest.mark.parametrize("case", [Case(520, 20, True, 1), Case(520, 600), Case(900, 6, True)])
def test_with_many_rows_the_mean_leverage_stands_in(case):
    results = case.model.fit()
    k = pilot_k(results)
    expected = expected_error(at_mean_leverage(case, results.k), *pilot_at(case, k))
    expected *= correction(case, k, at_mean_leverage) / case.y_variance
    assert_allclose(results.selection.curve[results.k], expected)
    assert_allclose(results.msep, max(expected, observed(case, results.k)))


@pytest.mark.parametrize("case", [Case(30, 6, True, 1), Case(300, 30)])
def test_the_k_i_are_distributed_as_in_a_plain_loop(case):
    results, rng = case.model.fit(PrK(n_splits=100, n_reps=40)), default_rng(0)
    fitted, variance = pilot_at(case, pilot_k(results))
    errors = case.target - fitted
    errors = (errors - errors.mean()) / errors.std() * variance**0.5
    y, ks = fitted[:, None] + rng.choice(errors, (case.n, 4000)), np.logspace(-2, 4, 200)
    losses = [((at_mean_leverage(case, k) @ y) ** 2).mean(axis=0) for k in ks]
    shares = [0.1, 0.5, 0.9]
    expected = np.quantile(ks[np.argmin(losses, axis=0)], shares)
    assert_allclose(results.k_distribution.quantile(shares), expected, rtol=0.08)


def test_a_strong_signal_in_nearly_square_data_is_not_taken_for_noise():
    rng = default_rng(0)
    x = rng.normal(size=(560, 50))
    y = x.sum(axis=1) + 0.1 * rng.normal(size=560)
    for method in ("prk", "reml"):
        results = RidgePrK(y[:60], x[:60]).fit(method)
        assert np.mean((y[60:] - results.predict(x[60:])) ** 2) < 0.002 * y.var()
        assert results.rsquared_pred > 0.998


@pytest.mark.parametrize("noise", [0.1, 3])
@pytest.mark.parametrize(("n", "p"), [(60, 50), (100, 100), (40, 400)])
def test_the_reported_error_is_near_the_true_one(n, p, noise):
    rng, ratios = default_rng(n), []
    for _ in range(40):
        x, slopes = rng.normal(size=(n, p)), rng.normal(size=p) / p**0.5
        results = RidgePrK(x @ slopes + noise * rng.normal(size=n), x).fit()
        level, *found = results.params
        ratios.append(results.rmsep**2 / (noise**2 + level**2 + np.sum((found - slopes) ** 2)))
    assert 0.7 < np.median(ratios) < 1.4


def test_k_does_not_depend_on_the_seed_and_the_k_i_do(model):
    first, second = model.fit(), model.fit(rng=1)
    assert (first.k, first.msep) == (second.k, second.msep)
    assert not first.k_distribution.equals(second.k_distribution)
    assert model.fit("gcv").k_distribution.equals(first.k_distribution)


def test_the_only_row_of_an_unpenalised_level_is_left_out_of_the_error():
    table = mixed_table(40)
    table.loc[0, ["g", "y"]] = "alone", 1e4
    options = {"unpenalized": "g", "standardize": False}
    fits = [RidgePrK.from_formula("y ~ g + u + v", t, **options).fit() for t in (table, table[1:])]
    assert_allclose([fits[0].k, fits[0].rmsep], [fits[1].k, fits[1].rmsep], rtol=1e-6)


@pytest.mark.parametrize("size", [1e-160, 1e200])
@pytest.mark.parametrize("n", [40, 900])
@pytest.mark.parametrize(
    "options",
    [
        *({"method": m} for m in ("prk", "gcv", "loocv", "kfold", "reml", "hkb", "lw")),
        {"method": PrK(test_size=0.3)},
        {"method": KFold(rule="1se")},
        {"individual": True},
        {"blocks": "terms"},
        {"cov_type": "HC3"},
    ],
    ids=str,
)
def test_weights_of_any_size_give_the_unweighted_fit(size, n, options):
    x, y, _ = arrays(n, 4)
    plain, weighted = (RidgePrK(y, x, weights=w).fit(**options) for w in (None, np.full(n, size)))
    assert_allclose([weighted.k / size, weighted.msep], [plain.k, plain.msep], rtol=1e-4)
    assert_allclose(weighted.k_distribution / size, plain.k_distribution, rtol=1e-4)
    assert_allclose(weighted.tvalues, plain.tvalues)
    assert_allclose(*(f.get_prediction(x).conf_int(obs=True) for f in (weighted, plain)), atol=1e-5)


def test_statistics_reduce_the_k_i(model):
    ks = model.fit().k_distribution
    assert model.fit(PrK(statistic="median")).k == ks.median()
    assert model.fit(PrK(statistic=lambda values: np.sort(values)[150])).k == sorted(ks)[150]
    assert model.fit(PrK(k_max=2)).k == 2


def test_infinite_k_i_are_described_without_nan():
    rng = default_rng(3)
    ks = RidgePrK(rng.normal(size=40), rng.normal(size=(40, 5))).fit().k_distribution
    assert np.isinf(ks).sum() > 50
    described = ks.describe()
    assert described["75%"] == described["mean"] == np.inf
    assert described["min"] == ks.min()


def test_where_ols_interpolates_two_residual_df_are_kept():
    results = r_model("gasoline")[0].fit("gcv-paper")
    assert_allclose(results.df_resid, 2)
    assert "stopped at 2 residual" in str(results.summary())


def test_prk_needs_three_rows_more_than_the_unpenalised_columns(d):
    assert RidgePrK.from_formula("y ~ u + v", d.head(4)).fit().msep > 0
    small = RidgePrK.from_formula("y ~ u", d.head(3))
    with pytest.raises(RidgeError, match="at least 4 rows"):
        small.fit()
    assert "no MSEP. The PrK bootstrap needs at least 4 rows" in str(small.fit(k=1).summary())
