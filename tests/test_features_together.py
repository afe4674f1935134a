"""What a user meets on combining families, holes, bounds and smooth terms."""

import numpy as np
import pandas as pd
import pytest

from ridgeformula import RidgeError, RidgePrK, load, summary_table

LAGS = [f"lag{j}" for j in range(4)]
FORMULA = "y ~ s(u) + " + " + ".join(LAGS) + " + v"


@pytest.fixture(scope="module")
def weeks():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(120, 6)), columns=["u", "v", *LAGS])
    y = np.sin(4 * frame["u"]) + frame["v"] + frame[LAGS] @ [3, 2, 1, 0]
    return frame.assign(y=y + rng.normal(0, 0.3, 120), g=rng.choice(["a", "b"], 120))


@pytest.fixture(scope="module")
def fit(weeks):
    return RidgePrK.from_formula(FORMULA, weeks, smooth={"ads": LAGS}).fit()


def words(results):
    return " ".join(str(results.summary()).split())


def test_ordered_columns_contribute_as_one_term(weeks, fit, tmp_path):
    fit.save(tmp_path / "fit")
    for parts in fit.contributions(), load(tmp_path / "fit").contributions(weeks):
        assert list(parts) == ["Intercept", "s(u)", "ads", "v"]
        np.testing.assert_allclose(parts["ads"], weeks[LAGS] @ fit.params[LAGS])
        np.testing.assert_allclose(parts.sum(axis=1), fit.predict(weeks))


def test_a_table_gives_a_spline_by_its_edf(fit):
    text = summary_table([fit, fit.model.update("y ~ u").fit()]).as_text()
    assert "s(u), edf" in text
    assert "s(u)[" not in text
    assert "lag3" in text
    assert "s(u)[18]" in summary_table(fit, terms="s(u)").as_text()


def test_the_coefficient_plot_leaves_out_the_bends(fit):
    labels = {label.get_text() for label in fit.plot_coefficients().get_yticklabels()}
    assert labels == {"s(u)[0]", "v", *LAGS}


@pytest.mark.parametrize("name", ["ads", "lag1"])
def test_bounds_on_ordered_columns_name_a_remedy(weeks, name):
    with pytest.raises(RidgeError, match=r"smooth term.*running sums"):
        RidgePrK.from_formula(FORMULA, weeks, smooth={"ads": LAGS}, bounds={name: (0, None)})


def test_running_sums_give_lags_that_fade(weeks):
    sums = weeks.assign(**weeks[LAGS].cumsum(axis=1))
    steps = RidgePrK.from_formula(FORMULA, sums, bounds=dict.fromkeys(LAGS, (0, None))).fit()
    np.testing.assert_allclose(steps.params[LAGS][::-1].cumsum(), [0, 1, 2, 3], atol=0.25)


def test_idle_bounds_are_said_to_be_idle(weeks):
    results = RidgePrK.from_formula("y ~ lag0", weeks, bounds=(0, None)).fit()
    assert "No coefficient is at a bound" in words(results)


def test_a_missing_level_is_blank_for_its_own_reason(weeks):
    holes = weeks.assign(g=weeks["g"].mask(weeks.index < 9))
    text = words(RidgePrK.from_formula("y ~ g + v", holes, missing="impute").fit())
    assert "111 complete rows, so a (missing) level has none" in text
    assert " nan " not in text
    assert "combination of others" not in text


def test_separated_complete_rows_are_not_called_too_few(weeks):
    holes = weeks.assign(y=weeks["u"] > 0.5, v=weeks["v"].mask(weeks.index < 9))
    model = RidgePrK.from_formula("y ~ u + v", holes, family="binomial", missing="impute")
    assert "111 complete rows. The predictors separate" in words(model.fit(k=1))


def test_a_smooth_term_without_a_test_says_why(weeks):
    model = RidgePrK.from_formula(FORMULA, weeks, smooth={"ads": LAGS}, groups=weeks.index % 8)
    assert "There is no test of 's(u)':" in words(model.fit())


def test_a_falling_link_keeps_the_ends_in_order(weeks):
    import statsmodels.api as sm

    model = RidgePrK.from_formula("I(y + 5) ~ lag0", weeks, family=sm.families.Gamma())
    results = model.fit(k=1)
    prediction = results.get_prediction(weeks).summary_frame()
    assert prediction.eval("mean_ci_lower < mean < mean_ci_upper").all()
    assert results.effects("lag0").eval("lower < effect < upper").all()
