"""The mean over the training rows of a curved function of the predictions, with some columns set.

With g the inverse link or a back-transform, and eta the linear predictor of the row x,

    mean = sum(w g(eta)) / sum(w),    its gradient = sum(w g'(eta) x) / sum(w).

Unlike the means of `averages.py`, these need every row at every setting. Only the terms that use a
set column are evaluated anew, and the others keep their part of eta.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.batch import Batch
from ridgeformula.data.table import Table
from ridgeformula.design.assembly import assemble
from ridgeformula.design.spec import DesignSpec, PlainColumns, Subterm
from ridgeformula.design.survey import Tables
from ridgeformula.inference.averages import inputs_of, offsets_as_terms, when_set
from ridgeformula.inference.predictor import Predictor

_CELLS = 2**22  # rows times settings, whose slopes are held at once


class Curved(Protocol):
    def __call__(self, means: Floats) -> Floats: ...

    def slope(self, means: Floats) -> Floats: ...

    def of_ends(self, ends: Floats) -> Floats: ...


@dataclass(frozen=True)
class Marginal:
    rest: Predictor  # of the terms that stay as they are
    changing: DesignSpec  # the other terms, and then the offsets
    columns: Ints  # of those terms, among [1, predictors]
    coefficients: Floats  # of `changing`
    settings: pd.DataFrame
    curve: Curved

    @classmethod
    def of(
        cls, predictor: Predictor, design: DesignSpec, settings: pd.DataFrame, curve: Curved
    ) -> Marginal:
        """`design` is the predictor's, but reads the columns of `settings`."""
        design, offsets = offsets_as_terms(design)
        pieces: list[PlainColumns | Subterm] = []
        columns: list[int] = []
        for piece, _, first in design.positions:
            if isinstance(piece, PlainColumns):
                if names := [name for name in settings if name in piece.columns]:
                    pieces.append(PlainColumns(names))
                    columns += [first + piece.columns.index(name) for name in names]
            elif piece.width and inputs_of(design, piece.variables) & set(settings):
                pieces.append(piece)
                columns += range(first, first + piece.width)
        at, kept = np.array(columns, int), predictor.coefficients.copy()
        level = -predictor.origin[at] @ kept[at]
        coefficients = np.concatenate([[level], kept[at], np.ones(len(offsets))])
        kept[at] = 0.0
        rest = replace(predictor, design=replace(predictor.design, offsets=[]), coefficients=kept)
        return cls(rest, _only(design, [*pieces, *offsets]), at, coefficients, settings, curve)

    def means(self, tables: Tables) -> tuple[Floats, Floats]:
        """For each setting, the mean and its gradient over ``[1, predictors] - origin``."""
        sums = tables.fold(self._sums, operator.add)
        return sums[:, 1] / sums[:, 0], sums[:, 2:] / sums[:, :1]

    def shifted(self, tables: Tables, shifts: Floats) -> Floats:
        """The means (settings, 2) if every row's eta moves by that setting's two shifts."""
        sums = tables.fold(partial(self._shifted_sums, shifts), operator.add)
        return sums[:, 1:] / sums[:, :1]

    def _each(self, table: Table) -> Iterator[tuple[Floats, Batch]]:
        """For each setting, the rows' eta and their changing columns."""
        rest, zeros = self.rest.means(table), np.zeros(self.changing.width)
        for changed in when_set(self.changing, self.settings, table):
            batch = assemble(self.changing, changed, False).unweighted()
            yield rest + batch.combined(zeros, self.coefficients), batch

    def _sums(self, table: Table) -> Floats:
        origin, count = self.rest.origin, len(self.settings)
        sums = np.zeros((count, 2 + len(origin)))
        if not len(table):
            return sums
        weights, each = _weights(table), self._each(table)
        whole = assemble(self.rest.design, table, False).unweighted()
        size, gradients = max(_CELLS // len(table), 1), sums[:, 2:]
        for start in range(0, count, size):
            part = slice(start, min(start + size, count))
            slopes, own = [], []
            for at, (eta, batch) in zip(range(part.start, part.stop), each, strict=False):
                sums[at, :2] = weights.sum(), weights @ self.curve(eta)
                slopes.append(weights * self.curve.slope(eta))
                total = _weighted_sums(batch, np.zeros(batch.width), slopes[-1][None])[0]
                own.append(total[1 : 1 + len(self.columns)] - total[0] * origin[self.columns])
            gradients[part] = _weighted_sums(whole, origin, np.array(slopes))
            gradients[part, self.columns] = own
        return sums

    def _shifted_sums(self, shifts: Floats, table: Table) -> Floats:
        sums, weights = np.zeros((len(shifts), 3)), _weights(table)
        for at, (eta, _) in enumerate(self._each(table) if len(table) else ()):
            sums[at] = weights.sum(), *weights @ self.curve.of_ends(eta[:, None] + shifts[at])
        return sums


def _weights(table: Table) -> Floats:
    return np.ones(len(table)) if table.weights is None else table.weights


def _weighted_sums(batch: Batch, origin: Floats, weights: Floats) -> Floats:
    """Of the batch's rows, for each row of `weights`."""
    parts = (weights[:, piece.rows] @ piece.values for piece in batch.pieces(origin))
    return sum(parts, np.zeros((len(weights), batch.width)))


def _only(design: DesignSpec, pieces: list[PlainColumns | Subterm]) -> DesignSpec:
    """A design of these terms, which needs no other columns."""
    used = sorted({at for p in pieces if isinstance(p, Subterm) for at in p.variables})
    inputs = inputs_of(design, used)
    return replace(
        design,
        variables=[design.variables[at] for at in used],
        pieces=[
            replace(p, variables=list(map(used.index, p.variables)))
            if isinstance(p, Subterm)
            else p
            for p in pieces
        ],
        names=[""] * sum(piece.width for piece in pieces),
        anchor=None,
        kinds={name: kind for name, kind in design.kinds.items() if name in inputs},
    )
