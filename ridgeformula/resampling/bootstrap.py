"""The PrK bootstrap of Luebke, Czogiel and Weihs (2004): Algorithm 1, and equation 8.

New responses are the pilot's fitted values plus resampled errors. The MSEP is their test error,
averaged in closed form over all errors, and k_i is the k with the least test error for one of them.
The observed responses, on the same splits, guard the pilot and the choice (`guard.py`).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import default_rng

from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.core.search import KRange, minimize_over_k
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.curves import Curve
from ridgeformula.resampling.grid import KGrid, log_error
from ridgeformula.resampling.guard import Guard
from ridgeformula.resampling.pilot import Pilot, ols_pilot
from ridgeformula.resampling.splits import Splits
from ridgeformula.resampling.splitters import Splitter
from ridgeformula.resampling.validation import CrossValidation

MSEP = "Bootstrap MSEP / var(y)"


def require_rows(problem: Problem, method: str, spare: int = 3) -> None:
    """Refuse a problem with too few rows, beyond those that the unpenalised terms use up."""
    needed = problem.spectrum.n_unpenalized + spare
    if problem.nobs < needed:
        raise RidgeError(
            f"{method} needs at least {needed} rows for this model, and there are "
            f"{problem.nobs}. Fix the penalty with fit(k=...) instead."
        )


@dataclass(frozen=True)
class Bootstrap(ABC):
    """Nothing is computed until it is asked for."""

    problem: Problem
    splitter: Splitter
    state: Mapping[str, Any] = field(repr=False)  # of the generator that draws the errors
    shape: tuple[int, int] = (20, 10)  # of the k_i
    k_max: float = np.inf
    given: Pilot | str = "ridge"  # a pilot, or its kind

    @cached_property
    def splits(self) -> Splits:
        return Splits(self.problem, self.splitter)

    @cached_property
    def validation(self) -> CrossValidation:
        return CrossValidation(self.splits)

    def observed(self, ks: Floats) -> Floats:
        """The error with which the observed rows are predicted on the splits, over var(y)."""
        return self.validation.mse(ks) / self.problem.y_variance

    @cached_property
    def grid(self) -> KGrid | None:
        """The ks that the pilot and the guard weigh."""
        return KGrid.of(self.problem.spectrum, min(self.splitter.df / self.problem.nobs, 1))

    @cached_property
    def observed_on_grid(self) -> Floats:
        assert self.grid is not None
        return self.observed(self.grid.ks)

    @property
    def guard_df(self) -> float:
        """How many independent squared errors `observed` is the mean of."""
        return min(self.splitter.df, self.problem.nobs)

    @cached_property
    def guard(self) -> Guard | None:
        """None where the observed errors have no say, or are known to refute nothing."""
        if self.grid is None or not self.splitter.guarded:
            return None
        return Guard.of(self.problem.spectrum, self.grid, self.observed_on_grid, self.guard_df)

    def guarded(self, k: float, lower: float = 0.0, upper: float = np.inf) -> tuple[float, float]:
        """The k to use in place of this one, and how far it was refuted, from 0 to 1."""
        guard = self.guard and self.guard.within(lower, upper)
        if guard is None:
            return k, 0.0
        ks, grid = np.array([k]), guard.grid
        # The grid is fine enough to interpolate on, which saves a pass over the rows.
        at = np.log(ks.clip(grid.ks[0], grid.ks[-1]))
        error = np.exp(np.interp(at, grid.log_ks, log_error(self.observed_on_grid)))
        share = guard.refutation(ks, error).item()
        return guard.moved(k, share) if share else k, share

    @cached_property
    def first_pilot(self) -> Pilot:
        """Before the guard has seen it."""
        require_rows(self.problem, "The PrK bootstrap")
        if isinstance(self.given, Pilot):
            return self.given
        return ols_pilot(self.problem.spectrum) if self.given == "ols" else self._ridge_pilot()

    @cached_property
    def pilot(self) -> Pilot:
        first = self.first_pilot
        k, refuted = self.guarded(first.k) if self.given == "ridge" else (first.k, 0.0)
        return replace(self._pilot_at(k), refuted=refuted) if refuted else first

    @cached_property
    def best_k(self) -> Any:
        """The k with the least MSEP, before the guard has seen it."""
        k_range = self.k_range
        if k_range.lower >= k_range.upper:
            return np.full(np.shape(self.pilot.k), k_range.lower)
        return minimize_over_k(self.msep, k_range)

    def reported(self, expected: Floats, observed: Callable[[], Floats]) -> Floats:
        """The MSEP to report: never below the observed error, and that alone if the rows refuted
        the pilot, since they then doubt what the bootstrap assumes."""
        if not self.splitter.guarded:
            return expected
        floor = observed()
        return floor + (1 - self.pilot.refuted) * (expected - floor).clip(0)

    @property
    def k_range(self) -> KRange:
        spectrum = self.problem.spectrum
        return spectrum.k_range(min(spectrum.k_floor, self.k_max), self.k_max)

    @property
    def correction(self) -> Any:
        """What `msep` and `curve` are multiplied by when they are reported."""
        return 1.0

    def _rng(self) -> np.random.Generator:
        rng = default_rng()
        rng.bit_generator.state = self.state
        return rng

    @abstractmethod
    def _ridge_pilot(self) -> Pilot: ...

    @abstractmethod
    def _pilot_at(self, k: float) -> Pilot: ...

    @abstractmethod
    def msep(self, ks: Floats) -> Floats:
        """The mean squared error of prediction, over var(y)."""

    @abstractmethod
    def curve(self, ks: Floats) -> Curve:
        """`msep`, with the standard error that the spread of the splits gives."""

    @cached_property
    def ks(self) -> Floats:
        """The k_i."""
        return self._draw_ks()

    @abstractmethod
    def _draw_ks(self) -> Floats: ...
