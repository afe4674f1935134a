"""The jackknife over a model's independent units: its groups, or else blocks of consecutive times.

It estimates the covariance of y's coordinates on the principal axes, for OLS and ridge alike, as
``(units - 1) / units * sum(shift shift')`` over the shifts that leaving out each unit causes.
"""

from __future__ import annotations

from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.batch import Batch, Source
from ridgeformula.core.leverage import group_shifts
from ridgeformula.core.roots import roots_of
from ridgeformula.core.rotation import Labelling, RotatedRows

# Blocks must be long for their errors to be independent, and many for the test to have power. So
# their number grows only as the cube root of the times, and beyond 30 a t quantile gains little.
_BLOCKS_PER_CUBE_ROOT, _LEAST_BLOCKS, _MOST_BLOCKS = 1.5, 5, 30
_LEAST_HORIZONS = 4  # in a block: forecasts less than a horizon apart share their errors


class Units(NamedTuple):
    """Sets of rows whose errors are independent of the other sets'."""

    name: str
    labelling: Labelling
    number: int

    @classmethod
    def of(cls, source: Source) -> Units | None:
        """None if the rows themselves are independent."""
        if source.n_groups:
            return cls("group", attrgetter("groups"), source.n_groups)
        if not (times := source.n_times):
            return None
        wanted = min(
            _BLOCKS_PER_CUBE_ROOT * times ** (1 / 3), times / source.horizon / _LEAST_HORIZONS
        )
        number = min(max(round(wanted), _LEAST_BLOCKS), _MOST_BLOCKS)
        return cls("block of time", partial(_block, number, times), number)


def _block(number: int, times: int, batch: Batch) -> Ints:
    assert batch.time is not None
    return batch.time.astype(np.int64) * number // times


def jackknife(rotated: RotatedRows, units: Units, k: float) -> Floats:
    """The covariance, and the cross-products of the directions that one unit alone determines:
    (2, axes, axes)."""
    count, spectrum = units.number, rotated.spectrum
    covariance, lost = sums = np.zeros((2, spectrum.rank, spectrum.rank))
    for rows, _ in rotated.groups(units.labelling, count):
        shifts, directions = group_shifts(rows, spectrum, k)
        covariance += shifts.T @ shifts * ((count - 1) / count)
        lost += directions @ directions.T
    return sums


def root(products: Floats) -> Floats:
    """R with ``R R' = products``, and no more columns than their rank."""
    found = roots_of(products[None], np.sqrt(products.diagonal().clip(0)))[0][0]
    return found[found.any(axis=1)].T
