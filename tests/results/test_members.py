import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from ridgeformula import datasets
from tests.helpers import each_case, fit


@pytest.mark.filterwarnings("ignore::pandas.errors.ChainedAssignmentError")
@pytest.mark.filterwarnings("ignore:ChainedAssignmentError:FutureWarning")  # pandas 2
def test_editing_params_changes_nothing_later(mixed):
    results, untouched = fit("y ~ u + g", mixed), fit("y ~ u + g", mixed)
    for name in "params", "bse", "pvalues", "resid", "fittedvalues":
        getattr(results, name).iloc[1] = 0
        pd.testing.assert_series_equal(getattr(results, name), getattr(untouched, name))
    results.params["u"] = 0
    assert results.params["u"] == untouched.params["u"] != 0
    assert results.predict(mixed).equals(untouched.predict(mixed))
    assert str(results.summary()) == str(untouched.summary())


@each_case
def test_cooks_distance_is_the_shift_of_the_fit_over_edf(case):
    k, expected = 5.0, []
    edf = case.edf(k)
    scale = (case.residuals(k) ** 2).sum() / (case.n - edf)
    metric = case.z.T @ case.z + k * np.diag(np.arange(case.z.shape[1]) >= case.m)
    for at, row in enumerate(case.z):
        without = np.linalg.solve(
            metric - np.outer(row, row), case.z.T @ case.target - row * case.target[at]
        )
        shift = np.linalg.solve(metric, case.z.T @ case.target) - without
        expected.append(shift @ metric @ shift / (edf * scale))
    assert_allclose(case.model.fit(k=k).get_influence().summary_frame()["cooks_d"], expected, 1e-6)


@pytest.fixture
def miscoded():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["y", "u", "v"])
    table.loc[17, "u"] = 9999999
    ours = fit("y ~ u + v", table, 0).get_influence().summary_frame()["cooks_d"]
    return table, ours, smf.ols("y ~ u + v", table).fit()


def test_a_code_for_missing_stands_out_and_the_others_have_statsmodels_cooks_distance(miscoded):
    _, ours, ols = miscoded
    assert_allclose(ours.drop(17), np.delete(ols.get_influence().cooks_distance[0], 17), rtol=1e-6)
    assert ours[17] > 1e9


def test_a_code_for_missing_has_statsmodels_cooks_distance(miscoded):
    table, ours, ols = miscoded
    # statsmodels finds that row's 1 - leverage to three digits. A refit gives them all.
    assert_allclose(ours[17], ols.get_influence().cooks_distance[0][17], rtol=2e-3)
    shift = ols.fittedvalues - smf.ols("y ~ u + v", table.drop(17)).fit().predict(table)
    assert_allclose(ours[17], shift @ shift / (3 * ols.scale), rtol=1e-6)


def test_a_spline_that_spans_the_constant_has_a_centred_r_squared():
    assert round(fit("mpg ~ cr(wt, df=4) - 1", datasets.load("mtcars"), 0).rsquared, 3) == 0.820
