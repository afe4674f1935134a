"""The members of the results that describe the ridge fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, require_memory, unit_rows
from ridgeformula.core.inference import Fit
from ridgeformula.core.problem import Problem
from ridgeformula.design.sample import Sample
from ridgeformula.design.spec import Design
from ridgeformula.errors import RidgeError, check_choice, check_share
from ridgeformula.record import Record
from ridgeformula.selection.base import Bootstrap


class ModelNames:
    """What is known of a model without its rows."""

    def __init__(self, design: Design) -> None:
        self._design = design

    @property
    def formula(self) -> str | None:
        """The formula as given, or None for a model from arrays."""
        return self._design.formula

    @property
    def endog_names(self) -> str:
        """The name of the response."""
        return self._design.response_name

    @property
    def exog_names(self) -> list[str]:
        """The names of the coefficients."""
        return list(self._design.names)

    @property
    def _title(self) -> str:
        text = " ".join((self.formula or f"{self.endog_names} on arrays").split())
        return text if len(text) <= 40 else text[:37] + "..."

    def __repr__(self) -> str:
        return f"<saved model: {self._title}>"


@dataclass(frozen=True)
class Training:
    """What only results that still have their rows can offer."""

    sample: Sample
    problem: Problem
    assess: Callable[[], Bootstrap]


def interval(centre: Floats, errors: Floats, df: float, alpha: float) -> Floats:
    """t intervals: (n, 2)."""
    from scipy.special import stdtrit

    check_share("alpha", alpha)
    half = -stdtrit(df, alpha / 2) * errors
    return np.column_stack([centre - half, centre + half])


class Estimates:
    """The first layer of `RidgeResults`."""

    def __init__(self, model: Any, record: Record, training: Training | None) -> None:
        self.model = model
        self._record, self._maybe_training = record, training
        self._fit, self._design = record.fit, record.setting.design

    @property
    def _training(self) -> Training:
        if self._maybe_training is None:
            raise RidgeError(
                "This needs the training rows, which saved results do not hold. Pass data to "
                "predict(), fit again, or keep results with pickle."
            )
        return self._maybe_training

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index(self._design.names)

    def _labelled(self, values: Floats) -> pd.Series:
        return pd.Series(values, self._names, copy=True)

    def _params_of(self, fit: Fit) -> Floats:
        return self._design.to_params(fit.coefficients, fit.scaling.origin, fit.scaling.baseline)

    def _variances_of(self, fit: Fit) -> Floats:
        """Of the params, over the error variance."""
        design = self._design
        variances = np.empty(len(design.names))
        variances[design.others] = fit.column_variances()[1:]
        mixed = np.flatnonzero(design.constant)  # params that hold a share of the intercept
        picks = unit_rows(mixed, len(variances))
        variances[mixed] = fit.variance(design.to_rows(picks, fit.scaling.origin))
        return variances

    def _standardized(self, coefficients: Floats) -> Floats:
        """From coefficients (columns, ...) to the predictors' effects per standard deviation."""
        return (coefficients[1:].T * self._fit.scaling.spread[1:-1]).T

    # The estimates

    @property
    def k(self) -> float:
        """The ridge parameter, from 0 to inf. `k_as` gives it in other packages' units."""
        return self._fit.k

    @cached_property
    def params(self) -> pd.Series:
        """The ridge coefficients, in the data's own units.

        Examples
        --------
        >>> round(float(model.fit(k=5).params["prec"]), 3)
        1.724
        """
        return self._labelled(self._params_of(self._fit))

    @cached_property
    def standardized_params(self) -> pd.Series:
        """The change in y for one standard deviation of each column.

        The intercept is that of centred columns: the mean of y.
        """
        values = np.full(len(self._names), self._record.setting.moments.mean[-1])
        values[self._design.others] = self._standardized(self._fit.coefficients)
        return self._labelled(values)

    @cached_property
    def bse(self) -> pd.Series:
        """Posterior standard errors of `params`, as in mgcv. Their ratio is not a test."""
        return self._labelled(np.sqrt(self.scale * self._variances_of(self._fit)))

    def cov_params(self, kind: Literal["bayesian", "frequentist"] = "bayesian") -> pd.DataFrame:
        """The covariance matrix of `params`.

        Parameters
        ----------
        kind : {"bayesian", "frequentist"}
            mgcv's Vp, ``scale * (X'WX + k S'S)^-1``, or its Ve, which ignores the bias.

        Examples
        --------
        >>> results.cov_params().shape
        (16, 16)
        """
        check_choice("kind", kind, ("bayesian", "frequentist"))
        size = len(self._names)
        require_memory(6 * size**2, f"A covariance of {size:,} coefficients", "Use bse.")
        rows = self._design.to_rows(np.eye(size), self._fit.scaling.origin)
        loadings = self._fit.loadings(rows, kind == "frequentist")
        covariance = self.scale * (loadings @ loadings.T)
        unknown = self.bse.isna().to_numpy()
        covariance[unknown] = covariance[:, unknown] = np.nan
        return pd.DataFrame(covariance, self._names, self._names)

    def credible_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Posterior intervals around `params`. For intervals that hold their level, see `conf_int`.

        Examples
        --------
        >>> model.fit(k=5).credible_int().loc["prec"].round(2).tolist()
        [0.31, 3.14]
        """
        bounds = interval(self.params.to_numpy(), self.bse.to_numpy(), self._df_interval, alpha)
        return pd.DataFrame(bounds, self._names)

    @property
    def _df_interval(self) -> float:
        return (self._record.individual or self._fit).df_interval

    # The fit

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._fit.spectrum.nobs

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: the trace of the hat matrix, intercept included."""
        return float(self._fit.spectrum.edf(self.k))

    @property
    def df_model(self) -> float:
        """`edf` without the intercept."""
        return self.edf - self._fit.scaling.intercept

    @property
    def df_resid(self) -> float:
        """``nobs - edf``. Where p >= n, rows that copy others are not counted."""
        return self._fit.df_resid

    @property
    def ssr(self) -> float:
        """The weighted sum of squared residuals."""
        return self._fit.rss

    @property
    def scale(self) -> float:
        """The error variance, ``ssr / df_resid``.

        Individual penalties are learnt from y, which makes that too small, while the common
        fit's holds the bias that they remove. With them it is raised halfway to the common fit's.
        """
        individual = self._record.individual
        own = self._fit.scale
        return own if individual is None else max(own, (own + individual.scale) / 2)

    @property
    def rsquared(self) -> float:
        """R-squared on the training rows; uncentred without an intercept."""
        total = self._fit.scaling.spread[-1] ** 2 * self._record.setting.moments.weight
        return 1 - self.ssr / float(total)

    @property
    def rsquared_adj(self) -> float:
        """R-squared, adjusted for `edf`."""
        df_total = self._fit.spectrum.n_distinct - self._fit.scaling.intercept
        return 1 - (1 - self.rsquared) * df_total / self.df_resid if self.df_resid else np.nan

    @property
    def llf(self) -> float:
        """The Gaussian log likelihood at `params`."""
        spread = np.log(2 * np.pi * self.ssr / self.nobs) if self.ssr else -np.inf
        return float(self._record.setting.log_weight - self.nobs * (spread + 1)) / 2

    @property
    def aic(self) -> float:
        """``-2 llf + 2 edf``."""
        return -2 * self.llf + 2 * self.edf

    @property
    def bic(self) -> float:
        """``-2 llf + log(nobs) edf``."""
        return -2 * self.llf + float(np.log(self.nobs)) * self.edf

    @cached_property
    def vif(self) -> pd.Series:
        """Ridge variance inflation factors: the usual ones at k = 0, and falling as k grows.

        Examples
        --------
        >>> round(float(model.fit(k=0).vif["hc"]), 1), round(float(model.fit(k=5).vif["hc"]), 1)
        (98.6, 0.8)
        """
        lengths = self._fit.scaling.spread[1:-1] ** 2 * self._record.setting.moments.weight
        variances = self._fit.column_variances(frequentist=True)[1:]
        return pd.Series(variances * lengths, self._names[self._design.others], name="vif")
