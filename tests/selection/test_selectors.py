import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from ridgeformula import GCV, KFold, PrK, RidgeError, RidgePrK, Selection
from tests.helpers import Case, argmin_k, each_case


def cross_validate(case, folds, k):
    """The test MSE of each fold, by refitting."""
    errors = []
    for fold in np.unique(folds):
        held = folds == fold
        predicted = case.smoother(k, ~held, held) @ case.target[~held]
        errors.append(np.mean((case.target[held] - predicted) ** 2))
    return np.array(errors)


@each_case
def test_loocv_equals_refits(case):
    choice, folds = case.model.fit("loocv").selection, np.arange(case.n)
    for k in [choice.k, *choice.curve.index[::20]]:
        errors = cross_validate(case, folds, k)
        assert_allclose(choice.curve[k], errors.mean(), rtol=1e-8)
        assert_allclose(choice.curve_se[k], errors.std(ddof=1) / case.n**0.5, rtol=1e-7)
    assert_allclose(
        choice.k, argmin_k(lambda k: cross_validate(case, folds, k).mean(), size=30), rtol=1e-4
    )


@pytest.mark.parametrize("case", [Case(40, 6, True), Case(20, 50), Case(3000, 5, True)])
def test_loocv_equals_scikit_learn(case):
    curve = case.model.fit("loocv").selection.curve
    scaled = StandardScaler().fit_transform(case.x, sample_weight=case.w)
    theirs = RidgeCV(curve.index.to_numpy(), store_cv_results=True).fit(scaled, case.y, case.w)
    assert_allclose(curve, theirs.cv_results_.mean(axis=0), rtol=1e-8)
    assert theirs.alpha_ == case.model.fit("loocv").k


@pytest.mark.parametrize(
    "case", [Case(31, 5), Case(31, 6, True, 2), Case(18, 30, True, 1), Case(903, 4, True, 1)]
)
def test_kfold_equals_refits(case):
    folds, ks = np.arange(case.n) % 4, 10.0 ** np.arange(-2, 4, 0.5)
    sizes = np.bincount(folds)
    errors = np.array([cross_validate(case, folds, k) for k in ks])
    mean = errors @ sizes / case.n
    se = np.sqrt((errors - mean[:, None]) ** 2 @ sizes / case.n / 3)
    choice = case.model.fit(KFold(folds=folds, ks=ks[::-1])).selection
    assert_allclose(choice.curve, mean, rtol=1e-8)
    assert_allclose(choice.curve_se, se, rtol=1e-7)
    assert choice.k == ks[mean.argmin()]
    within = ks[mean <= mean.min() + se[mean.argmin()]]
    assert case.model.fit(KFold(folds=folds, ks=ks, rule="1se")).k == within.max()
    best = argmin_k(lambda k: cross_validate(case, folds, k) @ sizes, size=30)
    assert_allclose(case.model.fit(KFold(folds=folds)).k, best, rtol=1e-4, atol=1e-6)


def test_the_one_se_rule_without_a_grid_stops_at_one_se(model):
    best, wary = (model.fit(KFold(rule=rule)).selection for rule in ("min", "1se"))
    assert_allclose(wary.mse, best.mse + best.curve_se[best.k], rtol=1e-6)


def test_folds_follow_their_rows_past_missing_values_and_reordering(pollution):
    labels = pd.Series(np.resize(list("abcde"), 60))
    expected = (
        RidgePrK.from_formula("mort ~ .", pollution.iloc[2:])
        .fit(KFold(folds=labels[2:].tolist()))
        .k
    )
    pollution.loc[[0, 1], "prec"] = np.nan
    model = RidgePrK.from_formula("mort ~ .", pollution)
    for folds in (labels.to_numpy(), labels[::-1], labels[2:].tolist()):
        assert_allclose(model.fit(KFold(folds=folds)).k, expected)


@each_case
def test_gcv_and_reml_minimise_their_definitions(case):
    def gcv(k):
        return (case.residuals(k) ** 2).sum() / (case.n - case.edf(k)) ** 2

    contrasts = np.linalg.svd(case.z[:, : case.m])[0][:, case.m :]
    z, y = contrasts.T @ case.z[:, case.m :], contrasts.T @ case.target

    def reml(k):
        covariance = np.eye(len(y)) + z @ z.T / k
        return (
            len(y) * np.log(y @ np.linalg.solve(covariance, y)) + np.linalg.slogdet(covariance)[1]
        )

    floor = case.model.fit(edf=case.n - 2).k if case.z.shape[1] >= case.n else 1e-7
    assert_allclose(case.model.fit(GCV()).k, argmin_k(gcv, floor), rtol=1e-4)
    assert_allclose(case.model.fit("reml").k, argmin_k(reml, floor), rtol=1e-4)


@pytest.mark.parametrize("method", ["hkb", "lw"])
def test_plug_in_rules_scale_with_the_weights(method):
    case = Case(30, 6, True, 1)
    heavier = RidgePrK(case.y, case.x, weights=7 * case.w, unpenalized="x1")
    assert_allclose(heavier.fit(method).k, 7 * case.model.fit(method).k)


