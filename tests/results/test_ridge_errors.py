"""The covariance of the ridge estimates: noise plus bias."""

import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgePrK, datasets, load
from tests.helpers import ROOT, Case, arrays


def parts(case, k):
    """The matrix from y to the scaled coefficients, and that from the true ones to their bias."""
    penalty = k * np.diag(np.arange(case.z.shape[1]) >= case.m)
    inverse = np.linalg.inv(case.z.T @ case.z + penalty)
    return inverse @ case.z.T, inverse @ penalty


@pytest.mark.parametrize("role", ["groups", "time"])
@pytest.mark.parametrize("shape", [(40, 5, True, 1), (40, 60), (1000, 4, True)])
def test_the_noise_is_the_spread_of_refits_without_each_group_or_block(shape, role):
    case, k = Case(*shape), 7.0
    unit = np.arange(case.n) * 5 // case.n
    labels = unit if role == "groups" else np.arange(case.n) * 20 // case.n  # 20 times: 5 blocks
    free = ["x1"] * (case.m - 1)
    results = RidgePrK(case.y, case.x, weights=case.w, unpenalized=free, **{role: labels}).fit(k=k)
    penalty = k * np.diag(np.arange(case.z.shape[1]) >= case.m)
    whole, *others = (
        np.linalg.solve(case.z[at].T @ case.z[at] + penalty, case.z[at].T @ case.target[at])
        for at in (unit != left_out for left_out in range(-1, 5))
    )
    shifts = (others - whole)[:, 1:] / case.sd
    assert_allclose(results.cov_params("frequentist").iloc[1:, 1:], 4 / 5 * shifts.T @ shifts, 1e-6)
    assert_allclose(results.bse**2, np.diag(results.cov_params()))


@pytest.mark.parametrize("shape", [(30, 5, True, 1), (18, 30)])
def test_the_bias_has_the_posterior_mean_of_the_coefficients_variance(shape):
    case = Case(*shape)
    results = case.model.fit()
    contrasts = np.linalg.svd(case.z[:, : case.m])[0][:, case.m :]
    z, y, s2 = contrasts.T @ case.z[:, case.m :], contrasts.T @ case.target, results.scale
    tau2s, weights = np.exp(np.arange(-18, 12, 0.1)), []
    for tau2 in tau2s:
        variance = s2 * np.eye(len(y)) + tau2 * z @ z.T
        hat = tau2 * z @ z.T @ np.linalg.inv(variance)
        deviance = np.linalg.slogdet(variance)[1] + y @ np.linalg.solve(variance, y)
        weights.append(np.exp(-deviance / 2) * max(np.trace(hat - hat @ hat), 0))
    estimator, bias = parts(case, results.k)
    own = np.sum((estimator @ case.target)[case.m :] ** 2) / (results.edf - case.m)
    tau2 = max(np.average(tau2s, weights=weights), own)
    expected = np.diag(s2 * estimator @ estimator.T + tau2 * bias @ bias.T)[1:] / case.sd**2
    assert_allclose(results.bse[1:] ** 2, expected, rtol=1e-3)


@pytest.mark.parametrize("method", ["prk", "gcv"])
def test_an_idle_predictor_keeps_an_error_of_the_size_of_olss(method):
    model = RidgePrK.from_formula("carb ~ am", datasets.load("mtcars"))
    ratio = model.fit(method).contrast("am")["std_err"].item() / model.fit("ols").bse["am"]
    assert 0.7 < ratio < 2


@pytest.mark.parametrize(
    "options", [{}, {"individual": True}, {"method": "reml", "blocks": "terms"}]
)
def test_every_member_uses_the_one_covariance_and_a_file_keeps_it(options, tmp_path):
    x, y, _ = arrays(60, 6)
    results = RidgePrK(y, x, groups=np.arange(60) // 5).fit(**options)
    results.save(tmp_path / "fit.ridge")
    covariance, rows = results.cov_params().to_numpy(), np.column_stack([np.ones(60), x])
    assert np.isfinite(covariance).all()
    for fit in (results, load(tmp_path / "fit.ridge")):
        assert_allclose(fit.bse**2, np.diag(covariance))
        assert_allclose(fit.get_prediction(x).se_mean ** 2, np.diag(rows @ covariance @ rows.T))
        assert_allclose(fit.contrast(rows[:1])["std_err"], fit.get_prediction(x[:1]).se_mean)


@pytest.fixture(scope="module")
def benchmark():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        return runpy.run_path(str(ROOT / "benchmarks" / "coverage.py"))


@pytest.mark.parametrize(
    ("design", "signal", "method"),
    [
        (("independent", 100, 10), "weak", "PrK"),
        (("independent", 100, 10), "weak", "REML blocks"),
        (("independent", 60, 30), "strong", "individual"),
        (("panel", 120, 8, 10, 0.8), "sparse", "PrK"),
        (("series", 200, 10, 1, 0.8), "weak", "PrK"),
    ],
)
def test_intervals_hold_their_level(benchmark, design, signal, method):
    cell = benchmark["interval_cell"](
        benchmark["Design"](*design), signal, "equal", 30, [0], [method]
    )
    assert cell.loc[method, "coefficients"] >= 0.9
    assert cell.loc[method, "mean"] >= 0.87
    assert cell.loc[method, "std err over true"] <= 1.3


def test_the_default_test_holds_its_level_on_a_persistent_series(benchmark):
    assert (
        benchmark["rejections"](benchmark["Design"]("series", 156, 4, 1, 0.8), "equal", 150, [0])
        < 0.1
    )
