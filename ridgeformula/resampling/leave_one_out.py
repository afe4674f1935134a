"""The bootstrap on the n splits that leave one row out, which need no new decomposition.

With f the pilot's fitted values, s2 its error variance and H the hat matrix, row i contributes
``(((I - H) f)_i^2 + s2 ((I - H)^2)_ii) / (1 - H_ii)^2``.
"""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import numpy as np

from ridgeformula.core.arrays import Floats, chunks, inverse, squares, sums_by
from ridgeformula.core.copies import copy_labels
from ridgeformula.core.leverage import FULL_LEVERAGE, least_shrinkage
from ridgeformula.core.rotation import RotatedRows
from ridgeformula.core.search import minimize_over_k
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.progress import track
from ridgeformula.resampling.bootstrap import MSEP, Bootstrap
from ridgeformula.resampling.curves import Curve
from ridgeformula.resampling.pilot import Pilot, averaged_pilot

# With more rows, their mean leverage can stand in for each one's, and the spectrum is all it takes.
FEW_ROWS = 256


class LeaveOneOutBootstrap(Bootstrap):
    """`pilot`, `msep` and `correction` also serve a stack of responses, on a first axis."""

    @cached_property
    def _by_row(self) -> bool:
        """Whether each row has its own leverage."""
        problem, spectrum = self.problem, self.problem.spectrum
        if problem.rows.is_root or spectrum.n_distinct <= FEW_ROWS:
            return not problem.rows.is_root
        if 2 * spectrum.ols_df > spectrum.rank:
            return False
        # Near interpolation a few rows, such as near-copies, can hold all the residual df.
        _, u2, slack, _ = self._rows
        slack = slack + spectrum.shrinkage(spectrum.k_floor) @ u2
        return bool(squares(slack / slack.mean()) > 1.5 * len(slack))

    @cached_property
    def _rotated(self) -> RotatedRows:
        return RotatedRows(self.problem)

    @cached_property
    def _rows(self) -> tuple[Floats, Floats, Floats, Floats]:
        """U', its squares, and ``1 - leverage`` and the residuals at k = 0."""
        spectrum, axes = self.problem.spectrum, self.problem.spectrum.axes
        base, u = axes.unpenalized.u(), axes.penalized.u().T
        y = self.problem.y.T.reshape(*spectrum.c.shape[:-1], -1)
        errors: Any = y - spectrum.base_y @ base.T - spectrum.c @ u
        if spectrum.copies:  # a row is left out with its copies, as one row with all their weight
            labels, ones = copy_labels(self.problem.source), self.problem.rows.x[:, 0]
            shares = ones / np.sqrt(np.bincount(labels, ones**2))[labels]
            merged = partial(sums_by, labels, spectrum.n_distinct, shares)
            base, u, errors = merged(base), merged(u.T).T, merged(errors[:, None])[:, 0]
        # The only row of an unpenalised level is fitted at every k, and cannot be predicted.
        slack: Any = 1 - squares(base)
        if slack.min() < FULL_LEVERAGE:
            slack, u, errors = (
                values[..., slack >= FULL_LEVERAGE] for values in (slack, u, errors)
            )
        slack -= squares(u, axis=-2)
        slack *= (slack >= FULL_LEVERAGE) & (spectrum.ols_df > 0)
        return u, u**2, slack, errors * (slack > 0) * (np.asarray(spectrum.ols_rss)[..., None] > 0)

    def _ridge_pilot(self) -> Pilot:
        def loocv(shrinkage: Floats) -> Floats:
            u, u2, slack, ols = self._rows
            errors = shrinkage * spectrum.c[..., None, :] @ u
            errors += ols[..., None, :]
            errors /= shrinkage @ u2 + slack
            return squares(errors)

        spectrum = self.problem.spectrum
        return averaged_pilot(spectrum, loocv if self._by_row else None)

    def _errors(self, ks: Floats, spread: Floats | None = None) -> Floats:
        """The MSEP over var(y): (..., ks, rows), with one row at the mean leverage.

        `spread` is the variance of the truth about the pilot on each axis, over the errors'.
        """
        spectrum, (signal, variance) = self.problem.spectrum, self._relative
        n = spectrum.n_distinct
        noise = variance if spread is None else variance * (1 + spread)
        if not self._by_row:
            return n * _gcv(spectrum, signal**2 + noise, spectrum.ols_df * variance, ks)[..., None]
        shrinkage, (u, u2, slack, _) = least_shrinkage(spectrum, ks), self._rows
        errors = shrinkage * signal[..., None, :] @ u
        errors *= errors
        if spread is None:
            errors += variance[..., None] * (shrinkage**2 @ u2 + slack)
        else:
            errors += shrinkage**2 * noise[..., None, :] @ u2 + variance[..., None] * slack
        errors /= (shrinkage @ u2 + slack) ** 2
        return errors

    @cached_property
    def _relative(self) -> tuple[Floats, Floats]:
        """The pilot's signal and error variance, for a y whose variance is 1."""
        spectrum = self.problem.spectrum
        unit = self.problem.y_variance * (spectrum.nobs - 1) / (spectrum.n_distinct - 1)
        return self.pilot.signal / np.sqrt(unit)[..., None], (self._variance / unit)[..., None]

    @property
    def _variance(self) -> Floats:
        """Of a distinct row's error, with the weight of its copies."""
        spectrum = self.problem.spectrum
        return np.asarray(self.pilot.variance * (spectrum.nobs / spectrum.n_distinct))

    @cached_property
    def correction(self) -> Any:
        """The pilot has shrunk away part of the signal, so the error of predicting it is too small:
        by a quarter, for wide and noisy data. The factor puts back the pilot's posterior variance,
        less what is gained by training on all n rows, which leave one more residual df.
        """
        spectrum, k = self.problem.spectrum, np.asarray(self.pilot.k)
        shrinkage = spectrum.shrinkage(k)
        df = spectrum.ols_df + shrinkage.sum(axis=-1)
        drawn, fixed = (self._errors(k[..., None], s).sum((-2, -1)) for s in (1 - shrinkage, None))
        return np.maximum(drawn * inverse(fixed) * df / (df + 1), 1.0)

    def msep(self, ks: Floats) -> Floats:
        errors = self._errors(ks)
        return errors.sum(axis=-1) / errors.shape[-1]

    def curve(self, ks: Floats) -> Curve:
        if not self._by_row:
            return Curve(MSEP, ks, self.msep(ks))
        errors = self._errors(ks)
        return Curve(MSEP, ks, errors.mean(axis=1), errors.std(1, ddof=1) / errors.shape[1] ** 0.5)

    def _draw_ks(self) -> Floats:
        """Each response's test error is taken at the mean leverage."""
        spectrum, pilot, rng, k_range = self.problem.spectrum, self.pilot, self._rng(), self.k_range
        ks = np.full(self.shape[0] * self.shape[1], k_range.lower)
        if k_range.lower >= k_range.upper:
            return ks.reshape(self.shape)
        errors = pilot.errors(self._rotated) if self._by_row and not spectrum.copies else None
        for part in track(chunks(len(ks), 6 * spectrum.rank + 50, least=8), "Bootstrap"):
            count = part.stop - part.start
            if errors is None:  # sums of many resampled errors are normal
                variance = float(self._variance)
                noise = rng.normal(scale=variance**0.5, size=(count, len(spectrum.d)))
                ols_rss = variance * rng.gamma(spectrum.ols_df / 2, 2, count)
            else:
                drawn = errors[rng.integers(len(errors), size=(count, len(errors)))]
                on_axes = drawn @ self._rotated.values[:, :-1]
                noise = on_axes[:, spectrum.n_unpenalized :]
                ols_rss = (squares(drawn) - squares(on_axes)).clip(0) * (spectrum.ols_df > 0)
            score = partial(_gcv, spectrum, (pilot.signal + noise) ** 2, ols_rss[:, None])
            ks[part] = minimize_over_k(score, k_range)
        return ks.reshape(self.shape)


def _gcv(spectrum: Spectrum, c2: Floats, ols_rss: Floats | float, ks: Floats) -> Floats:
    """``RSS / (n - edf)^2`` of responses with the squared coordinates c2: (..., axes)."""
    least = 0.0 if spectrum.ols_df else 1e-14 * spectrum.d[-1] ** 2
    shrinkage = spectrum.shrinkage(np.maximum(ks, least))
    df = spectrum.ols_df + shrinkage @ np.ones(len(spectrum.d))
    shrinkage *= shrinkage
    rss = c2 @ shrinkage.T if ks.ndim == 1 else (shrinkage @ c2[..., None])[..., 0]
    return (ols_rss + rss) / df**2
