"""Ridge regression in a box: the least ``||y - A b||^2 + k ||b||^2`` with ``low <= b <= high``.

A face of the box holds some coefficients at a bound, and on it the others have a ridge fit. Each
round frees every held coefficient that the gradient pulls inwards, and goes to the fit on a face:

1. Boldly: hold all that leave the box, and fit again until none does.
2. If that gains nothing, as Lawson and Hanson do: go only until the first meets its bound.

Every round lowers the objective, so no face comes twice. From the solution at a nearby k, two or
three rounds are usual.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgeformula.core.arrays import Bools, Floats, squares

# Of a column's squared length: the least penalty, which lets Cholesky factor collinear columns.
_LEAST_PENALTY = 1e-12
_ROUNDING = 1e-13  # of the product of a column's length and y's: a smaller pull is none


@dataclass(frozen=True)
class Box:
    columns: Floats  # A, transposed: (columns, rows)
    y: Floats
    penalized: Bools
    low: Floats
    high: Floats

    @cached_property
    def lengths(self) -> Floats:
        """Of the columns, squared."""
        return squares(self.columns)

    @cached_property
    def _products(self) -> Floats | None:
        """``A'A``, unless it is larger than A."""
        return self.columns @ self.columns.T if len(self.low) <= len(self.y) else None

    def residuals(self, b: Floats) -> Floats:
        return self.y - b @ self.columns

    def solve(self, k: float, start: Floats) -> Floats:
        b, movable = start.clip(self.low, self.high), self.low < self.high
        if k == np.inf:
            b = np.where(self.penalized, np.clip(0.0, self.low, self.high), b)
            k, movable = 0.0, movable & ~self.penalized
        least = _LEAST_PENALTY * np.where(self.lengths > 0, self.lengths, 1.0)
        penalties = np.maximum(k * self.penalized, least)
        rounding = _ROUNDING * np.sqrt(self.lengths * squares(self.y))
        pull, is_first = self._pull(b, penalties), True
        while True:
            inside = (self.low < b) & (b < self.high)
            freed = movable & ~inside & (np.where(b == self.low, pull, -pull) > rounding)
            if not (is_first or freed.any()):
                return b
            for boldly in (True, False):
                found = self._descend(b, freed | (movable & inside), penalties, boldly)
                new_pull = self._pull(found, penalties)
                # The objective is quadratic, so this is exactly what it falls by.
                if (found - b) @ (pull + new_pull) > 0:
                    b, pull = found, new_pull
                    break
            else:
                if not is_first:
                    return b
            is_first = False

    def _pull(self, b: Floats, penalties: Floats) -> Floats:
        """Minus half the gradient."""
        return self.columns @ self.residuals(b) - penalties * b

    def _descend(self, b: Floats, free: Bools, penalties: Floats, boldly: bool) -> Floats:
        """To the fit on a face that has no more than these free."""
        while free.any():
            target = self._on_face(b, free, penalties)
            within = target.clip(self.low, self.high)
            leaving = within != target
            if not leaving.any():
                return target
            if not boldly:
                shares = np.full(len(b), np.inf)
                shares[leaving] = (within - b)[leaving] / (target - b)[leaving]
                leaving = shares == shares.min()
                moved = (b + shares.min() * (target - b)).clip(self.low, self.high)
                within = np.where(leaving, within, moved)
            b, free = within, free & ~leaving
        return b

    def _on_face(self, b: Floats, free: Bools, penalties: Floats) -> Floats:
        at, found = np.flatnonzero(free), np.where(free, 0.0, b)
        y = self.residuals(found) if found.any() else self.y
        columns = self.columns[at]
        if len(at) > len(y):
            found[at] = _through_rows(columns, y, penalties[at], self.penalized[at])
        else:
            products = columns @ columns.T if self._products is None else self._products[at][:, at]
            found[at] = _solve(products, penalties[at], columns @ y)
        return found


def _through_rows(columns: Floats, y: Floats, penalties: Floats, penalized: Bools) -> Floats:
    """The ridge fit of more columns than rows. `columns` is overwritten.

    With the penalised columns Z over the roots of their penalties, and ``K = Z Z' + I``, the others
    U have the generalised least-squares fit a under K, and Z has ``Z' K^-1 (y - U a)``.
    """
    others, factors = columns[~penalized], penalized / np.sqrt(penalties)
    scaled = np.multiply(columns, factors[:, None], out=columns)
    solved = _solve(scaled.T @ scaled, 1.0, np.vstack([y, others]).T)
    found, left = np.zeros(len(columns)), solved[:, 0]
    if len(others):
        found[~penalized] = np.linalg.lstsq(others @ solved[:, 1:], others @ left)[0]
        left = left - solved[:, 1:] @ found[~penalized]
    return found + scaled @ left * factors


def _solve(products: Floats, diagonal: Floats | float, right: Floats) -> Floats:
    """``(products + diag(diagonal))^-1 right``. `products` is overwritten."""
    from scipy.linalg.lapack import dposv

    products.flat[:: len(products) + 1] += diagonal
    _, solution, failed = dposv(products, right)
    return np.linalg.lstsq(products, right)[0] if failed else solution
