"""PrK: the k that predicts best in a bootstrap."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.errors import RidgeError, as_penalty, check_choice, check_count, check_share
from ridgeformula.selection.base import (
    Bootstrap,
    Selection,
    best_k,
    display_grid,
)
from ridgeformula.selection.bootstrap import Pilot, Plan, Resamples, msep_curve, resample


@dataclass(frozen=True)
class PrK:
    """Choose k by the PrK bootstrap (Luebke, Czogiel and Weihs, 2004).

    A pilot fit stands in for the truth. The rows are split at random into training and test
    rows, and each split gets new responses: the pilot's fitted values plus resampled errors.
    Each response has its own best k, called k_i.

    Parameters
    ----------
    n_splits : int
        Splits into training and test rows.
    n_reps : int
        Responses drawn for each split.
    test_size : float
        The share of the rows to test on.
    statistic : {"msep", "mean", "median"} or callable
        "msep" takes the k with the least mean squared error of prediction. The others reduce
        the k_i to one number. Some k_i are infinite, so "mean" needs a finite `k_max`.
    pilot : {"ridge", "ols"}
        "ridge" rescales its residuals to the error variance, and exists when p >= n too.
    k_max : float
        The largest k to consider.

    Examples
    --------
    >>> results = model.fit(PrK(n_splits=50, statistic="median"), rng=1)
    >>> len(results.k_distribution)
    500
    """

    n_splits: int = 20
    n_reps: int = 10
    test_size: float = 1 / 3
    statistic: Literal["msep", "mean", "median"] | Callable[[Floats], float] = "msep"
    pilot: Literal["ridge", "ols"] = "ridge"
    k_max: float = np.inf

    def __post_init__(self) -> None:
        check_count("n_splits", self.n_splits, most=10_000)
        check_count("n_reps", self.n_reps, most=10_000)
        check_share("test_size", self.test_size)
        check_choice("pilot", self.pilot, ("ridge", "ols"))
        if not callable(self.statistic):
            check_choice(
                "statistic (unless a function)", self.statistic, ("msep", "mean", "median")
            )
        if as_penalty("k_max", self.k_max) == 0:
            raise RidgeError("k_max must be above 0. For k = 0, use fit('ols').")
        if self.statistic == "mean" and self.k_max == np.inf:
            raise RidgeError(
                "Some k_i are infinite, so their mean is set by where the search stops. "
                "Give a finite k_max, as PrK.paper() does, or use statistic='msep' or 'median'."
            )

    @classmethod
    def paper(cls) -> PrK:
        """The settings that reproduce the paper, which also has ``standardize=False``.

        Examples
        --------
        >>> PrK.paper().statistic, PrK.paper().pilot, PrK.paper().k_max
        ('mean', 'ols', 1000.0)
        """
        return cls(statistic="mean", pilot="ols", k_max=1000.0)

    def select(self, problem: Problem, rng: Generator, pilot: Pilot | None = None) -> Selection:
        resamples = self._resample(problem, rng, pilot)
        k = self._reduce(problem, resamples)
        bootstrap = _describe(problem, resamples, k)
        name = self.statistic if isinstance(self.statistic, str) else "custom statistic"
        settings = (
            f"{self.n_splits} splits x {self.n_reps} responses, test share {self.test_size:.3g}, "
            f"{'ridge' if self.pilot == 'ridge' else 'OLS'} pilot, "
            f"{'least MSEP' if name == 'msep' else name + ' of the k_i'}"
        )
        settings += f", k <= {self.k_max:g}" * bool(self.k_max < np.inf)
        return Selection(k, "PrK", settings, bootstrap.curve, bootstrap=bootstrap)

    def assess(
        self, problem: Problem, k: float, rng: Generator, pilot: Pilot | None = None
    ) -> Bootstrap:
        """Run the bootstrap for a k that was chosen in another way."""
        return _describe(problem, self._resample(problem, rng, pilot), k)

    def _resample(self, problem: Problem, rng: Generator, pilot: Pilot | None) -> Resamples:
        pilot = pilot or Pilot.of(problem, self.pilot)
        plan = Plan.of(problem, self.n_splits, self.test_size, rng)
        return resample(problem, plan, pilot, self.n_reps, self.k_max, rng)

    def _reduce(self, problem: Problem, resamples: Resamples) -> float:
        if self.statistic == "msep":
            return best_k(resamples.msep, problem.spectrum, resamples.k_range)
        named: dict[object, Callable[[Floats], object]] = {"mean": np.mean, "median": np.median}
        statistic = self.statistic if callable(self.statistic) else named[self.statistic]
        k = as_penalty("The statistic of the k_i", statistic(resamples.ks.flatten()))
        return max(k, resamples.k_range.lower)


def _describe(problem: Problem, resamples: Resamples, k: float) -> Bootstrap:
    ks = display_grid(problem.spectrum, k)
    curve = msep_curve(ks, resamples.by_split(ks))
    return Bootstrap(resamples.ks, curve, curve.at(k), resamples.n_train)
