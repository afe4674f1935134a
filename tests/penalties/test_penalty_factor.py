"""penalty_factor={term: c} gives that term the penalty c * k, and nothing is renormalised."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ridgeformula import RidgeError, RidgePrK, datasets, load
from tests.algebra import (
    COMPONENTS_R,
    dummies,
    predictions,
    refit_error,
    ridge,
    some_points,
    variances,
    without_each,
)
from tests.helpers import arrays

FACTORS = {"x1": 0.1, "x2": 7, "x4": 0}


def ratios(p):
    return np.array([FACTORS.get(f"x{j + 1}", 1.0) for j in range(p)])


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(30, 5), (18, 30), (2000, 5)])
def test_given_factors_equal_the_algebra(shape, weighted, standardize):
    x, y, w = arrays(*shape)
    w = w if weighted else None
    model = RidgePrK(y, x, weights=w, standardize=standardize, penalty_factor=FACTORS)
    penalties = 6 * ratios(shape[1]) * (variances(x, w) if standardize else 1)
    assert_allclose(model.fit(k=6).params, ridge(x, y, penalties, w), rtol=1e-8)


def test_penalties_are_the_factors_times_k():
    x, y, _ = arrays(30, 5)
    results = RidgePrK(y, x, penalty_factor=FACTORS).fit("gcv")
    assert_allclose(results.penalties, np.r_[0, results.k * ratios(5)])


def test_the_posterior_covariance_and_edf_use_the_factors():
    x, y, _ = arrays(30, 5)
    results = RidgePrK(y, x, penalty_factor=FACTORS).fit(k=6)
    design = np.column_stack([np.ones(30), x])
    inverse = np.linalg.inv(design.T @ design + np.diag(np.r_[0, 6 * ratios(5) * variances(x)]))
    edf = np.trace(inverse @ design.T @ design)
    scale = np.sum((y - design @ inverse @ design.T @ y) ** 2) / (30 - edf)
    assert_allclose(results.edf, edf)
    assert_allclose(results.cov_params(), scale * inverse, rtol=1e-7)


def test_leave_one_out_equals_refits_with_the_factors():
    x, y, _ = arrays(30, 5)
    curve = some_points(RidgePrK(y, x, penalty_factor=FACTORS).fit("loocv").selection.curve)
    splits = without_each(np.arange(30))
    assert_allclose(curve, [refit_error(x, y, k, splits, None, ratios(5)) for k in curve.index])


def test_a_factor_applies_to_every_column_of_its_term(mixed):
    factors = {"g": 5, "poly(u, 2, raw=TRUE)": 0.2}
    model = RidgePrK.from_formula("y ~ g + poly(u, 2, raw=TRUE) + v", mixed, penalty_factor=factors)
    levels, unit = dummies(mixed.g)
    numbers = np.column_stack([mixed.u, mixed.u**2, mixed.v])
    penalties = 3 * np.r_[np.full(4, 5 * unit), variances(numbers) * [0.2, 0.2, 1]]
    x = np.column_stack([levels, numbers])
    assert_allclose(model.fit(k=3).fittedvalues, predictions(ridge(x, mixed.y, penalties), x))


def test_a_factor_of_zero_is_unpenalized(mixed):
    zero, free = (
        RidgePrK.from_formula("y ~ g + u + v + x", mixed, **options).fit()
        for options in ({"penalty_factor": {"g": 0, "u": 0}}, {"unpenalized": ["g", "u"]})
    )
    assert_allclose([zero.k, zero.msep, *zero.params], [free.k, free.msep, *free.params])


@pytest.mark.parametrize("method", ["prk", "gcv", "reml", "loocv"])
def test_a_common_factor_divides_k_and_changes_no_prediction(method):
    x, y, _ = arrays(30, 5)
    plain = RidgePrK(y, x).fit(method)
    scaled = RidgePrK(y, x, penalty_factor={f"x{j}": 4 for j in range(1, 6)}).fit(method)
    assert_allclose(4 * scaled.k, plain.k, rtol=1e-3)
    assert_allclose(scaled.fittedvalues, plain.fittedvalues, rtol=1e-4)


@pytest.mark.parametrize("case", COMPONENTS_R["glmnet"].values(), ids=COMPONENTS_R["glmnet"])
def test_lambda_converts_to_and_from_glmnet_with_its_penalty_factor(case):
    model = RidgePrK.from_formula(
        "mpg ~ " + " + ".join(case["factors"]),
        datasets.load("mtcars"),
        weights=case["weights"],
        penalty_factor=case["factors"],
    )
    results = model.fit(k=model.k_from("glmnet", case["lambda"]))
    assert_allclose(results.params, case["coef"], rtol=1e-6)
    assert_allclose(results.k_as("glmnet"), case["lambda"])


@pytest.mark.parametrize("package", ["sklearn", "mass"])
def test_a_package_with_one_penalty_has_no_equivalent(package):
    x, y, _ = arrays(30, 5)
    with pytest.raises(RidgeError, match="penalty_factor"):
        RidgePrK(y, x, penalty_factor={"x1": 3}).fit(k=1).k_as(package)


def test_a_saved_fit_keeps_its_factors(tmp_path):
    x, y, _ = arrays(30, 5)
    RidgePrK(y, x, penalty_factor=FACTORS).fit(k=6).save(tmp_path / "fit.ridge")
    loaded = load(tmp_path / "fit.ridge")
    assert_allclose(loaded.penalties[1:], 6 * ratios(5))
    assert_allclose(
        loaded.predict(x, k=2), predictions(ridge(x, y, 2 * ratios(5) * variances(x)), x)
    )


@pytest.mark.parametrize("value", [-1, np.nan, "much", pd.NA])
def test_a_factor_must_be_a_number_that_is_not_negative(mixed, value):
    with pytest.raises(RidgeError, match="penalty_factor"):
        RidgePrK.from_formula("y ~ u + v", mixed, penalty_factor={"u": value})


def test_an_unknown_term_is_named(mixed):
    with pytest.raises(RidgeError, match="'height'"):
        RidgePrK.from_formula("y ~ u + v", mixed, penalty_factor={"height": 2})
