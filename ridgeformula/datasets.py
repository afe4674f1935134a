"""Classic regression data that ships with the package."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from ridgeformula.errors import check_choice

__all__ = ["NAMES", "describe", "load"]

NAMES = ("gasoline", "hald", "hitters", "longley", "mtcars", "pollution")


def load(name: str) -> pd.DataFrame:
    """Return a data set as a new DataFrame.

    Parameters
    ----------
    name : {"gasoline", "hald", "hitters", "longley", "mtcars", "pollution"}

    Examples
    --------
    >>> datasets.load("pollution").shape
    (60, 16)
    """
    return pd.read_csv(_path(name, "csv"), index_col="model" if name == "mtcars" else None)


def describe(name: str) -> str:
    """Return what a data set's columns mean and where it comes from.

    Examples
    --------
    >>> print(datasets.describe("hald"))
    Heat from setting cement: 13 mixes...
    """
    return _path(name, "txt").read_text(encoding="utf-8")


def _path(name: str, suffix: str) -> Path:
    check_choice("The data set", name, NAMES)
    # A wheel has the files inside the package, and a clone has them beside it.
    installed = Path(__file__).with_name("_data")
    folder = installed if installed.is_dir() else installed.parents[1] / "datasets"
    return folder / f"{name}.{suffix}"
