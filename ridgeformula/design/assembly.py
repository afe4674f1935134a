"""A table as numeric rows under a fitted design. Fitting and prediction share this."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.rows import Batch
from ridgeformula.data.columns import Labels
from ridgeformula.data.table import Table, read_table, require_numbers
from ridgeformula.design.spec import Design, Product, Run, Variable, declared_factors
from ridgeformula.errors import RidgeError, brief, listing
from ridgeformula.formula.evaluation import evaluate
from ridgeformula.formula.functions import categorical

_STANDS_FOR = {"boolean": "number"}
_WAS_NUMERIC = "A predictor that was numeric in the fit"


def read_new(design: Design, frame: pd.DataFrame) -> Table:
    """The complete rows of new data, with each column of the kind that it was in the fit."""
    factors = declared_factors([variable.factor for variable in design.variables])
    factors |= {v.factor for v in design.variables if isinstance(v.factor, str) and v.levels}
    table = read_table([(frame, design.columns)], factors)
    for name, kind in design.kinds.items() if len(table) else ():
        found = "number" if name in table.where else table.labels[name].value_kind
        if kind == "number":
            table.numeric(name, _WAS_NUMERIC)
        elif _STANDS_FOR.get(found, found) != _STANDS_FOR.get(kind, kind):
            raise RidgeError(
                f"Column {name!r} was {kind} in the fit and is {found} here. Convert it."
            )
    for name in design.orders.keys() & table.labels.keys():
        recoded = categorical(table.labels[name], levels=design.orders[name])
        table.labels[name] = replace(recoded, kind="ordered")
    return table


def assemble(design: Design, table: Table, response: bool = True) -> Batch:
    """The table's rows ``[1, predictors, y]``, or without y, built a slice at a time."""
    copiers = [
        _copier(piece, table) if isinstance(piece, Run) else piece for piece in design.pieces
    ]
    width = design.width + response
    computed = (
        design.variables
        or design.offsets
        or (response and design.responses[0].factor not in table.where)
    )

    def read(rows: slice) -> Floats:
        out = np.empty((width, rows.stop - rows.start))
        if not out.size:
            return out
        part = table.take(rows) if computed and out.shape[1] < len(table) else table
        values = [_value(design, variable, part) for variable in design.variables]
        out[0], start = 1.0, 1
        for piece in copiers:
            block = _multiply(piece, values) if isinstance(piece, Product) else piece(rows)
            out[start : start + len(block)] = block
            start += len(block)
        if response:
            out[-1] = _response(design, part) if computed else _response(design, table)[rows]
        return out

    return Batch(read, len(table), width, table.weights, table.number)


def _response(design: Design, table: Table) -> Floats:
    y = _numbers(design, design.responses[0], table, "The response")
    return y - offset(design, table) if design.offsets else y


def offset(design: Design, table: Table) -> Floats:
    """The sum of the offsets in each row."""
    parts = (_numbers(design, variable, table, "The offset") for variable in design.offsets)
    return sum(parts, np.zeros(len(table)))


def _numbers(design: Design, variable: Variable, table: Table, role: str) -> Floats:
    if isinstance(variable.factor, str):
        return table.numeric(variable.factor, role)
    value = evaluate(variable.factor, table, design.scope, variable.states)
    column = value if isinstance(value, Labels) else value[0]
    return require_numbers(column, str(variable.factor), table.index, role)


def _value(design: Design, variable: Variable, table: Table) -> Floats | Ints:
    """Numbers (columns, rows), or each row's level."""
    factor, levels = variable.factor, variable.levels
    if levels is None and isinstance(factor, str):
        return table.numeric(factor, _WAS_NUMERIC)[None]
    value = evaluate(factor, table, design.scope, variable.states)
    if levels is None and not isinstance(value, Labels):
        return value
    if levels is None or not isinstance(value, Labels):
        raise RidgeError(
            f"{factor} held {'labels' if levels else 'numbers'} in the fit and does not here. "
            "Give its columns the types that they had."
        )
    codes = value.positions_in(levels)
    if codes.min() < 0:
        at = int(codes.argmin())
        raise RidgeError(
            f"{factor} has the level {brief(value.values[value.codes[at]])} in row "
            f"{brief(table.index[at])}, which the fit has not seen. The known levels are "
            f"{listing(levels, 20)}. Recode that row, or leave it out."
        )
    return codes


def _copier(run: Run, table: Table) -> Callable[[slice], Floats]:
    try:
        found = list(map(table.where.__getitem__, run.columns))
        if max(found) >= len(table.numbers):
            raise KeyError
    except KeyError:
        block = np.array([table.numeric(name, _WAS_NUMERIC) for name in run.columns])
        return lambda rows: block[:, rows]
    span = range(found[0], found[0] + len(found))
    columns = slice(span.start, span.stop) if found == list(span) else np.array(found)
    return lambda rows: table.numbers[columns, rows]


def _multiply(product: Product, values: list[Any]) -> Floats:
    result = None
    for at, contrast in zip(product.variables, product.contrasts, strict=True):
        columns = values[at] if contrast is None else contrast.T.take(values[at], axis=1)
        result = (
            columns if result is None else (columns[:, None] * result).reshape(-1, columns.shape[1])
        )
    assert result is not None
    return result if product.skipped is None else np.delete(result, product.skipped, axis=0)
