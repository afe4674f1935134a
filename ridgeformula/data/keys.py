"""The user's labels for the rows, as codes: groups and times."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Ints
from ridgeformula.data.table import Table
from ridgeformula.errors import RidgeError, brief

_TIMES = {"integer", "floating", "mixed-integer-float", "decimal", "empty", "period"}
_TIMES |= {"datetime64", "datetime", "date", "timedelta64", "timedelta"}


def coded(column: pd.Series, role: str) -> tuple[Ints, pd.Index]:
    """Each row's position among the sorted distinct labels, and those."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if role == "time" and column.cat.ordered:  # the declared order is that of time
            column = column.cat.codes.where(column.notna())
        else:
            column = pd.Series(np.asarray(column), column.index, name=column.name)
    try:
        codes, labels = pd.factorize(column, sort=True)
    except TypeError:
        raise RidgeError(f"{role} must hold one label for each row, of one kind.") from None
    absent = codes < 0
    if labels.inferred_type == "string":
        absent |= np.append(labels.str.strip() == "", True)[codes]
    if absent.any():
        named = isinstance(column.name, str) and role not in column.name
        raise RidgeError(
            f"{role}{f'={column.name!r}' * named} has no label for row "
            f"{brief(column.index[absent.argmax()])}"
            f"{f' and {absent.sum() - 1:,} more' * bool(absent.sum() > 1)}. "
            "Give each row one, or drop those rows."
        )
    if role == "time" and len(labels) and labels.inferred_type not in _TIMES:
        raise RidgeError(
            f"time must be numbers, dates or periods, not values such as {brief(labels[0])}, whose "
            "order would be a guess. Convert it with pd.to_datetime or pd.PeriodIndex."
        )
    return codes, labels


def distinct(table: Table) -> dict[str, pd.Index]:
    """The sorted labels of a table's "groups" and "time"."""
    return {role: coded(column, role)[1] for role, column in table.keys.items()}


def united(first: dict[str, pd.Index], second: dict[str, pd.Index]) -> dict[str, pd.Index]:
    return {
        role: labels.union(second[role]) if len(labels) else second[role]
        for role, labels in first.items()
    }


def codes_among(labels: dict[str, pd.Index], table: Table) -> dict[str, Ints]:
    """The codes of one partition's rows among the labels of all."""
    own = {role: coded(column, role) for role, column in table.keys.items()}
    return {role: labels[role].get_indexer(found)[codes] for role, (codes, found) in own.items()}
