"""Rows that copy other rows, where that would pass for proof that there is no noise.

A fit is nearly saturated if it has fewer than two distinct rows for each dimension. There OLS
passes through a row and all its copies, so the copies must add no residual degrees of freedom.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, chunks, stacked
from ridgeformula.core.batch import Batch, Source

# For each response, the distinct rows ``[hash of the predictors, y]`` in order; None if many.
Found = list[Floats | None]


def count_copies(source: Source, nobs: int, rank: int, exact: Floats, wide: bool) -> Ints:
    """For each response, how many rows repeat another in the predictors and in that response.

    `exact` tells the responses that OLS fits exactly; `wide`, that it is not unique.
    """
    limit = 2 * rank
    found = source.fold(partial(_distinct, limit), partial(_unions, limit))
    return np.array(
        [
            0 if rows is None or _by_chance(rows, nobs, fits, wide) else nobs - len(rows)
            for rows, fits in zip(found, exact, strict=True)
        ]
    )


def _by_chance(rows: Floats, nobs: int, exact: bool, wide: bool) -> bool:
    """Whether equal rows are true replicates, in which a coarse response happens to agree."""
    values, y = np.unique(rows[:, 1]), rows[:, 1]
    if exact:  # chance does not make it agree in all replicates of many different rows
        return not wide and len(rows) <= 10
    gaps = np.diff(y)[rows[1:, 0] == rows[:-1, 0]]  # between replicates that disagree
    if len(gaps) and (
        len(gaps) >= nobs - len(rows) or np.median(gaps) <= 5 * np.diff(values).min()
    ):
        return True
    return len(values) <= max(10, len(rows) / 2)


def copy_labels(source: Source) -> Ints:
    """A number for each row, which it shares with its copies."""
    return np.unique(source.fold(_all_marks, stacked), axis=0, return_inverse=True)[1].ravel()


def _all_marks(batch: Batch) -> Floats:
    return np.vstack(_marks(batch, slice(0, batch.length))).T


def _marks(batch: Batch, rows: slice) -> tuple[Floats, Floats]:
    """A hash of each row's predictors, and the responses (responses, rows)."""
    factors = np.random.default_rng(0).integers(2**63, size=batch.width, dtype=np.uint64) | 1
    values = batch.read(rows) + 0.0  # so that -0.0 has the bits of 0.0
    bits = values[: batch.width].view(np.uint64)
    bits ^= bits >> 32  # round numbers differ only in their leading bits
    return (np.einsum("j,ji->i", factors, bits) >> 11).astype(float), values[batch.width :]


def _distinct(limit: int, batch: Batch) -> Found:
    found: Found = [np.zeros((0, 2))] * batch.n_responses
    for rows in chunks(batch.length, 4 * batch.n_columns, least=256):
        hashes, responses = _marks(batch, rows)
        found = _unions(limit, found, [np.column_stack([hashes, y]) for y in responses])
        if all(one is None for one in found):
            break
    return found


def _unions(limit: int, first: Found, second: Found) -> Found:
    def union(a: Floats, b: Floats) -> Floats | None:
        rows = np.vstack([a, b])
        rows = rows[np.lexsort(rows.T[::-1])]
        rows = rows[np.append(True, (rows[1:] != rows[:-1]).any(axis=1))[: len(rows)]]
        return rows if len(rows) < limit else None

    pairs = zip(first, second, strict=True)
    return [None if a is None or b is None else union(a, b) for a, b in pairs]
