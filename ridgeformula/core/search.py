"""The global minimum of a score over ``0 <= k <= inf``, for one score or many at once.

A score depends on k through the shrinkages ``k / (d^2 + k)``, where d are the singular values.
Their poles are at ``k = -d^2``, a distance of pi from the real axis of log k. So a score is smooth
on that scale, and over a short stretch a polynomial matches it to rounding error.

1. Map k to a position on a finite interval (`KRange`), and score an even grid of positions.
2. Over the two steps around the best point, interpolate the score at Chebyshev's nodes, and
   minimise that polynomial.
3. If another dip of the grid might go lower, do the same there, and keep the better.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ridgeformula.core.arrays import Floats, Ints

Score: TypeAlias = Callable[[Floats], Floats]

_STEP = 0.6  # of the first grid, in log k: small beside pi, so the grid shows the dips
_LEAST_STEPS = 4  # so that a short range still has points inside it
_NEAR_END = 1e-8  # sqrt(EPS): a flat minimum is located no better, so this near an end is the end
_DEGREE = 12  # of the polynomial through the best two steps, which is then exact to about 1e-13
_NEWTON_STEPS = 3  # each doubles the digits, from a start within half a step of `_TRIALS`
_NODES = -np.cos(np.linspace(0, np.pi, _DEGREE + 1))  # Chebyshev's, on [-1, 1]
_TRIALS = np.linspace(-1, 1, 41)  # where Newton's method may start

# From the values at the nodes to the polynomial's coefficients, its values at the trials, and the
# coefficients of its two derivatives. `_DERIVATIVE` itself acts on coefficients.
_TO_POWERS = np.linalg.inv(np.vander(_NODES, increasing=True))
_DERIVATIVE = np.diag(np.arange(1.0, _DEGREE + 1), 1)
_AT_TRIALS = np.vander(_TRIALS, _DEGREE + 1, increasing=True) @ _TO_POWERS
_SLOPE = _DERIVATIVE @ _TO_POWERS
_CURVATURE = _DERIVATIVE @ _SLOPE


@dataclass(frozen=True)
class KRange:
    """``lower <= k <= upper``, bent into a finite interval.

    The position of k is like log k between `small` and `large`, which bracket the squared
    singular values, like k below them, and like -1/k above. Scores are smooth in it up to both
    ends, so a search needs no guess at a grid and can stop at exactly 0 or inf.
    `small` and `large` may be arrays that give each score its own bend.

    With ``t = k - lower``, the position is ``log(1 + t / small) - log(1 + t / large)``. Its
    inverse is ``t = small * (exp(position) - 1) / (1 - exp(position) * small / large)``.
    """

    small: Floats | float
    large: Floats | float
    lower: float = 0.0
    upper: float = np.inf

    @property
    def length(self) -> Floats:
        """The position of `upper`."""
        width = self.upper - self.lower
        if width == np.inf:
            return np.asarray(np.log(self.large / self.small))
        return np.asarray(np.log1p(width / self.small) - np.log1p(width / self.large))

    def at(self, shares: Floats) -> Floats:
        """The k at each share, from 0 to 1, of the way from `lower` to `upper`."""
        position = shares * (shares > _NEAR_END) * self.length
        # The denominator is 0 at k = inf. Its floor only avoids that division: `upper` is used.
        denominator = np.maximum(1 - self.small / self.large * np.exp(position), 1e-16)
        inside = shares < (1 - _NEAR_END if self.upper == np.inf else 1)
        ks = self.lower + self.small * np.expm1(position) / denominator
        return np.where(inside, ks, self.upper)


def minimize_over_k(score: Score, k_range: KRange) -> Floats:
    """The k at which `score` is least: first on a grid, then around its best points.

    `score` maps ks (..., K) to values (..., K), and may broadcast them over leading axes
    of its own. Each leading index is a separate search.
    """
    steps = max(int(k_range.length.max() / _STEP) + 1, _LEAST_STEPS)

    def refine(best: Ints) -> tuple[Floats, Floats]:
        """The best k within a step of these grid points, and its score."""
        centre = np.minimum(np.maximum(best, 1), steps - 1)[..., None]
        offset, least = _polynomial_minimum(score(k_range.at((centre + _NODES) / steps)))
        return k_range.at((centre + offset[..., None]) / steps)[..., 0], least

    values = score(k_range.at(np.arange(steps + 1) / steps))
    ks, least = refine(values.argmin(axis=-1))
    floors = _floors_of_other_dips(values)
    if (floors < least[..., None]).any():
        others, their_least = refine(floors.argmin(axis=-1))
        ks = np.where(their_least < least, others, ks)
    return ks


def _floors_of_other_dips(values: Floats) -> Floats:
    """For each dip but the lowest, how low it might go between grid points; elsewhere inf.

    A parabola through three points falls below the middle one by at most an eighth of the sum of
    the rises to its neighbours. A half is allowed, since the score is no parabola.
    """
    padded = np.concatenate([values[..., 1:2], values, values[..., -2:-1]], axis=-1)
    left, right = padded[..., :-2] - values, padded[..., 2:] - values
    dips = (left > 0) & (right > 0) & (values > values.min(axis=-1, keepdims=True))
    return np.where(dips, values - (left + right) / 2, np.inf)


def _polynomial_minimum(values: Floats) -> tuple[Floats, Floats]:
    """Where in [-1, 1] the polynomial through the values at `_NODES` is least, and its value."""
    flat = values.reshape(-1, _DEGREE + 1)
    # Centre and scale the values, so that only their differences count. They may all be equal.
    middle = flat[:, _DEGREE // 2]
    flat = flat - middle[:, None]
    size = np.abs(flat).max(axis=1) + 1e-300
    flat /= size[:, None]
    x = _TRIALS[(flat @ _AT_TRIALS.T).argmin(axis=1)]
    reach = _TRIALS[1] - _TRIALS[0]
    low, high = np.maximum(x - reach, -1), np.minimum(x + reach, 1)
    slope, curvature = flat @ _SLOPE.T, flat @ _CURVATURE.T
    # Newton's method, kept between the neighbouring trials. Where the curvature is not positive,
    # its floor makes a huge but finite step downhill, which stops at `low` or `high`.
    for _ in range(_NEWTON_STEPS):
        powers = np.vander(x, _DEGREE + 1, increasing=True)
        step = np.vecdot(slope, powers) / np.maximum(np.vecdot(curvature, powers), 1e-280)
        x = np.minimum(np.maximum(x - step, low), high)
    least = middle + size * np.vecdot(flat @ _TO_POWERS.T, powers)
    return x.reshape(values.shape[:-1]), least.reshape(values.shape[:-1])
