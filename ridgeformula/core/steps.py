"""Columns that have two values, or three equally spaced ones, and the step between those values.

An indicator (0, 1) and a genotype (0, 1, 2) both have the step 1. The penalty uses it as a floor
for the scale of a column whose other values are rare.

Rows come a piece at a time. What has been seen of the columns is an array (3, columns) of their
lowest, middle and highest value. With fewer than three values the middle is the lowest, and with
more than three all are NaN.
"""

from __future__ import annotations

import numpy as np

from ridgeformula.core.arrays import Floats, Sparse

_UNEVENNESS = 1e-5  # of the span: what float32 or six printed digits do to evenly spaced values


def first_seen(values: Floats) -> Floats:
    """From the first of some rows (columns, rows). Those few rule out continuous columns."""
    if values.shape[1] < 4:
        return np.tile(values[:, 0], (3, 1))
    a, b, c, d = values[:, :4].T.copy()
    many = (a != b) & (a != c) & (a != d) & (b != c) & (b != d) & (c != d)
    return np.tile(np.where(many, np.nan, a), (3, 1))


def update(seen: Floats, values: Floats) -> None:
    """Take in more rows (columns, rows)."""
    at = np.flatnonzero(~np.isnan(seen[0]))  # the columns that may still have few values
    if not len(at):
        return
    values = values if len(at) == len(values) else values[at]
    low, middle, high = seen[:, at, None]
    new = ~((values == low) | (values == high) | (values == middle)).all(axis=1)
    if new.any():
        at = at[new]
        values = np.hstack([seen[:, at].T, values[new]])
        low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
        middle = np.where(values < high, values, low).max(axis=1, keepdims=True)  # second highest
        few = ((values == low) | (values == high) | (values == middle)).all(axis=1)
        seen[:, at] = np.where(few, np.hstack([low, middle, high]).T, np.nan)


def extremes(values: Sparse) -> Floats:
    """The two lowest and two highest values (columns, 4): all that there are, up to four."""
    length, width = values.shape
    # Zeros are not stored. Add one to each column that has any.
    zero = np.bincount(values.indices, minlength=width) < length
    columns = np.append(values.indices, np.flatnonzero(zero))
    data = np.append(values.data, np.zeros(np.count_nonzero(zero)))
    found = []
    for extreme, start in ((np.minimum, np.inf), (np.maximum, -np.inf)):
        first, second = np.full(width, start), np.full(width, start)
        extreme.at(first, columns, data)
        extreme.at(second, columns, np.where(data == first[columns], start, data))
        found += [first, np.where(second == start, first, second)]
    return np.column_stack(found)


def merged(first: Floats, second: Floats) -> Floats:
    """What has been seen in two sets of rows together."""
    seen = np.where(np.isnan(second), np.nan, first)
    update(seen, second.T)
    return seen


def steps(seen: Floats) -> Floats:
    """Each column's step, or 0 if it is constant or has other values."""
    low, middle, high = seen
    span = high - low
    even = np.abs(2 * middle - low - high) <= _UNEVENNESS * span
    return np.where(middle == low, span, np.where(even, span / 2, 0.0))
