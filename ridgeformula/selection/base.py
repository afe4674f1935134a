"""What a selector is, what it returns, and the search that most of them share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.core.search import KRange, Score, minimize_over_k
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.errors import RidgeError


@dataclass(frozen=True)
class Curve:
    """A criterion at rising values of k, with its standard error where it has one."""

    name: str
    ks: Floats
    scores: Floats
    errors: Floats | None = None

    def at(self, k: float) -> float:
        """The score at a k that is on the curve."""
        return float(self.scores[np.searchsorted(self.ks, k)])


@dataclass(frozen=True)
class Bootstrap:
    """What the PrK bootstrap found."""

    ks: Floats  # the k_i: (splits, replications)
    curve: Curve  # relative MSEP
    msep: float  # at the k of the fit
    n_train: int


@dataclass(frozen=True)
class Selection:
    """A chosen k, and how it was chosen.

    Attributes
    ----------
    k : float
    method : str
        The method's name in the summary.
    settings : str
        Its options, in words.
    curve : Curve or None
        Its criterion over k.
    mse : float or None
        Its own estimate of the mean squared error of prediction.
    """

    k: float
    method: str = "custom"
    settings: str = ""
    curve: Curve | None = field(default=None, repr=False)
    mse: float | None = None
    bootstrap: Bootstrap | None = field(default=None, repr=False)


class Selector(Protocol):
    """A way to choose k. Pass any object with this method to `RidgePrK.fit`."""

    def select(self, problem: Problem, rng: Generator) -> Selection | float:
        """Return k, alone or as a `Selection`. Draw all random numbers from `rng`."""


def require_rows(problem: Problem, method: str, spare: int = 3) -> None:
    """Refuse a problem with too few rows, beyond those that the unpenalised terms use up."""
    needed = problem.spectrum.n_free + spare
    if problem.spectrum.n_distinct < needed:
        raise RidgeError(
            f"{method} needs at least {needed} rows for this model, and there are "
            f"{problem.spectrum.n_distinct}. Fix the penalty with fit(k=...) instead."
        )


def display_grid(spectrum: Spectrum, k: float | None = None, size: int = 60) -> Floats:
    """Values of k from almost no shrinkage to almost full shrinkage, with `k` among them."""
    d = spectrum.d if len(spectrum.d) else np.ones(1)
    low, high = max(d[-1] ** 2 / 100, spectrum.k_floor / 10), 100 * d[0] ** 2
    low = min(low, high / 1e4)
    if k is not None and 0 < k < np.inf:
        low, high = max(min(low, k / 10), low / 1e12), min(max(high, k * 10), high * 1e12)
    grid = np.exp(np.linspace(np.log(low), np.log(high), size))
    return grid if k is None else np.sort(np.append(grid[grid != k], k))


def best_k(score: Score, spectrum: Spectrum, k_range: KRange | None = None) -> float:
    """The k with the least score. By default it is no less than the spectrum's floor."""
    k_range = k_range or spectrum.k_range(spectrum.k_floor)
    if k_range.lower >= k_range.upper:
        return k_range.lower
    return float(minimize_over_k(score, k_range))
