"""A penalty on the differences between neighbouring coefficients, as a plain ridge penalty.

With D the matrix that takes differences, write the coefficients as ``b = N a + D^+ e``. The columns
of N span what has no differences: a level for the first, a level and a line for the second. Then
``D b = e``, and the penalty ``||D b||^2`` is ``||e||^2``.
"""

from __future__ import annotations

import numpy as np

from ridgeformula.core.arrays import Floats


def from_differences(count: int, order: int) -> Floats:
    """D^+ (count, count - order): the shortest coefficients that have the given differences."""
    sums = np.eye(count, count - order, -order)
    for _ in range(order):
        sums = sums.cumsum(axis=0)
    null = np.linalg.qr(np.vander(np.linspace(-1, 1, count), order))[0]
    return sums - null @ (null.T @ sums)
