"""Penalised likelihood, ``deviance + k ||b||^2``, by reweighted least squares.

Each step replaces the deviance by its sum of squares around the current fit (`core/family.py`), and
solves that working problem as any other. The penalty keeps the scales of the given weights. A step
that gains too little is halved. The gain that a step promises,

    ||sqrt(W) X step||^2 + k ||step||^2,

falls to 0 at the minimum. Under separation there is none: the gain vanishes, but every step still
moves some linear predictors by about 1.

With bounds, each working problem is solved within them, and a step gains at least that much.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ridgeformula.core.arrays import Bools, squares
from ridgeformula.core.batch import Batch
from ridgeformula.core.bounds import Bounds
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.family import Family, Squares
from ridgeformula.core.moments import Moments
from ridgeformula.core.penalty import PenaltySpec
from ridgeformula.core.problem import Problem
from ridgeformula.core.subset import Mapped, Subset, with_values
from ridgeformula.errors import RidgeError
from ridgeformula.solvers.bounded import Bounded
from ridgeformula.solvers.least_squares import LeastSquares
from ridgeformula.solvers.working import Linear, Point, Working, merge_collected

# Gains are in units of the dispersion, in which 1 is a step of one standard error.
EXACT = 1e-14
_FLAT = 1e-7  # below this, a gain that no longer falls is rounding, and a long step is separation
_LONG_STEP, _LONG_STEPS = 0.1, 3  # the sum of the squared moves of eta, so many times in a row
_MOST_STEPS, _MOST_HALVINGS = 1000, 40  # other links than the canonical converge only linearly
_ENOUGH = 0.4  # of the promised gain. A step that gains less overshoots, and the next swings back
_ROUNDING = 1e-11  # of an objective


class Separation(RidgeError):
    """No finite coefficients have the highest likelihood."""


@dataclass(frozen=True)
class Reweighted:
    problem: Problem  # of y itself, under the given weights
    family: Family
    inflation: float = 1.0  # how many copies a row stands for, on average
    trains: Callable[[Batch], Bools] | None = None
    bounds: Bounds | None = None

    @property
    def known_dispersion(self) -> float | None:
        return self.inflation if self.family.is_binomial else None

    def linear(self, point: Point | None) -> Linear:
        coefficients = None if point is None else point.coefficients
        return Linear(self.family, self.problem.penalty.origin, coefficients, self.trains)

    def around(self, point: Point | None, limit: float = np.inf) -> Working | None:
        """One pass over the rows. None if the deviance there is beyond the limit, or infinite."""
        problem, linear = self.problem, self.linear(point)
        rows, deviance = problem.source.fold(partial(linear.collect, limit), merge_collected)
        if rows is None or deviance > limit:
            return None
        source = Mapped(problem.source, linear.working)
        moments = Moments.of(rows, problem.spec.precision)
        working = Problem(source, problem.spec, rows, moments, problem.penalty, None)
        bounded = (
            None if self.bounds is None else Bounded(working, self.bounds, linear.coefficients)
        )
        return Working(point, working, deviance, bounded)

    def fit(self, k: float, start: Working | None = None, tolerance: float = EXACT) -> Working:
        """The working problem whose solution at k promises to gain no more than `tolerance`."""
        current, last_gain, long_steps = start or self.around(None), np.inf, 0
        mean_weight = self.problem.moments.weight / self.problem.nobs
        for _ in range(_MOST_STEPS):
            if current is None:
                break
            target = current.solution(k)
            if current.point is not None:
                step, gain = current.step(target, k)
                gain /= self._unit(current)
                long = squares(self.problem.rows.x @ step) > _LONG_STEP * mean_weight
                long_steps = long_steps + 1 if long and gain < _FLAT else 0
                if long_steps == _LONG_STEPS:
                    raise self._separation(k)
                converged = gain <= tolerance or last_gain <= gain < _FLAT
                if converged and not (long_steps and tolerance < _FLAT):
                    return current
                last_gain = gain
            current = self._towards(target, current, k)
        raise RidgeError(
            f"The {self.family.name} fit with the {self.family.link_name} link did not converge at "
            f"k = {k:.4g}: no step lowers the deviance with means that the family can have. Use "
            "its default link, or look for extreme values in the response and the offset."
        )

    def exact(self, k: float, near: Working | None = None) -> Working:
        """`fit`, with most steps taken on `reduced`, of which `near` is a working problem."""
        working = self.reduced.fit(k, near)
        if self.reduced is self:
            return working
        return self.fit(k, self.around(self._restored(working.solution(k))))

    def _unit(self, working: Working) -> float:
        """About the dispersion. An exact fit has none, and is converged when it is nearly 0."""
        if self.known_dispersion:
            return self.problem.moments.weight / self.problem.nobs
        moments = working.problem.moments
        return (working.deviance + _FLAT * moments.weight) / self.problem.nobs

    def _towards(self, target: Point, current: Working, k: float) -> Working | None:
        """The longest of ever shorter steps that gains enough of what it promises."""
        weight = max(current.problem.moments.weight, self._unit(current) * self.problem.nobs)
        limit = current.objective(k) * (1 + _ROUNDING) + EXACT * weight
        origin = current.point or self._constant(target)
        wanted = _ENOUGH * current.step(target, k)[1] if limit < np.inf else 0.0
        for _ in range(_MOST_HALVINGS):
            if found := self.around(target, limit - wanted - target.penalty(k)):
                return found
            target, wanted = origin.halfway(target), wanted / 2
        return None

    def _constant(self, like: Point) -> Point:
        """The point with the mean of y in every row, which any link allows."""
        coefficients = 0 * like.coefficients
        coefficients[0] = self.family.link(self.problem.moments.y_mean)[0]
        if self.bounds is None:
            return Point(coefficients, 0 * like.slopes)
        coefficients, penalty = self.bounds.clip(coefficients), self.problem.penalty
        slopes = coefficients[penalty.penalized] * penalty.units
        return Point(coefficients, slopes * like.slopes.any())

    def _separation(self, k: float) -> Separation:
        columns, remedy = (
            ("predictors", "Any k above 0 has a finite fit.")
            if k == 0
            else ("unpenalised terms", "Penalise those terms, or merge the levels concerned.")
        )
        what = (
            "events from the other rows" if self.family.is_binomial else "some zeros from the rest"
        )
        return Separation(
            f"The {columns} separate {what}, so the likelihood has no maximum. {remedy}"
        )

    def estimate(self, working: Working, k: float) -> Estimate:
        """The dispersion is Pearson's statistic over the residual df, unless it is known."""
        problem = working.problem
        fit = (working.bounded or LeastSquares(problem.penalty, problem.spectrum)).at(k)
        if self.known_dispersion:
            fit = replace(fit, dispersion=self.known_dispersion, df_dispersion=np.inf)
        return replace(fit, deviance=working.deviance, reweighted=True)

    @cached_property
    def reduced(self) -> Reweighted:
        """The same fits, on the principal components if the rows are at hand.

        Ridge does not notice the rotation. It leaves at most n columns, and no term to evaluate.
        Bounds do notice it.
        """
        problem, spectrum = self.problem, self.problem.spectrum
        if self.bounds is not None or not problem.rotated.at_hand:
            return self
        whole, m = Subset(problem.source, np.arange(problem.nobs)), spectrum.n_unpenalized
        axes = problem.rotated.values()[:, :-1] / problem.rows.x[:, :1]
        components = axes * np.append(np.ones(m), spectrum.d)
        y = self.linear(None).of(whole.batch())[0]
        source = Mapped(whole, partial(with_values, np.vstack([np.ones(len(y)), components.T, y])))
        ratio = (np.arange(spectrum.rank + 1) > m).astype(float)
        spec = PenaltySpec(
            False, False, ratio, np.full(len(ratio), -1), None, least_k=problem.spec.least_k
        )
        return replace(self, problem=Problem.of(source, spec))

    def _restored(self, point: Point) -> Point:
        """A point of `reduced`, on the columns."""
        axes, m = self.problem.spectrum.axes, self.problem.spectrum.n_unpenalized
        on_base, on_axes = np.split(point.coefficients[1:, None], [m])
        unpenalized, slopes = axes.coefficients(on_base, axes.penalized.combine(on_axes))
        return Point(self.problem.penalty.undo(unpenalized, slopes)[:, 0], slopes[:, 0])


@dataclass(frozen=True)
class BoundedSquares(Reweighted):
    """Least squares within bounds. It is its own working problem, so one step is all it takes."""

    @cached_property
    def _solver(self) -> Bounded:
        problem = self.problem
        if self.trains is not None:
            working = super().around(None)
            assert working is not None
            problem = working.problem
        open_ends = np.full(problem.rows.width, np.inf)
        return Bounded(problem, self.bounds or Bounds(-open_ends, open_ends))

    def around(self, point: Point | None, limit: float = np.inf) -> None:
        """No pass is needed: `fit` starts from its own last solution."""

    def fit(self, k: float, start: Working | None = None, tolerance: float = EXACT) -> Working:
        solver = self._solver
        return Working(Point(*solver.solution(k)), solver.problem, solver.rss(k), solver)

    def estimate(self, working: Working, k: float) -> Estimate:
        return self._solver.at(k)


def solver_of(
    problem: Problem, family: Family | None, bounds: Bounds | None, inflation: float = 1.0
) -> Reweighted:
    """For a fit that is made anew at each k: one with a family, or bounds, or both."""
    if family is None:
        return BoundedSquares(problem, Squares(), inflation, bounds=bounds)
    return Reweighted(problem, family, inflation, bounds=bounds)
