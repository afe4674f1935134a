"""Weighted means and variances of the columns.

With weights w, a column x is stored as ``z = sqrt(w) * (x - origin)``, and the ones as sqrt(w)::

    shift = sqrt(w)'z / sum(w)      mean = origin + shift      variance = z'z / sum(w) - shift^2

These need only cross-products, so they hold for a root of the rows too.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ridgeformula.core.arrays import EPS, Floats, squares
from ridgeformula.core.rows import Rows, too_large

_LARGEST_VARIANCE = 1e120  # its square, summed over rows, is still far from overflow at 1e308
_MEAN_ERROR = 8 * EPS  # the relative error of a computed mean: a few roundings


@dataclass(frozen=True)
class Moments:
    """Variances are the population's, and 0 for a column that is constant but for rounding."""

    weight: float  # sum(w)
    x_mean: Floats  # of [1, predictors]
    x_variance: Floats
    y_mean: Floats  # of each response
    y_variance: Floats

    @classmethod
    def of(cls, rows: Rows, precision: Floats | float = EPS) -> Moments:
        """`precision` is the relative rounding error of each of [1, predictors]."""
        ones, width = rows.x[:, 0], rows.width
        with np.errstate(over="ignore", invalid="ignore"):
            x_mean, x_variance = mean_and_variance(ones, rows.x, rows.origin[:width], precision)
            y_mean, y_variance = mean_and_variance(ones, rows.y, rows.origin[width:], EPS)
        if not max(x_variance.max(), y_variance.max()) < _LARGEST_VARIANCE:
            raise too_large()
        return cls(float(ones @ ones), x_mean, x_variance, y_mean, y_variance)

    def only(self, responses: slice) -> Moments:
        return replace(self, y_mean=self.y_mean[responses], y_variance=self.y_variance[responses])

    def spread(self, intercept: bool) -> Floats:
        """The sd of each of [1, predictors], or its root mean square without an intercept."""
        spread = np.sqrt(self.x_variance if intercept else self.x_variance + self.x_mean**2)
        spread[0] = intercept
        return spread


def mean_and_variance(
    ones: Floats, columns: Floats, origin: Floats, precision: Floats | float
) -> tuple[Floats, Floats]:
    """Of weighted columns that are measured from an origin, given the weighted ones."""
    weight = ones @ ones
    shift = ones @ columns / weight
    variance = squares(columns, axis=-2) / weight - shift**2
    # The subtraction cancels where the origin is far from the weighted mean.
    far = np.flatnonzero(variance < shift**2)
    if far.size:
        variance[far] = squares(columns[:, far] - ones[:, None] * shift[far], axis=-2) / weight
    mean = origin + shift
    # The sd that a constant can show: two of its values may be rounded in opposite directions.
    relative_error = np.maximum(2 * precision, _MEAN_ERROR)
    rounding = np.maximum(relative_error * np.abs(mean), _MEAN_ERROR * np.abs(shift))
    variance[variance <= rounding**2] = 0.0
    return mean, variance
