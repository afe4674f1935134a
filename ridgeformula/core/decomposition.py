"""The singular value decomposition ``A = U diag(d) V'``, by the fastest accurate route.

1. From cross-products: ``A'A = V diag(d^2) V'`` and ``U = A V / d``, or the same with AA' if A is
   wide. It is the fastest, but squares the condition number, so that must be small.
2. Otherwise, LAPACK's SVD of A. Its errors are relative to the largest column.
3. If the columns differ greatly in size, that would drown the small ones. They are brought to one
   size for the SVD, and their units are then restored by Jacobi's method (Drmac and Veselic, 2008).

A direction v counts as absent if ``d <= ||noise * v||``, which rounding alone could give it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgeformula.core.arrays import Floats, inverse, squares

# Cross-products lose as many digits as their condition number has. At this limit ten are left.
SAFE_CONDITION = 1e6
_UNEVEN = 1e3  # columns whose sizes differ by more than this get the slower, scale-free SVD
_CLEAR_OF_NOISE = 100  # a d^2 this many times the squared noise is present beyond doubt


@dataclass(frozen=True)
class SVD:
    """``matrix = U diag(d) V'``, for one matrix or a stack of them.

    d falls along its last axis. A direction that a matrix lacks has d = 0 and zero vectors.
    Cross-products give only the shorter of U and V; the other is applied through the matrix.
    """

    d: Floats
    left: Floats | None
    right: Floats | None
    matrix: Floats | None = None

    @cached_property
    def inverse_d(self) -> Floats:
        return inverse(self.d)

    def u(self) -> Floats:
        return self._u if self.left is None else self.left

    @cached_property
    def _u(self) -> Floats:
        return self._matrix @ (self.v() * self.inverse_d[..., None, :])

    def v(self) -> Floats:
        if self.right is not None:
            return self.right
        return self._matrix.mT @ (self.u() * self.inverse_d[..., None, :])

    def project(self, columns: Floats) -> Floats:
        """``U' @ columns``."""
        if self.left is not None:
            return self.left.mT @ columns
        return self.inverse_d[..., None] * (self.v().mT @ (self._matrix.mT @ columns))

    def expand(self, coordinates: Floats) -> Floats:
        """``U @ coordinates``."""
        if self.left is not None:
            return self.left @ coordinates
        return self._matrix @ (self.v() @ (self.inverse_d[..., None] * coordinates))

    def combine(self, coordinates: Floats) -> Floats:
        """``V @ coordinates``."""
        if self.right is not None:
            return self.right @ coordinates
        return self._matrix.mT @ (self.u() @ (self.inverse_d[..., None] * coordinates))

    @property
    def _matrix(self) -> Floats:
        assert self.matrix is not None
        return self.matrix


def decompose(
    matrix: Floats, noise: Floats, *, max_rank: int | None = None, condition: float = 100.0
) -> SVD:
    """Decompose a matrix (rows, columns) or a stack of them.

    `noise` is the size of each column's rounding error: a direction no larger than that counts
    as absent. Cross-products are used where their condition number is below `condition`, which by
    default costs two digits. One matrix comes back with its absent directions cut off.
    """
    n_rows, n_columns = matrix.shape[-2:]
    size = min(n_rows, n_columns, n_rows if max_rank is None else max_rank)
    tall = n_rows > n_columns
    products = matrix.mT @ matrix if tall else matrix @ matrix.mT
    if products.shape[-1] == 1:  # as for the intercept alone
        values, vectors = products[..., 0], np.ones_like(products)
    else:
        values, vectors = np.linalg.eigh(products)
    # The eigenvalues are d^2, and come rising. Keep the largest, falling.
    values, vectors = values[..., ::-1][..., :size], vectors[..., ::-1][..., :size].copy()
    least_trusted = np.maximum(values[..., :1] / condition, _CLEAR_OF_NOISE * (noise @ noise))
    if (values > least_trusted).all():
        left, right = (None, vectors) if tall else (vectors, None)
        return SVD(np.sqrt(values), left, right, matrix)
    u, d, v = _svd(matrix, noise, size)
    if matrix.ndim == 2:
        u, d, v = u[:, d > 0], d[d > 0], v[:, d > 0]
    return SVD(d, u, v, matrix)


def _svd(matrix: Floats, noise: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """U, d and V by routes 2 and 3, with zeros for the absent directions."""
    # A column of zeros has no error of its own, but the decomposition gives it some.
    noise = np.where(noise > 0, noise, noise.max(initial=0.0))
    uneven = size > 0 and noise.max() > _UNEVEN * noise.min()
    units = noise if uneven else np.ones(len(noise))
    u, d, vt = np.linalg.svd(matrix / units, full_matrices=False)
    u, d, v = u[..., :size], d[..., :size], vt[..., :size, :].mT
    present = d**2 > squares(v * (noise / units)[:, None], axis=-2)
    u, d, v = u * present[..., None, :], d * present, v * present[..., None, :]
    if uneven:
        for at in np.ndindex(matrix.shape[:-2]):
            if (kept := present[at]).any():
                parts = _restore_units(u[at][:, kept], d[at][kept], v[at][:, kept], units)
                u[at][:, kept], d[at][kept], v[at][:, kept] = parts
    return u, d, v


def _restore_units(u: Floats, d: Floats, v: Floats, units: Floats) -> tuple[Floats, Floats, Floats]:
    """The SVD of ``U D V' diag(units)``. Jacobi's method keeps its small values accurate."""
    from scipy.linalg.lapack import dgejsv

    # joba=2 and jobp=1 tell LAPACK that both rows and columns may be badly scaled.
    values, new_v, rotation, work, _, _ = dgejsv(units[:, None] * v * d, joba=2, jobr=0, jobp=1)
    values = values * (work[0] / work[1])  # LAPACK scaled them, against overflow
    if v.shape[0] == v.shape[1]:
        # A large column's share of a small direction is tiny, yet its coefficient rests on it.
        # Through the inverse matrix, those shares come with all their digits: if
        # ``M = V_new diag(values) rotation'``, then ``V_new = M'^-1 rotation diag(values)``.
        through_inverse = (v / d / units[:, None]) @ rotation * values
        new_v = np.where(values < d[-1] * units[:, None], through_inverse, new_v)
    return u @ rotation, values, new_v
