"""Our k in the units of other packages, where they would fit the same model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Literal, TypeAlias, get_args

import numpy as np

from ridgeformula.core.penalty import Penalty
from ridgeformula.design.spec import DesignSpec, Subterm
from ridgeformula.errors import RidgeError, check_choice, listing
from ridgeformula.record import DataSummary

Package: TypeAlias = Literal["glmnet", "sklearn", "statsmodels", "mass"]


def units_per_k(package: Package, design: DesignSpec, data: DataSummary, penalty: Penalty) -> float:
    """The package's penalty that gives the fit of k = 1, or an error with all that prevents it."""
    check_choice("package", package, get_args(Package))
    obstacles = [*_in_coding(package, design, data), *_in_penalty(package, design, data, penalty)]
    if obstacles:
        raise RidgeError(f"No single penalty in {package} gives this fit. {' '.join(obstacles)}")
    moments = data.moments
    if package == "glmnet":
        # It rescales penalty.operand to a mean of 1, over constant columns too.
        return float(moments.y_variance[0] ** 0.5 * penalty.ratio[1:].mean()) / moments.weight
    return 1 / moments.weight if package == "statsmodels" else 1.0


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
