"""Results from a file."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike

from ridgeformula import storage
from ridgeformula.results.names import ModelNames
from ridgeformula.results.ridge import RidgeResults
from ridgeformula.results.several import MultiResults


def load(
    path: str | PathLike[str], namespace: Mapping[str, object] | None = None
) -> RidgeResults | MultiResults:
    """Open results that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
    namespace : mapping, optional
        Your own functions that the formula calls, by name.

    Returns
    -------
    RidgeResults, or MultiResults if several responses were saved together

    Raises
    ------
    RidgeError
        If the file is damaged, is from a later release, or needs a function that is not given.

    Examples
    --------
    >>> results.save("pollution.ridge")
    >>> load("pollution.ridge").predict(data).equals(results.predict(data))
    True
    """
    records = storage.read(path, namespace or {})
    model = ModelNames(storage.joint_design(records))
    return RidgeResults(model, records[0]) if len(records) == 1 else MultiResults(model, records)
