"""Training and test rows for refitting a whole procedure, as `compare` does."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Ints
from ridgeformula.core.batch import Source
from ridgeformula.errors import RidgeError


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
