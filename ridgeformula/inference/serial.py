"""The Durbin-Watson statistic: whether the residuals of neighbouring rows are alike."""

from __future__ import annotations

from functools import partial

import numpy as np

from ridgeformula.core.arrays import Floats, squares, stacked
from ridgeformula.core.batch import Batch
from ridgeformula.core.fit import Fit
from ridgeformula.core.problem import Problem


def durbin_watson(problem: Problem, fit: Fit) -> float:
    """Of the weighted residuals in the order of the rows, or of time within groups if given."""
    source, rows = problem.source, problem.rows
    signs = np.append(-fit.coefficients, 1.0)
    signs[0] += rows.origin[-1] - fit.spectrum.baseline
    if not fit.rss:
        return np.nan
    if source.n_times:
        errors, time, groups = source.fold(partial(_labelled, rows.origin, signs), stacked).T
        # Sorting by the residual too would make ties alike, so equal times are averaged.
        cells, codes = np.unique(groups * source.n_times + time, return_inverse=True)
        means = np.bincount(codes, errors) / np.sqrt(np.bincount(codes))
        gaps = np.diff(means)[np.diff(cells // source.n_times) == 0]
        return (
            float(squares(gaps) / len(gaps) * (len(means) - 1) / squares(means))
            if len(gaps)
            else np.nan
        )
    if rows.is_root:
        return float(source.fold(partial(_steps, rows.origin, signs), _joined)[1] / fit.rss)
    return float(squares(np.diff(rows.x @ signs[:-1] + rows.y[:, 0])) / fit.rss)


def _labelled(origin: Floats, signs: Floats, batch: Batch) -> Floats:
    groups = np.zeros(batch.length) if batch.groups is None else batch.groups
    return np.array([batch.combined(origin, signs), batch.time, groups]).T


def _steps(origin: Floats, signs: Floats, batch: Batch) -> Floats:
    """The first residual, the sum of the squared differences, and the last; empty for no rows."""
    errors = batch.combined(origin, signs)
    return np.array([errors[0], squares(np.diff(errors)), errors[-1]]) if len(errors) else errors


def _joined(first: Floats, second: Floats) -> Floats:
    if not (len(first) and len(second)):
        return np.append(first, second)
    return np.array([first[0], first[1] + (second[0] - first[2]) ** 2 + second[1], second[2]])
