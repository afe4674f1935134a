"""A design's spec in a file: the formula's variables, and the terms that are made of them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ridgeformula.design.contrasts import Contrast, Dummies, as_contrast
from ridgeformula.design.spec import DesignSpec, PlainColumns, Subterm, Variable
from ridgeformula.formula.expression import Expression, columns_of, parse_operand
from ridgeformula.formula.scope import Scope, is_literal, written
from ridgeformula.formula.tokens import lex
from ridgeformula.storage.family import describe_family, read_family
from ridgeformula.storage.fields import Field
from ridgeformula.storage.filling import describe_filling, read_filling
from ridgeformula.storage.vetting import for_saving, for_use

# A collection whose length nothing else fixes is written as a tuple, which carries its size.


def describe_design(design: DesignSpec) -> dict[str, Any]:
    for_saving(design)
    responses = zip(design.response_names, design.responses, strict=True)
    return {
        "formula": design.formula,
        "responses": [{"name": name, "variable": _variable(v)} for name, v in responses],
        "offsets": tuple(map(_variable, design.offsets)),
        "variables": tuple(map(_variable, design.variables)),
        "terms": tuple(map(_term, design.pieces)),
        "coefficient_names": list(design.names),
        "intercept": {"position": design.anchor, "combination": design.constant},
        "column_kinds": tuple(design.kinds.items()),
        "category_orders": tuple((name, tuple(order)) for name, order in design.orders.items()),
        "constants": tuple(item for item in design.scope.items() if is_literal(item[1])),
        "functions": tuple(name for name, value in design.scope.items() if not is_literal(value)),
        "array_columns": tuple(design.inputs),
        "family": describe_family(design.family),
        "filling": describe_filling(design.filling),
    }


def _variable(variable: Variable) -> dict[str, Any]:
    operand = variable.operand
    return {
        "name": str(operand),
        "expression": None if isinstance(operand, str) else _spelling(operand),
        "columns": list(dict.fromkeys(columns_of(operand))),
        "transforms": tuple(tuple(state.items()) for state in variable.states),
        "levels": None if variable.levels is None else tuple(variable.levels),
    }


def _spelling(expression: Expression) -> str:
    """What it computes, in a formula's words. After an upgrade, that can differ from its name."""
    words = []
    for kind, text in lex(expression.source):
        # In the source, _0, _1, ... stand for the input columns, perhaps with an attribute.
        found = re.fullmatch(r"_(\d+)(\..*)?", text) if kind == "name" else None
        if found and int(found[1]) < len(expression.inputs):
            column = expression.inputs[int(found[1])][0]
            words.append((f"Q({column!r})" if "`" in column else f"`{column}`") + (found[2] or ""))
        else:
            words.append(written(text) if kind == "name" else text)
    return " ".join(words)


def _term(piece: PlainColumns | Subterm) -> dict[str, Any]:
    if isinstance(piece, PlainColumns):
        return {"kind": "columns", "columns": list(piece.columns)}
    parts = zip(piece.variables, piece.widths, piece.contrasts, strict=True)
    return {
        "kind": "product",
        "name": piece.term,
        "parts": tuple(
            {
                "variable": at,
                "width": width,
                "contrast": {"reference": c.reference} if isinstance(c, Dummies) else c,
            }
            for at, width, c in parts
        ),
        "omitted": piece.skipped,
    }


