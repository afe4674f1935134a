"""Predictions on the scale of the response's own column."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.fit import Fit
from ridgeformula.data.frames import is_dask
from ridgeformula.errors import RidgeError, check_choice
from ridgeformula.inference import retransformation
from ridgeformula.inference.retransformation import ResponseTransform, transform_of
from ridgeformula.record import Record

BackTransform = tuple[
    ResponseTransform, dict[str, float]
]  # a transform, and the smearing that undoes it


def back_transform(record: Record, scale: object, fit: Fit | None = None) -> BackTransform | None:
    """None if the formula's scale is the one asked for. `fit` is the fit at another k."""
    check_choice("scale", scale, ("formula", "response"))
    if scale == "formula":
        return None
    transform, name = transform_of(record.design), record.design.response_name
    if transform is None:
        raise RidgeError(
            f"scale='response' cannot undo {name}. It knows logarithms, square roots and cube "
            "roots of one column, which may be shifted or scaled, as in log10(y + 1). Predict "
            "without it, and transform the predictions yourself."
        )
    if transform == ResponseTransform():
        return None
    if fit is not None and fit.k != record.fit.k and transform.moment_names:
        return transform, retransformation.smearing(record.training.sample, fit)
    if not record.rows.smearing.keys() >= set(transform.moment_names):
        raise RidgeError(
            f"To undo {name}, scale='response' needs a mean of the residuals, which files from "
            "before it existed do not hold. Fit and save again."
        )
    return transform, record.rows.smearing


def means(predicted: Any, ways: Sequence[BackTransform | None]) -> Any:
    """From a Series of predictions, or a frame with a column for each way. Dask stays lazy."""
    if not any(ways):
        return predicted
    if is_dask(predicted):
        return predicted.map_partitions(partial(means, ways=ways), meta=predicted._meta)
    values = np.array(predicted, float).reshape(len(predicted), len(ways))
    for column, way in zip(values.T, ways, strict=True):
        if way:
            column[:] = way[0].mean(column, way[1])
    if predicted.ndim == 1:
        return pd.Series(values[:, 0], predicted.index, copy=False)
    return pd.DataFrame(values, predicted.index, predicted.columns, copy=False)
