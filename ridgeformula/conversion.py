"""Our k in the units of other packages, where they would fit the same model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from ridgeformula.core.penalty import Penalty
from ridgeformula.design.spec import DesignSpec, Subterm
from ridgeformula.errors import RidgeError, check_choice, listing
from ridgeformula.record import DataSummary

Package: TypeAlias = Literal["glmnet", "sklearn", "statsmodels", "mass"]


# The links with which scikit-learn has each family: LogisticRegression, and TweedieRegressor with
# its special cases. statsmodels divides the likelihood of all but a few by a dispersion that moves.
_IN_SKLEARN = {"Binomial": "Logit"} | dict.fromkeys(
    ("Gaussian", "Poisson", "Gamma", "InverseGaussian", "Tweedie"), "Log"
)
_IN_STATSMODELS = ("Binomial", "Poisson", "NegativeBinomial")


@dataclass(frozen=True)
class Units:
    """A package's penalty is ``per_k * k``, or else its inverse, as LogisticRegression's C is."""

    per_k: float
    inverse: bool = False

    @classmethod
    def of(
        cls, package: Package, design: DesignSpec, data: DataSummary, penalty: Penalty, nobs: int
    ) -> Units:
        """Or an error with all that prevents the package from giving the same fit."""
        check_choice("package", package, get_args(Package))
        if penalty.smooths:
            raise RidgeError(
                f"No single penalty in {package} gives this fit, since {listing(penalty.smooths)} "
                "has a penalty of its own. Use ns() or plain columns instead."
            )
        obstacles = [*_in_family(package, design)] or [
            *_in_coding(package, design, data),
            *_in_penalty(package, design, data, penalty),
        ]
        if obstacles:
            raise RidgeError(
                f"No single penalty in {package} gives this fit. {' '.join(obstacles)}"
            )
        moments, family = data.moments, design.family
        if package == "glmnet":
            # It scales y for least squares alone. It rescales penalty.factor to a mean of 1, over
            # constant columns too.
            y_scale = 1.0 if family else moments.y_variance[0] ** 0.5
            return cls(float(y_scale * penalty.ratio[1:].mean()) / moments.weight)
        if package == "statsmodels":  # WLS divides by the sum of the weights, and GLM by the rows
            return cls(1 / (nobs if family else moments.weight))
        if family is None:
            return cls(1.0)
        return cls(1.0, inverse=True) if family.is_binomial else cls(1 / moments.weight)

    def from_k(self, k: float) -> float:
        return _reciprocal(k * self.per_k) if self.inverse else k * self.per_k

    def to_k(self, value: float) -> float:
        return (_reciprocal(value) if self.inverse else value) / self.per_k


def _reciprocal(value: float) -> float:
    return 1 / value if value else np.inf


def _in_family(package: Package, design: DesignSpec) -> Iterator[str]:
    family = design.family
    if family is None:
        return
    if package == "mass":
        yield f"lm.ridge fits least squares, not the {family.name} family: use 'glmnet'."
    if package == "statsmodels" and family.name not in _IN_STATSMODELS:
        yield f"Its {family.name} fit changes the dispersion as it goes: use 'glmnet'."
    if package == "sklearn" and _IN_SKLEARN.get(family.name) != family.link_name:
        yield f"It has no {family.name} model with the {family.link_name} link: use 'glmnet'."
    elif package == "sklearn" and design.offsets:
        yield "It takes no offset: for an exposure, model the rate with the exposure as weights=."


def _in_coding(package: Package, design: DesignSpec, data: DataSummary) -> Iterator[str]:
    """Where the package would give the factors other columns, or penalise others of them."""
    products = [piece for piece in design.pieces if isinstance(piece, Subterm)]
    for product in products:
        if product.skipped is not None:
            yield (
                f"It would penalise every level of {product.term}, which here holds the "
                "unpenalised intercept: keep the intercept in the formula."
            )
    counts = Counter(product.term for product in products)
    terms = [term for term, count in counts.items() if count > 1]
    if package in ("glmnet", "mass"):
        terms += [p.term for p in products if p.term not in terms and _reduced_by_r(p, products)]
    if terms:
        yield (
            f"Without the terms below it, {listing(terms)} has no one coding: add them, by writing "
            "* for the colon."
        )
    learning = [str(variable.operand) for variable in design.variables if variable.states]
    if learning and data.weightless:
        yield (
            f"There, {listing(learning)} would learn from the rows of weight 0 too: drop those "
            "rows from the table, for both fits."
        )


def _reduced_by_r(product: Subterm, products: list[Subterm]) -> bool:
    """Whether R drops a level that patsy keeps, as it does if an earlier term has all the rest."""
    own = set(product.variables)
    at = next(at for at, other in enumerate(products) if other is product)
    earlier = [
        set(other.variables)
        for place, other in enumerate(products)
        if (len(other.variables), place) < (len(own), at)
    ]
    return len(own) > 1 and any(
        own - {variable} <= other
        for variable, contrast in zip(product.variables, product.contrasts, strict=True)
        if contrast is not None and contrast.shape[0] == contrast.shape[1]
        for other in earlier
    )


def _in_penalty(
    package: Package, design: DesignSpec, data: DataSummary, penalty: Penalty
) -> Iterator[str]:
    spread, at = data.moments.spread(penalty.intercept), penalty.penalized
    if package != "glmnet" and (penalty.ratio[1:] != 1).any():
        yield (
            "It would penalise every term alike: build the model without unpenalized= or "
            "penalty_factor=."
        )
    elif package == "glmnet" and not penalty.ratio[1:].any():
        yield "It needs a term to penalise: add one, or take one out of unpenalized=."
    if _recodes_penalized(penalty):
        yield "It scales a factor's dummies one by one: build the model with standardize='columns'."
    elif penalty.standardize and not np.allclose(penalty.scale[at], spread[at], 1e-12, 0):
        yield (
            "It scales a rare indicator by its own standard deviation, with no floor: build the "
            "model with standardize='columns'."
        )
    if package == "mass":
        if not penalty.standardize:
            yield "lm.ridge always scales the columns: build the model with standardize='columns'."
        if data.weighted:
            yield "lm.ridge takes no weights: build the model without weights=."
        if constant := [design.names[at] for at in design.others[spread[1:] == 0]]:
            yield f"lm.ridge fails on constant columns: leave out {listing(constant)}."
    elif package == "glmnet" and not penalty.intercept:
        yield "Without an intercept it scales in another way: keep the intercept."
    elif penalty.standardize and not penalty.intercept:
        yield "It scales in another way: keep the intercept, or use standardize=False."


def _recodes_penalized(penalty: Penalty) -> bool:
    """Recoding unpenalised columns among themselves changes no fit."""
    if penalty.recoding is None:
        return False
    entries, penalized = penalty.recoding.tocoo(), penalty.ratio > 0
    moved = (entries.row != entries.col) | (entries.data != 1)
    return bool((moved & (penalized[entries.row] | penalized[entries.col])).any())
