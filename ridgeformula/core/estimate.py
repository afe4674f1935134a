"""What a solver returns, and all that results, reports and files know of it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ridgeformula.core.arrays import Floats
from ridgeformula.core.bounds import Bounds
from ridgeformula.core.factor import CovarianceFactor
from ridgeformula.core.penalty import Penalty
from ridgeformula.core.spectrum import Spectrum


@dataclass(frozen=True)
class Estimate:
    """A fit at one k. A row x has the prediction ``baseline + (x - origin) @ coefficients``."""

    coefficients: Floats  # of [1, predictors]
    baseline: float
    nobs: int
    copies: int  # rows that repeat others, and add no residual degrees of freedom
    edf: float
    df_resid: float
    deviance: float  # for least squares, the weighted sum of squared residuals
    dispersion: float  # for least squares, the error variance; NaN with no residual df
    df_dispersion: float  # the degrees of freedom of that estimate, for t quantiles
    factor: CovarianceFactor
    spectrum: Spectrum | None = None  # of least squares alone; read it through `LeastSquares.of`
    reweighted: bool = False  # then the spectrum is that of the working problem at this k
    bounds: Bounds | None = None  # then the factor and the spectrum are of the problem without them

    @property
    def k(self) -> float:
        return self.factor.k

    @property
    def penalty(self) -> Penalty:
        return self.factor.penalty

    @property
    def needs_refits(self) -> bool:
        """Whether another k takes another fit to the rows."""
        return self.reweighted or self.bounds is not None

    @property
    def n_distinct(self) -> int:
        return self.nobs - self.copies

    def with_errors_of(self, merged: Estimate) -> Estimate:
        """This fit to all rows, with the df and errors of the fit in which copies count once.

        A merged row has `inflation` times the weight of one, on average, but the same error.
        """
        inflation = self.nobs / merged.nobs
        return replace(
            self,
            copies=self.nobs - merged.nobs,
            df_resid=merged.df_resid,
            dispersion=merged.dispersion / inflation,
            df_dispersion=merged.df_dispersion,
            factor=replace(self.factor, inflation=inflation),
        )
