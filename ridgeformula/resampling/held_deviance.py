"""A family's or the bounded fits along k, and their predictions for rows that were left out.

Single rows are left out approximately, by one Newton step from the fit to all. With h a row's
leverage in the working problem and r its working residual, its linear predictor becomes

    eta - r h / (1 - h).

Folds, groups and blocks of time are left out by refitting.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from ridgeformula.core.arrays import CACHE_CELLS, Bools, Floats, Ints, squares, stacked
from ridgeformula.core.batch import Batch
from ridgeformula.core.factor import CovarianceFactor
from ridgeformula.core.leverage import FULL_LEVERAGE
from ridgeformula.core.problem import Problem
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.splitters import Splitter
from ridgeformula.solvers.reweighted import Reweighted
from ridgeformula.solvers.working import Linear, Point, Working

# A fit this near its minimum, in squared standard errors, ranks values of k as the exact one does.
ROUGH = 1e-3


@dataclass
class Path:
    """Fits at any k, each started from the nearest that is known."""

    solver: Reweighted
    _points: dict[float, Point] = field(default_factory=dict)
    _last: tuple[float, float, Working] | None = None  # its k, tolerance and working problem

    def at(self, k: float, tolerance: float = ROUGH) -> Working:
        if self._last and self._last[0] == k and self._last[1] <= tolerance:
            return self._last[2]
        start = None
        # Within bounds, the point at k = inf does not know its penalty.
        starts = [known for known in self._points if known < np.inf or not self.solver.bounds]
        if starts:
            nearest = min(starts, key=lambda known: abs(_position(known) - _position(k)))
            if self._last and self._last[0] == nearest:
                start = self._last[2]
            else:
                start = self.solver.around(self._points[nearest])
        working = self.solver.fit(k, start, tolerance)
        self._points[k], self._last = working.solution(k), (k, tolerance, working)
        return working

    def point(self, k: float, tolerance: float = ROUGH) -> Point:
        """The solution alone. A small working problem is kept, which saves the next k a pass."""
        if self.at(k, tolerance).problem.rows.x.size > CACHE_CELLS:
            self._last = None
        return self._points[k]


def _position(k: float) -> float:
    """log k, kept finite so that 0 and inf have a distance from every other k."""
    return float(np.log(min(max(k, 1e-300), 1e300)))


@dataclass(frozen=True)
class HeldOut:
    path: Path
    splitter: Splitter

    def rows(self, k: float, tolerance: float = ROUGH, levelled: bool = False) -> list[Floats]:
        """For each split, its test rows as (y, linear predictor, weight). Single rows are one.

        `levelled` takes out the intercept's shift: how far leaving rows out has moved the linear
        predictor at the mean row of the working problem. Single rows then have a fourth column,
        their linear predictor in the fit to all.
        """
        source = self.path.solver.problem.source
        return [source.fold(each, stacked) for each in self._predictors(k, tolerance, levelled)]

    def deviances(self, k: float, tolerance: float = ROUGH) -> Floats:
        """For each split's test rows: the sum of their deviances, their number, and of squares."""
        solver = self.path.solver
        sums = (
            partial(_deviance, solver.linear(None), each) for each in self._predictors(k, tolerance)
        )
        return np.array([solver.problem.source.fold(each, operator.add) for each in sums])

    def mean(self, k: float, tolerance: float = ROUGH) -> float:
        return self.mean_and_error(k, tolerance)[0]

    def mean_and_error(self, k: float, tolerance: float = ROUGH) -> list[float]:
        """Of the deviance. Its error is from the spread of the splits, if there are several."""
        totals, counts, _ = self.deviances(k, tolerance).T
        mean, used = float(totals.sum() / counts.sum()), counts > 0
        if used.sum() < 2:
            return [mean]
        with np.errstate(all="ignore"):
            spread = np.average((totals[used] / counts[used] - mean) ** 2, weights=counts[used])
        return [mean, float(np.nan_to_num(spread / (used.sum() - 1))) ** 0.5]

    def _predictors(
        self, k: float, tolerance: float, levelled: bool = False
    ) -> list[partial[Floats]]:
        solver = self.path.solver
        if self.splitter.leaves_one_row_out:
            working = self.path.at(k, tolerance)
            moving = working.moving(k)
            factor = CovarianceFactor(moving.penalty, moving.spectrum.axes, k)
            total = working.problem.moments.weight if levelled else np.inf
            hat = None if working.bounded is None else _hat(moving, k)
            return [partial(_left_out, solver.linear(working.point), factor, total=total, hat=hat)]
        points = [path.point(k, tolerance) for path, _ in self._splits]
        if levelled:
            points = [_levelled(point, self.path.at(k, tolerance), k) for point in points]
        return [
            partial(_tested, solver.linear(point), tests)
            for point, (_, tests) in zip(points, self._splits, strict=True)
        ]

    @cached_property
    def _splits(self) -> list[tuple[Path, partial[Bools]]]:
        solver, splits = self.path.solver, []
        for at in range(self.splitter.n_splits):
            trains, tests = (partial(_in, self.splitter, parts) for parts in self.splitter.pair(at))
            y, _, _ = solver.problem.source.fold(
                partial(_tested, solver.linear(None), trains), stacked
            ).T
            if solver.family.name != "Gaussian" and _at_an_end(y, solver.family.is_binomial):
                raise RidgeError(
                    f"In one of the splits ({self.splitter.description}), the response is "
                    f"{y.max(initial=0):g} in all {len(y):,} training rows, so they have no fit. "
                    "Use folds that spread the events, or 'reml', or fix k with fit(k=...)."
                )
            splits.append((Path(replace(solver, trains=trains)), tests))
        return splits


