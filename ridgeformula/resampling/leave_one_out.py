"""The PrK bootstrap on the n splits that leave one row out, which need no new decomposition.

A bootstrap response is ``y* = f + errors``, where f is the pilot's fit and the errors are
independent with its variance s2. With H the hat matrix at k, the fit without row i misses y*_i by
``((I - H) y*)_i / (1 - H_ii)``. Averaged over all errors, the square of that is

    (((I - H) f)_i^2 + s2 ((I - H)^2)_ii) / (1 - H_ii)^2,

a squared bias and a variance, and the MSEP is its mean over the rows. If every row has the mean
leverage edf / n, the mean is ``n E[RSS] / (n - edf)^2``: the GCV score of a response whose
squares on the axes are their expected values.

On the principal axes U (`core/spectrum.py`), k takes away the share s of each, its shrinkage. So
``(I - H) f = U (s signal)``, where `signal` is f on the axes. All figures are over var(y).
Rows that are equal in the predictors and y are copies, and n counts them once.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeformula.core import criteria
from ridgeformula.core.arrays import Floats, chunks, inverse, squares, sums_by
from ridgeformula.core.copies import copy_labels
from ridgeformula.core.leverage import Leverage
from ridgeformula.core.search import minimize_over_k
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.progress import track
from ridgeformula.resampling.bootstrap import MSEP, Bootstrap
from ridgeformula.resampling.curves import Curve
from ridgeformula.resampling.pilot import Pilot, averaged_pilot

# With more rows, their mean leverage can stand in for each one's, and the spectrum is all it takes.
FEW_ROWS = 256
_UNEQUAL = 1.5  # a mean square of ``1 - leverage`` this far above its squared mean forbids that
_GRID = 50  # about how many ks a search tries at once, each with a number for each axis


class LeaveOneOutBootstrap(Bootstrap):
    """`pilot`, `msep` and `correction` also serve a stack of responses, on a first axis."""

    @cached_property
    def _by_row(self) -> bool:
        """Whether each row has its own leverage, and not the mean of all."""
        spectrum = self.problem.spectrum
        if not self.problem.rotated.at_hand:
            return False
        if spectrum.n_distinct <= FEW_ROWS:
            return True
        if spectrum.ols_df > spectrum.rank / 2:
            return False
        # Near interpolation a few rows, such as near-copies, can hold all the residual df.
        complement = self._leverage.complement(spectrum.shrinkage(spectrum.k_floor))
        return bool(np.mean(complement**2) > _UNEQUAL * complement.mean() ** 2)

    @cached_property
    def _leverage(self) -> Leverage:
        spectrum, rows = self.problem.spectrum, self.problem.rotated.values()
        if spectrum.copies:  # a row is left out with its copies, as one row with all their weight
            labels, ones = copy_labels(self.problem.source), self.problem.rows.x[:, 0]
            shares = ones / np.sqrt(np.bincount(labels, ones**2))[labels]
            rows = sums_by(labels, spectrum.n_distinct, shares, rows)
        return Leverage.of(rows, spectrum, spectrum.n_distinct)

    def _ridge_pilot(self) -> Pilot:
        spectrum = self.problem.spectrum
        if not self._by_row:
            return averaged_pilot(spectrum, partial(criteria.gcv, spectrum))
        return averaged_pilot(spectrum, lambda s: squares(self._leverage.left_out(s, spectrum.c)))

    @property
    def _variance(self) -> Floats:
        """s2: of a distinct row's error, with the weight of its copies."""
        spectrum = self.problem.spectrum
        return np.asarray(self.pilot.variance * (spectrum.nobs / spectrum.n_distinct))

    @cached_property
    def _relative(self) -> tuple[Floats, Floats]:
        """The pilot's signal (..., axes) and s2 (..., 1), for a y whose variance is 1."""
        spectrum = self.problem.spectrum
        unit = self.problem.y_variance * (spectrum.nobs - 1) / (spectrum.n_distinct - 1)
        return self.pilot.signal / np.sqrt(unit)[..., None], (self._variance / unit)[..., None]

    def _squared_errors(self, ks: Floats, uncertainty: Floats | None = None) -> Floats:
        """Each row's expected squared error (..., ks, rows); one row if all have the mean leverage.

        `uncertainty` lets f vary about the pilot's fit: by this variance on each axis, over s2.
        """
        spectrum, (signal, s2) = self.problem.spectrum, self._relative
        axis_noise = s2 if uncertainty is None else s2 * (1 + uncertainty)  # of y* on each axis
        if not self._by_row:
            expected_c, expected_rss = np.sqrt(signal**2 + axis_noise), spectrum.ols_df * s2[..., 0]
            expected = replace(spectrum, c=expected_c, ols_rss=expected_rss)
            return spectrum.n_distinct * _gcv(expected, ks)[..., None]
        leverage = self._leverage
        shrinkage = spectrum.least_shrinkage(ks)  # with a tiny k for 0, where a ratio may be 0 / 0
        bias = shrinkage * signal[..., None, :] @ leverage.u
        if uncertainty is not None:
            variance = shrinkage**2 * axis_noise[..., None, :] @ leverage.u2
            variance += s2[..., None] * leverage.ols_complement
        else:  # `complement` gives the diagonal of I - H from s, and of (I - H)^2 from s^2
            variance = s2[..., None] * leverage.complement(shrinkage**2)
        return (bias**2 + variance) / leverage.complement(shrinkage) ** 2

    @cached_property
    def correction(self) -> Any:
        """A factor of at least 1 on the reported MSEP. The pilot has shrunk away part of the
        signal, so f is easier to predict than the truth: by a quarter, for wide and noisy data.

        The factor is the MSEP at the pilot's k with f drawn from its posterior, which has the
        variance ``s2 (1 - s)`` on each axis, over that with f fixed. Against it stands that the
        real fit trains on n rows and not n - 1, which leaves one more residual df.
        """
        spectrum, k = self.problem.spectrum, np.asarray(self.pilot.k)
        drawn = self._squared_errors(k[..., None], 1 - spectrum.shrinkage(k)).sum(axis=(-2, -1))
        fixed = self._squared_errors(k[..., None]).sum(axis=(-2, -1))
        df = spectrum.df_resid(k)
        return np.maximum(drawn * inverse(fixed) * df / (df + 1), 1.0)

    def msep(self, ks: Floats) -> Floats:
        errors = self._squared_errors(ks)
        return errors.sum(axis=-1) / errors.shape[-1]

    def curve(self, ks: Floats) -> Curve:
        errors = self._squared_errors(ks)
        count = errors.shape[1]
        spread = errors.std(axis=1, ddof=1) / count**0.5 if self._by_row else None
        return Curve(MSEP, ks, errors.mean(axis=1), spread)

    def _draw_ks(self) -> Floats:
        """Draw responses y*, and give each the k with its least error at the mean leverage."""
        spectrum, rng, k_range = self.problem.spectrum, self._rng(), self.k_range
        ks = np.full(self.shape[0] * self.shape[1], k_range.lower)
        if k_range.lower < k_range.upper:
            for part in track(chunks(len(ks), 6 * spectrum.rank + _GRID, least=8), "Bootstrap"):
                noise, ols_rss = self._draw_errors(rng, part.stop - part.start)
                drawn = replace(spectrum, c=self.pilot.signal + noise, ols_rss=ols_rss)
                ks[part] = minimize_over_k(partial(_gcv, drawn), k_range)
        return ks.reshape(self.shape)

    def _draw_errors(self, rng: Generator, count: int) -> tuple[Floats, Floats]:
        """The errors of `count` responses on the penalised axes, and the RSS that OLS leaves."""
        spectrum, rotated = self.problem.spectrum, self.problem.rotated
        if not self._by_row or spectrum.copies:  # sums of many resampled errors are normal
            s2 = float(self._variance)
            noise = rng.normal(scale=s2**0.5, size=(count, len(spectrum.d)))
            return noise, s2 * rng.gamma(spectrum.ols_df / 2, 2, count)  # chi-squared, df >= 0
        errors = self.pilot.errors(rotated)
        drawn = errors[rng.integers(len(errors), size=(count, len(errors)))]
        on_axes = drawn @ rotated.values()[:, :-1]
        ols_rss = (squares(drawn) - squares(on_axes)).clip(0) * (spectrum.ols_df > 0)
        return on_axes[:, spectrum.n_unpenalized :], ols_rss


def _gcv(spectrum: Spectrum, ks: Floats) -> Floats:
    """Where OLS interpolates, the score is 0 / 0 at k = 0, and its limit is wanted."""
    shrinkage = spectrum.shrinkage(ks) if spectrum.ols_df else spectrum.least_shrinkage(ks)
    return criteria.gcv(spectrum, shrinkage)
