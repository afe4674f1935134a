"""The spread of a fit's errors as the plain values of format 3, and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from ridgeformula.inference.spread import MOST_SLOPE, Spread
from ridgeformula.storage.fields import POSITIVE, Field


def describe_spread(spread: Spread | None) -> dict[str, Any] | None:
    if spread is None:
        return None
    return {
        "centre": spread.centre,
        "unit": spread.unit,
        "low": spread.low,
        "high": spread.high,
        "slope": spread.slope,
        "size_at_centre": spread.at_centre,
        "reach": spread.reach,
        "quantiles": np.array(spread.quantiles),
        "usual_variance": spread.usual,
        "left_out_mse": spread.mse,
        "level": spread.level,
    }


def read_spread(field: Field) -> Spread:
    low, quantiles = field["low"].number(), field["quantiles"].floats(None)
    rising = len(quantiles) in (2, 33) and (np.diff(quantiles) >= 0).all()
    field["quantiles"].require(rising, "are not 2 or 33 rising numbers")
    return Spread(
        centre=field["centre"].number(),
        unit=field["unit"].number(POSITIVE),
        low=low,
        high=field["high"].number(low),
        slope=field["slope"].number(-MOST_SLOPE, MOST_SLOPE),
        at_centre=field["size_at_centre"].number(POSITIVE),
        reach=field["reach"].number(POSITIVE),
        quantiles=tuple(quantiles.tolist()),
        usual=field["usual_variance"].number(0),
        mse=field["left_out_mse"].number(0),
        level=field["level"].number(0),
    )
