"""Test data, and ridge regression by brute force."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ridgeformula import RidgePrK, datasets

DATA = Path(__file__).parent / "data"
ROOT = DATA.parents[1]
R = json.loads((DATA / "r.json").read_text())
MORE_R = json.loads((DATA / "more_r.json").read_text())


def folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to the folder with these data")
    return Path(os.environ[variable])


def r_model(name, **options):
    case = R["cases"][name]
    data = datasets.load(case["data"].removesuffix(".csv")).dropna()
    return RidgePrK.from_formula(case["formula"], data, **options), data


def fit(formula, data, k=1.0, **options):
    return RidgePrK.from_formula(formula, data, eval_env=1, **options).fit(k=k)


def mixed_table(n, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"u": rng.uniform(1, 9, n), "v": rng.normal(size=n), "x": rng.normal(size=n)}
    )
    table["g"] = rng.permutation(np.resize(list("pqrs"), n))
    table["h"] = rng.permutation(np.resize(list("abb"), n))
    table["w"] = rng.uniform(0.5, 3, n)
    return table.assign(y=table.u / 2 + table.v + (table.g == "q") + rng.normal(size=n))


def arrays(n, p, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    y = x @ rng.normal(size=p) / p**0.5 + 2 * x.mean(axis=1) + rng.normal(size=n)
    return x * 10.0 ** rng.uniform(-1, 1, p) + 3, y + 5, rng.uniform(0.5, 3, n)


class Case:
    """A model, and the same problem as weighted, scaled matrices for brute force."""

    def __init__(self, n, p, weighted=False, n_free=0, seed=0):
        self.x, self.y, w = arrays(n, p, seed)
        self.w = w if weighted else np.ones(n)
        free = [f"x{j + 1}" for j in range(n_free)]
        self.model = RidgePrK(self.y, self.x, weights=w if weighted else None, unpenalized=free)
        centred = self.x - np.average(self.x, axis=0, weights=self.w)
        self.sd = np.sqrt(np.average(centred**2, axis=0, weights=self.w))
        self.z = np.sqrt(self.w)[:, None] * np.column_stack([np.ones(n), centred / self.sd])
        self.target, self.n, self.m = np.sqrt(self.w) * self.y, n, 1 + n_free
        self.y_variance = self.w @ (self.y - np.average(self.y, weights=self.w)) ** 2 / (n - 1)

    def smoother(self, k, train=slice(None), test=slice(None)):
        """The matrix from training responses to test predictions, by augmented least squares."""
        z, width = self.z[train], self.z.shape[1]
        if k == np.inf:
            return self.z[test, : self.m] @ np.linalg.pinv(z[:, : self.m])
        penalty = np.sqrt(max(k, 1e-12)) * np.eye(width)[self.m :]
        q, r = np.linalg.qr(np.vstack([z, penalty]))
        return self.z[test] @ np.linalg.solve(r, q[: len(z)].T)

    def edf(self, k):
        return np.trace(self.smoother(k))

    def residuals(self, k):
        return self.target - self.smoother(k) @ self.target


CASES = {
    "plain": (30, 5),
    "weighted": (30, 5, True),
    "unpenalised": (30, 6, True, 2),
    "wide": (18, 30, True, 1),
}
each_case = pytest.mark.parametrize("case", [Case(*shape) for shape in CASES.values()], ids=CASES)


def argmin_k(score, low=1e-7, high=1e8, size=70):
    """A line search: a grid in log k, then Brent's method."""
    from scipy.optimize import minimize_scalar

    grid = np.linspace(np.log(low), np.log(high), size)
    best = int(np.argmin([score(np.exp(t)) for t in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, size - 1)]
    found = minimize_scalar(lambda t: score(np.exp(t)), bounds=bounds, options={"xatol": 1e-8})
    return np.exp(found.x)
