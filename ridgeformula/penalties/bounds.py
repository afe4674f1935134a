"""What the user's `bounds` say about each column."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from ridgeformula.core.arrays import Bools
from ridgeformula.core.bounds import Bounds
from ridgeformula.core.penalty import PenaltySpec
from ridgeformula.design.spec import DesignSpec, Subterm
from ridgeformula.errors import RidgeError, brief
from ridgeformula.penalties.options import find_term
from ridgeformula.penalties.smooths import members

Ends: TypeAlias = tuple[float | None, float | None]
BoundsLike: TypeAlias = Mapping[str, Ends] | Ends | None

_LARGEST = 1e60  # as for the data, so that no square overflows
_IN_SMOOTH = (
    "the penalty of a smooth term mixes its columns. Give them bounds or smooth=, not both. For "
    "lags whose effects are positive and fade, bound their running sums (lag0, lag0 + lag1, ...) "
    "at 0 in their place"
)


def bounds_of(design: DesignSpec, spec: PenaltySpec, given: Any) -> Bounds | None:
    """None if no coefficient has a bound."""
    if given is None:
        return None
    smooths = members(design, spec.smooths)
    if hasattr(given, "items"):
        ends: dict[str, tuple[float, float]] = {}
        for name, pair in given.items():
            if str(name) in smooths:
                raise RidgeError(f"{name!r} cannot have bounds: {_IN_SMOOTH}.")
            term = find_term(design, name, "bounds")
            found = _ends(pair, f"The bounds of {term!r}")
            if ends.setdefault(term, found) != found:
                raise RidgeError(f"{term!r} is given two pairs of bounds. Keep one of them.")
    else:
        terms = [term for term, at in design.term_columns.items() if at.any()]
        ends = dict.fromkeys(terms, _ends(given, "bounds, unless a mapping from terms,"))
    low, high = np.full(design.width, -np.inf), np.full(design.width, np.inf)
    factors, mixed = _with_factors(design), _mixed(spec)
    smoothed = {term for terms in smooths.values() for term in terms}
    for term, pair in ends.items():
        at = design.term_columns[term]
        if term in factors:
            why = "it has a factor. To bound one level, make a column of 0 and 1 for it"
        elif len(at) > 1:
            why = f"it has {len(at)} columns, as a spline does. Bound terms of one column"
        elif not at[0]:
            why = "it is the intercept. Leave it out of bounds"
        elif term in smoothed:
            why = _IN_SMOOTH
        elif mixed[at[0]]:
            why = (
                "its penalty mixes it with other columns, as in an interaction with a factor. "
                "Leave it out of bounds, or use standardize='columns'"
            )
        else:
            low[at], high[at] = pair
            continue
        raise RidgeError(f"{term!r} cannot have bounds: {why}.")
    bounds = Bounds(low, high)
    return bounds if bounds.given.any() else None


def _ends(pair: Any, whose: str) -> tuple[float, float]:
    is_pair = isinstance(pair, tuple | list | np.ndarray) and getattr(pair, "ndim", 1) == 1
    if not (is_pair and len(pair) == 2 and all(map(_is_end, pair))):
        raise RidgeError(
            f"{whose} must be a pair (low, high) of numbers, with None for an open end, as in "
            f"(0, None), not {brief(pair)}."
        )
    low = -np.inf if pair[0] is None else float(pair[0])
    high = np.inf if pair[1] is None else float(pair[1])
    if low > high:
        raise RidgeError(
            f"{whose} must not cross, and {low:g} is above {high:g}. Give the low first."
        )
    if low > _LARGEST or high < -_LARGEST:
        raise RidgeError(f"{whose} must allow a coefficient between -1e+60 and 1e+60.")
    return (low if low > -_LARGEST else -np.inf), (high if high < _LARGEST else np.inf)


def _is_end(end: Any) -> bool:
    return end is None or (isinstance(end, Real) and not isinstance(end, bool) and end == end)


def _with_factors(design: DesignSpec) -> set[str]:
    products = (piece for piece in design.pieces if isinstance(piece, Subterm))
    return {each.term for each in products if any(c is not None for c in each.contrasts)}


def _mixed(spec: PenaltySpec) -> Bools:
    """The columns whose coefficient is not that of the recoded column in the same place."""
    if spec.recoding is None:
        return np.zeros(len(spec.ratio), bool)
    entries, mixed = spec.recoding.tocoo(), spec.recoding.diagonal() != 1
    moved = (entries.row != entries.col) & (entries.data != 0)
    mixed[entries.row[moved]] = mixed[entries.col[moved]] = True
    return mixed


def carried_bounds(given: Any, old: DesignSpec, new: DesignSpec) -> Any:
    """The bounds of the old terms that remain. One pair for all terms holds for new ones too."""
    if not hasattr(given, "items"):
        return given
    remaining = {frozenset(term.split(":")): term for term in new.terms}
    parts = {
        frozenset(find_term(old, name, "bounds").split(":")): pair for name, pair in given.items()
    }
    return {remaining[key]: pair for key, pair in parts.items() if key in remaining}
