"""The one step that converts a column: to float64 numbers, or to coded labels."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, replace
from numbers import Number, Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.errors import RidgeError, brief

Kind = Literal["text", "boolean", "date", "number", "category", "ordered"]

MISSING_LEVEL = "(missing)"  # a factor's holes, under missing="impute"
MAX_LEVELS = 10_000
EXACT_INTEGERS = 2**53  # from here on, float64 gives neighbouring integers one value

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
        return _kind(self.values) if self.is_declared else self.kind

    @property
    def is_declared(self) -> bool:
        """Whether the values are categories in an order that the user gave."""
        return self.kind in ("category", "ordered")

    def take(self, rows: Any) -> Labels:
        return replace(self, codes=self.codes[rows])

    def with_value(self, value: Any, rows: Any) -> Labels:
        """With one value in the rows of a mask."""
        known = self.values.tolist()
        values = self.values if value in known else pd.Index([*known, value], tupleize_cols=False)
        codes = np.where(rows, [*known, value].index(value), self.codes.astype(int))
        return replace(self, codes=codes, values=values)

    def decoded(self) -> Any:
        """The values row by row, for use in an expression. A missing boolean is False."""
        values = self.values
        if self.kind == "ordered":
            return pd.Categorical.from_codes(self.codes, values, ordered=True)
        if self.kind == "date":
            values = pd.to_datetime(values) if values.inferred_type in ("date", "empty") else values
            return values.array.take(self.codes, allow_fill=True)
        if values.inferred_type == "boolean":
            return np.append(values.to_numpy(bool), False)[self.codes]
        plain = values.to_numpy(float if values.dtype.kind in "iuf" else object)
        return pd.api.extensions.take(plain, self.codes, allow_fill=True)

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
    # Numbers hide in many dtypes: objects, decimals, sparse. Look at the distinct values.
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
    if hasattr(getattr(column.dtype, "pyarrow_dtype", None), "ordered"):  # an Arrow dictionary
        column = column.array.__arrow_array__().to_pandas()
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
        # A list sheds the library's dtype. pandas' dates have none, and are slow to list.
        is_dates = isinstance(found, pd.DatetimeIndex | pd.PeriodIndex) and len(found)
        values, kind = found if is_dates else pd.Index(found.tolist(), tupleize_cols=False), None
    if values.dtype.kind in "OU" and not isinstance(values, pd.PeriodIndex):
        blank = np.array([isinstance(v, str) and not v.strip() for v in values.tolist()])
        if blank.any():
            codes = np.append(np.where(blank, -1, np.cumsum(~blank) - 1), -1)[codes]
            values = values[~blank]
    has_own_dtype = column.dtype != object and column.dtype.kind not in "iuf"
    if kind is None and not len(values) and has_own_dtype:
        # With no value to look at, as in the empty preview of a Dask frame, go by the dtype.
        kind = "date" if column.dtype.kind in "Mm" else "category"
        kind = "text" if pd.api.types.is_string_dtype(column.dtype) else kind
    return Labels(codes, values, kind or _kind(values))


def different_categories(name: str) -> RidgeError:
    """The error for ordered categories of which each partition has a list of its own."""
    return RidgeError(
        f"The partitions give {name!r} different categories. Give it one list of them "
        "with .astype(pd.CategoricalDtype([...], ordered=True))."
    )


def _kind(values: pd.Index) -> Kind:
    inferred = values.inferred_type
    if inferred == "boolean":
        return "boolean"
    if inferred in _DATES:
        return "date"
    is_numeric = values.dtype.kind in "iuf" or all(isinstance(v, Number) for v in values)
    return "number" if is_numeric else "text"


def _floats(labels: Labels) -> Floats:
    return np.array([*map(float, labels.values.tolist()), np.nan])[labels.codes]


def as_numbers(labels: Labels) -> Floats | None:
    """Booleans as 0 and 1, and categories that are numbers as those; else None."""
    return _floats(labels) if _kind(labels.values) in ("number", "boolean") else None


def as_days(values: Any) -> Any:
    """Dates as days since 1970, in UTC if they have a time zone, and durations as days."""
    if not pd.api.types.is_list_like(values):
        return as_days([values])[0]
    index = pd.Index(values)
    if index.inferred_type == "time":
        raise TypeError("a time of day is not a number of days. Convert it to hours")
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.inferred_type not in ("timedelta64", "timedelta"):
        index = pd.to_datetime(index, utc=True).tz_localize(None).to_numpy() - np.datetime64(0, "s")
    return np.asarray(pd.to_timedelta(index).to_numpy() / np.timedelta64(1, "D"))


def as_text(value: Any) -> str:
    """A value as R writes it, so that 4.0 can be matched with "4"."""
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, Real) and not isinstance(value, int | np.integer):
        return f"{float(value) + 0.0:.15g}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
