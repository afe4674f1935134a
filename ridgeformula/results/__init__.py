"""The results of a fit. `RidgeResults` is built in layers, one module for each kind of member."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ridgeformula import storage
from ridgeformula.core.arrays import Floats
from ridgeformula.data.frames import align, column_names, is_dask, positions
from ridgeformula.design.assembly import read_new
from ridgeformula.design.from_arrays import new_frame
from ridgeformula.design.predictor import Predictor, spread_out
from ridgeformula.errors import RidgeError, as_penalty
from ridgeformula.results.estimates import ModelNames
from ridgeformula.results.figures import Figures
from ridgeformula.results.influence import Influence
from ridgeformula.results.prediction import Prediction

if TYPE_CHECKING:
    from ridgeformula.report.summary import Summary


class RidgeResults(Figures):
    """What `RidgePrK.fit` returns, under statsmodels' names where statsmodels has one.

    `params`, `bse` and predictions come from the ridge fit. `pvalues`, `conf_int` and the tests
    come from OLS on the same design, where they are exact. `k`, `msep` and `k_distribution`
    describe the choice of the penalty.

    Examples
    --------
    >>> model.fit(k=5)
    <RidgeResults: mort ~ .; fixed k, k=5, edf=12.2, R2=0.746>
    """

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor.of(self._design, self._fit)

    @cached_property
    def fittedvalues(self) -> Any:
        """The predictions for the rows used. Lazy, for a model on a Dask DataFrame."""
        return self._training.sample.tables.per_row(self._predictor.means)

    @cached_property
    def resid(self) -> Any:
        """The response less `fittedvalues`, unweighted."""
        return self._training.sample.tables.per_row(self._predictor.residuals)

    def predict(self, new: Any = None, *, k: float | None = None) -> Any:
        """Predict the response, on its scale in the formula.

        Parameters
        ----------
        new : table, optional
            Columns are matched by name. One row may be a dict or a Series. A row with a missing
            value gives NaN. A Dask DataFrame gives a lazy Series. By default, the rows used.
        k : float, optional
            Predict at another penalty.

        Returns
        -------
        Series
            With the index of `new`.

        Examples
        --------
        >>> results.predict(data.head(2), k=5).round(1).tolist()
        [937.6, 919.8]
        """
        predictor = self._predictor
        if k is not None:
            predictor = Predictor.of(self._design, replace(self._fit, k=as_penalty("k", k)))
        return (
            self._training.sample.tables.per_row(predictor.means) if new is None else predictor(new)
        )

    def get_prediction(self, new: Any = None, *, weights: Any = None) -> Prediction:
        """Predictions with intervals, for the mean and for a new observation.

        Parameters
        ----------
        new : table, optional
            As for `predict`, in memory.
        weights : float, str or array-like, optional
            The precisions of the new observations. By default they come from the model's column
            of weights if `new` has it, and are otherwise the mean of the training weights.

        Examples
        --------
        >>> model.fit(k=5).get_prediction(data.head(1)).summary_frame().round(1)
            mean  mean_se  mean_ci_lower  mean_ci_upper  obs_ci_lower  obs_ci_upper
        0  937.6     10.0          917.5          957.7         864.7        1010.5
        """
        if is_dask(new):
            raise RidgeError("get_prediction takes a table in memory. Use it in map_partitions.")
        if new is None:
            table = replace(self._training.sample.table, kept=None)
            frame = pd.DataFrame(index=table.index)
            weights = table.weights if weights is None else weights
        else:
            frame = new_frame(new, self._design)
            table = read_new(self._design, frame)
        variances = self.scale * spread_out(
            self._predictor.each_row(table, self._fit.variance), table
        )
        errors = (
            np.sqrt(variances),
            np.sqrt(variances + self.scale / self._precisions(weights, frame)),
        )
        means = spread_out(self._predictor.means(table), table)
        return Prediction(means, *errors, self._df_interval, frame.index)

    def _precisions(self, weights: Any, frame: pd.DataFrame) -> Floats:
        setting, names = self._record.setting, column_names(frame)
        if weights is None:
            average = setting.moments.weight / self.nobs if setting.weighted else 1.0
            weights = setting.weights_name if setting.weights_name in names else average
        if isinstance(weights, str):
            weights = frame.iloc[:, positions(names, [weights], frame)[0]]
        given = (
            pd.Series([weights]) if np.isscalar(weights) else align(weights, frame.index, "weights")
        )
        values: Floats = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
        if (values < 0).any() or np.isnan(values).sum() > given.isna().sum():
            raise RidgeError("weights must be numbers, and not negative.")
        return np.where(values > 0, values, np.nan)

    def get_influence(self) -> Influence:
        """Leverage, studentised and leave-one-out residuals, and Cook's distance.

        Examples
        --------
        >>> list(results.get_influence().summary_frame())
        ['hat_diag', 'standard_resid', 'student_resid', 'loo_resid', 'cooks_d', 'dffits']
        """
        return Influence.of(self)

    def summary(self, alpha: float = 0.05, *, max_rows: int | None = 100) -> Summary:
        """The fit as tables, with `as_text`, `as_html`, `as_latex` and `as_csv`.

        Parameters
        ----------
        alpha : float
            One minus the level of the intervals.
        max_rows : int or None
            With more coefficients than this, show the largest.

        Examples
        --------
        >>> "Ridge parameter k" in str(results.summary())
        True
        """
        from ridgeformula.results.overview import summarise

        return summarise(self, alpha, max_rows)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit to one file, with no training rows and no pickle. `load` opens it.

        The file is replaced only once the new one is whole.

        Examples
        --------
        >>> results.save("pollution.ridge")
        >>> load("pollution.ridge").k == results.k
        True
        """
        selection = replace(self._record.selection, bootstrap=self._bootstrap_if_any)
        storage.write(replace(self._record, selection=selection), path)

    def __repr__(self) -> str:
        return (
            f"<RidgeResults: {self.model._title}; {self._record.selection.method}, "
            f"k={self.k:.4g}, edf={self.edf:.1f}, R2={self.rsquared:.3f}>"
        )

    def _repr_html_(self) -> str:
        return self.summary(max_rows=25).as_html()


def load(path: str | PathLike[str], namespace: Mapping[str, Any] | None = None) -> RidgeResults:
    """Open results that `RidgeResults.save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
    namespace : mapping, optional
        Your own functions that the formula calls, by name.

    Examples
    --------
    >>> results.save("pollution.ridge")
    >>> load("pollution.ridge").predict(data).equals(results.predict(data))
    True
    """
    record = storage.read(path, namespace or {})
    return RidgeResults(ModelNames(record.setting.design), record, None)
