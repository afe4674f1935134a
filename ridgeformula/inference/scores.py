"""How well a family's fit predicts the rows that were left out. Binomial weights are trials.

Leaving out an event lowers the intercept. So with no signal, every event would rank below every
other row, and the AUC would be 0. Whatever compares rows with each other (the AUC, the calibration
slope and its bins) therefore takes the predictions without the intercept's shift. Likewise, of
two rows with the same predictors, the event would always rank lower. The AUC counts them as a tie.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.family import Family
from ridgeformula.resampling.likelihood import PRECISE
from ridgeformula.resampling.refit_assessment import RefitAssessment

_DECIMALS = 9  # of a linear predictor; what differs beyond them is rounding, and a tie
MOST_BINS, _ROWS_PER_BIN = 10, 15
_LEAST_ROWS = 5  # ties can leave a bin with fewer, whose means would give rows away
_Z = 1.959963984540054  # for the 95% intervals of the bins
_SUREST = 1e-12  # the least probability that has a logit


class Scores(NamedTuple):
    deviance: float  # the mean over the rows
    rmse: float  # of y less its predicted mean
    brier: float  # this and the next two are NaN unless the family is binomial
    auc: float
    slope: float
    bins: Floats  # (bins, [predicted, observed, its lower end, its upper end])


def scores_of(assessment: RefitAssessment) -> Scores:
    likelihood, k = assessment.likelihood, assessment.k
    family, held_out = likelihood.solver.family, likelihood.held_out
    y, eta, weights = np.vstack(held_out.rows(k, PRECISE)).T
    with np.errstate(over="ignore"):
        mse = float(np.average((y - family.mean(eta)) ** 2, weights=weights))
    fitted = []
    if likelihood.problem.spans_constant:
        _, eta, _, *fitted = np.vstack(held_out.rows(k, PRECISE, levelled=True)).T
    means = family.mean(_rounded(eta))
    brier = auc = slope = np.nan
    if family.is_binomial:
        means = means.clip(0, 1)
        brier = mse + float(np.average(y * (1 - y), weights=weights))  # the spread within a share
        alike = _rounded(fitted[0]) if fitted else means
        auc, slope = _auc(y, means, weights, alike), _slope(y, means, weights)
    bins = _bins(family, y, means, weights)
    return Scores(assessment.deviance, mse**0.5, brier, auc, slope, bins)


def _rounded(eta: Floats) -> Floats:
    middle = np.median(eta)
    return middle + (eta - middle).round(_DECIMALS)


def _auc(y: Floats, means: Floats, weights: Floats, alike: Floats) -> float:
    """The chance that an event has a higher prediction than a non-event. A tie counts half, as
    does a pair of rows with the same value of `alike`."""
    events, others = weights * y, weights * (1 - y)
    ranks, cells = (np.unique(values, return_inverse=True)[1] for values in (means, alike))

    def concordant(order: Ints) -> float:
        codes = np.unique(order, return_inverse=True)[1]
        below = np.bincount(codes, others)
        return float(np.bincount(codes, events) @ (below.cumsum() - below / 2))

    # These two orders differ only within the cells.
    within = concordant(cells * len(y) + ranks) - concordant(cells)
    pairs = float(events.sum() * others.sum())
    return (concordant(ranks) - within) / pairs if pairs else np.nan


def _slope(y: Floats, means: Floats, weights: Floats) -> float:
    """Of the logistic regression of y on the predicted logit; NaN if that has no finite fit."""
    from scipy.special import logit
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    x = logit(means.clip(_SUREST, 1 - _SUREST))
    events, others = x[y > 0], x[y < 1]
    if not (len(events) and len(others)):
        return np.nan
    if events.min() >= others.max() or events.max() <= others.min():
        return np.nan
    columns = np.column_stack([np.ones(len(x)), (x - x.mean()) / x.std()])
    with np.errstate(all="ignore"):
        fit = GLM(y, columns, Binomial(), var_weights=weights / weights.mean()).fit()
    return float(fit.params[1] / x.std())


def _bins(family: Family, y: Floats, means: Floats, weights: Floats) -> Floats:
    """Of about as many rows each, in the order of their predictions. Ties stay together."""
    _, codes, counts = np.unique(means, return_inverse=True, return_counts=True)
    number = min(max(len(y) // _ROWS_PER_BIN, 1), MOST_BINS)
    bins = ((counts.cumsum() - counts / 2) / len(y) * number).astype(int)[codes]
    kept = np.bincount(bins) >= _LEAST_ROWS
    total = np.bincount(bins, weights)[kept]
    predicted, observed = (np.bincount(bins, weights * v)[kept] / total for v in (means, y))
    if family.is_binomial:  # Wilson's interval, which stays inside 0 to 1
        centre = (observed * total + _Z**2 / 2) / (total + _Z**2)
        half = _Z * np.sqrt(total * observed * (1 - observed) + _Z**2 / 4) / (total + _Z**2)
    else:
        with np.errstate(over="ignore"):
            squares = np.bincount(bins, (weights * (y - means)) ** 2)[kept]
        centre, half = observed, _Z * np.sqrt(squares) / total
    lower = centre - half if family.name == "Gaussian" else np.maximum(centre - half, 0)
    return np.column_stack([predicted, observed, lower, centre + half])
