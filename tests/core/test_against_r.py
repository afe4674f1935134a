import numpy as np
import pytest
from numpy.testing import assert_allclose

from ridgeformula import KFold, RidgeError, RidgePrK, datasets
from tests.helpers import MORE_R, R, r_model

TALL = [name for name in R["cases"] if name != "gasoline"]


def in_r_order(values, name):
    """patsy puts factors first and writes league[T.N] for R's leagueN."""
    renamed = values.rename(lambda term: term.replace("[T.", "").replace("]", ""))
    return renamed[["Intercept", *R["cases"][name]["terms"][1:]]].to_numpy()


@pytest.mark.parametrize("name", R["cases"])
def test_coefficients_are_those_of_mass(name):
    model, data = r_model(name)
    for expected in R["cases"][name]["mass"]:
        results = model.fit(k=expected["k"])
        assert_allclose(in_r_order(results.params, name), expected["coef"], rtol=1e-8)
        assert_allclose(results.predict(data.head(3)), expected["fitted3"], rtol=1e-8)
        assert results.k_as("mass") == model.k_from("mass", expected["k"]) == expected["k"]


@pytest.mark.parametrize("variant", ["mgcv_k5", "mgcv_weighted_k5", "mgcv_unpenalised_k5"])
@pytest.mark.parametrize("name", TALL)
def test_inference_is_that_of_mgcv(name, variant):
    expected = R["cases"][name][variant]
    weights = np.resize([1, 2, 3], R["cases"][name]["n"]) if "weighted" in variant else None
    model, data = r_model(name, weights=weights, unpenalized=expected.get("unpenalised", ()))
    results = model.fit(k=5)
    frequentist = results.cov_params("frequentist")
    prediction = results.get_prediction(data.head(3))
    rows = model.exog[:3]
    actual = {
        "coef": in_r_order(results.params, name),
        "se_bayes": in_r_order(results.bse, name),
        "se_freq": in_r_order(results.bse * 0 + np.sqrt(np.diag(frequentist)), name),
        "edf": results.edf,
        "scale": results.scale,
        "rss": results.ssr,
        "fitted3": prediction.predicted_mean,
        "se_fit3": prediction.se_mean,
        "se_fit3_freq": np.sqrt(np.diag(rows @ frequentist.to_numpy() @ rows.T)),
    }
    for key, value in actual.items():
        assert_allclose(value, expected[key], rtol=1e-8, err_msg=key)
    assert_allclose(np.diag(results.cov_params()), results.bse**2, rtol=1e-10)


@pytest.mark.parametrize("name", TALL)
def test_selectors_choose_the_k_of_mgcv_and_mass(name):
    model, case = r_model(name)[0], R["cases"][name]
    assert_allclose(model.fit("gcv").k, case["mgcv_gcv"]["k"], rtol=1e-4)
    assert_allclose(model.fit("gcv").selection.mse, case["mgcv_gcv"]["score"], rtol=1e-8)
    assert_allclose(model.fit("reml").k, case["mgcv_reml"]["k"], rtol=1e-4)
    assert_allclose(model.fit("hkb").k, case["mass_select"]["k_hkb"], rtol=1e-8)
    assert_allclose(model.fit("lw").k, case["mass_select"]["k_lw"], rtol=1e-8)
    assert_allclose(model.fit("gcv-paper").k, case["mass_select"]["k_gcv"], rtol=0.0023)


def cars(**options):
    return RidgePrK.from_formula("hp ~ mpg + wt + drat", datasets.load("mtcars"), **options)


@pytest.mark.parametrize("method", ["gcv", "reml"])
def test_weighted_k_with_an_unpenalised_term_is_that_of_mgcv(method):
    model = cars(weights=np.resize([1, 2, 3], 32), unpenalized="wt")
    assert_allclose(model.fit(method).k, MORE_R[f"{method}_weighted"][0], rtol=1e-4)


def test_glmnet_lambda_gives_glmnet_coefficients():
    model, expected = cars(), R["glmnet"]["converged"]
    results = model.fit(k=model.k_from("glmnet", 10**0.5))
    assert_allclose(results.params, expected["coef"], rtol=1e-6)
    assert round(results.rsquared, 6) == 0.610083
    assert_allclose(model.fit(k=5).k_as("glmnet"), R["glmnet"]["k5"]["lambda"], rtol=1e-12)


@pytest.mark.parametrize(
    ("standardize", "key"), [(True, "glmnet_weighted"), (False, "glmnet_unscaled")]
)
def test_glmnet_lambda_with_weights(standardize, key):
    model = cars(weights=np.resize([1, 2, 3], 32), standardize=standardize)
    assert_allclose(model.fit(k=model.k_from("glmnet", 3)).params, MORE_R[key], rtol=1e-6)


def test_cross_validation_curve_is_close_to_that_of_glmnet():
    model, glmnet = cars(), R["glmnet"]
    ks = model.k_from("glmnet", glmnet["lambdas"])
    choice = model.fit(KFold(folds=glmnet["foldid"], ks=ks)).selection
    # glmnet rescales inside each fold, so the curves are near each other but not equal.
    assert_allclose(choice.curve[::-1], glmnet["converged"]["cvm"], rtol=0.03)
    assert_allclose(choice.curve_se[::-1], glmnet["converged"]["cvsd"], rtol=0.06)


@pytest.mark.parametrize("method", ["hkb", "lw", "prk-paper"])
def test_methods_that_need_ols_say_so_when_p_exceeds_n(method):
    with pytest.raises(RidgeError, match="passes through all 60 rows"):
        r_model("gasoline")[0].fit(method)
