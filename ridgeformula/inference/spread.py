"""How the errors of new rows spread: their size at each prediction, and their quantiles.

Both come from the standardised left-out errors z (`left_out.py`), in a few passes that keep only
sums, so that neither the order of the rows nor their partitions matter.

1. Each left-out prediction gets the position ``u = asinh((prediction - centre) / unit)``.
2. The size of z is ``exp(slope * u)``: log-linear near the centre, and a power of the prediction
   far from it. The slope is the posterior mode under Laplace's likelihood, which outliers move
   less than the normal one, and a normal prior.
3. The quantiles of z over its size are blended with the normal ones.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.inference.covariance import Covariance
from ridgeformula.inference.left_out import Errors, LeftOut

_SLOPE_SD = 0.3  # of the prior: errors four times as large at one end as at the other are common
MOST_SLOPE = 2.0
# Between these, the posterior's derivative is interpolated.
_SLOPES = np.linspace(-MOST_SLOPE, MOST_SLOPE, 17)
# Predictions that explain less than this share of the errors' variance differ mostly by what
# leaving out did to them. It is added to their variance, so the slope fades with the signal.
_LEAST_SIGNAL = 0.05
_HALF_TRUST = 100  # rows whose quantiles count as much as the normal ones: 2.5 in each 2.5% tail
_N_QUANTILES, _MOST_REACH = 33, 4.0  # normal scores, at most a quarter apart
_BINS = np.sinh(np.linspace(-10, 10, 4001))  # 0.005 apart near 0, and half a percent in the tails


@dataclass(frozen=True)
class Spread:
    """The defaults are normal errors of one size."""

    centre: float = 0.0  # of the predictions, less the fit's baseline and any offset
    unit: float = 1.0
    low: float = 0.0  # beyond the least and the largest prediction, the size stays as it is there
    high: float = 0.0
    slope: float = 0.0
    at_centre: float = 1.0  # the size there
    reach: float = 1.0  # `quantiles` are at evenly spaced normal scores from -reach to reach
    quantiles: tuple[float, ...] = (-1.0, 1.0)
    # The variance of a usual new row's mean, over the error variance of a row of average weight.
    usual: float = 0.0
    mse: float = 0.0  # of the left-out errors, each times its row's weight
    level: float = 1.0  # their mean square, over what the covariance expects of each

    def position(self, predictions: Floats) -> Floats:
        return np.arcsinh((predictions.clip(self.low, self.high) - self.centre) / self.unit)

    def size(self, predictions: Floats) -> Floats:
        """The sd of the errors at these predictions, over that of all errors."""
        return self.at_centre * np.exp(self.slope * self.position(predictions))

    def quantile(self, scores: Floats) -> Floats:
        """Of errors with the variance 1, where normal ones have these quantiles.

        Beyond the data, a tail goes on as heavy as it was, and at least as heavy as the normal.
        """
        known = np.linspace(-self.reach, self.reach, len(self.quantiles))
        inside = scores.clip(-self.reach, self.reach)
        found = np.interp(inside, known, self.quantiles)
        return found + (scores - inside) * np.maximum(found * np.sign(scores) / self.reach, 1)


def spread_of(problem: Problem, covariance: Covariance) -> Spread:
    """`problem` has its copies merged, and the penalties of the fit."""
    from scipy.special import ndtr, ndtri

    if not covariance.scale > 0:
        return Spread()
    rows = LeftOut(problem, covariance.factor)
    origin = problem.moments.y_mean[0] - problem.spectrum.baseline
    count, *sums = rows.fold(partial(_sums, origin))
    if count < 2 or not sums[-1] > 0:
        return Spread()
    mean, mean_square, log_ratio, mse, z_variance = np.array(sums) / count
    least, most = rows.fold(_ends, np.maximum)
    least_variance = _LEAST_SIGNAL * mse * count / problem.moments.weight
    spread = Spread(
        centre=float(origin + mean),
        unit=float(mean_square - mean**2 + least_variance) ** 0.5,
        low=-float(least),
        high=float(most),
        usual=float(np.expm1(log_ratio)),
        mse=float(mse),
        level=float(z_variance / covariance.scale),
    )
    # Dependent rows tell less than as many independent ones, and more than their units do.
    information = (count * rows.units.number) ** 0.5 if rows.units else count
    spread = replace(spread, slope=_slope(rows, spread, information))
    counts = rows.fold(partial(_histogram, spread, z_variance**0.5))
    sd = float(counts @ _BINS**2 / count) ** 0.5
    reach = min(float(ndtri(count / (count + 1))), _MOST_REACH)
    scores = np.linspace(-reach, reach, _N_QUANTILES)
    observed = _order_statistics(counts, (count + 1) * ndtr(scores)) / sd
    trust = information / (information + _HALF_TRUST)
    quantiles = trust * observed + (1 - trust) * scores
    return replace(spread, at_centre=sd, reach=reach, quantiles=tuple(quantiles.tolist()))


def _sums(origin: float, rows: Errors) -> Floats:
    gaps = rows.prediction - origin
    parts = gaps, gaps**2, np.log(rows.ratio), rows.error**2, rows.standardized**2
    return np.array([len(gaps), *map(np.sum, parts)])


def _ends(rows: Errors) -> Floats:
    """The largest of the predictions' negatives, and of the predictions."""
    return np.array([np.max(sign * rows.prediction, initial=-np.inf) for sign in (-1, 1)])


def _slope(rows: LeftOut, spread: Spread, information: float) -> float:
    """The b with the least ``n (log mean(|z| exp(-b u)) + b mean(u)) + (b / sd)^2 / 2``."""
    count, total, sizes, moments = rows.fold(partial(_slope_sums, spread)).T
    derivative = information * (total / count - moments / sizes) + _SLOPES / _SLOPE_SD**2
    return float(np.interp(0, derivative, _SLOPES))


def _slope_sums(spread: Spread, rows: Errors) -> Floats:
    """For each b of `_SLOPES`, the sums of 1, u, ``|z| exp(-b u)`` and u times that."""
    u, z = spread.position(rows.prediction), np.abs(rows.standardized)
    scaled = (z * np.exp(-slope * u) for slope in _SLOPES)
    return np.array([[len(u), u.sum(), sizes.sum(), sizes @ u] for sizes in scaled])


def _histogram(spread: Spread, sd: float, rows: Errors) -> Floats:
    """Each error is shared between the two nearest `_BINS`, so that no count ever jumps."""
    values = rows.standardized / spread.size(rows.prediction) / sd
    at = np.interp(values, _BINS, np.arange(len(_BINS)))
    below = at.astype(int).clip(max=len(_BINS) - 2)
    above = at - below
    shares = np.append(1 - above, above)
    return np.bincount(np.append(below, below + 1), shares, len(_BINS)).astype(float)


def _order_statistics(counts: Floats, ranks: Floats) -> Floats:
    """The value of rank r is the sum of the r least values, less that of the r - 1 least."""
    so_far, sums = (np.append(0, np.cumsum(each)) for each in (counts, counts * _BINS))
    return np.interp(ranks, so_far, sums) - np.interp(ranks - 1, so_far, sums)
