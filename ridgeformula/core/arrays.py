"""Array types, and the few array operations that every module needs."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = Any  # a scipy.sparse.csr_array; SciPy is imported only where it is used

EPS = float(np.finfo(float).eps)
CACHE_CELLS = 2**17  # work on this many numbers at a time, so that they stay in the CPU's cache
_LEADING_BITS = 20  # a float's 53 bits hold a sum of 2^13 products of two such numbers


def squares(values: Floats, axis: int = -1) -> Floats:
    """Sums of squares along the last axis, or the one before it, with no temporary array."""
    if values.strides[axis] == values.itemsize:  # contiguous along the axis, where vecdot is faster
        lines = values.swapaxes(axis, -1)
        return np.vecdot(lines, lines)
    return np.einsum("...i,...i->..." if axis == -1 else "...ij,...ij->...j", values, values)


def inverse(values: Floats) -> Floats:
    """1 / values, and 0 where a value is 0."""
    return (values != 0) / np.where(values != 0, values, 1.0)


def unit_rows(positions: Ints | list[int], width: int) -> Floats:
    """These rows of the identity matrix, without the others."""
    rows = np.zeros((len(positions), width))
    rows[np.arange(len(positions)), positions] = 1.0
    return rows


def rounded(values: Floats, sizes: Floats, bits: int) -> Floats:
    """The values, with only what lies within `bits` binary digits of their sizes."""
    step = np.ldexp(1.0, np.frexp(sizes)[1] - bits)
    return np.round(values / step) * step


def exact_products(vector: Floats, matrix: Floats) -> Floats:
    """``vector @ matrix`` with six more digits, for up to 8,000 rows.

    Each number is cut into its leading 20 bits and the rest. Products of leading parts have 40
    bits, so their sums are free of rounding, and the other products are a million times smaller.
    """
    lead = rounded(vector, np.abs(vector).max(), _LEADING_BITS)
    leads = rounded(matrix, np.abs(matrix).max(axis=0), _LEADING_BITS)
    remainder = lead @ (matrix - leads) + (vector - lead) @ matrix
    return lead @ leads + remainder


def chunks(length: int, width: int, least: int = 1) -> list[slice]:
    """Cut `length` items of `width` numbers each into slices that fit the cache."""
    step = max(CACHE_CELLS // max(width, 1), least)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def dense(matrix: Floats | Sparse) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def stacked(first: Floats, second: Floats) -> Floats:
    """The rows of both, as `Source.fold` combines them."""
    return np.vstack([first, second])


def sums_by(labels: Ints, count: int, weights: Floats, rows: Floats | Sparse) -> Floats:
    """For each label from 0 to `count`, the weighted sum of its rows: (count, columns)."""
    from scipy.sparse import csc_array

    size = len(labels)
    return dense(csc_array((weights, labels, np.arange(size + 1)), (count, size)) @ rows)


def members(labels: Ints, count: int) -> tuple[Ints, Ints]:
    """The rows in the order of their labels, and where each label's start, and the last ends."""
    # NumPy sorts integers of up to 16 bits by radix, in linear time.
    order = np.argsort(labels.astype(np.min_scalar_type(count)), kind="stable")
    return order, np.append(0, np.bincount(labels, minlength=count).cumsum())