def read_design(spec: Field, namespace: Mapping[str, object]) -> DesignSpec:
    """The design of all responses, with the user's functions, once it has been found harmless."""
    names, responses = spec["coefficient_names"].names(), spec["responses"].items()
    variables = [_read_variable(item) for item in spec["variables"].items()]
    constants = spec["constants"].mapping(_read_constant)
    design = DesignSpec(
        formula=spec["formula"].optional(Field.text),
        responses=[_read_variable(item["variable"]) for item in responses],
        response_names=[item["name"].text() for item in responses],
        offsets=[_read_variable(item) for item in spec["offsets"].items()],
        variables=variables,
        pieces=[_read_term(item, variables) for item in spec["terms"].items()],
        names=names,
        anchor=spec["intercept"]["position"].optional(lambda at: at.integer(most=len(names) - 1)),
        constant=spec["intercept"]["combination"].floats(len(names)),
        kinds=spec["column_kinds"].mapping(Field.text),
        orders=spec["category_orders"].mapping(_read_levels),
        scope=Scope(dict.fromkeys(spec["functions"].names()) | constants),
        inputs=spec["array_columns"].names(),
        family=spec["family"].optional(read_family),
    )
    filling = spec["filling"].optional(lambda rule: read_filling(rule, design.columns))
    design = replace(design, filling=filling)
    spec.require(0 < len(responses) == len(set(design.response_names)), "has no distinct responses")
    width = 1 + sum(piece.width for piece in design.pieces)
    spec["terms"].require(width == design.width, "do not make up the coefficients")
    has_intercept = design.anchor is not None and design.constant[design.anchor] != 0
    spec["intercept"].require(has_intercept == design.constant.any(), "contradicts itself")
    omitted = sum(isinstance(p, Subterm) and p.skipped is not None for p in design.pieces)
    spec["terms"].require(omitted <= has_intercept, "omit a column that is not the intercept")
    spec["intercept"].require(has_intercept or design.anchor is None, "is empty")
    given = set(design.columns) <= set(design.inputs)
    spec["array_columns"].require(design.formula is not None or given, "lack a column")
    # In a scope that is yet to be vetted, None holds the place of a function.
    return for_use(design, {**namespace, **{n: v for n, v in constants.items() if v is None}})


def _read_constant(field: Field) -> Any:
    field.require(is_literal(field.value), "is not a constant")
    return field.value


def _read_levels(field: Field) -> list[Any]:
    levels = [item.value for item in field.items()]
    field.require(len(set(levels) - {None}) == len(levels), "are not distinct values")
    return levels


def _read_state(field: Field) -> Any:
    """One of the figures that a transform learnt."""
    field.require(field.value is not None and not isinstance(field.value, dict), "has no value")
    return field.value


def _read_variable(field: Field) -> Variable:
    name, columns = field["name"].text(), field["columns"].names()
    spelling = field["expression"].optional(Field.text)
    operand = name if spelling is None else parse_operand(lex(spelling), columns)
    field["columns"].require(set(columns_of(operand)) == set(columns), "are not those in use")
    return Variable(
        operand if isinstance(operand, str) else replace(operand, text=name),
        [state.mapping(_read_state) for state in field["transforms"].items()],
        field["levels"].optional(_read_levels),
    )


def _read_term(field: Field, variables: list[Variable]) -> PlainColumns | Subterm:
    if field["kind"].choice(("columns", "product")) == "columns":
        field.require(field["columns"].names(), "has no columns")
        return PlainColumns(field["columns"].names())
    parts = field["parts"].items()
    field.require(parts, "has no variables")
    used = [part["variable"].integer(most=len(variables) - 1) for part in parts]
    widths = [part["width"].integer() for part in parts]
    contrasts = [
        _read_contrast(part["contrast"], variables[at], width)
        for part, at, width in zip(parts, used, widths, strict=True)
    ]
    omitted = field["omitted"].optional(lambda at: at.integer(most=prod(widths) - 1))
    return Subterm(field["name"].text(), used, contrasts, widths, omitted)


def _read_contrast(field: Field, variable: Variable, width: int) -> Contrast | None:
    if variable.levels is None:
        field.require(field.value is None, "belongs to a variable without levels")
        field.require(width == 1 or not isinstance(variable.operand, str), "is of one column")
        return None
    count = len(variable.levels)
    if isinstance(field.value, np.ndarray):
        return as_contrast(field.floats(count, width))
    dummies = Dummies(count, field["reference"].optional(lambda at: at.integer(most=count - 1)))
    field.require(dummies.shape[1] == width, "does not suit the levels")
    return dummies
