"""The penalty ``k * sum(ratio * (scale * b)^2)``, as a change of the columns' units.

b are the coefficients of the columns, once factors are recoded to orthonormal contrasts. Dividing
a column by ``units = scale * sqrt(ratio)`` multiplies its coefficient by that. So the penalty
becomes ``k * ||b||^2``, and every solver sees plain ridge regression.

A column's scale is its sd, or its root mean square without an intercept, with these exceptions:

- With ``standardize=True``, a column at or near two or three evenly spaced values has at least
  `LEAST_SCALE` times its step (`steps.py`), and the columns of a pool (those of one term that
  differ only in a factor's levels) share the root of their mean variance.
- With ``standardize=False``, a penalised column has the scale 1.
- The bends of a smooth term are a pool under any `standardize`, since their ratio is learnt.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from ridgeformula.core.arrays import EPS, Bools, Floats, Ints, Sparse
from ridgeformula.core.moments import Moments, mean_and_variance
from ridgeformula.core.rows import Rows
from ridgeformula.core.steps import steps

Standardize: TypeAlias = bool | Literal["columns"]

# Of its step: the sd of an indicator with a share of 10%. Scaled by its own sd, a rarer one would
# have almost no penalty, though the data say least about it.
LEAST_SCALE = 0.3


@dataclass(frozen=True)
class PenaltySpec:
    """What a model says about its penalty. Arrays have an entry for each of [1, predictors]."""

    intercept: bool
    standardize: Standardize
    ratio: Floats  # the penalty over k; 0 for a column that has none
    pool: Ints  # columns with the same number, from 0, come from one term with a factor; else -1
    recoding: Sparse | None  # ``x @ recoding`` gives factors orthonormal contrasts
    precision: Floats | float = EPS  # the relative rounding error that the columns came with
    # The columns of each smooth term. Recoded, the first is its plain part and the rest its bends.
    smooths: dict[str, Ints] = field(default_factory=dict)
    least_k: float = 0.0  # that a method may choose, for rows with the weight 1

    @property
    def stepped(self) -> Bools:
        """The columns whose scale depends on their step, if they have one."""
        return (self.pool < 0) & (self.ratio > 0) & (self.standardize is True)

    @property
    def pooled(self) -> Ints:
        """The columns that take the scale of their pool."""
        shares = np.full(len(self.pool), self.standardize is True and self.recoding is not None)
        for at in self.smooths.values():
            shares[at] = True
        return np.flatnonzero(shares & (self.pool >= 0))


@dataclass(frozen=True)
class Penalty:
    """The linear map from rows ``[1, predictors] - origin`` to unpenalised and penalised columns.

    After the map the penalty is ``k * ||b||^2``. `scale` and `ratio` are of the recoded columns.
    """

    intercept: bool
    standardize: Standardize
    origin: Floats
    recoding: Sparse | None
    pool: Ints
    scale: Floats  # 0 for a constant column, which is left out and has the coefficient 0
    ratio: Floats  # 0 for an unpenalised column; inf leaves a column out
    blocks: dict[str, Ints] = field(default_factory=dict)  # columns that learnt one ratio
    smooths: dict[str, Ints] = field(default_factory=dict)  # as in `PenaltySpec`

    @classmethod
    def learn(cls, spec: PenaltySpec, rows: Rows, moments: Moments) -> Penalty:
        origin, scale = rows.origin[: rows.width], moments.spread(spec.intercept)
        if spec.standardize is True:
            scale = np.maximum(scale, LEAST_SCALE * steps(rows.outline) * (scale > 0))
        if len(pooled := spec.pooled):
            # The columns of a pool share a scale, so that no level is treated unlike the others.
            pool, variance = spec.pool[pooled], scale[pooled] ** 2
            if spec.recoding is not None:
                columns = spec.recoding[:, pooled]
                mean, variance = mean_and_variance(
                    rows.x[:, 0], rows.x @ columns, origin @ columns, EPS
                )
                variance += 0 if spec.intercept else mean**2
            totals, sizes = np.bincount(pool, variance), np.bincount(pool)
            scale[pooled] = np.sqrt(totals[pool] / sizes[pool])
        if not spec.standardize:
            unscaled = (scale > 0) & (spec.ratio > 0)
            for at in spec.smooths.values():
                unscaled[at[1:]] = False
            scale[unscaled] = 1.0
        parts = spec.intercept, spec.standardize, origin, spec.recoding, spec.pool, scale
        return cls(*parts, spec.ratio, smooths=spec.smooths)

    @cached_property
    def unpenalized(self) -> Ints:
        return np.flatnonzero((self.scale > 0) & (self.ratio == 0))

    @cached_property
    def penalized(self) -> Ints:
        return np.flatnonzero((self.scale > 0) & (self.ratio > 0) & (self.ratio < np.inf))

    @cached_property
    def units(self) -> Floats:
        """What each penalised column is divided by."""
        return self.scale[self.penalized] * np.sqrt(self.ratio[self.penalized])

    def apply(self, rows: Floats) -> tuple[Floats, Floats]:
        """The unpenalised and the penalised columns of rows (n, [1, predictors] - origin)."""
        if not self.intercept:  # nothing absorbs the origin, so it is put back
            rows = rows + rows[:, :1] * self.origin
        if self.recoding is not None:
            rows = rows @ self.recoding
        penalized = rows[:, _as_slice(self.penalized)] * (1 / self.units)
        return rows[:, self.unpenalized] / self.scale[self.unpenalized], penalized

    def undo(self, unpenalized: Floats, penalized: Floats) -> Floats:
        """Coefficients of ``[1, predictors] - origin`` from scaled ones: `apply`, transposed."""
        coefficients = np.zeros((len(self.scale), unpenalized.shape[1]))
        coefficients[self.unpenalized] = unpenalized / self.scale[self.unpenalized, None]
        at = _as_slice(self.penalized)
        coefficients[at] = penalized
        coefficients[at] /= self.units[:, None]
        if self.recoding is not None:
            coefficients = self.recoding @ coefficients
        if not self.intercept:
            coefficients[0] = self.origin @ coefficients
        return coefficients

    def times(self, ratios: Floats) -> Penalty:
        """With each penalised column's ratio multiplied. Those of a pool must be alike."""
        ratio = self.ratio.copy()
        ratio[self.penalized] *= ratios
        return replace(self, ratio=ratio)


def _as_slice(index: Ints) -> slice | Ints:
    """A slice where the index is one: it saves a copy."""
    if len(index) and index[-1] - index[0] == len(index) - 1:
        return slice(index[0], index[-1] + 1)
    return index
