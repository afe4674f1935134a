"""statsmodels' own OLS or WLS on a model's design."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ridgeformula.core.arrays import Floats
from ridgeformula.design.assembly import offset
from ridgeformula.sources.sample import Sample


def to_ols(sample: Sample, exog: Floats) -> Any:
    from ridgeformula.ols.by_name import OLS, WLS  # it imports statsmodels

    table, design = sample.table, sample.design
    offsets = offset(design, table)
    y = pd.Series(sample.endog() - offsets, table.index, name=design.response_name)
    x = pd.DataFrame(exog, table.index, design.names)
    model = OLS(y, x) if table.weights is None else WLS(y, x, table.weights.copy())
    model.attach(design, offsets, table.keys["groups"].copy() if sample.n_groups else None)
    return model
