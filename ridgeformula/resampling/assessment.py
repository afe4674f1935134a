"""How well the fit at a k predicts, whatever chose that k."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.resampling.bootstrap import Bootstrap
from ridgeformula.resampling.curves import Curve, display_grid
from ridgeformula.resampling.held_out import HeldOutBootstrap
from ridgeformula.resampling.leave_one_out import LeaveOneOutBootstrap
from ridgeformula.resampling.splitters import Splitter, splitter_of
from ridgeformula.resampling.validation import CrossValidation


def bootstrap_of(
    problem: Problem, rng: Generator, splitter: Splitter | None = None, **options: Any
) -> Bootstrap:
    """The bootstrap on a splitter's splits, by default the model's."""
    splitter = splitter or splitter_of(problem.source, rng)
    kind = LeaveOneOutBootstrap if splitter.leaves_one_row_out else HeldOutBootstrap
    return kind(problem, splitter, rng.bit_generator.state, **options)


@dataclass(frozen=True)
class Assessment:
    """Each figure is computed on first use."""

    bootstrap: Bootstrap
    k: float
    validation: CrossValidation | None = None  # the user's folds, which then give the error
    # If the penalties were learnt from y: from the MSEP as if they were given, to the real one.
    allow_for_learning: Callable[[float], float] | None = None

    @property
    def splitter(self) -> Splitter:
        return self.validation.splits.splitter if self.validation else self.bootstrap.splitter

    @property
    def splits(self) -> str:
        return self.splitter.description

    @property
    def df(self) -> float | None:
        """The degrees of freedom of the MSEP if intervals take their width from it, else None."""
        beyond_posterior = self.validation or self.splitter.shared_errors or self.allow_for_learning
        return self.splitter.df if beyond_posterior else None

    def _at_given_penalties(self) -> float:
        if self.validation is None:
            return float(self.bootstrap.msep(np.array([self.k]))[0] * self.bootstrap.correction)
        return float(self.validation.mse(np.array([self.k]))[0]) / self.bootstrap.problem.y_variance

    @cached_property
    def msep(self) -> float:
        """The mean squared error of prediction, over var(y)."""
        msep = self._at_given_penalties()
        return self.allow_for_learning(msep) if self.allow_for_learning else msep

    @cached_property
    def curve(self) -> Curve:
        problem = self.bootstrap.problem
        ks = display_grid(problem.spectrum, self.k)
        if self.validation is None:
            curve = self.bootstrap.curve(ks).times(self.bootstrap.correction)
        else:
            found = self.validation.curve(ks).times(1 / problem.y_variance)
            curve = Curve(f"{found.name} / var(y)", ks, found.scores, found.errors)
        if self.allow_for_learning:
            return curve.times(self.msep / (curve.at(self.k) or 1.0))
        return curve

    @property
    def ks(self) -> Floats:
        """The k_i: (splits, replications)."""
        return self.bootstrap.ks


class SavedAssessment(NamedTuple):
    """The figures of an `Assessment`, without the rows."""

    splits: str
    df: float | None
    msep: float
    curve: Curve
    ks: Floats
