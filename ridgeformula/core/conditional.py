"""The mean of a row's missing cells given its other cells, from one shrunken covariance.

With Z the standardised columns, the covariance is ``Z'Z + k I``. If ``Z'Z = V diag(d^2) V'``, then
k times its inverse is ``P = I - V diag(d^2 / (d^2 + k)) V'``, which is never formed. The holes m of
a row z get the values that minimise ``z'P z``. For one hole, that is the ridge regression of its
column on the others.

Leaving one of n rows out moves the mean too: the row then lies at ``c z`` from it, and Z'Z loses
``c z z'``, with ``c = n / (n - 1)``. Without that, the other rows would add up to minus this one.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgeformula.core.arrays import Bools, Floats, chunks, squares

_ROUNDS = 6  # of filling and learning again; exact relations among columns take that many to show
_KS = np.logspace(-6, 2, 17)  # for each row: from nearly exact relations to the columns' means
_JUDGES = 2000  # rows, and
_JUDGED = 500  # columns, that are enough to choose one number
_RANK = 1e-11  # a smaller share of the largest d^2 is rounding
_EXACT, _ROUGH = 1e-12, 1e-6  # what a solve leaves of its residual: for a result, and in a round
_MOST_STEPS = 1000


@dataclass(frozen=True)
class Precision:
    """``P = I - W W'``."""

    loadings: Floats  # W (columns, axes)
    ridge: float  # k over the number of rows: one row's covariance is ``ridge * inverse(P)``

    @cached_property
    def diagonal(self) -> Floats:
        return 1 - squares(self.loadings)

    def times(self, rows: Floats) -> Floats:
        return rows - rows @ self.loadings @ self.loadings.T

    def solve(self, rows: Floats, holes: Bools, tolerance: float = _EXACT) -> Floats:
        """``inverse(P[m, m]) @ row[m]`` for each row and its holes m; 0 in the other cells."""
        solved, some = np.zeros(rows.shape), np.flatnonzero(holes.any(axis=1))
        for part in chunks(len(some), rows.shape[1], least=256):
            at = some[part]
            solved[at] = self._conjugate_gradients(rows[at], holes[at], tolerance)
        return solved

    def _conjugate_gradients(self, rows: Floats, holes: Bools, tolerance: float) -> Floats:
        """Each row has a system of its own, and stops by itself. They share the products."""
        solved, active = np.zeros(rows.shape), np.arange(len(rows))
        residual = rows * holes
        direction = residual / self.diagonal
        size = _dots(residual, direction)
        goal = tolerance**2 * size
        for _ in range(_MOST_STEPS):
            if not (going := size > goal).all():
                active, holes, size, goal = active[going], holes[going], size[going], goal[going]
                residual, direction = residual[going], direction[going]
            if not len(active):
                break
            image = self.times(direction) * holes
            step = (size / _dots(direction, image))[:, None]
            solved[active] += step * direction
            residual -= step * image
            scaled = residual / self.diagonal
            before, size = size, _dots(residual, scaled)
            direction = scaled + (size / before)[:, None] * direction
        return solved

    def fill(self, rows: Floats, holes: Bools) -> Floats:
        """The rows, with the conditional means in their holes."""
        known = np.where(holes, 0.0, rows)
        return known - self.solve(self.times(known), holes)


class Axes(NamedTuple):
    """``Z'Z = V diag(sizes) V'``."""

    v: Floats
    sizes: Floats
    n: int

    @classmethod
    def of(cls, z: Floats) -> Axes:
        wide = z.shape[1] > len(z)
        sizes, vectors = np.linalg.eigh(z @ z.T if wide else z.T @ z)
        real = sizes > _RANK * sizes[-1]
        sizes, vectors = sizes[real], vectors[:, real]
        return cls(z.T @ vectors / np.sqrt(sizes) if wide else vectors, sizes, len(z))

    def precision(self, k: float) -> Precision:
        return Precision(self.v * np.sqrt(self.sizes / (self.sizes + k)), k / self.n)


class LeftOut:
    """The errors of predicting some cells from the rest of their rows, each row left out."""

    def __init__(self, axes: Axes, z: Floats, holes: Bools, columns: slice, ends: Floats) -> None:
        rows = slice(None, None, -(-len(z) // _JUDGES))
        self.c = _stretch(len(z))
        self.sizes, self.v, self.scores = axes.sizes, axes.v[columns], z[rows] @ axes.v
        self.z, self.known, self.ends = z[rows, columns], ~holes[rows, columns], ends[:, columns]

    def sums(self, k: float) -> Floats:
        """Each column's sum of squared errors, over its known cells.

        Without the row z, P becomes ``P + c u u' / (k (1 - h))``, with u = P z and h = c z'u / k.
        A cell's error is ``c (P z)[j] / P[j, j]`` under that P.
        """
        u = self.scores * (k / (self.sizes + k)) @ self.v.T
        rest = 1 - self.c * self.scores**2 @ (1 / (self.sizes + k))
        diagonal = 1 - self.v**2 @ (self.sizes / (self.sizes + k))
        predicted = self.z - self.c * u / (rest[:, None] * diagonal + self.c * u**2 / k)
        return squares((self.z - predicted.clip(*self.ends)) * self.known, axis=-2)

    def best(self, ks: Floats) -> float:
        """The k of the least error, by a parabola, so that it moves smoothly with the data."""
        errors = np.array([self.sums(k).sum() for k in ks])
        at = int(errors.argmin())
        if at in (0, len(ks) - 1):
            return float(ks[at])
        left, middle, right = errors[at - 1 : at + 2]
        shift = (left - right) / (2 * (left - 2 * middle + right))
        return float(ks[at] * (ks[1] / ks[0]) ** shift)


def learn_precision(z: Floats, holes: Bools, ends: Floats) -> tuple[Precision, Floats, Floats]:
    """P, the filled columns' means, and the root mean squared error of a filled cell in each.

    `z` has 0 in its holes, and is overwritten. `ends` (2, columns) has each column's range. Those
    with an infinite range come last, and only help to fill the others: they get no error.
    """
    count = int(np.isfinite(ends[0]).sum())
    judged = slice(0, count, -(-count // _JUDGED))
    centre = np.zeros(z.shape[1])
    for rounds_left in reversed(range(_ROUNDS if holes.any() else 1)):
        shift = z.mean(axis=0)
        z -= shift
        centre, ends = centre + shift, ends - shift
        axes = Axes.of(z)
        k = LeftOut(axes, z, holes, judged, ends).best(len(z) * _KS)
        precision = axes.precision(k)
        for rows in chunks(len(z), z.shape[1], least=256) if rounds_left else ():
            z[rows] = _refilled(precision, k, len(z), z[rows], holes[rows]).clip(*ends)
    left_out = LeftOut(axes, z, holes, slice(count), ends)
    # One more cell with the column's own variance keeps a few lucky ones from claiming certainty.
    errors = np.sqrt((left_out.sums(k) + 1) / (left_out.known.sum(axis=0) + 1))
    return precision, centre, errors


def _refilled(precision: Precision, k: float, n: int, z: Floats, holes: Bools) -> Floats:
    """Some of the n rows that P was learnt from, filled as if each had been left out.

    A row would otherwise vouch for its own old values, and with p > n keep them for good. By
    Sherman and Morrison, leaving it out only lengthens its step.
    """
    u, c = precision.times(z), _stretch(n)
    step = precision.solve(u, holes, _ROUGH)
    return z - c * step / (1 - c * _dots(z - step, u) / k)[:, None]


def _stretch(n: int) -> float:
    return n / max(n - 1, 1)


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
