"""Sources that are made from another: some of its rows, or its batches changed."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.batch import Batch, Source

T = TypeVar("T")


@dataclass(frozen=True)
class Subset:
    """Some of a source's rows, perhaps repeated, as a source of their own."""

    source: Source
    rows: Ints
    values: Floats | None = None  # of all rows (columns, rows), if they have been read already
    stands_for: Ints | None = None
    in_memory = True

    @classmethod
    def of(cls, source: Source) -> Subset:
        whole = source.batch()
        small = whole.length * whole.n_columns < 2**24  # then it pays to evaluate the terms once
        return cls(
            source, np.arange(whole.length), whole.read(slice(0, whole.length)) if small else None
        )

    @classmethod
    def merged(cls, source: Source, stands_for: Ints) -> Subset:
        """One row for each group of copies, with the weight of them all.

        `stands_for` has, for each row, the position of the one that stays.
        """
        return cls(source, np.unique(stands_for), stands_for=stands_for)

    def take(self, rows: Ints) -> Subset:
        return replace(self, rows=rows)

    @cached_property
    def _batch(self) -> Batch:
        whole = self.source.batch() if self.source.in_memory else _gathered(self.source)
        rows, read_sparse, weights = self.rows, whole.read_sparse, whole.weights
        read = whole.read if self.values is None else partial(_columns, self.values)
        if self.stands_for is not None:
            weights = np.bincount(self.stands_for, weights).astype(float)
        groups, time = (
            None if codes is None else np.unique(codes[rows], return_inverse=True)[1]
            for codes in (whole.groups, whole.time)
        )
        return replace(
            whole,
            read=lambda part: read(rows[part]),
            read_sparse=read_sparse and (lambda part: read_sparse(rows[part])),
            length=len(rows),
            weights=None if weights is None else weights[rows],
            groups=groups,
            time=time,
            offset=None if whole.offset is None else whole.offset[rows],
        )

    def only(self, responses: slice) -> Subset:
        return replace(self, source=self.source.only(responses), values=None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_batch"}

    def batch(self) -> Batch:
        return self._batch

    @property
    def n_groups(self) -> int:
        return 0 if self._batch.groups is None else int(self._batch.groups.max()) + 1

    @property
    def n_times(self) -> int:
        return 0 if self._batch.time is None else int(self._batch.time.max()) + 1

    @property
    def horizon(self) -> int:
        return self.source.horizon

    def fold(self, function: Callable[[Batch], T], combine: Callable[[T, T], T]) -> T:
        return function(self._batch)

    def folds(self, given: Any) -> Ints | list[tuple[Ints, Ints]]:
        found = self.source.folds(given)
        if not isinstance(found, list):
            return np.unique(found[self.rows], return_inverse=True)[1]
        among = [[np.flatnonzero(np.isin(self.rows, side)) for side in pair] for pair in found]
        return [(train, test) for train, test in among]


@dataclass(frozen=True)
class Mapped:
    """A source whose batches are changed as they are read. The rows stay the same ones."""

    source: Source
    change: Callable[[Batch], Batch]

    @property
    def in_memory(self) -> bool:
        return self.source.in_memory

    @property
    def n_groups(self) -> int:
        return self.source.n_groups

    @property
    def n_times(self) -> int:
        return self.source.n_times

    @property
    def horizon(self) -> int:
        return self.source.horizon

    def fold(self, function: Callable[[Batch], T], combine: Callable[[T, T], T]) -> T:
        return self.source.fold(partial(_changed, function, self.change), combine)

    def only(self, responses: slice) -> Mapped:
        return replace(self, source=self.source.only(responses))

    def batch(self) -> Batch:
        return self.change(self.source.batch())

    def folds(self, given: Any) -> Ints | list[tuple[Ints, Ints]]:
        return self.source.folds(given)


def with_values(values: Floats, batch: Batch) -> Batch:
    """The batch with these columns ``[1, predictors, y]`` (columns, rows) in place of its own."""
    return replace(batch, read=partial(_columns, values), read_sparse=None, width=len(values) - 1)


def _changed(function: Callable[[Batch], T], change: Callable[[Batch], Batch], batch: Batch) -> T:
    return function(change(batch))


def _columns(values: Floats, rows: Any) -> Floats:
    return values[:, rows].copy()


def _gathered(source: Source) -> Batch:
    """All batches as one. It is asked for only where the rows are few for each column."""
    parts: list[tuple[Floats, Batch]] = source.fold(_read, operator.add)
    values = np.hstack([values for values, _ in parts])
    first = parts[0][1]
    joined: dict[str, Any] = {}
    for name in ("weights", "groups", "time", "offset"):
        if getattr(first, name) is not None:
            joined[name] = np.concatenate([getattr(batch, name) for _, batch in parts])
    return replace(first, read=partial(_columns, values), length=values.shape[1], **joined)


def _read(batch: Batch) -> list[tuple[Floats, Batch]]:
    """Its values, and the rest of it without the functions that hold its table."""
    if not batch.length:
        return []
    return [(batch.read(slice(0, batch.length)), replace(batch, read=np.asarray, read_sparse=None))]
