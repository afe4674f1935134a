"""Simulated tables whose rows are not independent. Weights have a mean of 1."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def predictors(table):
    return table.filter(regex=r"^x\d")


def formula(table):
    return "y ~ " + " + ".join(predictors(table))


def _table(x, y, rng, **labels):
    w = rng.uniform(0.5, 3, len(y))
    columns = [f"x{j + 1}" for j in range(x.shape[1])]
    return pd.DataFrame(x, columns=columns).assign(y=y, w=w / w.mean(), **labels)


def schools(n_groups=12, size=6, p=4, seed=0):
    """Groups of unequal size, in random row order, that share their predictors and errors."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(max(size // 2, 1), 3 * size // 2 + 1, n_groups)
    group = rng.permutation(np.repeat(np.arange(n_groups), sizes))
    x = rng.normal(size=(n_groups, p))[group] + 0.5 * rng.normal(size=(len(group), p))
    errors = rng.normal(size=n_groups)[group] + 0.5 * rng.normal(size=len(group))
    y = 5 + 2 * x.sum(axis=1) / p**0.5 + errors
    return _table(x * np.linspace(0.5, 4, p) + 2, y, rng, school=[f"school{g:04}" for g in group])


def fingerprints(seed=0):
    """The columns identify each group and say nothing about its y, so only a leak predicts well."""
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat(np.arange(30), 5))
    x = rng.normal(size=(30, 40))[group] + 0.05 * rng.normal(size=(150, 40))
    y = rng.normal(size=30)[group] + 0.1 * rng.normal(size=150)
    return _table(x, y, rng, school=[f"school{g:04}" for g in group])


def series(n_times=80, per_time=1, p=4, persistence=0.8, seed=0):
    """Autoregressive predictors and errors, in time order, with a row for each unit and time."""
    rng = np.random.default_rng(seed)
    shocks = rng.normal(size=(n_times + 50, per_time, p + 1)) * (1 - persistence**2) ** 0.5
    paths = lfilter([1], [1, -persistence], shocks, axis=0)[50:].reshape(-1, p + 1)
    x, y = paths[:, :p], 5 + paths[:, :p].sum(axis=1) / p**0.5 + paths[:, p]
    t, unit = np.divmod(np.arange(len(y)), per_time)
    return _table(x * np.linspace(0.5, 4, p) + 2, y, rng, t=t, unit=unit)
