"""The pilot: the ridge fit that stands in for the truth in the bootstrap, and its error variance.

Notation: the data have n rows and are on their principal axes (`core/spectrum.py`). Axis j has the
singular value d_j and the response c_j, of which a penalty k takes away the share
``s_j = k / (d_j^2 + k)``, its shrinkage. The fit has ``edf = unpenalised columns + sum(1 - s)``.
`ols_df` and `df_total` are the residual df at k = 0 and k = inf.

A pilot at the minimum of a flat criterion would be at the mercy of chance. So the default pilots
read their criterion as a deviance D(k), minus twice a log likelihood, and take the k whose edf is
the mean of edf under the weights ``exp(-D / 2)`` and a prior that is flat in edf (`grid.py`).

    averaged_k, independent_pilot    independent rows, each left out in turn
    validated_k, dependent_pilot     groups or time
    cautious_pilot                   the paper's random splits
    ols_pilot                        the paper's own pilot
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ridgeformula.core import criteria
from ridgeformula.core.arrays import Floats, squares
from ridgeformula.core.rotation import RotatedRows
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.curves import best_k
from ridgeformula.resampling.grid import KGrid, log_error

# The weight of the test error in the error variance for dependent rows. More scored better on real
# panels, but overshrank simulated ones badly.
_TEST_WEIGHT = 0.6
# Residual df for each axis. Up to the first `cautious_pilot` takes the corrected AIC, and from the
# second it needs no more than strict GCV. In between its edf moves from the one's to the other's.
_CRAMPED, _ROOMY = 1, 2
_OFF_THE_POLE = 0.01  # residual df to keep beyond where a criterion divides by zero


@dataclass(frozen=True)
class Pilot:
    """For a stack of responses, each field has one more axis in front."""

    k: Any
    signal: Floats  # its fitted values, on the penalised axes: ``(1 - s) c``
    variance: Any  # of the errors
    centred: bool = True  # whether its residuals are centred before they are resampled
    refuted: float = 0.0  # how far the guard moved it from the first choice, from 0 to 1

    @classmethod
    def at(cls, spectrum: Spectrum, k: Floats | float, variance: Floats | float) -> Pilot:
        return cls(k, spectrum.c * (1 - spectrum.shrinkage(k)), variance)

    def moved(self, source: Spectrum, target: Spectrum) -> Pilot:
        """The same fitted values, on the axes of the same rows under another penalty."""
        fitted = source.axes.penalized.expand(self.signal[:, None])
        return replace(self, signal=target.axes.penalized.project(fitted)[:, 0])

    # Rotated rows have the columns ``[unpenalised axes, penalised axes, OLS residual]``. The next
    # two methods give the vector that such a row is multiplied by.

    def fitted(self, spectrum: Spectrum) -> Floats:
        """For the pilot's fitted values, less the unpenalised part, which every split fits."""
        return np.concatenate([np.zeros(spectrum.n_unpenalized), self.signal, [0.0]])

    def residual(self, spectrum: Spectrum) -> Floats:
        """For its residuals, scaled so that their mean square is `variance`."""
        left = spectrum.c - self.signal
        rss = spectrum.ols_rss + squares(left)
        factor = np.sqrt(self.variance * spectrum.nobs / (rss or 1.0))
        return factor * np.concatenate([np.zeros(spectrum.n_unpenalized), left, [1.0]])

    def errors(self, rotated: RotatedRows) -> Floats:
        """The errors to resample, one for each row."""
        errors = rotated.values() @ self.residual(rotated.spectrum)
        if self.centred:
            errors -= errors.mean()
            errors *= np.sqrt(self.variance * len(errors) / (squares(errors) or 1.0))
        return errors


def averaged_k(spectrum: Spectrum, grid: KGrid, log_left_out: Floats) -> Floats:
    """D is the mean of REML's deviance and that of the leave-one-out error: each has bad cases."""
    with np.errstate(divide="ignore"):  # in responses that are not shrunk
        reml = criteria.reml(spectrum, grid.shrinkage)
    return grid.mean_k((reml + spectrum.df_total * log_left_out) / 2)


def independent_pilot(spectrum: Spectrum, k: Floats) -> Pilot:
    # REML's variance, (RSS + penalty) / df_total, grows with k. RSS / (n - edf) equals it at REML's
    # k, and grows much less.
    rss, df_resid = spectrum.rss(k[..., None])[..., 0], spectrum.df_resid(k)
    return Pilot.at(spectrum, k, rss / np.where(df_resid > 0, df_resid, 1.0))


def validated_k(grid: KGrid, test_mse: Floats, df: float) -> Floats:
    """D is that of the error on the splits, with as many df as there are independent errors."""
    return grid.mean_k(df * log_error(test_mse))


def dependent_pilot(spectrum: Spectrum, k: float, test_mse: float) -> Pilot:
    """The residuals are too small, since the pilot has fitted part of the errors that rows share.
    The test errors are too large, since they hold its own error. The variance lies between."""
    training_mse = spectrum.rss(k) / spectrum.nobs
    return Pilot.at(spectrum, k, float(training_mse ** (1 - _TEST_WEIGHT) * test_mse**_TEST_WEIGHT))


def cautious_pilot(spectrum: Spectrum) -> Pilot:
    """The minimum of a criterion that costs edf more dearly than GCV does."""

    def strict_gcv(ks: Floats) -> Floats:
        """``RSS / (n - edf - 1)^2``."""
        return criteria.gcv(spectrum, spectrum.shrinkage(ks), extra_df=-1)

    def corrected_aic(ks: Floats) -> Floats:
        """``log RSS + 2 (edf + 1) / (n - edf - 2)`` (Hurvich, Simonoff and Tsai, 1998)."""
        df_resid, rss = spectrum.df_resid(ks), np.maximum(spectrum.rss(ks), np.finfo(float).tiny)
        return np.log(rss) + 2 * (spectrum.nobs - df_resid + 1) / (df_resid - 2)

    def least(score: Callable[[Floats], Floats], pole: int) -> float:
        lower = spectrum.k_for_df_resid(pole + _OFF_THE_POLE)
        return best_k(score, spectrum, spectrum.k_range(lower))

    # With few residual df for each axis, even the strict GCV often runs towards interpolation.
    room = spectrum.ols_df / len(spectrum.d) if len(spectrum.d) else _ROOMY
    if room >= _ROOMY:
        k = least(strict_gcv, 1)
    elif room <= _CRAMPED:
        k = least(corrected_aic, 2)
    else:
        dfs = spectrum.df_resid(np.array([least(corrected_aic, 2), least(strict_gcv, 1)]))
        k = spectrum.k_for_df_resid(float(np.interp(room, [_CRAMPED, _ROOMY], dfs)))
    trace = spectrum.ols_df + squares(spectrum.shrinkage(k))  # tr((I - H)^2)
    return Pilot.at(spectrum, k, float(spectrum.rss(k) / trace))


def ols_pilot(spectrum: Spectrum) -> Pilot:
    """OLS, with its raw residuals."""
    if not spectrum.ols_df:
        raise RidgeError(
            f"An OLS pilot passes through all {spectrum.nobs} rows and leaves no errors to "
            "resample. Use PrK(pilot='ridge'), the default."
        )
    return Pilot(0.0, spectrum.c, spectrum.ols_rss / spectrum.nobs, centred=False)
