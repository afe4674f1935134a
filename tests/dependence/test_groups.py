"""With groups=, every split keeps a group together, and the aim is to predict new groups."""

import zipfile

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import KFold, RidgeError, RidgePrK, compare, load
from tests.algebra import peak_bytes, refit_error, some_points, without_each
from tests.dependence.tables import fingerprints, formula, predictors, schools


def grouped(table, **options):
    return RidgePrK.from_formula(formula(table), table, groups="school", **options)


def ungrouped(table):
    return RidgePrK.from_formula(formula(table), table)


@pytest.fixture
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


CASES = {
    "plain": (schools(), {}),
    "weighted": (schools(), {"weights": "w"}),
    "unpenalised": (schools(), {"weights": "w", "unpenalized": "x1"}),
    "wide": (schools(8, 4, p=50), {}),
    "large groups": (schools(10, 150), {"weights": "w"}),
    "many groups": (schools(300, 4, p=3), {}),
}


@pytest.mark.parametrize(("table", "options"), CASES.values(), ids=CASES)
def test_leave_one_out_equals_refits_without_each_group(table, options):
    curve = some_points(grouped(table, **options).fit("loocv").selection.curve)
    x, w = predictors(table), table.w if "weights" in options else None
    ratios = 1.0 * (x.columns != options.get("unpenalized"))
    splits = without_each(table.school)
    expected = [refit_error(x, table.y, k, splits, w, ratios) for k in curve.index]
    assert_allclose(curve, expected, rtol=1e-6)


def test_leave_one_out_chooses_the_k_whose_refits_predict_best():
    table = schools(20, p=8)
    k, splits = grouped(table).fit("loocv").k, without_each(table.school)
    errors = [refit_error(predictors(table), table.y, k * c, splits) for c in (1, 0.1, 0.9, 1.1, 9)]
    assert np.argmin(errors) == 0


def test_groups_of_one_row_give_the_usual_leave_one_out():
    table = schools(20, p=8).assign(school=lambda t: np.arange(len(t)))
    assert_allclose(grouped(table).fit("loocv").k, ungrouped(table).fit("loocv").k, rtol=1e-4)


def test_as_many_folds_as_groups_leave_one_group_out():
    table, ks = schools(), [0.5, 5, 50]
    curve = grouped(table).fit(KFold(n_folds=12, ks=ks)).selection.curve
    splits = without_each(table.school)
    assert_allclose(curve, [refit_error(predictors(table), table.y, k, splits) for k in ks])


@pytest.mark.parametrize("method", ["prk", "loocv", "kfold", "gcv", "reml"])
def test_columns_that_only_identify_groups_get_no_credit(method):
    table = fingerprints()
    assert ungrouped(table).fit(method).msep < 0.1
    assert grouped(table).fit(method).msep > 0.7


@pytest.mark.parametrize("method", ["prk", "loocv", "kfold"])
def test_columns_that_only_identify_groups_are_shrunk_away(method):
    table = fingerprints()
    assert grouped(table).fit(method).edf < ungrouped(table).fit(method).edf / 2


def test_the_k_i_follow_the_groups():
    table = fingerprints()
    ours, by_row = (model(table).fit().k_distribution for model in (grouped, ungrouped))
    assert ours.index.equals(by_row.index)
    assert ours.median() > 10 * by_row.median()


@pytest.mark.parametrize("method", ["gcv", "reml", "hkb", "lw"])
def test_criteria_without_splits_keep_their_k(method):
    table = schools(20, p=8)
    assert_allclose(grouped(table).fit(method).k, ungrouped(table).fit(method).k, rtol=1e-6)


def test_compare_holds_out_whole_groups():
    methods, table = {"light": {"k": 1}, "mean": {"k": np.inf}}, fingerprints()
    honest, leaky = (compare(m(table), methods, n_draws=10).losses for m in (grouped, ungrouped))
    assert leaky.mean().idxmin() == "light"
    assert honest.mean().idxmin() == "mean"


def test_the_reported_error_and_intervals_hold_for_new_groups():
    reported, true, covered = [], [], []
    for seed in range(30):
        table = schools(170, 6, p=10, seed=seed)
        train, new = table[table.school < "school0020"], table[table.school >= "school0020"]
        results = grouped(train).fit()
        frame = results.get_prediction(new).summary_frame()
        reported.append(results.rmsep**2)
        true.append(np.mean((new.y - frame["mean"]) ** 2))
        covered.append(new.y.between(frame.obs_ci_lower, frame.obs_ci_upper).mean())
    assert 0.9 < (np.mean(reported) / np.mean(true)) ** 0.5 < 1.1
    assert 0.93 <= np.mean(covered) < 0.99


@pytest.mark.parametrize("size", [6, 120])
@pytest.mark.parametrize("method", ["prk", "loocv", "kfold"])
def test_shuffling_the_rows_changes_nothing(method, size):
    table = schools(14, size, p=6)
    before, after = (
        grouped(rows, weights="w").fit(method)
        for rows in (table, table.sample(frac=1, random_state=1))
    )
    for member in ("k", "msep", "params", "tvalues"):
        assert_allclose(getattr(after, member), getattr(before, member), rtol=1e-5, err_msg=member)


