import numpy as np
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK
from tests.helpers import Case, each_case


@each_case
def test_the_fit_is_ridge_with_the_reported_penalties(case):
    results = case.model.fit(individual=True)
    penalties = results.penalties.to_numpy()
    slopes = np.linalg.solve(case.z.T @ case.z + np.diag(penalties), case.z.T @ case.target)
    assert_allclose(results.standardized_params, slopes, rtol=1e-7)
    assert not penalties[: case.m].any()


def test_penalties_follow_the_documented_rule():
    case = Case(40, 6)
    z, y = case.z[:, 1:], case.y - case.y.mean()
    b = np.linalg.solve(z.T @ z + 5 * np.eye(6), z.T @ y)
    variances = ((z.T @ y) ** 2 / 40 + 40 * b**2) / (y @ y) + 1 / 40
    variances *= (1 - (z**4).sum(axis=0) / 40**2) / (1 - 1 / 40) / variances.mean()
    assert_allclose(case.model.fit(k=5, individual=True).penalties.iloc[1:], 5 / variances)


@pytest.mark.parametrize("standardize", [True, "columns"])
def test_a_factor_keeps_one_penalty(mixed, standardize):
    results = RidgePrK.from_formula("y ~ g + u + x", mixed, standardize=standardize).fit(
        individual=True
    )
    assert_allclose(results.penalties.filter(like="g["), results.penalties["g[T.q]"])
    assert results.penalties["u"] < results.penalties["x"]
    with pytest.raises(RidgeError, match="individual=False"):
        results.k_as("sklearn")


@pytest.mark.parametrize("signal", [0, 1])
def test_msep_and_intervals_stay_honest(signal):
    rng = np.random.default_rng(signal)
    reported, actual, covered = [], [], []
    for _ in range(30):
        x = rng.normal(size=(560, 80))
        y = signal * x[:, :3].sum(axis=1) + rng.normal(size=560)
        results = RidgePrK(y[:60], x[:60]).fit(individual=True)
        smaller = RidgePrK(y[:40], x[:40]).fit(individual=True)
        reported.append(results.rmsep**2)
        actual.append(np.mean((y[60:] - smaller.predict(x[60:])) ** 2))
        low, high = results.get_prediction(x[60:]).conf_int(obs=True).T
        covered.append(np.mean((low < y[60:]) & (y[60:] < high)))
    assert_allclose(np.mean(reported), np.mean(actual), rtol=0.15)
    assert 0.92 < np.mean(covered) < 0.98


def test_many_rows_learn_the_same_penalties(monkeypatch):
    grouped = Case(2000, 5).model.fit(k=9, individual=True)
    monkeypatch.setattr("ridgeformula.core.rows._FEW_ROWS", 10**9)
    real = Case(2000, 5).model.fit(k=9, individual=True)
    assert_allclose(grouped.penalties, real.penalties, rtol=0.003)
    assert_allclose(grouped.msep, real.msep, rtol=0.005)


@pytest.mark.parametrize("n", [800, 801])
def test_a_column_that_one_row_makes_is_shrunk_away_however_many_rows(n):
    case = Case(n, 6)
    case.x[:, 5], case.y[0] = 1e-3 * case.x[:, 5] / case.sd[5] + (np.arange(n) == 0), case.y[0] + 3
    penalties = RidgePrK(case.y, case.x).fit(k=5, individual=True).penalties
    assert penalties["x6"] > 300 * penalties["x1"]
