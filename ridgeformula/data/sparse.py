"""Sparse columns, between SciPy's matrices and pandas' frames, without making them dense."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Sparse


def is_sparse(dtype: Any) -> bool:
    """Whether a column holds numbers or booleans and leaves out its zeros."""
    if not isinstance(dtype, pd.SparseDtype) or dtype.subtype.kind not in "biuf":
        return False
    return bool(not pd.isna(dtype.fill_value) and dtype.fill_value == 0)


def sparse_frame(matrix: Any) -> pd.DataFrame:
    """A SciPy matrix as a frame. pandas 3.0's call for a whole frame takes its zeros for NaN."""
    from scipy.sparse import csc_array

    matrix = csc_array(matrix, dtype=float)
    columns = (
        pd.arrays.SparseArray.from_spmatrix(matrix[:, at : at + 1]) for at in range(matrix.shape[1])
    )
    return pd.DataFrame(dict(enumerate(columns)), range(matrix.shape[0]), copy=False)


def sparse_matrix(columns: list[Any]) -> Sparse:
    """pandas' sparse arrays as one matrix (rows, columns) that is stored by row."""
    from scipy.sparse import csc_array

    rows = [column.sp_index.to_int_index().indices for column in columns]
    values = np.concatenate([column.sp_values for column in columns], dtype=float)
    starts = np.cumsum([0, *map(len, rows)])
    shape = len(columns[0]), len(columns)
    return csc_array((values, np.concatenate(rows), starts), shape).tocsr()
