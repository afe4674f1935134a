"""The rows on the principal axes of the whole data: ``[unpenalised axes, U, OLS residuals]``.

Ridge does not notice this rotation. It leaves at most n columns, however many predictors there
are, and makes them orthogonal, so that cross-products of some of the rows lose no digits.

`core/rows.py` has either kept the rows or reduced them to a root. The two classes here hide which.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator, default_rng

from ridgeformula.core.arrays import Floats, Ints, chunks, members, squares, stacked, sums_by
from ridgeformula.core.batch import Batch, Source
from ridgeformula.core.decomposition import SAFE_CONDITION
from ridgeformula.core.memory import require_memory
from ridgeformula.core.penalty import Penalty
from ridgeformula.core.roots import add_cross_products, roots_of
from ridgeformula.core.rows import Rows
from ridgeformula.core.spectrum import Spectrum

T = TypeVar("T")
Labelling = Callable[[Batch], Ints]  # gives each row of a batch a number from 0
Column = Callable[[Batch], Any]  # gives each row of a batch any number

# Groups that are this few, and have this many rows for each axis, are quicker as cross-products.
_FEW_GROUPS, _ROWS_PER_AXIS = 100, 4
# A piece in the rows' order has about 2^17 numbers. Cut among more labels than this, times their
# width, it would leave each too few rows to multiply quickly.
_MOST_LABEL_COLUMNS, _LEAST_WIDTH = 1000, 50


def rotate(source: Source, rows: Rows, penalty: Penalty, spectrum: Spectrum) -> RotatedRows:
    return (RotatedRows if rows.is_root else _Held)(source, rows, penalty, spectrum)


@dataclass(frozen=True)
class RotatedRows:
    """Reads the rows from the source each time, wherever that is, and rotates them."""

    source: Source
    rows: Rows
    penalty: Penalty
    spectrum: Spectrum
    at_hand = False  # whether `values` costs nothing, so that no shortcut is needed

    @property
    def n_columns(self) -> int:
        return self.spectrum.rank + self.rows.y.shape[1]

    @cached_property
    def _matrix(self) -> Floats:
        """Turns weighted rows ``[1, predictors, responses] - origin`` into rotated ones."""
        spectrum, width = self.spectrum, self.rows.width
        m, rank = spectrum.n_unpenalized, spectrum.rank
        # An axis is the OLS fit of a response that is that axis.
        slopes = np.hstack([np.zeros((len(spectrum.axes.v), m)), spectrum.axes.v / spectrum.d])
        matrix = np.zeros((len(self.rows.origin), self.n_columns))
        matrix[:width, :rank] = self.penalty.undo(
            *spectrum.axes.coefficients(np.eye(m, rank), slopes)
        )
        coordinates = np.atleast_2d(np.hstack([spectrum.base_y, spectrum.c]))
        matrix[:width, rank:] = -matrix[:width, :rank] @ coordinates.T
        matrix[0, rank:] += self.rows.origin[width:] - spectrum.baseline
        np.fill_diagonal(matrix[width:, rank:], 1.0)
        matrix[:, rank:] *= np.asarray(spectrum.ols_rss) > 0
        return matrix

    def values(self) -> Floats:
        """All rows in order: (n, columns)."""
        require_memory(2 * self.rows.nobs * self.n_columns, "This", "Use fewer rows or folds.")
        return np.vstack(list(self.pieces()))

    def pieces(self) -> Iterator[Floats]:
        """All rows in order, some at a time. They must be in this process."""
        return _pieces(self.source.batch(), self.rows.origin, self._matrix)

    def total(self, function: Callable[[Floats], Floats]) -> Floats:
        """The sum of `function` over pieces of the rows."""
        each = partial(_total, function, self.rows.origin, self._matrix)
        return self.source.fold(each, operator.add)

    def fold(self, mix: Floats, function: Callable[[Floats], T], join: Callable[[T, T], T]) -> T:
        """`function` of ``rows @ mix`` for runs of consecutive rows, joined in order."""
        return self.source.fold(
            partial(_mixed, function, self.rows.origin, self._matrix @ mix), join
        )

    def fold_beside(
        self, columns: list[Column], function: Callable[..., T], join: Callable[[T, T], T]
    ) -> T:
        """``function(rows, *columns)`` for pieces of the rows, joined in order."""
        each = partial(_beside, columns, function, join, self.rows.origin, self._matrix)
        return self.source.fold(each, join)

    def scores(self, labelling: Labelling, count: int, residual: Floats) -> Floats:
        """For each label, the sum of its rows times their residuals ``row @ residual``."""
        require_memory(3 * count * len(self.rows.origin), "Summing by group", "Use fewer.")
        each = partial(_scores, labelling, count, self.rows.origin, self._matrix @ residual)
        return self.source.fold(each, operator.add) @ self._matrix

    def products(self, labelling: Labelling, count: int) -> tuple[Floats, Ints]:
        """For each label, its rows' cross-products (labels, columns, columns) and their number."""
        # Rotating the products costs far less than rotating the rows, but it magnifies their
        # rounding errors: by this gain, for each rotated column relative to its length.
        lengths = np.sqrt(np.append(squares(self.rows.x, axis=-2), squares(self.rows.y.T)))
        gains = squares(self._matrix * lengths[:, None], axis=-2)
        gains[-1] /= self.spectrum.ols_rss or 1.0
        safe = gains.max() < SAFE_CONDITION
        each = partial(
            _products, labelling, count, self.rows.origin, None if safe else self._matrix
        )
        sums, counts = self.source.fold(each, lambda a, b: (a[0] + b[0], a[1] + b[1]))
        return self._matrix.T @ sums @ self._matrix if safe else sums, counts

    def _taker(self) -> Callable[[Ints], Floats]:
        """A function from positions to their rows."""
        if not self.source.in_memory:
            require_memory(
                3 * self.rows.nobs * self.n_columns, "Leaving out each group", "Use fit('kfold')."
            )
            return self.source.fold(
                partial(_rotated, self.rows.origin, self._matrix), stacked
            ).__getitem__
        batch = self.source.batch()
        return lambda at: batch.piece(at, self.rows.origin).values @ self._matrix

    def labels(self, labelling: Labelling) -> Ints:
        """The label of each row, in order."""
        return self.source.fold(labelling, np.append)

    def random_parts(self, count: int, rng: Generator) -> Labelling:
        """Deal the rows into parts of equal size."""
        if self.source.in_memory:
            return partial(fixed_labels, rng.permutation(self.rows.nobs) % count)
        return partial(deal, count, int(rng.integers(2**63)))

    def groups(self, labelling: Labelling, count: int) -> Iterator[tuple[Floats, Ints]]:
        """Arrays (labels, rows, columns) of each label's rows or of a root of them, with their
        numbers of rows. Together they are never much larger than the table."""
        large = count < _FEW_GROUPS and self.rows.nobs > _ROWS_PER_AXIS * count * self.spectrum.rank
        smaller_as_roots = count * self.n_columns < self.rows.nobs
        if large or (smaller_as_roots and not self.source.in_memory):
            products, sizes = self.products(labelling, count)
            lengths = np.sqrt(products.sum(axis=0).diagonal())
            for part in chunks(count, self.n_columns**2 // 4):
                yield roots_of(products[part], lengths)[0], sizes[part]
            return
        order, starts = members(self.labels(labelling), count)
        sizes, take = np.diff(starts), self._taker()
        for size in np.unique(sizes[sizes > 0]).tolist():
            alike = np.flatnonzero(sizes == size)
            for part in chunks(len(alike), size * max(self.n_columns, size) // 4):
                at = order[starts[alike[part], None] + np.arange(size)]
                yield take(at.ravel()).reshape(*at.shape, -1), sizes[alike[part]]


class _Held(RotatedRows):
    """Rows that were kept have their axes already, from the decomposition."""

    at_hand = True

    @cached_property
    def _values(self) -> Floats:
        spectrum, axes = self.spectrum, self.spectrum.axes
        base, u = axes.unpenalized.u(), axes.penalized.u()
        fitted = base @ np.atleast_2d(spectrum.base_y).T + u @ np.atleast_2d(spectrum.c).T
        residuals = self.rows.responses(self.penalty.intercept) - fitted
        return np.hstack([base, u, residuals * (np.asarray(spectrum.ols_rss) > 0)])

    def values(self) -> Floats:
        return self._values

    def pieces(self) -> Iterator[Floats]:
        return iter([self._values])

    def total(self, function: Callable[[Floats], Floats]) -> Floats:
        return function(self._values)

    def fold(self, mix: Floats, function: Callable[[Floats], T], join: Callable[[T, T], T]) -> T:
        return function(self._values @ mix)

    def fold_beside(
        self, columns: list[Column], function: Callable[..., T], join: Callable[[T, T], T]
    ) -> T:
        return function(self._values, *map(self.labels, columns))

    def scores(self, labelling: Labelling, count: int, residual: Floats) -> Floats:
        return sums_by(self.labels(labelling), count, self._values @ residual, self._values)

    def products(self, labelling: Labelling, count: int) -> tuple[Floats, Ints]:
        labels, products = self.labels(labelling), _zero_products(count, self.n_columns)
        _add_by_label(products, labels, self._values)
        return products, np.bincount(labels, minlength=count)

    def _taker(self) -> Callable[[Ints], Floats]:
        return self._values.__getitem__


def fixed_labels(labels: Ints, batch: Batch) -> Ints:
    """The `Labelling` of a source that is one batch."""
    return labels


def deal(count: int, seed: int, batch: Batch) -> Ints:
    """A `Labelling` with random parts of equal size in each batch."""
    rng = default_rng([seed, batch.number])
    return (rng.permutation(batch.length) + rng.integers(count)) % count


def _pieces(batch: Batch, origin: Floats, matrix: Floats) -> Iterator[Floats]:
    # Each column is laid out whole, which is far quicker to sum over when columns are few.
    return ((matrix.T @ piece.values.T).T for piece in batch.pieces(origin, matrix.shape[1]))


def _rotated(origin: Floats, matrix: Floats, batch: Batch) -> Floats:
    return np.vstack([np.zeros((0, matrix.shape[1])), *_pieces(batch, origin, matrix)])


def _total(
    function: Callable[[Floats], Floats], origin: Floats, matrix: Floats, batch: Batch
) -> Any:
    return sum(map(function, _pieces(batch, origin, matrix)))


def _mixed(function: Callable[[Floats], T], origin: Floats, mix: Floats, batch: Batch) -> T:
    return function(batch.combined(origin, mix))


def _beside(
    columns: list[Column],
    function: Callable[..., T],
    join: Callable[[T, T], T],
    origin: Floats,
    matrix: Floats,
    batch: Batch,
) -> T:
    whole = [column(batch) for column in columns]
    pieces = batch.pieces(origin, matrix.shape[1]) if batch.length else [(slice(0), matrix.T[:0])]
    found = (function(values @ matrix, *(each[at] for each in whole)) for at, values in pieces)
    return reduce(join, found)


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


def _zero_products(count: int, size: int) -> Floats:
    require_memory(3 * count * size**2, f"Holding {count:,} sets of rows", "Use fewer.")
    return np.zeros((count, size, size))


def _products(
    labelling: Labelling, count: int, origin: Floats, matrix: Floats | None, batch: Batch
) -> tuple[Floats, Ints]:
    labels, size = labelling(batch), len(origin) if matrix is None else matrix.shape[1]
    products = _zero_products(count, size)
    if count * max(size, _LEAST_WIDTH) < _MOST_LABEL_COLUMNS and batch.read_sparse is None:
        for rows, values in batch.pieces(origin):
            _add_by_label(products, labels[rows], values if matrix is None else values @ matrix)
    else:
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
    ordered = values.T.take(order, axis=1, mode="wrap").T  # "wrap" skips the bounds check
    for total, start, end in zip(products, starts.tolist(), starts[1:].tolist(), strict=False):
        add_cross_products(total, ordered[start:end])
