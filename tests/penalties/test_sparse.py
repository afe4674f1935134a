"""Sparse columns give the fit of dense ones, without the array of rows times columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge

from ridgeformula import RidgeError, RidgePrK, load
from ridgeformula.sklearn import RidgePrKRegressor
from tests.algebra import peak_bytes, predictions, ridge, variances


def problem(n, p, density=0.1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(1, size=(n, p)) * (rng.random((n, p)) < density)
    x[rng.permutation(np.resize(np.arange(n), 3 * p)), np.repeat(np.arange(p), 3)] += rng.random(
        3 * p
    )
    y = 3 + x @ rng.normal(size=p) + 2 * rng.normal(size=n)
    return x, y, rng.uniform(0.5, 3, n)


def assert_same_fit(ours, expected, rtol=1e-8):
    for member in ("params", "bse", "fittedvalues", "edf", "scale"):
        value = np.asarray(getattr(expected, member))
        atol = rtol * np.median(np.abs(value))
        assert_allclose(getattr(ours, member), value, rtol, atol, err_msg=member)


@pytest.mark.parametrize("shape", [(80, 12), (40, 90), (3000, 40)])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_sparse_matrix_equals_the_algebra(shape, weighted):
    x, y, w = problem(*shape)
    w = w if weighted else None
    model = RidgePrK(y, sparse.csr_array(x), weights=w, unpenalized="x1", standardize="columns")
    expected = ridge(x, y, 5 * variances(x, w) * (np.arange(shape[1]) > 0), w)
    assert_allclose(model.fit(k=5).params, expected, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize(
    "kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix]
)
def test_every_sparse_format_fits_and_predicts(kind):
    x, y, _ = problem(1200, 15)
    ours, expected = RidgePrK(y, kind(x)).fit(k=5), RidgePrK(y, x).fit(k=5)
    assert_same_fit(ours, expected)
    assert_allclose(ours.predict(kind(x[:9])), expected.predict(x[:9]))
    assert_allclose(ours.get_prediction(kind(x[:9])).se_obs, expected.get_prediction(x[:9]).se_obs)


@pytest.mark.parametrize("shape", [(80, 12), (3000, 40)])
@pytest.mark.parametrize("method", ["prk", "gcv", "reml", "loocv"])
def test_each_method_chooses_the_k_of_the_dense_matrix(method, shape):
    x, y, w = problem(*shape)
    ours, expected = (RidgePrK(y, m, weights=w).fit(method) for m in (sparse.csr_array(x), x))
    assert_allclose([ours.k, ours.msep], [expected.k, expected.msep], rtol=1e-5)
    assert_allclose(ours.tvalues, expected.tvalues, rtol=1e-8)


@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"intercept": False}])
def test_rare_indicators_are_scaled_as_in_the_dense_matrix(options):
    x, y, _ = problem(2000, 20, density=0.02)
    x = np.sign(x)
    ours, expected = (RidgePrK(y, m, **options).fit(k=30) for m in (sparse.csr_array(x), x))
    assert_same_fit(ours, expected)


@pytest.mark.parametrize("k", [0, 1e-3, 5])
def test_columns_far_from_zero_or_nearly_collinear_lose_no_digits(k):
    x, y, _ = problem(3000, 30)
    rng = np.random.default_rng(1)
    x[:, 0] = 1e7 + rng.normal(size=3000)
    x[:, 1] = rng.normal(size=3000)
    x[:, 2] = x[:, 1] + 1e-5 * rng.normal(size=3000)
    results = RidgePrK(y, sparse.csr_array(x), standardize="columns").fit(k=k)
    expected = ridge(x, y, k * variances(x))
    assert_allclose(results.params[1:], expected[1:], rtol=1e-7, atol=1e-8)
    assert_allclose(results.fittedvalues, predictions(expected, x), atol=1e-7)


def test_repeated_entries_are_summed_and_the_callers_matrix_is_left_alone():
    x, y, _ = problem(200, 8)
    half = sparse.coo_array(x / 2)
    twice = sparse.coo_array((np.tile(half.data, 2), np.tile(half.coords, 2)), x.shape)
    assert_same_fit(RidgePrK(y, twice).fit(k=5), RidgePrK(y, x).fit(k=5))
    assert twice.nnz == 2 * half.nnz


def test_a_row_with_a_missing_value_is_dropped():
    x, y, _ = problem(200, 8)
    x[3, 2], y[10] = np.nan, np.nan
    results = RidgePrK(y, sparse.csr_array(x)).fit(k=5)
    expected = RidgePrK(np.delete(y, [3, 10]), np.delete(x, [3, 10], axis=0)).fit(k=5)
    assert_allclose(results.params, expected.params)


def test_sparse_pandas_columns_go_with_dense_ones_factors_and_an_offset():
    x, y, w = problem(1500, 10)
    dense = pd.DataFrame(x).add_prefix("s")
    others = {"y": y, "u": 1e6 + w, "g": np.resize(list("abc"), 1500)}
    formula = "y ~ . + offset(log(u))"
    ours, expected = (
        RidgePrK.from_formula(formula, columns.assign(**others)).fit(k=5)
        for columns in (dense.astype(pd.SparseDtype(float, 0.0)), dense)
    )
    assert_same_fit(ours, expected)


def test_a_sparse_column_whose_fill_value_is_not_zero_keeps_its_values():
    x, y, _ = problem(200, 4)
    dense = pd.DataFrame(x + 1).add_prefix("s")
    ours = RidgePrK(y, dense.astype(pd.SparseDtype(float, 1.0))).fit(k=5)
    assert_same_fit(ours, RidgePrK(y, dense).fit(k=5))


def test_groups_and_blocks_give_the_fit_of_the_dense_matrix():
    x, y, _ = problem(1500, 12)
    ours, expected = (
        RidgePrK(y, m, groups=np.arange(1500) % 15).fit("reml", blocks={"a": ["x1", "x2", "x3"]})
        for m in (sparse.csr_array(x), x)
    )
    assert_same_fit(ours, expected, rtol=1e-5)
    assert_allclose(ours.tvalues, expected.tvalues, rtol=1e-8)


def test_the_adapter_on_a_sparse_matrix_is_the_ridge_of_scikit_learn():
    x, y, w = problem(1500, 20)
    ours = RidgePrKRegressor(k=5, standardize=False).fit(sparse.csr_matrix(x), y, w)
    expected = Ridge(alpha=5).fit(x, y, w)
    assert_allclose(ours.coef_, expected.coef_, rtol=1e-8)
    assert_allclose(ours.predict(sparse.csr_matrix(x)), expected.predict(x), atol=1e-8)


def test_a_saved_fit_predicts_sparse_rows(tmp_path):
    x, y, _ = problem(200, 8)
    results = RidgePrK(y, sparse.csr_array(x)).fit()
    results.save(tmp_path / "fit.ridge")
    ours = load(tmp_path / "fit.ridge").predict(sparse.csr_array(x))
    assert_allclose(ours, predictions(results.params.to_numpy(), x))


def players(n, n_levels):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.arange(n) % n_levels)
    table = pd.DataFrame({"player": pd.Categorical(codes), "u": 1e6 + rng.normal(size=n)})
    y = rng.normal(size=n_levels)[codes] + table.u - 1e6 + rng.normal(size=n)
    return table.assign(y=y), sparse.csr_array((np.ones(n), (np.arange(n), codes)))


def test_a_large_factor_equals_the_normal_equations():
    table, levels = players(12_000, 600)
    results = RidgePrK.from_formula("y ~ player + u", table).fit(k=3000)
    x = sparse.hstack([np.ones((12_000, 1)), levels, (table[["u"]] - 1e6).to_numpy()]).tocsr()
    penalties = 3000 * np.r_[0, np.full(600, 1 / 600), variances(table.u)]
    params = np.linalg.solve((x.T @ x).toarray() + np.diag(penalties), x.T @ table.y.to_numpy())
    assert_allclose(results.fittedvalues, x @ params, atol=1e-8)
    assert_allclose(results.effects("player").loc[range(600), "effect"], params[1:-1], atol=1e-8)


@pytest.mark.parametrize("given_as", ["factor", "matrix", "pandas", "adapter"])
def test_the_array_of_rows_times_columns_is_never_made(given_as):
    table, levels = players(100_000, 300)
    columns = pd.get_dummies(table.player, "p", sparse=True, dtype=float)
    calls = {
        "factor": lambda: RidgePrK.from_formula("y ~ player + u", table).fit().summary(),
        "matrix": lambda: RidgePrK(table.y, levels).fit().summary(),
        "pandas": lambda: RidgePrK(table.y, columns).fit().summary(),
        "adapter": lambda: RidgePrKRegressor().fit(levels, table.y).predict(levels),
    }
    assert peak_bytes(calls[given_as]) < 8 * 100_000 * 300 / 3


def test_many_small_factors_on_few_rows_need_no_square_of_the_columns():
    rng = np.random.default_rng(0)
    levels = rng.permuted(np.resize(["low", "mid", "top"], (1000, 30)), axis=1).T
    table = pd.DataFrame(levels).add_prefix("f").assign(y=rng.normal(size=30))
    results = RidgePrK.from_formula("y ~ .", table).fit(k=100)
    assert peak_bytes(results.summary) < 8 * 2000**2 / 2
    assert np.isfinite(results.bse).all()


def test_a_factor_may_not_have_more_than_10000_levels():
    table, _ = players(30_003, 10_001)
    with pytest.raises(RidgeError, match="10,000"):
        RidgePrK.from_formula("y ~ player", table)


def test_a_sparse_matrix_too_large_to_fit_is_refused_before_the_work_starts():
    table, levels = players(380_000, 190_000)

    def attempt():
        with pytest.raises(RidgeError, match=r"GB|TB|memory"):
            RidgePrK(table.y, levels)

    assert peak_bytes(attempt) < 200e6
