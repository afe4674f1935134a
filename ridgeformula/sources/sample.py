"""The training rows together with the design that was learnt from them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import EPS, Bools, Floats, Ints
from ridgeformula.core.batch import Batch
from ridgeformula.core.family import Family
from ridgeformula.core.rows import Rows, collect, merge
from ridgeformula.data import keys
from ridgeformula.data.export import frame_of, matrix_of
from ridgeformula.data.folds import as_folds
from ridgeformula.data.table import Table, Tally
from ridgeformula.design.assembly import assemble, response_values
from ridgeformula.design.learning import learn_design
from ridgeformula.design.response import check_range
from ridgeformula.design.spec import DesignSpec, PlainColumns
from ridgeformula.design.survey import Tables
from ridgeformula.errors import RidgeError
from ridgeformula.formula.parsing import Formula
from ridgeformula.formula.scope import Scope
from ridgeformula.sources.trials import share_name, with_share

T = TypeVar("T")


@dataclass(frozen=True)
class OneTable:
    """Training rows that are in this process."""

    preview: Table

    def fold(self, function: Callable[[Table], T], combine: Callable[[T, T], T]) -> T:
        return function(self.preview)

    def mapped(self, change: Callable[[Table], Table]) -> OneTable:
        return OneTable(change(self.preview))

    def per_row(self, function: Callable[[Table], Floats]) -> pd.Series:
        return self.preview.series(function)


@dataclass(frozen=True)
class Sample:
    """The `Source` of a model's problem."""

    design: DesignSpec
    tables: Tables
    roles: dict[str, str]  # the columns of the table that are "weights", "groups" and "time"
    formula: Formula  # as written: successes and failures are still two responses
    horizon: int = 1
    labels: dict[str, pd.Index] = field(default_factory=dict)  # the distinct groups and times
    codes: dict[str, Ints] = field(default_factory=dict)  # each row's among them, if in memory
    named: bool = True  # whether the predictors came as a table, and not as a matrix

    @classmethod
    def learn(
        cls,
        formula: Formula,
        tables: Tables,
        scope: Scope,
        family: Family | None,
        roles: dict[str, str] | None = None,
    ) -> Sample:
        fitted = formula
        if family and len(formula.responses) > 1:
            name = share_name(formula, family)
            tables = tables.mapped(partial(with_share, name, formula.responses, scope))
            fitted = replace(formula, responses=[name])
        return cls(learn_design(fitted, tables, scope, family), tables, roles or {}, formula)

    @property
    def terms(self) -> list[str]:
        """The terms as the formula orders them. patsy puts factors first."""
        return [":".join(map(self.formula.name, term)) for term in self.formula.terms]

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

    @property
    def n_groups(self) -> int:
        return len(self.labels.get("groups", ()))

    @property
    def n_times(self) -> int:
        return len(self.labels.get("time", ()))

    @property
    def precision(self) -> Floats | float:
        """The relative rounding error that each of ``[1, predictors]`` came with."""
        known = self.tables.preview.precision
        if not known:
            return EPS
        found = [EPS]
        for piece in self.design.pieces:
            if isinstance(piece, PlainColumns):
                found += [known.get(name, EPS) for name in piece.columns]
            else:
                operands = (self.design.variables[at].operand for at in piece.variables)
                found += [max(known.get(str(name), EPS) for name in operands)] * piece.width
        return np.array(found)

    def with_keys(self, horizon: int) -> Sample:
        """With the groups and times coded."""
        if not self.tables.preview.keys:
            return self
        codes, labels = {}, {}
        if self.in_memory:
            for role, column in self.table.keys.items():
                codes[role], labels[role] = keys.coded(column, role)
        else:  # each partition is coded when it is read
            labels = self.tables.fold(keys.distinct, keys.united)
        for role, found in labels.items() if self.tables.preview.check_data else ():
            keys.warn_of_odd_labels(found, role, self.roles.get(role))
        return replace(self, horizon=horizon, labels=labels, codes=codes)

    def only(self, responses: slice) -> Sample:
        """The sample of some responses among several."""
        return replace(self, design=self.design.only(responses))

    def batch(self) -> Batch:
        return _with_codes(assemble(self.design, self.table), self.codes)

    def fold(self, function: Callable[[Batch], T], combine: Callable[[T, T], T]) -> T:
        if self.in_memory:
            return function(self.batch())
        return self.tables.fold(partial(_on_batch, function, self.design, self.labels), combine)

    def collect(self, stepped: Bools) -> tuple[Rows, Tally]:
        """The rows, reduced if they are many, and the count of those left out: in one pass."""
        rows, tally = self.tables.fold(partial(_collect, self.design, stepped), _merge)
        tally.check()
        return rows, tally

    def folds(self, given: Any) -> Ints | list[tuple[Ints, Ints]]:
        return as_folds(given, self.table, lambda: (self._predictors(), self.endog()))

    def _predictors(self) -> Any:
        """The columns that the predictors are made of, in the rows used: a splitter's X."""
        columns = self.design.inputs or self.design.columns
        return frame_of(self.table, ())[columns] if self.named else matrix_of(self.table, columns)

    def endog(self) -> Floats:
        """The responses (rows, responses), or the only one, with no offset taken off."""
        design = replace(self.design, variables=[], pieces=[], names=[], anchor=None, offsets=[])
        values = assemble(design, self.table).read(slice(0, len(self.table)))[1:]
        return values[0] if len(values) == 1 else values.T


def _with_codes(batch: Batch, codes: dict[str, Ints]) -> Batch:
    return replace(batch, groups=codes.get("groups"), time=codes.get("time")) if codes else batch


def _on_batch(
    function: Callable[[Batch], T], design: DesignSpec, labels: dict[str, pd.Index], table: Table
) -> T:
    return function(_with_codes(assemble(design, table), keys.codes_among(labels, table)))


def _collect(design: DesignSpec, stepped: Bools, table: Table) -> tuple[Rows, Tally]:
    if design.family and len(table):
        y = response_values(design, design.responses[0], table)
        check_range(design.family, y, design.response_name, table.index)
    return collect(assemble(design, table), stepped), table.tally


def _merge(first: tuple[Rows, Tally], second: tuple[Rows, Tally]) -> tuple[Rows, Tally]:
    return merge(first[0], second[0]), first[1] + second[1]
