"""The influence of each row on the fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ridgeformula.core.influence import deletion_measures
from ridgeformula.results.estimates import Estimates


@dataclass(frozen=True, repr=False)
class Influence:
    """Measures of influence at the fit's k. They are exact, though nothing is refitted."""

    _table: pd.DataFrame

    @classmethod
    def of(cls, results: Estimates) -> Influence:
        table, problem = results._training.sample.table, results._training.problem
        pieces = [
            deletion_measures(rows, problem.spectrum, results.k) for rows in problem.real_rows()
        ]
        leverage, left_out, scale_without = np.concatenate(pieces, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            adjusted = left_out * np.sqrt(1 - leverage)
            student = adjusted / np.sqrt(scale_without)
            columns = {
                "hat_diag": leverage,
                "standard_resid": adjusted / np.sqrt(results.scale),
                "student_resid": student,
                "loo_resid": left_out
                if table.weights is None
                else left_out / np.sqrt(table.weights),
                "cooks_d": left_out**2 * leverage / (results.edf * results.scale),
                "dffits": student * np.sqrt(leverage / (1 - leverage)),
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
