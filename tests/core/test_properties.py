import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ridgeformula import RidgePrK
from tests.helpers import arrays, fit, mixed_table

seeds = st.integers(0, 10**6)
problems = st.builds(arrays, st.integers(12, 40), st.integers(2, 45), seeds)
methods = st.sampled_from(["prk", "gcv", "loocv", "kfold", "reml"])
penalties = st.floats(1e-3, 1e4)


@given(problems, methods, st.booleans(), seeds)
def test_units_and_column_order_do_not_change_predictions(problem, method, individual, seed):
    x, y, _ = problem
    rng = np.random.default_rng(seed)
    changed = (x * 10.0 ** rng.uniform(-12, 12, x.shape[1]))[:, rng.permutation(x.shape[1])]
    before = RidgePrK(y, x).fit(method, individual=individual)
    after = RidgePrK(1000 * y, changed).fit(method, individual=individual)
    assert_allclose(after.fittedvalues / 1000, before.fittedvalues, atol=1e-6)


@given(problems, penalties, seeds)
def test_integer_weights_are_repeated_rows(problem, k, seed):
    x, y, _ = problem
    counts = np.random.default_rng(seed).integers(1, 4, len(y))
    repeated = RidgePrK(y.repeat(counts), x.repeat(counts, axis=0)).fit(k=k)
    assert_allclose(RidgePrK(y, x, weights=counts).fit(k=k).params, repeated.params, rtol=1e-6)


@given(problems, methods, st.floats(-8, 8))
def test_rescaling_the_weights_changes_only_k(problem, method, power):
    x, y, w = problem
    before, after = (RidgePrK(y, x, weights=c * w).fit(method) for c in (1, 10**power))
    assert_allclose(after.edf, before.edf, rtol=1e-6)
    assert_allclose(after.msep, before.msep, rtol=1e-6)
    assert_allclose(
        after.get_prediction(x).summary_frame().astype(float),
        before.get_prediction(x).summary_frame().astype(float),
        atol=1e-5,
    )


@given(problems, penalties, st.floats(1.01, 100))
def test_edf_falls_as_k_grows(problem, k, factor):
    model = RidgePrK(problem[1], problem[0])
    assert model.fit(k=k * factor).edf < model.fit(k=k).edf


@given(seeds, st.sampled_from("pqrs"), st.sampled_from(["a", "zz"]), methods, st.booleans())
def test_renaming_a_level_changes_nothing(seed, level, name, method, individual):
    table = mixed_table(30, seed).iloc[3:]
    before, after = (
        RidgePrK.from_formula("y ~ g + h + u", data, weights="w").fit(method, individual=individual)
        for data in (table, table.assign(g=table.g.replace(level, name)))
    )
    assert_allclose(
        after.get_prediction().summary_frame().astype(float),
        before.get_prediction().summary_frame().astype(float),
        atol=1e-6,
    )


@pytest.mark.parametrize(
    "coding", ["0 + g", "C(g, Sum)", "C(g, Helmert)", "0 + C(g, Diff)", "0 + C(g, Poly)"]
)
def test_a_factors_coding_changes_no_prediction(mixed, coding):
    expected = fit("y ~ g + u", mixed, k=20).get_prediction().summary_frame().astype(float)
    results = fit(f"y ~ {coding} + u", mixed, k=20)
    assert_allclose(results.get_prediction().summary_frame().astype(float), expected)
    assert_allclose(results.model.exog @ results.params, expected["mean"])


@pytest.mark.parametrize("standardize", ["columns", False])
def test_a_fully_coded_factor_is_an_intercept_under_any_scaling(mixed, standardize):
    a, b = (fit(f"y ~ {one} + g + u", mixed, k=20, standardize=standardize) for one in (0, 1))
    assert_allclose(a.fittedvalues, b.fittedvalues)


@pytest.mark.parametrize(
    ("factor", "x_shift", "y_shift"), [(1e-12, 0, 0), (1e12, 0, 0), (1, 1e9, 0), (1, 0, 1e9)]
)
def test_huge_units_and_offsets_change_neither_k_nor_predictions(
    pollution, factor, x_shift, y_shift
):
    x, y = pollution.drop(columns="mort"), pollution.mort
    before, after = RidgePrK(y, x).fit(), RidgePrK(y + y_shift, x * factor + x_shift).fit()
    assert_allclose(after.k, before.k, rtol=1e-5)
    assert_allclose(after.fittedvalues - y_shift, before.fittedvalues, rtol=1e-7)
