import numpy as np
import pytest
from numpy.testing import assert_allclose

from ridgeformula import KFold, RidgeError, RidgePrK
from tests.helpers import Case, arrays, each_case


@each_case
def test_the_fit_is_ridge_with_the_reported_penalties(case):
    results = case.model.fit(individual=True)
    penalties = results.penalties.to_numpy()
    slopes = np.linalg.solve(case.z.T @ case.z + np.diag(penalties), case.z.T @ case.target)
    assert_allclose(results.standardized_params, slopes, rtol=1e-7)
    assert not penalties[: case.m].any()


def test_penalties_follow_the_documented_rule():
    x, y, _ = arrays(40, 6)
    x[:, 0] = np.exp(2 * (x[:, 0] - x[:, 0].mean()) / x[:, 0].std())
    z, centred = (x - x.mean(axis=0)) / x.std(axis=0), y - y.mean()
    tails = np.maximum((z**4).mean(axis=0) / 4, 1)
    assert tails[0] > 2
    b = np.linalg.solve(z.T @ z + 5 * np.diag(tails), z.T @ centred)
    variances = ((z.T @ centred) ** 2 / 40 + 40 * b**2) / (centred @ centred) + 1 / 40
    penalties = RidgePrK(y, x).fit(k=5, individual=True).penalties.iloc[1:]
    assert_allclose(penalties, 5 * tails * variances.mean() / variances)


def test_the_error_variance_is_raised_halfway_to_the_common_fits():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(50, 30))
    model = RidgePrK(5 * x[:, 0] + rng.normal(size=50), x)
    results, common = model.fit(k=40, individual=True), model.fit(k=40)
    own = (results.resid**2).sum() / (50 - results.edf)
    assert own < 0.8 * common.scale
    assert_allclose(results.scale, (own + common.scale) / 2)


@each_case
def test_the_curve_shows_no_lower_error_than_msep(case):
    results = case.model.fit(individual=True)
    curve = results.selection.curve
    assert_allclose(curve[results.k], results.msep)
    assert curve[curve.index >= results.k].min() >= results.msep * (1 - 1e-12)


def test_msep_pays_for_learning_by_cross_validation():
    """With given folds it is the error of penalties learnt from each training set alone."""
    x, y, _ = arrays(45, 8)
    z, folds, errors = (x - x.mean(axis=0)) / x.std(axis=0), np.arange(45) % 5, []
    for fold in range(5):
        train = RidgePrK(y[folds != fold], z[folds != fold], standardize=False)
        fit = train.fit(k=7, individual=True)
        errors += list(y[folds == fold] - fit.predict(z[folds == fold]))
    results = RidgePrK(y, z, standardize=False).fit(KFold(folds=folds, ks=[7]), individual=True)
    assert_allclose(results.rmsep**2, np.mean(np.square(errors)))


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
        reported.append(results.rmsep**2)
        actual.append(np.mean((y[60:] - results.predict(x[60:])) ** 2))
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
    results = RidgePrK(case.y, case.x).fit(k=5, individual=True)
    # The column is nearly an indicator, whose penalty is on a scale above its sd. Ridge's normal
    # equations, ``x'e = penalty * variance * b``, give the penalty on the sd.
    penalties = np.asarray(results.resid) @ case.x / case.x.var(axis=0) / results.params.iloc[1:]
    assert penalties["x6"] > 300 * penalties["x1"]


@pytest.mark.parametrize("shape", [(40, 6), (30, 60)])
def test_the_allowance_is_that_of_refitting_without_each_row(shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape)
    y = x[:, :2].sum(axis=1) + rng.normal(size=len(x))
    totals = np.zeros(2)
    for row in np.eye(len(x), dtype=bool):
        model = RidgePrK(y[~row], x[~row], standardize=False)
        fits = (model.fit(k=10, individual=choice) for choice in (False, True))
        totals += [np.sum((y[row] - fit.predict(x[row])) ** 2) for fit in fits]
    model = RidgePrK(y, x, standardize=False)
    ratio = model.fit(k=10, individual=True).msep / model.fit(k=10).msep
    assert_allclose(ratio, totals[1] / totals[0], rtol=0.03)
