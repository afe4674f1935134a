"""statsmodels' own OLS or WLS on a model's design."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ridgeformula.core.arrays import Floats
from ridgeformula.design.assembly import offset
from ridgeformula.design.sample import Sample


def to_ols(sample: Sample, exog: Floats) -> Any:
    from statsmodels.regression.linear_model import OLS, WLS

    table, design = sample.table, sample.design
    y = pd.Series(sample.endog() - offset(design, table), table.index, name=design.response_name)
    x = pd.DataFrame(exog, table.index, design.names)
    model = OLS(y, x) if table.weights is None else WLS(y, x, table.weights.copy())
    model.groups = table.keys["groups"].copy() if sample.n_groups else None
    return model
