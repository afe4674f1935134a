"""What each term adds to the linear predictor of some rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Sparse, dense
from ridgeformula.data.table import Table
from ridgeformula.design.assembly import offset
from ridgeformula.inference.predictor import Predictor
from ridgeformula.penalties.smooths import members
from ridgeformula.record import Record
from ridgeformula.results.unseen import averaged, predictor_of


@dataclass(frozen=True)
class Contributions(Predictor):
    """A predictor with a column for each term. `coefficients` is sparse: (columns, terms)."""

    whole: Predictor = field(kw_only=True)  # which knows the rows of unseen levels
    terms: list[str] = field(kw_only=True)

    @property
    def names(self) -> list[str]:
        return [*self.terms, *["offset"] * bool(self.design.offsets)]

    def means(self, table: Table) -> Floats:
        terms = self.whole.each_row(table, self._of_rows) + self.baseline
        if not self.design.offsets:
            return terms
        return np.column_stack([terms, offset(self.design, table) if len(table) else terms[:, 0]])

    def _of_rows(self, rows: Floats | Sparse) -> Floats:
        return dense(rows @ self.coefficients)


def contributions(record: Record, new: Any, unknown: str | None) -> Any:
    from scipy.sparse import csr_array

    design, fit = record.design, record.fit
    whole = predictor_of(record, fit, averaged(record, unknown))
    # The columns that smooth= put in order are one term, in the place of the first of them.
    joined = {
        t: name for name, terms in members(design, fit.penalty.smooths).items() for t in terms
    }
    term, places = np.zeros(design.width, int), dict[str, int]()
    for name, columns in design.term_columns.items():
        term[columns] = places.setdefault(joined.get(name, name), len(places))
    # The ones belong to the intercept, or to the fully coded factor that stands in for it.
    coefficients = fit.coefficients.copy()
    coefficients[0] += fit.baseline - whole.origin[1:] @ coefficients[1:]
    coefficients[0] *= design.anchor is not None
    shape = design.width, len(places)
    by_term = csr_array((coefficients, (np.arange(design.width), term)), shape)
    each = Contributions(
        design, by_term, whole.origin, whole.origin @ by_term, whole=whole, terms=list(places)
    )
    if new is not None:
        return each(new)
    table = record.training.sample.table
    return pd.DataFrame(each.means(table), table.index, each.names, copy=False)
