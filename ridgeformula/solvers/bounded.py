"""Penalised least squares within bounds. `box.py` finds which coefficients are held at one.

Around its solution, a bounded fit is least squares on the free columns, with the held ones as an
offset. That problem gives the last digits, the edf and the leverages.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ridgeformula.core.arrays import Bools, Floats, Ints, squares
from ridgeformula.core.batch import Batch
from ridgeformula.core.bounds import Bounds
from ridgeformula.core.decomposition import decompose
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.moments import Moments
from ridgeformula.core.problem import Problem
from ridgeformula.core.subset import Mapped
from ridgeformula.solvers.box import Box
from ridgeformula.solvers.least_squares import LeastSquares

# A held column is partly free while this many times a usual row's part of its pull would free it.
_REACH = 2.0
_LEAST_SHARE = 1e-3  # of being free, below which a column is left out


@dataclass(frozen=True)
class Bounded:
    """The solver. Its coefficients are of ``[1, predictors] - origin``, with the baseline."""

    problem: Problem
    bounds: Bounds
    start: Floats | None = None  # coefficients near the first solution that will be asked for
    _solved: dict[float, Floats] = field(default_factory=dict, init=False)  # in the box's units
    _loose: dict[float, Problem] = field(default_factory=dict, init=False)  # the last one only

    @cached_property
    def _open(self) -> Bools:
        """Which unpenalised columns have no bound. They are projected out of the box."""
        return ~self.bounds.given[self.problem.penalty.unpenalized]

    @cached_property
    def _columns(self) -> tuple[Ints, Floats]:
        """The box's columns among ``[1, predictors]``, and what each is divided by."""
        penalty = self.problem.penalty
        own = penalty.unpenalized[~self._open]
        return np.append(own, penalty.penalized), np.append(penalty.scale[own], penalty.units)

    @cached_property
    def _projected(self) -> tuple[Box, Floats]:
        """The box, and the coefficients of its columns and y on those that were projected out."""
        problem, (at, units) = self.problem, self._columns
        unpenalized, penalized = problem.penalty.apply(problem.rows.x)
        base = decompose(unpenalized[:, self._open], problem.noise[0][self._open])
        values = np.vstack([unpenalized[:, ~self._open].T, penalized.T, problem.y.T])
        on_base = values @ base.u()
        values -= on_base @ base.u().T
        low, high = self.bounds.low[at] * units, self.bounds.high[at] * units
        box = Box(values[:-1], values[-1], problem.penalty.ratio[at] > 0, low, high)
        return box, base.combine(on_base.T / base.d[:, None])

    def _scaled(self, k: float) -> Floats:
        if k not in self._solved:
            at, units = self._columns
            start: Floats = np.zeros(len(at)) if self.start is None else self.start[at] * units
            if self._solved:
                start = list(self._solved.values())[-1]
            self._solved[k] = self._projected[0].solve(k, start)
        return self._solved[k]

    def solution(self, k: float) -> tuple[Floats, Floats]:
        """The coefficients, and those of the scaled penalised columns."""
        (box, on_open), b, problem = self._projected, self._scaled(k), self.problem
        unpenalized, slopes = np.empty(len(self._open)), b[box.penalized]
        unpenalized[self._open] = on_open @ np.append(-b, 1.0)
        unpenalized[~self._open] = b[~box.penalized]
        coefficients = problem.penalty.undo(unpenalized[:, None], slopes[:, None])[:, 0]
        coefficients[0] += problem.rows.origin[-1] * problem.penalty.intercept
        for scaled, end in ((box.low, self.bounds.low), (box.high, self.bounds.high)):
            held = self._columns[0][b == scaled]
            coefficients[held] = end[held]  # as it was given, with no rounding
        # At k = inf the slopes cannot move, so their penalty, though infinite, is of no account.
        return self.bounds.clip(coefficients), slopes * (k < np.inf)

    def rss(self, k: float) -> float:
        return float(squares(self._projected[0].residuals(self._scaled(k))))

    def least_penalty(self, k: float) -> float:
        """What no coefficients within the bounds can avoid."""
        box = self._projected[0]
        length = float(squares(np.clip(0.0, box.low, box.high)[box.penalized]))
        return k * length if length and k < np.inf else 0.0

    def loose(self, k: float) -> Problem:
        """The problem of the free columns, and in part of those that one row less might free.

        Holding the held columns fast would understate how far the fit moves without a row, and
        would jump whenever one of them is freed. So a held column has the share s of being free,
        which falls from 1 to 0 as its pull on the bound grows. A further penalty of ``(1 - s) / s``
        times its squared length and penalty leaves it that share of its movement.
        """
        if k in self._loose:
            return self._loose[k]
        coefficients, box, b = self.solution(k)[0], self._projected[0], self._scaled(k)
        problem = free_problem(self.problem, self.bounds, coefficients)
        residuals, nobs, at = box.residuals(b), problem.nobs, self._columns[0]
        if 0 < k < np.inf:
            pull = np.abs(box.columns @ residuals - k * box.penalized * b)
            reach = _REACH * np.sqrt(box.lengths * squares(residuals)) / nobs
            near = self.bounds.held(coefficients)[at] & (pull < reach * (1 - _LEAST_SHARE))
            near &= box.low < box.high
            odds = pull[near] / (reach - pull)[near]  # (1 - s) / s
            own = self.problem.penalty.ratio[at[near]]
            ratio = problem.penalty.ratio.copy()
            ratio[at[near]] = own + odds * (own + box.lengths[near] * np.where(own, own, 1) / k)
            problem = problem.under(replace(problem.penalty, ratio=ratio))
        self._loose.clear()
        return self._loose.setdefault(k, problem)

    def at(self, k: float) -> Estimate:
        """Its `factor` and `spectrum` are of the problem without bounds, as the intervals are."""
        found = self.solution(k)[0]
        unbounded = LeastSquares(self.problem.penalty, self.problem.spectrum).at(k)
        free = free_problem(self.problem, self.bounds, found)
        fit = LeastSquares(free.penalty, free.spectrum).at(k)
        offset = found * self.bounds.held(found)
        coefficients = fit.coefficients + offset
        coefficients[0] += fit.baseline + offset @ free.penalty.origin - unbounded.baseline
        if fit.factor.singular:  # the shortest of many fits may lie outside the bounds
            coefficients = np.append(found[0] - unbounded.baseline, found[1:])
        return replace(
            fit,
            coefficients=self.bounds.clip(coefficients),
            baseline=unbounded.baseline,
            factor=unbounded.factor,
            spectrum=unbounded.spectrum,
            bounds=self.bounds,
        )


def free_problem(problem: Problem, bounds: Bounds, coefficients: Floats) -> Problem:
    """Of the columns that are not at a bound, with the others taken off y."""
    held = bounds.held(coefficients)
    if not held.any():
        return problem
    ratio, offset = np.where(held, np.inf, problem.penalty.ratio), coefficients * held
    problem = problem.under(replace(problem.penalty, ratio=ratio))
    if not offset.any():
        return problem
    rows = problem.rows
    origin = np.append(rows.origin[:-1], rows.origin[-1] - rows.origin[:-1] @ offset)
    rows = replace(rows, y=rows.y - rows.x @ offset[:, None], origin=origin)
    source = Mapped(problem.source, partial(_less, offset))
    moments = Moments.of(rows, problem.spec.precision)
    return replace(problem, source=source, rows=rows, moments=moments, copies=None)


def _less(offset: Floats, batch: Batch) -> Batch:
    return replace(batch, read=partial(_read_less, batch.read, offset), read_sparse=None)


def _read_less(read: Callable[[Any], Floats], offset: Floats, rows: Any) -> Floats:
    values = read(rows)
    values[-1] -= offset @ values[:-1]
    return values
