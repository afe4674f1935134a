import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from statsmodels.iolib.summary2 import summary_col
from statsmodels.stats.outliers_influence import variance_inflation_factor

from ridgeformula import RidgeError, RidgePrK
from tests.helpers import Case, each_case, fit, folder

FORMULAS = ["y ~ u + v", "y ~ g * u + h", "y ~ 0 + g + v", "y ~ 0 + u + v", "y ~ 0 + g:h + u"]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("formula", FORMULAS)
def test_k_0_is_statsmodels(mixed, formula, weighted):
    ours = fit(formula, mixed, k=0, weights="w" if weighted else None)
    weights = mixed.w if weighted else np.ones(60)
    theirs = smf.wls(formula, mixed, weights=weights).fit()
    names = "params bse tvalues pvalues fittedvalues resid nobs df_model df_resid scale ssr"
    for name in [*names.split(), "rsquared", "rsquared_adj", "llf", "aic", "bic"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9, err_msg=name)
    assert list(ours.params.index) == list(theirs.params.index)
    assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1))
    assert_allclose(ours.credible_int(), theirs.conf_int())
    assert_allclose(ours.cov_params(), theirs.cov_params(), atol=1e-14)
    expected = theirs.get_prediction(mixed, weights=weights).summary_frame()
    for new in (mixed, None):
        frame = ours.get_prediction(new).summary_frame()
        pd.testing.assert_frame_equal(frame.drop(columns="outside"), expected)
    assert_allclose(ours.model.to_ols().fit().bse, theirs.bse)


@pytest.mark.parametrize("k", [0, 30])
def test_tests_are_those_of_ols_at_any_k(mixed, k):
    ours, theirs = fit("y ~ g * u + v", mixed, k), smf.ols("y ~ g * u + v", mixed).fit()
    matrix = np.random.default_rng(0).normal(size=(3, 9))
    for hypothesis in [
        "u = 2 * v - 1, Intercept = 1",
        "g[T.q] = g[T.r] = 0",
        matrix,
        (matrix, [1, 2, 3]),
        ["u", "v = 1"],
    ]:
        assert_allclose(
            ours.t_test(hypothesis).summary_frame(), theirs.t_test(hypothesis).summary_frame()
        )
        a, b = ours.f_test(hypothesis), theirs.f_test(hypothesis)
        assert_allclose([a.fvalue, a.pvalue, a.df_num], [b.fvalue, b.pvalue, b.df_num])
    expected = theirs.wald_test_terms(scalar=True).table
    pd.testing.assert_frame_equal(ours.wald_test_terms().table, expected, check_dtype=False)


def test_any_name_in_params_can_be_tested(mixed):
    data = mixed.assign(**{"2020": mixed.v, "house price": mixed.x, "g": mixed.g + " it's, $1"})
    results = fit("y ~ u + `2020` + `house price` + I(u^2) + g", data)
    for name, t in results.tvalues.items():
        assert_allclose(results.t_test(f"`{name}` = 0").tvalue, t)
        if name != "2020":
            assert_allclose(results.t_test(f"{name} = 0").tvalue, t)
    assert_allclose(results.t_test("I(u ^ 2)").tvalue, results.tvalues["I(u^2)"])
    assert_allclose(results.t_test("u = 2020").tvalue, results.t_test((np.eye(8)[4], 2020)).tvalue)
    for bad, message in [
        ("uu = 0", "Did you mean"),
        ("u * u", "linear"),
        ([1, 2], "8 columns"),
        ("u = 0, u = 1", "contradict"),
        ("", "linear"),
    ]:
        with pytest.raises(RidgeError, match=message):
            results.f_test(bad)


def test_a_null_predictor_beside_a_real_one_is_significant_in_5_percent_of_runs():
    rng = np.random.default_rng(0)
    significant, covered = [], []
    for _ in range(1000):
        x = rng.normal(size=(60, 15))
        x[:, 1] = 0.9 * x[:, 0] + 0.19**0.5 * x[:, 1]
        results = RidgePrK(x[:, 0] + rng.normal(size=60), x).fit("gcv")
        significant.append(results.pvalues["x2"] < 0.05)
        low, high = results.conf_int().loc["x1"]
        covered.append(low < 1 < high)
    assert_allclose([np.mean(significant), np.mean(covered)], [0.05, 0.95], atol=0.02)


def test_vifs_and_influence_at_k_0_are_statsmodels(model):
    ours, theirs = model.fit(k=0), model.to_ols().fit().get_influence()
    assert_allclose(ours.vif, [variance_inflation_factor(model.exog, j) for j in range(1, 16)])
    expected = theirs.summary_frame().assign(loo_resid=theirs.resid_press)
    table = ours.get_influence().summary_frame()
    pd.testing.assert_frame_equal(table, expected[table.columns])


