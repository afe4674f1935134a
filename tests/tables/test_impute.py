"""missing="impute": the rule against algebra, and its way through fits, tests and files."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

from ridgeformula import RidgeError, RidgePrK, RidgeWarning, compare, load
from ridgeformula.core.conditional import Axes, LeftOut, _refilled


def tables(n=160, seed=0):
    """A whole table, and the same with a tenth of its predictors' cells removed."""
    rng = np.random.default_rng(seed)
    u, v, x, noise = rng.normal(size=(4, n))
    whole = pd.DataFrame({"u": u, "v": u + v / 2, "p": np.exp(x), "g": rng.choice(list("abc"), n)})
    whole["c"], whole["flag"] = rng.integers(3, size=n), rng.random(n) < 0.5
    whole["day"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(99, size=n), "D")
    y = 2 * u + x + (whole.g == "a") + noise / 2
    others = {"y": y, "w": rng.uniform(1, 2, n), "unit": np.arange(n) % 12, "hits": (y > 0) * 1}
    return whole.assign(**others), whole.mask(rng.random(whole.shape) < 0.1).assign(**others)


WHOLE, HOLED = tables()


def model(formula, data=HOLED, **options):
    return RidgePrK.from_formula(formula, data, missing="impute", **options)


def conditional_mean(covariance, row, holes):
    known, filled = ~holes, row.copy()
    weights = np.linalg.solve(covariance[np.ix_(known, known)], row[known])
    filled[holes] = covariance[np.ix_(holes, known)] @ weights
    return filled


@pytest.mark.parametrize("shape", [(30, 6), (8, 20)])
def test_the_shortcuts_equal_their_definitions(shape):
    rng, k, (n, p) = np.random.default_rng(1), 0.7, shape
    z, new, holes = rng.normal(size=shape), rng.normal(size=shape), rng.random(shape) < 0.3
    holes[0], holes[1] = True, False
    z -= z.mean(axis=0)
    axes, covariance = Axes.of(z), z.T @ z + k * np.eye(p)
    expected = [conditional_mean(covariance, new[i], holes[i]) for i in range(n)]
    assert_allclose(axes.precision(k).fill(new, holes), expected, atol=1e-9)

    def left_out(i, holes):
        others = np.delete(z, i, axis=0)
        mean, own = others.mean(axis=0), np.cov(others.T) * (n - 2) + k * np.eye(p)
        return mean + conditional_mean(own, z[i] - mean, holes)

    expected = [left_out(i, holes[i]) for i in range(n)]
    assert_allclose(_refilled(axes.precision(k), k, n, z, holes), expected, atol=1e-4)
    cells = [[left_out(i, np.arange(p) == j)[j] for j in range(p)] for i in range(n)]
    ends = np.outer([-np.inf, np.inf], np.ones(p))
    sums = LeftOut(axes, z, holes, slice(None), ends).sums(k)
    assert_allclose(sums, ((z - cells) ** 2 * ~holes).sum(axis=0))


def test_an_exact_relation_is_recovered_within_the_training_range():
    data = WHOLE.assign(total=WHOLE.u + WHOLE.p + 3 * (WHOLE.g == "b"))
    results = model("y ~ u + p + total + g", data).fit(k=1)
    assert_allclose(results.predict(data.assign(u=np.nan)), results.fittedvalues, atol=0.01)
    far = {"p": 1.0, "total": 100.0, "g": "a"}
    at_end = results.predict(far | {"u": data.u.max()})
    assert_allclose(results.predict(far | {"u": None}), at_end, atol=0.02)


