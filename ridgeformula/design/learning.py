"""Learn a design from the training rows."""

from __future__ import annotations

from itertools import filterfalse

from ridgeformula.data.table import Tally
from ridgeformula.design.coding import code
from ridgeformula.design.spec import Design, Variable, declared_factors
from ridgeformula.design.survey import Finding, Tables, as_variable, survey
from ridgeformula.errors import RidgeError
from ridgeformula.formula.expression import Factor
from ridgeformula.formula.parsing import Formula, expressions
from ridgeformula.formula.scope import Scope
from ridgeformula.formula.transforms import State


def learn_design(formula: Formula, tables: Tables, scope: Scope) -> Design:
    preview = tables.preview
    not_numeric = filterfalse(preview.where.__contains__, formula.heads)
    factors = list(dict.fromkeys([*not_numeric, *formula.compound]))
    unknown = [
        f
        for f in dict.fromkeys([*formula.responses, *formula.offsets, *factors])
        if f not in preview.where
    ]
    found = survey(unknown, tables, scope)
    if unknown and not found:
        tables.fold(lambda table: table.tally, Tally.__add__).check()
    surveyed = [found.get(factor, ([], Finding(1))) for factor in factors]
    variables = [
        as_variable(factor, *result) for factor, result in zip(factors, surveyed, strict=True)
    ]
    coding = code(formula, variables, [finding for _, finding in surveyed], len(preview))
    responses = [_one_column(operand, found, "response") for operand in formula.responses]
    offsets = [_one_column(operand, found, "offset") for operand in formula.offsets]
    computed = [
        column
        for expression in expressions(factors + formula.offsets)
        for column, as_factor in expression.inputs
        if not as_factor
    ]
    labels = {c: preview.labels[c] for c in computed if c in preview.labels}
    return Design(
        formula=formula.text,
        responses=responses,
        response_names=list(map(formula.name, formula.responses)),
        offsets=offsets,
        variables=variables,
        pieces=coding.pieces,
        names=coding.names,
        anchor=coding.anchor,
        constant=coding.constant,
        kinds={c: "number" for c in computed if c in preview.where}
        | {
            c: column.value_kind
            for c, column in labels.items()
            if c not in preview.where and len(column.values)
        },
        orders={
            c: column.values.tolist() for c, column in labels.items() if column.kind == "ordered"
        },
        scope=scope,
    )


def _one_column(
    operand: Factor, found: dict[Factor, tuple[list[State], Finding]], role: str
) -> Variable:
    states, finding = found.get(operand, ([], Finding(1)))
    if declared_factors([operand]):
        raise RidgeError(f"The {role} {operand} is a factor. It must be numbers.")
    if finding.width > 1:
        raise RidgeError(f"The {role} {operand} has {finding.width} columns. Fit one at a time.")
    return Variable(operand, states, None)
