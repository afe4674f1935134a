"""The influence of each row on the fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ridgeformula.core.leverage import influence
from ridgeformula.record import Record


@dataclass(frozen=True, repr=False)
class Influence:
    """Measures of influence at the fit's k. They are exact, though nothing is refitted."""

    _table: pd.DataFrame

    @classmethod
    def of(cls, record: Record) -> Influence:
        table, fit, scale = record.training.sample.table, record.fit, record.scale
        complement, left_out, scale_without = influence(record.training.problem.rotated, fit.k)
        if fit.copies:  # the rows' own variances take the copies for information
            scale_without *= fit.dispersion * (fit.nobs - fit.edf) / (fit.deviance or 1.0)
        leverage, edf = 1 - complement, fit.edf
        with np.errstate(divide="ignore", invalid="ignore"):
            adjusted = left_out * np.sqrt(complement)
            student = adjusted / np.sqrt(scale_without)
            columns = {
                "hat_diag": leverage,
                "standard_resid": adjusted / np.sqrt(scale),
                "student_resid": student,
                "loo_resid": left_out
                if table.weights is None
                else left_out / np.sqrt(table.weights),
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