def test_the_filled_values_ignore_y_and_come_before_the_terms():
    first = model("y ~ u + v + p + log(p)")
    assert first.nobs == len(HOLED)
    assert_array_equal(first.exog, model("w ~ u + v + p + log(p)").exog)
    assert_allclose(np.log(first.exog[:, 3]), first.exog[:, 4])
    known = HOLED.u.notna()
    assert_array_equal(first.exog[known, 1], HOLED.u[known])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ u * g + bs(v, df=4) + log(p)", {"weights": "w"}),
        ("y ~ c + C(c) + flag + day + I(g == 'a')", {"groups": "unit"}),
        ("y ~ factor(g, levels=['a', 'b']) + u + u.fillna(0):v", {"time": "unit"}),
        ("hits ~ u + v + g + offset(w)", {"family": "binomial"}),
        ("cbind(hits, unit) ~ u + g", {"family": "binomial"}),
        ("y ~ g", {}),
    ],
)
def test_a_row_has_one_prediction_alone_saved_or_updated(formula, options, tmp_path):
    results = model(formula, **options).fit()
    frame, rows = results.get_prediction(HOLED).summary_frame(), results.fittedvalues.index
    assert len(rows) >= (HOLED.unit + HOLED.hits > 0).sum()
    assert_allclose(frame["mean"][rows], results.fittedvalues)
    results.save(tmp_path / "fit")
    for copy in load(tmp_path / "fit"), pickle.loads(pickle.dumps(results)):
        assert str(copy.summary()) == str(results.summary())
        pd.testing.assert_frame_equal(copy.get_prediction(HOLED).summary_frame(), frame)
    for name in "u", "g":
        at = HOLED[name].isna().argmax()
        alone = results.get_prediction(HOLED.iloc[at].to_dict()).summary_frame()
        assert_allclose(alone.iloc[0, :4].astype(float), frame.iloc[at, :4].astype(float))
    assert_allclose(results.model.update(". ~ .").exog, results.model.exog)
    assert np.isfinite(results.effects("c" if "C(c)" in formula else "g").effect).all()


def test_a_missing_label_is_a_level_or_the_mean_of_the_levels():
    assert model("y ~ g").exog_names[-1] == "g[T.(missing)]"
    assert_array_equal(model("y ~ g").exog[:, -1], HOLED.g.isna())
    results = model("y ~ g + u", WHOLE).fit()
    found = results.get_prediction({"g": ["a", "b", "c", None], "u": [1.0] * 4})
    assert_allclose(found.predicted[3], found.predicted[:3].mean())
    assert found.se[3] ** 2 > found.predicted[:3].var()
    with pytest.raises(RidgeError, match="level 'z' in row 1"):
        results.predict({"g": [None, "z"], "u": [1.0, 1.0]})


def test_a_term_that_asks_for_holes_sees_them():
    found = model("y ~ u + is.na(u) + u.fillna(9)")
    columns = dict(zip(found.exog_names, found.exog.T, strict=True))
    assert_array_equal(columns["is.na(u)[T.True]"], HOLED.u.isna())
    assert_array_equal(columns["u.fillna(9)"], HOLED.u.fillna(9))


def test_a_response_or_an_offset_is_never_filled():
    data = HOLED.assign(y=HOLED.y.mask(HOLED.index < 3))
    results = model("y ~ u + offset(v)", data).fit()
    assert results.nobs == len(data.dropna(subset=["y", "v"]))
    assert_array_equal(results.predict(data).isna(), data.v.isna())


@pytest.mark.parametrize("formula", ["y ~ u + v", "y ~ I(u) + v"])
def test_a_hole_adds_its_conditional_variance(formula):
    whole = tables(4000)[0]
    results = model(formula, whole).fit()
    found = results.get_prediction({"u": [np.nan, 0.0, np.nan], "v": [0.0, 0.0, np.nan]})
    # y has the slope 2 in u, whose variance is 1, and 1 - 1 / 1.25 given v.
    assert_allclose(found.se**2, [4 * 0.2, 0, 4], rtol=0.12, atol=0.01)
    assert found.se_obs[0] > found.se_obs[1]


def test_a_row_that_lacks_two_twins_is_as_unsure_as_their_spread():
    results = model("y ~ u + twin", WHOLE.assign(twin=WHOLE.u)).fit()
    found = results.get_prediction({"u": [np.nan], "twin": [np.nan]})
    assert_allclose(found.se, results.params.iloc[1:].sum() * WHOLE.u.std(), rtol=0.05)


