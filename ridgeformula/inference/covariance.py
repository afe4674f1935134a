"""The covariances of an estimate's coefficients. `sandwich.py` has the robust ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.factor import CovarianceFactor


@dataclass(frozen=True)
class Covariance:
    """The error variance times a `CovarianceFactor`.

    Its `rows` arguments are as in `CovarianceFactor`.
    """

    factor: CovarianceFactor
    scale: float  # the error variance
    df: float  # of t quantiles
    name: ClassVar[str]

    def loadings(self, rows: Floats) -> Floats:
        """L such that ``L L'`` is the covariance of ``rows @ coefficients``; NaN if unknown."""
        return self.factor.loadings(rows) * self.scale**0.5

    def variance(self, rows: Floats) -> Floats:
        """Of each of ``rows @ coefficients``."""
        return self.scale * self.factor.variance(rows)

    def column_variances(self, columns: Ints) -> Floats:
        """Of the coefficients of some predictors."""
        return self.scale * self.factor.column_variances(columns)


@dataclass(frozen=True)
class Posterior(Covariance):
    """Of the ridge estimates. `of` gives mgcv's Vp, which `ridge_errors.py` starts from."""

    # If `factor` is of a fit under other penalties: how far that fit's coefficients are from ours.
    gap: Floats | None = None
    name = "posterior"

    def loadings(self, rows: Floats) -> Floats:
        own = super().loadings(rows)
        return own if self.gap is None else np.column_stack([own, rows @ self.gap])

    def variance(self, rows: Floats) -> Floats:
        return super().variance(rows) + (0 if self.gap is None else (rows @ self.gap) ** 2)

    def column_variances(self, columns: Ints) -> Floats:
        own = super().column_variances(columns)
        return own if self.gap is None else own + self.gap[columns] ** 2

    @classmethod
    def of(cls, fit: Estimate, common: Estimate | None) -> Posterior:
        """`common` is the fit from which individual penalties were learnt, if they were."""
        if common is None:
            return cls(fit.factor, fit.dispersion, fit.df_dispersion)
        # Penalties learnt from y make the error variance too small, and the common fit's holds
        # the bias that they remove.
        scale = max(fit.dispersion, (fit.dispersion + common.dispersion) / 2)
        return cls(fit.factor, scale, common.df_dispersion)


class Classical(Covariance):
    """Of the OLS estimates, for independent errors of one variance."""

    name = "nonrobust"
