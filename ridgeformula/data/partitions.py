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
_FAN_IN = 8  # results that one task merges


@dataclass(frozen=True)
class Partitions:
    """Tables that are read where their partitions are, and never gathered."""

    frame: Any  # the columns that the model uses, and its roles as "(weights)" and so on
    read: Callable[[pd.DataFrame], Table]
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

    def mapped(self, change: Callable[[Table], Table]) -> Partitions:
        return Partitions(self.frame, partial(_changed, change, self.read), change(self.preview))

    def per_row(self, function: Callable[[Table], Floats]) -> Any:
        series = partial(_apply, partial(Table.series, function=function), self.read, number=0)
        return self.frame.map_partitions(series, meta=(None, float))


def _changed(
    change: Callable[[Table], Table], read: Callable[..., Table], part: pd.DataFrame
) -> Table:
    return change(read(part))


def _apply(
    function: Callable[[Table], T], read: Callable[..., Table], part: pd.DataFrame, number: int
) -> T:
    return function(replace(read(part), number=number))


def roles_in(frame: Any) -> dict[str, Any]:
    """The weights, groups and times that `partitioned` has put beside a frame's columns."""
    return {role: frame[f"({role})"] for role in ROLES if f"({role})" in frame.columns}


def _read(read: Callable[..., Table], columns: list[str], part: pd.DataFrame) -> Table:
    return read([(part, columns)], roles=roles_in(part), whole=False)


def partitioned(
    frame: Any, columns: list[str], roles: dict[str, Any], subset: Any, read: Callable[..., Table]
) -> Partitions:
    """`read` is `read_table` with the model's options. No row is read yet."""
    names, frame = column_names(frame), selectable(frame)
    roles = {
        role: frame[frame.columns[positions(names, [str(value)])[0]]]
        if isinstance(value, str | int)
        else value
        for role, value in roles.items()
    }
    beside = roles if subset is None else {**roles, "subset": subset}
    for name, value in beside.items():
        if not is_dask(value):
            raise RidgeError(f"With a Dask DataFrame, {name} must be a Dask Series of that frame.")
    if subset is not None and not pd.api.types.is_bool_dtype(subset.dtype):
        raise RidgeError("With a Dask DataFrame, subset must hold a boolean for each row.")
    beside = {name: selectable(value) for name, value in beside.items()}
    used = frame[list(frame.columns[positions(names, columns)])]
    if beside:
        join = partial(_joined, list(beside))
        meta = join(used._meta, *(value._meta for value in beside.values()))
        parts = [_partitioned_like(used, value, name) for name, value in beside.items()]
        used = used.map_partitions(
            join, *parts, meta=meta, enforce_metadata=False, align_dataframes=False
        )
    empty = pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in used.dtypes.items()})
    read = partial(_read, read, columns)
    preview = read(empty)
    # An empty column of objects may stand for numbers or text. The survey of the rows decides.
    objects = {str(name) for name, dtype in used.dtypes.items() if dtype == object}  # noqa: E721
    where = {name: at for name, at in preview.where.items() if name not in objects}
    return Partitions(used, read, replace(preview, where=where))


def selectable(data: Any) -> Any:
    """A Dask frame or Series from which any columns can be taken.

    Dask's optimiser fails with a KeyError when it moves a choice of columns past `categorize`.
    Such a graph is run as it was written.
    """
    steps = data.expr.walk() if hasattr(type(data), "expr") else ()
    if not any(type(step).__name__ == "Categorize" for step in steps):
        return data
    from dask.dataframe import from_delayed

    divisions = data.divisions if data.known_divisions else None
    parts = data.to_delayed(optimize_graph=False)
    return from_delayed(parts, data._meta, divisions, verify_meta=False)


def _partitioned_like(frame: Any, values: Any, name: str) -> Any:
    if frame.known_divisions and values.known_divisions and frame.divisions != values.divisions:
        return values.loc[frame.divisions[0] : frame.divisions[-1]].repartition(
            divisions=frame.divisions, force=True
        )
    if frame.npartitions != values.npartitions:
        raise _not_matched(name)
    return values


def _joined(names: list[str], part: pd.DataFrame, *columns: pd.Series) -> pd.DataFrame:
    """A partition with its roles as columns, cut to the subset.

    Dask's own `assign` would match rows by label across partitions, and each file that it reads
    repeats the labels 0, 1, 2, ...
    """
    found = {}
    for name, values in zip(names, columns, strict=True):
        if not values.index.equals(part.index):
            # The frame may have been filtered, which keeps the order of its rows.
            values = values[values.index.isin(part.index)]
            if not (values.index.is_unique and values.index.equals(part.index)):
                raise _not_matched(name)
        found[f"({name})"] = values.array
    keep = found.pop("(subset)", None)
    part = part.assign(**found)
    return part if keep is None else part[keep.to_numpy(bool, na_value=False)]


def _not_matched(name: str) -> RidgeError:
    return RidgeError(
        f"The rows of {name} are not those of the Dask DataFrame, partition by partition. Take it "
        "from the frame that you pass, after any sort, repartition or persist."
    )


def same_column(values: Any, column: Any) -> bool:
    """Whether two Dask Series hold the same rows. It reads them unless they are one object."""
    if values._name == column._name:
        return True
    from dask import compute, delayed

    values, column = selectable(values), selectable(column)
    ours = _partitioned_like(column, values, str(values.name)).to_delayed()
    same = [delayed(_holds)(*pair) for pair in zip(ours, column.to_delayed(), strict=True)]
    return all(compute(*same))


def _holds(values: pd.Series, column: pd.Series) -> bool:
    return bool(values[values.index.isin(column.index)].equals(column))
