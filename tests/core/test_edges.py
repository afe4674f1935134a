"""Designs at the edge of what the data determine."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.random import default_rng
from numpy.testing import assert_allclose
from sklearn.model_selection import LeaveOneOut

from ridgeformula import KFold, RidgeError, RidgePrK, SingularFitWarning, compare
from tests.helpers import Case, fit


@pytest.mark.filterwarnings("ignore::ridgeformula.ConstantColumnWarning")
@pytest.mark.parametrize("terms", ["C(a) / C(b)", "C(a) * C(b)", "C(a):C(b)"])
def test_empty_cells_add_no_dimension(terms):
    rng = default_rng(0)
    a = rng.integers(6, size=100)
    data = pd.DataFrame({"a": a, "b": 2 * a + rng.integers(2, size=100)})
    data["y"] = a + rng.normal(size=100)
    with pytest.warns(SingularFitWarning):
        results = fit(f"y ~ {terms}", data, k=0)
    assert results.df_resid == 88
    assert_allclose(results.fittedvalues, data.groupby("b").y.transform("mean"))


@pytest.mark.parametrize("count", [1, 8])
def test_near_copies_among_many_wide_rows_do_not_pass_for_a_noiseless_fit(count):
    rng = default_rng(0)
    x = rng.normal(size=(800, 600))
    y = x.sum(axis=1) / 600**0.5 + rng.normal(size=800)
    results = RidgePrK(np.r_[y[:300], y[:count]], np.r_[x[:300], x[:count].round(4)]).fit()
    error = np.mean((y[300:] - results.predict(x[300:])) ** 2)
    assert error < y.var()
    assert 0.6 < results.rmsep**2 / error < 1.4


@pytest.mark.parametrize(("cells", "each", "sd"), [(30, 3, 0.3), (20, 2, 1), (20, 2, 8)])
def test_replicates_of_a_rounded_response_are_not_copies(cells, each, sd):
    data = pd.DataFrame({"g": np.arange(cells).repeat(each)})
    data["y"] = np.round(20 * data.g + sd * default_rng(1).normal(size=len(data)))
    data.loc[1, "y"] = data.y[0]
    assert_allclose(fit("y ~ C(g)", data, k=0).bse, smf.ols("y ~ C(g)", data).fit().bse)


def test_one_response_does_not_hide_the_copies_of_another():
    rng = default_rng(0)
    x, y = np.tile(rng.normal(size=(30, 100)), (3, 1)), np.tile(rng.normal(size=30), 3)
    first = RidgePrK(np.c_[y, rng.normal(size=90)], x).fit()["y1"]
    assert_allclose(first.df_resid + first.edf, 30)


@pytest.mark.parametrize("seed", range(8))
def test_reml_finds_blocks_of_very_different_sizes(seed):
    """With so many rows the slopes are known, and a block's variance is their mean square."""
    rng = default_rng(seed)
    x, slopes = rng.normal(size=(1000, 35)), np.repeat([100, 0.1], [5, 30]) * rng.normal(size=35)
    model = RidgePrK(x @ slopes + rng.normal(size=1000), x, standardize=False)
    variance = model.fit("reml", blocks={"a": model.exog_names[1:6]}).variance_components.variance
    assert_allclose(variance["a"], np.mean(slopes[:5] ** 2) * x[:, :5].var(axis=0).sum(), rtol=0.01)


def test_one_large_group_among_many_small_ones_is_left_out_exactly():
    case, groups = Case(500, 60, True), np.arange(500) // 2
    groups[:150] = 0
    choice = RidgePrK(case.y, case.x, weights=case.w, groups=groups).fit("loocv").selection
    errors = [
        case.target[groups == g]
        - case.smoother(choice.k, groups != g, groups == g) @ case.target[groups != g]
        for g in np.unique(groups)
    ]
    assert_allclose(choice.mse, np.mean(np.concatenate(errors) ** 2))


def test_a_splitter_with_too_many_folds_is_refused_before_it_runs():
    with pytest.raises(RidgeError, match="10,000"):
        Case(20_000, 2).model.fit(KFold(folds=LeaveOneOut()))


def test_compare_names_an_argument_that_changes_no_prediction(model):
    with pytest.raises(RidgeError, match="not 'cov_type'"):
        compare(model, [{"cov_type": "HC3"}])


def test_copies_give_the_block_penalties_of_weights():
    case, counts = Case(20, 60), np.resize([1, 3], 20)
    options = {"method": "reml", "blocks": {"first": [f"x{j}" for j in range(1, 31)]}}
    copied = RidgePrK(case.y.repeat(counts), case.x.repeat(counts, axis=0)).fit(**options)
    weighted = RidgePrK(case.y, case.x, weights=counts).fit(**options)
    assert_allclose(copied.penalties, weighted.penalties, rtol=1e-3)


def test_copies_are_left_out_together():
    case, counts = Case(20, 60), np.resize([1, 3, 2], 20)
    copied = RidgePrK(case.y.repeat(counts), case.x.repeat(counts, axis=0)).fit()
    weighted = RidgePrK(case.y, case.x, weights=counts).fit()
    assert_allclose([copied.k, copied.msep], [weighted.k, weighted.msep], rtol=1e-5)


@pytest.mark.filterwarnings("ignore::ridgeformula.ConstantColumnWarning")
def test_a_column_that_never_varied_has_no_error_and_marks_new_values(mixed):
    results = fit("y ~ u + new", mixed.assign(new=0.0))
    assert results.contrast("u - new, u").std_err.isna().tolist() == [True, False]
    assert results.get_prediction({"u": [5, 5], "new": [0, 1]}).outside.tolist() == [False, True]


def test_several_responses_point_to_the_members_of_each(mixed):
    with pytest.raises(AttributeError, match=r"results\['y'\].plot_trace"):
        fit("y + v ~ u", mixed).plot_trace()
