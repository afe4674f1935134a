"""The user's own folds, in any of their forms, as positions among the rows that a model kept."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.batch import MAX_FOLDS
from ridgeformula.data.frames import align
from ridgeformula.data.keys import coded, warn_of_odd_labels
from ridgeformula.data.table import Table
from ridgeformula.errors import RidgeError, check_count


def as_folds(
    folds: Any, table: Table, x_and_y: Callable[[], tuple[Any, Floats]]
) -> Ints | list[tuple[Ints, Ints]]:
    """A code for each row used, or pairs of training and test rows."""
    everything = np.ones(len(table), bool)
    kept = everything if table.kept is None else table.kept
    if hasattr(folds, "test_fold"):  # scikit-learn's PredefinedSplit is of the user's table
        return _checked(folds.split(), kept)
    if hasattr(folds, "split") and hasattr(folds, "get_n_splits"):
        groups = table.keys["groups"].to_numpy(copy=True) if "groups" in table.keys else None
        try:
            with warnings.catch_warnings(action="ignore"):  # that it has no use for groups
                data = *x_and_y(), groups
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
        column = align(folds, table.index, "folds")
    else:
        column = align(folds, table.given_index, "folds")[table.kept]
    codes, labels = coded(column, "folds")
    if table.check_data:
        warn_of_odd_labels(labels, "folds", column.name)
    return codes


def _checked(pairs: Any, kept: Any) -> Ints | list[tuple[Ints, Ints]]:
    """Pairs of positions in the user's table, as positions among the rows that were kept; or as
    labels, if each row is tested once against all rows outside its fold."""
    position, rows, found = np.cumsum(kept) - 1, np.arange(kept.sum()), []
    for at, pair in enumerate(pairs):
        sides = [np.asarray(side) for side in pair] if isinstance(pair, list | tuple) else []
        if len(sides) != 2 or not all(_are_positions(side, len(kept)) for side in sides):
            raise RidgeError(
                f"Split {at} of folds must be a pair (train, test), each with positions from 0 to "
                f"{len(kept) - 1:,}."
            )
        if np.bincount(np.concatenate(sides)).max() > 1:
            raise RidgeError(
                f"Split {at} of folds has a row twice. Train on it or test on it, once."
            )
        train, test = (position[side[kept[side]]] for side in sides)
        # None stands for all other rows: leave-one-out would otherwise hold n * n positions.
        found.append((None if len(train) + len(test) == len(rows) else train, test))
    tested = np.concatenate([test for _, test in found])
    if all(train is None for train, _ in found) and np.array_equal(np.sort(tested), rows):
        return np.arange(len(found)).repeat([len(test) for _, test in found])[np.argsort(tested)]
    return [(np.delete(rows, test) if train is None else train, test) for train, test in found]


def _are_positions(values: Any, n_rows: int) -> bool:
    whole_numbers = values.ndim == 1 and values.size and values.dtype.kind in "iu"
    return bool(whole_numbers and values.min() >= 0 and values.max() < n_rows)