def test_the_tests_are_those_of_the_complete_rows():
    results = model("y ~ g + u + v").fit()
    expected = smf.ols("y ~ g + u + v", HOLED).fit()
    assert_allclose(results.pvalues[expected.pvalues.index], expected.pvalues)
    terms = results.wald_test_terms().table.pvalue
    assert_allclose(terms["g"], sm.stats.anova_lm(expected, typ=2)["PR(>F)"]["g"])
    text = " ".join(str(results.summary()).split())
    assert f"Cells filled: {HOLED[['g', 'u', 'v']].isna().sum().sum()} in" in text
    assert f"only the {expected.nobs:.0f} complete rows" in text
    expected = smf.glm("hits ~ v + p", HOLED, family=sm.families.Binomial()).fit()
    found = model("hits ~ v + p", family="binomial").fit()
    assert_allclose(found.tvalues, expected.tvalues, rtol=1e-4)
    with pytest.warns(RidgeWarning, match="filled values as known"):
        results.model.to_ols()


def test_wide_rows_are_filled_without_a_square_matrix_and_get_no_tests(tmp_path):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 300)) + rng.normal(size=(40, 300)) / 10
    holes = rng.random(x.shape) < 0.1
    wide = RidgePrK(x[:, 0] + x[:, 1], np.where(holes, np.nan, x), missing="impute")
    seen = np.where(holes, np.nan, x)
    errors = wide.exog[:, 1:] - x.clip(np.nanmin(seen, axis=0), np.nanmax(seen, axis=0))
    assert np.std(errors[holes]) < 0.15  # the noise is 0.1, and means miss by 1.7
    assert wide.design_spec.filling.precision.loadings.shape[1] <= 40
    wide.fit().save(tmp_path / "fit")
    results = load(tmp_path / "fit")
    assert results.pvalues.isna().all()
    with pytest.raises(RidgeError, match="no row is complete"):
        results.t_test("x1 = 0")


def test_other_kinds_of_table_and_several_responses():
    plain = model("y ~ u + v + g")
    expected = plain.fit().predict(HOLED)
    sparse = HOLED.astype({"u": pd.SparseDtype(float, 0.0)})
    assert_allclose(model("y + w ~ u + v + g", sparse).fit().predict(sparse)["y"], expected, 1e-5)
    lazy = dd.from_pandas(HOLED, 2)
    assert_allclose(plain.fit().predict(lazy).compute(scheduler="synchronous"), expected)
    assert compare(plain, ["gcv"], n_draws=2).losses.notna().all(axis=None)
    with pytest.raises(RidgeError, match="Dask"):
        model("y ~ u", lazy)


def test_what_cannot_be_filled_is_refused():
    with pytest.raises(RidgeError, match="No row has a value of 'v'"):
        model("y ~ u + v", HOLED.assign(v=np.nan))
    with pytest.raises(RidgeError, match="'u' is inf in row 3"):
        model("y ~ u", HOLED.assign(u=HOLED.u.mask(HOLED.index == 3, np.inf)))


@pytest.mark.parametrize("method", ["prk", "gcv", "loocv"])
def test_columns_that_add_up_give_no_wild_prediction_once_filled(method):
    for run in (102, 167, 198):  # with no floor, the worst three of 250
        rng = np.random.default_rng([15, run])
        x = rng.normal(size=(215, 3))
        y, fourth = (
            x.sum(axis=1) + rng.normal(size=215),
            x[:, 0] + x[:, 1] if run % 2 else 2 * x[:, 0],
        )
        data = pd.DataFrame(np.c_[x, fourth], columns=list("abcd")).mask(rng.random((215, 4)) < 0.1)
        results = RidgePrK(y[:15], data[:15], missing="impute").fit(method)
        assert np.mean((y - results.predict(data)) ** 2) < 2 * y.var()
