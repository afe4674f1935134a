"""The PrK bootstrap of Luebke, Czogiel and Weihs (2004): Algorithm 1, and equation 8.

New responses are the pilot's fitted values plus resampled errors. The MSEP is their test error,
averaged in closed form over all errors, and k_i is the k with the least test error for one of them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import default_rng

from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.core.search import KRange
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.curves import Curve
from ridgeformula.resampling.pilot import Pilot, ols_pilot
from ridgeformula.resampling.splitters import Splitter

MSEP = "Bootstrap MSEP / var(y)"


def require_rows(problem: Problem, method: str, spare: int = 3) -> None:
    """Refuse a problem with too few rows, beyond those that the unpenalised terms use up."""
    needed = problem.spectrum.n_unpenalized + spare
    if problem.spectrum.n_distinct < needed:
        raise RidgeError(
            f"{method} needs at least {needed} rows for this model, and there are "
            f"{problem.spectrum.n_distinct}. Fix the penalty with fit(k=...) instead."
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
    def pilot(self) -> Pilot:
        require_rows(self.problem, "The PrK bootstrap")
        if isinstance(self.given, Pilot):
            return self.given
        return ols_pilot(self.problem.spectrum) if self.given == "ols" else self._ridge_pilot()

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
