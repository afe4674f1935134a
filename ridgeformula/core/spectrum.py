"""One decomposition, from which the fit at every k follows.

Take the fit on the unpenalised columns out of the scaled penalised ones, and write what is left as
``Z = U D V'``. With ``c = U'y``, the penalised coefficients at k are ``V diag(d / (d^2 + k)) c``.
So k takes away the share ``s = k / (d^2 + k)`` of each axis, its shrinkage, and leaves the
residuals ``OLS residuals + U (s c)``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ridgeformula.core.arrays import CACHE_CELLS, EPS, Floats, Ints, chunks
from ridgeformula.core.decomposition import SVD, decompose
from ridgeformula.core.search import KRange

LEAST_DF = 2  # residual degrees of freedom that a chosen k leaves
_HUGE = 1e300  # stands in for k = inf, where the shrinkage would be inf / inf
_NEGLIGIBLE = 1e-14  # a k this far below every d^2 changes no digit that a fit has
_SMALL_K = 1e-4  # of the least d^2: below it, scores are straight lines in k
_THROUGH_MATRIX = 4  # fewer rows than a quarter of the columns or axes do not repay forming V


@dataclass(frozen=True)
class PrincipalAxes:
    """The axes of the unpenalised columns, and of what those leave of the penalised ones.

    With only an intercept unpenalised, what is left is the centred columns.
    Like `SVD`, it holds one set of rows or a stack of them.
    """

    unpenalized: SVD
    overlap: Floats  # the penalised columns on the unpenalised axes
    penalized: SVD

    @classmethod
    def of(
        cls,
        unpenalized: Floats,
        penalized: Floats,
        noise: tuple[Floats, Floats],
        condition: float,
        max_rank: int | None = None,
    ) -> PrincipalAxes:
        """Decompose rows, whose rank is at most `max_rank`. `penalized` is overwritten."""
        base = decompose(unpenalized, noise[0])
        u = base.u()
        overlap = u.mT @ penalized
        rounding = noise[1]
        if penalized.size > CACHE_CELLS and (np.abs(overlap) < 4 * rounding).all():
            # The columns are centred but for a few roundings. Counting them as noise saves a pass.
            overlap[:], rounding = 0.0, 10 * rounding
        else:
            _subtract_product(penalized, u, overlap)
        rank = (max_rank or unpenalized.shape[-2]) - int((base.d > 0).sum(axis=-1).min())
        rest = decompose(penalized, rounding, max_rank=rank, condition=condition)
        return cls(SVD(base.d, u, base.v()), overlap, rest)

    def locate(self, unpenalized: Floats, penalized: Floats) -> tuple[Floats, Floats]:
        """Rows on the unpenalised axes, and what those leave of their penalised columns."""
        base = self.unpenalized
        on_base = unpenalized @ (base.v() * base.inverse_d[..., None, :])
        return on_base, penalized - _product(on_base, self.overlap)

    def coordinates(self, responses: Floats) -> tuple[Floats, Floats]:
        """Responses (rows, responses) on the unpenalised axes and on the penalised ones."""
        on_base = self.unpenalized.project(responses)
        return on_base, self.penalized.project(responses - self.unpenalized.u() @ on_base)

    def centred(self, responses: Floats) -> Floats:
        """What the unpenalised columns leave of responses (rows, responses)."""
        return responses - self.unpenalized.u() @ self.unpenalized.project(responses)

    def coefficients(self, on_base: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """The unpenalised coefficients that go with these penalised ones, and those."""
        base = self.unpenalized
        return base.combine((on_base - self.overlap @ slopes) / base.d[:, None]), slopes

    @cached_property
    def v(self) -> Floats:
        return self.penalized.v()

    def _spares_v(self, count: int) -> bool:
        """With many columns, it is quicker to take a few rows through the matrix than form V."""
        return self.penalized.right is None and _THROUGH_MATRIX * count < self.overlap.shape[-1]

    def rows_of_v(self, columns: Ints) -> Floats:
        """``v[columns]``."""
        svd = self.penalized
        if svd.matrix is not None and self._spares_v(len(columns)):
            return replace(svd, matrix=svd.matrix[:, columns]).v()
        return self.v[columns]

    def split(self, rows: Floats, outside: bool) -> tuple[Floats, Floats | None]:
        """Centred rows on the penalised axes and, if asked, what those leave of them."""
        svd = self.penalized
        few = _THROUGH_MATRIX * len(rows) < len(svd.d)
        if svd.matrix is not None and few and self._spares_v(len(rows)):
            on_axes = rows @ svd.matrix.T @ svd.u() / svd.d
            return on_axes, rows - svd.combine(on_axes.T).T if outside else None
        on_axes = rows @ self.v
        return on_axes, rows - on_axes @ self.v.T if outside else None


def _subtract_product(matrix: Floats, left: Floats, right: Floats) -> None:
    """``matrix -= left @ right``, with no temporary of the matrix's size."""
    if matrix.strides[-2] < matrix.strides[-1]:
        matrix, left, right = matrix.mT, right.mT, left.mT
    for part in chunks(matrix.shape[-2], matrix[..., :1, :].size, least=16):
        matrix[..., part, :] -= _product(left[..., part, :], right)


