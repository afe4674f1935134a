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

With many rows the mean leverage chooses k, and the spectrum is all that takes. One more pass over
the rows then gives the observed leave-one-out error at two k, to report and to see whether the
guard needs it at all the others.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ridgeformula.core import criteria
from ridgeformula.core.arrays import Floats, chunks, inverse, squares
from ridgeformula.core.leverage import Leverage, left_out_mse
from ridgeformula.core.search import minimize_over_k
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.progress import track
from ridgeformula.resampling.bootstrap import MSEP, Bootstrap
from ridgeformula.resampling.curves import Curve
from ridgeformula.resampling.grid import KGrid, log_error
from ridgeformula.resampling.guard import DOUBTED, REFUTED, Guard
from ridgeformula.resampling.pilot import Pilot, averaged_k, independent_pilot

# Up to the first number of rows each has its own leverage, and from the second all have the mean.
# In between the two MSEPs are blended, so that no row is the one that changes the rule.
_FEW_ROWS, _MANY_ROWS = 160, 256
_MARGIN = 0.5  # of the guard's deviance, for what the two ks of `doubtful` may have missed
_FARTHEST = 30  # times PrK's k: the second of them is near enough to show the slope at the first
_UNLIKE = 1.03  # with a larger ratio a few rows make much of the error, and the line may not hold
_LARGEST_LOG = 10  # of a ratio of errors, against overflow
_GRID = 50  # about how many ks a search tries at once, each with a number for each axis


