"""statsmodels' own OLS, WLS or GLM on a model's design."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

import pandas as pd

from ridgeformula.core.arrays import Floats
from ridgeformula.design.assembly import offset
from ridgeformula.sources.sample import Sample


def to_ols(sample: Sample, exog: Floats) -> Any:
    from ridgeformula.ols.by_name import OLS, WLS  # it imports statsmodels

    table, design = sample.table, sample.design
    offsets = offset(design, table)
    y = pd.Series(sample.endog(), table.index, name=design.response_name)
    x = pd.DataFrame(exog, table.index, design.names)
    weights = None if table.weights is None else table.weights.copy()
    groups = table.keys["groups"].copy() if sample.n_groups else None
    if design.family:
        from ridgeformula.ols.glm import GLM

        family = deepcopy(design.family.model)  # a GLM writes to its family
        glm = GLM(y, x, family, offset=offsets if design.offsets else None, var_weights=weights)
        glm.design, glm.groups = design, groups
        return glm
    y = y - offsets
    model = OLS(y, x) if weights is None else WLS(y, x, weights)
    model.attach(design, offsets, groups)
    return model
