"""Predictions with their intervals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Bools, Floats, Sparse, dense
from ridgeformula.data.frames import align, column_names, is_dask, positions
from ridgeformula.data.table import Table
from ridgeformula.design.assembly import offset, read_new
from ridgeformula.errors import RidgeError, as_penalty
from ridgeformula.inference import extent
from ridgeformula.inference.predictor import Predictor, spread_out
from ridgeformula.record import Record
from ridgeformula.results import new_rows, paths, response
from ridgeformula.results.estimates import interval, mean_weight
from ridgeformula.results.holes import hole_variances
from ridgeformula.results.unseen import averaged, predictor_of, unseen_variances
from ridgeformula.sources.from_arrays import new_frame
from ridgeformula.training import Training


@dataclass(frozen=True, repr=False)
class Prediction:
    """Predictions with their standard errors, under statsmodels' names.

    Attributes
    ----------
    predicted_mean : ndarray
    se_mean : ndarray
        The posterior standard error of the mean.
        With a family or ``scale="response"`` it is by the delta method, and the interval is not
        symmetric.
    """

    predicted_mean: Floats
    se_mean: Floats
    df: float
    row_labels: pd.Index
    _find_errors: Callable[[], new_rows.NewErrors | new_rows.NewResponses]
    _find_outside: Callable[[], Bools | None]
    _transformed: tuple[Prediction, response.BackTransform | response.InverseLink] | None = None

    @cached_property
    def _errors(self) -> new_rows.NewErrors | new_rows.NewResponses:
        return self._find_errors()

    @cached_property
    def se_obs(self) -> Floats:
        """`se_mean` for a new observation. With ``errors="observed"`` its interval is skewed."""
        if self._transformed is None or isinstance(self._errors, new_rows.NewResponses):
            return np.sqrt(self._errors.variance)
        linear, back = self._transformed
        return back.slope(linear.predicted_mean) * linear.se_obs

    @cached_property
    def outside(self) -> Bools | None:
        """Which rows lie outside the training data, so that their intervals deserve no trust.

        Such a row has over 1.5 times the leverage of any training row, were that left out of the
        fit, or over 1.5 times the squared distance from the mean, or a value over 2.5 times as far
        from its column's mean as any in training. It is None for results that were loaded from a
        file of format 1.
        """
        return self._find_outside()

    @property
    def predicted(self) -> Floats:
        """`predicted_mean`."""
        return self.predicted_mean

    @property
    def se(self) -> Floats:
        """`se_mean`."""
        return self.se_mean

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Floats:
        """Intervals for the mean, or with ``obs=True`` for a new observation.

        Raises
        ------
        RidgeError
            If a new observation has no interval, as for a binary response. It says why.
        """
        if obs and isinstance(self._errors, new_rows.NewResponses):
            return self._errors.interval(alpha)
        if self._transformed is not None:
            linear, back = self._transformed
            if obs and isinstance(back, response.BackTransform):
                return np.sort(back.transform.inverse(linear.conf_int(True, alpha)))
            return back.of_ends(linear.conf_int(False, alpha))
        if obs and isinstance(self._errors, new_rows.NewErrors):
            return self.predicted_mean[:, None] + self._errors.ends(alpha)
        return interval(self.predicted_mean, self.se_mean, self.df, alpha)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The mean, its standard error, both intervals, and `outside`.

        Where a new observation has no interval, its ends are NaN.
        """
        lacking = isinstance(self._errors, new_rows.NewResponses) and self._errors.why_not
        values = (
            self.predicted_mean,
            self.se_mean,
            self.conf_int(False, alpha),
            np.full((len(self.row_labels), 2), np.nan) if lacking else self.conf_int(True, alpha),
        )
        names = [
            "mean",
            "mean_se",
            "mean_ci_lower",
            "mean_ci_upper",
            "obs_ci_lower",
            "obs_ci_upper",
        ]
        frame = pd.DataFrame(np.column_stack(values), self.row_labels, names, copy=False)
        unknown = self.outside is None
        frame["outside"] = pd.array([None] * len(frame), "boolean") if unknown else self.outside
        return frame

    def __repr__(self) -> str:
        return f"<Prediction of {len(self.row_labels):,} rows; see summary_frame()>"


def either(new: Any, exog: Any) -> Any:
    """The new rows, under our name for them or statsmodels'."""
    if new is not None and exog is not None:
        raise RidgeError("new and exog are two names for the new rows. Give only one of them.")
    return exog if new is None else new


