"""One decomposition, from which the fit at every k follows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgeformula.core.arrays import CACHE_CELLS, Floats, chunks, inverse, squares
from ridgeformula.core.decomposition import Decomposition, decompose
from ridgeformula.core.search import KRange


@dataclass(frozen=True)
class Axes:
    """The free columns' axes, and the penalised columns' after the free ones are projected out.

    With only an intercept among the free columns, that projection is centring.
    Like `Decomposition`, it holds one set of rows or a stack of them.
    """

    free: Decomposition
    overlap: Floats  # the penalised columns on the free axes
    penalized: Decomposition

    @classmethod
    def of(
        cls, free: Floats, penalized: Floats, noise: tuple[Floats, Floats], condition: float
    ) -> Axes:
        """Decompose rows. `penalized` is overwritten."""
        base = decompose(free, noise[0])
        u = base.u()
        overlap = u.mT @ penalized
        rounding = noise[1]
        if penalized.size > CACHE_CELLS and (np.abs(overlap) < 4 * rounding).all():
            # The columns are centred but for rounding. Counting that as noise saves a pass.
            overlap[:], rounding = 0.0, 10 * rounding
        else:
            _subtract_product(penalized, u, overlap)
        max_rank = free.shape[-2] - int((base.d > 0).sum(axis=-1).min())
        rest = decompose(penalized, rounding, max_rank=max_rank, condition=condition)
        return cls(Decomposition(base.d, u, base.v()), overlap, rest)

    def locate(self, free: Floats, penalized: Floats) -> tuple[Floats, Floats]:
        """Rows on the free axes, and what the free columns leave of their penalised ones."""
        on_free = free @ (self.free.v() * inverse(self.free.d)[..., None, :])
        return on_free, penalized - _product(on_free, self.overlap)

    def coordinates(self, responses: Floats) -> tuple[Floats, Floats]:
        """Responses (rows, responses) on the free axes and on the penalised ones."""
        on_free = self.free.project(responses)
        return on_free, self.penalized.project(responses - self.free.u() @ on_free)


def _subtract_product(matrix: Floats, left: Floats, right: Floats) -> None:
    """``matrix -= left @ right``, with no temporary of the matrix's size."""
    if matrix.strides[-2] < matrix.strides[-1]:
        matrix, left, right = matrix.mT, right.mT, left.mT
    for part in chunks(matrix.shape[-2], matrix[..., :1, :].size, least=16):
        matrix[..., part, :] -= _product(left[..., part, :], right)


def _product(left: Floats, right: Floats) -> Floats:
    """``left @ right``, which NumPy is slow at when the inner length is 1."""
    return left * right if left.shape[-1] == 1 else left @ right


def _repeats(axes: Axes, nobs: int) -> int:
    """How many rows are copies, if OLS fits exactly only because it passes through the rest.

    Counted as residual degrees of freedom, they would pass for proof that there is no noise.
    Many replicates of a few rows in a full-rank design are such proof, and are left alone.
    """
    rank, real = len(axes.free.d) + len(axes.penalized.d), len(axes.free.u()) == nobs
    wide = len(axes.penalized.d) < axes.overlap.shape[1]
    if not (real and rank < nobs and (wide or nobs < 2 * rank)):
        return 0
    u = np.hstack([axes.free.u(), axes.penalized.u()])
    # Copies point the same way, whatever their weights, so they agree on any projection.
    marks = np.sort(u @ np.cos(np.arange(rank) ** 2) * inverse(np.sqrt(squares(u))))
    return nobs - rank if 1 + (np.diff(marks) > 1e-7).sum() <= rank else 0


