"""A sample from a response and a matrix or frame of predictors."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.family import Family
from ridgeformula.core.rows import require_room
from ridgeformula.data.columns import Labels, convert
from ridgeformula.data.frames import align, as_frame, column_names, has_index, is_dask
from ridgeformula.data.headers import warn_of_shifted_columns
from ridgeformula.data.sparse import is_sparse, sparse_frame
from ridgeformula.data.table import TermGaps, read_table
from ridgeformula.design.spec import DesignSpec
from ridgeformula.errors import RidgeError
from ridgeformula.formula.parsing import Formula
from ridgeformula.formula.scope import Scope
from ridgeformula.sources.imputing import sample_of_table
from ridgeformula.sources.sample import Sample

_FEW_SPARSE_ROWS = 200  # up to here, their zeros cost less than a frame's sparse columns do


def sample_from_arrays(
    endog: Any,
    exog: Any,
    roles: dict[str, Any],
    missing: str,
    intercept: bool,
    check_data: bool,
    family: Family | None,
) -> Sample:
    """`roles` holds the "weights", "groups" and "time" that were given."""
    if isinstance(endog, str) or is_dask(exog):
        raise RidgeError(
            "For a formula or a Dask DataFrame, use RidgePrK.from_formula(formula, data)."
        )
    if isinstance(exog, pd.Series):
        exog = exog.to_frame("x1" if exog.name is None else exog.name)
    if hasattr(exog, "tocsr") and exog.ndim == 2:
        require_room(exog.shape[0], exog.shape[1] + 2, sparse=True)
    if hasattr(endog, "tocsr"):
        endog = endog.toarray()
    named = has_names(exog)
    given = as_frame(exog, "exog") if named else pd.DataFrame(as_matrix(exog, "exog"), copy=False)
    at = _column_of_ones(given)
    frame = given if named else _named(given, _numbered(given.shape[1], at))
    # The first argument that has an index gives the rows their labels.
    given_by_row = (endog, *roles.values())
    indexes = [part.index for part in given_by_row if isinstance(part, pd.DataFrame | pd.Series)]
    if indexes and not has_index(exog) and len(indexes[0]) == len(frame):
        frame = frame.set_axis(indexes[0])
    responses, names = _responses(endog, frame.index), column_names(frame)
    response_names = column_names(responses)
    shared = set(response_names).intersection(names)
    for name in shared:
        if responses.iloc[:, response_names.index(name)].equals(frame.iloc[:, names.index(name)]):
            raise RidgeError(f"The response {name!r} is a column of exog too. Drop it there.")
    if check_data:
        warn_of_shifted_columns(frame)
    keys: list[Any] = [f"(response {name})" if name in shared else name for name in response_names]
    aligned = {role: align(value, frame.index, role) for role, value in roles.items()}
    parts = [(frame, names), (responses.set_axis(keys, axis=1), keys)]
    gaps = TermGaps(set(), {}, names) if missing == "impute" else None
    table = read_table(parts, roles=aligned, missing=missing, computed=gaps, check_data=check_data)
    ones = names[at] if intercept and at is not None else None
    terms: list[Any] = [(name,) for name in names if name != ones]
    aliases = {key: name for key, name in zip(keys, response_names, strict=True) if key != name}
    formula = Formula(None, keys, terms, intercept, aliases)
    sample = replace(sample_of_table(formula, table, missing, Scope(), family), named=named)
    design = replace(sample.design, inputs=names)
    return replace(sample, design=design if ones is None else _name_intercept(design, ones, names))


def _responses(endog: Any, index: pd.Index) -> pd.DataFrame:
    """A column for each response, in the order of the predictors' rows."""
    shape = endog.shape if hasattr(endog, "shape") else as_matrix(endog, "endog").shape
    if len(shape) != 2 or shape[1] < 2:
        response = align(endog, index, "endog")
        return response.to_frame("y" if response.name is None else str(response.name))
    if has_names(endog):
        frame = as_frame(endog, "endog")
    else:
        frame = pd.DataFrame(endog, columns=[f"y{at + 1}" for at in range(shape[1])])
    rows = np.arange(len(frame))
    order = align(pd.Series(rows, frame.index) if has_index(endog) else rows, index, "endog")
    return frame.iloc[order.to_numpy()].set_axis(index)


