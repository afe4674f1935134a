"""The user's labels for the rows, as codes: groups and times."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Ints
from ridgeformula.data.columns import as_labels, different_categories
from ridgeformula.data.guesses import warn_of_odd_levels
from ridgeformula.data.table import Table
from ridgeformula.errors import RidgeError, brief

_TIMES = {"integer", "floating", "mixed-integer-float", "decimal", "empty", "period"}
_TIMES |= {"datetime64", "datetime", "date", "timedelta64", "timedelta"}


def coded(column: pd.Series, role: str) -> tuple[Ints, pd.Index]:
    """Each row's position among the sorted distinct labels, and those, read as a term's are."""
    found = as_labels(column, role)
    absent = found.codes < 0
    if absent.any():
        named = isinstance(column.name, str) and role not in column.name
        raise RidgeError(
            f"{role}{f'={column.name!r}' * named} has no label for row "
            f"{brief(column.index[absent.argmax()])}"
            f"{f' and {absent.sum() - 1:,} more' * bool(absent.sum() > 1)}. "
            "Give each row one, or drop those rows."
        )
    used = np.bincount(found.codes, minlength=len(found.values)) > 0
    values = found.values[used]
    is_declared = role == "time" and found.kind == "ordered"  # that order is the order of time
    if is_declared:
        values = pd.CategoricalIndex(values, found.values, ordered=True)
    ranks, labels = _sorted(values, role)
    if role == "time" and len(labels) and not is_declared and labels.inferred_type not in _TIMES:
        raise RidgeError(
            f"time must be numbers, dates or periods, not values such as {brief(labels[0])}, whose "
            "order would be a guess. Convert it with pd.to_datetime or pd.PeriodIndex."
        )
    return ranks[np.cumsum(used)[found.codes] - 1], labels


def _sorted(values: pd.Index, role: str) -> tuple[Ints, pd.Index]:
    try:
        return values.factorize(sort=True)
    except TypeError:
        raise RidgeError(f"{role} must hold one label for each row, of one kind.") from None


def warn_of_odd_labels(labels: pd.Index, role: str, column: object) -> None:
    """The checks that a term's levels get. Times that are numbers or dates have no spelling."""
    spelt = labels.dtype.kind == "O" and not isinstance(labels, pd.PeriodIndex)
    if spelt or (labels.dtype.kind == "f" and role != "time"):
        warn_of_odd_levels(column if isinstance(column, str) else role, labels.tolist())


def distinct(table: Table) -> dict[str, pd.Index]:
    """The sorted labels of a table's "groups" and "time"."""
    return {role: coded(column, role)[1] for role, column in table.keys.items()}


def united(first: dict[str, pd.Index], second: dict[str, pd.Index]) -> dict[str, pd.Index]:
    return {role: _union(labels, second[role], role) for role, labels in first.items()}


def _union(first: pd.Index, second: pd.Index, role: str) -> pd.Index:
    if not (len(first) and len(second)):  # a partition without rows
        return first if len(first) else second
    is_declared = any(isinstance(labels, pd.CategoricalIndex) for labels in (first, second))
    if is_declared and first.dtype != second.dtype:
        raise different_categories(role)
    return _sorted(first.append(second), role)[1]


def codes_among(labels: dict[str, pd.Index], table: Table) -> dict[str, Ints]:
    """The codes of one partition's rows among the labels of all."""
    own = {role: coded(column, role) for role, column in table.keys.items()}
    return {role: labels[role].get_indexer(found)[codes] for role, (codes, found) in own.items()}
