"""A table as numeric rows under a fitted design. Fitting and prediction share this."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any, cast

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Bools, Floats, Ints, Sparse
from ridgeformula.core.batch import Batch
from ridgeformula.data.columns import MISSING_LEVEL, Labels
from ridgeformula.data.guesses import known_twin
from ridgeformula.data.table import Table, read_table, require_numbers, undefined_rows
from ridgeformula.design import spec
from ridgeformula.design.contrasts import Dummies, columns, sparse_columns
from ridgeformula.design.response import FOR_TWO_CLASSES
from ridgeformula.design.spec import DesignSpec, PlainColumns, Subterm, Variable
from ridgeformula.errors import RidgeError, brief, listing
from ridgeformula.formula.evaluation import evaluate, without_value
from ridgeformula.formula.factors import categorical
from ridgeformula.formula.missing import gaps_when_filled, term_gaps
from ridgeformula.formula.parsing import expressions

_LEAST_SPARSE = 80  # columns, and rows, below which sparse matrices cost more than they save
_STANDS_FOR = {"boolean": "number"}
_WAS_NUMERIC = "A predictor that was numeric in the fit"


def read_new(design: DesignSpec, frame: pd.DataFrame) -> Table:
    """The new rows that can be predicted. One with an undefined term gets a warning."""
    table = read_rows(design, frame, None)
    lost = undefined_rows(undefined(design, table), table.index)
    return table.keeping(~lost) if lost.any() else table


def undefined(design: DesignSpec, table: Table) -> dict[str, Bools]:
    """The rows in which each expression has no value."""
    return {
        str(v.operand): without_value(v.operand, table, design.scope, v.states)
        for v in design.variables + design.offsets
        if not isinstance(v.operand, str)
    }


def read_rows(design: DesignSpec, frame: pd.DataFrame, missing: str | None = "drop") -> Table:
    """The complete rows of new data, with each column of the kind that it was in the fit.

    With `missing` None they are rows to predict, and are filled if the design has a rule for it.
    """
    factors = spec.declared_factors([variable.operand for variable in design.variables])
    factors |= {v.operand for v in design.variables if isinstance(v.operand, str) and v.levels}
    operands = [variable.operand for variable in design.variables + design.offsets]
    terms = [*spec.plain_columns(design.pieces), *operands]
    gaps = term_gaps(expressions(operands), terms, design.scope)
    if filling := design.filling if missing is None else None:
        first_offset = len(terms) - len(design.offsets)
        gaps = gaps_when_filled(terms[:first_offset], terms[first_offset:], design.scope)
    table = read_table([(frame, design.columns)], factors, missing=missing, computed=gaps)
    if filling and len(table):
        table = filling.apply(table)
    for name, kind in design.kinds.items() if len(table) else ():
        found = table.kind(name)
        if kind == "number":
            table.numeric(name, _WAS_NUMERIC)
        elif _STANDS_FOR.get(found, found) != _STANDS_FOR.get(kind, kind):
            if table.gaps(name).all():  # a column without values has no kind
                continue
            raise RidgeError(
                f"Column {name!r} was {kind} in the fit and is {found} here. Convert it."
            )
    for name in design.orders.keys() & table.labels.keys():
        recoded = categorical(table.labels[name], levels=design.orders[name])
        table.labels[name] = replace(recoded, kind="ordered")
    return table


def assemble(
    design: DesignSpec, table: Table, response: bool = True, unseen: Mapping[int, int] | None = None
) -> Batch:
    """The table's rows ``[1, predictors, responses]``, or without those, built when they are read.

    `unseen` maps a variable to the code that its unseen levels get, -1 for the mean of the levels.
    Without one, an unseen level is an error.
    """
    responses = design.responses if response else []
    plain = [v.operand for v in responses if v.operand in table.where and not design.offsets]
    pieces, computed = design.pieces, responses
    if plain and len(plain) == len(responses):  # then they are copied like any other columns
        pieces, computed = [*pieces, PlainColumns(plain)], []
    table = _with_numbers(table, pieces)
    names = list(table.where)
    found = [_positions(p, table, names) if isinstance(p, PlainColumns) else None for p in pieces]
    width = design.width + len(responses)

    def blocks(rows: Any, sparse: bool) -> Iterator[Floats | Sparse]:
        """Arrays (columns, rows), or sparse matrices (rows, columns)."""
        whole = isinstance(rows, slice) and rows.stop - rows.start == len(table)
        part = table if whole else table.take(rows)
        values = [
            level_codes(design, at, part, (unseen or {}).get(at))
            if variable.levels is not None
            else _numeric(design, variable, part)
            for at, variable in enumerate(design.variables)
        ]
        for piece, at in zip(pieces, found, strict=True):
            if isinstance(piece, Subterm):
                yield (_multiply_sparse if sparse else _multiply)(piece, values)
            elif part.sparse is None:
                yield part.numbers[at]
            else:
                block = _beside([part.numbers, part.sparse])[:, at]
                yield block if sparse else block.toarray().T
        for variable in computed:
            y = response_values(design, variable, part)
            yield (y - offset(design, part) if design.offsets and not design.family else y)[None]

    def length(rows: Any) -> int:
        return rows.stop - rows.start if isinstance(rows, slice) else len(rows)

    def read(rows: Any) -> Floats:
        out = np.empty((width, length(rows)))
        out[0], start = 1.0, 1
        for block in blocks(rows, False) if out.size else ():
            out[start : start + len(block)] = block
            start += len(block)
        return out

    def read_sparse(rows: Any) -> Sparse:
        return _beside([np.ones((1, length(rows))), *blocks(rows, True)])

    sparse = read_sparse if _mostly_zeros(design, table) else None
    batch = Batch(
        read, len(table), design.width, len(responses), table.weights, table.number, sparse
    )
    if design.family and design.offsets and responses and len(table):
        return replace(batch, offset=offset(design, table))
    return batch


def _with_numbers(table: Table, pieces: list[PlainColumns | Subterm]) -> Table:
    """With a numeric form of the plain columns that came as booleans or as numeric categories."""
    only_labels = {name for name in table.labels if name not in table.where}
    names = [n for n in spec.plain_columns(pieces) if n in only_labels] if only_labels else []
    if not names:
        return table
    numbers = np.vstack([*(table.numeric(name, _WAS_NUMERIC) for name in names), table.numbers])
    where = {name: at for at, name in enumerate([*names, *table.where])}
    return replace(table, numbers=numbers, where=where)


def _positions(run: PlainColumns, table: Table, names: list[str]) -> slice | Ints:
    """A slice if the columns lie side by side among the table's `names`: it saves a copy."""
    first = table.where[run.columns[0]]
    span = slice(first, first + run.width)
    if names[span] == run.columns:
        return span
    return np.array([table.where[name] for name in run.columns])


