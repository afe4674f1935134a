"""PrK on groups and time, against refits to the response of every pattern of signs."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ridgeformula import PrK, RidgePrK
from tests.algebra import some_points, variances, without_each
from tests.dependence.tables import formula, predictors, schools, series
from tests.helpers import Case, argmin_k

# The stretch of each of twelve times, by horizon. It has two times or more, unless that would
# cross the end of some training rows or of a test block.
STRETCHES = {1: [0, 0, 1, 1, 2, 2, 3, 4, 5, 6, 7, 8], 2: [0, 0, 1, 1, 1, 2, 3, 4, 5, 6, 7, 8]}


class Dependent(Case):
    """A few groups, or twelve times, with their splits and the units that share a sign."""

    def __init__(self, table, weighted=False, n_free=0, horizon=None):
        x, self.n, self.m = predictors(table), len(table), 1 + n_free
        self.table, self.w = table, 3 * table.w.to_numpy() if weighted else np.ones(self.n)
        self.timed = horizon is not None
        if horizon is None:
            options, self.unit = {"groups": "school"}, table.school.factorize()[0]
            self.splits, self.df = without_each(self.unit), self.unit.max()
        else:
            options, t = {"time": "t", "horizon": horizon}, table.t.to_numpy()
            self.unit, self.df = np.take(STRETCHES[horizon], t), 6 / horizon
            self.splits = [(t <= at - horizon, t == at) for at in range(6, 12)]
        weights, free = self.w if weighted else None, list(x)[:n_free]
        self.model = RidgePrK.from_formula(
            formula(table), table, weights=weights, unpenalized=free, **options
        )
        scaled = (x - x.mean()) / np.sqrt(variances(x, self.w))
        self.z = np.sqrt(self.w)[:, None] * np.column_stack([np.ones(self.n), scaled])
        self.target = np.sqrt(self.w) * table.y.to_numpy()
        self.y_variance = variances(table.y, self.w) * self.w.sum() / (self.n - 1)

    def losses(self, k, y):
        """Each split's squared test errors, for one response or for one in each column."""
        return [(y[b] - self.smoother(k, a, b) @ y[a]) ** 2 for a, b in self.splits]

    def mse(self, k, y):
        return np.concatenate(self.losses(k, y)).mean(axis=0)

    def responses(self, results):
        """The pilot's fit plus its rescaled residuals, in a column for each pattern of signs."""
        k = pilot_k(results)
        errors = self.residuals(k)
        own = np.mean(errors**2)
        variance = own**0.4 * self.mse(k, self.target) ** 0.6
        signs = np.array(list(product([-1, 1], repeat=self.unit.max() + 1))).T[self.unit]
        return (self.target - errors)[:, None] + signs * errors[:, None] * np.sqrt(variance / own)

    def reported(self, k, results):
        observed, expected = self.mse(k, self.target), self.mse(k, self.responses(results)).mean()
        return observed + (1 - bootstrap(results).pilot.refuted) * max(expected - observed, 0)

    def yardstick(self):
        if not self.timed:
            return self.y_variance
        y, w = self.table.y.to_numpy(), self.w
        losses = [w[b] * (y[b] - np.average(y[a], weights=w[a])) ** 2 for a, b in self.splits]
        return np.concatenate(losses).mean()


def bootstrap(results):
    return results._record.assessment.bootstrap


def pilot_k(results):
    return float(bootstrap(results).pilot.k)


CASES = {
    "groups": Dependent(schools(6)),
    "weighted groups": Dependent(schools(7), True, 1),
    "nearly square groups": Dependent(schools(6, 4, 18), True),
    "wide groups": Dependent(schools(6, 4, 40), True, 1),
    "time": Dependent(series(12, 3), horizon=1),
    "weighted time": Dependent(series(12, 4).sample(frac=0.9, random_state=0), True, 1, 2),
    "wide time": Dependent(series(12, 2, 30), True, horizon=2),
}
LONG = {
    "long groups": Dependent(schools(5, 200), True),
    "long time": Dependent(series(12, 70), horizon=2),
}
short_cases = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
all_cases = pytest.mark.parametrize("case", (CASES | LONG).values(), ids=CASES | LONG)


