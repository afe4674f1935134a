"""Coefficients applied to a table in memory, or lazily to a Dask DataFrame."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats
from ridgeformula.core.inference import Fit
from ridgeformula.core.rows import Batch
from ridgeformula.data.frames import column_names, is_dask, positions
from ridgeformula.data.table import Table
from ridgeformula.design.assembly import assemble, offset, read_new
from ridgeformula.design.from_arrays import new_frame
from ridgeformula.design.spec import Design


@dataclass(frozen=True)
class Predictor:
    """All that a prediction needs. It is small enough to send to each Dask worker."""

    design: Design
    coefficients: Floats
    origin: Floats
    baseline: float

    @classmethod
    def of(cls, design: Design, fit: Fit) -> Predictor:
        return cls(design, fit.coefficients, fit.scaling.origin[:-1], fit.scaling.baseline)

    def each_row(self, table: Table, function: Callable[[Floats], Floats]) -> Floats:
        """A function of the rows ``[1, predictors] - origin``, a piece at a time."""
        pieces = assemble(self.design, table, response=False).pieces(self.origin, weighted=False)
        return np.concatenate([np.zeros(0), *map(function, pieces)])

    def means(self, table: Table) -> Floats:
        means = self.each_row(table, lambda rows: rows @ self.coefficients) + self.baseline
        return means + offset(self.design, table) if self.design.offsets else means

    def residuals(self, table: Table) -> Floats:
        return self.errors(assemble(self.design, table), weighted=False)

    def errors(self, batch: Batch, weighted: bool) -> Floats:
        """y less its prediction, times ``sqrt(w)`` if weighted."""
        origin, signs = np.append(self.origin, self.baseline), np.append(-self.coefficients, 1.0)
        return np.concatenate(
            [np.zeros(0), *(rows @ signs for rows in batch.pieces(origin, weighted))]
        )

    def __call__(self, new: Any) -> Any:
        if is_dask(new):
            needed = new.columns[positions(column_names(new), self.design.columns)]
            return new[list(needed)].map_partitions(self, meta=(None, float))
        frame = new_frame(new, self.design)
        table = read_new(self.design, frame)
        return pd.Series(spread_out(self.means(table), table), frame.index, copy=False)


def spread_out(values: Floats, table: Table) -> Floats:
    """One value for each of the user's rows: NaN for those that the table left out."""
    if table.kept is None:
        return values
    full = np.full(len(table.kept), np.nan)
    full[table.kept] = values
    return full
