"""The matrix S of the penalty ``k * ||S b||^2``, as a change of the columns' units."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from ridgeformula.core.arrays import EPS, Bools, Floats, Ints, inverse, squares
from ridgeformula.core.decomposition import decompose
from ridgeformula.core.rows import Rows

Standardize: TypeAlias = bool | Literal["columns"]


@dataclass(frozen=True)
class Block:
    """Neighbouring columns, from `start` on, that are transformed together by `matrix`."""

    start: int
    matrix: Floats

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.matrix.shape[1])


@dataclass(frozen=True)
class Layout:
    """What the penalty must know about the columns ``[1, predictors]``."""

    intercept: bool
    unpenalized: Bools
    factors: tuple[Block, ...]  # main effects of three or more levels, with their contrasts
    standardize: Standardize


@dataclass(frozen=True)
class Scaling:
    """The linear map from rows ``[1, predictors] - origin`` to free and penalised columns.

    Free columns carry no penalty. After the map the penalty on the others is ``k * ||b||^2``.
    """

    intercept: bool
    origin: Floats  # like `spread`, for [1, predictors, y]
    spread: Floats  # weighted sd, or root mean square without an intercept; 0 if constant
    free: Ints
    penalized: Ints
    units: Floats  # what each of [1, predictors] is divided by
    rotations: tuple[Block, ...]  # to orthonormal contrasts; `start` counts penalised columns

    def apply(self, rows: Floats) -> tuple[Floats, Floats]:
        """The free and the penalised columns of rows (n, [1, predictors, ...])."""
        if not self.intercept:
            rows = rows + rows[:, :1] * self.origin[: rows.shape[1]]
        penalized = rows[:, _as_slice(self.penalized)] * (1 / self.units[self.penalized])
        for block in self.rotations:
            penalized[:, block.columns] = penalized[:, block.columns] @ block.matrix
        return rows[:, self.free] / self.units[self.free], penalized

    def response(self, rows: Floats) -> Floats:
        """The last column of rows (n, [1, predictors, y]), on the footing of `apply`."""
        return rows[:, -1] if self.intercept else rows[:, -1] + rows[:, 0] * self.origin[-1]

    def undo(self, free: Floats, penalized: Floats) -> Floats:
        """Coefficients of ``[1, predictors] - origin`` from scaled ones: `apply`, transposed."""
        coefficients = np.zeros((len(self.units), free.shape[1]))
        coefficients[self.free], coefficients[self.penalized] = free, penalized
        for block in self.rotations:
            coefficients[self.penalized[block.columns]] = block.matrix @ penalized[block.columns]
        coefficients /= self.units[:, None]
        if not self.intercept:
            coefficients[0] = self.origin[:-1] @ coefficients
        return coefficients

    @property
    def baseline(self) -> float:
        """What `response` leaves out of y."""
        return float(self.origin[-1]) if self.intercept else 0.0

    def reweighted(self, ratios: Floats) -> Scaling:
        """With each penalised column's penalty times its ratio. A factor's ratios are equal."""
        units = self.units.copy()
        units[self.penalized] *= np.sqrt(ratios)
        return replace(self, units=units)


@dataclass(frozen=True)
class Moments:
    """Weighted moments of each of the columns ``[1, predictors, y]``."""

    weight: float  # sum(w)
    mean: Floats
    variance: Floats  # population variance; 0 where a column is constant, for its size

    @classmethod
    def of(cls, rows: Rows) -> Moments:
        matrix = rows.matrix
        sums = matrix[:, 0] @ matrix
        shift = sums / sums[0]
        variance = squares(matrix, axis=-2) / sums[0] - shift**2
        # The subtraction cancels where the origin is far from the weighted mean.
        far = np.flatnonzero(variance[1:] < shift[1:] ** 2) + 1
        if far.size:
            variance[far] = squares(matrix[:, far] - matrix[:, :1] * shift[far], axis=-2) / sums[0]
        mean = rows.origin + shift
        variance[variance <= (8 * EPS * np.maximum(np.abs(mean), np.abs(shift))) ** 2] = 0.0
        return cls(float(sums[0]), mean, variance)


def learn_scaling(rows: Rows, moments: Moments, layout: Layout) -> Scaling:
    """Work out S from the rows. A constant column is left out, so its coefficient is 0."""
    spread = np.sqrt(moments.variance + (0 if layout.intercept else moments.mean**2))
    spread[0] = layout.intercept
    used = spread[:-1] > 0
    units = np.where(used & (layout.unpenalized | bool(layout.standardize)), spread[:-1], 1.0)
    factors = [
        factor
        for factor in (layout.factors if layout.standardize is True else ())
        if not layout.unpenalized[factor.start] and used[factor.columns].any()
    ]
    for factor in factors:
        used[factor.columns], units[factor.columns] = True, 1.0
    free = np.flatnonzero(used & layout.unpenalized)
    penalized = np.flatnonzero(used & ~layout.unpenalized)
    rotations = tuple(
        Block(int(np.searchsorted(penalized, factor.start)), _rotation(factor, rows, moments))
        for factor in factors
    )
    return Scaling(layout.intercept, rows.origin, spread, free, penalized, units, rotations)


def _rotation(factor: Block, rows: Rows, moments: Moments) -> Floats:
    """From a factor's coding to orthonormal contrasts whose mean variance is 1.

    The penalty is then the spread of the level effects, whatever the reference level.
    """
    contrasts = factor.matrix - factor.matrix.mean(axis=0)
    size = contrasts.shape[1]
    axes = decompose(contrasts, np.full(size, 1e-12 * np.abs(contrasts).max()), condition=1e4)
    rotation = np.zeros((size, size))
    rotation[:, : len(axes.d)] = axes.v() * inverse(axes.d)
    shift = (moments.mean - rows.origin)[factor.columns]
    centred = rows.matrix[:, factor.columns] - rows.matrix[:, :1] * shift
    variance = squares(centred @ rotation).sum() / (moments.weight * len(axes.d))
    return rotation / np.sqrt(variance)


def _as_slice(index: Ints) -> slice | Ints:
    """A slice where the index is one: it saves a copy."""
    if len(index) and index[-1] - index[0] == len(index) - 1:
        return slice(index[0], index[-1] + 1)
    return index
