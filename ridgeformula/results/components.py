"""The penalties read as variances: of blocks of coefficients, and of a factor's level effects."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.estimate import Estimate
from ridgeformula.design.contrasts import columns
from ridgeformula.design.spec import Subterm
from ridgeformula.record import Record
from ridgeformula.results.estimates import mean_weight
from ridgeformula.solvers.least_squares import LeastSquares


def _blocks(record: Record) -> dict[str, Ints]:
    penalty = record.fit.penalty
    return penalty.blocks or {"penalized": np.flatnonzero(penalty.ratio > 0)}


def _reml_variance(fit: Estimate) -> float:
    """REML's error variance, ``(RSS + k ||b||^2) / (n - unpenalised columns)``."""
    spectrum = LeastSquares.of(fit).spectrum
    df, penalized_rss = (
        spectrum.df_total - fit.copies,
        spectrum.sum_of_squares(spectrum.shrinkage(fit.k)),
    )
    return float(penalized_rss / df / fit.factor.inflation) if df else np.nan


def variance_components(record: Record) -> pd.DataFrame:
    fit, penalty = record.fit, record.fit.penalty
    residual = _reml_variance(fit)
    prior = np.zeros(len(penalty.scale))  # the variance of each recoded column's coefficient
    prior[penalty.penalized] = residual / fit.k / penalty.units**2 if fit.k else np.inf
    spread = record.data.moments.spread(penalty.intercept)
    if penalty.recoding is not None:
        spread = np.where(penalty.pool < 0, spread, penalty.scale)
    factors = {
        (first, piece.width): piece.contrasts[0]
        for piece, _, first in record.design.positions
        if isinstance(piece, Subterm) and len(piece.contrasts) == 1
    }
    variances = {}
    for name, at in _blocks(record).items():
        together = len(at) and at[-1] - at[0] == len(at) - 1
        contrast = factors.get((int(at[0]), len(at))) if together else None
        if contrast is None:
            variances[name] = prior[at][spread[at] > 0] @ spread[at][spread[at] > 0] ** 2
        elif len(at) == 1:  # the one coefficient is a difference of two level effects
            variances[name] = prior[at[0]] * np.ptp(columns(contrast, np.arange(2))[-1]) ** 2 / 2
        else:
            variances[name] = prior[at].mean()
    variance = pd.Series({**variances, "residual": residual / mean_weight(record)})
    return pd.DataFrame({"variance": variance, "share": variance / variance.sum()})


def block_table(record: Record) -> dict[str, tuple[int, float, float]]:
    """Each block's number of columns, k and edf."""
    fit, penalty = record.fit, record.fit.penalty
    edf = np.zeros(len(penalty.scale))
    edf[penalty.penalized] = fit.factor.column_edf
    ratios = {name: float(np.median(penalty.ratio[at])) for name, at in penalty.blocks.items()}
    return {
        name: (len(at), ratios[name] * fit.k if ratios[name] < np.inf else np.inf, edf[at].sum())
        for name, at in penalty.blocks.items()
    }


def effect_variances(record: Record) -> Floats:
    """For each scaled penalised column, the posterior mean square of the coefficients in its pool.

    At REML's k this is the prior variance. Unlike that, it stays sensible at any other k.
    """
    fit = record.fit
    slopes = LeastSquares.of(fit).spectrum.slopes(np.array([fit.k]))[:, 0]
    moments = slopes**2 + record.scale * fit.factor.scaled_variances
    pool = fit.penalty.pool[fit.penalty.penalized] + 1
    return np.where(pool > 0, np.bincount(pool, moments)[pool] / np.bincount(pool)[pool], moments)
