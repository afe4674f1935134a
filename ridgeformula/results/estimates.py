"""The params of a fit, their errors, and how well it fits."""

from __future__ import annotations

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, chunks, unit_rows
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.memory import require_memory
from ridgeformula.design.spec import DesignSpec
from ridgeformula.errors import RidgeError, check_share
from ridgeformula.inference.covariance import Covariance
from ridgeformula.inference.scores import Scores
from ridgeformula.record import Record


def interval(centre: Floats, errors: Floats, df: float, alpha: float) -> Floats:
    """t intervals: (n, 2)."""
    from scipy.special import stdtrit

    check_share("alpha", alpha)
    half = -stdtrit(df, alpha / 2) * errors
    return np.column_stack([centre - half, centre + half])


def params(design: DesignSpec, fit: Estimate) -> Floats:
    return design.to_params(fit.coefficients, fit.penalty.origin, fit.baseline)


def errors(design: DesignSpec, covariance: Covariance, at: Ints | None = None) -> Floats:
    """The standard errors of the params at these positions, by default of all."""
    size, origin = len(design.names), covariance.factor.penalty.origin
    at = np.arange(size) if at is None else at
    variances = np.empty(len(at))
    plain = design.constant[at] == 0  # the others hold a share of the intercept
    variances[plain] = covariance.column_variances(1 + np.searchsorted(design.others, at[plain]))
    mixed = np.flatnonzero(~plain)
    for part in chunks(len(mixed), size, least=256):
        rows = design.to_rows(unit_rows(at[mixed[part]], size), origin)
        variances[mixed[part]] = covariance.variance(rows)
    return np.sqrt(variances)


def spread(record: Record) -> Floats:
    """Each predictor's sd, or its root mean square without an intercept."""
    return record.data.moments.spread(record.fit.penalty.intercept)[1:]


def standardized(record: Record, coefficients: Floats) -> Floats:
    """From coefficients (columns, ...) to the predictors' effects per standard deviation."""
    return (coefficients[1:].T * spread(record)).T


def standardized_params(record: Record) -> Floats:
    fit, moments = record.fit, record.data.moments
    level = moments.y_mean[0]
    if fit.reweighted:
        level = fit.baseline + (moments.x_mean - fit.penalty.origin) @ fit.coefficients
    values = np.full(len(record.design.names), level)
    values[record.design.others] = standardized(record, record.fit.coefficients)
    return values


def covariance_matrix(record: Record, frequentist: bool) -> Floats:
    size = len(record.design.names)
    require_memory(6 * size**2, f"A covariance of {size:,} coefficients", "Use bse.")
    rows = record.design.to_rows(np.eye(size), record.fit.penalty.origin)
    covariance = record.covariance
    if frequentist:
        factor = record.fit.factor if covariance.factor.meat is None else covariance.factor
        loadings = factor.frequentist.loadings(rows) * covariance.scale**0.5
    else:
        loadings = covariance.loadings(rows)
    matrix = loadings @ loadings.T
    unknown = np.isnan(errors(record.design, covariance))
    matrix[unknown] = matrix[:, unknown] = np.nan
    return matrix


def penalties(record: Record) -> Floats:
    """Of each param, on the scale of k."""
    ratio, values = record.fit.penalty.ratio[1:], np.zeros(len(record.design.names))
    finite = (ratio > 0) & (ratio < np.inf)
    values[record.design.others] = np.multiply(ratio, record.fit.k, out=ratio.copy(), where=finite)
    return values


def mean_weight(record: Record) -> float:
    return record.data.moments.weight / record.fit.nobs if record.data.weighted else 1.0


def rmsep(record: Record) -> float:
    """For a row of average weight."""
    if record.scores is not None:
        return record.scores.rmse
    nobs = record.fit.nobs
    over_variance = record.assessed.msep * record.assessed.yardstick
    return float(over_variance * record.data.moments.y_variance[0] * nobs / (nobs - 1)) ** 0.5


def binary_scores(record: Record, member: str) -> Scores:
    family = record.design.family
    if family is None or not family.is_binomial or record.scores is None:
        raise RidgeError(
            f"{member} is for a binary response. Build the model with family='binomial', or see "
            "rmsep and rsquared_pred."
        )
    return record.scores


def left_out_deviance(record: Record) -> float:
    if record.scores is not None:
        return record.scores.deviance
    return rmsep(record) ** 2 * mean_weight(record)


def null_deviance(record: Record) -> float:
    if record.goodness is not None:
        return record.goodness.null_deviance
    moments = record.data.moments
    total = moments.y_variance[0] + (0 if record.data.has_constant else moments.y_mean[0] ** 2)
    return float(total) * moments.weight


def rsquared(record: Record) -> float:
    total = null_deviance(record)  # 0 for a constant response
    return 1 - record.fit.deviance / total if total else np.nan


def rsquared_adj(record: Record) -> float:
    df_total, df = record.fit.n_distinct - record.data.has_constant, record.fit.df_resid
    return 1 - (1 - rsquared(record)) * df_total / df if df else np.nan


def log_likelihood(record: Record) -> float:
    if record.goodness is not None:
        return record.goodness.log_likelihood
    rss, nobs = record.fit.deviance, record.fit.nobs
    log_variance = np.log(2 * np.pi * rss / nobs) if rss else -np.inf
    return float(record.data.log_weight - nobs * (log_variance + 1)) / 2


def variance_inflation(record: Record) -> Floats:
    variances = record.fit.factor.frequentist.column_variances(np.arange(1, record.design.width))
    if record.goodness is not None:
        return variances * record.goodness.working_squares
    return variances * spread(record) ** 2 * record.data.moments.weight
