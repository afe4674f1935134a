"""From the linear predictor to the scale that is asked for: a family's mean, or y's own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.family import Family
from ridgeformula.design.spec import DesignSpec
from ridgeformula.errors import RidgeError, check_choice
from ridgeformula.formula.expression import columns_of
from ridgeformula.inference import retransformation
from ridgeformula.inference.retransformation import Transformation, transform_of
from ridgeformula.record import Record

Scale = Literal["formula", "response", "link"]


@dataclass(frozen=True)
class BackTransform:
    """From the mean of a response such as log(y) to the mean of y."""

    transform: Transformation
    smearing: dict[str, float]

    def __call__(self, means: Floats) -> Floats:
        return self.transform.mean(means, self.smearing)

    def slope(self, means: Floats) -> Floats:
        return self.transform.slope(means, self.smearing)

    def of_ends(self, ends: Floats) -> Floats:
        """The ends (n, 2) of intervals for the mean."""
        return np.sort(self(ends))


@dataclass(frozen=True)
class InverseLink:
    """From a family's linear predictor to its mean, with the members of `BackTransform`."""

    family: Family

    def __call__(self, means: Floats) -> Floats:
        return self.family.mean(means)

    def slope(self, means: Floats) -> Floats:
        return np.abs(self.family.slope(means))

    def of_ends(self, ends: Floats) -> Floats:
        """Not every link keeps them among the means that the family can have."""
        if self.family.name == "Gaussian":
            return _in_order(self(ends))
        if hasattr(self.family.model.link, "power"):  # then only a positive eta has a mean
            ends = np.maximum(ends, 0.0)
        return _in_order(self(ends)).clip(0, 1 if self.family.is_binomial else np.inf)


def _in_order(ends: Floats) -> Floats:
    """Each pair with its lower end first. Sorting rows of two takes many times as long."""
    swapped = ends[..., 0] > ends[..., 1]
    if swapped.any():
        ends[swapped] = ends[swapped][:, ::-1]
    return ends


def label(design: DesignSpec, scale: str) -> str:
    """What a prediction on this scale is of."""
    name, family = design.response_name, design.family
    if family is None:
        columns = columns_of(design.responses[0].operand)
        return columns[0] if scale == "response" and columns else name
    if family.is_binomial:
        name = f"P({name} = {family.labels[1]})" if family.labels else f"P({name})"
    return f"{family.link_name.lower()} {name}" if scale == "link" else name


def back_transform(
    record: Record, scale: object, fit: Estimate | None = None
) -> BackTransform | InverseLink | None:
    """None if the linear predictor is what is asked for. `fit` is the fit at another k."""
    check_choice("scale", scale, get_args(Scale))
    family = record.design.family
    if scale == "link" or (scale == "formula" and family is None):
        return None
    if family is not None:
        if scale == "response" and transform_of(record.design) not in (None, Transformation()):
            raise RidgeError(
                f"With a family, scale='response' cannot undo {record.design.response_name}. "
                "Leave it out for the mean of that, or fit the column itself."
            )
        return InverseLink(family)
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
