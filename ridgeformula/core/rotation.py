"""Rows on the principal axes of the whole data: ``[unpenalised axes, U, OLS residual]``.

Ridge does not notice this rotation. It leaves at most n columns, however many predictors there
are, and makes them orthogonal, so that cross-products of some of the rows lose no digits.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, members, squares, sums_by
from ridgeformula.core.batch import Batch
from ridgeformula.core.fit import axes_to_coefficients
from ridgeformula.core.memory import require_memory
from ridgeformula.core.problem import Problem
from ridgeformula.core.roots import add_cross_products

Labelling = Callable[[Batch], Ints]  # gives each row of a batch a number from 0


@dataclass(frozen=True)
class RotatedRows:
    """A problem's rows on its axes, and sums over them, wherever the rows are."""

    problem: Problem

    @property
    def n_columns(self) -> int:
        return self.problem.spectrum.rank + 1

    @cached_property
    def matrix(self) -> Floats:
        """Turns weighted rows ``[1, predictors, y] - origin`` into rotated ones."""
        problem, spectrum = self.problem, self.problem.spectrum
        matrix = np.zeros((problem.rows.width + 1, self.n_columns))
        matrix[:-1, :-1] = axes_to_coefficients(problem.penalty, spectrum.axes)
        if spectrum.ols_rss:
            matrix[:-1, -1] = -matrix[:-1, :-1] @ np.append(spectrum.base_y, spectrum.c)
            matrix[0, -1] += problem.rows.origin[-1] - spectrum.baseline
            matrix[-1, -1] = 1.0
        return matrix

    @cached_property
    def values(self) -> Floats:
        """All rows in order: (n, columns)."""
        problem, spectrum = self.problem, self.problem.spectrum
        if problem.rows.is_root:
            require_memory(2 * problem.nobs * self.n_columns, "This", "Use fewer rows or folds.")
            return np.vstack([values for _, values in self.pieces()])
        base, u = spectrum.axes.unpenalized.u(), spectrum.axes.penalized.u()
        residual = problem.y[:, 0] - base @ spectrum.base_y - u @ spectrum.c
        return np.column_stack([base, u, residual * (spectrum.ols_rss > 0)])

    def pieces(self) -> Iterator[tuple[Any, Floats]]:
        """Slices of the rows, with their values. The rows must be in this process."""
        if not self.problem.rows.is_root:
            return iter([(slice(None), self.values)])
        return _pieces(self.problem.source.batch(), self.problem.rows.origin, self.matrix)

    def taker(self) -> Callable[[Ints], Floats]:
        """A function that gives the rows at any positions, with the shape of the positions."""
        if not self.problem.rows.is_root:
            return self.values.__getitem__
        batch, origin = self.problem.source.batch(), self.problem.rows.origin
        return lambda at: (batch.piece(at.ravel(), origin).values @ self.matrix).reshape(
            *at.shape, -1
        )

    def total(self, function: Callable[[Floats], Floats]) -> Floats:
        """The sum of `function` over pieces of the rows."""
        if not self.problem.rows.is_root:
            return function(self.values)
        each = partial(_total, function, self.problem.rows.origin, self.matrix)
        return self.problem.source.fold(each, operator.add)

    def labels(self, labelling: Labelling) -> Ints:
        """The label of each row, in order."""
        return self.problem.source.fold(labelling, np.append)

    def scores(self, labelling: Labelling, count: int, residual: Floats) -> Floats:
        """For each label, the sum of its rows times their residuals ``row @ residual``."""
        require_memory(3 * count * len(self.problem.rows.origin), "Summing by group", "Use fewer.")
        if not self.problem.rows.is_root:
            return sums_by(self.labels(labelling), count, self.values @ residual, self.values)
        each = partial(_scores, labelling, count, self.problem.rows.origin, self.matrix @ residual)
        return self.problem.source.fold(each, operator.add) @ self.matrix

    def products(self, labelling: Labelling, count: int) -> tuple[Floats, Ints]:
        """For each label, its rows' cross-products (labels, columns, columns) and their number."""
        problem, spectrum = self.problem, self.problem.spectrum
        size = len(problem.rows.origin) if problem.rows.is_root else self.n_columns
        require_memory(3 * count * size**2, f"Holding {count:,} sets of rows", "Use fewer.")
        if not problem.rows.is_root:
            labels, products = self.labels(labelling), np.zeros((count, size, size))
            _add_by_label(products, labels, self.values)
            return products, np.bincount(labels, minlength=count)
        # Rotating the products costs far less than rotating the rows, but it magnifies their
        # rounding by the condition number.
        lengths = np.sqrt(np.append(squares(problem.rows.x, axis=-2), squares(problem.rows.y.T)))
        gains = squares(self.matrix * lengths[:, None], axis=-2)
        safe = max(gains[:-1].max(initial=0), gains[-1] / (spectrum.ols_rss or 1.0)) < 1e6
        each = partial(
            _products, labelling, count, problem.rows.origin, None if safe else self.matrix
        )
        sums, counts = problem.source.fold(each, lambda a, b: (a[0] + b[0], a[1] + b[1]))
        return self.matrix.T @ sums @ self.matrix if safe else sums, counts


def _pieces(batch: Batch, origin: Floats, matrix: Floats) -> Iterator[tuple[Any, Floats]]:
    return ((rows, values @ matrix) for rows, values in batch.pieces(origin, matrix.shape[1]))


def _total(
    function: Callable[[Floats], Floats], origin: Floats, matrix: Floats, batch: Batch
) -> Any:
    return sum(function(values) for _, values in _pieces(batch, origin, matrix))


def _scores(
    labelling: Labelling, count: int, origin: Floats, residual: Floats, batch: Batch
) -> Floats:
    labels, total = labelling(batch), np.zeros((count, len(origin)))
    for rows, values in batch.pieces(origin):
        if count <= len(labels[rows]):
            total += sums_by(labels[rows], count, values @ residual, values)
        else:  # touch only the labels that occur, or time would grow with rows times labels
            present, codes = np.unique(labels[rows], return_inverse=True)
            total[present] += sums_by(codes, len(present), values @ residual, values)
    return total


def _products(
    labelling: Labelling, count: int, origin: Floats, matrix: Floats | None, batch: Batch
) -> tuple[Floats, Ints]:
    labels, size = labelling(batch), len(origin) if matrix is None else matrix.shape[1]
    products = np.zeros((count, size, size))
    if count * max(size, 50) < 1000 and batch.read_sparse is None:
        for rows, values in batch.pieces(origin):
            _add_by_label(products, labels[rows], values if matrix is None else values @ matrix)
    else:  # a piece in the rows' order would hold too few rows of each label
        order, starts = members(labels, count)
        step = batch.slices(True, 0 if matrix is None else size)[0].stop if batch.length else 1
        for label in np.flatnonzero(np.diff(starts)):
            for start in range(starts[label], starts[label + 1], step):
                rows = order[start : min(start + step, starts[label + 1])]
                values = batch.piece(rows, origin).values
                add_cross_products(products[label], values if matrix is None else values @ matrix)
    return products, np.bincount(labels, minlength=count)


def _add_by_label(products: Floats, labels: Ints, values: Floats) -> None:
    order, starts = members(labels, len(products))
    ordered = values.T.take(order, axis=1, mode="wrap").T
    for total, start, end in zip(products, starts.tolist(), starts[1:].tolist(), strict=False):
        add_cross_products(total, ordered[start:end])
