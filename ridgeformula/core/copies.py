"""Rows that copy other rows, where that would pass for proof that there is no noise.

A fit is nearly saturated if it has fewer than two distinct rows for each dimension. There OLS
passes through a row and all its copies, so the copies must add no residual degrees of freedom.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, chunks
from ridgeformula.core.batch import Batch, Source


def count_copies(source: Source, nobs: int, rank: int, exact: Floats, wide: bool) -> Ints:
    """For each response, how many rows repeat another in the predictors and in that response.

    `exact` tells the responses that OLS fits exactly; `wide`, that it is not unique.
    """
    copies = np.zeros(len(exact), int)
    rows = source.fold(partial(_distinct, 2 * rank), partial(_union, 2 * rank))
    for at in range(len(exact)) if rows is not None else ():
        assert rows is not None
        distinct = len(np.unique(rows[:, [0, 1 + at]], axis=0))
        # A response with few values, such as yes and no, repeats by chance in true replicates.
        # Chance does not make it the same in all replicates of many different rows.
        coarse = len(np.unique(rows[:, 1 + at])) <= max(10, distinct / 2)
        if not coarse or (exact[at] and (wide or distinct > 10)):
            copies[at] = nobs - distinct
    return copies


def _distinct(limit: int, batch: Batch) -> Floats | None:
    """The distinct rows as ``[hash of the predictors, responses]``; None from `limit` on."""
    factors = np.random.default_rng(0).integers(2**63, size=batch.width, dtype=np.uint64) | 1
    found: Floats | None = np.zeros((0, 1 + batch.n_responses))
    for rows in chunks(batch.length, 4 * batch.n_columns, least=256):
        values = batch.read(rows) + 0.0  # so that -0.0 has the bits of 0.0
        bits = values[: batch.width].view(np.uint64)
        bits ^= bits >> 32  # round numbers differ only in their leading bits
        hashes = np.einsum("j,ji->i", factors, bits) >> 11
        found = _union(limit, found, np.column_stack([hashes, values[batch.width :].T]))
        if found is None:
            break
    return found


def _union(limit: int, first: Floats | None, second: Floats | None) -> Floats | None:
    if first is None or second is None:
        return None
    rows = np.vstack([first, second])
    rows = rows[np.lexsort(rows.T)]
    rows = rows[np.append(True, (rows[1:] != rows[:-1]).any(axis=1))[: len(rows)]]
    return rows if len(rows) < limit else None
