"""Ridge regression from its definition, with a penalty for each column and on any splits."""

import json
import tracemalloc
from functools import cache

import numpy as np
import pandas as pd

from ridgeformula import RidgePrK, datasets
from tests.helpers import DATA

COMPONENTS_R = json.loads((DATA / "components_r.json").read_text())


def variances(x, w=None):
    """Each column's weighted population variance."""
    x = np.asarray(x, float)
    return np.average((x - np.average(x, axis=0, weights=w)) ** 2, axis=0, weights=w)


def ridge(x, y, penalties, w=None):
    """The intercept and slopes with the least ``sum(w * e^2) + sum(penalties * slopes^2)``."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    root = np.ones(len(y)) if w is None else np.sqrt(np.asarray(w, float))
    centre, mean = np.average(x, axis=0, weights=w), np.average(y, weights=w)
    rows = np.vstack([root[:, None] * (x - centre), np.diag(np.sqrt(penalties))])
    target = np.r_[root * (y - mean), np.zeros(x.shape[1])]
    slopes = np.linalg.lstsq(rows, target, rcond=None)[0]
    return np.r_[mean - centre @ slopes, slopes]


def predictions(params, x):
    return params[0] + np.asarray(x, float) @ params[1:]


def dummies(labels):
    """A column for every level, and the penalty on each at k = 1."""
    columns = pd.get_dummies(labels, dtype=float)
    return columns, (1 - (columns.mean() ** 2).sum()) / (columns.shape[1] - 1)


def refit_error(x, y, k, splits, w=None, ratios=1.0):
    """The mean weighted squared test error of refits on the splits, at the whole data's scales."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    w = np.ones(len(y)) if w is None else np.asarray(w, float)
    penalties, losses = k * ratios * variances(x, w), []
    for train, test in splits:
        params = ridge(x[train], y[train], penalties, w[train])
        losses.extend(w[test] * (y[test] - predictions(params, x[test])) ** 2)
    return np.mean(losses)


def without_each(labels):
    """The splits that leave out one label at a time."""
    labels = np.asarray(labels)
    return [(np.flatnonzero(labels != g), np.flatnonzero(labels == g)) for g in np.unique(labels)]


def some_points(curve):
    """Five points of a curve, spread over its positive and finite values of k."""
    inner = curve[(curve.index > 0) & np.isfinite(curve.index)]
    return inner.iloc[np.linspace(0, len(inner) - 1, 5).astype(int)]


def peak_bytes(call):
    """The most memory that a call holds at once."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@cache
def crossed_fit(case):
    """Our fit of one of the models with two crossed factors that lme4 was given."""
    if case == "hockey":
        formula, table = "home_goals ~ home_ice + home + away", datasets.load("hockey")
        model = RidgePrK.from_formula(formula, table, unpenalized="home_ice")
    else:
        table = pd.DataFrame(COMPONENTS_R["tables"]["plots"])
        weights = "w" if case == "weighted" else None
        model = RidgePrK.from_formula("y ~ x + a + b", table, unpenalized="x", weights=weights)
    return model.fit("reml", blocks="terms")
