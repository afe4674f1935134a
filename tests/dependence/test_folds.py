"""Folds that the user gives are the fit's splits, so they set its headline error."""

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection
from sklearn.base import clone

from ridgeformula import KFold, RidgeError, RidgePrK, load
from ridgeformula.sklearn import RidgePrKRegressor
from tests.algebra import peak_bytes, refit_error, without_each
from tests.dependence.tables import fingerprints, formula, predictors, schools

KS = [0.5, 5, 50]
SPLITTERS = {
    "k-fold": model_selection.KFold(4),
    "shuffled": model_selection.KFold(5, shuffle=True, random_state=0),
    "forward": model_selection.TimeSeriesSplit(4, gap=3),
    "overlapping tests": model_selection.ShuffleSplit(6, test_size=0.3, random_state=0),
}


def model_of(table, **options):
    return RidgePrK.from_formula(formula(table), table, **options)


def assert_uses(results, table, splits, w=None):
    """The curve, the choice and the headline error are those of refits on the splits."""
    expected = [refit_error(predictors(table), table.y, k, splits, w) for k in KS]
    assert_allclose(results.selection.curve, expected, rtol=1e-8)
    assert results.k == KS[np.argmin(expected)]
    if w is None:
        assert_allclose(results.msep * table.y.var(), min(expected), rtol=1e-8)
    assert_allclose(results.rmsep**2, min(expected), rtol=1e-8)


@pytest.mark.parametrize("size", [6, 120])
@pytest.mark.parametrize("given_as", ["name", "series", "array"])
def test_labels_give_a_fold_each(given_as, size):
    table = schools(size=size)
    folds = {"name": "school", "series": table.school[::-1], "array": table.school.to_numpy()}
    results = model_of(table).fit(KFold(folds=folds[given_as], ks=KS))
    assert_uses(results, table, without_each(table.school))


def test_weights_count_in_the_fit_and_in_the_error():
    table = schools()
    results = model_of(table, weights="w").fit(KFold(folds=table.school, ks=KS))
    assert_uses(results, table, without_each(table.school), table.w)


def test_a_column_of_folds_follows_the_rows_that_are_kept():
    table = schools()
    table.loc[[2, 30], "x2"] = np.nan
    results, kept = model_of(table).fit(KFold(folds="school", ks=KS)), table.dropna()
    assert_uses(results, kept, without_each(kept.school))


@pytest.mark.parametrize("size", [6, 120])
@pytest.mark.parametrize("splitter", SPLITTERS.values(), ids=SPLITTERS)
def test_a_splitter_and_its_pairs_of_positions_equal_refits(splitter, size):
    table = schools(size=size)
    model, splits = model_of(table), list(splitter.split(table))
    for folds in (splitter, splits, splitter.split(table)):
        assert_uses(model.fit(KFold(folds=folds, ks=KS)), table, splits)


def test_a_splitter_is_given_the_groups_of_the_model():
    table, splitter = schools(), model_selection.LeavePGroupsOut(2)
    results = model_of(table, groups="school").fit(KFold(folds=splitter, ks=KS))
    assert_uses(results, table, list(splitter.split(table, groups=table.school)))


def test_given_folds_take_the_place_of_the_splits_of_the_model():
    table, splitter = schools(), SPLITTERS["k-fold"]
    results = model_of(table, groups="school").fit(KFold(folds=splitter, ks=KS))
    assert_uses(results, table, list(splitter.split(table)))


def test_without_a_grid_the_headline_error_is_that_of_the_chosen_k():
    table = schools(20, p=8)
    results, splits = model_of(table).fit(KFold(folds="school")), without_each(table.school)
    errors = [refit_error(predictors(table), table.y, results.k * c, splits) for c in (1, 0.9, 1.1)]
    assert_allclose(results.msep * table.y.var(), errors[0], rtol=1e-8)
    assert np.argmin(errors) == 0


def test_grouped_folds_do_not_report_the_error_of_leaking_rows(tmp_path):
    results = model_of(fingerprints()).fit(KFold(folds="school", ks=[1.0]))
    results.save(tmp_path / "fit.ridge")
    assert results.msep > 0.7
    assert load(tmp_path / "fit.ridge").msep == pytest.approx(results.msep)


def test_memory_does_not_grow_with_the_square_of_the_folds():
    table = schools(3000, 2, p=5)
    model = model_of(table)
    assert peak_bytes(lambda: model.fit(KFold(folds=table.school)).msep) < 8 * 3000**2 / 2


@pytest.mark.parametrize("n_folds", [5, 10])
def test_a_number_of_folds_together_with_folds_is_an_error(n_folds):
    with pytest.raises(RidgeError, match="n_folds"):
        KFold(n_folds=n_folds, folds="school")


BAD_FOLDS = {
    "unknown column": "shcool",
    "too few labels": [0, 1, 0],
    "no pairs": [],
    "position past the end": [(np.arange(40), np.arange(40, 4000))],
    "a row on both sides": [(np.arange(40), np.arange(35, 50))],
    "nothing to train on": [(np.arange(0), np.arange(20))],
}


@pytest.mark.parametrize("folds", BAD_FOLDS.values(), ids=BAD_FOLDS)
def test_folds_that_do_not_fit_the_table_are_refused(folds):
    with pytest.raises(RidgeError):
        model_of(schools()).fit(KFold(folds=folds))


def test_dask_says_that_it_cannot_take_positions():
    table = schools()
    with dask.config.set(scheduler="synchronous"):
        model = RidgePrK.from_formula(formula(table), dd.from_pandas(table, npartitions=2))
        with pytest.raises(RidgeError, match="Dask"):
            model.fit(KFold(folds=list(SPLITTERS["k-fold"].split(table))))


def assert_least_error(regressor, table, splits):
    x, k = predictors(table), regressor.k_
    errors = [refit_error(x, table.y, k * c, splits) for c in (1, 0.9, 1.1)]
    assert np.argmin(errors) == 0
    assert_allclose(regressor.results_.msep * table.y.var(), errors[0], rtol=1e-8)


def test_the_adapter_chooses_k_on_the_splits_of_cv():
    table, splitter = schools(20, p=8), SPLITTERS["forward"]
    regressor = clone(RidgePrKRegressor("kfold", cv=splitter)).fit(predictors(table), table.y)
    assert_least_error(regressor, table, list(splitter.split(table)))


def test_the_adapter_hands_groups_to_its_splitter():
    table, splitter = schools(20, p=8), model_selection.LeaveOneGroupOut()
    regressor = RidgePrKRegressor("kfold", cv=splitter)
    regressor.fit(predictors(table), table.y, groups=table.school)
    assert_least_error(regressor, table, without_each(table.school))


def test_the_adapter_with_groups_alone_is_the_grouped_model():
    table = schools(20, p=8)
    regressor = RidgePrKRegressor().fit(predictors(table), table.y, groups=table.school)
    assert_allclose(regressor.coef_, model_of(table, groups="school").fit().params[1:], rtol=1e-5)
