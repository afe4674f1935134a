"""One penalty for each predictor, the generalisation in section 2.2 of the paper.

Ridge gives every coefficient the same prior variance. Here a column's prior variance follows the
evidence that it matters, in one step from the common fit: iterating would fit the noise. With r_j
its correlation with y and beta_j its standardised ridge coefficient, the variance is in proportion
to ``r_j^2 + beta_j^2 + 1 / n``.
"""

from __future__ import annotations

import operator
from functools import partial
from typing import NamedTuple

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, inverse, squares
from ridgeformula.core.batch import Batch
from ridgeformula.core.problem import Problem
from ridgeformula.resampling.bootstrap import require_rows

_ORDINARY_KURTOSIS = 4  # a little above the normal's 3, so that chance alone changes few scales
_ROUNDING = 100  # a squared length below this many squared rounding errors is that of a constant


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
    weights = batch.row_weights()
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
    least = problem.moments.x_variance[at] * _kurtosis(problem) / _ORDINARY_KURTOSIS
    least[penalty.pool[at] >= 0] = 0.0
    ratios = np.maximum(least / penalty.scale[at] ** 2, 1)
    return problem.under(penalty.times(ratios)) if (ratios > 1).any() else problem


def learn_ratios(common: Problem, k: float) -> Floats:
    """What to multiply each penalised column's penalty by, from the common fit at k."""
    require_rows(common, "Learning individual penalties")
    axes, slopes = common.spectrum.axes, common.spectrum.slopes(np.array([k]))[:, 0]
    assert axes.penalized.matrix is not None
    y = axes.centred(common.y)[:, 0]
    return 1 / Prior.of(common).variances(Sums.of(axes.penalized.matrix, y), slopes, common.nobs)


class Sums(NamedTuple):
    """Of the centred columns z and the centred y. A stack has one more axis in front."""

    zz: Floats
    zy: Floats
    yy: Floats  # (1,)

    @classmethod
    def of(cls, z: Floats, y: Floats) -> Sums:
        return cls(squares(z, axis=-2), y @ z, squares(y[None]))

    def without_each(self, z: Floats, y: Floats) -> Sums:
        """Less each of the rows z (rows, columns) and y (rows, 1) in turn."""
        return Sums(self.zz - z**2, self.zy - z * y, self.yy - y**2)


class Prior(NamedTuple):
    """The rule for the prior variances. It holds no rows, so it can be sent to where they are."""

    pool: Ints  # of each penalised column
    noise: Floats  # the length of its rounding errors
    n_unpenalized: int

    @classmethod
    def of(cls, common: Problem) -> Prior:
        penalty = common.penalty
        return cls(penalty.pool[penalty.penalized], common.noise[1], common.spectrum.n_unpenalized)

    def pooled(self, values: Floats) -> Floats:
        """With the columns of each factor's term replaced by their mean, in place."""
        for number in np.unique(self.pool[self.pool >= 0]):
            columns = self.pool == number
            values[..., columns] = values[..., columns].mean(axis=-1, keepdims=True)
        return values

    def variances(self, sums: Sums, slopes: Floats, nobs: int) -> Floats:
        """Relative to their mean, given the common fit's slopes."""
        if not slopes.size:
            return np.ones(slopes.shape)
        total = np.where(sums.yy > 0, sums.yy, 1.0)
        lengths = self.pooled(sums.zz.copy())
        lengths[lengths < _ROUNDING * self.pooled(self.noise**2)] = 0.0
        # The squared correlation with y is stable under collinearity; the squared standardised
        # coefficient speaks for a column that matters only beside others; 1 / n is their noise.
        squared_correlation = self.pooled((sums.zy / total**0.5) ** 2) * inverse(lengths)
        squared_coefficient = self.pooled(slopes**2) * lengths / total
        variances = (
            squared_correlation + squared_coefficient + 1 / max(nobs - self.n_unpenalized + 1, 1)
        )
        return variances / variances.mean(axis=-1, keepdims=True)
