"""Intervals and tests for binary, count and gamma responses."""

import numpy as np
import pandas as pd
from coverage_parts.designs import Design, simulate
from scipy import stats
from scipy.special import expit
from timing import print_header, print_row

from ridgeformula import RidgePrK

SIGNAL = 0.7  # about the sd of the linear predictor
N_ROWS = 20  # new ones, at which the linear predictor is estimated


def negative_binomial(mean, size):
    return stats.nbinom(size, size / (size + mean))


# The family that is fitted, the intercept, and the distribution at a linear predictor.
RESPONSES = {
    "binary": ("binomial", 0.0, lambda eta: stats.bernoulli(expit(eta))),
    "rare events": ("binomial", -3.2, lambda eta: stats.bernoulli(expit(eta))),
    "Poisson": ("poisson", 0.5, lambda eta: stats.poisson(np.exp(eta))),
    "variance 4 mean": (
        "poisson",
        1.0,
        lambda eta: negative_binomial(np.exp(eta), np.exp(eta) / 3),
    ),
    "variance mean + mean^2": ("poisson", 1.0, lambda eta: negative_binomial(np.exp(eta), 1)),
    "gamma": ("gamma", 0.0, lambda eta: stats.gamma(2, scale=np.exp(eta) / 2)),
}
SMALL, LARGE = Design("independent", 100, 10), Design("independent", 400, 10)
WIDE = Design("independent", 50, 100)
PANEL, SERIES = Design("panel", 200, 6, 10, 0.5), Design("series", 200, 6, 1, 0.8)
CELLS = [
    *((response, SMALL) for response in RESPONSES if response != "rare events"),
    ("rare events", LARGE),
    ("variance mean + mean^2", LARGE),
    *((each, design) for design in (WIDE, PANEL, SERIES) for each in ("binary", "variance 4 mean")),
]


def draw(response, design, signal, rng):
    """The model, its true params, and new rows. A normal copula makes the rows dependent, so the
    mean of each keeps its formula."""
    family, intercept, distribution = RESPONSES[response]
    x, normal, slopes, new_x, _ = simulate(design, "strong", "equal", rng)
    ranks = stats.norm.cdf(normal - x @ slopes)
    slopes *= SIGNAL / 3**0.5
    if signal == "half null":
        slopes *= 2**0.5 * (np.arange(design.p) % 2)
    y = distribution(intercept + x @ slopes).ppf(ranks)
    model = RidgePrK(y, x, family=family, **design.roles)
    return model, np.r_[intercept, slopes], np.c_[np.ones(N_ROWS), new_x[:N_ROWS]]


def covered(response, design, rng):
    """The shares of the 95% intervals that cover the slopes, and the linear predictor."""
    model, params, rows = draw(response, design, "dense", rng)
    fit = model.fit()
    errors, (low, high) = fit.params.to_numpy() - params, np.asarray(fit.credible_int()).T
    quantile = (high - low)[1] / 2 / fit.bse.iloc[1]
    spread = np.sqrt(np.sum(rows @ np.asarray(fit.cov_params()) * rows, axis=1))
    inside = (low <= params) & (params <= high)
    return inside[1:].mean(), np.mean(np.abs(rows @ errors) <= quantile * spread)


def rejected(response, design, rng):
    """The share of the default 5% tests of true nulls that reject. They do not depend on k."""
    model, params, _ = draw(response, design, "half null", rng)
    return np.mean(model.fit(k=1).pvalues.to_numpy()[1:][params[1:] == 0] < 0.05)


def families(options):
    found = []
    print_header("response", "design", "coefficients", "linear predictor", "5% tests reject")
    for at, (response, design) in enumerate(CELLS):
        rng = np.random.default_rng([options.seed, at])
        shares = np.mean([covered(response, design, rng) for _ in range(options.runs // 4)], axis=0)
        runs = options.runs * (design.p < design.n)
        level = pd.Series([rejected(response, design, rng) for _ in range(runs)]).mean()
        found.append([*shares, level])
        print_row(response, str(design), *_percentages(found[-1]))
    print_row("mean", "", *_percentages(np.nanmean(found, axis=0)))


def _percentages(shares):
    return ("" if np.isnan(share) else f"{share:.1%}" for share in shares)
