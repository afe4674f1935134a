"""Whatever the user passes as a table, as a pandas DataFrame whose columns can be found by name."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.data.columns import EXACT_INTEGERS
from ridgeformula.data.headers import unknown_column
from ridgeformula.errors import RidgeError, brief, listing

_ONE_COLUMN = {
    "groups": "There is one level of grouping. For a panel, give the unit as groups= and the "
    "period as time=. For nested groups, give the outer one.",
    "time": "Combine the parts of a time into one column, as with pd.to_datetime.",
}


def is_dask(data: object) -> bool:
    return hasattr(type(data), "map_partitions")


def has_index(data: object) -> bool:
    """Whether the user's rows have labels of their own."""
    parts = data.values() if isinstance(data, Mapping) else [data]
    return any(isinstance(part, pd.DataFrame | pd.Series) for part in parts)


def _is_columnar(data: object) -> bool:
    """Whether this is a polars or Arrow table, from which some columns can be converted alone."""
    return _library(data) in ("polars", "pyarrow") and all(
        hasattr(data, member) for member in ("schema", "to_pandas")
    )


def _library(data: object) -> str:
    return type(data).__module__.partition(".")[0]


def _arrow_index(table: Any) -> list[str]:
    """The columns in which an Arrow table keeps the index of the pandas frame that it was."""
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in stored if isinstance(name, str) and name in table.schema.names]


def _from_columnar(data: Any, columns: Collection[str]) -> pd.DataFrame:
    names, wanted = column_names(data), set(columns)
    if not wanted or not wanted.issubset(names):  # the error for an absent column shows them all
        wanted = set(names)
    if _library(data) == "pyarrow":
        wanted.update(_arrow_index(data))
        found = [at for at, name in enumerate(data.schema.names) if name in wanted]
        data = data.select(found)
        return _exact(data.to_pandas(), lambda name: data[str(name)].to_pylist())
    data = data[[name for name in names if name in wanted]]
    frame = _exact(data.to_pandas(), lambda name: data[name].to_list())
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            # An Enum declares its order. A Categorical has the order in which its values came.
            is_enum = type(data.schema[name]).__name__ == "Enum"
            order = (
                list(data.schema[name].categories) if is_enum else dtype.categories.sort_values()
            )
            frame[name] = frame[name].cat.set_categories(order, ordered=is_enum)
    return frame


def _exact(frame: pd.DataFrame, original: Callable[[Any], Any]) -> pd.DataFrame:
    """With the integers back that pandas rounded when it made them floats for the sake of a gap."""
    gaps = frame.isna().to_numpy(bool).any(axis=0)
    if not gaps.any():
        return frame
    gappy = frame.loc[:, gaps].select_dtypes("float64")
    for name in gappy.columns[(gappy.abs().max() >= EXACT_INTEGERS).to_numpy()]:
        values = original(name)
        if pd.api.types.infer_dtype(values, skipna=True) in ("integer", "integer-na"):
            frame[name] = np.array(values, object)
    return frame


def as_frame(data: Any, name: str = "data", columns: Collection[str] = ()) -> pd.DataFrame:
    """A DataFrame that may share memory with `data`. A Series or a dict of scalars is one row.

    If `columns` are given, it may lack the others.
    """
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame().T
    if _is_columnar(data):
        return _from_columnar(data, columns)
    if hasattr(data, "to_pandas"):
        return pd.DataFrame(data.to_pandas())
    is_records = isinstance(data, list) and all(isinstance(row, Mapping) for row in data)
    is_mapping = isinstance(data, Mapping) and not hasattr(data, "tocsr")  # as a DOK matrix is
    if not (is_mapping or is_records or getattr(data, "dtype", np.dtype(int)).names):
        raise RidgeError(
            f"{name} must be a table with named columns (pandas, polars, Arrow, Dask, or a dict "
            f"of columns), not {type(data).__name__}. Read a file with pd.read_csv first, and "
            "collect() a lazy polars frame."
        )
    try:
        if isinstance(data, Mapping):
            if not any(map(pd.api.types.is_list_like, data.values())):
                return pd.DataFrame([data])
            given = {key: _unlabelled(values) for key, values in data.items()}
            return _exact(pd.DataFrame(given), given.__getitem__)
        frame = pd.DataFrame(data)
        return _exact(frame, lambda name: [row.get(name) for row in data]) if is_records else frame
    except (ValueError, TypeError) as error:
        raise RidgeError(f"The columns of {name} do not make a table: {error}.") from None


