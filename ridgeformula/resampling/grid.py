"""A grid of k that is fine enough to average over, for one response or a stack.

Axis j has the singular value d_j and the response c_j, of which k takes away the share
``s_j = k / (d_j^2 + k)``. A deviance D(k) is minus twice a log likelihood.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgeformula.core import averaging
from ridgeformula.core.arrays import Bools, Floats, inverse
from ridgeformula.core.spectrum import Spectrum

# The grid reaches to where a prior on edf has no mass left: 1% of the smallest scale that k has,
# and so far above the largest d^2 that under 0.4% of any axis is kept.
_BELOW, _ABOVE = 100, 300
# A sum over a grid gives the mean of a normal curve to three digits if its step is at most about
# 1.5 sd. `KGrid.of` has the sd as sqrt(2 / axes), and 2.2 is about 1.5 sqrt(2).
_STEP_TIMES_ROOT_AXES = 2.2
_LONGEST_STEP = 0.6  # in log k: s itself bends over about this much
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class KGrid:
    log_ks: Floats  # rising
    shrinkage: Floats  # (ks, axes)
    in_range: Bools  # (..., ks): each response's own part of the grid
    shrunk: Bools  # (...): False for a response with no signal or no noise, whose k is 0

    @classmethod
    def of(cls, spectrum: Spectrum, independent_share: float = 1.0) -> KGrid | None:
        """None if no response is shrunk. The step follows the sharpest dip that D can have.

        Each axis tells as much about log k as one observation does about a log variance, which
        gives an sd of ``sqrt(2 / axes)``. If only a share of the rows' errors are independent, so
        is that share of the information.
        """
        has_noise = (np.asarray(spectrum.ols_rss) > 0) | (spectrum.ols_df == 0)
        shrunk, d2 = spectrum.c.any(axis=-1) & has_noise, spectrum.d**2
        if not shrunk.any():
            return None
        # With little noise, the weight lies near ``error variance / ||b||^2``, far below every d^2.
        # ``c^2 @ (1 / d^2)`` is OLS's ||b||^2, the largest, so this is a safe lower end.
        noise_to_signal = spectrum.ols_rss / spectrum.nobs * inverse(spectrum.c**2 @ (1 / d2))
        known = shrunk & (noise_to_signal > 0) & (spectrum.ols_df > 0)
        lowest = np.log(np.minimum(np.where(known, noise_to_signal, np.inf), d2[-1]) / _BELOW)
        step = min(_STEP_TIMES_ROOT_AXES / np.sqrt(len(d2) * independent_share), _LONGEST_STEP)
        log_ks = np.arange(np.log(_ABOVE * d2[0]), lowest.min(), -step)[::-1]
        return cls(log_ks, spectrum.shrinkage(np.exp(log_ks)), log_ks > lowest[..., None], shrunk)

    @property
    def ks(self) -> Floats:
        return np.exp(self.log_ks)

    def posterior(self, deviance: Floats) -> Floats:
        """The weights ``exp(-D / 2)`` times a prior that is flat in edf. They add up to 1."""
        found = np.where(self.in_range, np.where(self.shrunk[..., None], deviance, 0.0), np.inf)
        return averaging.posterior(averaging.edf_slope(self.shrinkage), found)

    def mean_k(self, deviance: Floats) -> Floats:
        """For each response, the k whose edf is the posterior mean."""
        lost = self.shrinkage.sum(axis=1)  # the edf that each k takes away

        def log_odds(lost: Floats) -> Floats:
            """Of the mean shrinkage: nearly a line in log k, and for one axis ``log(k / d^2)``."""
            return np.log(lost / (self.shrinkage.shape[1] - lost))

        log_k = np.interp(log_odds(self.posterior(deviance) @ lost), log_odds(lost), self.log_ks)
        return np.where(self.shrunk, np.exp(log_k), 0.0)


def log_error(errors: Floats) -> Floats:
    """The logarithm of mean squared errors, which are 0 for a response without noise."""
    return np.log(np.maximum(errors, _TINY))
