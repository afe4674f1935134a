"""Observations as numbers, read a piece at a time, wherever they are.

A `Source` holds batches, and a `Batch` hands out pieces that fit the cache. The rows of a piece are
``sqrt(w) * ([1, predictors, responses] - origin)``. The factor sqrt(w) turns weighted least squares
into ordinary least squares. The origin is a point near the data: measuring from it keeps the digits
that a large mean would take from the cross-products.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, Sparse, chunks

T = TypeVar("T")

MAX_FOLDS = 10_000
_SPARSE_CELLS = 2**21  # stored numbers in one piece of sparse rows: 16 MB of values
_LEAST_ROWS = 256  # in a piece: with fewer, the time goes on Python's calls
_ROWS_IF_WIDE = 1024  # a wide piece has a row per column, up to this, to repay its cross-products
_PROBED_ROWS = 64  # enough to tell roughly how many numbers a sparse row stores


class Piece(NamedTuple):
    """Some rows of a batch, as ``sqrt(w) * ([1, predictors, responses] - origin)``."""

    rows: Any  # their slice or their positions
    values: Floats | Sparse  # (rows, columns)


@dataclass(frozen=True)
class Batch:
    """Observations ``[1, predictors, responses]`` that are in memory together.

    ``read(rows)`` returns a new array (columns, rows), for a slice or positions. Where most of it
    would be zeros, ``read_sparse(rows)`` returns its transpose as a sparse matrix.
    """

    read: Callable[[Any], Floats]
    length: int
    width: int  # of [1, predictors]
    n_responses: int = 1
    weights: Floats | None = None
    number: int = 0  # tells the batches of one sample apart
    read_sparse: Callable[[Any], Sparse] | None = None
    groups: Ints | None = None  # each row's group, from 0
    time: Ints | None = None  # the rank of each row's time among the distinct times
    offset: Floats | None = None  # with a family. For least squares it has been taken off y

    @property
    def n_columns(self) -> int:
        return self.width + self.n_responses

    def row_weights(self) -> Floats:
        """`weights`, or 1 for each row."""
        return np.ones(self.length) if self.weights is None else self.weights

    def weigh(self, values: Floats, rows: Any, origin: Floats) -> Floats:
        """From what `read` returns to the values of a `Piece`, in place."""
        values -= origin[:, None]
        if self.weights is not None:
            values *= np.sqrt(self.weights[rows])
        return values.T

    def weigh_sparse(self, values: Sparse, rows: Any, origin: Floats) -> Sparse:
        """The same for `read_sparse`. The origin is 0 in the columns that are mostly 0."""
        from scipy.sparse import csr_array

        values = values - csr_array(origin[None])[np.zeros(values.shape[0], int)]
        if self.weights is not None:
            values.data *= np.repeat(np.sqrt(self.weights[rows]), np.diff(values.indptr))
        return values

    def slices(self, sparse: bool, outputs: int = 0) -> list[slice]:
        """Slices of rows that are quick to work on, if each row gives `outputs` numbers."""
        if not (sparse and self.read_sparse and self.length):
            least = min(max(_LEAST_ROWS, self.n_columns), _ROWS_IF_WIDE)
            return chunks(self.length, self.n_columns, least)
        sample = np.linspace(0, self.length - 1, _PROBED_ROWS).astype(int)
        per_row = self.read_sparse(sample).nnz // _PROBED_ROWS + outputs + 1
        return chunks(self.length, self.length, least=max(_SPARSE_CELLS // per_row, _LEAST_ROWS))

    def _stays_sparse(self, origin: Floats) -> bool:
        """Subtracting the origin fills the columns where it is not 0. Under half may fill."""
        return self.read_sparse is not None and 2 * int(np.count_nonzero(origin)) < len(origin)

    def piece(self, rows: Any, origin: Floats) -> Piece:
        if self.read_sparse is not None and self._stays_sparse(origin):
            return Piece(rows, self.weigh_sparse(self.read_sparse(rows), rows, origin))
        return Piece(rows, self.weigh(self.read(rows), rows, origin))

    def pieces(self, origin: Floats, outputs: int = 0) -> Iterator[Piece]:
        """All rows in order."""
        for rows in self.slices(self._stays_sparse(origin), outputs):
            yield self.piece(rows, origin)

    def combined(self, origin: Floats, combination: Floats) -> Floats:
        """One combination of the columns of `pieces`, such as the residuals, for every row."""
        parts = (piece.values @ combination for piece in self.pieces(origin))
        return np.concatenate([np.zeros(0), *parts])

    def unweighted(self) -> Batch:
        return replace(self, weights=None)


class Source(Protocol):
    """The observations, in one batch or spread over many."""

    @property
    def in_memory(self) -> bool:
        """Whether they are one batch in this process."""

    @property
    def n_groups(self) -> int:
        """How many groups of dependent rows there are; 0 if the rows have none."""

    @property
    def n_times(self) -> int:
        """How many distinct times there are; 0 if the rows have none."""

    @property
    def horizon(self) -> int:
        """How many distinct times ahead the aim is to predict."""

    def fold(self, function: Callable[[Batch], T], combine: Callable[[T, T], T]) -> T:
        """Apply `function` to each batch, and combine the results in order."""

    def only(self, responses: slice) -> Self:
        """With only some of several responses."""

    def batch(self) -> Batch:
        """All observations as one batch, or an error if they are not in this process."""

    def folds(self, given: Any) -> Ints | list[tuple[Ints, Ints]]:
        """The user's folds as a code from 0 for each row, or as training and test rows."""
