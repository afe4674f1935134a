"""Columns that have two values, or three equally spaced ones, and the step between those values.

An indicator (0, 1) and a genotype (0, 1, 2) both have the step 1. The penalty uses it as a floor
for the scale of a column whose other values are rare. Values need not be exact: the step fades to 0
as the farthest of them strays from its level, so that no digit is the one that changes the rule.

Rows come a piece at a time. What has been seen of the columns is an outline (columns, 6): the least
and the greatest value in each third of a column's range. That loses nothing, however the rows are
cut or ordered. Levels are more than a third of the range apart, so two values of one third that
are near a level are near the same one, and no value between them strays farther.
"""

from __future__ import annotations

import numpy as np

from ridgeformula.core.arrays import Bools, Floats, Sparse

# Of the step: a value this far from every level leaves a column no step. It is wide enough to fade
# slowly, yet a continuous column is only within it if an outlier is nine times its range away.
_STRAY = 0.1
_GAP = (1 - 2 * _STRAY) / 2  # of the range: the least gap between values near different levels
_PROBES = 24  # rows that are enough to show that most continuous columns have no wide gap
_EVEN = np.linspace(0, 1, 6)


def first_seen(values: Floats, wanted: Bools) -> Floats:
    """The outline of the first of some rows (columns, rows). It is NaN for unwanted columns."""
    return np.where(wanted, values[:, 0], np.nan)[:, None].repeat(len(_EVEN), axis=1)


def update(seen: Floats, values: Floats) -> None:
    """Take in more rows (columns, rows). Two shortcuts spare most columns a closer look."""
    if not values.size:
        return
    low = np.minimum(seen[:, 0], values.min(axis=1))[:, None]
    high = np.maximum(seen[:, -1], values.max(axis=1))[:, None]
    # Values without a wide gap can only ever be near one level: just their range matters.
    probes = np.sort(np.hstack([low, high, seen, values[:, :_PROBES]]))
    gapped = np.diff(probes.T.copy(), axis=0).max(axis=0) > _GAP * (high - low)[:, 0]
    at = np.flatnonzero(gapped)
    before = seen[at]
    seen[:] = low + (high - low) * _EVEN
    seen[:, -1:] = high
    if not len(at):
        return
    # Values that are exactly at the ends or the middle add only those three.
    values, low, high = values[at], low[at], high[at]
    middle = (low + high) / 2
    at_middle = values == middle
    exact = (at_middle | (values == low) | (values == high)).all(axis=1)
    middle = np.where(at_middle.any(axis=1, keepdims=True), middle, low)
    added = np.hstack([low, low, middle, middle, high, high])
    if not exact.all():
        added[~exact] = _outline(values[~exact])
    seen[at] = _outline(np.hstack([before, added]))


def _outline(values: Floats) -> Floats:
    """Of rows (columns, rows). A third without values repeats its neighbours'."""
    values = np.sort(values)
    low, high = values[:, :1], values[:, -1:]
    last = np.full(len(values), values.shape[1] - 1)
    first, second = ((values <= low + (high - low) * cut).sum(axis=1) for cut in (1 / 3, 2 / 3))
    at = np.column_stack([0 * last, first - 1, first, second - 1, second, last])
    return np.take_along_axis(values, np.sort(at.clip(0, last[:, None])), axis=1)


def extremes(values: Sparse) -> Floats:
    """The least and greatest value in each third of a column's range: (columns, 6), in no order."""
    length, width = values.shape
    # Zeros are not stored. Add one to each column that has any.
    zero = np.bincount(values.indices, minlength=width) < length
    columns = np.append(values.indices, np.flatnonzero(zero))
    data = np.append(values.data, np.zeros(np.count_nonzero(zero)))
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    np.minimum.at(low, columns, data)
    np.maximum.at(high, columns, data)
    inner = (data != low[columns]) & (data != high[columns])
    columns, data = columns[inner], data[inner]
    third = (3 * (data - low[columns]) / (high - low)[columns]).astype(int).clip(0, 2)
    least, greatest = np.full((width, 3), np.inf), np.full((width, 3), -np.inf)
    np.minimum.at(least.ravel(), 3 * columns + third, data)
    np.maximum.at(greatest.ravel(), 3 * columns + third, data)
    least[:, 0], greatest[:, 2] = low, high
    found = np.hstack([least, greatest])
    return np.where(np.isinf(found), low[:, None], found)


def merged(first: Floats, second: Floats) -> Floats:
    """What has been seen in two sets of rows together."""
    return _outline(np.hstack([first, second]))


def steps(seen: Floats) -> Floats:
    """Each column's step, times ``(1 - (stray / _STRAY)^2)^2``; 0 if it is constant or unwanted.

    `stray` is the farthest that a value is from a level, in steps. The levels are the two ends of
    the range, or those and its middle, whichever gives more.
    """
    outlines = seen.T.copy()  # NumPy is slow along a short last axis
    span = outlines[-1] - outlines[0]
    span = np.where(span > 0, span, 0.0)
    shares = (outlines - outlines[0]) / np.where(span > 0, span, 1.0)
    found = np.zeros(len(seen))
    for n_steps in (1, 2):
        places = n_steps * shares
        stray = np.abs(places - places.round()).max(axis=0)
        found = np.fmax(found, span / n_steps * (1 - (stray / _STRAY) ** 2).clip(0) ** 2)
    return found