def _levelled(point: Point, whole: Working, k: float) -> Point:
    """With the linear predictor of the fit to all rows, at that fit's mean row."""
    centre = whole.problem.moments.x_mean - whole.problem.penalty.origin
    coefficients = point.coefficients.copy()
    coefficients[0] -= centre @ (coefficients - whole.solution(k).coefficients)
    return point._replace(coefficients=coefficients)


def _at_an_end(y: Floats, binomial: bool) -> bool:
    return not y.any() or (binomial and bool((y == 1).all()))


def _in(splitter: Splitter, parts: Ints, batch: Batch) -> Bools:
    return np.isin(splitter.parts(batch), parts)


def _tested(linear: Linear, tests: partial[Bools], batch: Batch) -> Floats:
    return np.column_stack(linear.of(batch))[tests(batch)]


def _hat(problem: Problem, k: float) -> Floats | None:
    """The rows' leverages, if the axes hold them. With many columns, that is far quicker."""
    if problem.rows.is_root or not problem.source.in_memory:
        return None
    axes, kept = problem.spectrum.axes, 1 - problem.spectrum.shrinkage(k)
    return squares(axes.unpenalized.u()) + axes.penalized.u() ** 2 @ kept


def _left_out(
    linear: Linear,
    factor: CovarianceFactor,
    batch: Batch,
    total: float = np.inf,
    hat: Floats | None = None,
) -> Floats:
    """Given the `total` working weight, without the intercept's part of the leverage."""
    y, eta, weights = linear.of(batch)
    residuals, factors = linear.family.working(y, eta)
    leverage = hat
    if leverage is None:
        pieces = batch.unweighted().pieces(np.append(linear.origin, 0.0))
        variances = [factor.variance(piece.values[:, :-1]) for piece in pieces]
        leverage = weights * factors * np.concatenate([np.zeros(0), *variances])
    known = leverage < 1 - FULL_LEVERAGE  # no k predicts the only row of an unpenalised level
    odds = (leverage - weights * factors / total) / np.where(known, 1 - leverage, 1.0)
    columns = [y, eta - residuals * odds, weights]
    if total < np.inf:
        columns.append(eta)
    return np.column_stack(columns)[known]


def _deviance(linear: Linear, predict: partial[Floats], batch: Batch) -> Floats:
    y, eta, weights = predict(batch).T
    with np.errstate(over="ignore"):
        deviances = weights * linear.family.deviances(y, eta)
        return np.array([deviances.sum(), len(y), squares(deviances)])