@all_cases
def test_the_expected_error_is_that_of_refits_averaged_over_all_signs(case):
    results = case.model.fit()
    y, ks = case.responses(results), np.array([results.k, 0.1, 3, 100, 1e4])
    expected = [case.mse(k, y).mean() / case.y_variance for k in ks]
    assert_allclose(bootstrap(results).msep(ks), expected, rtol=1e-6)


@all_cases
def test_the_msep_is_the_larger_of_the_expected_and_the_observed_error(case):
    results = case.model.fit()
    curve = some_points(results.msep_curve)
    expected = [case.reported(k, results) / case.yardstick() for k in [results.k, *curve.index]]
    assert_allclose([results.msep, *curve], expected, rtol=1e-6)


@short_cases
def test_k_has_the_least_error_over_all_signs(case):
    results = case.model.fit()
    y = case.responses(results)
    floor = case.model.fit(edf=case.n - 2).k if case.z.shape[1] >= case.n else 1e-7
    best = argmin_k(lambda k: case.mse(k, y).mean(), floor, size=25)
    assert_allclose(case.mse(results.k, y).mean(), case.mse(best, y).mean(), rtol=1e-6)


@all_cases
def test_the_standard_error_is_that_of_the_splits_weighted_by_their_rows(case):
    results = case.model.fit()
    losses = case.losses(results.k, case.responses(results))
    spread = variances([loss.mean() for loss in losses], [len(loss) for loss in losses])
    expected = np.sqrt(spread / (len(losses) - 1)) / case.y_variance
    assert_allclose(results.selection.curve_se[results.k], expected, rtol=1e-6)


@short_cases
def test_the_pilot_has_the_mean_edf_weighted_by_the_error_on_the_splits(case):
    weights, edfs = [], []
    for k in np.exp(np.arange(-9, 14, 0.25)):
        hat = case.smoother(k)
        weights.append(case.mse(k, case.target) ** (-case.df / 2) * np.trace(hat - hat @ hat))
        edfs.append(np.trace(hat))
    found = case.edf(float(bootstrap(case.model.fit()).first_pilot.k))
    assert_allclose(found, np.average(edfs, weights=weights), rtol=0.01)


@short_cases
def test_the_k_i_are_the_best_k_of_equally_likely_patterns_of_signs(case):
    results = case.model.fit(PrK(n_splits=100, n_reps=20))
    floor = case.model.fit(edf=case.n - 2).k if case.z.shape[1] >= case.n else 1e-2
    y, ks = case.responses(results), np.geomspace(floor, 1e4, 150)
    best = np.log(ks[np.argmin([case.mse(k, y) for k in ks], axis=0)])
    found = np.log(results.k_distribution.clip(floor, 1e4))
    assert stats.wasserstein_distance(found, best) < 0.03 + 0.05 * best.std()


@all_cases
def test_an_interval_is_as_wide_as_the_msep_implies_for_the_weight_of_its_row(case):
    results, weights = case.model.fit(k=3), np.geomspace(0.01, 100, 5)
    prediction = results.get_prediction(case.table.head(5), weights=weights, errors="normal")
    tested = case.reported(3, results)
    variance = np.maximum(prediction.se_mean**2 + results.scale / weights, tested / weights)
    left = np.linalg.matrix_power(np.eye(case.n) - case.smoother(3), 2)
    df = min(case.df, (case.n - case.edf(3)) ** 2 / np.trace(left))
    widths = np.diff(prediction.conf_int(obs=True))[:, 0]
    assert_allclose(widths, 2 * stats.t.ppf(0.975, df) * np.sqrt(variance), rtol=1e-6)
