"""A sample from a formula and a table."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Bools
from ridgeformula.core.family import Family
from ridgeformula.data import frames
from ridgeformula.data.frames import align, as_frame, as_series, column_names, is_dask
from ridgeformula.data.headers import unknown_column, warn_of_shifted_columns
from ridgeformula.data.partitions import partitioned, same_column
from ridgeformula.data.table import Part, read_table
from ridgeformula.design.spec import declared_factors
from ridgeformula.errors import RidgeError, brief
from ridgeformula.formula.expression import Expression, Operand, UnknownColumn, columns_of
from ridgeformula.formula.missing import gaps_when_filled, term_gaps
from ridgeformula.formula.parsing import expressions, parse
from ridgeformula.formula.scope import capture
from ridgeformula.sources.imputing import sample_of_table
from ridgeformula.sources.sample import Sample


def sample_from_formula(
    text: str,
    data: Any,
    roles: dict[str, Any],
    subset: Any,
    missing: str,
    caller: Mapping[str, Any],
    check_data: bool,
    family: Family | None,
) -> Sample:
    """`roles` holds the "weights", "groups" and "time" that were given, as names or values."""
    if not isinstance(text, str):
        raise RidgeError(
            f"The formula must be text such as 'y ~ a + b', not {type(text).__name__}. "
            "It comes first: from_formula(formula, data)."
        )
    frame = frames.as_table(data)
    names = column_names(frame)
    roles = {role: _one_column(role, value, frame, names) for role, value in roles.items()}
    # A column of the table has its role whether it is passed by name or as a Series.
    left_out = {
        role: name
        for role, value in roles.items()
        if (name := _name_in(value, frame, names)) is not None
    }
    try:
        formula = parse(text, names, left_out.values())
        operands = [*formula.responses, *formula.offsets, *formula.compound]
        computed = list(dict.fromkeys(expressions(operands)))
        scope = capture(computed, caller)
    except UnknownColumn as error:
        raise _unknown(error.args[0], text, names, frame) from None
    gaps = term_gaps(computed, formula.heads + operands, scope)
    if missing == "impute":
        if is_dask(frame):
            raise RidgeError(
                "missing='impute' needs all rows in one process, and this is a Dask DataFrame. "
                "Pass data.compute() or a sample of it. The results can predict a Dask DataFrame."
            )
        needed = [*formula.responses, *formula.offsets, *left_out.values()]
        gaps = gaps_when_filled(formula.heads + formula.compound, needed, scope)
    wanted = _columns_used(formula.heads + operands, computed)
    for name in scope.keys() & map(str.strip, names) if scope and check_data else ():
        if name not in names:  # the caller's variable would hide a header's stray space
            raise unknown_column(name, names, frame)
    factors = declared_factors(list(computed))
    read = partial(
        read_table, factors=factors, missing=missing, computed=gaps, check_data=check_data
    )
    if is_dask(frame):
        partitions = partitioned(frame, list(wanted), roles, subset, read)
        return Sample.learn(formula, partitions, scope, family, left_out)
    if not isinstance(frame, pd.DataFrame):
        frame = as_frame(frame, columns=[*wanted, *left_out.values()])
        names = column_names(frame)
    if not frames.has_index(data):
        _refuse_unmatched_labels(frame, **roles, subset=subset)
    if check_data:
        warn_of_shifted_columns(frame)
    aligned = {
        role: _column(frame, str(value))
        if isinstance(value, str | int)
        else align(value, frame.index, role)
        for role, value in roles.items()
    }
    mask = None if subset is None else _mask(subset, frame.index)
    table = read([Part(frame, wanted, names)], roles=aligned, subset=mask)
    return sample_of_table(formula, table, missing, scope, family, left_out)


def _one_column(role: str, value: Any, frame: Any, names: list[str]) -> Any:
    """A role as it was given, or the name in a list of one. Several columns are refused."""
    if is_dask(value) and value.ndim > 1:
        value = list(value.columns) if len(value.columns) > 1 else value[value.columns[0]]
    if isinstance(value, list | tuple) and value and (is_dask(frame) or len(value) != len(frame)):
        known = {item for item in value if isinstance(item, str)}.intersection(names)
        if len(known) == len(value) == 1:
            return value[0]
        if len(known) == len(value) or any(map(is_dask, value)):
            raise frames.not_one_column(role, f"{len(value)} columns")
    return value


def _columns_used(operands: list[Operand], computed: list[Expression]) -> Collection[str]:
    """The operands that are not `computed`, and then the columns of those that are."""
    used: dict[Any, None] = dict.fromkeys(operands)
    for expression in computed:
        del used[expression]
        used |= dict.fromkeys(columns_of(expression))
    return used


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    return frame.iloc[:, frames.positions(column_names(frame), [name], frame)[0]]


def _refuse_unmatched_labels(frame: pd.DataFrame, **options: Any) -> None:
    """A table without an index has no labels to match a Series with, and its order may be any."""
    for name, value in options.items():
        if isinstance(value, pd.Series) and not value.index.equals(frame.index):
            raise RidgeError(
                f"{name} has an index and the table has none. Pass {name}.to_numpy(), in the "
                "order of the table's rows."
            )


def _name_in(value: Any, frame: Any, names: list[str]) -> str | None:
    """The column of the table that a name or a column of values stands for, if there is one."""
    if isinstance(value, str | int):
        return str(value)
    value = frames.in_pandas(value)  # an Arrow column shows its name only as a Series
    if isinstance(value, pd.DataFrame) and value.shape[1] == 1:
        value = value.iloc[:, 0]
    name = str(getattr(value, "name", None))
    if names.count(name) != 1 or is_dask(value) != is_dask(frame):
        return None
    if is_dask(frame):
        return name if same_column(value, frame[frame.columns[names.index(name)]]) else None
    column = _column(as_frame(frame, columns=[name]), name)
    if value.index.is_unique and column.index.isin(value.index).all():
        value = value.reindex(column.index)
    if len(value) != len(column):
        return None
    if value.dtype != column.dtype:  # as after a conversion from polars or Arrow
        value, column = (c.astype(object).where(c.notna(), None) for c in (value, column))
    return name if value.set_axis(column.index).equals(column) else None


def _unknown(name: str, text: str, names: list[str], frame: Any) -> RidgeError:
    for other in names:  # a name such as a-b, written without its backticks
        bare = other.replace(".", "_").isidentifier()
        if not bare and name in other and name != other.strip() and other in text:
            return RidgeError(f"There is no column {name!r}. Write `{other}` in backticks.")
    return unknown_column(name, names, frame)


def _mask(subset: Any, index: pd.Index) -> Bools:
    """The rows that `subset` picks, by booleans or by index labels."""
    if isinstance(subset, str):
        raise RidgeError(f"subset takes booleans or index labels. Pass data.eval({subset!r}).")
    values = as_series(subset, "subset")
    if pd.api.types.infer_dtype(values, skipna=True) == "boolean":
        flags = align(subset, index, "subset").astype("boolean")
        return np.asarray(flags.to_numpy(bool, na_value=False))
    absent = values[~values.isin(index)]
    if len(absent) or values.duplicated().any():
        cause = (
            f"{brief(absent.iloc[0])} is not in the index" if len(absent) else "it repeats a label"
        )
        raise RidgeError(
            f"subset takes a boolean for each row or distinct index labels, and {cause}."
        )
    return np.asarray(index.isin(values))
