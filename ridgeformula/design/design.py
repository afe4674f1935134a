"""The fitted design: plain state that turns any table into numeric rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.rows import Batch
from ridgeformula.design.columns import Labels, as_numbers
from ridgeformula.design.evaluation import evaluate
from ridgeformula.design.expression import Factor, columns_of
from ridgeformula.design.helpers import categorical
from ridgeformula.design.scope import Scope
from ridgeformula.design.table import Table, read_table
from ridgeformula.design.text import not_numbers
from ridgeformula.design.transforms import State
from ridgeformula.errors import RidgeError, brief, listing

_FAMILIES = {"boolean": "number"}  # kinds that can stand in for each other


@dataclass(frozen=True)
class Variable:
    """A factor that is not a plain numeric column, with what was learnt about it."""

    factor: Factor
    states: list[State]
    levels: list[Any] | None  # None if it is numeric


@dataclass(frozen=True)
class Run:
    """Plain numeric columns, each a term of its own, that are copied as one block."""

    columns: list[str]

    @property
    def width(self) -> int:
        return len(self.columns)


@dataclass(frozen=True)
class Product:
    """One of patsy's subterms: all products of its variables' columns, the first fastest."""

    term: str
    variables: list[int]
    contrasts: list[Floats | None]  # (levels, columns) for each variable that has levels
    width: int
    skipped: int | None = None  # the column that the intercept stands in for


@dataclass(frozen=True)
class Design:
    """How a table becomes rows ``[1, predictors, y]``, and their coefficients become `params`.

    The predictors are patsy's columns less one, the `anchor`: the intercept, or the first column
    of a fully coded factor, which the others and the ones make redundant.
    """

    formula: str | None
    response: Variable
    response_name: str
    variables: list[Variable]
    pieces: list[Run | Product]
    names: list[str]  # of the params
    anchor: int | None
    constant: Floats  # the params that make a column of ones; zeros if there is no intercept
    kinds: dict[str, str]  # of the columns that expressions compute with
    orders: dict[str, list[Any]]  # ordered categories that expressions may compare
    scope: Scope
    inputs: list[str] = field(default_factory=list)  # the columns of exog, for a model from arrays

    @property
    def width(self) -> int:
        """Of ``[1, predictors]``."""
        return len(self.names) + (self.anchor is None)

    @cached_property
    def others(self) -> Ints:
        """The position among the params of each predictor."""
        every = np.arange(len(self.names))
        return every if self.anchor is None else np.delete(every, self.anchor)

    @cached_property
    def columns(self) -> list[str]:
        """The columns that a prediction needs."""
        plain = [name for piece in self.pieces if isinstance(piece, Run) for name in piece.columns]
        computed = [name for variable in self.variables for name in columns_of(variable.factor)]
        return list(dict.fromkeys(plain + computed))

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        """The params of each term."""
        terms: dict[str, list[int]] = {}
        at, others = 0, self.others.tolist()
        if self.anchor is not None and not any(
            getattr(p, "skipped", None) is not None for p in self.pieces
        ):
            terms[self.names[self.anchor]] = [self.anchor]
        for piece in self.pieces:
            params = others[at : at + piece.width]
            if isinstance(piece, Run):
                terms.update((self.names[param], [param]) for param in params)
            else:
                anchor = [] if piece.skipped is None or self.anchor is None else [self.anchor]
                terms[piece.term] = sorted(terms.get(piece.term, []) + params + anchor)
            at += piece.width
        return terms

    def read(self, frame: pd.DataFrame) -> Table:
        """The complete rows of new data."""
        factors = {
            v.factor for v in self.variables if isinstance(v.factor, str) and v.levels is not None
        }
        factors |= declared_factors([v.factor for v in self.variables])
        table = read_table([(frame, self.columns)], factors)
        for name, kind in self.kinds.items():
            found = "number" if name in table.where else table.labels[name].value_kind
            if len(table) and _FAMILIES.get(found, found) != _FAMILIES.get(kind, kind):
                if kind == "number":
                    table.numeric(name, "A predictor that was numeric in the fit")
                raise RidgeError(
                    f"Column {name!r} was {kind} in the fit and is {found} here. Convert it."
                )
        for name, order in self.orders.items():
            if name in table.labels:
                table.labels[name] = replace(
                    categorical(table.labels[name], levels=order), kind="ordered"
                )
        return table

    def batch(self, table: Table, response: bool = True) -> Batch:
        """The table's rows ``[1, predictors, y]``, or without y, built a slice at a time."""
        copiers = {
            at: _copier(piece, table)
            for at, piece in enumerate(self.pieces)
            if isinstance(piece, Run)
        }
        width = self.width + response

        def read(rows: slice) -> Floats:
            out = np.empty((width, rows.stop - rows.start))
            if not out.size:
                return out
            out[0], start = 1.0, 1
            computed = self.variables or (response and self.response.factor not in table.where)
            part = table.take(rows) if computed and out.shape[1] < len(table) else table
            values = [self._value(variable, part) for variable in self.variables]
            for at, piece in enumerate(self.pieces):
                block = out[start : start + piece.width]
                block[:] = copiers[at](rows) if isinstance(piece, Run) else _multiply(piece, values)
                start += piece.width
            if response:
                out[-1] = self._response(table, part, rows)
            return out

        return Batch(read, len(table), width, table.weights, table.number)

    def _response(self, table: Table, part: Table, rows: slice) -> Floats:
        factor = self.response.factor
        if isinstance(factor, str) and factor in table.where:
            return table.numeric(factor, "")[rows]
        value = evaluate(factor, part, self.scope, self.response.states)
        numbers = as_numbers(value) if isinstance(value, Labels) else value[0]
        if numbers is None:
            assert isinstance(value, Labels)
            raise not_numbers(self.response_name, value, part.index, "The response")
        return numbers

    def _value(self, variable: Variable, table: Table) -> Floats | Ints:
        """Numbers (columns, rows), or each row's level."""
        if variable.levels is None and isinstance(variable.factor, str):
            return table.numeric(variable.factor, "A predictor that was numeric in the fit")[None]
        value = evaluate(variable.factor, table, self.scope, variable.states)
        if isinstance(value, Labels) != (variable.levels is not None):
            kinds = ("numbers", "labels") if variable.levels is None else ("labels", "numbers")
            raise RidgeError(
                f"{variable.factor} held {kinds[0]} in the fit and holds {kinds[1]} here. "
                "Give its columns the types that they had."
            )
        if not isinstance(value, Labels) or variable.levels is None:
            return value  # type: ignore[return-value]
        codes = value.positions_in(variable.levels)
        if codes.min() < 0:
            at = int(codes.argmin())
            raise RidgeError(
                f"{variable.factor} has the level {brief(value.values[value.codes[at]])} in row "
                f"{brief(table.index[at])}, which the fit has not seen. The known levels are "
                f"{listing(variable.levels, 20)}. Recode that row, or leave it out."
            )
        return codes

    def to_params(self, coefficients: Floats, origin: Floats, baseline: float = 0.0) -> Floats:
        """From coefficients (columns, ...) of ``[1, predictors] - origin`` to params."""
        level = coefficients[0] + baseline - origin[1 : self.width] @ coefficients[1:]
        params: Floats = np.multiply.outer(self.constant, level)
        params[self.others] += coefficients[1:]
        return params

    def to_rows(self, functions: Floats, origin: Floats) -> Floats:
        """From linear functions (n, params) to rows ``[1, predictors] - origin``."""
        level = functions @ self.constant
        rest = functions[:, self.others] - np.outer(level, origin[1 : self.width])
        return np.column_stack([level, rest])

    def exog(self, rows: Floats) -> Floats:
        """patsy's matrix (n, params) from rows (n, [1, predictors])."""
        if self.anchor is None:
            return rows[:, 1:]
        anchor = (1 - rows[:, 1:] @ self.constant[self.others]) / self.constant[self.anchor]
        return np.insert(rows[:, 1:], self.anchor, anchor, axis=1)


def declared_factors(factors: list[Factor]) -> set[str]:
    """The columns that stand alone inside C() or its like."""
    return {c for f in factors if not isinstance(f, str) for c, as_factor in f.inputs if as_factor}


def _copier(run: Run, table: Table) -> Callable[[slice], Floats]:
    try:
        found = list(map(table.where.__getitem__, run.columns))
    except KeyError:
        role = "A predictor that was numeric in the fit"
        block = np.array([table.numeric(name, role) for name in run.columns])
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
