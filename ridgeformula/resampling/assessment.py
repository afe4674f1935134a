"""How well the fit at a k predicts, whatever chose that k."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.resampling.bootstrap import Bootstrap
from ridgeformula.resampling.curves import Curve, display_grid
from ridgeformula.resampling.held_out import HeldOutBootstrap
from ridgeformula.resampling.leave_group_out import LeaveGroupOutBootstrap
from ridgeformula.resampling.leave_one_out import LeaveOneOutBootstrap
from ridgeformula.resampling.splitters import Splitter, splitter_of
from ridgeformula.resampling.validation import CrossValidation


def bootstrap_of(
    problem: Problem, rng: Generator, splitter: Splitter | None = None, **options: Any
) -> Bootstrap:
    """The bootstrap on a splitter's splits, by default the model's."""
    splitter = splitter or splitter_of(problem.source)
    kind: type[Bootstrap] = HeldOutBootstrap
    if splitter.leaves_one_row_out:
        kind = LeaveOneOutBootstrap
    elif splitter.leaves_one_group_out:
        kind = LeaveGroupOutBootstrap
    return kind(problem, splitter, rng.bit_generator.state, **options)


def msep_with_learning(learnt: float, nobs: int, msep: float) -> float:
    """Each learnt ratio costs what one more coefficient does."""
    return msep * (nobs + learnt) / max(nobs - learnt, 1)


@dataclass(frozen=True)
class Assessment:
    """Each figure is computed on first use."""

    bootstrap: Bootstrap
    k: float
    validation: CrossValidation | None = None  # the user's folds, which then give the error
    # If the penalties were learnt from y: from the MSEP as if they were given, to the real one.
    allow_for_learning: Callable[[float], float] | None = None
    overruled: bool = False  # whether the guard moved PrK's k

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

    @property
    def _observed(self) -> CrossValidation:
        return self.validation or self.bootstrap.validation

    @cached_property
    def yardstick(self) -> float:
        """What `msep` is relative to, over var(y). A forecast must beat the mean of the past, and
        the variance of the whole series says little about that."""
        problem = self.bootstrap.problem
        if not problem.source.n_times:
            return 1.0
        return float(self._observed.error_of_mean() / problem.y_variance) or 1.0

    @cached_property
    def at_given_penalties(self) -> float:
        """The MSEP over var(y), as if no penalty had been learnt from y."""
        bootstrap, k = self.bootstrap, np.array([self.k])
        if self.validation is not None:
            return float(self.validation.mse(k)[0]) / bootstrap.problem.y_variance
        expected = bootstrap.msep(k) * bootstrap.correction
        return float(bootstrap.reported(expected, lambda: bootstrap.observed(k))[0])

    @cached_property
    def msep(self) -> float:
        """The mean squared error of prediction, over the yardstick."""
        msep = self.at_given_penalties
        if self.allow_for_learning:
            observed = float(self._observed.mse(np.array([self.k]))[0])
            floor = observed / self.bootstrap.problem.y_variance
            msep = max(self.allow_for_learning(msep), floor * self.splitter.guarded)
        return msep / self.yardstick

    @cached_property
    def criterion(self) -> Curve:
        """What PrK minimised: the expected error or, if the guard overruled that, the observed."""
        bootstrap = self.bootstrap
        ks = display_grid(bootstrap.problem.spectrum, self.k)
        if self.overruled:
            curve = self._relative(self._observed.curve(ks))
        else:
            curve = bootstrap.curve(ks).times(bootstrap.correction)
        if self.allow_for_learning:  # else it would show the penalties' luck as a lower error
            return curve.through(self.k, self.msep * self.yardstick)
        return curve

    @cached_property
    def curve(self) -> Curve:
        """`msep` at other values of k."""
        bootstrap = self.bootstrap
        ks = display_grid(bootstrap.problem.spectrum, self.k)
        if self.validation is None:
            curve = bootstrap.curve(ks).times(bootstrap.correction)
            curve = replace(
                curve, scores=bootstrap.reported(curve.scores, lambda: bootstrap.observed(ks))
            )
        else:
            curve = self._relative(self.validation.curve(ks))
        if self.bootstrap.problem.source.n_times:
            curve = replace(curve, name=curve.name.replace("var(y)", "past mean's"))
        return curve.through(self.k, self.msep)

    def _relative(self, curve: Curve) -> Curve:
        return replace(
            curve.times(1 / self.bootstrap.problem.y_variance), name=f"{curve.name} / var(y)"
        )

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
    yardstick: float

    @property
    def criterion(self) -> Curve:
        return self.curve