def _column_of_ones(frame: pd.DataFrame) -> int | None:
    """The first column that is 1 in every row, also in those that the fit leaves out."""
    full = np.flatnonzero(
        [
            not is_sparse(dtype) or frame.iloc[:, at].array.npoints == len(frame)
            for at, dtype in enumerate(frame.dtypes.tolist())
        ]
    )
    if not len(frame) or not len(full):
        return None
    # Ten rows rule out nearly all other columns at once, even among genotypes or indicators.
    stored = frame if len(full) == frame.shape[1] else frame.iloc[:, full]
    top = stored.head(10).to_numpy(object)
    is_one = pd.Series(top.ravel(), dtype=object).isin([1]).to_numpy().reshape(top.shape)
    for at in full[is_one.all(axis=0)]:
        column = convert(frame.iloc[:, at], str(frame.columns[at]))
        if not isinstance(column, Labels) and (column == 1).all():
            return int(at)
    return None


def has_names(data: Any) -> bool:
    """Whether data is a table whose columns have names, and not a matrix."""
    if hasattr(data, "tocsr"):  # a DOK matrix is a dict too
        return False
    records = isinstance(data, list) and (not data or isinstance(data[0], dict))
    fields = isinstance(data, np.ndarray) and data.dtype.names is not None
    return isinstance(data, pd.DataFrame | dict) or hasattr(data, "to_pandas") or records or fields


def as_matrix(data: Any, name: str) -> Any:
    """An array (rows, columns), or a frame for a sparse matrix. A vector is one column."""
    if hasattr(data, "tocsr"):
        if data.ndim == 2 and data.shape[0] > _FEW_SPARSE_ROWS and data.dtype.kind != "c":
            return sparse_frame(data)
        data = data.toarray() * 1.0  # as in a frame, booleans are numbers
    try:
        matrix = np.asanyarray(data)
        matrix = np.asarray(data, dtype=object) if matrix.dtype.kind in "US" else matrix
    except ValueError:
        raise RidgeError(
            f"The rows of {name} differ in length. Give each the same columns."
        ) from None
    if matrix.ndim not in (1, 2):
        raise RidgeError(
            f"{name} must be a matrix with a row for each observation, not shape {matrix.shape}."
        )
    return matrix[:, None] if matrix.ndim == 1 else matrix


def _numbered(count: int, ones: int | None) -> list[str]:
    """Names as statsmodels gives them: const for the column of ones, and x1, x2, ..."""
    names = [f"x{at + 1}" for at in range(count)]
    return names if ones is None else [*names[:ones], "const", *names[ones:-1]]


def _named(matrix: Any, names: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(matrix, copy=False)
    frame.columns = pd.Index(names, dtype=object)
    return frame


def _name_intercept(design: DesignSpec, ones: str, names: list[str]) -> DesignSpec:
    """Give the intercept the name and the place of the user's column of ones."""
    at = 0 if design.variables else names.index(ones)
    params = [*design.names[1 : at + 1], ones, *design.names[at + 1 :]]
    return replace(design, names=params, anchor=at, constant=np.roll(design.constant, at))


def new_frame(data: Any, design: DesignSpec) -> pd.DataFrame:
    """New rows as a frame. Only a model from arrays takes them without names, by position."""
    if isinstance(data, pd.Series):
        needed = design.columns
        is_column = len(needed) == 1 and needed[0] not in map(str, data.index[:1000])
        if is_column and (design.inputs or str(data.name) == needed[0]):
            return data.to_frame(needed[0])
        return as_frame(data)
    if isinstance(data, list) and not data:
        return pd.DataFrame(columns=design.columns)
    if not design.inputs or has_names(data):
        return as_frame(data, "The new data", design.columns)
    matrix = as_matrix(data, "the new data")
    used = set(design.columns)
    without_ones = [name for name in design.inputs if name in used]
    if np.ndim(data) == 1 and len(without_ones) > 1:
        matrix = matrix.T
    for names in (design.inputs, without_ones):
        if matrix.shape[1] == len(names):
            return _named(matrix, names)
    raise RidgeError(
        f"The new data have {matrix.shape[1]} columns, and the model was built on "
        f"{len(design.inputs)}. Give the same columns in the same order."
    )
