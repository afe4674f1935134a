"""The partitions of a Dask DataFrame as training tables, on whichever scheduler is set."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

import pandas as pd

from ridgeformula.core.arrays import Floats
from ridgeformula.data.frames import column_names, is_dask, positions
from ridgeformula.data.table import Table
from ridgeformula.errors import RidgeError

T = TypeVar("T")

ROLES = ("weights", "groups", "time")
_FAN_IN = 8


@dataclass(frozen=True)
class Partitions:
    """Tables that are read where their partitions are, and never gathered."""

    frame: Any  # the columns that the model uses
    read: Callable[[pd.DataFrame, dict[str, pd.Series], int], Table]
    preview: Table

    def fold(self, function: Callable[[Table], T], combine: Callable[[T, T], T]) -> T:
        """A fixed tree of merges, so that no schedule and no lost worker can change the result."""
        from dask import delayed

        step = delayed(partial(_apply, function, self.read), traverse=False)
        join = delayed(partial(reduce, combine), traverse=False)
        level = [step(part, number) for number, part in enumerate(self.frame.to_delayed())]
        while len(level) > 1:
            level = [join(level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        return level[0].compute()

    def per_row(self, function: Callable[[Table], Floats]) -> Any:
        series = partial(_apply, partial(Table.series, function=function), self.read, number=0)
        return self.frame.map_partitions(series, meta=(None, float))


def _apply(
    function: Callable[[Table], T], read: Callable[..., Table], part: pd.DataFrame, number: int
) -> T:
    return function(read(part, _roles(part), number))


def _roles(part: pd.DataFrame) -> dict[str, pd.Series]:
    return {role: part[f"({role})"] for role in ROLES if f"({role})" in part}


def partitioned(
    frame: Any, columns: list[str], roles: dict[str, Any], subset: Any, read: Callable[..., Table]
) -> Partitions:
    names = column_names(frame)
    roles = {
        role: frame[frame.columns[positions(names, [str(value)])[0]]]
        if isinstance(value, str | int)
        else value
        for role, value in roles.items()
    }
    for name, value in (*roles.items(), ("subset", subset)):
        if value is not None and not is_dask(value):
            raise RidgeError(f"With a Dask DataFrame, {name} must be a Dask Series of that frame.")
    if subset is not None and not pd.api.types.is_bool_dtype(subset.dtype):
        raise RidgeError("With a Dask DataFrame, subset must hold a boolean for each row.")
    used = frame[list(frame.columns[positions(names, columns)])]
    used = used.assign(**{f"({role})": value for role, value in roles.items()}) if roles else used
    used = used if subset is None else used[subset]
    empty = pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in used.dtypes.items()})
    preview = read(empty, _roles(empty), 0)
    # With no rows to go by, a column of objects may be anything; the survey will tell.
    objects = {str(name) for name, dtype in used.dtypes.items() if dtype == object}  # noqa: E721
    where = {name: at for name, at in preview.where.items() if name not in objects}
    return Partitions(used, read, replace(preview, where=where))
