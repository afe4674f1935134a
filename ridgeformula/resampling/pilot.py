"""The pilot: the ridge fit that stands in for the truth in the bootstrap, and its error variance.

Notation: the data have n rows and are on their principal axes (`core/spectrum.py`). Axis j has the
singular value d_j and the response c_j, of which a penalty k takes away the share
``s_j = k / (d_j^2 + k)``, its shrinkage. The fit has ``edf = unpenalised columns + sum(1 - s)``.
`ols_df` and `df_total` are the residual df at k = 0 and k = inf. `nobs` counts all rows, and
`n_distinct` counts copied rows once.

A pilot at the minimum of a flat criterion would be at the mercy of chance. So the default pilots
read their criterion as a deviance D(k), minus twice a log likelihood, and take the k whose edf is
the mean of edf under the weights ``exp(-D / 2)`` and a prior that is flat in edf.

    averaged_pilot    independent rows, each left out in turn
    validated_pilot   groups or time
    cautious_pilot    the paper's random splits
    ols_pilot         the paper's own pilot
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ridgeformula.core import criteria
from ridgeformula.core.arrays import Floats, inverse, squares
from ridgeformula.core.rotation import RotatedRows
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.curves import best_k
from ridgeformula.resampling.validation import CrossValidation

# The grid of `_mean_k` reaches to where the prior has no mass left: 1% of the smallest scale that
# k has, and so far above the largest d^2 that under 0.4% of any axis is kept.
_BELOW, _ABOVE = 100, 300
# A sum over a grid gives the mean of a normal curve to three digits if its step is at most about
# 1.5 sd. `_log_k_grid` has the sd as sqrt(2 / axes), and 2.2 is about 1.5 sqrt(2).
_STEP_TIMES_ROOT_AXES = 2.2
_LONGEST_STEP = 0.6  # in log k: s itself bends over about this much
# The weight of the test error in the error variance for dependent rows. More scored better on real
# panels, but overshrank simulated ones badly.
_TEST_WEIGHT = 0.6
_ROOMY = 2  # residual df for each axis, with which `cautious_pilot` needs no more than strict GCV
_OFF_THE_POLE = 0.01  # residual df to keep beyond where a criterion divides by zero


@dataclass(frozen=True)
class Pilot:
    """For a stack of responses, each field has one more axis in front."""

    k: Any
    signal: Floats  # its fitted values, on the penalised axes: ``(1 - s) c``
    variance: Any  # of the errors
    centred: bool = True  # whether its residuals are centred before they are resampled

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


def averaged_pilot(spectrum: Spectrum, left_out_error: Callable[[Floats], Floats]) -> Pilot:
    """D is the mean of REML's deviance and that of the leave-one-out error: each has bad cases.

    `left_out_error` maps the shrinkage (ks, axes) to that error, up to a factor.
    """

    def deviance(ks: Floats, shrinkage: Floats) -> Floats:
        left_out = spectrum.df_total * np.log(left_out_error(shrinkage))
        return (criteria.reml(spectrum, shrinkage) + left_out) / 2

    k = _mean_k(spectrum, deviance, independent_share=1.0)
    # REML's variance, (RSS + penalty) / df_total, grows with k. RSS / (n - edf) equals it at REML's
    # k, and grows much less.
    rss, df_resid = spectrum.rss(k[..., None])[..., 0], spectrum.df_resid(k)
    return Pilot.at(spectrum, k, spectrum.variance(rss, np.where(df_resid > 0, df_resid, 1.0)))


def validated_pilot(validation: CrossValidation) -> Pilot:
    """D is that of the error on the splits, which has as many df as there are independent errors.

    The residuals are too small, since the pilot has fitted part of the errors that rows share. The
    test errors are too large, since they hold its own error. The variance lies between, in logs.
    """
    spectrum, df = validation.splits.problem.spectrum, validation.splits.splitter.df

    def deviance(ks: Floats, shrinkage: Floats) -> Floats:
        return df * np.log(validation.mse(ks))

    k = float(_mean_k(spectrum, deviance, min(df / spectrum.n_distinct, 1)))
    training_mse, test_mse = spectrum.rss(k) / spectrum.nobs, validation.mse(np.array([k]))[0]
    return Pilot.at(spectrum, k, float(training_mse ** (1 - _TEST_WEIGHT) * test_mse**_TEST_WEIGHT))


def cautious_pilot(spectrum: Spectrum) -> Pilot:
    """The minimum of a criterion that costs edf more dearly than GCV does."""

    def strict_gcv(ks: Floats) -> Floats:
        """``RSS / (n - edf - 1)^2``."""
        return criteria.gcv(spectrum, spectrum.shrinkage(ks), extra_df=-1)

    def corrected_aic(ks: Floats) -> Floats:
        """``log RSS + 2 (edf + 1) / (n - edf - 2)`` (Hurvich, Simonoff and Tsai, 1998)."""
        df_resid, rss = spectrum.df_resid(ks), np.maximum(spectrum.rss(ks), np.finfo(float).tiny)
        return np.log(rss) + 2 * (spectrum.n_distinct - df_resid + 1) / (df_resid - 2)

    # With few residual df for each axis, even the strict GCV often runs towards interpolation.
    roomy = spectrum.ols_df >= _ROOMY * len(spectrum.d)
    score, pole = (strict_gcv, 1) if roomy else (corrected_aic, 2)
    k = best_k(score, spectrum, spectrum.k_range(spectrum.k_for_df_resid(pole + _OFF_THE_POLE)))
    trace = spectrum.ols_df + squares(spectrum.shrinkage(k))  # tr((I - H)^2)
    return Pilot.at(spectrum, k, float(spectrum.variance(spectrum.rss(k), trace)))


def ols_pilot(spectrum: Spectrum) -> Pilot:
    """OLS, with its raw residuals."""
    if not spectrum.ols_df:
        raise RidgeError(
            f"An OLS pilot passes through all {spectrum.nobs} rows and leaves no errors to "
            "resample. Use PrK(pilot='ridge'), the default."
        )
    return Pilot(0.0, spectrum.c, spectrum.ols_rss / spectrum.nobs, centred=False)


def _mean_k(
    spectrum: Spectrum, deviance: Callable[[Floats, Floats], Floats], independent_share: float
) -> Floats:
    """For each response, the k with the mean edf. `deviance` takes ks and their shrinkage."""
    has_noise = (np.asarray(spectrum.ols_rss) > 0) | (spectrum.ols_df == 0)
    shrunk = spectrum.c.any(axis=-1) & has_noise  # with no signal or no noise, k is 0
    if not shrunk.any():
        return np.zeros(shrunk.shape)
    log_ks, in_range = _log_k_grid(spectrum, shrunk, independent_share)
    ks = np.exp(log_ks)
    shrinkage = spectrum.shrinkage(ks)
    lost = shrinkage.sum(axis=1)  # the edf that each k takes away
    prior = lost - squares(shrinkage)  # sum(s (1 - s)) = -d edf / d log k, so it is flat in edf
    with np.errstate(divide="ignore", invalid="ignore"):  # in responses that are not shrunk
        found = np.where(in_range, deviance(ks, shrinkage), np.inf)
        weights = prior * np.exp((found.min(axis=-1, keepdims=True) - found) / 2)
    mean_lost = weights @ lost / weights.sum(axis=-1)

    def log_odds(lost: Floats) -> Floats:
        """Of the mean shrinkage: nearly a line in log k, and for one axis ``log(k / d^2)``."""
        return np.log(lost / (len(spectrum.d) - lost))

    return np.where(shrunk, np.exp(np.interp(log_odds(mean_lost), log_odds(lost), log_ks)), 0.0)


def _log_k_grid(spectrum: Spectrum, shrunk: Any, independent_share: float) -> tuple[Floats, Any]:
    """Rising values of log k, and which of them are in each response's own range.

    The step follows the sharpest dip that D can have. Each axis tells as much about log k as one
    observation does about a log variance, which gives an sd of ``sqrt(2 / axes)``. If only a share
    of the rows' errors are independent, so is that share of the information.
    """
    d2 = spectrum.d**2
    # With little noise, the weight lies near ``error variance / ||b||^2``, far below every d^2.
    # ``c^2 @ (1 / d^2)`` is OLS's ||b||^2, the largest, so this is a safe lower end.
    noise_to_signal = spectrum.ols_rss / spectrum.nobs * inverse(spectrum.c**2 @ (1 / d2))
    known = shrunk & (noise_to_signal > 0) & (spectrum.ols_df > 0)
    lowest = np.log(np.where(known, noise_to_signal, np.inf).clip(max=d2[-1]) / _BELOW)
    step = min(_STEP_TIMES_ROOT_AXES / np.sqrt(len(d2) * independent_share), _LONGEST_STEP)
    log_ks = np.arange(np.log(_ABOVE * d2[0]), lowest.min(), -step)[::-1]
    return log_ks, log_ks > lowest[..., None]
