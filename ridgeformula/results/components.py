"""The penalties read as variances: of blocks of coefficients, and of a factor's level effects."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.estimate import Estimate
from ridgeformula.errors import RidgeError
from ridgeformula.penalties.levels import LevelTerm, level_blocks, own_variances
from ridgeformula.record import Record
from ridgeformula.results.estimates import mean_weight
from ridgeformula.solvers.least_squares import LeastSquares


def _blocks(record: Record) -> dict[str, Ints]:
    penalty = record.fit.penalty
    return penalty.blocks or {"penalized": np.flatnonzero(penalty.ratio > 0)}


def _reml_variance(fit: Estimate) -> float:
    """REML's error variance, ``(RSS + k ||b||^2) / (n - unpenalised columns)``.

    With a family it is that of the working problem, unless the dispersion is known.
    """
    if fit.df_dispersion == np.inf:
        return fit.dispersion
    spectrum = LeastSquares.near(fit).spectrum
    df, penalized_rss = (
        spectrum.df_total - fit.copies,
        spectrum.sum_of_squares(spectrum.shrinkage(fit.k)),
    )
    return float(penalized_rss / df / fit.factor.inflation) if df else np.nan


def variance_components(record: Record) -> pd.DataFrame:
    """`known_components`, or an error if a factor's block has no variance."""
    if record.fit.bounds is not None:
        raise RidgeError(
            "Bounded coefficients are no random effects. Fit without bounds for these."
        )
    for name, why in _level_blocks(record)[1].items():
        raise RidgeError(f"The block {name!r} is no random intercept, and has no variance. {why}")
    return known_components(record)


def _level_blocks(record: Record) -> tuple[dict[str, LevelTerm], dict[str, str]]:
    penalty = record.fit.penalty
    if not record.is_old:
        return level_blocks(record.design, penalty, _blocks(record))
    # Old files keep their figures: any single factor was read as levels, and no interaction.
    found = level_blocks(record.design, replace(penalty, standardize=True), _blocks(record))[0]
    return {name: term for name, term in found.items() if len(term.codings) == 1}, {}


def known_components(record: Record) -> pd.DataFrame:
    """Each block's variance and share, or NaN."""
    fit, penalty = record.fit, record.fit.penalty
    residual = _reml_variance(fit)
    prior = np.zeros(len(penalty.scale))  # the variance of each recoded column's coefficient
    prior[penalty.penalized] = residual / fit.k / penalty.units**2 if fit.k else np.inf
    spread = record.data.moments.spread(penalty.intercept)
    if penalty.recoding is not None and penalty.standardize is True:
        spread = np.where(penalty.pool < 0, spread, penalty.scale)
    for at in penalty.smooths.values():
        spread[at] = np.where(penalty.pool[at] < 0, spread[at], penalty.scale[at])
        if penalty.pool[at[0]] >= 0 and not penalty.standardize and at[0] in penalty.penalized:
            # The scale of a common level is then 1, and its spread is the length of its column.
            axes, column = fit.factor.axes, np.searchsorted(penalty.penalized, at[:1])
            length = np.linalg.norm(axes.rows_of_v(column) * axes.penalized.d)
            spread[at[0]] = length * penalty.units[column[0]] / record.data.moments.weight**0.5
    variances: dict[str, Floats | float] = {
        name: prior[at][spread[at] > 0] @ spread[at][spread[at] > 0] ** 2
        for name, at in _blocks(record).items()
    }
    terms, refused = _level_blocks(record)
    variances.update(zip(terms, own_variances(list(terms.values()), prior), strict=True))
    variances |= dict.fromkeys(refused, np.nan)
    # The residual variance is that at the weight 1. Shares are of a row with the mean weight, so
    # that the units of the weights do not matter.
    # A family's is on the scale of the link, where the weights are the working ones.
    weight = record.goodness.working_weight if record.goodness else mean_weight(record)
    typical = pd.Series({**variances, "residual": residual / weight})
    at_weight_1 = pd.Series({**variances, "residual": residual})
    variance = typical if record.is_old or fit.reweighted else at_weight_1
    return pd.DataFrame({"variance": variance, "share": typical / typical.sum(skipna=not refused)})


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
    slopes = LeastSquares.near(fit).spectrum.slopes(np.array([fit.k]))[:, 0]
    moments = slopes**2 + record.scale * fit.factor.scaled_variances
    pool = fit.penalty.pool[fit.penalty.penalized] + 1
    return np.where(pool > 0, np.bincount(pool, moments)[pool] / np.bincount(pool)[pool], moments)