def _mostly_zeros(design: DesignSpec, table: Table) -> bool:
    """Whether most columns came sparse, or are dummies of a term with over 15 cells."""
    thin = 0 if table.sparse is None else table.sparse.shape[1]
    for piece in design.pieces:
        if isinstance(piece, Subterm):
            dummies = [c.n_levels for c in piece.contrasts if isinstance(c, Dummies)]
            thin += piece.width * (prod(dummies) > 15)
    return thin > max(_LEAST_SPARSE, design.width / 2) and len(table) > _LEAST_SPARSE


def _beside(blocks: list[Floats | Sparse]) -> Sparse:
    from scipy.sparse import csr_array, hstack

    return hstack([csr_array(b.T) if isinstance(b, np.ndarray) else b for b in blocks], "csr")


def offset(design: DesignSpec, table: Table) -> Floats:
    """The sum of the offsets in each row."""
    parts = (_numbers(design, variable, table, "The offset") for variable in design.offsets)
    return sum(parts, np.zeros(len(table)))


def response_values(design: DesignSpec, variable: Variable, table: Table) -> Floats:
    """With no offset taken off. Of two labels, the event is 1 and the other 0."""
    value = evaluate(variable.operand, table, design.scope, variable.states)
    if not isinstance(value, Labels):
        return value[0]
    if design.family and design.family.labels:
        return value.positions_in(list(design.family.labels)).astype(float)
    try:
        return require_numbers(value, str(variable.operand), table.index, "The response")
    except RidgeError as error:
        if design.family and design.family.is_binomial:
            raise
        raise RidgeError(f"{error} {FOR_TWO_CLASSES}") from None