def as_table(data: Any) -> Any:
    """Something with `column_names`. Dask, polars and Arrow wait until the columns are chosen."""
    return data if is_dask(data) or _is_columnar(data) else as_frame(data)


def _unlabelled(values: Any) -> Any:
    """A polars or Arrow column as an array that keeps its categories."""
    return in_pandas(values).array if _library(values) in ("polars", "pyarrow") else values


def in_pandas(values: Any) -> Any:
    """Another library's column or table, converted as the columns of `data` are."""
    if _is_columnar(values):
        return _from_columnar(values, ())
    if _library(values) == "polars" and hasattr(values, "to_frame"):
        return _from_columnar(values.to_frame(), ()).iloc[:, 0]
    if _library(values) == "pyarrow" and hasattr(values, "to_pylist"):
        return _exact_series(values.to_pandas(), values.to_pylist)
    return values.to_pandas() if hasattr(values, "to_pandas") else values


def _exact_series(series: pd.Series, original: Callable[[], Any]) -> pd.Series:
    return _exact(series.to_frame(0), lambda _: original())[0].rename(series.name)


def column_names(frame: Any) -> list[str]:
    """Column labels as a formula writes them: the integer 0 is `0`."""
    if _is_columnar(frame):
        if _library(frame) == "polars":
            return list(frame.columns)
        index = _arrow_index(frame)
        return [name for name in frame.schema.names if name not in index]
    # NumPy lists text faster than pandas does, but it would turn dates into integers.
    columns = np.asarray(frame.columns) if frame.columns.dtype.kind == "O" else frame.columns
    labels: list[Any] = columns.tolist()
    return labels if set(map(type, labels)) == {str} else list(map(str, labels))


def positions(names: list[str], wanted: Collection[str], frame: Any = None) -> list[int]:
    """Where the wanted columns are, in the table's order. Each must be there exactly once."""
    chosen = set(wanted)
    if len(chosen) == len(names) and chosen == set(names):
        return list(range(len(names)))
    found = [at for at, name in enumerate(names) if name in chosen]
    if not chosen.issubset(names):
        raise unknown_column(next(name for name in wanted if name not in names), names, frame)
    if len(found) > len(chosen):
        repeats = pd.Index([names[at] for at in found])
        raise RidgeError(
            f"The table has more than one column named {listing(repeats[repeats.duplicated()])}. "
            "Rename or drop one of them."
        )
    return found


def align(values: Any, index: pd.Index, name: str) -> pd.Series:
    """One value for each row of a table. A Series is matched by label, the rest by position."""
    series = as_series(values, name)
    if not isinstance(values, pd.Series | pd.DataFrame):
        if len(series) != len(index):
            each = "Give one value for each row."
            raise RidgeError(
                f"{name} has {len(series):,} values and the table {len(index):,} rows. "
                + (_ONE_COLUMN.get(name, each) if _lists_columns(series) else each)
            )
        return series.set_axis(index)
    if series.index.equals(index):
        return series
    stray = index[~index.isin(series.index)]
    if series.index.is_unique and not len(stray):
        return series.reindex(index)
    cause = f"has no row {brief(stray[0])}" if len(stray) else "repeats labels in another order"
    raise RidgeError(
        f"The index of {name} {cause}, so it cannot be matched with the table's. Give both "
        f"the same index, or pass {name}.to_numpy() to match by position."
    )


def _lists_columns(series: pd.Series) -> bool:
    """Whether these look like a few columns or their names, and not like values."""
    return 1 < len(series) < 5 and all(isinstance(v, str) or np.ndim(v) for v in series)


def not_one_column(name: str, got: str) -> RidgeError:
    hint = _ONE_COLUMN.get(name, "")
    message = f"{name} must be one column with a value for each row; got {got}. {hint}"
    return RidgeError(message.rstrip())


def as_series(values: Any, name: str) -> pd.Series:
    """One column of values."""
    if isinstance(values, pd.Series):
        return values
    values = in_pandas(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    if hasattr(values, "tocsr") and values.shape[1:] in ((), (1,)):
        values = values.toarray()
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    listed = pd.api.types.is_list_like(values, allow_sets=False) and not isinstance(values, Mapping)
    if not listed or getattr(values, "ndim", 1) != 1 or is_dask(values):
        got = f"shape {values.shape}" if isinstance(values, np.ndarray) else type(values).__name__
        raise not_one_column(name, got)
    series = pd.Series(values)
    return _exact_series(series, lambda: values) if isinstance(values, list | tuple) else series