@dataclass(frozen=True)
class Spectrum:
    """A ridge problem in the coordinates of its singular vectors.

    Methods that take `ks` give one value for each k, from 0 to inf.
    """

    axes: Axes
    free_y: Floats  # y on the free axes
    c: Floats  # y on the penalised axes
    ols_rss: float  # exactly 0 where what is left is rounding error
    nobs: int
    repeats: int = 0  # rows that copy others where OLS interpolates; they add no residual df

    @classmethod
    def of(cls, axes: Axes, y: Floats, noise: tuple[Floats, float], nobs: int) -> Spectrum:
        """`noise` is the rounding error in each penalised column, and in y."""
        free_y, c = np.zeros((len(axes.free.d), 1)), np.zeros((len(axes.penalized.d), 1))
        left = y[:, None]
        for _ in range(2):  # the second round wins back what the first one rounded away
            more_free, more = axes.coordinates(left)
            free_y, c = free_y + more_free, c + more
            left = left - axes.free.u() @ more_free - axes.penalized.expand(more)
        rss = float(squares(left[:, 0]))
        exact = nobs <= len(free_y) + len(c)
        if not exact:
            slopes = axes.penalized.combine(c / axes.penalized.d[:, None])[:, 0]
            exact = rss <= noise[1] ** 2 + float(squares(noise[0] * slopes)) / 100
        repeats = _repeats(axes, nobs) if exact else 0
        return cls(axes, free_y[:, 0], c[:, 0], 0.0 if exact else rss, nobs, repeats)

    @property
    def d(self) -> Floats:
        """The singular values, falling and positive."""
        return self.axes.penalized.d

    @property
    def n_free(self) -> int:
        """The degrees of freedom of the unpenalised columns."""
        return len(self.free_y)

    @property
    def n_distinct(self) -> int:
        """The n of ``n - edf``."""
        return self.nobs - self.repeats

    @property
    def ols_df(self) -> int:
        """The residual degrees of freedom at k = 0."""
        return self.n_distinct - self.n_free - len(self.d)

    @cached_property
    def v(self) -> Floats:
        return self.axes.penalized.v()

    def shrinkage(self, ks: Floats | float) -> Floats:
        """``1 - h``, the share of each axis that k takes away. The axes come last."""
        bounded = np.minimum(ks, 1e300)[..., None]
        return bounded / (self.d**2 + bounded)

    def df_resid(self, ks: Floats | float) -> Floats:
        return self.ols_df + self.shrinkage(ks).sum(axis=-1)

    def edf(self, ks: Floats | float) -> Floats:
        return self.n_free + (self.d**2 / (self.d**2 + np.asarray(ks)[..., None])).sum(-1)

    def rss(self, ks: Floats | float) -> Floats:
        return self.ols_rss + self.shrinkage(ks) ** 2 @ self.c**2

    def variance(self, rss: Floats | float, df: Floats | float) -> Floats:
        """``rss / df``, the error variance. Copied rows are in the RSS but not in the df."""
        return np.divide(rss, df) * (self.n_distinct / self.nobs)

    def residual_trace(self, k: float) -> float:
        """``tr((I - H)^2)``: the expected RSS of pure noise with variance 1."""
        return self.ols_df + float(squares(self.shrinkage(k)))

    def slopes(self, ks: Floats) -> Floats:
        """Coefficients of the scaled penalised columns: (columns, ks)."""
        d = self.d[:, None]
        return self.axes.penalized.combine(d * self.c[:, None] / (d**2 + ks))

    def coefficients(self, ks: Floats) -> tuple[Floats, Floats]:
        """Coefficients of the scaled free columns and of the penalised ones."""
        slopes, free = self.slopes(ks), self.axes.free
        left = self.free_y[:, None] - self.axes.overlap @ slopes
        return free.combine(left / free.d[:, None]), slopes

    def k_range(self, lower: float = 0.0, upper: float = np.inf) -> KRange:
        """Where to search for k. It looks closely near `lower`, where scores may have a pole."""
        small, large = (self.d[-1] ** 2, self.d[0] ** 2) if len(self.d) else (1.0, 1.0)
        return KRange(1e-4 * small, 2 * large, lower, upper if len(self.d) else lower)

    def k_for_df_resid(self, df: float) -> float:
        """The smallest k that leaves `df` residual degrees of freedom."""
        if df <= self.ols_df:
            return 0.0
        if df >= self.n_distinct - self.n_free:
            return np.inf
        # 1 / edf is concave in k, so Newton's steps rise to the root and never pass it.
        target, k, d2 = self.n_distinct - self.n_free - df, 0.0, self.d**2
        for _ in range(200):
            h = d2 / (d2 + k)
            total = float(h.sum())
            step = total * (total / target - 1) / float(h @ (h / d2))
            k += step
            if step <= 1e-8 * k:
                break
        return k

    @cached_property
    def k_floor(self) -> float:
        """The least k to choose: where OLS would interpolate, keep two residual df."""
        return 0.0 if self.ols_df else self.k_for_df_resid(2)
