"""A factor's contrast: a matrix (levels, columns), or dummies, which need no matrix."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, Sparse


class Dummies(NamedTuple):
    """An indicator for each level but the reference, if there is one."""

    n_levels: int
    reference: int | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_levels, self.n_levels - (self.reference is not None)

    @property
    def levels(self) -> Ints:
        """The level of each column."""
        every = np.arange(self.n_levels)
        return every if self.reference is None else every[every != self.reference]


Contrast: TypeAlias = Dummies | Floats


def as_contrast(matrix: Floats) -> Contrast:
    count, width = matrix.shape
    if count - width in (0, 1) and np.count_nonzero(matrix) == width:
        dummies = Dummies(count, int(matrix.any(axis=1).argmin()) if count > width else None)
        if (matrix[dummies.levels, np.arange(width)] == 1).all():
            return dummies
    return np.array(matrix, float, order="F")


def columns(contrast: Contrast, codes: Ints) -> Floats:
    """The columns (columns, rows) for each row's level. The code -1 is the mean of the levels."""
    if not isinstance(contrast, Dummies):
        return np.vstack([contrast, contrast.mean(axis=0)]).T.take(codes, axis=1)
    values = (contrast.levels[:, None] == codes).astype(float)
    values[:, codes < 0] = 1 / contrast.n_levels
    return values


def sparse_columns(contrast: Contrast, codes: Ints) -> Sparse:
    """`columns`, transposed and sparse."""
    from scipy.sparse import csr_array

    if not isinstance(contrast, Dummies):
        return csr_array(columns(contrast, codes).T)
    count, width = contrast.shape
    at = np.append(contrast.levels, np.full(width, count)), np.tile(np.arange(width), 2)
    return csr_array((np.repeat([1, 1 / count], width), at), (count + 1, width))[codes]
