"""A criterion over k: its minimum, and its values for display."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.search import KRange, Score, minimize_over_k
from ridgeformula.core.spectrum import Spectrum


@dataclass(frozen=True)
class Curve:
    """A criterion at rising values of k.

    Attributes
    ----------
    name : str
        The label of its axis in a plot.
    ks, scores : ndarray
    errors : ndarray or None
        The standard errors of the scores, where it has them.
    """

    name: str
    ks: Floats
    scores: Floats
    errors: Floats | None = None

    def at(self, k: float) -> float:
        """The score at a k that is on the curve."""
        return float(self.scores[np.searchsorted(self.ks, k)])

    def through(self, k: float, score: float) -> Curve:
        """Scaled to have this score at a k that is on the curve."""
        return self.times(score / (self.at(k) or 1.0))

    def times(self, factor: float) -> Curve:
        errors = None if self.errors is None else self.errors * factor
        return replace(self, scores=self.scores * factor, errors=errors)


def display_grid(spectrum: Spectrum, k: float | None = None, size: int = 60) -> Floats:
    """Values of k from almost no shrinkage to almost full shrinkage.

    Parameters
    ----------
    spectrum : Spectrum
        A selector's ``problem.spectrum``.
    k : float, optional
        A value to include.
    size : int
        How many values besides `k`.

    Returns
    -------
    ndarray
        Rising, and even in log k.
    """
    d = spectrum.d if len(spectrum.d) else np.ones(1)
    floor = spectrum.k_floor if spectrum.k_floor < np.inf else 0.0
    low, high = max(d[-1] ** 2 / 100, floor / 10), 100 * d[0] ** 2
    low = min(low, high / 1e4)
    if k is not None and 0 < k < np.inf:
        low, high = max(min(low, k / 10), low / 1e12), min(max(high, k * 10), high * 1e12)
    grid = np.exp(np.linspace(np.log(low), np.log(high), size))
    return grid if k is None else np.sort(np.append(grid[grid != k], k))


def best_k(score: Score, spectrum: Spectrum, k_range: KRange | None = None) -> float:
    """The k with the least score: the global minimum, which may be at 0 or inf.

    Parameters
    ----------
    score : callable
        Maps an array of k to an array of scores.
    spectrum : Spectrum
        A selector's ``problem.spectrum``.
    k_range : KRange, optional
        By default, every k that leaves at least two residual degrees of freedom.

    Returns
    -------
    float
    """
    k_range = k_range or spectrum.k_range(spectrum.k_floor)
    if k_range.lower >= k_range.upper:
        return k_range.lower
    return float(minimize_over_k(score, k_range))
