"""Penalised least squares, whose one decomposition gives the estimate at every k.

With s the shrinkage of each axis, the residuals are ``(I - H) y``, and I - H has the eigenvalues s
on the axes and 1 on the directions that OLS leaves. So ``RSS / tr(I - H)`` estimates the error
variance, on Satterthwaite's ``tr(I - H)^2 / tr((I - H)^2)`` degrees of freedom.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgeformula.core.arrays import Floats, squares
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.factor import CovarianceFactor
from ridgeformula.core.penalty import Penalty
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.errors import RidgeError


@dataclass(frozen=True)
class LeastSquares:
    """The solver, and the one door from an `Estimate` to what least squares alone can do."""

    penalty: Penalty
    spectrum: Spectrum

    @classmethod
    def of(cls, estimate: Estimate) -> LeastSquares:
        if estimate.reweighted:
            raise RidgeError("Only a least-squares fit can do this. With a family, fit again.")
        if estimate.bounds is not None:
            raise RidgeError("Only a fit without bounds can do this. With bounds, fit again.")
        return cls.near(estimate)

    @classmethod
    def near(cls, estimate: Estimate) -> LeastSquares:
        """The least-squares problem that has this estimate as its solution at its own k."""
        assert estimate.spectrum is not None
        return cls(estimate.penalty, estimate.spectrum)

    def path(self, ks: Floats) -> Floats:
        """The coefficients (columns, ks). A stack of responses takes one k for each."""
        return self.penalty.undo(*self.spectrum.coefficients(ks))

    def at(self, k: float) -> Estimate:
        spectrum = self.spectrum
        rss, df_resid = float(spectrum.rss(k)), float(spectrum.df_resid(k))
        variance = df = np.nan
        if df_resid:
            variance = rss / df_resid
            shares = spectrum.shrinkage(k) / df_resid  # divided first, or squares would underflow
            df = 1 / float(spectrum.ols_df / df_resid / df_resid + squares(shares))
        return Estimate(
            coefficients=self.path(np.array([k]))[:, 0],
            baseline=spectrum.baseline,
            nobs=spectrum.nobs,
            copies=0,
            edf=float(spectrum.edf(k)),
            df_resid=df_resid,
            deviance=rss,
            dispersion=variance,
            df_dispersion=df,
            factor=CovarianceFactor(self.penalty, spectrum.axes, k),
            spectrum=spectrum,
        )
