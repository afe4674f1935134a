"""Real regression data that ships with the package."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from ridgeformula.errors import check_choice

__all__ = ["NAMES", "describe", "load"]

NAMES = (
    "gasoline",
    "hald",
    "hitters",
    "hockey",
    "insurance",
    "longley",
    "macro",
    "meats",
    "mice",
    "mtcars",
    "pima",
    "pollution",
    "states",
    "wages",
)


def load(name: str) -> pd.DataFrame:
    """Return a data set as a new DataFrame.

    Parameters
    ----------
    name : str
        Small classics: "hald", "hitters", "longley", "mtcars", "pollution". Spectra: "gasoline",
        and "meats" with three responses. A panel: "states". A quarterly series: "macro". Games
        between teams: "hockey". Genetic markers and cages: "mice". Skewed earnings: "wages".
        A yes-or-no diagnosis: "pima". Counts of claims with an exposure: "insurance".

    Returns
    -------
    DataFrame

    See Also
    --------
    describe : What the columns mean, and the source.

    Examples
    --------
    >>> datasets.load("pollution").shape
    (60, 16)
    """
    table = pd.read_csv(_path(name, "csv"), index_col="model" if name == "mtcars" else None)
    if name == "macro":
        table["quarter"] = pd.PeriodIndex(table["quarter"], freq="Q")
    if name == "hockey":
        table["date"] = pd.to_datetime(table["date"])
    return table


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
