"""The rules for copied rows, block penalties and the variances of levels, by algebra."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from ridgeformula import RidgePrK
from tests.algebra import dummies, variances
from tests.helpers import Case, arrays, mixed_table


@pytest.mark.parametrize("shape", [(20, 14), (20, 30)])
def test_copies_of_every_row_leave_the_posterior_of_the_distinct_rows(shape):
    case = Case(*shape)
    results = RidgePrK(np.tile(case.y, 3), np.tile(case.x, (3, 1))).fit(k=3 * 2)
    df = case.n - case.edf(2)
    scale = (case.residuals(2) ** 2).sum() / df
    design = np.column_stack([np.ones(case.n), case.x])
    expected = scale * np.linalg.inv(design.T @ design + 2 * np.diag(np.r_[0, case.sd**2]))
    assert_allclose([results.df_resid, results.scale], [df, scale])
    assert_allclose(results.cov_params(), expected, rtol=1e-6)
    assert_allclose(results.bse, np.sqrt(expected.diagonal()), rtol=1e-6)


def test_copies_of_every_row_leave_the_msep_of_the_distinct_rows():
    """Beyond 256 rows, both fits are at the mean leverage."""
    x, y, _ = arrays(260, 150)
    once, twice = RidgePrK(y, x).fit(), RidgePrK(np.tile(y, 2), np.tile(x, (2, 1))).fit()
    assert_allclose([twice.k, twice.msep], [2 * once.k, once.msep], rtol=1e-4)


class Blocks:
    """Three blocks of columns, with a strong signal, a weak one and none."""

    def __init__(self, n, width):
        rng, self.n, self.block = np.random.default_rng(0), n, np.repeat(np.arange(3), width)
        x = rng.normal(size=(n, 3 * width))
        slopes = rng.normal(size=3 * width) * np.take([1.5, 0.4, 0], self.block)
        self.x, self.y = pd.DataFrame(x).add_prefix("x"), x @ slopes + rng.normal(size=n)
        self.z = (x - x.mean(axis=0)) / x.std(axis=0)
        blocks = {name: list(self.x.columns[self.block == at]) for at, name in enumerate("abc")}
        self.results = RidgePrK(self.y, self.x).fit(blocks=blocks)
        self.logs = minimize(self.deviance, np.ones(3)).x

    def deviance(self, logs):
        """REML's, with a normal prior of sd 1.25 on the log penalties about their mean."""
        y = self.y - self.y.mean()
        covariance = np.eye(self.n) + self.z * np.exp(-logs)[self.block] @ self.z.T
        fit = (self.n - 1) * np.log(y @ np.linalg.solve(covariance, y))
        return fit + np.linalg.slogdet(covariance)[1] + ((logs - logs.mean()) ** 2).sum() / 1.25**2


each_shape = pytest.mark.parametrize("shape", [(40, 4), (30, 12)])


@each_shape
def test_block_ratios_are_the_posterior_mode_under_the_documented_prior(shape):
    case = Blocks(*shape)
    found = np.log(case.results.penalties.iloc[1:])
    assert_allclose(found - found.mean(), (case.logs - case.logs.mean())[case.block], atol=0.01)


@each_shape
def test_msep_charges_for_each_learnt_ratio_as_for_a_coefficient(shape):
    """Three blocks have two ratios. A block informs by edf / 2, the prior by 1 / 1.25^2."""
    case = Blocks(*shape)
    factors = case.results.penalties.iloc[1:].to_dict()
    given = RidgePrK(case.y, case.x, penalty_factor=factors).fit(k=1)
    products = case.z.T @ case.z
    shares = np.linalg.solve(products + np.diag(np.exp(case.logs)[case.block]), products)
    information = np.bincount(case.block, shares.diagonal()) / 2
    learnt = 2 * np.mean(information / (information + 1 / 1.25**2))
    expected = given.msep * (case.n + learnt) / (case.n - learnt)
    assert_allclose(case.results.msep, expected, rtol=1e-3)


@pytest.mark.parametrize("factor", ["h", "g"])
def test_the_components_are_the_variances_of_a_level_and_of_a_row_of_weight_1(factor):
    table = mixed_table(40)
    results = RidgePrK.from_formula(f"y ~ {factor}", table, weights="w").fit(k=4)
    levels, root = dummies(table[factor])[0].to_numpy(), np.sqrt(table.w.to_numpy())
    penalty = 4 * variances(levels, table.w).sum() / (levels.shape[1] - 1)
    z = root[:, None] * (levels - np.average(levels, axis=0, weights=table.w))
    y = root * (table.y.to_numpy() - np.average(table.y, weights=table.w))
    scale = y @ np.linalg.solve(np.eye(40) + z @ z.T / penalty, y) / 39
    expected = [scale / penalty, scale]
    assert_allclose(results.variance_components["variance"], expected)


@pytest.mark.parametrize("factor", ["h", "g"])
def test_an_unseen_level_adds_the_posterior_variance_of_the_levels_and_of_their_mean(factor):
    table = mixed_table(40)
    results = RidgePrK.from_formula(f"y ~ {factor}", table).fit(k=4)
    levels, penalty = dummies(table[factor])
    count, design = levels.shape[1], np.column_stack([np.ones(40), levels])
    inverse = np.linalg.inv(design.T @ design + 4 * penalty * np.diag([0] + [1] * count))
    params, hat = inverse @ design.T @ table.y.to_numpy(), design @ inverse @ design.T
    covariance = inverse * ((table.y - design @ params) ** 2).sum() / (40 - np.trace(hat))
    moments = (covariance + np.outer(params, params))[1:, 1:]
    spread = np.trace(moments @ (np.eye(count) - 1 / count)) / (count - 1)
    mean = np.r_[1, np.full(count, 1 / count)]
    found = results.get_prediction({factor: "new"}, unknown="average").se_mean
    assert_allclose(found**2, mean @ covariance @ mean + spread * (1 + 1 / count))
