"""Our k in the units of other packages."""

from __future__ import annotations

from ridgeformula.errors import RidgeError, check_choice
from ridgeformula.record import Setting


def units_per_k(package: str, setting: Setting) -> float:
    """The package's penalty that gives the fit of k = 1, or an error if none does."""
    check_choice("package", package, ("glmnet", "sklearn", "statsmodels", "mass"))
    remedy = _obstacle(package, setting)
    if remedy:
        raise RidgeError(f"No single penalty in {package} gives this fit. {remedy}")
    moments = setting.moments
    if package == "glmnet":
        return float(moments.variance[-1]) ** 0.5 / moments.weight
    return 1 / moments.weight if package == "statsmodels" else 1.0


def _obstacle(package: str, setting: Setting) -> str | None:
    layout = setting.layout
    if layout.unpenalized[1:].any():
        return "It would penalise every term: build the model without unpenalized=."
    if layout.standardize is True and layout.factors:
        return (
            "It scales a factor's dummies one by one: build the model with standardize='columns'."
        )
    if package == "mass" and not layout.standardize:
        return "lm.ridge always scales the columns: build the model with standardize='columns'."
    if package == "mass" and setting.weighted:
        return "lm.ridge takes no weights: build the model without weights=."
    if package == "glmnet" and not layout.intercept:
        return "Without an intercept it scales in another way: keep the intercept."
    if package != "mass" and layout.standardize and not layout.intercept:
        return "It scales in another way: keep the intercept, or use standardize=False."
    return None