class LeaveOneOutBootstrap(Bootstrap):
    """A stack of responses can use `doubtful` and `unguarded`. The guard moves one at a time."""

    @property
    def _own_share(self) -> float:
        """The weight of each row's own leverage, against the mean of all."""
        return min(max((_MANY_ROWS - self.problem.nobs) / (_MANY_ROWS - _FEW_ROWS), 0.0), 1.0)

    def _blend(self, own: Callable[[], Floats], mean: Callable[[], Floats]) -> Floats:
        share = self._own_share
        if share in (0, 1):
            return own() if share else mean()
        return share * own() + (1 - share) * mean()

    @cached_property
    def _leverage(self) -> Leverage:
        return Leverage.of(self.problem.rotated.values(), self.problem.spectrum)

    @cached_property
    def _gcv_on_grid(self) -> Floats:
        assert self.grid is not None
        return self._over_variance(
            self.problem.nobs * criteria.gcv(self.problem.spectrum, self.grid.shrinkage)
        )

    def _over_variance(self, errors: Floats) -> Floats:
        return errors / np.asarray(self.problem.y_variance)[..., None]

    def _ridge_pilot(self) -> Pilot:
        spectrum = self.problem.spectrum
        if self.grid is None:
            return independent_pilot(spectrum, np.zeros(np.shape(spectrum.ols_rss)))
        left_out = self._blend(
            lambda: log_error(self.observed_on_grid), lambda: log_error(self._gcv_on_grid)
        )
        return independent_pilot(spectrum, averaged_k(spectrum, self.grid, left_out))

    def _pilot_at(self, k: float) -> Pilot:
        return independent_pilot(self.problem.spectrum, np.asarray(k))

    # What the observed rows say

    def observed(self, ks: Floats) -> Floats:
        if self._own_share:
            spectrum = self.problem.spectrum
            errors = self._leverage.left_out(spectrum.least_shrinkage(ks), spectrum.c)
            return self._over_variance(squares(errors) / errors.shape[-1])
        if self._probed and np.array_equal(ks[..., 0], self.unguarded.best_k) and ks.shape[-1] == 1:
            return self._probed[0]
        return self._over_variance(left_out_mse(self.problem.rotated, ks))

    @cached_property
    def _probed(self) -> list[Floats]:
        """The observed error at the unguarded k, once `doubtful` has made its pass."""
        return []

    @cached_property
    def unguarded(self) -> LeaveOneOutBootstrap:
        """The same bootstrap with the first pilot, whatever the rows say of it."""
        twin = replace(self, given=self.first_pilot)
        if self._own_share:
            vars(twin)["_leverage"] = self._leverage
        return twin

    @cached_property
    def best_k(self) -> Any:
        return (
            self.unguarded.best_k
            if self.pilot is self.first_pilot is not self.given
            else super().best_k
        )

    @cached_property
    def guard(self) -> Guard | None:
        return super().guard if self._own_share or self.doubtful else None

    @cached_property
    def doubtful(self) -> Any:
        """For each response, whether the guard may move the first pilot or the k that it gives.

        The log ratio of the observed error to GCV's is nearly a line in edf, over the ks that have
        a chance. So it is found at PrK's k, and at a larger one.
        """
        spectrum, grid, nobs = self.problem.spectrum, self.grid, self.problem.nobs
        if grid is None:
            return np.zeros(np.shape(spectrum.ols_rss), bool)
        own = np.stack(np.broadcast_arrays(self.unguarded.best_k, self.first_pilot.k), axis=-1)
        unlike: Any = False
        if self._own_share:
            errors, rivals = self.observed(own), self.observed_on_grid
        else:
            errors, rivals = self._through_gcv(own, grid)
            at_mean = self._over_variance(nobs * _gcv(spectrum, own))
            unlike = (errors > _UNLIKE * at_mean).any(axis=-1)
        guard = Guard.of(spectrum, grid, rivals, nobs)
        return unlike | (guard.excess(own, errors).max(axis=-1) > DOUBTED - _MARGIN)

    def _through_gcv(self, own: Floats, grid: KGrid) -> tuple[Floats, Floats]:
        """About the observed errors at these ks, of which the first is PrK's, and on the grid."""
        spectrum, nobs, k = self.problem.spectrum, self.problem.nobs, own[..., :1]

        def gcv(ks: Floats) -> Floats:
            return self._over_variance(nobs * _gcv(spectrum, ks))

        # The ratio adds up to about edf to a deviance, so no k beyond this one can win.
        rise = nobs * (log_error(self._gcv_on_grid) - log_error(gcv(k)))
        far = np.where(rise < REFUTED + spectrum.edf(k), grid.ks, 0.0).max(axis=-1, keepdims=True)
        probes = np.concatenate([k, np.minimum(far, _FARTHEST * k + grid.ks[0])], axis=-1)
        errors = self.observed(probes)
        self._probed.append(errors[..., :1])
        log_ratios, edfs = log_error(errors) - log_error(gcv(probes)), spectrum.edf(probes)
        slope = np.diff(log_ratios) * inverse(np.diff(edfs))

        def ratio(ks: Floats) -> Floats:
            # Beyond the second k the line could fall below 1, the ratio at k = inf.
            line = log_ratios[..., :1] + slope * (spectrum.edf(ks) - edfs[..., :1])
            return np.exp(
                line.clip(log_ratios.min(axis=-1, keepdims=True).clip(max=0), _LARGEST_LOG)
            )

        return gcv(own) * ratio(own), self._gcv_on_grid * ratio(grid.ks)

    # What the bootstrap expects

    @cached_property
    def _relative(self) -> tuple[Floats, Floats]:
        """The pilot's signal (..., axes) and s2 (..., 1), for a y whose variance is 1."""
        unit = np.asarray(self.problem.y_variance)
        return self.pilot.signal / np.sqrt(unit)[..., None], (self.pilot.variance / unit)[..., None]

    def _by_row(self, ks: Floats, uncertainty: Floats | None = None) -> Floats:
        """Each row's expected squared error (..., ks, rows), at its own leverage.

        `uncertainty` lets f vary about the pilot's fit: by this variance on each axis, over s2.
        """
        leverage, (signal, s2) = self._leverage, self._relative
        shrinkage = self.problem.spectrum.least_shrinkage(ks)  # a tiny k for 0, which may be 0 / 0
        errors = (shrinkage * signal[..., None, :] @ leverage.u) ** 2
        # `complement` gives the diagonal of I - H from s, and that of (I - H)^2 from s^2.
        noise = (
            shrinkage**2 if uncertainty is None else shrinkage**2 * (1 + uncertainty[..., None, :])
        )
        errors += s2[..., None] * leverage.complement(noise)
        errors /= leverage.complement(shrinkage) ** 2
        return errors

    def _at_mean_leverage(self, ks: Floats, uncertainty: Floats | None) -> Floats:
        spectrum, (signal, s2) = self.problem.spectrum, self._relative
        noise = s2 if uncertainty is None else s2 * (1 + uncertainty)
        expected_c, expected_rss = np.sqrt(signal**2 + noise), spectrum.ols_df * s2[..., 0]
        return spectrum.nobs * _gcv(replace(spectrum, c=expected_c, ols_rss=expected_rss), ks)

    def msep(self, ks: Floats, uncertainty: Floats | None = None) -> Floats:
        return self._blend(
            lambda: self._by_row(ks, uncertainty).sum(axis=-1) / self._leverage.u.shape[1],
            lambda: self._at_mean_leverage(ks, uncertainty),
        )

    @cached_property
    def correction(self) -> Any:
        """A factor of at least 1 on the reported MSEP. The pilot has shrunk away part of the
        signal, so f is easier to predict than the truth: by a quarter, for wide and noisy data.

        The factor is the MSEP at the pilot's k with f drawn from its posterior, which has the
        variance ``s2 (1 - s)`` on each axis, over that with f fixed. Against it stands that the
        real fit trains on n rows and not n - 1, which leaves one more residual df.
        """
        spectrum, k = self.problem.spectrum, np.asarray(self.pilot.k)
        drawn = self.msep(k[..., None], 1 - spectrum.shrinkage(k))[..., 0]
        fixed = self.msep(k[..., None])[..., 0]
        df = spectrum.df_resid(k)
        return np.maximum(drawn * inverse(fixed) * df / (df + 1), 1.0)

    def curve(self, ks: Floats) -> Curve:
        if not self._own_share:
            return Curve(MSEP, ks, self.msep(ks))
        errors = self._by_row(ks)
        return Curve(MSEP, ks, self.msep(ks), errors.std(axis=1, ddof=1) / errors.shape[1] ** 0.5)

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
        if self._own_share < 1:  # sums of many resampled errors are normal
            s2 = float(self.pilot.variance)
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