@each_case
def test_a_target_edf_is_met(case):
    assert_allclose(case.edf(case.model.fit(edf=4.5).k), 4.5, rtol=1e-10)
    assert case.model.fit(edf=case.m).k == np.inf
    assert_allclose(case.model.fit(edf=4.5, individual=True).edf, 4.5, rtol=1e-10)


def test_users_can_write_a_selector(model):
    class MeanEigenvalue:
        def select(self, problem, rng):
            return float(np.mean(problem.spectrum.d**2))

    class Named:
        def select(self, problem, rng):
            return Selection(3, "mine")

    assert_allclose(model.fit(MeanEigenvalue()).k, 60)
    assert "mine" in str(model.fit(Named()).summary())


def test_the_path_and_predictions_at_other_k_equal_refits(model, pollution):
    path = model.path([0, 5, np.inf])
    for k in path.index:
        assert_allclose(path.loc[k], model.fit(k=k).params)
        assert_allclose(model.fit(k=1).predict(pollution, k=k), model.exog @ path.loc[k])


class Broken:
    def select(self, problem, rng):
        return -1.0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.fit("gvc"), "Did you mean 'gcv'"),
        (lambda m: m.fit(5), r"fit\(k=5\)"),
        (lambda m: m.fit(PrK), r"PrK\(\)"),
        (lambda m: m.fit(len), "select"),
        (lambda m: m.fit(Broken()), "Broken.select"),
        (lambda m: m.fit(k=-1), "from 0 to inf"),
        (lambda m: m.fit(k=np.nan), "from 0 to inf"),
        (lambda m: m.fit(k="5"), "from 0 to inf"),
        (lambda m: m.fit(k=[1, 2]), "model.path"),
        (lambda m: m.fit("gcv", k=1), "only one"),
        (lambda m: m.fit("prk", edf=3), "only one"),
        (lambda m: m.fit(edf=17), "from 1 .* to 16"),
        (lambda m: m.fit(rng=-1), "rng must"),
        (lambda m: m.fit(rng="a"), "rng must"),
        (lambda m: m.fit(individual="yes"), "individual must"),
        (lambda m: m.fit(progress="yes"), "progress must"),
        (lambda m: m.fit(KFold(61)), "61 folds"),
        (lambda m: m.fit(KFold(folds=[1, 2])), "2 values"),
        (lambda m: m.fit(KFold(folds=[1] * 60)), "two folds"),
        (lambda m: m.fit(KFold(folds=[None, 1, 2] * 20)), "no label for row 0"),
        (lambda m: m.fit(PrK(statistic=lambda ks: "a")), "statistic"),
        (lambda m: m.path([-1]), "from 0 to inf"),
        (lambda m: m.k_from("caret", 1), "glmnet"),
        (lambda m: m.fit().conf_int(95), "between 0 and 1"),
        (lambda m: m.fit().cov_params("robust"), "frequentist"),
        (lambda m: PrK(statistic="mean"), "finite k_max"),
        (lambda m: PrK(statistic="mode"), "median"),
        (lambda m: PrK(n_splits=0), "whole number"),
        (lambda m: PrK(n_reps=2.5), "whole number"),
        (lambda m: PrK(test_size=20), "between 0 and 1"),
        (lambda m: PrK(pilot="lasso"), "ridge"),
        (lambda m: PrK(k_max=0), "above 0"),
        (lambda m: GCV("no"), "count_intercept"),
        (lambda m: KFold(rule="2se"), "1se"),
        (lambda m: KFold(ks=[]), "empty"),
        (lambda m: RidgePrK(m.endog, m.exog, standardize="yes"), "columns"),
        (lambda m: RidgePrK(m.endog, m.exog, missing="none"), "drop"),
    ],
)
def test_a_bad_option_says_how_to_mend_it(model, call, message):
    with pytest.raises(RidgeError, match=message):
        call(model)


def test_an_unknown_keyword_is_a_type_error(model):
    with pytest.raises(TypeError, match="alpha"):
        model.fit(alpha=1)


@pytest.mark.parametrize("method", ["gcv", "reml"])
@pytest.mark.parametrize(
    ("p", "counts"), [(40, [2, 3] + [1] * 18), (40, [3] * 20), (19, [2] + [1] * 19)]
)
def test_copied_rows_in_wide_data_are_not_taken_for_a_noiseless_fit(method, p, counts):
    case, counts = Case(20, p), np.array(counts)
    copied = RidgePrK(case.y.repeat(counts), case.x.repeat(counts, axis=0)).fit(method)
    weighted = RidgePrK(case.y, case.x, weights=counts).fit(method)
    assert_allclose(
        [copied.k, copied.scale], [weighted.k, weighted.scale * 20 / counts.sum()], rtol=1e-6
    )
    assert copied.pvalues.isna().all()


def test_as_many_folds_as_rows_is_loocv_with_many_rows_too():
    model = Case(801, 2).model
    assert_allclose(model.fit(KFold(801)).selection.mse, model.fit("loocv").selection.mse)


def test_copied_rows_are_found_in_ill_conditioned_spectra_too():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 30)) * np.logspace(0, -7, 30) @ rng.normal(size=(30, 50))
    y, rows = x[:, 0] + rng.normal(size=30), np.r_[0:30, 0:3]
    results = RidgePrK(y[rows], x[rows]).fit("gcv")
    assert_allclose(results.df_resid, 30 - results.edf)
