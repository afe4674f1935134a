"""Learn from the training rows what each operand is: its transforms' states, and its levels."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeVar

from ridgeformula.core.arrays import Floats
from ridgeformula.data.columns import MAX_LEVELS, MISSING_LEVEL, Labels, different_categories
from ridgeformula.data.frequencies import Frequencies
from ridgeformula.data.guesses import warn_of_odd_levels
from ridgeformula.data.table import Table
from ridgeformula.design.spec import Variable
from ridgeformula.errors import ConstantColumnWarning, RidgeError, warn
from ridgeformula.formula.evaluation import (
    Unlearnt,
    check_rowwise,
    computed_text,
    evaluate,
    is_rowwise,
)
from ridgeformula.formula.expression import Expression, Operand
from ridgeformula.formula.factors import in_order, needs_unused_levels
from ridgeformula.formula.scope import Scope
from ridgeformula.formula.transforms import State, Transform

T = TypeVar("T")


class Tables(Protocol):
    """The training rows: one table, or one for each partition."""

    @property
    def preview(self) -> Table:
        """A table that shows the columns' types. It may have no rows."""

    def fold(self, function: Callable[[Table], T], combine: Callable[[T, T], T]) -> T:
        """Apply `function` to each table, and combine the results in order."""

    def mapped(self, change: Callable[[Table], Table]) -> Tables:
        """With each table changed, which takes no pass over the rows."""

    def per_row(self, function: Callable[[Table], Floats]) -> Any:
        """A Series of the values that `function` gives the rows of each table."""


@dataclass(frozen=True)
class Profile:
    """What some rows show of a column or an expression. Those of partitions add up."""

    width: int = 0  # if it is numeric
    frequencies: Frequencies | None = None  # if it is not
    order: list[Any] | None = None  # of declared categories
    contrast: Any = None
    has_gaps: bool = False  # which only missing="impute" lets through
    unlearnt: tuple[Transform, list[Any]] | None = None  # a transform, and its summaries
    # Of the columns that an expression computes with: their kinds, the order of those that have
    # one, and the values of those that are text.
    kinds: dict[str, str] = field(default_factory=dict)
    orders: dict[str, list[Any]] = field(default_factory=dict)
    texts: dict[str, Frequencies] = field(default_factory=dict)
    states: list[State] = field(default_factory=list)  # of its transforms, once all are learnt

    def __add__(self, other: Profile) -> Profile:
        if self.unlearnt and other.unlearnt:
            return Profile(unlearnt=(self.unlearnt[0], self.unlearnt[1] + other.unlearnt[1]))
        for name in self.orders.keys() & other.orders.keys():
            if self.orders[name] != other.orders[name]:
                raise different_categories(name)
        both = self if self.frequencies else other
        if self.frequencies and other.frequencies:
            order = self.order if self.order == other.order else None
            both = replace(self, frequencies=self.frequencies + other.frequencies, order=order)
        shared = {n: self.texts[n] + other.texts[n] for n in self.texts if n in other.texts}
        return replace(
            both,
            kinds=other.kinds | self.kinds,
            orders=other.orders | self.orders,
            texts=other.texts | self.texts | shared,
        )


def survey(operands: list[Operand], tables: Tables, scope: Scope) -> dict[Operand, Profile]:
    """Look at the operands: one pass over the tables, and one more for each nested transform.

    Evaluating ``poly(center(x), 2)`` stops at the first transform without a state, and gives its
    summary of the rows. The state is learnt from all summaries, and the next pass gets further.
    The result is empty if there are no rows.
    """
    states: dict[Operand, list[State]] = {operand: [] for operand in operands}
    done = {}
    while pending := [operand for operand in operands if operand not in done]:
        profiles = tables.fold(partial(_look, pending, scope, states), _combine)
        if not profiles:
            return {}
        for operand, profile in zip(pending, profiles, strict=True):
            if profile.unlearnt is None:
                done[operand] = replace(profile, states=states[operand])
                continue
            transform, summaries = profile.unlearnt
            try:
                if not summaries:
                    raise ValueError("every value that it would learn from is missing")
                states[operand] = [*states[operand], transform.learn(summaries)]
            except (ValueError, TypeError) as error:
                raise RidgeError(f"Cannot evaluate {operand}: {str(error).rstrip('.')}.") from error
    return done


def _combine(first: list[Profile], second: list[Profile]) -> list[Profile]:
    if not (first and second):  # a partition without rows
        return first or second
    return [a + b for a, b in zip(first, second, strict=True)]


def _look(
    operands: list[Operand], scope: Scope, states: dict[Operand, list[State]], table: Table
) -> list[Profile]:
    if not len(table):
        return []
    return [_with_inputs(_find(f, table, scope, states[f]), f, table, scope) for f in operands]


def _with_inputs(profile: Profile, operand: Operand, table: Table, scope: Scope) -> Profile:
    if isinstance(operand, str) or profile.unlearnt:
        return profile
    kinds: dict[str, str] = {}
    orders = {}
    for name, as_factor in operand.inputs:
        if as_factor or table.gaps(name).all():
            continue
        kinds[name] = table.kind(name)
        if name not in table.where and table.labels[name].kind == "ordered":
            orders[name] = table.labels[name].values.tolist()
    # Methods and the user's own functions may well be meant for text.
    texts = computed_text(operand, table) if table.check_data and is_rowwise(operand, scope) else []
    counted = {name: Frequencies.of(table.labels[name], table.index) for name in texts}
    return replace(profile, kinds=kinds, orders=orders, texts=counted)


def _find(operand: Operand, table: Table, scope: Scope, states: list[State]) -> Profile:
    if isinstance(operand, Expression):
        with suppress(Unlearnt):
            if not is_rowwise(operand, scope):
                check_rowwise(operand, table, scope, states)
        # One row is enough to learn how wide a numeric term is. An error is better told from all.
        with suppress(Unlearnt, RidgeError):
            value = evaluate(operand, table.take(slice(1)), scope, states)
            if not isinstance(value, Labels):
                return Profile(len(value))
    try:
        value = evaluate(operand, table, scope, states)
    except Unlearnt as stop:
        return Profile(unlearnt=(stop.args[0], stop.args[1]))
    if not isinstance(value, Labels):
        return Profile(len(value))
    order = value.values.tolist() if value.is_declared else None
    if (known := value.codes >= 0).all():
        return Profile(0, Frequencies.of(value, table.index), order, value.contrast)
    frequencies = Frequencies.of(value.take(known), table.index[known])
    return Profile(0, frequencies, order, value.contrast, has_gaps=True)


def as_variable(operand: Operand, profile: Profile, check_data: bool) -> Variable:
    """Settle an operand's levels, if it has any."""
    frequencies, name = profile.frequencies, str(operand)
    if frequencies is None:
        return Variable(operand, profile.states, None)
    if len(frequencies.counts) > MAX_LEVELS:
        raise RidgeError(
            f"{name} has over {MAX_LEVELS:,} levels, which is the limit. Merge its rare levels."
        )
    levels = in_order(frequencies.counts) if profile.order is None else profile.order
    if not needs_unused_levels(profile.contrast, levels):
        levels = [level for level in levels if level in frequencies.counts]
    if check_data:
        warn_of_odd_levels(name, levels)
    if profile.has_gaps and MISSING_LEVEL not in levels:
        levels = [*levels, MISSING_LEVEL]
    if len(levels) == 1:
        warn(
            f"{name} has only the level {levels[0]!r}, so it has no effect.", ConstantColumnWarning
        )
    return Variable(operand, profile.states, levels)
