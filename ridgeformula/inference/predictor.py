"""Coefficients applied to a table in memory, or lazily to a Dask DataFrame."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Sparse
from ridgeformula.core.batch import Batch
from ridgeformula.core.estimate import Estimate
from ridgeformula.data.frames import column_names, is_dask, positions
from ridgeformula.data.partitions import selectable
from ridgeformula.data.table import Table
from ridgeformula.design.assembly import assemble, offset, read_new
from ridgeformula.design.spec import DesignSpec
from ridgeformula.sources.from_arrays import new_frame


@dataclass(frozen=True)
class Predictor:
    """All that a prediction needs. It is small enough to send to each Dask worker."""

    design: DesignSpec
    coefficients: Floats  # (columns,), or (columns, responses)
    origin: Floats
    baseline: Floats | float
    unseen: Mapping[int, int] | None = None  # as `assemble` takes it
    back_transforms: Sequence[
        Callable[[Floats], Floats] | None
    ] = ()  # for each response, from its scale

    @classmethod
    def of(
        cls, design: DesignSpec, fit: Estimate, unseen: Mapping[int, int] | None = None
    ) -> Predictor:
        return cls(design, fit.coefficients, fit.penalty.origin, fit.baseline, unseen)

    @property
    def names(self) -> list[str]:
        """Of the columns, if it predicts several."""
        return self.design.response_names

    def each_row(self, table: Table, function: Callable[[Floats | Sparse], Floats]) -> Floats:
        """A function of the rows ``[1, predictors] - origin``, a piece at a time."""
        batch = assemble(self.design, table, False, self.unseen).unweighted()
        pieces = [function(piece.values) for piece in batch.pieces(self.origin)]
        return np.concatenate(pieces or [function(np.zeros((0, batch.width)))])

    def means(self, table: Table) -> Floats:
        means = self.each_row(table, lambda rows: rows @ self.coefficients) + self.baseline
        if self.design.offsets and len(table):
            means = (means.T + offset(self.design, table)).T
        for column, back in zip(np.atleast_2d(means.T), self.back_transforms, strict=False):
            if back:
                column[:] = back(column)
        return means

    def residuals(self, table: Table) -> Floats:
        return self.errors(assemble(self.design, table).unweighted())

    def errors(self, batch: Batch) -> Floats:
        """y less its prediction, times ``sqrt(w)``."""
        origin, signs = np.append(self.origin, self.baseline), np.append(-self.coefficients, 1.0)
        return batch.combined(origin, signs)

    def __call__(self, new: Any) -> Any:
        """A Series with the index of `new`, or a frame for several responses; lazy for Dask."""
        several = self.coefficients.ndim > 1
        if is_dask(new):
            needed = new.columns[positions(column_names(new), self.design.columns)]
            meta = dict.fromkeys(self.names, float) if several else (None, float)
            return selectable(new)[list(needed)].map_partitions(self, meta=meta)
        frame = new_frame(new, self.design)
        table = read_new(self.design, frame)
        means = spread_out(self.means(table), table)
        if several:
            return pd.DataFrame(means, frame.index, self.names, copy=False)
        return pd.Series(means, frame.index, copy=False)


def spread_out(values: Floats, table: Table) -> Floats:
    """One value for each of the user's rows: NaN for those that the table left out."""
    if table.kept is None:
        return values
    full = np.full((len(table.kept), *values.shape[1:]), np.nan)
    full[table.kept] = values
    return full
