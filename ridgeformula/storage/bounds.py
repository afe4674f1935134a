"""A fit's bounds in a file."""

from __future__ import annotations

from typing import Any

import numpy as np

from ridgeformula.core.bounds import Bounds
from ridgeformula.storage.fields import Field


def describe_bounds(bounds: Bounds | None) -> dict[str, Any] | None:
    return None if bounds is None else {"low": bounds.low, "high": bounds.high}


def read_bounds(field: Field, coefficients: np.ndarray) -> Bounds | None:
    if field.value is None:
        return None
    low, high = (
        field[key].floats(len(coefficients), least=-np.inf, most=np.inf) for key in ("low", "high")
    )
    field.require(((low <= coefficients) & (coefficients <= high)).all(), "do not hold the fit")
    return Bounds(low, high)
