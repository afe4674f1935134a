"""The value of a factor on the rows of a table."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats
from ridgeformula.data.columns import Labels, as_labels, convert
from ridgeformula.data.frames import as_series
from ridgeformula.data.guesses import Census, check_not_misread
from ridgeformula.data.table import Table, require_finite
from ridgeformula.errors import RidgeError, brief
from ridgeformula.formula.arithmetic import RUNTIME
from ridgeformula.formula.expression import Expression, Factor
from ridgeformula.formula.scope import Scope, is_literal
from ridgeformula.formula.transforms import PatsyTransform, State, Transform


class Unlearnt(Exception):
    """Evaluation reached a transform that has no state yet. Holds it and its summary."""


class _NamedError(RidgeError):
    """Already names its term."""


def evaluate(
    factor: Factor, table: Table, scope: Scope, states: Sequence[State]
) -> Floats | Labels:
    """Finite numbers (columns, rows), or labels with none missing."""
    if isinstance(factor, str):
        return table.labels[factor] if factor in table.labels else table.numeric(factor, "")[None]
    value = _run(factor, table, scope, states)
    if isinstance(value, Labels):
        if (value.codes < 0).any():
            row = brief(table.index[value.codes.argmin()])
            raise RidgeError(f"{factor} has no value in row {row}. Cover it, or leave it out.")
    else:
        require_finite(value, str(factor), table.index)
    return value


def is_rowwise(expression: Expression, scope: Scope) -> bool:
    """Whether its parts show that a row's value cannot depend on other rows."""
    own = (scope[name] for name in expression.names if name in scope)
    return not expression.extras and all(is_literal(v) and np.isscalar(v) for v in own)


def _run(
    expression: Expression, table: Table, scope: Scope, states: Sequence[State]
) -> Floats | Labels:
    namespace: dict[str, Any] = dict(RUNTIME)
    remaining = iter(states)  # transforms take their states in the order that they are called
    for name in expression.names:
        value = scope.resolve(name)
        if hasattr(value, "__patsy_stateful_transform__"):
            value = PatsyTransform(value.__patsy_stateful_transform__)
        is_transform = isinstance(value, Transform)
        namespace[name] = _bind(value, remaining, expression, table) if is_transform else value
    as_arrays = is_rowwise(expression, scope)
    for at, (column, as_factor) in enumerate(expression.inputs):
        if as_factor:
            namespace[f"_{at}"] = table.labels[column]
        else:
            numeric = column in table.where
            values = table.numeric(column, "") if numeric else table.labels[column].decoded()
            namespace[f"_{at}"] = values if as_arrays else pd.Series(values, name=column, copy=True)
    try:
        with np.errstate(all="ignore"):
            return _convert(eval(expression.code, namespace), expression, table)
    except (Unlearnt, _NamedError):
        raise
    except Exception as error:
        check_inputs(expression, table)
        if isinstance(error, OverflowError):
            raise RidgeError(f"{expression} holds a number too large to compute with.") from None
        cause = re.sub(r"^[\w.<>]+\(\) ", "the call ", str(error).rstrip("."))  # hide private names
        raise RidgeError(f"Cannot evaluate {expression}: {cause}.") from error


def check_inputs(expression: Expression, table: Table) -> None:
    """Refuse misread text among the columns that an expression computes with."""
    for column, as_factor in expression.inputs:
        if not as_factor and column not in table.where:
            check_not_misread(column, Census.of(table.labels[column], table.index))


def _bind(
    transform: Transform, states: Iterator[State], expression: Expression, table: Table
) -> Callable[..., Any]:
    def call(x: Any, *args: Any, **options: Any) -> Any:
        if not isinstance(transform, PatsyTransform):
            x = np.asarray(x, dtype=float)
            try:
                require_finite(x.T, f"The argument of {expression}", table.index)
            except RidgeError as error:
                raise _NamedError(str(error)) from None
        state = next(states, None)
        if state is None:
            raise Unlearnt(transform, transform.summarise(x, *args, **options))
        return transform.apply(state, x, *args)

    return call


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
        "table, so predictions would change with the batch. Use center(), scale() or poly(), "
        "which remember the training rows, or make it a column."
    )

    def values(rows: Any) -> Any:
        value = _run(expression, table.take(rows), scope, states)
        return (
            np.array([*value.values.astype(str), ""], dtype=object)[value.codes][None]
            if isinstance(value, Labels)
            else value
        )

    together = values(slice(None))
    ranks = as_labels(pd.Series(together[0]), "").codes if together.dtype == object else together[0]
    picks = {0, len(table) // 2, len(table) - 1, int(ranks.argmin()), int(ranks.argmax())}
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
