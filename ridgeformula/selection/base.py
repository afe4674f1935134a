"""What a selector is, what it returns, and the tools for writing one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from numpy.random import Generator

from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.assessment import Assessment
from ridgeformula.resampling.bootstrap import Bootstrap
from ridgeformula.resampling.curves import Curve, best_k, display_grid
from ridgeformula.resampling.likelihood import Likelihood
from ridgeformula.resampling.refit_assessment import RefitAssessment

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
    assessment: Assessment | RefitAssessment | None = field(default=None, repr=False)


class Selector(Protocol):
    """A way to choose k. Pass any object with this method to `RidgePrK.fit`."""

    def select(self, problem: Problem, rng: Generator) -> Selection | float:
        """Return k, alone or as a `Selection`. Draw all random numbers from `rng`."""


class JointSelection(NamedTuple):
    """Each response's k and MSEP, found for all at once."""

    ks: Floats
    mseps: Floats
    alone: set[int]  # the responses for which those do not hold, and which need their own fit
    selection: Callable[[Problem, Generator, float], Selection]  # of one response, at its k


class Method:
    """A built-in selector, and how it combines with the other features. These are the defaults."""

    # Whether the penalties of blocks are shrunk towards each other; None if it cannot learn them.
    shrinks_blocks: ClassVar[bool | None] = None
    learns_k: ClassVar[bool] = True  # whether its k depends on y

    @property
    def given_k(self) -> float | None:
        """Its k, if that is known before any data are."""
        return None

    @property
    def keeps_to_bounds(self) -> bool:
        """Whether `select_by_refits` holds for a fit that is not linear in y."""
        return False

    @property
    def merges_copies(self) -> bool:
        """Whether it is given one row for each group of copies."""
        return True

    def select(self, problem: Problem, rng: Generator) -> Selection:
        raise NotImplementedError

    def select_by_refits(self, likelihood: Likelihood, rng: Generator) -> Selection:
        """For a family or within bounds, where each k takes a fit of its own."""
        raise RidgeError(
            f"{type(self).__name__} is for least squares. With a family, use 'prk', 'loocv', "
            "'kfold' or 'reml', or give k= or edf=."
        )

    def select_jointly(self, problem: Problem, rng: Generator) -> JointSelection | None:
        """For several responses, if that is quicker than one at a time."""
        return None

    def reselect(self, common: Selection, bootstrap: Bootstrap, rng: Generator) -> Selection:
        """Under the individual penalties of the bootstrap's problem, which were learnt from the
        `common` fit. A criterion would take their luck for signal, so k stays."""
        return replace(common, k=max(common.k, bootstrap.problem.spectrum.k_floor), mse=None)

    def with_columns(self, column: Callable[[str], Any]) -> Self:
        """With the names of the table's columns among its options looked up."""
        return self
