"""Predictions with their intervals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats
from ridgeformula.results.estimates import interval


@dataclass(frozen=True, repr=False)
class Prediction:
    """Predictions with their standard errors, under statsmodels' names.

    Attributes
    ----------
    predicted_mean : ndarray
    se_mean : ndarray
        The posterior standard error of the mean.
    se_obs : ndarray
        The same for a new observation.
    """

    predicted_mean: Floats
    se_mean: Floats
    se_obs: Floats
    df: float
    row_labels: pd.Index

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Floats:
        """Intervals for the mean, or with ``obs=True`` for a new observation."""
        return interval(self.predicted_mean, self.se_obs if obs else self.se_mean, self.df, alpha)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The mean, its standard error and both intervals."""
        values = (
            self.predicted_mean,
            self.se_mean,
            self.conf_int(False, alpha),
            self.conf_int(True, alpha),
        )
        names = [
            "mean",
            "mean_se",
            "mean_ci_lower",
            "mean_ci_upper",
            "obs_ci_lower",
            "obs_ci_upper",
        ]
        return pd.DataFrame(np.column_stack(values), self.row_labels, names, copy=False)

    def __repr__(self) -> str:
        return f"<Prediction of {len(self.row_labels):,} rows; see summary_frame()>"
