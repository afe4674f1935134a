"""An unpenalised level that the training rows lack is taken out of the test error."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose

from ridgeformula import PrK, RidgePrK
from tests.algebra import some_points, variances, without_each
from tests.helpers import arrays


def left_over(x, k, train, test):
    """The matrix from all responses to the test errors, and how many of those are free.

    The first column of x is the indicator of a level. If that is lost, its test rows are centred.
    """
    design = np.column_stack([np.ones(len(x)), x])
    products = design[train].T @ design[train] + k * np.diag(np.r_[0, 0, variances(x[:, 1:])])
    matrix = np.eye(len(x))[test]
    matrix[:, train] = -design[test] @ np.linalg.pinv(products, 1e-13) @ design[train].T
    if x[train, 0].any() or not x[test, 0].any():
        return matrix, len(test)
    level = x[test, :1]
    return matrix - level @ level.T @ matrix / level.sum(), len(test) - 1


def with_rare_level(n, rows):
    x, y, _ = arrays(n, 4)
    return np.column_stack([np.arange(n) < rows, x]), y


@pytest.mark.parametrize("rows", [1, 2])
def test_the_msep_of_random_splits_leaves_out_the_effect_of_a_lost_level(rows):
    x, y = with_rare_level(24, rows)
    results = RidgePrK(y, x, unpenalized="x1").fit(PrK(test_size=0.5, pilot="ols"))
    splits = [(order[12:], order[:12]) for order in default_rng(0).random((20, 24)).argsort()]
    assert 0 < sum(not x[train, 0].any() for train, _ in splits) < 20
    design = np.column_stack([np.ones(24), x])
    fitted = design @ np.linalg.lstsq(design, y)[0]
    variance = np.mean((y - fitted) ** 2)
    for k, found in some_points(results.msep_curve).items():
        errors = [
            (((matrix @ fitted) ** 2).sum() + variance * (matrix**2).sum()) / count
            for matrix, count in (left_over(x, k, *split) for split in splits)
        ]
        assert_allclose(found, np.mean(errors) / y.var(ddof=1), rtol=1e-6)


@pytest.mark.parametrize("n", [10, 40])
def test_leaving_out_groups_leaves_out_the_effect_of_a_level_within_one_group(n):
    (x, y), groups = with_rare_level(n, 2), np.arange(n) * 3 // n
    results = RidgePrK(y, x, unpenalized="x1", groups=groups).fit("loocv")
    for k, found in some_points(results.selection.curve).items():
        matrices, counts = zip(*(left_over(x, k, *s) for s in without_each(groups)), strict=True)
        assert_allclose(found, ((np.vstack(matrices) @ y) ** 2).sum() / sum(counts), rtol=1e-6)


@pytest.mark.parametrize("per_time", [2, 70])
def test_forward_splits_leave_out_the_effect_of_a_level_where_it_first_appears(per_time):
    """The level has later rows too, which that split neither trains nor tests on."""
    t = np.repeat(np.arange(12), per_time)
    x, y, _ = arrays(len(t), 4)
    x = np.column_stack([t >= 9, x])
    results = RidgePrK(y, x, unpenalized="x1", time=t).fit("kfold")
    splits = [(np.flatnonzero(t < at), np.flatnonzero(t == at)) for at in range(6, 12)]
    for k, found in some_points(results.selection.curve).items():
        errors, counts = [], []
        for train, test in splits:
            matrix, count = left_over(x, k, train, test)
            errors.extend(matrix @ y)
            counts.append(count)
        assert_allclose(found, np.sum(np.square(errors)) / sum(counts), rtol=1e-6)
