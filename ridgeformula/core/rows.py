"""All that a fit needs of the observations: the rows themselves, or a root if they are many.

Tall, wide, sparse and distributed data part ways here, and in the views of `core/rotation.py`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ridgeformula.core import steps
from ridgeformula.core.arrays import CACHE_CELLS, Bools, Floats, Sparse, dense, rounded, stacked
from ridgeformula.core.batch import Batch, Source
from ridgeformula.core.memory import require_memory
from ridgeformula.core.roots import add_cross_products, root_of_rows, triangle
from ridgeformula.errors import RidgeError

_FEW_ROWS = 800  # up to here, keeping the rows costs next to nothing
_TALL = 3  # rows for each dense column, beyond which a root is quicker to decompose than the rows
# The least that a fit was measured to add to its table, so that only what cannot fit is refused.
_COPIES = 2  # of the rows, or of their root
_SQUARES = 5  # matrices as long and wide as the shorter side, for the decomposition
_ORIGIN_BITS = 44  # an origin this short is subtracted from most data with no rounding
_CONSTANT = 1e-13  # a mean this close to the first value, relative to it, is that value
_SAMPLE = 256  # rows from which a root takes its origin


@dataclass(frozen=True)
class Rows:
    """``sqrt(w) * ([1, predictors, responses] - origin)``, or a root of that matrix."""

    x: Floats  # (rows, [1, predictors])
    y: Floats  # (rows, responses)
    origin: Floats  # near the mean, so that large offsets cost no digits; 0 for the ones
    nobs: int
    is_root: bool
    log_weight: float  # sum(log(w)), for the likelihood
    outline: Floats  # of the values of [1, predictors], as `steps` holds it

    @property
    def width(self) -> int:
        return self.x.shape[1]

    @property
    def max_rank(self) -> int | None:
        """A bound on the rank, if there is one besides the shape: a root's last rows hold only
        the residuals of y."""
        return int(self.x.any(axis=1).sum()) if self.is_root else None

    def responses(self, centred: bool) -> Floats:
        """`y`, or y measured from 0."""
        return self.y if centred else self.y + self.x[:, :1] * self.origin[self.width :]

    def unweighted_y(self, source: Source) -> Floats:
        """The responses (rows, responses) less the origin, in the order of the source's rows."""
        if not self.is_root:
            return self.y / self.x[:, :1]
        return source.fold(partial(_unweighted_y, self.origin), stacked)

    def only(self, responses: slice) -> Rows:
        origin = np.append(self.origin[: self.width], self.origin[self.width :][responses])
        return replace(self, y=self.y[:, responses], origin=origin)

    def about(self, origin: Floats) -> Floats:
        """The whole matrix, measured from another origin."""
        return np.hstack([self.x, self.y]) + self.x[:, :1] * (self.origin - origin)


def _unweighted_y(origin: Floats, batch: Batch) -> Floats:
    parts = [
        dense(piece.values[:, batch.width :]).copy() for piece in batch.unweighted().pieces(origin)
    ]
    return np.vstack([np.zeros((0, batch.n_responses)), *parts])


def require_room(length: int, width: int, sparse: bool = False) -> None:
    """Refuse a fit that memory cannot hold."""
    held = width if _is_many(length, width, sparse) else length
    require_memory(
        _COPIES * held * width + _SQUARES * min(held, width) ** 2,
        f"A fit of {length:,} rows and {width - 1:,} columns",
        "Use fewer terms, or fewer levels in a factor.",
    )


def too_large() -> RidgeError:
    return RidgeError("The data hold values beyond 1e+60. Rescale those columns.")


def collect(batch: Batch, stepped: Bools) -> Rows:
    """The rows of a batch. `stepped` marks the columns whose steps are wanted."""
    width, sparse = batch.width, batch.read_sparse is not None
    require_room(batch.length, batch.n_columns, sparse)
    many = _is_many(batch.length, batch.n_columns, sparse)
    start = batch.length // 2 if many else 0
    sample = batch.read(slice(start, min(start + _SAMPLE, batch.length) if many else batch.length))
    origin = _origin(sample)
    seen: Floats = np.zeros((width, 1))  # of no rows; `merge` skips it
    if batch.length:
        seen = steps.first_seen(sample[:width], stepped)
    if many:
        origin[sparse & (2 * np.count_nonzero(sample, axis=1) < sample.shape[1])] = 0.0
        matrix = _root(batch, origin, seen)
    else:
        with np.errstate(over="ignore", invalid="ignore"):  # `Moments` refuses huge values
            steps.update(seen, sample[:width])
        matrix = batch.weigh(sample, slice(None), origin)
    log_weight = 0.0 if batch.weights is None else float(np.log(batch.weights).sum())
    x, y = matrix[:, :width], matrix[:, width:]
    return Rows(x, y, origin, batch.length, many, log_weight, seen)


def _root(batch: Batch, origin: Floats, seen: Floats) -> Floats:
    products = np.zeros((batch.n_columns, batch.n_columns))
    with np.errstate(over="ignore", invalid="ignore"):
        for rows in batch.slices(sparse=True):
            if batch.read_sparse is None:
                values = batch.read(rows)
                steps.update(seen, values[: batch.width])
                add_cross_products(products, batch.weigh(values, rows, origin))
            else:
                values = batch.read_sparse(rows)
                steps.update(seen, steps.extremes(values)[: batch.width])
                add_cross_products(products, batch.weigh_sparse(values, rows, origin))
    if not np.isfinite(products.diagonal()).all():
        raise too_large()

    def reread(outputs: int) -> Iterator[Floats | Sparse]:
        return (piece.values for piece in batch.pieces(origin, outputs))

    return root_of_rows(products, batch.width, reread)


def merge(first: Rows, second: Rows) -> Rows:
    """The rows of two batches together."""
    if not (first.nobs and second.nobs):
        return first if first.nobs else second
    origin = (first if first.nobs >= second.nobs else second).origin
    nobs, width = first.nobs + second.nobs, first.width
    require_room(nobs, len(origin), sparse=first.is_root or second.is_root)
    matrix = np.vstack([first.about(origin), second.about(origin)])
    is_root = first.is_root or second.is_root or _is_many(nobs, len(origin), False)
    matrix = triangle(matrix) if is_root else matrix
    return Rows(
        matrix[:, :width],
        matrix[:, width:],
        origin,
        nobs,
        is_root,
        first.log_weight + second.log_weight,
        steps.merged(first.outline, second.outline),
    )


def _is_many(length: int, width: int, sparse: bool) -> bool:
    return length > max(_FEW_ROWS, width if sparse else _TALL * width)


def _origin(values: Floats) -> Floats:
    """A point inside the data. A constant column gets its own value, and so becomes exactly 0."""
    origin = np.zeros(len(values))
    if values.shape[1]:
        means = values[1:] @ np.full(values.shape[1], 1 / values.shape[1])
        if values.size < CACHE_CELLS:
            means = rounded(means, means, _ORIGIN_BITS)
        first = values[1:, 0]
        origin[1:] = np.where(np.abs(means - first) <= _CONSTANT * np.abs(first), first, means)
    return origin
