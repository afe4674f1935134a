import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

from ridgeformula import RidgeError, RidgePrK, load, summary_table

FAMILIES = {
    "b": sm.families.Binomial(),
    "c": sm.families.Poisson(),
    "t": sm.families.Gamma(sm.families.links.Log()),
}
each_family = pytest.mark.parametrize("y", FAMILIES)


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 120
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["u", "v", "o"])
    table["g"], table["w"] = rng.choice(list("pqr"), n), rng.integers(1, 5, n) * 1.0
    table["o"] *= 0.3
    eta = 0.8 * table["u"] + 0.5 * (table["g"] == "q") + table["o"]
    return table.assign(
        b=1.0 * (rng.random(n) < expit(eta)),
        c=1.0 * rng.poisson(np.exp(eta)),
        t=rng.gamma(4, np.exp(eta) / 4),
    )


def model(table, y, terms="u * g + v + offset(o)", **options):
    options = {"family": FAMILIES[y]} | options
    return RidgePrK.from_formula(f"{y} ~ {terms}", table, **options)


def glm(table, y):
    options = {"family": FAMILIES[y], "offset": table["o"], "var_weights": table["w"]}
    return smf.glm(f"{y} ~ u * g + v", table, **options).fit(tol=1e-13)


@each_family
def test_at_k_0_the_members_are_those_of_statsmodels(table, y):
    ours, theirs = model(table, y, weights="w").fit(k=0), glm(table, y)
    names = "fittedvalues resid_pearson resid_deviance deviance null_deviance llf aic"
    for name in names.split():
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-5, 1e-6, err_msg=name)
    assert_allclose(ours.bic, theirs.bic_llf, 1e-6)
    assert_allclose(ours.resid, table[y] - theirs.fittedvalues, atol=1e-5)
    assert_allclose(ours.predict(scale="link"), FAMILIES[y].link(theirs.fittedvalues), atol=1e-5)
    assert "GLM" in str(summary_table([ours, theirs]))
    assert "OLS" not in str(ours.summary())


def test_binary_tests_intervals_and_influence_are_those_of_statsmodels(table):
    ours, theirs = model(table, "b", weights="w").fit(k=0), glm(table, "b")
    assert_allclose(ours.conf_int(), theirs.conf_int().loc[ours.params.index], 1e-5)
    assert_allclose(ours.t_test("u = v").pvalue, theirs.t_test("u = v").pvalue, 1e-5)
    both = "u = 0, v = 0"
    assert_allclose(ours.f_test(both).pvalue, theirs.wald_test(both, scalar=True).pvalue, 1e-4)
    terms = ours.wald_test_terms().table.loc["g"]
    assert_allclose(terms, theirs.wald_test_terms(scalar=True).table.loc["g"].astype(float), 1e-5)
    prediction = ours.get_prediction(table)
    expected = theirs.get_prediction(table, offset=table["o"]).summary_frame()
    assert_allclose(prediction.summary_frame().iloc[:, :4], expected, 1e-5)
    assert prediction.summary_frame()["obs_ci_lower"].isna().all()
    with pytest.raises(RidgeError, match="no interval for a new observation"):
        prediction.conf_int(obs=True)
    hat = ours.get_influence().summary_frame()["hat_diag"]
    assert_allclose(hat, theirs.get_hat_matrix_diag(), 1e-5)


def test_another_k_is_another_fit(table):
    counts = model(table, "c")
    assert_allclose(counts.fit(k=1).predict(table, k=30), counts.fit(k=30).predict(table), 1e-6)


def test_effects_are_mean_predictions_with_errors_by_the_delta_method(table):
    ours = model(table, "b", weights="w").fit(k=3)
    names, shares = ours.params.index, table["w"] / table["w"].sum()

    def by_hand(**setting):
        rows = table.assign(**setting)
        x = pd.DataFrame({"Intercept": 1.0, "u": rows["u"], "v": rows["v"]})
        for level in "qr":
            x[f"g[T.{level}]"] = 1.0 * (rows["g"] == level)
            x[f"u:g[T.{level}]"] = x[f"g[T.{level}]"] * rows["u"]
        p = expit(x[names] @ ours.params + rows["o"])
        return np.append(shares @ p, (shares * p * (1 - p)) @ x[names])

    levels = np.array([by_hand(g=level) for level in "pqr"])
    cases = [
        (ours.effects("u", at=[-1, 9]), np.array([by_hand(u=-1), by_hand(u=9)])),
        (ours.effects("v", at=[2]), np.array([by_hand(v=2)])),
        (ours.effects("g"), levels - levels.mean(axis=0)),
    ]
    for found, expected in cases:
        gradients = expected[:, 1:]
        errors = np.sqrt(np.diag(gradients @ ours.cov_params().to_numpy() @ gradients.T))
        assert_allclose(found[["effect", "std_err"]].T, [expected[:, 0], errors], 1e-7)
    assert 0 < cases[0][0]["lower"].min() < cases[0][0]["upper"].max() < 1


