"""cov_type= sets the covariance of the OLS tests, and nothing else."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from ridgeformula import RidgeError, RidgePrK, datasets
from tests.algebra import COMPONENTS_R, without_each
from tests.dependence.tables import formula, predictors, schools, series

plain_and_weighted = pytest.mark.parametrize("weights", [None, "w"])
few_and_many_rows = pytest.mark.parametrize("size", [6, 120])
WITH_A_FACTOR = "y ~ x1 + x2 + x3 + kind"


def with_a_factor(table):
    return table.assign(kind=np.resize(list("abcab"), len(table)))


def statsmodels_fit(table, weights, cov_type, **options):
    model = smf.wls(WITH_A_FACTOR, table, weights=table[weights] if weights else 1.0)
    return model.fit(cov_type=cov_type, cov_kwds=options or None, use_t=True)


def assert_same_tests(ours, theirs):
    assert list(ours.params.index) == list(theirs.params.index)
    assert_allclose(ours.tvalues, theirs.tvalues, rtol=1e-8)
    assert_allclose(ours.pvalues, theirs.pvalues, rtol=1e-6)
    assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1), rtol=1e-8, atol=1e-10)
    for member in ("effect", "sd", "pvalue"):
        pair = (getattr(fit.t_test("x1 - 2 * x2 = 1"), member) for fit in (ours, theirs))
        assert_allclose(*map(np.ravel, pair), rtol=1e-8)
    for member in ("fvalue", "pvalue", "df_denom"):
        pair = (getattr(fit.f_test("x1 = x2, x3 = 0"), member) for fit in (ours, theirs))
        assert_allclose(*map(np.ravel, pair), rtol=1e-7)
    terms = theirs.wald_test_terms(scalar=True).table
    for column in ("statistic", "pvalue"):
        assert_allclose(ours.wald_test_terms().table[column], terms[column].astype(float), 1e-6)


@plain_and_weighted
@few_and_many_rows
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_errors_for_independent_rows_equal_those_of_statsmodels(cov_type, size, weights):
    table = with_a_factor(schools(size=size))
    ours = RidgePrK.from_formula(WITH_A_FACTOR, table, weights=weights).fit(k=5, cov_type=cov_type)
    assert_same_tests(ours, statsmodels_fit(table, weights, cov_type))


@plain_and_weighted
@few_and_many_rows
def test_cluster_errors_equal_those_of_statsmodels(size, weights):
    table = with_a_factor(schools(size=size))
    model = RidgePrK.from_formula(WITH_A_FACTOR, table, weights=weights, groups="school")
    theirs = statsmodels_fit(table, weights, "cluster", groups=table.school.factorize()[0])
    assert_same_tests(model.fit(k=5, cov_type="cluster"), theirs)


@plain_and_weighted
@pytest.mark.parametrize(("n", "maxlags"), [(80, 0), (80, 4), (1500, 9)])
def test_hac_errors_equal_those_of_statsmodels_in_any_row_order(n, maxlags, weights):
    table = with_a_factor(series(n))
    shuffled = table.sample(frac=1, random_state=0)
    model = RidgePrK.from_formula(WITH_A_FACTOR, shuffled, weights=weights, time="t")
    theirs = statsmodels_fit(table, weights, "HAC", maxlags=maxlags, use_correction=False)
    assert_same_tests(model.fit(k=5, cov_type="HAC", maxlags=maxlags), theirs)


def test_hac_errors_with_equal_times_are_those_of_driscoll_and_kraay():
    table = with_a_factor(series(40, 4))
    ours = RidgePrK.from_formula(WITH_A_FACTOR, table, time="t").fit(cov_type="HAC", maxlags=3)
    options = {"time": table.t.to_numpy(), "maxlags": 3}
    theirs = statsmodels_fit(table, None, "hac-groupsum", **options)
    assert_allclose(ours.tvalues, theirs.tvalues, rtol=1e-8)
    assert_allclose(ours.pvalues, 2 * stats.t.sf(abs(theirs.tvalues), 39), rtol=1e-6)


@pytest.mark.parametrize("cov_type", [None, "HAC"])
@pytest.mark.parametrize("size", [1, 4])
def test_a_dummy_for_one_time_has_no_test(size, cov_type):
    model = RidgePrK.from_formula("y ~ x1 + I(t == 7)", series(40, size), time="t")
    assert model.fit(cov_type=cov_type).pvalues.isna().tolist() == [False, True, False]


def assert_tests_use(results, estimates, covariance, df):
    errors = np.sqrt(np.diag(covariance))
    assert_allclose(results.tvalues, estimates / errors, rtol=1e-8)
    assert_allclose(results.pvalues, 2 * stats.t.sf(np.abs(estimates / errors), df), rtol=1e-6)
    assert_allclose(np.diff(results.conf_int())[:, 0], 2 * stats.t.isf(0.025, df) * errors)
    statistic = estimates[-2:] @ np.linalg.solve(covariance[-2:, -2:], estimates[-2:]) / 2
    test = results.f_test(np.eye(len(estimates))[-2:])
    assert_allclose([test.fvalue, test.pvalue], [statistic, stats.f.sf(statistic, 2, df)], 1e-6)


@plain_and_weighted
@pytest.mark.parametrize(("n_groups", "size"), [(12, 6), (12, 120), (400, 3)])
def test_the_jackknife_equals_refits_without_each_group(n_groups, size, weights):
    table = schools(n_groups, size)
    root = np.sqrt(table.w.to_numpy()) if weights else np.ones(len(table))
    x = root[:, None] * np.column_stack([np.ones(len(table)), predictors(table)])
    y = root * table.y.to_numpy()
    whole = np.linalg.lstsq(x, y)[0]
    shifts = np.array(
        [np.linalg.lstsq(x[r], y[r])[0] - whole for r, _ in without_each(table.school)]
    )
    covariance = (n_groups - 1) / n_groups * shifts.T @ shifts
    model = RidgePrK.from_formula(formula(table), table, groups="school", weights=weights)
    assert_tests_use(model.fit(k=5, cov_type="jackknife"), whole, covariance, n_groups - 1)


@pytest.mark.parametrize(
    ("case", "weights"), [("plain", None), ("by_state", "region"), ("by_row", "emp")]
)
def test_the_jackknife_equals_the_clustered_hc3_of_sandwich(case, weights):
    model = RidgePrK.from_formula(
        "log(gsp) ~ log(pcap) + log(pc) + log(emp) + unemp",
        datasets.load("states"),
        groups="state",
        weights=weights,
    )
    expected = COMPONENTS_R["sandwich"][case]
    assert_tests_use(model.fit(), np.array(expected["coef"]), np.array(expected["cov"]), 47)


@pytest.mark.parametrize(
    ("options", "default"),
    [
        ({}, "nonrobust"),
        ({"groups": "unit"}, "jackknife"),
        ({"time": "t"}, "jackknife"),
        ({"groups": "unit", "time": "t"}, "jackknife"),
    ],
)
def test_the_default_covariance_follows_the_model(options, default):
    table = series(40, 8)
    model = RidgePrK.from_formula(formula(table), table, **options)
    tvalues = model.fit(k=1).tvalues
    assert_allclose(tvalues, model.fit(k=1, cov_type=default).tvalues)
    assert not np.allclose(tvalues, model.fit(k=1, cov_type="HC3").tvalues)


@pytest.mark.parametrize("cov_type", ["HC3", "cluster", "jackknife"])
def test_the_covariance_changes_only_the_tests(cov_type):
    table = schools()
    model = RidgePrK.from_formula(formula(table), table, groups="school")
    ours, plain = model.fit(cov_type=cov_type), model.fit(cov_type="nonrobust")
    for member in ("k", "msep", "params", "bse"):
        assert_allclose(getattr(ours, member), getattr(plain, member), err_msg=member)
    assert_allclose(*(fit.get_prediction(table).conf_int(obs=True) for fit in (ours, plain)))
    assert not np.allclose(ours.pvalues, plain.pvalues)
    assert cov_type.lower() in str(ours.summary()).lower()


def test_a_placebo_given_to_5_of_20_groups_is_seldom_significant():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(20), 10)
    by_default, ignoring_groups = [], []
    for run in range(1000):
        placebo = (rng.permutation(20) < 5)[group]
        x = np.column_stack([placebo, rng.normal(size=200)])
        y = x[:, 1] + rng.normal(size=20)[group] + rng.normal(size=200)
        model = RidgePrK(y, x, groups=group)
        by_default.append(model.fit(k=1).pvalues["x1"] < 0.05)
        if run < 100:
            ignoring_groups.append(model.fit(k=1, cov_type="nonrobust").pvalues["x1"] < 0.05)
    assert 0.03 <= np.mean(by_default) <= 0.07
    assert np.mean(ignoring_groups) > 0.3


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"cov_type": "cluster"}, "groups"),
        ({"cov_type": "HC9"}, "'HC3'"),
        ({"cov_type": "HC3", "maxlags": 2}, "maxlags"),
        ({"cov_type": "HAC", "maxlags": -1}, "maxlags"),
    ],
)
def test_a_covariance_that_the_model_cannot_give_is_refused(options, named):
    table = series()
    with pytest.raises(RidgeError, match=named):
        RidgePrK.from_formula(formula(table), table, time="t").fit(**options)


def test_with_more_columns_than_rows_a_robust_test_says_that_it_cannot_be_made():
    table = schools(8, 4, p=50)
    results = RidgePrK.from_formula(formula(table), table, groups="school").fit()
    assert results.pvalues.isna().all()
    with pytest.raises(RidgeError, match="OLS"):
        results.t_test("x1 = x2")
    assert results.t_test("x1 = 0").df_denom == 7  # debiased, with the jackknife by school


def test_more_restrictions_than_groups_cannot_be_tested():
    table = schools(4, 30, p=6)
    results = RidgePrK.from_formula(formula(table), table, groups="school").fit(k=1)
    with pytest.raises(RidgeError):
        results.f_test(np.eye(7)[1:])
