"""The response of a family: which labels it has, and which values it may take."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from patsy import PatsyError, Treatment

from ridgeformula.core.arrays import Bools, Floats
from ridgeformula.core.family import Family
from ridgeformula.data import guesses
from ridgeformula.design.survey import Profile
from ridgeformula.errors import RidgeError, brief, listing
from ridgeformula.formula.factors import in_order

FOR_TWO_CLASSES = "For two classes, use family='binomial'."
_TWO_CLASSES = "A binomial response has two classes."


def with_labels(family: Family, name: str, profile: Profile, check_data: bool) -> Family:
    """The family with the two labels of a binomial response, if it has any. The event is last."""
    seen = profile.frequencies
    if not family.is_binomial or seen is None or seen.kind in ("boolean", "date"):
        return family
    levels = [level for level in profile.order or in_order(seen.counts) if level in seen.counts]
    if len(levels) == 1:
        raise one_class(name, levels[0])
    if len(levels) > 2:
        if seen.kind == "text" and (fault := guesses.misread(name, seen, in_formula=False)):
            raise RidgeError(f"The response must be numbers or two labels. {fault}")
        rarest = min(levels, key=seen.counts.__getitem__)
        raise RidgeError(
            f"{_TWO_CLASSES} {name} has more: {listing(levels)}; {seen.example(rarest)}. Merge "
            f"classes, leave some out, or model one against the rest: y == {brief(levels[-1])}."
        )
    if check_data:
        guesses.warn_of_odd_levels(name, levels)
    if isinstance(profile.contrast, Treatment):  # as from relevel(): the reference comes first
        try:
            is_event = profile.contrast.code_without_intercept(levels).matrix[:, 0]
        except (ValueError, PatsyError) as error:
            raise RidgeError(f"{name} has the levels {listing(levels)}: {error}.") from error
        levels = [levels[at] for at in np.argsort(is_event)]
    return replace(family, labels=tuple(levels))


def one_class(name: str, value: object) -> RidgeError:
    return RidgeError(
        f"{_TWO_CLASSES} {name} has one class: it is {brief(value)} in all the rows used. Check "
        "the subset, the weights and the missing values."
    )


def check_range(family: Family, y: Floats, name: str, index: pd.Index) -> None:
    """Refuse a response at which the family has no deviance."""
    outside, allowed, remedy = _outside(family, y)
    if outside.any():
        row = int(outside.argmax())
        raise RidgeError(
            f"With the {family.name} family the response must be {allowed}, but {name} is "
            f"{y[row]:.15g} in row {brief(index[row])}. {remedy}"
        )


def _outside(family: Family, y: Floats) -> tuple[Bools, str, str]:
    """The rows that are outside the range, the range in words, and what to do."""
    if family.is_binomial:
        outside = (y < 0) | (y > 1)
        return outside, "0 or 1, or a share between", _binomial_remedy(y) if outside.any() else ""
    # The variance is the mean to this power, at least near 0.
    powers = {"Poisson": 1, "NegativeBinomial": 1, "Gamma": 2, "InverseGaussian": 3}
    power = powers.get(family.name, getattr(family.model, "var_power", 0))
    if power >= 2:
        return y <= 0, "above 0", "Correct that row or, if zeros are real, use family='poisson'."
    remedy = "Correct that row or, if the value is a code for no answer, make it missing."
    return (y < 0) & (power > 0), "0 or more", remedy


def _binomial_remedy(y: Floats) -> str:
    values = np.unique(y)
    if len(values) == 2:
        low, high = values
        return (
            f"If {low:g} and {high:g} are two classes, make it a factor, as with C(y): then "
            f"{high:g} is the event."
        )
    return (
        "For successes among trials, give cbind(successes, failures), or shares with the trials "
        "as weights=. Divide percentages by 100. Of three or more classes, model one against the "
        "rest."
    )
