"""The pilot: the fit that stands in for the truth, and the errors to add to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ridgeformula.core.arrays import Floats, inverse, squares
from ridgeformula.core.rotation import RotatedRows
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.curves import best_k
from ridgeformula.resampling.validation import CrossValidation


@dataclass(frozen=True)
class Pilot:
    """For a stack of responses, each field has one more axis in front."""

    k: Any
    signal: Floats  # its fitted values, on the penalised axes
    variance: Any  # of the errors
    centred: bool = True  # whether its residuals are centred before they are resampled

    @classmethod
    def at(cls, spectrum: Spectrum, k: Floats | float, variance: Floats | float) -> Pilot:
        return cls(k, spectrum.c * (1 - spectrum.shrinkage(k)), variance)

    def moved(self, source: Spectrum, target: Spectrum) -> Pilot:
        """The same fitted values, on the axes of the same rows under another penalty."""
        fitted = source.axes.penalized.expand(self.signal[:, None])
        return replace(self, signal=target.axes.penalized.project(fitted)[:, 0])

    def fitted(self, spectrum: Spectrum) -> Floats:
        """The combination of the rotated columns that gives the penalised part of its fit."""
        return np.concatenate([np.zeros(spectrum.n_unpenalized), self.signal, [0.0]])

    def residual(self, spectrum: Spectrum) -> Floats:
        """The one that gives its residuals, scaled so that their mean square is `variance`."""
        left = spectrum.c - self.signal
        factor = np.sqrt(self.variance * spectrum.nobs / (spectrum.ols_rss + squares(left) or 1.0))
        return factor * np.concatenate([np.zeros(spectrum.n_unpenalized), left, [1.0]])

    def errors(self, rotated: RotatedRows) -> Floats:
        """The errors to resample."""
        errors = rotated.values @ self.residual(rotated.problem.spectrum)
        if self.centred:
            errors -= errors.sum() / len(errors)
            errors *= np.sqrt(self.variance * len(errors) / (squares(errors) or 1.0))
        return errors


def _mean_k(spectrum: Spectrum, deviance: Callable[[Floats, Floats], Floats], df: float) -> Floats:
    """The k whose edf is the mean over all k, weighted by ``exp(-deviance / 2)``.

    A pilot at the minimum of a flat criterion would be at its mercy. `deviance` takes ks and their
    shrinkage (ks, axes). It rests on `df` independent parts, which bounds how sharp its dip is.
    """
    d2, c2, rss = spectrum.d**2, spectrum.c**2, np.asarray(spectrum.ols_rss)
    # With nothing to shrink, or no noise to shrink away, k is 0.
    shrunk = c2.any(axis=-1) & ((rss > 0) | (spectrum.ols_df == 0))
    if not shrunk.any():
        return np.zeros(rss.shape)
    # With little noise, the weight lies far below every d^2.
    noise = rss / spectrum.nobs * inverse(c2 @ (1 / d2)) * (spectrum.ols_df > 0)
    low = np.log(np.where(shrunk & (noise > 0), noise, d2[-1]).clip(max=d2[-1]) / 100)
    step = min(2.2 / np.sqrt(len(d2) * min(df / spectrum.n_distinct, 1)), 0.6)
    logs = np.arange(np.log(300 * d2[0]), low.min(), -step)[::-1]
    ks = np.exp(logs)
    shrinkage = spectrum.shrinkage(ks)
    lost = shrinkage.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):  # in responses that are not shrunk
        found = np.where(logs > low[..., None], deviance(ks, shrinkage), np.inf)
        # The last factor is d edf / d log k, which makes the prior flat in edf.
        weights = np.exp((found.min(-1, keepdims=True) - found) / 2) * (lost - squares(shrinkage))
    mean = weights @ lost / weights.sum(axis=-1)
    # The log odds of the shrinkage are nearly a straight line in log k.
    log_k = np.interp(np.log(mean / (len(d2) - mean)), np.log(lost / (len(d2) - lost)), logs)
    return np.where(shrunk, np.exp(log_k), 0.0)


def averaged_pilot(spectrum: Spectrum, loocv: Callable[[Floats], Floats] | None) -> Pilot:
    """For independent rows: k is weighted by REML and by leave-one-out error, half each.

    Either criterion alone has bad cases. `loocv` takes shrinkage; without it, GCV stands in.
    """
    c2, df = spectrum.c**2, spectrum.n_distinct - spectrum.n_unpenalized
    ols_rss = np.asarray(spectrum.ols_rss)

    def deviance(ks: Floats, shrinkage: Floats) -> Floats:
        if loocv is None:
            df_resid = spectrum.ols_df + shrinkage.sum(axis=1)
            errors = (ols_rss[..., None] + c2 @ shrinkage.T**2) / df_resid**2
        else:
            errors = loocv(shrinkage)
        reml = df * np.log(ols_rss[..., None] + c2 @ shrinkage.T) - np.log(shrinkage).sum(axis=1)
        return (reml + df * np.log(errors)) / 2

    k = _mean_k(spectrum, deviance, spectrum.n_distinct)
    # At REML's k this is REML's variance. Unlike that, it hardly grows if k is too large.
    shrinkage = spectrum.shrinkage(k)
    rss, df_resid = ols_rss + np.vecdot(shrinkage**2, c2), spectrum.ols_df + shrinkage.sum(axis=-1)
    return Pilot.at(spectrum, k, spectrum.variance(rss, df_resid.clip(1e-300)))


def validated_pilot(validation: CrossValidation) -> Pilot:
    """For dependent rows: k is weighted by the error on the splits.

    Its residuals are too small, since it has fitted part of the errors that rows share. Its test
    errors are too large, since they hold its own error. The variance lies between, in logs.
    """
    spectrum, df = validation.splits.problem.spectrum, validation.splits.splitter.df
    k = float(_mean_k(spectrum, lambda ks, _: df * np.log(validation.mse(ks)), df))
    own, tested = spectrum.rss(k) / spectrum.nobs, validation.mse(np.array([k]))[0]
    return Pilot.at(spectrum, k, float(own**0.4 * tested**0.6))


def cautious_pilot(spectrum: Spectrum) -> Pilot:
    """For random splits: the minimum of a criterion that charges more for edf than GCV does."""

    def strict_gcv(ks: Floats) -> Floats:
        return spectrum.rss(ks) / (spectrum.df_resid(ks) - 1) ** 2

    def aicc(ks: Floats) -> Floats:
        df = spectrum.df_resid(ks)
        return np.log(spectrum.rss(ks) + 1e-300) + 2 * (spectrum.n_distinct - df + 1) / (df - 2)

    # With few residual df for each axis, even the strict GCV often runs towards interpolation.
    roomy = spectrum.ols_df >= 2 * len(spectrum.d)
    score, least_df = (strict_gcv, 1.01) if roomy else (aicc, 2.01)
    k = best_k(score, spectrum, spectrum.k_range(spectrum.k_for_df_resid(least_df)))
    trace = spectrum.ols_df + squares(spectrum.shrinkage(k))  # tr((I - H)^2)
    return Pilot.at(spectrum, k, float(spectrum.variance(spectrum.rss(k), trace)))


def ols_pilot(spectrum: Spectrum) -> Pilot:
    """The paper's, with its raw residuals."""
    if not spectrum.ols_df:
        raise RidgeError(
            f"An OLS pilot passes through all {spectrum.nobs} rows and leaves no errors to "
            "resample. Use PrK(pilot='ridge'), the default."
        )
    return Pilot(0.0, spectrum.c, spectrum.ols_rss / spectrum.nobs, centred=False)