def test_ridge_vifs_are_marquardts(model):
    r = np.corrcoef(model.exog[:, 1:].T)
    inverse = np.linalg.inv(r + 5 / 60 * np.eye(15))
    assert_allclose(model.fit(k=5).vif, np.diag(inverse @ r @ inverse))


@each_case
def test_influence_equals_refits(case):
    table, hat = case.model.fit(k=3).get_influence().summary_frame(), case.smoother(3)
    assert_allclose(table.hat_diag, np.diag(hat))
    for row in range(0, case.n, 5):
        rest = np.arange(case.n) != row
        smoother = case.smoother(3, rest)
        errors = case.target - smoother @ case.target[rest]
        scale = (errors[rest] ** 2).sum() / (case.n - 1 - np.trace(smoother[rest]))
        assert_allclose(table.loo_resid[row], errors[row] / case.w[row] ** 0.5)
        assert_allclose(
            table.student_resid[row], errors[row] * ((1 - hat[row, row]) / scale) ** 0.5
        )


@each_case
def test_intervals_use_satterthwaites_degrees_of_freedom(case):
    results, rest = case.model.fit(k=3), np.eye(case.n) - case.smoother(3)
    quantile = stats.t.ppf(0.975, np.trace(rest) ** 2 / np.trace(rest @ rest))
    assert_allclose(results.credible_int()[1], results.params + quantile * results.bse)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("standardize", [True, False])
def test_converted_k_gives_the_same_fit_in_scikit_learn_and_statsmodels(weighted, standardize):
    case = Case(40, 5, weighted)
    results = RidgePrK(case.y, case.x, weights=case.w, standardize=standardize).fit(k=7)
    x = StandardScaler(with_std=standardize).fit_transform(case.x, sample_weight=case.w)
    theirs = Ridge(results.k_as("sklearn")).fit(x, case.y, case.w)
    assert_allclose(theirs.predict(x), results.fittedvalues)
    alpha = np.r_[0, [results.k_as("statsmodels")] * 5]
    theirs = sm.WLS(case.y, sm.add_constant(x), case.w).fit_regularized(alpha=alpha, L1_wt=0)
    assert_allclose(sm.add_constant(x) @ theirs.params, results.fittedvalues)


@pytest.mark.parametrize(
    ("formula", "options", "package", "remedy"),
    [
        ("y ~ g + u", {}, "glmnet", "standardize='columns'"),
        ("y ~ v + u", {"unpenalized": "u"}, "sklearn", "without unpenalized"),
        ("y ~ u", {"weights": "w"}, "mass", "no weights"),
        ("y ~ u", {"standardize": False}, "mass", "always scales"),
        ("y ~ 0 + u", {}, "statsmodels", "keep the intercept"),
    ],
)
def test_a_conversion_that_would_change_the_fit_is_refused(
    mixed, formula, options, package, remedy
):
    with pytest.raises(RidgeError, match=remedy):
        fit(formula, mixed, **options).k_as(package)


def test_summary_col_puts_ridge_beside_ols(model):
    text = str(summary_col([model.fit(k=5), model.to_ols().fit()], stars=True))
    assert "1.7245" in text  # MASS's coefficient of prec
    assert "1.9054" in text


@pytest.mark.parametrize("individual", [False, True])
def test_prediction_intervals_cover_real_data(individual):
    rng, shares = np.random.default_rng(0), []
    for file in sorted(folder("RIDGEFORMULA_SUITE").glob("*.csv.gz")):
        data = pd.read_csv(file).to_numpy(float), pd.read_csv(file, nrows=0).columns == "y"
        x, y = data[0][:, ~data[1]], data[0][:, data[1]].ravel()
        covered = []
        for _ in range(60 if len(y) < 50 else 12):
            train, test = np.split(rng.permutation(len(y))[:300], [min(int(0.7 * len(y)), 80)])
            varying = np.ptp(x[train], axis=0) > 0
            results = RidgePrK(y[train], x[train][:, varying]).fit(individual=individual)
            low, high = results.get_prediction(x[test][:, varying]).conf_int(obs=True).T
            covered.append(np.mean((low <= y[test]) & (y[test] <= high)))
            assert np.median(high - low) < 8 * y.std()
        shares.append(np.mean(covered))
    assert min(shares) >= 0.88
    assert 0.93 <= np.mean(shares) <= 0.97
