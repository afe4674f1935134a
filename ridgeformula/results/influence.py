"""The influence of each row on the fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ridgeformula.core.leverage import influence
from ridgeformula.design.assembly import assemble
from ridgeformula.inference.goodness import linear_of
from ridgeformula.record import Record


@dataclass(frozen=True, repr=False)
class Influence:
    """Measures of influence at the fit's k. They are exact, though nothing is refitted.

    With a family they are of one Newton step from the fit, and the residuals are Pearson's.
    With bounds, the coefficients that are at one stay there.
    """

    _table: pd.DataFrame

    @classmethod
    def of(cls, record: Record) -> Influence:
        table, fit, scale = record.training.sample.table, record.fit, record.scale
        problem = record.training.free
        complement, left_out, scale_without = influence(problem.rotated, fit.k)
        if fit.df_dispersion == np.inf:  # it is known
            scale_without = np.full(len(left_out), scale)
        elif fit.copies:  # the rows' own variances take the copies for information
            rss = float(problem.spectrum.rss(fit.k))
            scale_without *= fit.dispersion * (fit.nobs - fit.edf) / (rss or 1.0)
        leverage, edf = 1 - complement, fit.edf
        with np.errstate(divide="ignore", invalid="ignore"):
            in_units = left_out if table.weights is None else left_out / np.sqrt(table.weights)
            if (family := record.design.family) is not None:
                y, eta, _ = linear_of(family, fit).of(assemble(record.design, table))
                step = family.working(y, eta)[0] * leverage / complement
                in_units = np.where(np.isnan(left_out), np.nan, y - family.mean(eta - step))
            adjusted = left_out * np.sqrt(complement)
            student = adjusted / np.sqrt(scale_without)
            columns = {
                "hat_diag": leverage,
                "standard_resid": adjusted / np.sqrt(scale),
                "student_resid": student,
                "loo_resid": in_units,
                "cooks_d": left_out**2 * leverage / (edf * scale),
                "dffits": student * np.sqrt(leverage / complement),
            }
        return cls(pd.DataFrame(columns, table.index, copy=False))

    def summary_frame(self) -> pd.DataFrame:
        """One row for each observation.

        The columns are the leverage `hat_diag`; the residual, studentised with (`standard_resid`)
        and without (`student_resid`) the row itself; the leave-one-out residual `loo_resid`, in
        the units of y; Cook's distance `cooks_d`; and `dffits`.
        """
        return self._table.copy()

    def __repr__(self) -> str:
        return f"<Influence of {len(self._table):,} rows; see summary_frame()>"
