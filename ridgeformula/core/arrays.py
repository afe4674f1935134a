"""Array types, and the few array operations that every module needs."""

from __future__ import annotations

import mmap
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ridgeformula.errors import RidgeError

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = Any  # a scipy.sparse.csr_array; SciPy is imported only where it is used

EPS = float(np.finfo(float).eps)
CACHE_CELLS = 2**17  # work on this many numbers at a time, so that they stay in the CPU's cache

# glibc returns freed memory to the system, and faults it in again for the next temporary, until
# it has once seen a larger block freed. This untouched one saves small fits up to a quarter.
np.empty(2**21)


def squares(values: Floats, axis: int = -1) -> Floats:
    """Sums of squares along the last axis, or the one before it, with no temporary array."""
    if values.strides[axis] == values.itemsize:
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
    """``vector @ matrix`` with six more digits, for up to 8,000 rows: the heads add exactly."""
    head = rounded(vector, np.abs(vector).max(), 20)
    heads = rounded(matrix, np.abs(matrix).max(axis=0), 20)
    return head @ heads + (head @ (matrix - heads) + (vector - head) @ matrix)


def chunks(length: int, width: int, least: int = 1) -> list[slice]:
    """Cut `length` items of `width` numbers each into slices that fit the cache."""
    step = max(CACHE_CELLS // max(width, 1), least)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def require_memory(cells: float, what: str, remedy: str) -> None:
    """Refuse a job for which the system would not grant the memory, before it starts."""
    size = int(8 * cells)
    if size < 2**27:
        return
    try:
        mmap.mmap(-1, size).close()  # reserves addresses and touches no page
    except (OSError, OverflowError):
        raise RidgeError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, more than there is. {remedy}"
        ) from None
