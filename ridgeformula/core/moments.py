"""Weighted means and variances of the columns."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ridgeformula.core.arrays import EPS, Floats, squares
from ridgeformula.core.rows import Rows, too_large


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
            x = mean_and_variance(ones, rows.x, rows.origin[:width], precision)
            y = mean_and_variance(ones, rows.y, rows.origin[width:], EPS)
        if not max(x[1].max(), y[1].max()) < 1e120:
            raise too_large()
        return cls(float(ones @ ones), *x, *y)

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
    rounding = np.maximum(
        np.maximum(2 * precision, 8 * EPS) * np.abs(mean), 8 * EPS * np.abs(shift)
    )
    variance[variance <= rounding**2] = 0.0
    return mean, variance