def predict(record: Record, new: Any, k: float | None, unknown: str | None, scale: str) -> Any:
    fit = record.fit if k is None else paths.fit_at(record, as_penalty("k", k))
    predictor = predictor_of(record, fit, averaged(record, unknown))
    predictor = replace(predictor, back_transforms=[response.back_transform(record, scale, fit)])
    return record.training.sample.tables.per_row(predictor.means) if new is None else predictor(new)


def with_intervals(
    record: Record, new: Any, weights: Any, unknown: str | None, scale: str, errors: str | None
) -> Prediction:
    follows = new_rows.follows_errors(record, errors)
    way = response.back_transform(record, scale)
    if is_dask(new):
        raise RidgeError("get_prediction takes a table in memory. Use it in map_partitions.")
    if new is None:
        table = replace(record.training.sample.table, kept=None)
        frame = pd.DataFrame(index=table.index)
        weights = table.weights if weights is None else weights
    else:
        frame = new_frame(new, record.design)
        table = read_new(record.design, frame)
    unseen, covariance = averaged(record, unknown), record.covariance
    predictor = predictor_of(record, record.fit, unseen)
    of_mean: Floats = predictor.each_row(table, covariance.variance)
    of_mean += unseen_variances(record, table, unseen) + hole_variances(record, table, unseen)
    of_mean, precisions = spread_out(of_mean, table), _precisions(record, weights, frame)
    df = min(covariance.df, new_rows.tested_df(record) or np.inf)
    means = spread_out(predictor.means(table), table)
    of_rows: Callable[[], new_rows.NewErrors | new_rows.NewResponses]
    of_rows = partial(new_rows.normal, record, of_mean, precisions)
    if follows:
        offsets = spread_out(offset(record.design, table), table) if len(table) else 0.0
        centred = means - offsets - record.fit.baseline
        of_rows = partial(new_rows.observed, record, of_mean, precisions, centred)
    if (family := record.design.family) is not None:
        se_mean = np.abs(family.slope(means)) * np.sqrt(of_mean)
        of_rows = partial(new_rows.NewResponses.of, record, family.mean(means), se_mean, precisions)
        if way is None:
            why_not = "A response has no value on the scale of the link."
            of_rows = partial(new_rows.NewResponses, family, means, means * np.nan, df, why_not)
    outside = partial(_outside, record, predictor, table)
    linear = Prediction(means, np.sqrt(of_mean), df, frame.index, of_rows, outside)
    if way is None:
        return linear
    se_mean = way.slope(means) * linear.se_mean
    return replace(linear, predicted_mean=way(means), se_mean=se_mean, _transformed=(linear, way))


def _measures(record: Record, rows: Floats | Sparse) -> Floats:
    """Each row's leverage, and its squared distance from the training mean."""
    fit = record.fit
    factor = record.rows.geometry or fit.factor
    leverages = factor.variance(rows) / factor.inflation
    distances = extent.distances(record.data.moments, fit.penalty, rows)
    if (constant := np.flatnonzero(fit.penalty.scale[1:] == 0) + 1).size:
        # The data say nothing of another value in a column that had only one.
        value = record.data.moments.x_mean[constant]
        gaps = dense(rows[:, constant]) + fit.penalty.origin[constant] - value
        distances[(np.abs(gaps) > 1e-6 * np.abs(value)).any(axis=1)] = np.inf
    return np.column_stack([leverages, distances])


def _outside(record: Record, predictor: Predictor, table: Table) -> Bools | None:
    rows, kept = record.rows, table.kept
    if rows.extent is None:
        return None
    measures = predictor.each_row(table, partial(_measures, record))
    beyond = extent.outside(rows.extent, *measures.T)
    if limits := rows.columns.limits if isinstance(rows, Training) else record.data.limits:
        beyond |= limits.exceeded(record.design, table)
    flags = np.zeros(len(measures if kept is None else kept), bool)
    flags[slice(None) if kept is None else kept] = beyond
    return flags


def _precisions(record: Record, weights: Any, frame: pd.DataFrame) -> Floats:
    names, column = column_names(frame), record.data.roles.get("weights")
    if weights is None:
        weights = column if column in names else mean_weight(record)
    if isinstance(weights, str):
        weights = frame.iloc[:, positions(names, [weights], frame)[0]]
    given = pd.Series([weights]) if np.isscalar(weights) else align(weights, frame.index, "weights")
    values: Floats = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
    if (values < 0).any() or np.isnan(values).sum() > given.isna().sum():
        raise RidgeError("weights must be numbers, and not negative.")
    return np.where(values > 0, values, np.nan)