def _numbers(design: DesignSpec, variable: Variable, table: Table, role: str) -> Floats:
    if isinstance(variable.operand, str):
        return table.numeric(variable.operand, role)
    value = evaluate(variable.operand, table, design.scope, variable.states)
    column = value if isinstance(value, Labels) else value[0]
    return require_numbers(column, str(variable.operand), table.index, role)


def _value(design: DesignSpec, variable: Variable, table: Table) -> Floats | Labels:
    value = evaluate(variable.operand, table, design.scope, variable.states)
    if isinstance(value, Labels) == (variable.levels is None):
        raise RidgeError(
            f"{variable.operand} held {'labels' if variable.levels else 'numbers'} in the fit and "
            "does not here. Give its columns the types that they had."
        )
    return value


def _numeric(design: DesignSpec, variable: Variable, table: Table) -> Floats:
    """(columns, rows)."""
    if isinstance(variable.operand, str):
        return table.numeric(variable.operand, _WAS_NUMERIC)[None]
    return cast(Floats, _value(design, variable, table))


def level_codes(design: DesignSpec, at: int, table: Table, unseen: int | None) -> Ints:
    """Each row's level of a variable. An unseen one gets the code `unseen`, or is an error."""
    variable = design.variables[at]
    value, levels = cast(Labels, _value(design, variable, table)), variable.levels or []
    codes = value.positions_in(levels)
    if codes.min() >= 0:
        return codes
    gaps = value.codes < 0
    is_new = (codes < 0) & ~gaps
    # A missing value is a level if the fit had any, and else the mean of the levels.
    without = -1 if unseen is None else unseen
    codes[gaps] = levels.index(MISSING_LEVEL) if MISSING_LEVEL in levels else without
    if not is_new.any():
        return codes
    new = value.values[np.unique(value.codes[is_new])].tolist()
    if twins := known_twin(new, levels):
        row = int((value.positions_in([twins[0]]) == 0).argmax())
        raise RidgeError(
            f"{variable.operand} has the level {brief(twins[0])} in row {brief(table.index[row])}, "
            f"which the fit has not seen, though it has {brief(twins[1])}. Give the column the "
            "type and spelling that it had in the fit or, if the level is new, another name."
        )
    if unseen is not None:
        return np.where(codes < 0, unseen, codes)
    row = int(is_new.argmax())
    raise RidgeError(
        f"{variable.operand} has the level {brief(value.values[value.codes[row]])} in row "
        f"{brief(table.index[row])}, which the fit has not seen. The known levels are "
        f"{listing(levels, 20)}. If the factor is penalised, unknown='average' predicts a new "
        "level by their mean. Otherwise recode that row, or leave it out."
    )


def lacks_level(design: DesignSpec, at: int, table: Table) -> Bools:
    """The rows in which a variable with levels is missing."""
    return cast(Labels, _value(design, design.variables[at], table)).codes < 0


def _multiply(product: Subterm, values: list[Any]) -> Floats:
    """A subterm's (columns, rows), from each variable's numbers or level codes."""
    result = None
    for at, contrast in zip(product.variables, product.contrasts, strict=True):
        block = values[at] if contrast is None else columns(contrast, values[at])
        result = block if result is None else (block[:, None] * result).reshape(-1, block.shape[1])
    assert result is not None
    return result if product.skipped is None else np.delete(result, product.skipped, axis=0)


def _multiply_sparse(product: Subterm, values: list[Any]) -> Sparse:
    """`_multiply`, transposed and sparse: the Kronecker product of the blocks, row by row."""
    from scipy.sparse import csr_array

    result = None
    for at, contrast in zip(product.variables, product.contrasts, strict=True):
        block = (
            csr_array(values[at].T) if contrast is None else sparse_columns(contrast, values[at])
        )
        if result is not None:
            # Each entry of the block takes a copy of its row of the result.
            copies = result[np.arange(block.shape[0]).repeat(np.diff(block.indptr))]
            counts, width = np.diff(copies.indptr), result.shape[1]
            data = copies.data * block.data.repeat(counts)
            indices = copies.indices + width * block.indices.repeat(counts)
            shape = block.shape[0], width * block.shape[1]
            block = csr_array((data, indices, copies.indptr[block.indptr]), shape)
        result = block
    assert result is not None
    if product.skipped is None:
        return result
    return result[:, np.delete(np.arange(result.shape[1]), product.skipped)]
