"""Sparse columns, between SciPy's matrices and pandas' frames, without making them dense."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Sparse
from ridgeformula.errors import RidgeError


def is_sparse(dtype: Any) -> bool:
    """Whether a column holds numbers or booleans and leaves out its zeros."""
    if not isinstance(dtype, pd.SparseDtype) or dtype.subtype.kind not in "biuf":
        return False
    return bool(not pd.isna(dtype.fill_value) and dtype.fill_value == 0)


def has_nan_fill(dtype: Any) -> bool:
    """Whether a column holds numbers and leaves out what it calls NaN."""
    is_numeric = isinstance(dtype, pd.SparseDtype) and dtype.subtype.kind in "biuf"
    return is_numeric and bool(pd.isna(dtype.fill_value))


def refuse_nan_fill(frame: pd.DataFrame, used: Iterable[int]) -> None:
    """Refuse gaps that may be zeros: pandas 3.0 gives a SciPy matrix's zeros the fill value NaN.

    A frame's only such column, if mostly stored, came from no matrix. Its gaps are missing values.
    """
    suspects = {at for at, dtype in enumerate(frame.dtypes.tolist()) if has_nan_fill(dtype)}
    most_gaps = len(frame) // 2 if len(suspects) == 1 else 0
    for at in sorted(suspects.intersection(used)):
        if frame.iloc[:, at].array.sp_index.ngaps > most_gaps:
            raise RidgeError(
                f"{str(frame.columns[at])!r} is a sparse column whose fill value is NaN, as pandas "
                "3.0 makes of the zeros of a SciPy matrix. If its gaps are zeros, pass the matrix "
                "itself, or use .fillna(0).astype(pd.SparseDtype(float, 0)). If they are missing "
                "values, use .sparse.to_dense()."
            )


def sparse_frame(matrix: Any) -> pd.DataFrame:
    """A SciPy matrix as a frame. pandas 3.0's call for a whole frame takes its zeros for NaN."""
    from scipy.sparse import csc_array

    matrix = csc_array(matrix, copy=True)
    matrix.sum_duplicates()  # in place, and in the matrix's own dtype, as `toarray` sums them
    matrix = matrix.astype(float, copy=False)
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
