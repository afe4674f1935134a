"""One penalty for each predictor, the generalisation in section 2.2 of the paper.

Ridge gives every coefficient the same prior variance. Here a column's prior variance follows the
evidence that it matters, in one step from the common fit: iterating would fit the noise. With r_j
its correlation with y and beta_j its standardised ridge coefficient, the variance is in proportion
to ``r_j^2 + beta_j^2 + 1 / n``.
"""

from __future__ import annotations

import operator
from functools import partial

import numpy as np
from numpy.random import default_rng

from ridgeformula.core.arrays import Floats, inverse, squares
from ridgeformula.core.batch import Batch
from ridgeformula.core.problem import Problem
from ridgeformula.resampling.assessment import Assessment
from ridgeformula.resampling.bootstrap import require_rows
from ridgeformula.resampling.splits import Side, SplitFits, Splits
from ridgeformula.resampling.splitters import FEW_GROUPS, random_folds

_ORDINARY_KURTOSIS = 4  # a little above the normal's 3, so that chance alone changes few scales
_ROUNDING = 100  # a squared length below this many squared rounding errors is that of a constant
_NO_ERROR = 1e-20  # a relative MSEP that is only rounding


def _kurtosis(problem: Problem) -> Floats:
    """Of each penalised column."""
    moments, penalty, origin = problem.moments, problem.penalty, problem.rows.origin
    sd = np.sqrt(moments.x_variance)
    powers = problem.source.fold(partial(_powers, origin, inverse(sd)), operator.add)
    shift = (moments.x_mean - penalty.origin) * inverse(sd)
    second, third, fourth = powers / moments.weight
    found = fourth - 4 * shift * third + 6 * shift**2 * second - 3 * shift**4
    return found[penalty.penalized]


def _powers(origin: Floats, units: Floats, batch: Batch) -> Floats:
    """Weighted sums of the second to fourth powers of the columns, from the origin, in units."""
    sums = np.zeros((3, batch.width))
    weights = np.ones(batch.length) if batch.weights is None else batch.weights
    for rows, values in batch.unweighted().pieces(origin):
        power = values = values[:, : batch.width] * units
        for total in sums:
            power = power * values
            total += weights[rows] @ power
    return sums


def with_heavy_tails(problem: Problem) -> Problem:
    """With scales of at least ``sd * sqrt(kurtosis / 4)``.

    A few rows make the sd of a heavy-tailed column, and they alone would set its coefficient.
    The columns of a factor keep the scale that they share.
    """
    penalty, at = problem.penalty, problem.penalty.penalized
    if not penalty.standardize:
        return problem
    least = (
        problem.moments.x_variance[at]
        * _kurtosis(problem)
        / _ORDINARY_KURTOSIS
        * (penalty.pool[at] < 0)
    )
    ratios = np.maximum(least / penalty.scale[at] ** 2, 1)
    return problem.under(penalty.times(ratios)) if (ratios > 1).any() else problem


def learn_ratios(common: Problem, k: float) -> Floats:
    """What to multiply each penalised column's penalty by, from the common fit at k."""
    require_rows(common, "Learning individual penalties")
    axes, slopes = common.spectrum.axes, common.spectrum.slopes(np.array([k]))[:, 0]
    assert axes.penalized.matrix is not None
    y = axes.centred(common.y)[:, 0]
    return 1 / _prior_variances(common, axes.penalized.matrix, y, slopes, common.nobs)


def _prior_variances(common: Problem, z: Floats, y: Floats, slopes: Floats, nobs: int) -> Floats:
    """Relative prior variances, from centred columns z, centred y and the common fit's slopes."""
    if not len(slopes):
        return np.ones(0)
    pool = common.penalty.pool[common.penalty.penalized]

    def pooled(values: Floats) -> Floats:
        """With the columns of each factor's term replaced by their mean."""
        means = np.bincount(pool + 1, values) / np.bincount(pool + 1).clip(1)
        return np.where(pool < 0, values, means[pool + 1])

    total = squares(y) or 1.0
    lengths = pooled(squares(z, axis=-2))
    lengths[lengths < _ROUNDING * pooled(common.noise[1] ** 2)] = 0.0
    # The squared correlation with y is stable under collinearity; the squared standardised
    # coefficient speaks for a column that matters only beside others; 1 / n is their noise.
    squared_correlation = pooled((y / total**0.5 @ z) ** 2) * inverse(lengths)
    squared_coefficient = pooled(slopes**2) * lengths / total
    variances = (
        squared_correlation
        + squared_coefficient
        + 1 / max(nobs - common.spectrum.n_unpenalized + 1, 1)
    )
    return variances / variances.mean()


def relearnt_msep(common: Assessment, k: float, seed: int, at_given_penalties: float) -> float:
    """The MSEP of the whole procedure, which has seen y in learning its penalties.

    It is the common fit's, times the ratio of the two fits' errors in a cross-validation in which
    each split learns its own penalties. The ratio does not suffer from the smaller training sets.
    """
    problem, splitter = common.bootstrap.problem, common.splitter
    many_groups = splitter.leaves_one_group_out and splitter.n_parts > FEW_GROUPS
    if (
        many_groups
        or splitter.leaves_one_row_out
        or (splitter.unit is None and not common.validation)
    ):
        splitter = random_folds(problem, None, default_rng(seed))
    spectrum, totals = problem.spectrum, np.zeros(2)
    m, to_columns = spectrum.n_unpenalized, spectrum.d[:, None] * spectrum.axes.v.T
    observed = spectrum.residual(np.inf)
    for fits in Splits(problem, splitter):
        y, axes = fits.responses(observed), fits.axes
        loss = fits.squared_error(*y)
        totals[0] += loss(np.array([common.k]))[fits.n_test > 0].sum()
        gains = loss.gains(np.array([common.k]))[:, 0]
        slopes = spectrum.axes.v @ axes.penalized.combine((gains * loss.c).mT)
        for at in np.flatnonzero(fits.n_test):
            sides = [
                Side(s.rows[at, None], s.counts[at, None], None) for s in (fits.train, fits.test)
            ]
            columns = [side.rows[..., m:-1] @ to_columns for side in sides]
            base = axes.unpenalized.u()[at]
            z, centred = (v - base @ (base.T @ v) for v in (columns[0][0], y[0][at, :, 0]))
            nobs = int(fits.train.counts[at])
            sd = np.sqrt(_prior_variances(problem, z, centred, slopes[at, :, 0], nobs))
            own = SplitFits.of(sides, m, [side * sd for side in columns], problem.noise[1] * sd)
            totals[1] += own.squared_error(y[0][at, None], y[1][at, None])(np.array([k])).sum()
    if not totals[0] or common.at_given_penalties <= _NO_ERROR:
        return at_given_penalties
    return common.at_given_penalties * totals[1] / totals[0]
