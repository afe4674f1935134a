"""What leaving out one row would do, without refitting."""

from __future__ import annotations

import numpy as np

from ridgeformula.core.arrays import Floats, squares
from ridgeformula.core.spectrum import Spectrum

_FULL_LEVERAGE = 1e-10  # a leverage this close to 1 is 1


def residuals(rows: Floats, spectrum: Spectrum, ks: Floats) -> tuple[Floats, Floats]:
    """The residuals and ``1 - leverage`` of rotated real rows: two arrays (rows, ks).

    Both are built up from their values at k = 0, so nothing cancels near interpolation.
    Their ratio is the leave-one-out residual.
    """
    u = rows[:, spectrum.n_free : -1]
    slack = 1 - squares(rows[:, :-1])
    alone = (slack < _FULL_LEVERAGE) | (spectrum.ols_df + spectrum.repeats == 0)
    # A row that OLS fits exactly has 0 / 0 at k = 0. A k too small to matter gives the limit.
    shrinkage = spectrum.shrinkage(np.maximum(ks, 1e-14 * spectrum.d.min(initial=1e100) ** 2)).T
    errors = u @ (spectrum.c[:, None] * shrinkage)
    errors += np.where(alone, 0.0, rows[:, -1])[:, None]
    slacks = u**2 @ shrinkage
    slacks += np.where(alone, 0.0, slack)[:, None]
    # The only row of an unpenalised level is fitted exactly at every k, and cannot be predicted.
    slacks[1 - squares(rows[:, : spectrum.n_free]) < _FULL_LEVERAGE] = np.inf
    return errors, slacks


def deletion_measures(rows: Floats, spectrum: Spectrum, k: float) -> Floats:
    """For each row: leverage, leave-one-out residual, and the `scale` of the fit without it."""
    error, slack = (values[:, 0] for values in residuals(rows, spectrum, np.array([k])))
    predictable = np.isfinite(slack)
    left_out, leverage = error / slack, np.where(predictable, 1 - slack, 1.0)
    u, shrinkage = rows[:, spectrum.n_free : -1], spectrum.shrinkage(k)
    # With e the residuals and H the hat matrix: H e, and the diagonal of H - H^2.
    smoothed = u @ (spectrum.c * shrinkage * (1 - shrinkage))
    spread = u**2 @ (shrinkage * (1 - shrinkage))
    rss = spectrum.rss(k) + 2 * left_out * smoothed - left_out**2 * (slack.clip(max=1) + spread)
    df = spectrum.df_resid(k) - 1 + spread / slack
    scale = np.where(df > 1e-8, spectrum.variance(rss.clip(0), df.clip(1e-8)), np.nan)
    return np.array([leverage, np.where(predictable, left_out, np.nan), scale])
