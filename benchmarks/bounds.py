"""Non-negative fits against cv.glmnet with lower.limits = 0: prediction, speed and coverage.

python benchmarks/bounds.py [prediction|speed|coverage] [seed]

The first two need Rscript with glmnet. Real data are from `RIDGEFORMULA_SUITE`, if it is set.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from ridgeformula import RidgePrK

GLMNET = """
suppressMessages(library(glmnet)); set.seed(1); given <- commandArgs(TRUE)
invisible(cv.glmnet(matrix(rnorm(200), 50), rnorm(50)))
for (name in given[-1]) {
  v <- readBin(name, "double", file.size(name) / 8); m <- matrix(v[-1], v[1])
  took <- system.time(fit <- cv.glmnet(m[, -1], m[, 1], family = given[1], alpha = 0,
                                       lower.limits = 0))
  cat(took[1] + took[2], as.vector(coef(fit, s = "lambda.min")), "\n")
}
"""
N_TEST = 1000


def glmnet(cases, family):
    """For each case, the seconds and then the coefficients."""
    with tempfile.TemporaryDirectory() as folder:
        names = [f"{folder}/{at}" for at in range(len(cases))]
        for name, (x, y, *_) in zip(names, cases, strict=True):
            np.concatenate([[len(y)], y, x.T.ravel()]).tofile(name)
        Path(folder, "fit.R").write_text(GLMNET)
        command = ["Rscript", f"{folder}/fit.R", family, *names]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [np.array(line.split(), float) for line in lines.splitlines()]


def ours(x, y, family):
    start = time.process_time()
    params = RidgePrK(y, x, family=family, bounds=(0, None)).fit().params
    return np.append(time.process_time() - start, params)


def lags(rng, n):
    """Four channels of advertising, one of them idle, with seven lags each."""
    spend = lfilter([1], [1, -0.7], rng.gamma(2, size=(n + 6, 4)), axis=0)
    x = np.hstack([spend[6 - lag : n + 6 - lag] for lag in range(7)])
    return x, np.outer(0.5 ** np.arange(7), [1, 0.6, 0.3, 0]).ravel()


def mixture(p, share, common=0.3):
    def make(rng, n):
        x = rng.normal(size=(n, p)) + common * rng.normal(size=(n, 5)) @ rng.normal(size=(5, p))
        return x, rng.exponential(size=p) * (np.arange(p) < share * p)

    return make


def simulated(rng, make, n, explained, family):
    """Training rows, then test rows with their true means."""
    x, beta = make(rng, n + N_TEST)
    mean = x @ beta
    scale = (explained / (1 - explained)) ** 0.5 / mean.std()
    mean = (mean - mean.mean()) * scale
    y = mean + rng.normal(size=len(x))
    if family == "binomial":
        mean = expit(1.8 * mean)
        y = 1.0 * (rng.random(len(x)) < mean)
    return x[:n], y[:n], x[n:], y[n:], beta * scale


def real(rng, x, y):
    """Two thirds train. Each column is turned to rise with y in them."""
    train, test = np.split(rng.permutation(len(y)), [2 * len(y) // 3])
    x = x * np.where((y[train] - y[train].mean()) @ x[train] < 0, -1, 1)
    return x[train], y[train], x[test], y[test]


def tables():
    if folder := os.environ.get("RIDGEFORMULA_SUITE"):
        for name in ("body_weight", "diabetes_int", "la_ozone", "mouse_eqtl", "seatpos"):
            table = pd.read_csv(f"{folder}/{name}.csv.gz").select_dtypes("number").dropna()
            yield name, table.drop(columns="y").to_numpy(float), table["y"].to_numpy(float)


def loss(found, case, family):
    eta, y = found[1] + case[2] @ found[2:], case[3]
    return np.mean((y - eta) ** 2 if family == "gaussian" else np.logaddexp(0, eta) - y * eta)


DESIGNS = {
    "lags, 104 x 28": (lags, 104, 0.6, "gaussian"),
    "weak lags, 156 x 28": (lags, 156, 0.2, "gaussian"),
    "all positive, 100 x 40": (mixture(40, 1), 100, 0.7, "gaussian"),
    "a tenth positive, 60 x 200": (mixture(200, 0.1), 60, 0.8, "gaussian"),
    "half positive, 60 x 200": (mixture(200, 0.5), 60, 0.6, "gaussian"),
    "binary, 200 x 30": (mixture(30, 0.4), 200, 0.4, "binomial"),
}


def studies(rng, count):
    for name, design in DESIGNS.items():
        yield name, design[-1], [simulated(rng, *design) for _ in range(count)]
    for name, x, y in tables():
        yield name, "gaussian", [real(rng, x, y) for _ in range(count)]


def compared(name, family, cases):
    ours(*cases[0][:2], family)  # the imports are not timed
    both = [ours(x, y, family) for x, y, *_ in cases], glmnet(cases, family)
    losses = np.array([[loss(*pair, family) for pair in zip(f, cases, strict=True)] for f in both])
    own, theirs = (np.median([each[0] for each in found]) for found in both)
    ratio, gaps = losses[0].mean() / losses[1].mean(), (losses[0] - losses[1]) / losses[1].mean()
    error = gaps.std() / max(len(gaps) - 1, 1) ** 0.5
    print(f"| {name} | {ratio:.3f} ± {error:.3f} | {own:.3f} | {theirs:.3f} |", flush=True)


def prediction(rng):
    for study in studies(rng, 10):
        compared(*study)


def speed(rng):
    for family in ("gaussian", "binomial"):
        for n, p in ((10_000, 100), (200, 2000)):
            case = simulated(rng, mixture(p, 0.3), n, 0.5, family)
            compared(f"{family}, {n:,} x {p:,}", family, [case])


def coverage(rng):
    """Of 95% intervals: for true zeros, for the others, for those without bounds, for new rows."""
    for name, design in list(DESIGNS.items())[:-1]:
        found = []
        for _ in range(20):
            x, y, new, new_y, beta = simulated(rng, *design)
            fit = RidgePrK(y, x, bounds=(0, None)).fit()
            low, high = fit.credible_int().to_numpy()[1:].T
            covered = (low <= beta) & (beta <= high)
            low, high = RidgePrK(y, x).fit().credible_int().to_numpy()[1:].T
            without = ((low <= beta) & (beta <= high))[beta > 0].mean()
            low, high = fit.get_prediction(new).conf_int(obs=True).T
            zeros = covered[beta == 0].mean() if (beta == 0).any() else np.nan
            rows = np.mean((low <= new_y) & (new_y <= high))
            mse = np.mean((new_y - fit.predict(new)) ** 2)
            found.append([zeros, covered[beta > 0].mean(), without, rows, fit.rmsep**2, mse])
        *shares, reported, actual = np.mean(found, axis=0)
        print(f"| {name} |", *(f"{each:.3f} |" for each in (*shares, reported / actual)))


if __name__ == "__main__":
    part, seed = [*sys.argv[1:], None, None][:2]
    for study in (prediction, speed, coverage):
        if part in (None, study.__name__):
            study(np.random.default_rng(int(seed or 1)))
