"""The Durbin-Watson statistic, ``sum((e_i - e_(i-1))^2) / sum(e_i^2)``, of weighted residuals."""

from __future__ import annotations

from functools import partial

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, squares
from ridgeformula.core.batch import Batch
from ridgeformula.core.problem import Problem


def durbin_watson(problem: Problem, k: float) -> float:
    """In the order of the rows, or of time within groups if given."""
    rotated, n_times = problem.rotated, problem.source.n_times
    residual, rss = problem.spectrum.residual(k), problem.spectrum.rss(k)
    if not rss:
        return np.nan
    if not n_times:
        return float(rotated.fold(residual, _steps, _joined)[1] / rss)
    # Rows of one group and time have no order, so they count as one.
    cells, codes = np.unique(rotated.labels(partial(_cell, n_times)), return_inverse=True)
    errors = rotated.fold(residual, np.asarray, np.append)
    means = np.bincount(codes, errors) / np.sqrt(np.bincount(codes))
    gaps = np.diff(means)[np.diff(cells // n_times) == 0]
    if not len(gaps):
        return np.nan
    return float(squares(gaps) / len(gaps) * (len(means) - 1) / squares(means))


def _cell(n_times: int, batch: Batch) -> Ints:
    assert batch.time is not None
    return batch.time if batch.groups is None else batch.groups * n_times + batch.time


def _steps(errors: Floats) -> Floats:
    """The first residual, the sum of the squared differences, and the last; empty for no rows."""
    return np.array([errors[0], squares(np.diff(errors)), errors[-1]]) if len(errors) else errors


def _joined(first: Floats, second: Floats) -> Floats:
    if not (len(first) and len(second)):
        return np.append(first, second)
    return np.array([first[0], first[1] + (second[0] - first[2]) ** 2 + second[1], second[2]])
