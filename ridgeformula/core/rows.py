"""Weighted rows, and their reduction to a few small factors when there are many."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ridgeformula.core.arrays import CACHE_CELLS, Floats, Ints, chunks, require_memory, rounded
from ridgeformula.core.decomposition import root, well_conditioned

N_GROUPS = 12
_FEW_ROWS = 800  # up to here, real rows cost next to nothing


@dataclass(frozen=True)
class Batch:
    """Observations that are in memory together and are read a slice at a time.

    ``read(rows)`` returns a new array (width, rows) that holds ``[1, predictors, y]``.
    """

    read: Callable[[slice], Floats]
    length: int
    width: int
    weights: Floats | None = None
    number: int = 0  # tells the batches of one sample apart

    def weigh(self, values: Floats, rows: slice, origin: Floats) -> Floats:
        """Turn the values of these rows into ``sqrt(w) * (values - origin)``, in place."""
        values -= origin[:, None]
        if self.weights is not None:
            values *= np.sqrt(self.weights[rows])
        return values

    def pieces(self, origin: Floats, weighted: bool = True) -> Iterator[Floats]:
        """All rows in order, less the origin, as arrays (rows, width)."""
        batch = self if weighted else replace(self, weights=None)
        for rows in chunks(self.length, self.width, least=256):
            yield batch.weigh(self.read(rows), rows, origin).T


@dataclass(frozen=True)
class Rows:
    """``sqrt(w) * ([1, predictors, y] - origin)`` in groups: an array (groups, height, width).

    A real row is a group of one. A larger group is held as a square factor with the same
    cross-products as its rows, which is all that least squares can see of them.
    """

    values: Floats
    counts: Ints  # observations in each group
    origin: Floats  # near the mean, so that large offsets cost no digits; 0 for the ones
    log_weight: float = 0.0  # sum(log(w)), for the likelihood

    @property
    def nobs(self) -> int:
        return int(self.counts.sum())

    @property
    def real(self) -> bool:
        return self.values.shape[1] == 1

    @property
    def matrix(self) -> Floats:
        """All groups, one below the other."""
        return self.values[:, 0] if self.real else self.values.reshape(-1, len(self.origin))

    def about(self, origin: Floats) -> Rows:
        """The same rows, measured from another origin."""
        values = self.values + self.values[..., :1] * (self.origin - origin)
        return replace(self, values=values, origin=origin)


def require_room(length: int, width: int, sparse: bool = False) -> None:
    """Refuse a fit that memory cannot hold. It works on about eight copies of what is collected."""
    height = N_GROUPS * width if _is_many(length, width) else length
    require_memory(
        8 * height * width,
        f"A fit of {length:,} rows and {width - 1:,} columns",
        "Use fewer terms, or fewer levels in a factor.",
    )


def collect(batch: Batch) -> Rows:
    """The rows of a batch: as they are while that is cheap, else as factors of random groups."""
    require_room(batch.length, batch.width)
    if _is_many(batch.length, batch.width):
        return reduce(batch, _deal(batch), N_GROUPS)
    values = batch.read(slice(0, batch.length))
    origin = _origin(values)
    values = batch.weigh(values, slice(None), origin)
    return Rows(values.T[:, None], np.ones(batch.length, int), origin, _log_weight(batch))


def _deal(batch: Batch) -> Ints:
    """A random group for each row. No order of the rows can bias it."""
    return np.random.default_rng(batch.number).integers(N_GROUPS, size=batch.length, dtype=np.uint8)


def deal_evenly(batch: Batch, n_groups: int, seed: int) -> Ints:
    """Random groups of equal size."""
    rng = np.random.default_rng([seed, batch.number])
    labels = (rng.permutation(batch.length) + rng.integers(n_groups)) % n_groups
    return labels.astype(np.min_scalar_type(n_groups))


def reduce(batch: Batch, labels: Ints, n_groups: int) -> Rows:
    """One factor for each label: from cross-products where that is safe, else by QR."""
    slices = chunks(batch.length, batch.width, least=2 * n_groups * batch.width)
    middle = batch.length // 2
    origin = _origin(batch.read(slice(middle, min(middle + 256, batch.length))))

    def pieces() -> Iterator[tuple[int, Floats]]:
        for rows in slices:
            order = np.argsort(labels[rows], kind="stable")
            values = batch.weigh(batch.read(rows), rows, origin).take(order, axis=1, mode="wrap")
            ends = np.bincount(labels[rows], minlength=n_groups).cumsum().tolist()
            for group, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
                yield group, values[:, start:end]

    require_memory(5 * n_groups * batch.width**2, f"Holding {n_groups:,} groups", "Use fewer.")
    products = np.zeros((n_groups, batch.width, batch.width))
    for group, piece in pieces():
        products[group] += piece @ piece.T
    if well_conditioned(products.sum(axis=0)):
        factors = root(products)
    else:
        factors = np.zeros_like(products)
        for group, piece in pieces():
            factors[group] = _triangle(np.hstack([factors[group].T, piece]).T)
    return Rows(factors, np.bincount(labels, minlength=n_groups), origin, _log_weight(batch))


def merge(first: Rows, second: Rows) -> Rows:
    """The rows of two batches together."""
    if not (first.nobs and second.nobs):
        return first if first.nobs else second
    if second.nobs > first.nobs and not second.real:
        first, second = second, first
    second = second.about(first.origin)
    log_weight = first.log_weight + second.log_weight
    if first.real and second.real:
        values = np.concatenate([first.values, second.values])
        both = Rows(values, np.ones(len(values), int), first.origin, log_weight)
        require_room(both.nobs, len(both.origin))
        return _grouped(both) if _is_many(both.nobs, len(both.origin)) else both
    first, second = _grouped(first), _grouped(second)
    factors = _triangle(np.concatenate([first.values, second.values], axis=1))
    return Rows(factors, first.counts + second.counts, first.origin, log_weight)


def _grouped(rows: Rows) -> Rows:
    """Real rows as factors of random groups."""
    if not rows.real:
        return rows
    width = len(rows.origin)
    labels = np.random.default_rng(rows.nobs).integers(N_GROUPS, size=rows.nobs)
    groups = [
        np.vstack([np.zeros((width, width)), rows.matrix[labels == g]]) for g in range(N_GROUPS)
    ]
    factors = np.array([_triangle(group) for group in groups])
    return replace(rows, values=factors, counts=np.bincount(labels, minlength=N_GROUPS))


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _is_many(length: int, width: int) -> bool:
    return length > max(_FEW_ROWS, N_GROUPS * width)


def _origin(values: Floats) -> Floats:
    """A point inside the data. A constant column gets its own value, and so becomes exactly 0."""
    origin = np.zeros(len(values))
    if values.shape[1]:
        means = values[1:] @ np.full(values.shape[1], 1 / values.shape[1])
        if values.size < CACHE_CELLS:  # then most data lose no bit in the subtraction
            means = rounded(means, means, 44)
        first = values[1:, 0]
        origin[1:] = np.where(np.abs(means - first) <= 1e-13 * np.abs(first), first, means)
    return origin


def _log_weight(batch: Batch) -> float:
    return 0.0 if batch.weights is None else float(np.log(batch.weights).sum())
