"""The guess that a table's last row is the total of those above it, as a spreadsheet's may be.

If the last value of a column is the total of the others, the column sums to twice that value.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, chunks
from ridgeformula.data.guesses import IF_RIGHT
from ridgeformula.errors import RidgeError, brief, listing

_TAIL = 21  # rows: a value is the largest of so many by chance in only one column of 21
_ROUNDING = 1e-3  # by how much, relatively, the total of rounded figures may be off


@dataclass(frozen=True)
class ColumnTotals:
    """The sums of some numeric columns, and their last rows. Those of partitions add up."""

    names: list[str]
    label: Any  # of the last row
    tail: Floats  # (columns, up to _TAIL rows)
    sums: Floats  # (2, columns): of the values, and of how many are not 0
    count: int  # of the rows

    @classmethod
    def of(cls, numbers: Floats, names: Collection[str], label: Any, whole: bool) -> Self | None:
        """`whole` says that the last row here is the table's, so only its suspects need sums."""
        columns = _suspects(numbers[:, -_TAIL:]) if whole else np.arange(len(numbers))
        if len(columns) < 2:
            return None
        sums = np.zeros((2, len(columns)))
        with np.errstate(invalid="ignore", over="ignore"):
            for rows in chunks(numbers.shape[1], len(columns)):
                values = numbers[columns, rows]
                sums += values.sum(axis=1, where=~np.isnan(values)), (values != 0).sum(axis=1)
        listed, tail = list(names), numbers[columns, -_TAIL:]
        return cls([listed[at] for at in columns], label, tail, sums, numbers.shape[1])

    def __add__(self, later: ColumnTotals) -> ColumnTotals:
        if self.names != later.names:
            return later
        tail = np.hstack([self.tail, later.tail])[:, -_TAIL:]
        with np.errstate(invalid="ignore", over="ignore"):
            sums = self.sums + later.sums
        return replace(later, tail=tail, sums=sums, count=self.count + later.count)

    def check(self) -> None:
        """Refuse a last row that is a total in most of the suspect columns, and at least two."""
        suspects = _suspects(self.tail)
        if self.count < 6 or len(suspects) < 2:  # so few values add up by chance
            return
        last, above = self.tail[suspects, -1], self.tail[suspects, :-1]
        with np.errstate(invalid="ignore", over="ignore"):
            summed = np.abs(self.sums[0, suspects] - 2 * last) < _ROUNDING * np.abs(last)
            if not summed.any():
                return
            # In a series that doubles, every row is nearly the sum of those before it. It shows
            # in rows above that are a half, a quarter and an eighth of the last, to 2%.
            steps = [np.abs(above * 2**power / last[:, None] - 1) < 0.02 for power in (1, 2, 3)]
        summed &= ~np.all([step.any(axis=1) for step in steps], axis=0)
        summed &= self.sums[1, suspects] > 3  # a rare indicator is its own sum by chance
        if summed.sum() > max(1, len(suspects) // 2):
            names = listing(self.names[at] for at in suspects[summed])
            raise RidgeError(
                f"Row {brief(self.label)} is the total of the rows above it in {names}. "
                f"If it is a row of totals, drop it or read the file with skipfooter=1. {IF_RIGHT}"
            )


def _suspects(tail: Floats) -> Ints:
    """The first ten columns whose last value is larger than those just above it."""
    sizes = np.abs(tail.T, order="C")  # NumPy is slow to reduce many short lines
    return np.flatnonzero(sizes[-1] > np.fmax.reduce(sizes[:-1], initial=0.0))[:10]
