"""Our k in the units of other packages."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from ridgeformula.core.penalty import Penalty
from ridgeformula.design.spec import Design
from ridgeformula.errors import RidgeError, check_choice
from ridgeformula.record import DataSummary

Package: TypeAlias = Literal["glmnet", "sklearn", "statsmodels", "mass"]


def units_per_k(package: Package, design: Design, data: DataSummary, penalty: Penalty) -> float:
    """The package's penalty that gives the fit of k = 1, or an error if none does."""
    check_choice("package", package, ("glmnet", "sklearn", "statsmodels", "mass"))
    remedy = _obstacle(package, data, penalty)
    if remedy:
        raise RidgeError(f"No single penalty in {package} gives this fit. {remedy}")
    moments = data.moments
    if package == "glmnet":
        return float(moments.y_variance[0] ** 0.5 * penalty.ratio[1:].mean()) / moments.weight
    return 1 / moments.weight if package == "statsmodels" else 1.0


def _obstacle(package: str, data: DataSummary, penalty: Penalty) -> str | None:
    if package != "glmnet" and (penalty.ratio[1:] != 1).any():
        return (
            "It would penalise every term alike: build the model without unpenalized= or "
            "penalty_factor=."
        )
    floored = not np.allclose(penalty.scale, data.moments.spread(penalty.intercept), 1e-12, 0)
    if penalty.standardize is True and (penalty.recoding is not None or floored):
        return "It scales dummies one by one: build the model with standardize='columns'."
    if package == "mass" and not penalty.standardize:
        return "lm.ridge always scales the columns: build the model with standardize='columns'."
    if package == "mass" and data.weighted:
        return "lm.ridge takes no weights: build the model without weights=."
    if package == "glmnet" and not penalty.intercept:
        return "Without an intercept it scales in another way: keep the intercept."
    if package != "mass" and penalty.standardize and not penalty.intercept:
        return "It scales in another way: keep the intercept, or use standardize=False."
    return None
