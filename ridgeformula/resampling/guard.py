"""The guard: a k that the observed errors refute is moved to where they are least.

The bootstrap takes the truth to be linear, with coefficients that are alike and errors of one
variance. The errors with which the observed rows are predicted on the same splits, CV(k), assume
none of that, but are noisy. So they only overrule. With df independent errors,

    excess(k) = df log(CV(k) / least CV)

is like a likelihood ratio statistic, with one degree of freedom for k. A k is kept while its excess
is small, and is replaced once it is large. In between it moves gradually, so that no row is the one
that makes it jump.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.resampling.grid import KGrid, log_error

# About the 5% and the 0.5% points of chi-squared on one df. Where its assumptions hold, the
# bootstrap's k is the better one, so chance alone must seldom move it far.
DOUBTED, REFUTED = 4.0, 8.0
# Near interpolation CV rests on a few residual df, and can be small by luck. Each that a k lacks of
# ten, or of half the rows, adds to its deviance what AIC asks of a parameter.
_LEAST_DF, _PER_MISSING_DF = 10, 2.0
# Too large a k costs at most var(y), and too small a one has no such bound: new rows far out meet
# its noise. So the evidence that a larger k needs is this much less, one parameter's worth again.
_FOR_CAUTION = 2.0
# With enough rows, a gap of no consequence is significant. So the evidence is that which this many
# would give, and a k within 1% of the least error is kept.
_MOST_DF = 400


@dataclass(frozen=True)
class Guard:
    """For one response or a stack. Errors are mean squared errors, in any one unit."""

    grid: KGrid
    df: float
    deviance: Floats  # (..., ks): ``df log CV``, and inf for a k that cannot refute another

    @classmethod
    def of(cls, spectrum: Spectrum, grid: KGrid, errors: Floats, df: float) -> Guard:
        df_resid = spectrum.ols_df + grid.shrinkage.sum(axis=1)
        missing = (min(_LEAST_DF, spectrum.nobs / 2) - df_resid).clip(0)
        deviance = df * log_error(errors) + _PER_MISSING_DF * missing
        return cls(grid, df, np.where(grid.in_range & grid.shrunk[..., None], deviance, np.inf))

    def within(self, lower: Floats | float, upper: float) -> Guard:
        """With only these ks to refute another."""
        ks = self.grid.ks
        allowed = (np.asarray(lower)[..., None] <= ks) & (ks <= upper)
        return Guard(self.grid, self.df, np.where(allowed, self.deviance, np.inf))

    def excess(self, ks: Floats, errors: Floats) -> Floats:
        """Of some ks (..., K) with these errors."""
        rivals = self.deviance[..., None, :] - _FOR_CAUTION * (self.grid.ks > ks[..., None])
        return (self.df * log_error(errors) - rivals.min(axis=-1)) * min(_MOST_DF / self.df, 1)

    def refutation(self, ks: Floats, errors: Floats) -> Floats:
        """From 0 for a k that is kept, to 1 for one that is replaced."""
        return np.clip((self.excess(ks, errors) - DOUBTED) / (REFUTED - DOUBTED), 0, 1)

    def moved(self, k: float, share: float) -> float:
        """That share of the way, in log k, to the least CV."""
        # A mean under weights twice as sharp as the likelihood stays within about one unit of the
        # least deviance. Unlike the minimiser, it does not jump between dips of equal depth.
        weights, log_ks = np.exp(self.deviance.min() - self.deviance), self.grid.log_ks
        best = weights @ log_ks / weights.sum()
        start = np.log(np.clip(k, self.grid.ks[0], self.grid.ks[-1]))
        return float(np.exp(start + share * (best - start)))
