"""How far the training rows reach: the ranges of columns, and two distances from their centre."""

from __future__ import annotations

from functools import partial

import numpy as np

from ridgeformula.core.arrays import Bools, Floats, Sparse, inverse
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.leverage import Leverage
from ridgeformula.core.moments import Moments
from ridgeformula.core.penalty import Penalty
from ridgeformula.core.problem import Problem
from ridgeformula.data.table import Table
from ridgeformula.design.spec import DesignSpec
from ridgeformula.inference.predictor import Predictor
from ridgeformula.sources.sample import Sample

MARGIN = 1.5  # a row is outside if a squared distance is over this times the largest in training
_WORK = 2e9  # products to spend on the leverages of a table; beyond that, rows are sampled
_LEAST_ROWS, _MOST_ROWS = 300, 10_000  # in that sample: the largest leverage grows slowly with them
_FARTHEST = 100  # rows that are always in it, since the largest leverage is likely among them
_INTERPOLATED = 1e-12  # a leverage this close to 1 leaves no fit without the row
_ROUNDING = 1e-9  # of a squared distance, which is 0 with no numeric column


def shaped_columns(design: DesignSpec) -> list[str]:
    """The columns that are transformed or interacted, and are not just the levels of a factor."""
    names = []
    for variable in design.variables + design.offsets:
        if not isinstance(variable.operand, str):
            names += [name for name, as_factor in variable.operand.inputs if not as_factor]
        elif variable.levels is None:
            names.append(variable.operand)
    return list(dict.fromkeys(names))


def ranges(sample: Sample, names: list[str]) -> dict[str, tuple[float, float]]:
    """The lowest and highest value of each of these columns that holds numbers."""
    if not names:
        return {}
    ends = sample.tables.fold(partial(_ends, names), _least).tolist()
    pairs = zip(names, ends, strict=True)
    return {name: (low, -high) for name, (low, high) in pairs if np.isfinite([low, high]).all()}


def _least(first: Floats, second: Floats) -> Floats:
    return np.fmin(first, second)


def _most(first: Floats, second: Floats) -> Floats:
    return np.fmax(first, second)


def _ends(names: list[str], table: Table) -> Floats:
    """The least of each column and of its negative; NaN if it has no numbers."""
    ends = np.full((len(names), 2), np.nan)
    for at, name in enumerate(names):
        if name in table.where and len(table):
            values = table.numeric(name, "")
            ends[at] = np.fmin.reduce(values), -np.fmax.reduce(values)
    return ends


def distances(moments: Moments, penalty: Penalty, rows: Floats | Sparse) -> Floats:
    """The squared distances of rows from the mean, over the standardised numeric columns."""
    variances = moments.x_variance
    if penalty.standardize is True and penalty.intercept:  # a rare indicator counts for less
        variances = np.maximum(variances, penalty.scale**2)
    weights = inverse(variances) * (penalty.pool < 0)
    weights[0], centre = 0.0, moments.x_mean - penalty.origin
    return rows**2 @ weights - 2 * (rows @ (weights * centre)) + centre**2 @ weights


def extent(sample: Sample, problem: Problem, fit: Estimate) -> tuple[float, float]:
    """The largest leverage that a training row would have as a new row, and the largest distance.

    Leverage, ``x' (X'WX + k S'S)^-1 x``, sees a row that breaks the pattern of the columns. With
    p > n it hardly sees one that goes too far along that pattern, which the distance does.
    """
    distance = partial(distances, problem.moments, fit.penalty)
    if not problem.rotated.at_hand:
        each = partial(_extent, Predictor.of(sample.design, fit), distance, fit)
        leverage, farthest = sample.tables.fold(each, _most)
        return float(leverage), float(farthest)
    rows, hats = problem.rows, Leverage.of(problem.rotated.values(), problem.spectrum)
    hat = np.ones(problem.nobs)
    hat[hats.predictable] -= hats.complement(problem.spectrum.shrinkage(fit.k))
    unweighted = rows.x / rows.x[:, :1] if sample.weighted else rows.x
    return _left_out(hat, rows.x[:, 0] ** 2), float(distance(unweighted).max())


def _extent(predictor: Predictor, distance: partial[Floats], fit: Estimate, table: Table) -> Floats:
    if not len(table):
        return np.zeros(2)
    far = predictor.each_row(table, distance)
    cost_of_a_row = len(fit.penalty.scale) * max(fit.factor.rank, 1)
    count = int(np.clip(_WORK / cost_of_a_row, _LEAST_ROWS, _MOST_ROWS))
    at = np.arange(len(table))
    if len(table) > count:
        at = np.union1d(at[:: len(table) // count], np.argpartition(-far, _FARTHEST)[:_FARTHEST])
    weights = np.ones(len(at)) if table.weights is None else table.weights[at]
    hat = weights * predictor.each_row(table.take(at), fit.factor.variance) / fit.factor.inflation
    return np.array([_left_out(hat, weights), far.max()])


def _left_out(hat: Floats, weights: Floats) -> float:
    """The largest leverage of a row in the fit without it. One that OLS interpolates has none."""
    has_one = hat < 1 - _INTERPOLATED
    return float((hat / weights / np.where(has_one, 1 - hat, 1.0)).max(where=hat >= 0, initial=0))


def outside(limits: tuple[float, float], leverage: Floats, distance: Floats) -> Bools:
    """Which rows go beyond an `extent`. A leverage is NaN where the data cannot tell the mean."""
    return ~(leverage <= MARGIN * limits[0]) | (distance > MARGIN * limits[1] + _ROUNDING)
