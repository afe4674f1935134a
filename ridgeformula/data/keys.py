"""The user's labels for the rows, as codes: groups, times and folds."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.batch import MAX_FOLDS
from ridgeformula.data.frames import align
from ridgeformula.data.table import Table
from ridgeformula.errors import RidgeError, brief, check_count

_TIMES = {"integer", "floating", "mixed-integer-float", "decimal", "empty", "period"}
_TIMES |= {"datetime64", "datetime", "date", "timedelta64", "timedelta"}


def coded(column: pd.Series, role: str) -> tuple[Ints, pd.Index]:
    """Each row's position among the sorted distinct labels, and those."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        ranked = role == "time" and column.cat.ordered
        codes = column.cat.codes
        column = (
            codes.where(codes >= 0)
            if ranked
            else pd.Series(np.asarray(column), column.index, name=column.name)
        )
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


def as_folds(
    folds: Any, table: Table, groups: Ints | None, y: Callable[[], Floats]
) -> Ints | list[tuple[Ints, Ints]]:
    """A code for each row used, or pairs of training and test rows."""
    everything = np.ones(len(table), bool)
    kept = everything if table.kept is None else table.kept
    if hasattr(folds, "test_fold"):  # scikit-learn's PredefinedSplit is of the user's table
        return _checked(folds.split(), kept)
    if hasattr(folds, "split") and hasattr(folds, "get_n_splits"):
        try:
            with warnings.catch_warnings(action="ignore"):  # that it has no use for groups
                data = np.zeros((len(table), 1)), y(), groups
                check_count("The number of folds", folds.get_n_splits(*data), most=MAX_FOLDS)
                return _checked(folds.split(*data), everything)
        except RidgeError:
            raise
        except ValueError as error:
            hint = " Build the model with groups=." * (groups is None and "groups" in str(error))
            raise RidgeError(
                f"{type(folds).__name__} cannot split the rows: {error}{hint}"
            ) from None
    if isinstance(folds, list | tuple) and folds and isinstance(folds[0], list | tuple):
        return _checked(folds, kept)
    for_kept_rows = isinstance(folds, pd.Series) and table.index.is_unique
    if table.kept is None or for_kept_rows or np.shape(folds) == (len(table),):
        return coded(align(folds, table.index, "folds"), "folds")[0]
    return coded(align(folds, table.given_index, "folds")[table.kept], "folds")[0]


def _checked(pairs: Any, kept: Any) -> Ints | list[tuple[Ints, Ints]]:
    """Pairs of positions in the user's table, as positions among the rows that were kept; or as
    labels, if each row is tested once against all rows outside its fold."""
    position, rows, found = np.cumsum(kept) - 1, np.arange(kept.sum()), []
    for at, pair in enumerate(pairs):
        sides = [np.asarray(side) for side in pair] if isinstance(pair, list | tuple) else []
        valid = [s for s in sides if s.ndim == 1 and s.size and s.dtype.kind in "iu"]
        if (
            len(sides) != 2
            or len(valid) != 2
            or any(s.min() < 0 or s.max() >= len(kept) for s in valid)
        ):
            raise RidgeError(
                f"Split {at} of folds must be a pair (train, test), each with positions from 0 to "
                f"{len(kept) - 1:,}."
            )
        if np.bincount(np.concatenate(sides)).max() > 1:
            raise RidgeError(
                f"Split {at} of folds has a row twice. Train on it or test on it, once."
            )
        train, test = (position[side[kept[side]]] for side in sides)
        found.append((None if len(train) + len(test) == len(rows) else train, test))
    tested = np.concatenate([test for _, test in found])
    if all(train is None for train, _ in found) and np.array_equal(np.sort(tested), rows):
        return np.arange(len(found)).repeat([len(test) for _, test in found])[np.argsort(tested)]
    return [(np.delete(rows, test) if train is None else train, test) for train, test in found]
