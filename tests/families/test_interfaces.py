"""Families through path, to_ols, the conversions of k, compare and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, TweedieRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from ridgeformula import RidgeError, RidgePrK, compare, datasets
from ridgeformula.sklearn import EXPECTED_FAILED_CHECKS, RidgePrKClassifier

PIMA = datasets.load("pima").eval("w = 1 + npreg").eval("y = 1 * (type == 'Yes')", engine="python")
X, W = PIMA[["glu", "age"]], PIMA["w"].to_numpy(float)
SCALED = StandardScaler().fit(X, sample_weight=W).transform(X)
LOG = sm.families.links.Log()


def build(formula, family, **options):
    return RidgePrK.from_formula(formula, PIMA, family=family, weights="w", **options)


def linear(model, k):
    return model.exog @ model.fit(k=k).params.to_numpy()


def test_the_path_is_the_fit_at_each_k():
    model = build("npreg ~ glu + age + offset(log(ped))", "poisson")
    path = model.path([5, np.inf, 0, 5000, 5])
    for k, row in path.iterrows():
        assert_allclose(row, model.fit(k=k).params, 1e-6)
    slopes = model.path()["age"]
    assert_allclose(slopes.iloc[[0, -1]], path["age"][[0, np.inf]], atol=0.02 * path["age"][0])


def test_to_ols_is_a_glm_that_predicts_by_name():
    ours = build("npreg ~ glu + log(age) + offset(log(ped))", "poisson").to_ols().fit()
    options = {"offset": np.log(PIMA["ped"]), "var_weights": W, "family": sm.families.Poisson()}
    theirs = smf.glm("npreg ~ glu + np.log(age)", PIMA, **options).fit()
    assert_allclose([ours.params, ours.bse], [theirs.params, theirs.bse])
    assert_allclose(ours.predict(), theirs.fittedvalues)
    assert_allclose(ours.predict(PIMA.tail(3)), theirs.fittedvalues.tail(3))
    expected = theirs.get_prediction(PIMA, offset=np.log(PIMA["ped"])).summary_frame().tail(3)
    assert_allclose(ours.get_prediction().summary_frame().tail(3), expected)
    assert_allclose(ours.get_prediction(PIMA.tail(3)).summary_frame(), expected)
    assert "Poisson" in str(ours.summary())


# glmnet(x, y, family, alpha = 0, lambda = 0.1, weights = w, penalty.factor = c(1, 3)), converged.
@pytest.mark.parametrize(
    ("formula", "family", "expected"),
    [
        ("type ~ glu + age", "binomial", [-4.13920942528, 0.02684742467, 0.01077170290]),
        (
            "npreg ~ glu + age + offset(log(ped))",
            "poisson",
            [1.954725097, -0.0027205515, 0.0274869463],
        ),
        ("ped ~ glu + age", "gamma", [-1.138469118161, 0.003136625712, -0.003761183547]),
    ],
)
def test_glmnets_lambda(formula, family, expected):
    model = build(formula, family, penalty_factor={"age": 3})
    results = model.fit(k=model.k_from("glmnet", 0.1))
    assert_allclose(results.params, expected, 1e-6)
    assert results.k_as("glmnet") == pytest.approx(0.1)


def test_scikit_learns_c():
    model = build("type ~ glu + age", "binomial")
    theirs = LogisticRegression(C=0.02, solver="newton-cholesky", tol=1e-12)
    theirs.fit(SCALED, PIMA["y"], W)
    assert_allclose(
        linear(model, model.k_from("sklearn", 0.02)), theirs.decision_function(SCALED), 1e-6
    )
    assert model.fit(k=50).k_as("sklearn") == 0.02
    assert list(model.k_from("sklearn", [0, np.inf])) == [np.inf, 0]


@pytest.mark.parametrize(
    ("family", "power"),
    [
        (sm.families.Gaussian(LOG), 0),
        ("poisson", 1),
        (sm.families.Tweedie(var_power=1.5), 1.5),
        ("gamma", 2),
        (sm.families.InverseGaussian(LOG), 3),
    ],
)
def test_scikit_learns_alpha(family, power):
    model = build("ped ~ glu + age", family)
    theirs = TweedieRegressor(
        power=power, link="log", alpha=0.3, solver="newton-cholesky", tol=1e-12
    )
    expected = np.log(theirs.fit(SCALED, PIMA["ped"], W).predict(SCALED))
    assert_allclose(linear(model, model.k_from("sklearn", 0.3)), expected, 1e-6)


@pytest.mark.parametrize(
    ("response", "family"),
    [("y", "binomial"), ("npreg", "poisson"), ("npreg", sm.families.NegativeBinomial(alpha=0.5))],
)
def test_statsmodels_alpha(response, family):
    model, x = build(f"{response} ~ glu + age", family), sm.add_constant(SCALED)
    theirs = sm.GLM(PIMA[response].to_numpy(), x, model.family, var_weights=W)
    params = theirs.fit_regularized(alpha=np.array([0, 0.3, 0.3]), L1_wt=0).params
    assert_allclose(linear(model, model.k_from("statsmodels", 0.3)), x @ params, atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "family", "package", "message"),
    [
        ("y ~ glu", "binomial", "mass", "fits least squares"),
        ("ped ~ glu", "gamma", "statsmodels", "dispersion"),
        ("npreg ~ glu + offset(ped)", "poisson", "sklearn", "no offset"),
        ("y ~ glu", sm.families.Binomial(sm.families.links.Probit()), "sklearn", "Probit"),
    ],
)
def test_a_package_without_the_model_is_refused(formula, family, package, message):
    with pytest.raises(RidgeError, match=message):
        build(formula, family).k_from(package, 1)


def test_compare_scores_by_deviance():
    data = PIMA.assign(t=np.arange(300))
    model = RidgePrK.from_formula(
        "npreg ~ age + offset(log(ped))", data, family="poisson", weights="w", time="t"
    )
    comparison = compare(model, [{"k": 0}], n_draws=1)

    def fitted(formula, rows):
        options = {"exposure": rows["ped"], "var_weights": rows["w"], "family": model.family}
        return smf.glm(formula, rows, **options).fit(tol=1e-12)

    test = data[200:]
    means = fitted("npreg ~ age", data[:200]).predict(test, exposure=test["ped"])
    deviance = model.family.deviance(test["npreg"], means, test["w"]) / 100
    expected = deviance / (fitted("npreg ~ 1", data).deviance / 300)
    assert comparison.losses.iloc[0, 0] == pytest.approx(expected)
    assert "Test deviance / null deviance" in str(comparison.summary())
    axes = comparison.plot()
    assert "deviance" in axes.get_xlabel() + axes.get_ylabel()


def test_a_draw_without_events_is_a_failure():
    model = RidgePrK(np.arange(12) == 3, np.arange(12.0), family="binomial")
    comparison = compare(model, {"fixed": {"k": 1}}, n_draws=10)
    assert 0 < comparison.summary_frame().loc["fixed", "failed"] < 10
    assert "no events" in comparison.failures["fixed"]


@pytest.mark.parametrize("k", [None, 1.0])
def test_the_classifier_passes_the_estimator_checks(k):
    # scikit-learn 1.6 makes two classes from each table's first row, so the weighted and the
    # repeated table of its checks have different responses.
    faulty = sklearn.__version__.startswith("1.6.")
    expected = EXPECTED_FAILED_CHECKS if k is None or faulty else None
    checks = check_estimator(
        RidgePrKClassifier(k=k), expected_failed_checks=expected, on_skip=None, on_fail=None
    )
    assert len(checks) > 40
    assert {c["check_name"]: c["exception"] for c in checks if c["status"] == "failed"} == {}


@pytest.mark.parametrize("form", [pd.DataFrame, sparse.csr_array])
def test_the_classifier_at_a_fixed_k_is_logistic_regression(form):
    ours = RidgePrKClassifier(k=50, standardize=False).fit(form(SCALED), PIMA["type"], W)
    theirs = LogisticRegression(C=0.02, solver="newton-cholesky", tol=1e-12)
    theirs.fit(SCALED, PIMA["type"], W)
    assert_allclose(ours.coef_, theirs.coef_, 1e-6)
    assert_allclose(ours.predict_proba(SCALED), theirs.predict_proba(SCALED), 1e-6)
    assert list(ours.predict(SCALED)) == list(theirs.predict(SCALED))
