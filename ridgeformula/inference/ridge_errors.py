"""The covariance of the ridge estimates: their noise, plus their bias (`core/factor.py`).

mgcv's takes the rows to be independent, and the true coefficients to have the variance
``tau2 = error variance / k``. That is right for a k that is known. A chosen k is large by chance
when the signal is weak, and the intervals then close in on 0. So both parts are estimated:

- The noise is that of independent rows, or the jackknife over the model's groups or time.
- On axis j, OLS's coefficient ``c_j / d_j`` has the variance ``tau2 + var(c_j) / d_j^2``. tau2 is
  its posterior mean under that likelihood and a prior that is flat in edf. It is at least
  ``||b||^2 / edf``, which is what the fit's own coefficients b imply.

Ratios of penalties that were learnt from y fit its luck too: a column or block that seemed idle
gets a prior near 0, and an error to match. So the covariance is that of a fit under more cautious
ratios, plus the square of the gap between the two fits.

Variances here are in units of the error variance.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ridgeformula.core import averaging
from ridgeformula.core.arrays import Floats, squares
from ridgeformula.core.problem import Problem
from ridgeformula.inference.covariance import Posterior
from ridgeformula.inference.jackknife import Units, jackknife, root
from ridgeformula.solvers.least_squares import LeastSquares

_REACH = 12.0  # of the grid of log tau2 beyond the data's scales: with one axis, the mean is slow
_LEAST_NOISE = 1e-6  # on an axis: few units can leave one with none by chance


def cautious_covariance(known: Posterior, problem: Problem, ratio: Floats) -> Posterior:
    """`ridge_covariance`, from the fit under these ratios. Neither fit has any bounds."""
    if np.array_equal(ratio, problem.penalty.ratio):
        return ridge_covariance(known, problem, learnt=True)
    k, cautious = known.factor.k, problem.under(replace(problem.penalty, ratio=ratio))
    own = LeastSquares(problem.penalty, problem.spectrum).at(k)
    other = LeastSquares(cautious.penalty, cautious.spectrum).at(k)
    factor = replace(other.factor, inflation=known.factor.inflation)
    gap = other.coefficients - own.coefficients
    return ridge_covariance(replace(known, factor=factor, gap=gap), cautious, learnt=True)


def ridge_covariance(known: Posterior, problem: Problem, learnt: bool) -> Posterior:
    """`known` is mgcv's. `learnt` tells whether k or the penalties' ratios came from y."""
    factor, units, spectrum = known.factor, Units.of(problem.source), problem.spectrum
    if not (learnt or units) or not known.scale > 0:
        return known
    unit = known.scale * factor.inflation
    noise, meat, df = np.ones(len(spectrum.d)), None, known.df  # of independent rows
    if units:
        spread, lost = jackknife(problem.rotated, units, factor.k)
        # What one unit alone determines, such as its own level, has only its rows' own errors.
        spread = spread / unit + lost
        meat, df = root(spread), min(df, units.number - 1)
        noise = spread.diagonal()[spectrum.n_unpenalized :].clip(_LEAST_NOISE)
    prior = prior_variance(spectrum.c / unit**0.5, spectrum.d, noise, factor.k)
    return replace(known, factor=replace(factor, prior=prior, meat=meat), df=df)


def prior_variance(c: Floats, d: Floats, noise: Floats, k: float) -> float:
    """tau2, from the coordinates c and their variances."""
    if not (len(d) and k):
        return 0.0
    ols_squares, ols_variances = (c / d) ** 2, noise / d**2
    step = averaging.log_step(len(d))
    low, high = np.log([ols_variances.min(), max(ols_variances.max(), ols_squares.max())])
    tau2 = np.exp(np.arange(low - _REACH, high + _REACH, step))[:, None]
    total = tau2 + ols_variances
    deviance = (np.log(total) + ols_squares / total).sum(axis=1)
    weights = averaging.posterior(averaging.edf_slope(ols_variances / total), deviance)
    kept = d**2 / (d**2 + k)
    own = squares(kept * c / d) / kept.sum() if kept.any() else 0.0
    return float(max(weights @ tau2[:, 0], own))
