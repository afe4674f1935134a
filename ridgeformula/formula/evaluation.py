"""The value of a column or an expression on the rows of a table."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Bools, Floats, chunks
from ridgeformula.data.columns import Labels, as_days, as_labels, convert
from ridgeformula.data.frames import as_series
from ridgeformula.data.frequencies import Frequencies
from ridgeformula.data.guesses import misread_input
from ridgeformula.data.table import NoValue, Table, require_finite
from ridgeformula.errors import RidgeError, RidgeWarning, brief
from ridgeformula.formula.expression import Expression, Operand, columns_of
from ridgeformula.formula.interpreter import FILLERS, TESTS, Interpreter, Value, words_in
from ridgeformula.formula.operators import numeric
from ridgeformula.formula.scope import Scope, is_literal, is_own
from ridgeformula.formula.transforms import PatsyTransform, State, Transform

_USUAL_WIDTH = 32  # columns of a term, which sets how many rows are tried at once


class Unlearnt(Exception):
    """Evaluation reached a transform that has no state yet. Holds it and its summaries."""


def evaluate(
    operand: Operand, table: Table, scope: Scope, states: Sequence[State]
) -> Floats | Labels:
    """Finite numbers (columns, rows), or labels with none missing."""
    if isinstance(operand, str):
        return (
            table.labels[operand] if operand in table.labels else table.numeric(operand, "")[None]
        )
    value = _run(operand, table, scope, states)
    if isinstance(value, Labels):
        # Under missing="impute", the gaps of a declared factor are a level.
        is_level = table.holes is not None and any(as_factor for _, as_factor in operand.inputs)
        if (value.codes < 0).any() and not is_level:
            row = brief(table.index[value.codes.argmin()])
            message = f"{operand} has no value in row {row}. Cover it, or leave it out."
            raise NoValue(message).among(value.codes < 0)
    else:
        require_finite(value, str(operand), table.index)
    return value


def without_value(
    expression: Expression, table: Table, scope: Scope, states: Sequence[State]
) -> Bools:
    """The rows that `evaluate` would refuse. Each try may show only some of them."""
    found = np.zeros(len(table), bool)
    for piece in chunks(len(table), _USUAL_WIDTH):
        rows, part = np.arange(piece.start, piece.stop), table.take(piece)
        while len(rows):
            try:
                evaluate(expression, part, scope, states)
                break
            except NoValue as error:
                found[rows[error.rows]] = True
                rows, part = rows[~error.rows], part.take(~error.rows)
    return found


def is_rowwise(expression: Expression, scope: Scope) -> bool:
    """Whether its parts show that a row's value cannot depend on other rows."""
    own = (scope[name] for name in expression.names if name in scope)
    return not expression.extras and all(is_literal(v) and np.isscalar(v) for v in own)


def sees_holes(expression: Expression) -> bool:
    """Whether it tests for missing values or fills them itself, and so gets them unfilled."""
    return not words_in(ast.parse(expression.source, mode="eval")).isdisjoint({*TESTS, *FILLERS})


def interpreter(
    expression: Expression, table: Table, scope: Scope, transform: Callable[..., Any] | None = None
) -> Interpreter:
    """An interpreter in which the expression's names stand for these rows."""
    names = {}
    for name in expression.names:
        value = scope.resolve(name)
        if hasattr(value, "__patsy_stateful_transform__"):
            names[name] = Value(PatsyTransform(value.__patsy_stateful_transform__))
        else:
            names[name] = Value(value, fills=name in scope and is_own(value))
    as_arrays = is_rowwise(expression, scope)
    for at, (column, as_factor) in enumerate(expression.inputs):
        values: Any
        if as_factor:
            values = table.labels[column]
        else:
            is_number = column in table.where
            values = table.numeric(column, "") if is_number else table.labels[column].decoded()
            values = values if as_arrays else pd.Series(values, name=column, copy=True)
        gap = table.gaps(column)
        names[f"_{at}"] = Value(values, gap) if gap.any() else Value(values)
    return Interpreter(names, len(table), transform)


def _run(
    expression: Expression, table: Table, scope: Scope, states: Sequence[State]
) -> Floats | Labels:
    if table.holes is not None and sees_holes(expression):
        table = table.unfilled()
    # Transforms take their states in the order that they are called.
    transform = partial(_transform, iter(states), expression, table)
    try:
        with np.errstate(all="ignore"):
            value = interpreter(expression, table, scope, transform).run(expression.source)
            return _convert(value.with_gaps(), expression, table)
    except (Unlearnt, NoValue, RidgeWarning):
        raise
    except Exception as error:
        for column in computed_text(expression, table):
            if fault := misread_input(column, Frequencies.of(table.labels[column], table.index)):
                raise RidgeError(fault) from error
        if isinstance(error, OverflowError):
            raise RidgeError(f"{expression} holds a number too large to compute with.") from None
        cause = re.sub(r"^[\w.<>]+\(\) ", "the call ", str(error).rstrip("."))  # hide private names
        raise RidgeError(f"Cannot evaluate {expression}: {cause}.") from error


