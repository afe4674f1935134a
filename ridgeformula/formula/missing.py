"""The rows in which an expression is missing, where those are not just its columns' gaps."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from ridgeformula.core.arrays import Bools
from ridgeformula.data.table import Table, TermGaps
from ridgeformula.formula.evaluation import interpreter, sees_holes
from ridgeformula.formula.expression import Expression, Operand, columns_of
from ridgeformula.formula.interpreter import CHOOSERS, FILLERS, TESTS, words_in
from ridgeformula.formula.scope import Scope, is_own


def term_gaps(
    expressions: Iterable[Expression], columns: Iterable[Operand], scope: Scope
) -> TermGaps | None:
    """How to find the missing rows of a model with these expressions and these bare columns."""
    expressions = list(expressions)
    deciding = [expression for expression in expressions if _decides(expression, scope)]
    if not deciding:
        return None
    needed = set(columns).union(*(columns_of(e) for e in expressions if e not in deciding))
    optional = {name for expression in deciding for name in columns_of(expression)} - needed
    return TermGaps(optional, {str(e): partial(_gaps, e, scope) for e in deciding})


def gaps_when_filled(
    predictors: Iterable[Operand], others: list[Operand], scope: Scope
) -> TermGaps:
    """`term_gaps` under ``missing="impute"``. The columns of the `others` are never filled."""
    predictors = list(predictors)
    fillable = {name for name, _ in filled_inputs(predictors)}
    watching = [e for e in predictors if isinstance(e, Expression) and sees_holes(e)]
    unfilled = [*watching, *(e for e in others if isinstance(e, Expression))]
    found = term_gaps(unfilled, others, scope) or TermGaps(set(), {})
    needed = {name for operand in others for name in columns_of(operand)} - found.optional
    return TermGaps(found.optional - fillable, found.terms, fillable - needed)


def filled_inputs(predictors: Iterable[Operand]) -> Iterator[tuple[str, str]]:
    """Each column whose holes a term needs filled, and its use: "bare", "factor" or "computed"."""
    for operand in predictors:
        if isinstance(operand, str):
            yield operand, "bare"
        elif not sees_holes(operand):
            for name, as_factor in operand.inputs:
                yield name, "factor" if as_factor else "computed"


def _words(expression: Expression) -> set[str]:
    return words_in(ast.parse(expression.source, mode="eval"))


def _excludes(expression: Expression) -> bool:
    """Whether it may have ``factor(x, levels=)``, which makes other values missing."""
    return "factor" in expression.names and "," in expression.source


def _decides(expression: Expression, scope: Scope) -> bool:
    return (
        _excludes(expression)
        or not _words(expression).isdisjoint({*TESTS, *FILLERS, *CHOOSERS})
        or not set(expression.source).isdisjoint("&|")
        or any(is_own(scope[name]) for name in expression.names if name in scope)
    )


def _gaps(expression: Expression, scope: Scope, table: Table) -> Bools:
    incomplete: Bools = np.any([table.gaps(name) for name in columns_of(expression)], axis=0)
    if not (incomplete.any() or (len(table) and _excludes(expression))):
        return incomplete
    try:
        with np.errstate(all="ignore"):
            running = interpreter(expression, table, scope)
            value = running.run(expression.source)
    except Exception:
        # Code that fails on a missing value has no value there. If it was written to fill them,
        # the rows stay, and the evaluation of the term reports the failure.
        return incomplete & _words(expression).isdisjoint({*TESTS, *FILLERS})
    # A complete row without a value, as for log(-1), stays too, and is reported.
    return running.gaps(value) & (incomplete | running.excluded)
