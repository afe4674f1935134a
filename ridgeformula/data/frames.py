"""Whatever the user passes as a table, as a pandas DataFrame whose columns can be found by name."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.errors import RidgeError, brief, listing, suggestion, warn


def is_dask(data: object) -> bool:
    return hasattr(data, "map_partitions")


def has_index(data: object) -> bool:
    """Whether the user's rows have labels of their own."""
    parts = data.values() if isinstance(data, Mapping) else [data]
    return any(isinstance(part, pd.DataFrame | pd.Series) for part in parts)


def as_frame(data: Any, name: str = "data") -> pd.DataFrame:
    """A DataFrame that may share memory with `data`. A Series or a dict of scalars is one row."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame().T
    if hasattr(data, "to_pandas"):  # polars and Arrow
        frame = pd.DataFrame(data.to_pandas())
        # Their unordered categories come in order of appearance, which nobody chose.
        for at, dtype in enumerate(frame.dtypes):
            if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
                ordered = dtype.categories.sort_values()
                frame.isetitem(at, frame.iloc[:, at].cat.reorder_categories(ordered))
        return frame
    is_records = isinstance(data, list) and all(isinstance(row, Mapping) for row in data)
    if not (isinstance(data, Mapping) or is_records or getattr(data, "dtype", np.dtype(int)).names):
        raise RidgeError(
            f"{name} must be a table with named columns (pandas, polars, Arrow, Dask, or a dict "
            f"of columns), not {type(data).__name__}. Read a file with pd.read_csv first, and "
            "collect() a lazy polars frame."
        )
    try:
        if isinstance(data, Mapping):
            one_row = not any(map(pd.api.types.is_list_like, data.values()))
            return pd.DataFrame([data] if one_row else dict(data))
        return pd.DataFrame(data)
    except (ValueError, TypeError) as error:
        raise RidgeError(f"The columns of {name} do not make a table: {error}.") from None


def column_names(frame: Any) -> list[str]:
    """Column labels as a formula writes them: the integer 0 is `0`."""
    labels: list[Any] = (
        np.asarray(frame.columns).tolist()
        if frame.columns.dtype.kind == "O"
        else frame.columns.tolist()
    )
    return labels if set(map(type, labels)) == {str} else list(map(str, labels))


def positions(names: list[str], wanted: Collection[str], frame: Any = None) -> list[int]:
    """Where the wanted columns are, in the table's order. Each must be there exactly once."""
    chosen = set(wanted)
    if len(chosen) == len(names) and not chosen.difference(names):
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


def unknown_column(name: str, names: Collection[str], frame: Any = None) -> RidgeError:
    """The error for a name that is no column, with the likeliest cause."""
    found = f"There is no column {name!r}."
    shown = f"{found} The table's columns are {listing(names)}"
    for separator in (";", "\t", "|", ",", " "):
        if len(names) == 1 and name in map(str.strip, next(iter(names)).split(separator)):
            option = r"sep=r'\s+'" if separator == " " else f"sep={separator!r}"
            comma = ", and decimal=',' if its numbers have commas" * (separator == ";")
            return RidgeError(f"{shown}. Read the file with {option}{comma}.")
    unnamed = sum(other.startswith("Unnamed: ") for other in names)
    if len(names) == 1 or unnamed > 1 or name in _first_cells(frame):
        return RidgeError(
            f"{shown}. If the file has a title above its header, read it with skiprows= or "
            "header=; if it has another separator, with sep=."
        )
    if isinstance(frame, pd.DataFrame) and name in frame.index.names:
        return RidgeError(f"{found} It is the index: pass data.reset_index().")
    return RidgeError(f"{found} {suggestion(name, names, 'columns')}")


def _first_cells(frame: Any) -> Iterable[str]:
    if not isinstance(frame, pd.DataFrame):
        return ()
    return {str(cell).strip() for cell in frame.iloc[:10, :200].to_numpy().ravel()}


def check_header(frame: Any, used: list[str], response: str, formula: str = "") -> None:
    """Look for the traces that pandas leaves when a file's header does not match its rows."""
    suspects = (
        [name for name in used if name.startswith("Unnamed: ")]
        if "Unnamed: " in "".join(used)
        else []
    )
    causes = dict.fromkeys(
        suspects,
        "had no header in the file: saved row numbers, or an empty column. "
        "Read the file with index_col=0 or usecols=",
    )
    if f"{response}.1" in used:
        causes[f"{response}.1"] = f"is how pandas renames a second {response!r}. Drop it"
    for name, cause in causes.items():
        if name not in formula:
            raise RidgeError(
                f"The model would use {name!r}, which {cause}, or name it in a formula: `{name}`."
            )
    index = frame.index if isinstance(frame, pd.DataFrame) else None
    if index is None or isinstance(index, pd.RangeIndex) or any(index.names):
        return
    if (
        len(index)
        and (index.dtype.kind == "f" or not index.is_unique)
        and frame.iloc[:, -1].isna().all()
    ):
        warn(
            "The last column is empty and the index holds data, so the columns may be shifted by "
            "one. If the file's rows end in a separator, read it with index_col=False."
        )


def align(values: Any, index: pd.Index, name: str) -> pd.Series:
    """One value for each row of a table. A Series is matched by label, the rest by position."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series):
        if values.index.equals(index):
            return values
        if values.index.is_unique and index.isin(values.index).all():
            return values.reindex(index)
        stray = index[~index.isin(values.index)]
        cause = f"has no row {brief(stray[0])}" if len(stray) else "repeats labels in another order"
        raise RidgeError(
            f"The index of {name} {cause}, so it cannot be matched with the table's. Give both "
            f"the same index, or pass {name}.to_numpy() to match by position."
        )
    series = as_series(values, name)
    if len(series) != len(index):
        raise RidgeError(
            f"{name} has {len(series):,} values and the table {len(index):,} rows. "
            "Give one value for each row."
        )
    return series.set_axis(index)


def as_series(values: Any, name: str) -> pd.Series:
    """One column of values."""
    if isinstance(values, pd.Series):
        return values
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    listed = pd.api.types.is_list_like(values, allow_sets=False) and not isinstance(values, Mapping)
    if not listed or getattr(values, "ndim", 1) != 1 or is_dask(values):
        got = f"shape {values.shape}" if isinstance(values, np.ndarray) else type(values).__name__
        raise RidgeError(f"{name} must be one column with a value for each row; got {got}.")
    return pd.Series(values)
