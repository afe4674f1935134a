"""The one step that converts a column: to float64 numbers, or to coded labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Number
from typing import Any, Literal

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.errors import RidgeError, brief

Kind = Literal["text", "boolean", "date", "number", "category", "ordered"]

_DATES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}


@dataclass(frozen=True)
class Labels:
    """A column as codes into its distinct values. The code -1 is a missing value."""

    codes: Ints
    values: pd.Index
    kind: Kind
    contrast: Any = None  # what C() asked for, in any form that patsy takes

    @property
    def value_kind(self) -> Kind:
        """The kind of the values themselves, declared as categories or not."""
        return _kind(self.values) if self.kind in ("category", "ordered") else self.kind

    def take(self, rows: Any) -> Labels:
        return replace(self, codes=self.codes[rows])

    def decoded(self) -> Any:
        """The values row by row, for use in an expression. No value may be missing."""
        if self.kind == "ordered":
            return pd.Categorical.from_codes(self.codes, self.values, ordered=True)
        if self.kind == "date":
            return self.values.array.take(self.codes)
        dtype = (
            bool if self.kind == "boolean" else float if self.values.dtype.kind in "iuf" else None
        )
        return self.values.to_numpy(dtype)[self.codes]

    def positions_in(self, levels: list[Any]) -> Ints:
        """Each row's position among `levels`, matched by label (4 is 4.0), or -1."""
        position = {level: at for at, level in enumerate(levels)}
        found: Ints = np.array([*(position.get(v, -1) for v in self.values.tolist()), -1])
        return found[self.codes]


def is_plain(dtype: Any) -> bool:
    """Whether a dtype holds real numbers that pandas can copy as part of a block."""
    return dtype.kind in "iuf" and not isinstance(dtype, pd.SparseDtype)


def convert(column: Any, name: str) -> Floats | Labels:
    """A Series or one-dimensional array as numbers if it holds numbers, else as labels."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return np.asarray(column, dtype=float)
    # Numbers hide in many dtypes: objects, decimals, sparse. Their distinct values tell.
    labels = as_labels(column, name)
    if labels.kind != "number":
        return labels
    try:
        return _floats(labels)
    except (TypeError, OverflowError):
        raise RidgeError(
            f"{name!r} holds complex or huge numbers, such as {brief(labels.values[0])}. "
            "Convert it to real ones."
        ) from None


def as_labels(column: Any, name: str) -> Labels:
    """Any column as labels. Blank text is missing; integers stay integers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categorical = getattr(column, "array", column)
        codes, values = categorical.codes.copy(), categorical.categories
        kind: Kind | None = "ordered" if categorical.ordered else "category"
    else:
        try:
            codes, found = pd.factorize(column)
        except (TypeError, NotImplementedError):
            raise RidgeError(
                f"{name!r} holds values such as {brief(next(iter(column)))}, which are neither "
                "numbers nor labels. Make a column for each of their parts."
            ) from None
        values, kind = pd.Index(found.tolist(), tupleize_cols=False), None
    if values.dtype.kind in "OU":
        blank = np.array(
            [isinstance(value, str) and not value.strip() for value in values.tolist()]
        )
        if blank.any():
            codes = np.append(np.where(blank, -1, np.cumsum(~blank) - 1), -1)[codes]
            values = values[~blank]
    if (
        kind is None
        and not len(values)
        and column.dtype != object
        and column.dtype.kind not in "iuf"
    ):
        kind = "text" if pd.api.types.is_string_dtype(column.dtype) else "category"  # no rows tell
    return Labels(codes, values, kind or _kind(values))


def _kind(values: pd.Index) -> Kind:
    inferred = values.inferred_type
    if inferred == "boolean":
        return "boolean"
    if inferred in _DATES:
        return "date"
    return (
        "number"
        if values.dtype.kind in "iuf" or all(isinstance(v, Number) for v in values)
        else "text"
    )


def _floats(labels: Labels) -> Floats:
    return np.array([*map(float, labels.values.tolist()), np.nan])[labels.codes]


def as_numbers(labels: Labels) -> Floats | None:
    """Booleans as 0 and 1, and categories that are numbers as those; else None."""
    return _floats(labels) if _kind(labels.values) in ("number", "boolean") else None
