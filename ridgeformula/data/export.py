"""A model's own copy of its columns, in the forms in which the user gave them."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import pandas as pd

from ridgeformula.data.columns import EXACT_INTEGERS, Labels
from ridgeformula.data.sparse import sparse_frame
from ridgeformula.data.table import Table


def matrix_of(table: Table, columns: list[str]) -> Any:
    """Some columns as an array (rows, columns), or as a sparse matrix if any came sparse."""
    if not all(name in table.where for name in columns):
        return frame_of(table, ())[columns].to_numpy()
    found = [table.where[name] for name in columns]
    if table.sparse is None:
        return table.numbers[found].T
    from scipy.sparse import csr_array, hstack

    return hstack([csr_array(table.numbers.T), table.sparse], "csr")[:, found]


def frame_of(table: Table, mentioned: Collection[str]) -> pd.DataFrame:
    """All columns. Those that are `mentioned` and were whole numbers are integers again."""
    names = pd.Index(list(table.where), dtype=object)
    frame = pd.DataFrame(table.numbers.T, columns=names[: len(table.numbers)], copy=False)
    # Numbers are kept as floats. Whole ones may become levels, which are then 4 and not 4.0.
    whole = [
        name
        for name in frame.columns.intersection(list(mentioned))
        if (name in table.integers or not table.labels)
        and ((frame[name] % 1 == 0) & (frame[name].abs() < EXACT_INTEGERS)).all()
    ]
    labels = {name: _decoded(column) for name, column in table.labels.items()}
    others = labels | {name: frame[name].astype(int) for name in whole if name not in labels}
    for name, eps in table.precision.items():  # so that their rounding is still allowed for
        others.setdefault(name, frame[name].astype("f4" if eps < 1e-5 else "f2"))
    parts = [frame.drop(columns=list(others), errors="ignore"), pd.DataFrame(others, frame.index)]
    if table.sparse is not None:
        parts.append(sparse_frame(table.sparse).set_axis(names[len(table.numbers) :], axis=1))
    return pd.concat(parts, axis=1).set_axis(table.index)


def _decoded(column: Labels) -> Any:
    if column.is_declared:
        return pd.Categorical.from_codes(column.codes, column.values, column.kind == "ordered")
    return pd.Series(column.values).reindex(column.codes).array
