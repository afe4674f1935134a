"""The two covariances of a fit: the posterior of the ridge estimates, and that of OLS's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, chunks, squares, unit_rows
from ridgeformula.core.fit import Fit


@dataclass(frozen=True)
class Covariance:
    """``scale`` times a fit's variances, or a sandwich around the OLS fit.

    Its `rows` arguments are as in `Fit`. The axes are the unpenalised, then the penalised ones.
    """

    fit: Fit
    name: str  # "posterior", or a cov_type
    scale: float  # the error variance
    df: float  # of t quantiles
    meat: Floats | None = None  # (axes, any): times its transpose, the covariance of y on the axes
    lost: Floats | None = None  # (axes, any): directions that rest on one group or row alone
    lags: int = 0  # of "HAC"

    def loadings(self, rows: Floats, frequentist: bool = False) -> Floats:
        """L such that ``L L'`` is the covariance of ``rows @ coefficients``; NaN if unknown."""
        loadings = self.fit.loadings(rows, frequentist)
        if self.meat is None:
            return loadings * self.scale**0.5
        if self.lost is not None:
            loadings[squares(loadings @ self.lost) > 1e-9 * squares(loadings)] = np.nan
        return loadings @ self.meat

    def variance(self, rows: Floats) -> Floats:
        """Of each of ``rows @ coefficients``."""
        if self.meat is None:
            return self.scale * self.fit.variance(rows)
        return squares(self.loadings(rows))

    def column_variances(self, columns: Ints) -> Floats:
        """Of the coefficients of some predictors."""
        variances = self.scale * self.fit.column_variances(columns)
        if self.meat is not None:
            known, width = np.flatnonzero(~np.isnan(variances)), len(self.fit.penalty.scale)
            for part in chunks(len(known), width, least=256):
                variances[known[part]] = self.variance(unit_rows(columns[known[part]], width))
        return variances
