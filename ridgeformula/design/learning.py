"""Learn a design from the training rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse

from ridgeformula.data.guesses import (
    header_faults,
    misread,
    misread_input,
    refuse,
    unlikely_factor,
    warn_of_stray_label,
)
from ridgeformula.data.table import Table, Tally
from ridgeformula.design.coding import code
from ridgeformula.design.spec import DesignSpec, Variable, declared_factors
from ridgeformula.design.survey import Finding, Tables, as_variable, survey
from ridgeformula.errors import RidgeError
from ridgeformula.formula.expression import Expression, Operand, parse_operand
from ridgeformula.formula.functions import FACTOR_HELPERS
from ridgeformula.formula.parsing import Formula, expressions
from ridgeformula.formula.scope import Scope, written
from ridgeformula.formula.tokens import Token
from ridgeformula.formula.transforms import State

Found = dict[Operand, tuple[list[State], Finding]]


def learn_design(formula: Formula, tables: Tables, scope: Scope) -> DesignSpec:
    preview = tables.preview
    formula = _declared_once(formula, preview)
    operands = _coded(formula, preview)
    found = _surveyed(formula, operands, tables, scope, {})
    if dated := _dates_as_days(formula, found, preview.check_data):
        shown = {days: formula.name(column) for column, days in dated.items()}
        formula = replace(formula.substituted(dated), aliases=formula.aliases | shown)
        operands = _coded(formula, preview)
        found = _surveyed(formula, operands, tables, scope, found)
    surveyed = [found.get(factor, ([], Finding(1))) for factor in operands]
    if preview.check_data:
        if faults := list(filter(None, _faults(formula, preview, found, operands))):
            refuse([*_misread_outcomes(formula, found), *faults])
        for factor, (_, finding) in zip(operands, surveyed, strict=True):
            if isinstance(factor, str) and finding.census:
                warn_of_stray_label(factor, finding.census)
    variables = [
        as_variable(factor, *result, preview.check_data)
        for factor, result in zip(operands, surveyed, strict=True)
    ]
    coding = code(formula, variables, [finding for _, finding in surveyed], len(preview))
    responses = [_one_column(operand, found, "response") for operand in formula.responses]
    offsets = [_one_column(operand, found, "offset") for operand in formula.offsets]
    computed = [found[expression][1] for expression in expressions(operands + formula.offsets)]
    return DesignSpec(
        formula=formula.text,
        responses=responses,
        response_names=list(map(formula.name, formula.responses)),
        offsets=offsets,
        variables=variables,
        pieces=coding.pieces,
        names=coding.names,
        anchor=coding.anchor,
        constant=coding.constant,
        kinds={name: kind for finding in computed for name, kind in finding.kinds.items()},
        orders={name: order for finding in computed for name, order in finding.orders.items()},
        scope=scope,
    )


def _coded(formula: Formula, preview: Table) -> list[Operand]:
    """The operands of the terms that are more than one numeric column."""
    not_numeric = filterfalse(preview.where.__contains__, formula.heads)
    return list(dict.fromkeys([*not_numeric, *formula.compound]))


def _surveyed(
    formula: Formula, factors: list[Operand], tables: Tables, scope: Scope, known: Found
) -> Found:
    preview = tables.preview
    operands = dict.fromkeys([*formula.responses, *formula.offsets, *factors])
    unknown = [f for f in operands if f not in preview.where and f not in known]
    found = survey(unknown, tables, scope)
    if unknown and not found:
        if preview.check_data:
            refuse(_faults(formula, preview, {}, []))
        tables.fold(lambda table: table.tally, Tally.__add__).check()
    return known | found


def _declared_once(formula: Formula, preview: Table) -> Formula:
    """In ``. + C(g)`` the dot's g is C(g). Both would give each level two coefficients."""
    replacements: dict[Operand, Operand] = {}
    for expression in expressions(formula.compound):
        column, as_factor = expression.inputs[0]
        whole = written(expression.source.partition(" ")[0]) in FACTOR_HELPERS
        in_dot = column not in formula.named and column not in preview.where
        if as_factor and whole and in_dot and (expression,) in formula.terms:
            replacements.setdefault(column, expression)
    return formula.substituted(replacements) if replacements else formula


def _dates_as_days(formula: Formula, found: Found, check_data: bool) -> dict[Operand, Operand]:
    """I(t) for each date column t that is a term. One that only the dot reaches may be unmeant."""
    return {
        name: parse_operand(
            [Token("name", "I"), Token("op", "("), Token("quoted", name), Token("op", ")")], [name]
        )
        for name, (_, finding) in found.items()
        if isinstance(name, str)
        and finding.census
        and finding.census.kind == "date"
        and (name in formula.named or not check_data)
    }


def _faults(
    formula: Formula, preview: Table, found: Found, operands: list[Operand]
) -> Iterator[str | None]:
    """What suggests that the table was misread."""
    used = preview.where | preview.labels if preview.labels else preview.where
    yield from header_faults(used, map(str, formula.responses), formula.text)
    declared = declared_factors(operands) - formula.named
    for factor in operands:
        census = found[factor][1].census if factor in found else None
        if isinstance(factor, Expression):
            census = None if any(written(n) in FACTOR_HELPERS for n in factor.names) else census
            texts = found[factor][1].texts
            if faults := [fault for item in texts.items() if (fault := misread_input(*item))]:
                yield from faults
                continue
        if census and factor not in declared:
            yield unlikely_factor(str(factor), census, formula.text is not None)
    for operand in expressions(formula.responses + formula.offsets) if found else ():
        yield from (misread(*item) for item in found[operand][1].texts.items())


def _misread_outcomes(formula: Formula, found: Found) -> Iterator[str | None]:
    """Responses and offsets that are text. They are refused in any case, so name them now too."""
    for operand in formula.responses + formula.offsets:
        census = found[operand][1].census if operand in found else None
        if census and census.kind == "text":
            yield misread(str(operand), census, in_formula=False)


def _one_column(operand: Operand, found: Found, role: str) -> Variable:
    states, finding = found.get(operand, ([], Finding(1)))
    if declared_factors([operand]):
        raise RidgeError(f"The {role} {operand} is a factor. It must be numbers.")
    if finding.width > 1:
        raise RidgeError(f"The {role} {operand} has {finding.width} columns. Fit one at a time.")
    return Variable(operand, states, None)
