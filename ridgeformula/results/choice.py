"""The members of the results that describe the choice of k."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.conversion import units_per_k
from ridgeformula.core.arrays import Floats
from ridgeformula.errors import RidgeError
from ridgeformula.results.estimates import Estimates
from ridgeformula.selection.base import Bootstrap, Curve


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


def _over_k(curve: Curve, values: Floats | None) -> pd.Series | None:
    index = pd.Index(curve.ks, name="k")
    return None if values is None else pd.Series(values, index, name=curve.name, copy=True)


class ChoiceOfK(Estimates):
    """The second layer of `RidgeResults`."""

    def k_as(self, package: str) -> float:
        """The penalty that gives this fit in "glmnet", "sklearn", "statsmodels" or "mass".

        Examples
        --------
        >>> round(model.fit(k=5).k_as("glmnet"), 3)
        5.14
        """
        if self._record.individual is not None:
            raise RidgeError("No single penalty gives this fit. Fit with individual=False.")
        return self.k * units_per_k(package, self._record.setting)

    @cached_property
    def penalties(self) -> pd.Series:
        """Each coefficient's penalty, on the scale of k: 0 if it has none.

        Examples
        --------
        >>> penalties = model.fit(individual=True).penalties
        >>> bool(penalties["nonw"] < penalties["humid"])
        True
        """
        individual = self._record.individual
        columns = np.where(self._record.setting.layout.unpenalized, 0.0, self.k)
        columns[self._fit.scaling.penalized] *= 1.0 if individual is None else individual.ratios
        values = np.zeros(len(self._names))
        values[self._design.others] = columns[1:]
        return self._labelled(values)

    @cached_property
    def selection(self) -> Choice:
        """The method that chose k, with its curve over k.

        Examples
        --------
        >>> choice = model.fit("gcv").selection
        >>> choice.method, round(float(choice.curve.idxmin()), 2)
        ('GCV', 7.1)
        """
        chosen, curve = self._record.selection, self._record.selection.curve
        curves = (
            (_over_k(curve, curve.scores), _over_k(curve, curve.errors)) if curve else (None, None)
        )
        return Choice(chosen.method, chosen.settings, self.k, *curves, chosen.mse)

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        if self._record.selection.bootstrap is not None:
            return self._record.selection.bootstrap
        if self._maybe_training is None:
            raise RidgeError("The model had too few rows for a bootstrap, so none was saved.")
        return self._maybe_training.assess()

    @property
    def _bootstrap_if_any(self) -> Bootstrap | None:
        try:
            return self._bootstrap
        except RidgeError:
            return None

    @property
    def msep(self) -> float:
        """The bootstrap's mean squared error of prediction at `k`, over var(y).

        It describes fits on the bootstrap's training rows, by default two thirds of all.
        If k came from another method, the default bootstrap runs on first use.

        Examples
        --------
        >>> round(results.msep, 1)
        0.5
        """
        return self._bootstrap.msep

    @property
    def rmsep(self) -> float:
        """The root of `msep`, in the units of y. With weights, for a row of average weight."""
        variance = self._record.setting.moments.variance[-1] * self.nobs / (self.nobs - 1)
        return float(self.msep * variance) ** 0.5

    @property
    def rsquared_pred(self) -> float:
        """The predictive R-squared, ``1 - msep``."""
        return 1 - self.msep

    @property
    def msep_curve(self) -> pd.Series:
        """`msep` at other values of k."""
        return _over_k(self._bootstrap.curve, self._bootstrap.curve.scores)

    @cached_property
    def k_distribution(self) -> pd.Series:
        """The best k of each bootstrap response, k_i. Some may be 0 or inf.

        Examples
        --------
        >>> results.k_distribution.index.names, len(results.k_distribution)
        (FrozenList(['split', 'replication']), 200)
        """
        ks = self._bootstrap.ks
        return KDistribution(ks.flatten(), _draw_index(*ks.shape).copy(), name="k", copy=False)


@cache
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
