"""How well a family's fit suits its own rows: residuals, null deviance and likelihood."""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.batch import Batch, Source
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.family import Family
from ridgeformula.core.moments import Moments
from ridgeformula.core.problem import Problem
from ridgeformula.data.table import Table
from ridgeformula.design.assembly import assemble
from ridgeformula.design.spec import DesignSpec
from ridgeformula.inference.predictor import Predictor
from ridgeformula.solvers.working import Linear
from ridgeformula.sources.sample import Sample

Residual = Literal["response", "pearson", "deviance"]

_MOST_STEPS = 100  # of scoring for one intercept, which takes about five
_SETTLED = 1e-7  # the last step of that intercept; the deviance is off by about its square
_WHOLE = 1e-6  # a count that was found as a share times a weight is this near a whole number

_FIRST_ROWS = 100  # nearly always enough to show that a response has more than two values


class Goodness(NamedTuple):
    null_deviance: float  # of an intercept and the offset
    log_likelihood: float
    ssr: float  # the weighted sum of the squares of y less its mean
    whole: bool  # whether every response is a whole number
    working_weight: float  # the mean over the rows
    working_squares: Floats  # each predictor's sum of squares, under the working weights


def linear_of(family: Family, fit: Estimate) -> Linear:
    coefficients = fit.coefficients.copy()
    coefficients[0] += fit.baseline
    return Linear(family, fit.penalty.origin, coefficients)


def is_whole(values: Floats) -> bool:
    return bool((np.abs(values - values.round()) <= _WHOLE).all())


def goodness_of(family: Family, fit: Estimate, plain: Problem, working: Problem) -> Goodness:
    """`plain` is the problem of y itself, and `working` the one at the fit."""
    linear = linear_of(family, fit)
    # As in statsmodels, the likelihood of counts has no dispersion.
    scale = 1.0 if family.name in ("Poisson", "NegativeBinomial") else fit.dispersion
    llf, ssr, broken = plain.source.fold(partial(_sums, linear, scale), operator.add).tolist()
    moments = working.moments
    return Goodness(
        _null_deviance(linear, plain.source, family.link(plain.moments.y_mean).item()),
        llf,
        ssr,
        not broken,
        moments.weight / working.nobs,
        moments.spread(fit.penalty.intercept)[1:] ** 2 * moments.weight,
    )


def _sums(linear: Linear, scale: float, batch: Batch) -> Floats:
    from scipy.special import gammaln, xlog1py, xlogy

    y, eta, weights = linear.of(batch)
    mean = linear.family.mean(eta)
    with np.errstate(all="ignore"):
        if linear.family.is_binomial:  # the weights are the trials
            events, others = weights * y, weights * (1 - y)
            ways = gammaln(weights + 1) - gammaln(events + 1) - gammaln(others + 1)
            each = ways + xlogy(events, mean) + xlog1py(others, -mean)
        else:
            each = linear.family.model.loglike_obs(y, mean, var_weights=weights, scale=scale)
    return np.array([np.sum(each), weights @ (y - mean) ** 2, not is_whole(y)])


def _null_deviance(linear: Linear, source: Source, start: float) -> float:
    """By Fisher scoring. `start` is the link of the mean, which is the answer with no offset."""
    ones = np.zeros(len(linear.origin))
    ones[0] = 1.0

    def sums(level: float) -> Floats:
        at_level = replace(linear, coefficients=level * ones)
        return source.fold(partial(_null_sums, at_level), operator.add)

    weight, offsets = source.fold(_offset_sums, operator.add)
    level = start - offsets / weight
    deviance, score, information = sums(level)
    step = score / information
    for _ in range(_MOST_STEPS):
        if not abs(step) > _SETTLED:
            break
        tried, score, information = sums(level + step)
        if tried <= deviance:
            level, deviance, step = level + step, tried, score / information
        else:
            step /= 2
    return float(deviance)


def _offset_sums(batch: Batch) -> Floats:
    weights = batch.row_weights()
    return np.array([weights.sum(), 0.0 if batch.offset is None else weights @ batch.offset])


def _null_sums(linear: Linear, batch: Batch) -> Floats:
    y, eta, weights = linear.of(batch)
    residuals, factors = linear.family.working(y, eta)
    with np.errstate(all="ignore"):
        return np.array([linear.family.deviances(y, eta), factors * residuals, factors]) @ weights


def residuals(design: DesignSpec, fit: Estimate, kind: Residual, table: Table) -> Floats:
    """Pearson's and the deviance's hold the root of the weight, and y less the mean does not."""
    family = design.family
    if family is None:
        found = Predictor.of(design, fit).residuals(table)
    else:
        y, eta, _ = linear_of(family, fit).of(assemble(design, table))
        mean = family.mean(eta)
        found = y - mean
        if kind == "pearson":
            found /= np.sqrt(family.model.variance(mean))
        elif kind == "deviance":
            found = np.sign(found) * np.sqrt(family.deviances(y, eta))
    return found if kind == "response" or table.weights is None else found * np.sqrt(table.weights)


def has_two_values(sample: Sample, moments: Moments) -> bool:
    """Whether the response does. Rows elsewhere are not read for it: there, the variance
    ``mean (1 - mean)`` gives away a response of 0 and 1."""
    if not sample.in_memory:
        mean = moments.y_mean[0]
        return math.isclose(moments.y_variance[0], mean * (1 - mean))
    bare = replace(sample.design, pieces=[], variables=[], names=[], anchor=None, offsets=[])
    batch = assemble(bare, sample.table)
    parts = slice(0, min(batch.length, _FIRST_ROWS)), slice(0, batch.length)
    few = all(len(np.unique(batch.read(part)[-1])) <= 2 for part in parts)
    return few and bool(moments.y_variance[0])
