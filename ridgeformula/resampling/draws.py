"""Training and test rows for refitting a whole procedure, as `compare` does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Ints
from ridgeformula.core.batch import Batch, Source
from ridgeformula.errors import RidgeError

T = TypeVar("T")


@dataclass(frozen=True)
class Subset:
    """Some of a source's rows, perhaps repeated, as a source of their own."""

    source: Source
    whole: Batch
    rows: Ints
    in_memory = True

    @classmethod
    def of(cls, source: Source) -> Subset:
        whole = source.batch()
        if whole.length * whole.n_columns < 2**24:  # then it pays to evaluate the terms once
            values = whole.read(slice(0, whole.length))
            whole = replace(whole, read=lambda rows: values.take(rows, axis=1))
        return cls(source, whole, np.arange(whole.length))

    def take(self, rows: Ints) -> Subset:
        return Subset(self.source, self.whole, rows)

    @cached_property
    def _batch(self) -> Batch:
        whole, rows, read_sparse = self.whole, self.rows, self.whole.read_sparse
        groups, time = (
            None if codes is None else np.unique(codes[rows], return_inverse=True)[1]
            for codes in (whole.groups, whole.time)
        )
        return replace(
            whole,
            read=lambda part: whole.read(rows[part]),
            read_sparse=read_sparse and (lambda part: read_sparse(rows[part])),
            length=len(rows),
            weights=None if whole.weights is None else whole.weights[rows],
            groups=groups,
            time=time,
        )

    def only(self, responses: slice) -> Subset:
        source = self.source.only(responses)
        return replace(self, source=source, whole=source.batch())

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


def draw_rows(
    source: Source, scheme: str, test_size: float, draw: tuple[int, int], rng: Generator
) -> tuple[Ints, Ints]:
    """The training and the test rows of one draw, the first of `draw` among the second."""
    batch = source.batch()
    if batch.time is not None:
        tested = max(round(source.n_times * test_size), 1)
        start, end = (
            source.n_times - tested + tested * at // draw[1] for at in (draw[0], draw[0] + 1)
        )
        if start <= source.horizon:
            raise RidgeError(
                f"test_size={test_size:g} leaves no times to train on. Use a smaller one."
            )
        held = (start <= batch.time) & (batch.time < end)
        return np.flatnonzero(batch.time <= start - source.horizon), np.flatnonzero(held)
    count = source.n_groups or batch.length
    if scheme == "holdout":
        held = rng.permutation(count) < min(max(round(count * test_size), 1), count - 1)
        held = held if batch.groups is None else held[batch.groups]
        return np.flatnonzero(~held), np.flatnonzero(held)
    while True:
        counts = np.bincount(rng.integers(count, size=count), minlength=count)
        if not counts.all():
            return np.repeat(np.arange(count), counts), np.flatnonzero(counts == 0)