def _product(left: Floats, right: Floats) -> Floats:
    """``left @ right``, which NumPy is slow at when the inner length is 1."""
    return left * right if left.shape[-1] == 1 else left @ right


@dataclass(frozen=True)
class Spectrum:
    """A ridge problem in the coordinates of its principal axes.

    Methods that take `ks` give one value for each k, from 0 to inf. In a stack of responses, the
    fields that describe y have one more axis in front.
    """

    axes: PrincipalAxes
    baseline: Any  # what was taken off y before it was put on the axes
    base_y: Floats  # y on the unpenalised axes
    c: Floats  # y on the penalised axes
    ols_rss: Any  # exactly 0 where what is left is rounding error
    nobs: int
    least_k: float = 0.0  # that the columns' own errors allow

    @property
    def d(self) -> Floats:
        """The singular values, falling and positive."""
        return self.axes.penalized.d

    @cached_property
    def _d2(self) -> Floats:
        return self.d**2

    @property
    def n_unpenalized(self) -> int:
        """The degrees of freedom of the unpenalised columns."""
        return len(self.axes.unpenalized.d)

    @property
    def rank(self) -> int:
        return self.n_unpenalized + len(self.d)

    @property
    def ols_df(self) -> int:
        """The residual degrees of freedom at k = 0."""
        return max(self.nobs - self.rank, 0)

    @property
    def df_total(self) -> int:
        """The residual degrees of freedom at k = inf."""
        return self.nobs - self.n_unpenalized

    def shrinkage(self, ks: Floats | float) -> Floats:
        """The share of each axis that k takes away: ``k / (d^2 + k)``. The axes come last."""
        bounded = np.minimum(ks, _HUGE)[..., None]
        sums = self._d2 + bounded
        return np.divide(bounded, sums, out=sums)

    def least_shrinkage(self, ks: Floats, least: float = _NEGLIGIBLE) -> Floats:
        """`shrinkage`, for ratios that are 0 / 0 at k = 0: a tiny k gives their limit."""
        return self.shrinkage(np.maximum(ks, least * (self._d2[-1] if len(self.d) else _HUGE)))

    def sum_of_squares(self, shares: Floats) -> Floats:
        """``RSS of OLS + sum(shares c^2)``, for shares (..., ks, axes)."""
        if self.c.ndim == 1:
            return self.ols_rss + shares @ self.c**2
        if shares.ndim == 2:
            return self.ols_rss[:, None] + self.c**2 @ shares.T
        return self.ols_rss[:, None] + (shares @ self.c[..., None] ** 2)[..., 0]

    def residual(self, k: float) -> Floats:
        """The combination of the rotated columns that gives the residuals at k."""
        return np.concatenate([np.zeros(self.n_unpenalized), self.shrinkage(k) * self.c, [1.0]])

    def df_resid(self, ks: Floats | float) -> Floats:
        """``n - edf``."""
        return self.ols_df + self.shrinkage(ks).sum(axis=-1)

    def edf(self, ks: Floats | float) -> Floats:
        """The trace of the hat matrix."""
        return self.n_unpenalized + (self._d2 / (self._d2 + np.asarray(ks)[..., None])).sum(-1)

    def rss(self, ks: Floats | float) -> Floats:
        """The weighted sum of squared residuals."""
        return self.sum_of_squares(self.shrinkage(ks) ** 2)

    def slopes(self, ks: Floats) -> Floats:
        """Coefficients of the scaled penalised columns: (columns, ks), or a k for each response."""
        d = self.d[:, None]
        return self.axes.penalized.combine(d / (d**2 + ks) * np.atleast_2d(self.c).T)

    def coefficients(self, ks: Floats) -> tuple[Floats, Floats]:
        """Coefficients of the scaled unpenalised columns and of the penalised ones."""
        return self.axes.coefficients(np.atleast_2d(self.base_y).T, self.slopes(ks))

    def k_range(self, lower: float = 0.0, upper: float = np.inf) -> KRange:
        """Where to search for k. It looks closely near `lower`, where scores may have a pole."""
        small, large = (self.d[-1] ** 2, self.d[0] ** 2) if len(self.d) else (1.0, 1.0)
        return KRange(_SMALL_K * small, 2 * large, lower, upper if len(self.d) else lower)

    def k_for_df_resid(self, df: float) -> float:
        """The smallest k that leaves `df` residual degrees of freedom."""
        if df <= self.ols_df:
            return 0.0
        if df >= self.ols_df + len(self.d):
            return np.inf
        # 1 / edf is concave in k, so Newton's steps rise to the root and never pass it.
        target, k, d2 = self.ols_df + len(self.d) - df, 0.0, self.d**2
        step = np.inf
        while step > EPS**0.5 * k:  # the error is then about the square of the step
            kept = d2 / (d2 + k)
            total = float(kept.sum())
            step = total * (total / target - 1) / float(kept @ (kept / d2))
            k += step
        return k

    @cached_property
    def k_floor(self) -> float:
        """The least k that a method may choose."""
        return max(self.k_for_df_resid(LEAST_DF), self.least_k) if len(self.d) else 0.0
