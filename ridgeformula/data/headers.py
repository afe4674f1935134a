"""Guesses that a file's header was misread, from the traces that pandas leaves of it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

from ridgeformula.data.guesses import IF_RIGHT
from ridgeformula.errors import MisreadDataWarning, RidgeError, listing, suggestion, warn

# What R, Rdatasets, readr, tibble and Parquet call a column of saved row names.
_ROW_NAMES = {"rownames", "row.names", "row_names", "rowname", "...1", "__index_level_0__"}


def header_faults(
    used: Collection[str], responses: Iterable[str], formula: str | None
) -> list[str]:
    """The traces that pandas leaves in column names, unless the formula spells the name out."""
    saved_index = (
        "had no header in the file: it is saved row numbers, or empty. Read the file with "
        "index_col=0 or usecols="
    )
    suspects = used if "Unnamed: " in "".join(used) else ()  # one search clears most tables
    causes = {name: saved_index for name in suspects if name.startswith("Unnamed: ")}
    # polars reads an empty header as "". In exog, that may just be a column that nobody named.
    row_names = _ROW_NAMES if formula is None else _ROW_NAMES | {""}
    for name in sorted(row_names.intersection(used)):
        causes[name] = "is saved row names or numbers. Drop it, or make it the index"
    for response in responses:
        if f"{response}.1" in used:
            causes[f"{response}.1"] = f"is how pandas renames a second {response!r}. Leave it out"
    return [
        f"Column {name!r} {cause}, or "
        + (
            "rename it if you mean it."
            if formula is None
            else f"add + {_quoted(name)} if you mean it."
        )
        for name, cause in causes.items()
        if (name or _quoted(name)) not in (formula or "")
    ]


def _quoted(name: str) -> str:
    return f"`{name}`" if name else 'Q("")'


def warn_of_shifted_columns(frame: pd.DataFrame) -> None:
    """Where each row ends in a separator, pandas takes the first column for the index."""
    index = frame.index
    if isinstance(index, pd.RangeIndex) or any(index.names) or not frame.size:
        return
    if (index.dtype.kind == "f" or not index.is_unique) and frame.iloc[:, -1].isna().all():
        warn(
            "The last column is empty and the index holds data, so the columns may be shifted by "
            f"one. If the file's rows end in a separator, read it with index_col=False. {IF_RIGHT}",
            MisreadDataWarning,
        )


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
