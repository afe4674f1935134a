"""Predictions on the scale of the response's own column."""

from __future__ import annotations

from dataclasses import dataclass

from ridgeformula.core.arrays import Floats
from ridgeformula.core.estimate import Estimate
from ridgeformula.errors import RidgeError, check_choice
from ridgeformula.inference import retransformation
from ridgeformula.inference.retransformation import Transformation, transform_of
from ridgeformula.record import Record


@dataclass(frozen=True)
class BackTransform:
    """From the mean of a response such as log(y) to the mean of y."""

    transform: Transformation
    smearing: dict[str, float]

    def __call__(self, means: Floats) -> Floats:
        return self.transform.mean(means, self.smearing)

    def slope(self, means: Floats) -> Floats:
        return self.transform.slope(means, self.smearing)


def back_transform(
    record: Record, scale: object, fit: Estimate | None = None
) -> BackTransform | None:
    """None if the formula's scale is the one asked for. `fit` is the fit at another k."""
    check_choice("scale", scale, ("formula", "response"))
    if scale == "formula":
        return None
    transform, name = transform_of(record.design), record.design.response_name
    if transform is None:
        raise RidgeError(
            f"scale='response' cannot undo {name}. It knows logarithms, square roots and cube "
            "roots of one column, which may be shifted or scaled, as in log10(y + 1). Predict "
            "without it, and transform the predictions yourself."
        )
    if transform == Transformation():
        return None
    if fit is not None and fit.k != record.fit.k and transform.moment_names:
        return BackTransform(transform, retransformation.smearing(record.training.sample, fit))
    if not record.rows.smearing.keys() >= set(transform.moment_names):
        raise RidgeError(
            f"To undo {name}, scale='response' needs a mean of the residuals, which files from "
            "before it existed do not hold. Fit and save again."
        )
    return BackTransform(transform, record.rows.smearing)
