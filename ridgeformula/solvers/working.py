"""The working problem: the sum of squares that stands in for a deviance around a point.

`core/family.py` has its response and weights, and `reweighted.py` the loop that solves it in turn.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ridgeformula.core.arrays import Bools, Floats, Sparse, squares
from ridgeformula.core.batch import Batch
from ridgeformula.core.family import Family
from ridgeformula.core.problem import Problem
from ridgeformula.core.rows import Rows, collect, merge
from ridgeformula.solvers.bounded import Bounded

_NO_WEIGHT = 1e-200  # of a row that takes no part; 0 has no logarithm


class Point(NamedTuple):
    """Coefficients of ``[1, predictors] - origin``, and of the scaled penalised columns."""

    coefficients: Floats
    slopes: Floats

    def penalty(self, k: float) -> float:
        return k * float(squares(self.slopes)) if self.slopes.any() else 0.0

    def halfway(self, other: Point) -> Point:
        return Point((self.coefficients + other.coefficients) / 2, (self.slopes + other.slopes) / 2)


class Working(NamedTuple):
    """The least-squares problem that stands in for the deviance around a point."""

    point: Point | None  # None around the responses themselves
    problem: Problem
    deviance: float
    bounded: Bounded | None = None  # the solver of `problem`, if there are bounds

    def moving(self, k: float) -> Problem:
        """The problem that tells how the solution moves with the rows."""
        return self.problem if self.bounded is None else self.bounded.loose(k)

    def solution(self, k: float) -> Point:
        if self.bounded is not None:
            return Point(*self.bounded.solution(k))
        spectrum = self.problem.spectrum
        unpenalized, slopes = spectrum.coefficients(np.array([k]))
        coefficients = self.problem.penalty.undo(unpenalized, slopes)[:, 0]
        coefficients[0] += spectrum.baseline
        return Point(coefficients, slopes[:, 0])

    def step(self, target: Point, k: float) -> tuple[Floats, float]:
        """To the solution: the change in the coefficients, and the gain that it promises."""
        assert self.point is not None
        step = Point(*(new - old for new, old in zip(target, self.point, strict=True)))
        of_fit = float(squares(self.problem.rows.x @ step.coefficients))
        return step.coefficients, of_fit + step.penalty(k)

    def least(self, k: float) -> float:
        """The objective at the solution, for a point that is near it."""
        unavoidable = 0.0 if self.bounded is None else self.bounded.least_penalty(k)
        return self.objective(k) - self.step(self.solution(k), k)[1] - unavoidable

    def objective(self, k: float) -> float:
        return np.inf if self.point is None else self.deviance + self.point.penalty(k)


@dataclass(frozen=True)
class Linear:
    """A linear predictor, in a form that can be sent to where the rows are."""

    family: Family
    origin: Floats
    coefficients: Floats | None  # None stays near each response
    trains: Callable[[Batch], Bools] | None = None  # which rows take part, if not all

    def of(self, batch: Batch) -> tuple[Floats, Floats, Floats]:
        """Each row's y, its linear predictor with the offset, and its given weight."""
        mix = np.zeros((batch.n_columns, 2))  # takes a row to its y and its linear predictor
        mix[-1, 0] = 1.0
        if self.coefficients is not None:
            mix[:-1, 1] = self.coefficients
        pieces = batch.unweighted().pieces(np.append(self.origin, 0.0))
        y, eta = np.vstack([np.zeros((0, 2)), *(piece.values @ mix for piece in pieces)]).T.copy()
        if self.coefficients is None:
            eta = self.family.start(y) if len(y) else eta
        elif batch.offset is not None:
            eta += batch.offset
        return y, eta, batch.row_weights()

    def working(self, batch: Batch) -> Batch:
        return self._working(batch)[0]

    def _working(self, batch: Batch) -> tuple[Batch, float]:
        y, eta, weights = self.of(batch)
        deviances, (residuals, factors) = self.family.deviances(y, eta), self.family.working(y, eta)
        if self.trains is not None:
            tested = ~self.trains(batch)
            deviances[tested] = residuals[tested] = factors[tested] = 0.0
        z = eta + residuals - (0.0 if batch.offset is None else batch.offset)
        working = replace(
            batch,
            read=partial(_read, batch.read, z),
            read_sparse=batch.read_sparse and partial(_read_sparse, batch.read_sparse, z),
            weights=np.maximum(weights * factors, _NO_WEIGHT),
            offset=None,
        )
        return working, float(weights @ deviances)

    def collect(self, limit: float, batch: Batch) -> tuple[Rows | None, float]:
        """The working rows and the deviance. Beyond the limit the rows are of no use."""
        working, deviance = self._working(batch)
        usable = deviance <= limit and deviance < np.inf
        return collect(working, np.zeros(batch.width, bool)) if usable else None, deviance


def _read(read: Callable[[Any], Floats], z: Floats, rows: Any) -> Floats:
    values = read(rows)
    values[-1] = z[rows]
    return values


def _read_sparse(read: Callable[[Any], Sparse], z: Floats, rows: Any) -> Sparse:
    from scipy.sparse import csr_array, hstack

    return hstack([read(rows)[:, :-1], csr_array(z[rows, None])], "csr")


def merge_collected(
    first: tuple[Rows | None, float], second: tuple[Rows | None, float]
) -> tuple[Rows | None, float]:
    rows = first[0] and second[0] and merge(first[0], second[0])
    return rows, first[1] + second[1]
