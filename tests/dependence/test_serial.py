"""The Durbin-Watson statistic, the default lags of HAC, and the rows that `compare` holds out."""

from itertools import combinations

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.stattools import durbin_watson

from ridgeformula import RidgePrK, compare
from tests.algebra import predictions, ridge, variances
from tests.dependence.tables import formula, predictors, schools, series


def model(table, **options):
    return RidgePrK.from_formula("y ~ x1 + x2 + x3 + x4", table, **options)


def residuals(table, k, w=None):
    x = predictors(table)
    errors = table.y - predictions(ridge(x, table.y, k * variances(x, w), w), x)
    return errors if w is None else errors * np.sqrt(w)


@pytest.mark.parametrize("n", [30, 3000])
@pytest.mark.parametrize("time", [None, "t"])
def test_durbin_watson_is_that_of_the_weighted_residuals_in_order(n, time):
    table = series(n)
    rows = table if time is None else table.sample(frac=1, random_state=0)
    found = model(rows, weights="w", time=time).fit(k=5).durbin_watson
    assert_allclose(found, durbin_watson(residuals(table, 5, table.w)))


@pytest.mark.parametrize("time", [None, "t"])
def test_durbin_watson_steps_across_the_partitions_of_dask(time):
    dd, table = pytest.importorskip("dask.dataframe"), series(3000)
    found = model(dd.from_pandas(table, npartitions=4), time=time).fit(k=5).durbin_watson
    assert_allclose(found, durbin_watson(residuals(table, 5)))


def test_durbin_watson_steps_through_time_within_each_group():
    table = series(20, 4).sample(frac=0.9, random_state=0)
    errors = residuals(table, 5).sort_index()
    steps = errors.groupby(table.unit).diff().dropna()
    found = model(table, time="t", groups="unit").fit(k=5).durbin_watson
    assert_allclose(found, (steps**2).mean() / errors.var())


def test_durbin_watson_pools_equal_times_to_the_variance_of_one_row():
    table = series(20, 4).sample(frac=0.7, random_state=0)
    by_time = residuals(table, 5).groupby(table.t)
    expected = durbin_watson(by_time.sum() / np.sqrt(by_time.size()))
    assert_allclose(model(table, time="t").fit(k=5).durbin_watson, expected)


@pytest.mark.parametrize(("n", "horizon", "lags"), [(30, 1, 3), (1000, 1, 6), (100, 7, 7)])
def test_hac_takes_the_lags_of_newey_and_west_and_at_least_the_horizon(n, horizon, lags):
    table = series(n)
    expected = smf.ols(formula(table), table).fit(cov_type="HAC", cov_kwds={"maxlags": lags})
    assert_allclose(
        model(table, time="t", horizon=horizon).fit(k=1, cov_type="HAC").tvalues, expected.tvalues
    )


def held_out_loss(table, train, test, k):
    """With the columns scaled by the training rows alone."""
    x, y = predictors(table), table.y
    params = ridge(x[train], y[train], k * variances(x[train]))
    return np.mean((y[test] - predictions(params, x[test])) ** 2) / y.var()


@pytest.mark.parametrize("horizon", [1, 3])
def test_compare_tests_blocks_of_the_last_times_from_a_horizon_before(horizon):
    table = series(36, 2).sample(frac=1, random_state=0)
    found = compare(model(table, time="t", horizon=horizon), [{"k": 5}], n_draws=4).losses
    expected = [
        held_out_loss(table, table.t <= start - horizon, table.t.between(start, start + 2), 5)
        for start in (24, 27, 30, 33)
    ]
    assert_allclose(found.iloc[:, 0], expected)


def test_compare_tests_on_a_third_of_the_groups_and_trains_on_the_rest():
    table = schools(6)
    tests = [table.school.isin(pair) for pair in combinations(table.school.unique(), 2)]
    possible = [held_out_loss(table, ~test, test, 5) for test in tests]
    found = compare(model(table, groups="school"), [{"k": 5}], n_draws=30).losses
    matches = np.isclose(found, possible, rtol=1e-8)
    assert matches.any(axis=1).all()
    assert matches.any(axis=0).sum() > 8
