"""What a selector is, what it returns, and the tools for writing one."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from numpy.random import Generator

from ridgeformula.core.problem import Problem
from ridgeformula.resampling.assessment import Assessment
from ridgeformula.resampling.curves import Curve, best_k, display_grid

__all__ = ["Curve", "Selection", "Selector", "best_k", "display_grid"]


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
    # Set by a method that has splits of its own. Otherwise k is assessed on the model's.
    assessment: Assessment | None = field(default=None, repr=False)


class Selector(Protocol):
    """A way to choose k. Pass any object with this method to `RidgePrK.fit`."""

    def select(self, problem: Problem, rng: Generator) -> Selection | float:
        """Return k, alone or as a `Selection`. Draw all random numbers from `rng`."""
