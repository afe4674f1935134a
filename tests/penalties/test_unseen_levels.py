"""The levels of a penalised factor: their centred effects, and predictions for new ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK, load
from tests.algebra import COMPONENTS_R, crossed_fit, dummies, ridge, variances
from tests.helpers import fit


@pytest.mark.parametrize("case", COMPONENTS_R["lme4"])
def test_unseen_levels_get_the_predictions_of_lme4(case):
    results, expected = crossed_fit(case), COMPONENTS_R["lme4"][case]
    new = pd.DataFrame(expected["new"])
    assert_allclose(results.predict(new, unknown="average"), expected["predicted"], atol=1e-4)
    prediction = results.get_prediction(new, unknown="average")
    assert_allclose(prediction.predicted_mean, expected["predicted"], atol=1e-4)


@pytest.mark.parametrize("case", ["plain", "hockey"])
def test_the_interval_gains_the_variance_of_each_factor_whose_level_is_unseen(case):
    expected = COMPONENTS_R["lme4"][case]
    new = pd.DataFrame(expected["new"])
    least = expected["variances"]["residual"] + np.array(expected["variance_at_mean_level"])
    most = least.copy()
    for term, effects in expected["effects"].items():
        gain = expected["variances"][term] * ~new[term].isin(effects["level"]).to_numpy()
        # The mean of the levels seen differs from the mean of all levels by a variance of 1 / L.
        least, most = least + gain, most + gain * (1 + 1 / len(effects["level"]))
    variance = crossed_fit(case).get_prediction(new, unknown="average", errors="normal").se_obs ** 2
    assert_allclose(variance, np.clip(variance, least, most), rtol=1e-3)


@pytest.mark.parametrize(
    "formula", ["y ~ u + g", "y ~ u + C(g, Sum)", "y ~ u + g - 1", "y ~ g * u", "y ~ g * h + v"]
)
def test_an_unseen_level_gets_the_mean_of_the_predictions_for_the_levels_seen(mixed, formula):
    table = mixed.assign(g=mixed.g.mask(mixed.index < 20, "p"))  # levels of unequal size
    results, new = fit(formula, table, k=4), mixed.head(6)
    expected = np.mean([results.predict(new.assign(g=level)) for level in "pqrs"], axis=0)
    assert_allclose(results.predict(new.assign(g="new"), unknown="average"), expected)


def test_rows_with_seen_or_missing_levels_are_predicted_as_before(mixed):
    results = fit("y ~ u + g", mixed)
    new = mixed.head(4).assign(g=["p", "new", None, "s"])
    ours = results.get_prediction(new, unknown="average").conf_int(obs=True)
    assert_allclose(ours[[0, 2, 3]], results.get_prediction(new.drop(1)).conf_int(obs=True))
    assert np.isnan(ours[:, 0]).tolist() == [False, False, True, False]


@pytest.mark.parametrize("call", ["predict", "get_prediction"])
def test_by_default_an_unseen_level_is_an_error_that_names_the_option(mixed, call):
    with pytest.raises(RidgeError, match=r"(?s)'new'.*unknown="):
        getattr(fit("y ~ u + g", mixed), call)(mixed.assign(g="new"))


def test_an_unpenalised_factor_has_no_average_level(mixed):
    results = fit("y ~ u + g", mixed, unpenalized="g")
    with pytest.raises(RidgeError, match="'new'"):
        results.predict(mixed.assign(g="new"), unknown="average")


def test_unknown_takes_only_its_choices(mixed):
    with pytest.raises(RidgeError, match="'average'"):
        fit("y ~ u + g", mixed).predict(mixed, unknown="mean")


def test_new_levels_are_expected_in_the_column_of_groups_and_in_no_other(mixed):
    results, new = fit("y ~ u + g + h", mixed, groups="g"), mixed.head(3)
    expected = np.mean([results.predict(new.assign(g=level)) for level in "pqrs"], axis=0)
    assert_allclose(results.predict(new.assign(g="new")), expected)
    with pytest.raises(RidgeError, match="'new'"):
        results.predict(new.assign(h="new"))


def test_a_saved_fit_predicts_unseen_levels_with_the_same_intervals(tmp_path):
    results, new = crossed_fit("plain"), pd.DataFrame(COMPONENTS_R["lme4"]["plain"]["new"])
    results.save(tmp_path / "fit.ridge")
    ours, expected = (
        each.get_prediction(new, unknown="average").conf_int(obs=True)
        for each in (load(tmp_path / "fit.ridge"), results)
    )
    assert_allclose(ours, expected)


@pytest.mark.parametrize("method", ["prk", "reml"])
def test_intervals_cover_the_rows_of_unseen_levels(method):
    rng, covered = np.random.default_rng(0), []
    for _ in range(25):
        player = np.r_[np.repeat(np.arange(40), 5), np.arange(40, 340)]
        table = pd.DataFrame(rng.normal(size=(500, 3)), columns=["u", "v", "x"])
        table["player"] = [f"player {at}" for at in player]
        table["y"] = table.u + 2 * rng.normal(size=340)[player] + rng.normal(size=500)
        model, new = RidgePrK.from_formula("y ~ u + v + x + player", table[:200]), table[200:]
        results = model.fit(method, blocks={"player": ["player"]})
        low, high = results.get_prediction(new, unknown="average").conf_int(obs=True).T
        covered.append(new.y.between(low, high).mean())
    assert 0.93 <= np.mean(covered) <= 0.975


@pytest.mark.parametrize("term", ["g", "C(g, Sum)", "relevel(g, ref='r')"])
def test_effects_are_the_coefficients_of_a_column_for_every_level(mixed, term):
    table = mixed.assign(g=mixed.g.mask(mixed.index < 20, "p"))
    levels, unit = dummies(table.g)
    penalties = 4 * np.r_[np.full(4, unit), variances(table.u)]
    expected = ridge(levels.assign(u=table.u), table.y, penalties)[1:5]
    effects = fit(f"y ~ {term} + u", table, k=4).effects(term)
    assert list(effects.columns) == ["effect", "std_err", "lower", "upper"]
    assert_allclose(effects.loc[list("pqrs"), "effect"], expected)