def test_effects_undo_a_transformed_response(table):
    ours = RidgePrK.from_formula("log(t) ~ poly(u, 2) + g", table).fit(k=2)
    expected = ours.predict(table.assign(u=1.0), scale="response").mean()
    assert_allclose(ours.effects("u", at=[1.0], scale="response")["effect"], expected)


def test_scores_are_near_those_of_refits(table):
    from sklearn.metrics import roc_auc_score

    x, y = sm.add_constant(table[["u", "v"]]).to_numpy(), table["b"].to_numpy()
    fits = (sm.Logit(np.delete(y, at), np.delete(x, at, 0)).fit(disp=0) for at in range(len(y)))
    p = np.array([expit(row @ fit.params) for row, fit in zip(x, fits, strict=True)])
    ours = model(table, "b", "u + v").fit(k=0)
    assert_allclose([ours.brier_score, ours.rmsep**2], np.mean((y - p) ** 2), 2e-3)
    assert_allclose(ours.auc, roc_auc_score(y, p), atol=0.02)


@pytest.mark.parametrize("options", [{}, {"groups": np.arange(120) // 10}])
def test_with_no_predictor_left_the_auc_is_a_half(table, options):
    ours = model(table, "b", "u + v", **options).fit(k=np.inf)
    assert ours.auc == pytest.approx(0.5)
    assert np.isnan(ours.calibration_slope)


def test_outside_does_not_depend_on_the_working_weights(table):
    new = pd.DataFrame({"u": np.linspace(-9, 9, 61), "v": 1.0})
    ours, plain = model(table, "c", "u + v"), model(table, "c", "u + v", family="gaussian")
    assert_allclose(*(each.fit(k=0).get_prediction(new).outside for each in (ours, plain)))


@each_family
def test_saved_and_pickled_results_give_the_same(table, y, tmp_path):
    ours = model(table, y).fit()
    ours.save(tmp_path / "fit")
    loaded = load(tmp_path / "fit")
    for other in loaded, pickle.loads(pickle.dumps(ours)):
        assert str(other.summary()) == str(ours.summary())
        frames = (each.get_prediction(table).summary_frame() for each in (other, ours))
        pd.testing.assert_frame_equal(*frames)
        assert_allclose([other.llf, *other.vif], [ours.llf, *ours.vif])
    assert_allclose(loaded.effects("g", scale="link"), ours.effects("g", scale="link"))
    for refused in (lambda: loaded.effects("u"), lambda: loaded.predict(table, k=1.234)):
        with pytest.raises(RidgeError, match="saved results do not hold"):
            refused()
    loaded.plot_calibration()
    plt.close("all")


def test_a_link_of_ones_own_is_not_saved(table, tmp_path):
    class Mine(sm.families.links.Log):
        pass

    ours = model(table, "c", family=sm.families.Poisson(Mine())).fit(k=1)
    with pytest.raises(RidgeError, match="link Mine is your own"):
        ours.save(tmp_path / "fit")


def test_separation_leaves_no_tests_and_says_why(table, tmp_path):
    model(table.assign(b=1.0 * (table["u"] > 0)), "b", "u + v").fit(k=1).save(tmp_path / "fit")
    loaded = load(tmp_path / "fit")
    assert loaded.pvalues.isna().all()
    assert "separate" in str(loaded.summary())


def test_least_squares_on_two_values_mentions_the_family(table):
    for y in "bc":
        summary = model(table, y, family="gaussian").fit(k=1).summary()
        assert ("family=" in str(summary)) == (y == "b")


def test_rows_with_the_same_predictors_tie_in_the_auc(table):
    from sklearn.metrics import roc_auc_score

    table = table.assign(high=1.0 * (table["u"] > 0))
    expected = roc_auc_score(table["b"], table["high"])
    assert model(table, "b", "high").fit(k=1).auc == pytest.approx(expected)


@each_family
def test_the_plots_draw(table, y):
    ours = model(table, y, "u + g").fit(k=2)
    assert ours.plot_diagnostics()[0, 0].get_ylabel() == "Quantile residual"
    assert ours.plot_trace().get_xlabel() == "Ridge parameter k"
    assert ours.plot_effect("u", "g").get_xlabel() == "u"
    plt.close("all")
