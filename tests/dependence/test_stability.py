"""With groups or time, k and msep follow the rows alone, never contradict them, and never jump."""

from itertools import product

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgePrK
from tests.algebra import peak_bytes, refit_error, without_each
from tests.dependence.tables import formula, predictors, schools, series
from tests.dependence.test_bootstrap import Dependent, bootstrap


def grouped(table, **options):
    return RidgePrK.from_formula(formula(table), table, groups="school", **options)


def figures(results):
    return np.array([results.k, results.msep])


@pytest.mark.parametrize(("n_groups", "p"), [(12, 6), (25, 6), (48, 6), (40, 300), (400, 6)])
def test_neither_seed_nor_names_nor_row_order_nor_the_ninth_digit_matter(n_groups, p):
    table, rng = schools(n_groups, p=p), np.random.default_rng(0)
    names = dict(zip(table.school.unique(), rng.permutation(n_groups), strict=True))
    other = table.assign(
        school=table.school.map(names), y=table.y * (1 + 1e-9 * rng.normal(size=len(table)))
    ).sample(frac=1, random_state=0)
    before, after = grouped(table, weights="w").fit(rng=1), grouped(other, weights="w").fit(rng=2)
    assert_allclose(figures(after), figures(before), rtol=1e-5)


def test_no_group_is_the_one_that_changes_the_rule():
    counts, logs = np.arange(16, 36), []
    for seed in range(20):
        table = schools(36, p=6, seed=seed)
        fits = (grouped(table[table.school < f"school{count:04}"]).fit() for count in counts)
        logs.append(np.log(list(map(figures, fits))))
    steps = np.abs(np.diff(logs, axis=1)).mean(axis=0)
    at_ends = np.isin(counts[1:], [21, 30])  # the steps into the blend, and out of it
    assert (steps[at_ends] <= steps[~at_ends].max(axis=0)).all()


def test_the_closed_form_is_the_rss_over_all_signs_at_the_mean_leverage():
    case = Dependent(schools(32, 4), True, 1)
    found, ks = bootstrap(case.model.fit()), np.array([0.1, 5, 300])
    errors = case.residuals(float(found.pilot.k))
    by_group = (case.unit[:, None] == np.arange(32)) * errors[:, None]
    by_group *= np.sqrt(found.pilot.variance / np.mean(errors**2))
    # The signs are independent, so the squares of the fit's part and of each group's add up.
    parts, expected = np.column_stack([case.target - errors, by_group]), []
    for hat in map(case.smoother, ks):
        leverage = np.sum(by_group * (hat @ by_group)) / np.sum(by_group**2)
        expected.append(np.sum((parts - hat @ parts) ** 2) / case.n / (1 - leverage) ** 2)
    assert_allclose(found.msep(ks) * case.y_variance, expected, rtol=1e-6)


@pytest.mark.parametrize(("n_groups", "size", "p"), [(40, 6, 4), (100, 6, 4), (35, 4, 200)])
def test_with_many_groups_the_msep_is_the_error_of_refits(n_groups, size, p):
    table = schools(n_groups, size, p)
    results = grouped(table).fit()
    expected = refit_error(predictors(table), table.y, results.k, without_each(table.school))
    assert_allclose(results.rmsep**2, expected, rtol=0.005)
    assert results.k_distribution.min() <= results.k <= results.k_distribution.max()


@pytest.mark.parametrize(("method", "size"), list(product(["prk", "loocv"], [2, 20])))
def test_dask_gives_the_same_figures_for_many_groups(method, size):
    table = schools(60, size)
    frame = dd.from_pandas(table, npartitions=3)
    with dask.config.set(scheduler="synchronous"):
        model = RidgePrK.from_formula(formula(table), frame, groups="school", weights="w")
        found = figures(model.fit(method))
    assert_allclose(found, figures(grouped(table, weights="w").fit(method)), rtol=1e-5)


def test_leaving_out_many_groups_takes_memory_in_proportion_to_the_table():
    table = schools(10_000, 10, p=5)
    model = grouped(table)
    assert peak_bytes(lambda: model.fit("loocv").msep) < 10 * 8 * table.size


@pytest.mark.parametrize("seed", range(5))
def test_noise_that_calms_down_is_not_forecast(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=200) * np.geomspace(3, 0.3, 200)
    assert RidgePrK(y, rng.normal(size=(200, 5)), time=np.arange(200)).fit().rsquared_pred < 0.05


def test_dask_has_the_same_yardstick():
    table = series(40, 3)
    with dask.config.set(scheduler="synchronous"):
        found, expected = (
            RidgePrK.from_formula(formula(table), rows, time="t", weights="w").fit().msep
            for rows in (dd.from_pandas(table, npartitions=3), table)
        )
    assert_allclose(found, expected, rtol=1e-6)


def difference(rng, count, size):
    """y follows the difference of two similar columns, beside idle ones."""
    unit = np.arange(count * size) // size
    x = rng.normal(size=(len(unit), 20)) + 0.5 * rng.normal(size=(count, 20))[unit]
    gap = rng.normal(size=len(unit))
    x[:, 1] = x[:, 0] + 0.05 * gap
    return x, gap + 0.8 * rng.normal(size=len(unit)) + 0.4 * rng.normal(size=count)[unit], unit


@pytest.mark.parametrize(
    ("kind", "count", "size"),
    [("groups", 4, 40), ("groups", 12, 10), ("groups", 60, 3), ("time", 120, 1), ("time", 20, 10)],
)
def test_a_difference_of_columns_is_predicted_as_well_as_by_cross_validation(kind, count, size):
    excess = []
    for rng in map(np.random.default_rng, range(100, 110)):
        (x, y, unit), (new_x, new_y, _) = difference(rng, count, size), difference(rng, 200, 4)
        fits = map(RidgePrK(y, x, **{kind: unit}).fit, ["prk", "loocv"])
        ours, theirs = (np.mean((new_y - fit.predict(new_x)) ** 2) for fit in fits)
        excess.append(np.log(ours / theirs))
    assert np.mean(excess) < 0.1
