"""The model from to_ols() is statsmodels' own from the same formula, new rows included."""

import pickle

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.anova import anova_lm

from ridgeformula import RidgeError, RidgePrK, datasets
from tests.helpers import arrays, mixed_table

TERMS = "center(u) * g + np.log(w) + v"
NEW = mixed_table(9, seed=5).set_axis(list("abcdefghi")).iloc[:, ::-1]
FITS = {
    "plain": lambda model: model.fit(),
    "qr": lambda model: model.fit("qr"),
    "HC3": lambda model: model.fit(cov_type="HC3"),
    "cluster": lambda model: model.fit(cov_type="cluster", cov_kwds={"groups": np.arange(60) // 3}),
    "afterwards": lambda model: model.fit().get_robustcov_results("HC1"),
    "pickled": lambda model: pickle.loads(pickle.dumps(model.fit())),
}
PENALISED = {"ridge": {"L1_wt": 0}, "lasso": {}, "refitted": {"refit": True}}
each_weighting = pytest.mark.parametrize("weights", [None, "w"])


def both(table, weights=None):
    """With the offset x, which statsmodels needs taken off y."""
    ours = RidgePrK.from_formula(f"y ~ {TERMS} + offset(x)", table, weights=weights).to_ols()
    given = table[weights] if weights else 1.0
    return ours, smf.wls(f"I(y - x) ~ {TERMS}", table, weights=given)


def test_a_raw_table_is_not_multiplied_by_position():
    data = datasets.load("pollution")
    fit = RidgePrK.from_formula("mort ~ .", data).to_ols().fit()
    assert round(fit.predict(data.head(1)).item(), 1) == 939.6
    with pytest.raises(RidgeError, match="transform=False"):
        fit.predict(data.to_numpy())
    assert_allclose(fit.predict(fit.model.exog, transform=False), fit.fittedvalues)
    assert_allclose(fit.predict(fit.model.exog), fit.fittedvalues)


@each_weighting
@pytest.mark.parametrize("path", FITS)
def test_every_fit_predicts_by_name_with_its_offset(mixed, weights, path):
    model, reference = both(mixed, weights)
    ours, theirs = FITS[path](model), FITS["plain" if path == "pickled" else path](reference)
    assert_allclose(ours.predict(exog=NEW), theirs.predict(NEW) + NEW.x)
    assert ours.predict(NEW).index.equals(NEW.index)
    for fitted in (ours.fittedvalues, ours.predict(), ours.get_prediction().predicted_mean):
        assert_allclose(fitted, theirs.fittedvalues + mixed.x)
    assert_allclose(ours.resid, theirs.resid)
    expected = theirs.get_prediction(NEW).summary_frame().set_axis(NEW.index)
    expected.loc[:, expected.columns != "mean_se"] += NEW[["x"]].to_numpy()
    frame = ours.get_prediction(NEW).summary_frame()
    assert_allclose(frame, expected)
    assert frame.index.equals(NEW.index)
    assert f"{theirs.rsquared:.3f}" in str(ours.summary())


@each_weighting
@pytest.mark.parametrize("options", PENALISED.values(), ids=PENALISED)
def test_penalised_fits_predict_by_name_too(mixed, weights, options):
    ours, theirs = (model.fit_regularized(alpha=0.1, **options) for model in both(mixed, weights))
    assert_allclose(ours.predict(NEW), theirs.predict(NEW) + NEW.x)


def test_one_row_a_missing_value_and_an_unseen_level(mixed):
    fit = both(mixed)[0].fit()
    expected = fit.predict(NEW)
    for row in (NEW.iloc[0], NEW.iloc[0].to_dict()):
        assert_allclose(fit.predict(row), expected["a"])
    assert_allclose(fit.predict(NEW.mask(NEW.u["c"] == NEW)), expected.mask(NEW.index == "c"))
    with pytest.raises(RidgeError, match="has not seen"):
        fit.predict(NEW.assign(g="z"))


def test_a_model_of_arrays_takes_the_columns_that_it_was_given():
    x, y, _ = arrays(30, 3)
    design = np.c_[np.ones(30), x]
    expected = design @ np.linalg.lstsq(design, y)[0]
    for given in (x, design):
        assert_allclose(RidgePrK(y, given).to_ols().fit().predict(given[:4]), expected[:4])


def test_what_needs_patsys_terms_says_so_and_nested_fits_compare(mixed):
    small, large = (RidgePrK.from_formula(f, mixed) for f in ("y ~ u", "y ~ u + g"))
    fit = large.to_ols().fit()
    for call in (lambda: anova_lm(fit), fit.wald_test_terms, lambda: fit.t_test_pairwise("g")):
        with pytest.raises(RidgeError, match="two nested fits"):
            call()
    expected = anova_lm(smf.ols("y ~ u + g", mixed).fit(), typ=2).F["g"]
    assert_allclose(anova_lm(small.to_ols().fit(), fit).F[1], expected)
    assert_allclose(large.fit().wald_test_terms().table.statistic["g"], expected)


def test_the_groups_of_the_rows_kept_serve_for_clustered_errors(mixed):
    table = mixed.assign(school=mixed.index // 4, u=mixed.u.mask(mixed.index < 3))
    model = RidgePrK.from_formula("y ~ u + v", table, groups="school")
    ols = model.to_ols()
    assert ols.groups.equals(table.school[3:])
    fit = ols.fit(cov_type="cluster", cov_kwds={"groups": ols.groups})
    assert_allclose(fit.tvalues, model.fit(k=1, cov_type="cluster").tvalues)


def test_ridge_results_take_statsmodels_names_for_predictions(mixed):
    ours = RidgePrK.from_formula(f"y ~ {TERMS}", mixed).fit(k=0)
    theirs = smf.ols(f"y ~ {TERMS}", mixed).fit()
    assert_allclose(ours.predict(exog=NEW), theirs.predict(exog=NEW))
    for name in ("predicted", "se"):
        found, expected = (getattr(fit.get_prediction(exog=NEW), name) for fit in (ours, theirs))
        assert_allclose(found, expected)
