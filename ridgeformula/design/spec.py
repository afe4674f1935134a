"""The fitted design: plain state that says how any table becomes numeric rows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.family import Family
from ridgeformula.data.filling import Filling
from ridgeformula.design.contrasts import Contrast
from ridgeformula.formula.expression import Operand, columns_of
from ridgeformula.formula.scope import Scope
from ridgeformula.formula.transforms import State


@dataclass(frozen=True)
class Variable:
    """An operand that is not a plain numeric column, with what was learnt about it."""

    operand: Operand
    states: list[State]
    levels: list[Any] | None  # None if it is numeric


@dataclass(frozen=True)
class PlainColumns:
    """Plain numeric columns, each a term of its own, that are copied as one block."""

    columns: list[str]

    @property
    def width(self) -> int:
        return len(self.columns)


@dataclass(frozen=True)
class Subterm:
    """One of patsy's subterms: all products of its variables' columns, the first fastest."""

    term: str
    variables: list[int]
    contrasts: list[Contrast | None]  # for each variable that has levels
    widths: list[int]  # the number of each variable's columns
    skipped: int | None = None  # the column that the intercept stands in for

    @property
    def width(self) -> int:
        return prod(self.widths) - (self.skipped is not None)


@dataclass(frozen=True)
class DesignSpec:
    """How any table becomes a model's design matrix: plain state, learnt from the training rows.

    Attributes
    ----------
    formula : str or None
    names : list of str
        The columns of the design matrix, which name `params`.
    response_names : list of str

    Notes
    -----
    Inside the package a row is ``[1, predictors, y]``. The predictors are the design matrix's
    columns less one, the `anchor`: the intercept, or the first column of a fully coded factor,
    which the others and the ones make redundant.

    Examples
    --------
    >>> spec = RidgePrK.from_formula("mort ~ prec + poly(so2, 2)", data).design_spec
    >>> spec.terms, spec.columns
    ({'Intercept': [0], 'prec': [1], 'poly(so2, 2)': [2, 3]}, ['prec', 'so2'])
    """

    formula: str | None
    responses: list[Variable]
    response_names: list[str]
    offsets: list[Variable]
    variables: list[Variable]
    pieces: list[PlainColumns | Subterm]
    names: list[str]  # of the params
    anchor: int | None
    constant: Floats  # the params that make a column of ones; zeros if there is no intercept
    kinds: dict[str, str]  # of the columns that expressions compute with
    orders: dict[str, list[Any]]  # ordered categories that expressions may compare
    scope: Scope
    inputs: list[str] = field(default_factory=list)  # the columns of exog, for a model from arrays
    family: Family | None = None  # None for least squares
    filling: Filling | None = None  # under missing="impute"

    @property
    def response_name(self) -> str:
        return ", ".join(self.response_names)

    @property
    def width(self) -> int:
        """Of ``[1, predictors]``."""
        return len(self.names) + (self.anchor is None)

    @cached_property
    def others(self) -> Ints:
        """The position among the params of each predictor."""
        others = np.arange(self.width - 1)
        if self.anchor is not None:
            others[self.anchor :] += 1
        return others

    @property
    def has_intercept_term(self) -> bool:
        """Whether the intercept is a param of its own, and not a fully coded factor."""
        coded_in_full = any(isinstance(p, Subterm) and p.skipped is not None for p in self.pieces)
        return self.anchor is not None and not coded_in_full

    @cached_property
    def columns(self) -> list[str]:
        """The table's columns that a prediction needs."""
        computed = [name for v in self.variables + self.offsets for name in columns_of(v.operand)]
        return list(dict.fromkeys(plain_columns(self.pieces) + computed))

    @cached_property
    def positions(self) -> list[tuple[PlainColumns | Subterm, Ints, int]]:
        """Each piece with its params, and its first column among ``[1, predictors]``."""
        found, first = [], 1
        for piece in self.pieces:
            params = self.others[first - 1 : first - 1 + piece.width]
            if isinstance(piece, Subterm) and piece.skipped is not None:
                params = np.insert(params, piece.skipped, self.anchor or 0)
            found.append((piece, params, first))
            first += piece.width
        return found

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        """The positions of each term's columns in `names`."""
        terms: dict[str, list[int]] = {}
        if self.anchor is not None and self.has_intercept_term:
            terms[self.names[self.anchor]] = [self.anchor]
        for piece, params, _ in self.positions:
            if isinstance(piece, PlainColumns):
                terms.update((self.names[param], [param]) for param in params.tolist())
            else:
                terms[piece.term] = terms.get(piece.term, []) + params.tolist()
        return terms

    @cached_property
    def term_columns(self) -> dict[str, Ints]:
        """Each term's positions among ``[1, predictors]``."""
        position = np.zeros(len(self.names), int)
        position[self.others] = np.arange(1, self.width)
        return {term: position[params] for term, params in self.terms.items()}

    def only(self, at: slice) -> DesignSpec:
        """The design of some responses among several."""
        return replace(self, responses=self.responses[at], response_names=self.response_names[at])

    def to_params(
        self, coefficients: Floats, origin: Floats, baseline: Floats | float = 0.0
    ) -> Floats:
        """From coefficients (columns, ...) of ``[1, predictors] - origin`` to params."""
        level = coefficients[0] + baseline - origin[1 : self.width] @ coefficients[1:]
        params, shared = np.zeros((len(self.names), *level.shape)), np.flatnonzero(self.constant)
        params[self.others] = coefficients[1:]
        params[shared] += np.multiply.outer(self.constant[shared], level)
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


def plain_columns(pieces: list[PlainColumns | Subterm]) -> list[str]:
    """The numeric columns that are terms of their own."""
    return list(chain(*(piece.columns for piece in pieces if isinstance(piece, PlainColumns))))


def declared_factors(factors: list[Operand]) -> set[str]:
    """The columns that stand alone inside C() or its like."""
    return {c for f in factors if not isinstance(f, str) for c, as_factor in f.inputs if as_factor}
