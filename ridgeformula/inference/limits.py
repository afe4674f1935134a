"""For each numeric column of the table, the limits beyond which a new value is outside.

A distance over all columns hardly sees one wild value among hundreds, or among skewed ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ridgeformula.core.arrays import Bools, Floats, Sparse, dense
from ridgeformula.data.table import Table
from ridgeformula.design.assembly import assemble
from ridgeformula.design.spec import DesignSpec, PlainColumns, plain_columns
from ridgeformula.inference import extent
from ridgeformula.sources.sample import Sample

# A limit is this many times as far from the mean as the last training value on its side. Skewed
# columns often give twice that value by chance, and three times it should be marked.
REACH = 2.5
_FALSE_ALARMS = 0.01  # of rows, were all columns normal. It widens the limits of a few wide rows.
_STEPS = 128  # limits are rounded to about this part of their distance, to give no value away


class Limits(NamedTuple):
    names: list[str]
    low: Floats
    high: Floats

    def exceeded(self, design: DesignSpec, table: Table) -> Bools:
        found: list[Any] = [np.zeros(0, bool)]
        for rows in _pieces(design, self.names, table):
            if isinstance(rows, np.ndarray):
                found.append(((rows < self.low) | (rows > self.high)).any(axis=1))
                continue
            # Count as if every value were 0, then correct for those that are stored.
            cells, at_zero = rows.tocoo(), 1.0 * ((self.low > 0) | (self.high < 0))
            beyond = (cells.data < self.low[cells.col]) | (cells.data > self.high[cells.col])
            changes = np.bincount(cells.row, beyond - at_zero[cells.col], rows.shape[0])
            found.append(at_zero.sum() + changes > 0)
        return np.concatenate(found)


@dataclass(frozen=True)
class Columns:
    """Figures of the training columns, which all responses share. Each takes a pass."""

    sample: Sample

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return extent.ranges(self.sample, extent.shaped_columns(self.sample.design))

    @cached_property
    def limits(self) -> Limits | None:
        from scipy.special import stdtrit

        design, tables = self.sample.design, self.sample.tables
        used = plain_columns(design.pieces) + extent.shaped_columns(replace(design, offsets=[]))
        names = [name for name in dict.fromkeys(used) if name in tables.preview.where]
        if not names:
            return None
        with np.errstate(all="ignore"):
            low, high, n, total, squares = tables.fold(partial(_of_table, design, names), _merged)
            mean = total / n
            sd = np.sqrt(np.maximum(squares - total * mean, 0) / (n - 1))
            chance = -stdtrit(n - 1, _FALSE_ALARMS / 2 / len(names)) * sd * np.sqrt(1 + 1 / n)
            below, above = np.fmax(REACH * np.array([mean - low, high - mean]), chance)
            step = 2 ** np.floor(np.log2((below + above) / _STEPS))
            ends = np.floor((mean - below) / step) * step, np.ceil((mean + above) / step) * step
        # A constant column is judged on the design, with allowance for rounding.
        varies = (low < high) & np.isfinite(ends).all(axis=0)
        return Limits(names, np.where(varies, ends[0], -np.inf), np.where(varies, ends[1], np.inf))


def _pieces(design: DesignSpec, names: list[str], table: Table) -> Iterator[Floats | Sparse]:
    """These columns as they are in the table, some rows at a time."""
    if len(table):
        plain = replace(
            design, variables=[], pieces=[PlainColumns(names)], names=names, anchor=None
        )
        for piece in assemble(plain, table, False).unweighted().pieces(np.zeros(plain.width)):
            yield piece.values[:, 1:]


def _of_table(design: DesignSpec, names: list[str], table: Table) -> Floats:
    nothing = np.repeat([[np.nan], [np.nan], [0], [0], [0]], len(names), axis=1)
    return reduce(_merged, map(_of_rows, _pieces(design, names, table)), nothing)


def _of_rows(rows: Floats | Sparse) -> Floats:
    """Each column's least and greatest value, count, sum and sum of squares."""
    if isinstance(rows, np.ndarray):  # a term such as fillna(x, 0) lets missing values in
        ends, count = (np.fmin.reduce(rows), np.fmax.reduce(rows)), (~np.isnan(rows)).sum(axis=0)
        return np.array([*ends, count, np.nansum(rows, axis=0), np.nansum(rows**2, axis=0)])
    low, high = (dense(end).ravel() for end in (rows.min(axis=0), rows.max(axis=0)))
    return np.array([low, high, 0 * low + rows.shape[0], rows.sum(axis=0), (rows**2).sum(axis=0)])


def _merged(a: Floats, b: Floats) -> Floats:
    return np.vstack([np.fmin(a[0], b[0]), np.fmax(a[1], b[1]), a[2:] + b[2:]])
