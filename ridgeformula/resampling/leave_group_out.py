"""The PrK bootstrap on the splits that leave one group out, for any number of groups.

A few groups each get their own decomposition (`held_out.py`). For many, a closed form takes over,
which like them knows nothing of a seed, of the groups' names or of the order of the rows.

A bootstrap response is the pilot's fit plus its residuals r_g, with one random sign for each group
g. On axis j, of which k takes away the share s_j (0 if it is unpenalised), group g's residuals have
the coordinate t_gj. With ``V_j = sum_g t_gj^2`` and ``R = sum_g ||r_g||^2``, over all signs

    E[RSS] = R - sum(V) + sum(s^2 (signal^2 + V)).

Leaving g out multiplies its residuals by ``(I - H_gg)^-1``. As in GCV, each H_gg is replaced by one
number, the mean leverage of the residuals:

    h = sum_g r_g' H_gg r_g / R = sum((1 - s) V) / R,        MSEP = E[RSS] / (n (1 - h)^2).

For independent rows each V_j is about R / n, and h is GCV's edf / n. Rows that share their errors
and an axis make its V_j larger, by the design effect. All figures are over var(y).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ridgeformula.core.arrays import Floats, chunks, inverse, squares
from ridgeformula.core.search import minimize_over_k
from ridgeformula.resampling.bootstrap import MSEP
from ridgeformula.resampling.curves import Curve
from ridgeformula.resampling.held_out import HeldOutBootstrap
from ridgeformula.resampling.splitters import FEW_GROUPS, MANY_GROUPS

_GRID = 50  # about how many ks a search tries at once, each with a number for each axis


class LeaveGroupOutBootstrap(HeldOutBootstrap):
    @property
    def _own_share(self) -> float:
        """The weight of each group's own decomposition, against the closed form."""
        share = (MANY_GROUPS - self.splitter.n_parts) / (MANY_GROUPS - FEW_GROUPS)
        return min(max(share, 0.0), 1.0)

    @cached_property
    def _relative(self) -> tuple[Floats, Floats, Floats, float]:
        """For a y whose variance is 1: the signal, t (groups, axes) and V on the penalised axes,
        and ``R - sum(V)`` over all axes, which is the RSS that OLS is expected to leave."""
        problem, spectrum, splitter = self.problem, self.problem.spectrum, self.splitter
        sd = problem.y_variance**0.5
        residual = self.pilot.residual(spectrum) / sd
        t = problem.rotated.scores(splitter.parts, splitter.n_parts, residual)[:, :-1]
        v, m = squares(t, axis=-2), spectrum.n_unpenalized
        total = squares(residual[:-1]) + (residual[-1] * spectrum.ols_rss**0.5) ** 2
        ols_rss = max(float(total - v.sum()), 0.0) * (spectrum.ols_df > 0)
        return self.pilot.signal / sd, t[:, m:], v[m:], ols_rss

    @cached_property
    def _total(self) -> float:
        """R."""
        return float(self.pilot.variance / self.problem.y_variance * self.problem.nobs)

    def _at_mean_leverage(self, squared_c: Floats, ks: Floats) -> Floats:
        """The closed form (..., ks), for responses with these squares on the axes (..., axes)."""
        _, _, v, ols_rss = self._relative
        shrinkage = self.problem.spectrum.least_shrinkage(ks)
        rss = ols_rss + (shrinkage**2 @ squared_c[..., None])[..., 0]
        left = ols_rss + shrinkage @ v  # R (1 - h), built up from k = 0 so that nothing cancels
        complement = np.where(left > 0, left * inverse(np.asarray(self._total)), 1.0)
        return rss / complement**2 / self.problem.nobs

    def msep(self, ks: Floats) -> Floats:
        share = self._own_share
        if share == 1:
            return super().msep(ks)
        signal, _, v, _ = self._relative
        closed = self._at_mean_leverage(signal**2 + v, ks)
        return share * super().msep(ks) + (1 - share) * closed if share else closed

    def curve(self, ks: Floats) -> Curve:
        if self._own_share:
            return replace(super().curve(ks), scores=self.msep(ks))
        return Curve(MSEP, ks, self.msep(ks))

    def reported(self, expected: Floats, observed: Callable[[], Floats]) -> Floats:
        """The closed form ranks values of k well. But it overstates the error where some columns
        belong to single groups, and many groups measure the error themselves."""
        floor = observed()
        return floor + self._own_share * (super().reported(expected, lambda: floor) - floor)

    def _draw_ks(self) -> Floats:
        """With many groups, each drawn response gets the k with its least closed form."""
        if self._own_share:
            return super()._draw_ks()
        rng, k_range, (signal, t, _, _) = self._rng(), self.k_range, self._relative
        ks = np.full(self.shape[0] * self.shape[1], k_range.lower)
        if k_range.lower < k_range.upper:
            for part in chunks(len(ks), len(t) + _GRID * len(signal), least=4):
                c = signal + rng.choice([-1.0, 1.0], (part.stop - part.start, len(t))) @ t
                ks[part] = minimize_over_k(partial(self._at_mean_leverage, c**2), k_range)
        return ks.reshape(self.shape)
