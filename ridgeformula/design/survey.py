"""Learn from the training rows what each factor is: its transforms' states, and its levels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.data.columns import Labels
from ridgeformula.data.guesses import Census, check_factor, warn_of_odd_levels
from ridgeformula.data.table import Table
from ridgeformula.design.spec import Variable
from ridgeformula.errors import RidgeError, warn
from ridgeformula.formula.evaluation import (
    Unlearnt,
    check_inputs,
    check_rowwise,
    evaluate,
    is_rowwise,
)
from ridgeformula.formula.expression import Expression, Factor
from ridgeformula.formula.functions import FACTOR_HELPERS, in_order
from ridgeformula.formula.scope import Scope, written
from ridgeformula.formula.transforms import State, Transform

T = TypeVar("T")

MAX_LEVELS = 5000


class Tables(Protocol):
    """The training rows: one table, or one for each partition."""

    @property
    def preview(self) -> Table:
        """A table that shows the columns' types. It may have no rows."""

    def fold(self, function: Callable[[Table], T], combine: Callable[[T, T], T]) -> T:
        """Apply `function` to each table, and combine the results in order."""

    def per_row(self, function: Callable[[Table], Floats]) -> Any:
        """A Series of the values that `function` gives the rows of each table."""


@dataclass(frozen=True)
class Finding:
    """What some rows show of a factor."""

    width: int = 0  # if it is numeric
    census: Census | None = None
    order: list[Any] | None = None  # of declared categories
    contrast: Any = None
    unlearnt: tuple[Transform, list[Any]] | None = None  # a transform, and its summaries

    def __add__(self, other: Finding) -> Finding:
        if self.unlearnt and other.unlearnt:
            return Finding(unlearnt=(self.unlearnt[0], self.unlearnt[1] + other.unlearnt[1]))
        if self.census and other.census:
            order = self.order if self.order == other.order else None
            return replace(self, census=self.census + other.census, order=order)
        return self if self.census else other


def survey(
    factors: list[Factor], tables: Tables, scope: Scope
) -> dict[Factor, tuple[list[State], Finding]]:
    """Look at the factors: one pass over the tables, and one more for each nested transform."""
    states: dict[Factor, list[State]] = {factor: [] for factor in factors}
    done = {}
    while pending := [factor for factor in factors if factor not in done]:
        findings = tables.fold(partial(_look, pending, scope, states), _combine)
        if not findings:
            return {}
        for factor, finding in zip(pending, findings, strict=True):
            if finding.unlearnt is None:
                done[factor] = states[factor], finding
                continue
            transform, summaries = finding.unlearnt
            try:
                states[factor] = [*states[factor], transform.learn(summaries)]
            except (ValueError, TypeError) as error:
                raise RidgeError(f"Cannot evaluate {factor}: {str(error).rstrip('.')}.") from error
    return done


def _combine(first: list[Finding], second: list[Finding]) -> list[Finding]:
    return (
        [a + b for a, b in zip(first, second, strict=True)] if first and second else first or second
    )


def _look(
    factors: list[Factor], scope: Scope, states: dict[Factor, list[State]], table: Table
) -> list[Finding]:
    return [_find(factor, table, scope, states[factor]) for factor in factors] if len(table) else []


def _find(factor: Factor, table: Table, scope: Scope, states: list[State]) -> Finding:
    if isinstance(factor, Expression):
        rowwise = is_rowwise(factor, scope)
        symbols = set(factor.source)
        # Text can be tested for equality with text. Anything else computes with it.
        if rowwise and (symbols.isdisjoint("'\"") or not symbols.isdisjoint("<>")):
            check_inputs(factor, table)
        try:
            if not rowwise:
                check_rowwise(factor, table, scope, states)
            # One row is enough to learn how wide a numeric factor is.
            value = evaluate(factor, table.take(slice(1)), scope, states)
            if not isinstance(value, Labels):
                return Finding(len(value))
        except Unlearnt:
            pass
    try:
        value = evaluate(factor, table, scope, states)
    except Unlearnt as stop:
        return Finding(unlearnt=(stop.args[0], [stop.args[1]]))
    if not isinstance(value, Labels):
        return Finding(len(value))
    order = value.values.tolist() if value.kind in ("category", "ordered") else None
    return Finding(0, Census.of(value, table.index), order, value.contrast)


def as_variable(factor: Factor, states: list[State], finding: Finding) -> Variable:
    """Settle a factor's levels, unless it should not be a factor at all."""
    census, name = finding.census, str(factor)
    if census is None:
        return Variable(factor, states, None)
    declared = isinstance(factor, Expression) and any(
        written(n) in FACTOR_HELPERS for n in factor.names
    )
    if not declared:
        check_factor(name, census)
    if len(census.counts) > MAX_LEVELS:
        raise RidgeError(
            f"{name} has over {MAX_LEVELS:,} levels, which is the limit. Merge its rare levels."
        )
    levels = in_order(census.counts) if finding.order is None else finding.order
    # A contrast given as a matrix has a row for each declared level, used or not.
    if not (np.ndim(finding.contrast) or hasattr(finding.contrast, "matrix")):
        levels = [level for level in levels if level in census.counts]
    warn_of_odd_levels(name, levels)
    if len(levels) == 1:
        warn(f"{name} has only the level {levels[0]!r}, so it has no effect.")
    return Variable(factor, states, levels)