def computed_text(expression: Expression, table: Table) -> list[str]:
    """The text columns that an expression does more with than to test them against text."""
    nodes = list(ast.walk(ast.parse(expression.source, mode="eval")))
    tested: list[ast.expr] = []
    for node in nodes:
        match node:
            case ast.Compare(ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
                if _is_text(node.left) or _is_text(right):
                    tested += [node.left, right]
            case ast.Call(func=ast.Name("isin" | "is__na" | "as__Date"), args=[first, *_]):
                tested.append(first)
            case ast.BinOp(op=ast.Add()) if _is_text(node.left) or _is_text(node.right):
                return []  # joined with other text
    used = {node.id for node in nodes if isinstance(node, ast.Name) and node not in tested}
    return [
        column
        for at, (column, as_factor) in enumerate(expression.inputs)
        if f"_{at}" in used
        and not as_factor
        and column not in table.where
        and table.labels[column].kind == "text"
    ]


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _transform(
    states: Iterator[State],
    expression: Expression,
    table: Table,
    transform: Transform,
    /,
    *given: Any,
    **options: Any,
) -> Any:
    """Apply a transform, or stop to let it learn. Rows with a missing value take no part."""
    args, known = list(given), np.ones(len(table), bool)
    if transform.takes_numbers:
        size = len(args) if transform.several_columns else 1
        columns = [at for at in range(size) if at == 0 or np.ndim(args[at])]
        incomplete = np.any([table.gaps(name) for name in columns_of(expression)], axis=0)
        for at in columns:
            args[at] = np.asarray(numeric(args[at]), float)
            if incomplete.any():
                known &= ~(incomplete & np.isnan(args[at]).reshape(len(table), -1).any(axis=1))
        for at in columns:
            checked = args[at].T if known.all() else np.where(known, args[at].T, 0.0)
            require_finite(checked, f"The argument of {expression}", table.index)
            args[at] = args[at] if known.all() else args[at][known]
    state = next(states, None)
    if state is None:
        raise Unlearnt(transform, [transform.summarise(*args, **options)] if known.any() else [])
    values = transform.apply(state, *args)
    if known.all():
        return values
    spread = np.full((len(table), *values.shape[1:]), np.nan)
    spread[known] = values
    return spread


def _convert(value: Any, expression: Expression, table: Table) -> Floats | Labels:
    if isinstance(value, np.ndarray | pd.DataFrame) and value.ndim == 2:
        value = np.asarray(value, dtype=float).T
    elif not isinstance(value, Labels):
        column = value if type(value) is np.ndarray and value.ndim == 1 else as_series(value, "it")
        if isinstance(column, pd.Series) and not column.index.equals(pd.RangeIndex(len(column))):
            raise RidgeError("its rows are not those of the table. Make it a column")
        value = convert(
            column if column.dtype.kind in "iuf" else pd.Series(column), str(expression)
        )
        if isinstance(value, Labels) and value.kind == "date":
            value = as_days(value.decoded())
        value = value if isinstance(value, Labels) else value[None]
    if isinstance(value, Labels) and value.values.dtype.kind == "f":
        value = _integer_labels(value, expression, table)
    count = len(value.codes) if isinstance(value, Labels) else value.shape[1]
    if count != len(table):
        raise RidgeError(f"it has {count} values for {len(table)} rows. Make it a column")
    return value


def _integer_labels(labels: Labels, expression: Expression, table: Table) -> Labels:
    """Arithmetic is done in floats, which do not overflow. As labels, integers go back."""
    from_integers = all(column in table.integers for column, _ in expression.inputs)
    if from_integers and " / " not in expression.source and (labels.values % 1 == 0).all():
        return replace(labels, values=labels.values.astype(int))
    return labels


def check_rowwise(
    expression: Expression, table: Table, scope: Scope, states: Sequence[State]
) -> None:
    """Refuse an expression that gives a row another value when the row stands alone."""
    refusal = RidgeError(
        f"In {expression}, a row's value depends on other rows or on values from outside the "
        "table, so predictions would change with the batch. Make it a column, such as a lag "
        "column, or use center(), scale() or poly(), which remember the training rows."
    )

    def values(rows: Any) -> Any:
        value = _run(expression, table.take(rows), scope, states)
        if isinstance(value, Labels):
            return np.fromiter([*value.values.tolist(), None], object)[value.codes][None]
        return value

    together = values(slice(None))
    ranks = as_labels(pd.Series(together[0]), "").codes if together.dtype == object else together[0]
    picks = {0, len(table) // 2, len(table) - 1, int(ranks.argmin()), int(ranks.argmax())}
    picks |= {int(table.gaps(column).argmax()) for column in columns_of(expression)}
    for rows in [*([at] for at in picks), np.arange(len(table))[::-2][:1000]]:
        try:
            apart = values(rows)
        except RidgeError:
            raise refusal from None
        expected = together[:, rows]
        if apart.shape != expected.shape or apart.dtype != expected.dtype:
            raise refusal
        if together.dtype == object:
            same = (apart == expected).all()
        else:
            size = np.abs(expected[np.isfinite(expected)]).max(initial=0.0)
            same = np.allclose(apart, expected, rtol=0, atol=1e-12 * size, equal_nan=True)
        if not same:
            raise refusal
