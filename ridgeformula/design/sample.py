"""The training rows together with the design that was learnt from them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.rows import Batch, Rows, collect, merge
from ridgeformula.core.scaling import Block, Layout, Standardize
from ridgeformula.data.columns import as_labels
from ridgeformula.data.frames import align
from ridgeformula.data.table import Table, Tally
from ridgeformula.design.assembly import assemble
from ridgeformula.design.learning import learn_design
from ridgeformula.design.spec import Design, Product
from ridgeformula.design.survey import Tables
from ridgeformula.errors import RidgeError, brief, suggestion
from ridgeformula.formula.parsing import Formula
from ridgeformula.formula.scope import Scope

T = TypeVar("T")


@dataclass(frozen=True)
class OneTable:
    """Training rows that are in this process."""

    preview: Table

    def fold(self, function: Callable[[Table], T], combine: Callable[[T, T], T]) -> T:
        return function(self.preview)

    def per_row(self, function: Callable[[Table], Floats]) -> pd.Series:
        return self.preview.series(function)


@dataclass(frozen=True)
class Sample:
    """The `Source` of a model's problem."""

    design: Design
    tables: Tables
    roles: dict[str, str]  # the columns of the table that are "weights", "groups" and "time"

    @classmethod
    def learn(
        cls, formula: Formula, tables: Tables, scope: Scope, roles: dict[str, str] | None = None
    ) -> Sample:
        return cls(learn_design(formula, tables, scope), tables, roles or {})

    @property
    def weighted(self) -> bool:
        return self.tables.preview.weights is not None

    @property
    def in_memory(self) -> bool:
        return isinstance(self.tables, OneTable)

    @property
    def table(self) -> Table:
        if not self.in_memory:
            raise RidgeError(
                "This needs all rows in one process, and the model was built on a Dask DataFrame. "
                "Build a model on data.sample(frac=...).compute() for it."
            )
        return self.tables.preview

    def batch(self) -> Batch:
        return assemble(self.design, self.table)

    def fold(self, function: Callable[[Batch], T], combine: Callable[[T, T], T]) -> T:
        return self.tables.fold(partial(_on_batch, function, self.design), combine)

    def collect(self) -> tuple[Rows, Tally]:
        """The rows, reduced if they are many, and the count of those left out: in one pass."""
        rows, tally = self.tables.fold(partial(_collect, self.design), _merge)
        tally.check()
        return rows, tally

    def codes(self, labels: Any, name: str) -> Ints:
        table = self.table
        for_kept_rows = isinstance(labels, pd.Series) and table.index.is_unique
        if table.kept is None or for_kept_rows or np.shape(labels) == (len(table),):
            column = align(labels, table.index, name)
        else:
            column = align(labels, table.given_index, name)[table.kept]
        codes = as_labels(column, name).codes
        if codes.min() < 0:
            raise RidgeError(
                f"{name} has no label for row {brief(table.index[codes.argmin()])}. Give it one."
            )
        return np.unique(codes, return_inverse=True)[1]

    def layout(self, unpenalized: object, standardize: Standardize) -> Layout:
        design = self.design
        free = np.zeros(len(design.names), bool)
        listed = isinstance(unpenalized, Iterable) and not isinstance(unpenalized, str)
        for name in unpenalized if listed else [] if unpenalized is None else [unpenalized]:  # type: ignore[attr-defined]
            free[_term_params(str(name), design.terms)] = True
        factors, start = [], 1
        for piece in design.pieces:
            if isinstance(piece, Product) and len(piece.contrasts) == 1 and piece.width:
                contrast = piece.contrasts[0]
                if contrast is not None and len(contrast) > 2:
                    kept = (
                        contrast if piece.skipped is None else np.delete(contrast, piece.skipped, 1)
                    )
                    factors.append(Block(start, kept))
            start += piece.width
        mask = np.concatenate([[True], free[design.others]])
        return Layout(design.anchor is not None, mask, tuple(factors), standardize)


def _on_batch(function: Callable[[Batch], T], design: Design, table: Table) -> T:
    return function(assemble(design, table))


def _collect(design: Design, table: Table) -> tuple[Rows, Tally]:
    return collect(assemble(design, table)), table.tally


def _merge(first: tuple[Rows, Tally], second: tuple[Rows, Tally]) -> tuple[Rows, Tally]:
    return merge(first[0], second[0]), first[1] + second[1]


def _term_params(name: str, terms: dict[str, list[int]]) -> list[int]:
    """The params of a term, whatever its spaces, its backticks and the order of its factors."""

    def key(text: str) -> list[str]:
        return sorted("".join(text.replace("`", "").replace("'", '"').split()).split(":"))

    if name in terms:
        return terms[name]
    for term, params in terms.items():
        if key(term) == key(name):
            return params
    raise RidgeError(
        f"unpenalized names {name!r}, which is no term. {suggestion(name, terms, 'terms')}"
    )