def test_shuffling_the_rows_leaves_the_k_i():
    table = schools(p=6)
    before, after = (grouped(rows).fit() for rows in (table, table.sample(frac=1, random_state=1)))
    assert_allclose(after.k_distribution, before.k_distribution, rtol=1e-4)


def test_groups_may_be_a_name_an_array_or_a_series_in_another_order():
    table = schools()
    expected = grouped(table).fit()
    for model in (
        RidgePrK.from_formula(formula(table), table, groups=table.school.to_numpy()),
        RidgePrK.from_formula(formula(table), table, groups=table.school[::-1]),
        RidgePrK(table.y.to_numpy(), predictors(table).to_numpy(), groups=list(table.school)),
    ):
        results = model.fit()
        assert_allclose([results.k, results.msep], [expected.k, expected.msep], rtol=1e-6)
        assert_allclose(results.tvalues, expected.tvalues)


def test_the_dot_leaves_out_the_groups():
    model = RidgePrK.from_formula("y ~ .", schools(p=2), groups="school", weights="w")
    assert model.exog_names == ["Intercept", "x1", "x2"]


def test_new_rows_need_no_group():
    table = schools()
    results = grouped(table).fit()
    assert_allclose(results.predict(predictors(table)), results.fittedvalues)


def test_to_ols_hands_on_the_groups_of_the_rows_that_it_kept():
    table = schools()
    table.loc[[0, 7], "x1"], table.loc[3, "w"] = np.nan, 0
    assert list(grouped(table, weights="w").to_ols().groups) == list(table.school.drop([0, 3, 7]))


def test_the_summary_names_the_splits_and_the_covariance():
    text = str(grouped(schools()).fit().summary()).lower()
    assert "group" in text
    assert "jackknife" in text


@pytest.mark.parametrize("method", ["prk", "loocv"])
def test_a_saved_fit_keeps_its_errors_and_tests_but_no_label(method, tmp_path):
    table = schools()
    results = grouped(table).fit(method)
    results.save(tmp_path / "fit.ridge")
    loaded = load(tmp_path / "fit.ridge")
    assert str(loaded.summary()) == str(results.summary())
    for member in ("msep", "pvalues", "k_distribution"):
        assert_allclose(getattr(loaded, member), getattr(results, member))
    assert_allclose(
        loaded.f_test("x1 = x2, x3 = 0").pvalue, results.f_test("x1 = x2, x3 = 0").pvalue
    )
    assert_allclose(
        *(r.get_prediction(table).summary_frame().astype(float) for r in (loaded, results))
    )
    with zipfile.ZipFile(tmp_path / "fit.ridge") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any("school00".encode(codec) in content for codec in ("utf-8", "utf-32-le"))


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize("size", [6, 120])
@pytest.mark.parametrize("method", ["prk", "loocv"])
def test_dask_gives_the_same_fit_when_groups_span_partitions(method, size):
    table = schools(12, size, p=6)
    ours, expected = (
        RidgePrK.from_formula(formula(table), rows, groups="school", weights="w").fit(method)
        for rows in (dd.from_pandas(table, npartitions=3), table)
    )
    assert_allclose(ours.tvalues, expected.tvalues, rtol=1e-8)
    # PrK's random signs may fall otherwise. Leaving out groups draws nothing.
    assert_allclose(ours.msep, expected.msep, rtol=0.1)
    gap = table.y.std() * (1e-5 if method == "loocv" else 0.1)
    assert_allclose(ours.predict(table), expected.predict(table), atol=gap)


@pytest.mark.usefixtures("one_thread")
def test_dask_refuses_labels_that_are_not_of_the_frame():
    table = schools()
    frame = dd.from_pandas(table, npartitions=3)
    with pytest.raises(RidgeError, match="groups"):
        RidgePrK.from_formula(formula(table), frame, groups=table.school.to_numpy()).fit()


def test_memory_does_not_grow_with_the_square_of_the_groups():
    table = schools(4000, 2, p=10)
    assert peak_bytes(lambda: grouped(table).fit().summary()) < 8 * 4000**2 / 2


def test_one_group_is_too_few():
    with pytest.raises(RidgeError, match="group"):
        grouped(schools().assign(school="only")).fit()


def test_more_folds_than_groups_are_refused():
    with pytest.raises(RidgeError, match="groups"):
        grouped(schools(5)).fit(KFold(n_folds=8))


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA])
def test_a_missing_label_is_an_error_that_names_the_column(blank):
    table = schools().astype({"school": object})
    table.loc[4, "school"] = blank
    with pytest.raises(RidgeError, match="school"):
        grouped(table).fit()


@pytest.mark.parametrize(("groups", "named"), [("shcool", "shcool"), ([1, 2, 3], "groups")])
def test_groups_that_do_not_fit_the_table_are_refused(groups, named):
    table = schools()
    with pytest.raises(RidgeError, match=named):
        RidgePrK.from_formula(formula(table), table, groups=groups)
