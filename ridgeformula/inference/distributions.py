"""The distribution of one row's response under a family, from its mean and its variance."""

from __future__ import annotations

from typing import Any

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.family import Family
from ridgeformula.inference.goodness import is_whole

_LEAST_EXCESS = 1e-6  # of a count's variance over its mean, at which it is as good as Poisson's
_TAIL = 1e-15  # the least probability that has a normal score


def matching(family: Family, mean: Floats, variance: Floats) -> Any:
    """scipy's gamma distribution for that family. For counts, the negative binomial, which
    allows for overdispersion and never has less than Poisson's variance."""
    from scipy import stats

    with np.errstate(all="ignore"):
        if family.name == "Gamma":
            return stats.gamma(mean**2 / variance, scale=variance / mean)
        excess = np.maximum(variance / mean - 1, _LEAST_EXCESS)
        return stats.nbinom(mean / excess, 1 / (1 + excess))


def quantile_residuals(
    family: Family, y: Floats, mean: Floats, weights: Floats, dispersion: float
) -> Floats | None:
    """The normal score of each response in its own distribution; None if it has none.

    A count takes a random place in its step of the distribution function, so that under the model
    these are standard normal even for 0 and 1 (Dunn and Smyth's randomised quantile residuals).
    """
    from scipy import stats

    variance = dispersion * family.model.variance(mean) / weights
    if family.name == "Gamma":
        places = matching(family, mean, variance).cdf(y)
    else:
        trials = np.ones(len(y)) if family.is_binomial and is_whole(y) else weights
        if family.is_binomial and is_whole(trials):
            distribution = stats.binom(trials.round(), mean)
        elif family.name in ("Poisson", "NegativeBinomial"):
            distribution = matching(family, mean * trials, variance * trials**2)
        else:
            return None
        if not is_whole(y * trials):
            return None
        counts, draws = (y * trials).round(), np.random.default_rng(0).random(len(y))
        places = distribution.cdf(counts) - draws * distribution.pmf(counts)
    return stats.norm.ppf(places.clip(_TAIL, 1 - _TAIL))
