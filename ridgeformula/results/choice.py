"""How k was chosen, and the k_i, as pandas objects."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats
from ridgeformula.record import Record
from ridgeformula.resampling.curves import Curve


@dataclass(frozen=True)
class Choice:
    """How k was chosen.

    Attributes
    ----------
    method, settings : str
    k : float
    curve : Series or None
        The method's criterion, indexed by k.
    curve_se : Series or None
        Its standard error, for the methods that resample.
    mse : float or None
        The method's own estimate of the mean squared error of prediction.
    """

    method: str
    settings: str
    k: float
    curve: pd.Series | None = field(repr=False)
    curve_se: pd.Series | None = field(repr=False)
    mse: float | None


def over_k(curve: Curve, values: Floats | None) -> pd.Series | None:
    index = pd.Index(curve.ks, name="k")
    return None if values is None else pd.Series(values, index, name=curve.name, copy=True)


def choice(record: Record) -> Choice:
    chosen, curve = record.selection, record.criterion
    curves = (over_k(curve, curve.scores), over_k(curve, curve.errors)) if curve else (None, None)
    return Choice(chosen.method, chosen.settings, record.fit.k, *curves, chosen.mse)


def k_distribution(record: Record) -> pd.Series:
    ks = record.assessed.ks
    return KDistribution(ks.flatten(), _draw_index(*ks.shape).copy(), name="k", copy=False)


@lru_cache(maxsize=4)
def _draw_index(n_splits: int, n_reps: int) -> pd.MultiIndex:
    return pd.MultiIndex.from_product(
        [range(n_splits), range(n_reps)], names=["split", "replication"]
    )


class KDistribution(pd.Series):  # type: ignore[misc]
    """A Series whose description copes with infinite values."""

    def describe(self, percentiles: Any = None, include: Any = None, exclude: Any = None) -> Any:
        values = pd.Series(self)
        largest = np.finfo(float).max
        with np.errstate(all="ignore"):
            # pandas interpolates between two infinite values to NaN.
            summary = values.clip(upper=largest).describe(percentiles, include, exclude)
        if np.isinf(values).any():
            summary[["mean", "std"]] = np.inf
        return summary.mask(summary > 1e290, np.inf)
