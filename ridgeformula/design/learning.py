"""Learn a design from the training rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse

from ridgeformula.core.family import Family
from ridgeformula.data import guesses
from ridgeformula.data.headers import header_faults
from ridgeformula.data.table import Table, Tally
from ridgeformula.design.coding import code, with_intercept
from ridgeformula.design.response import FOR_TWO_CLASSES, with_labels
from ridgeformula.design.spec import DesignSpec, Variable, declared_factors
from ridgeformula.design.survey import Profile, Tables, as_variable, survey
from ridgeformula.errors import RidgeError
from ridgeformula.formula.expression import Expression, Operand, parse_operand
from ridgeformula.formula.functions import FACTOR_HELPERS
from ridgeformula.formula.parsing import Formula, expressions
from ridgeformula.formula.scope import Scope, written
from ridgeformula.formula.tokens import Token

Found = dict[Operand, Profile]  # lacks the plain numeric columns, which need no survey


def learn_design(
    formula: Formula, tables: Tables, scope: Scope, family: Family | None
) -> DesignSpec:
    """Survey the operands, refuse a table that looks misread, and code the terms."""
    preview = tables.preview
    formula = _declared_once(formula, preview)
    operands = _coded(formula, preview)
    found = _surveyed(formula, operands, tables, scope, {})
    if dated := _dates_as_days(formula, found, preview.check_data):
        shown = {days: formula.name(column) for column, days in dated.items()}
        formula = replace(formula.substituted(dated), aliases=formula.aliases | shown)
        operands = _coded(formula, preview)
        found = _surveyed(formula, operands, tables, scope, found)
    profiles = {factor: found.get(factor, Profile(width=1)) for factor in operands}
    if family and (outcome := formula.responses[0]) in found:
        family = with_labels(family, formula.name(outcome), found[outcome], preview.check_data)
    labelled = formula.responses if family and family.labels else []
    if preview.check_data:
        if faults := list(filter(None, _faults(formula, preview, found, operands))):
            guesses.refuse([*_misread_outcomes(formula, found, labelled), *faults])
        for factor, profile in profiles.items():
            if isinstance(factor, str) and profile.frequencies:
                guesses.warn_of_stray_label(factor, profile.frequencies)
    variables = [as_variable(*item, preview.check_data) for item in profiles.items()]
    pieces, names = code(formula, variables, list(profiles.values()), len(preview))
    pieces, anchor, constant = with_intercept(pieces, len(names), formula.intercept)
    responses = [
        _one_column(operand, found, "response", bool(labelled)) for operand in formula.responses
    ]
    offsets = [_one_column(operand, found, "offset") for operand in formula.offsets]
    computed = [found[expression] for expression in expressions(operands + formula.offsets)]
    return DesignSpec(
        formula=formula.text,
        responses=responses,
        response_names=list(map(formula.name, formula.responses)),
        offsets=offsets,
        variables=variables,
        pieces=pieces,
        names=names,
        anchor=anchor,
        constant=constant,
        kinds={name: kind for profile in computed for name, kind in profile.kinds.items()},
        orders={name: order for profile in computed for name, order in profile.orders.items()},
        scope=scope,
        family=family,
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
            guesses.refuse(_faults(formula, preview, {}, []))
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
    dates: dict[Operand, Operand] = {}
    for name, profile in found.items():
        is_date = profile.frequencies and profile.frequencies.kind == "date"
        if isinstance(name, str) and is_date and (name in formula.named or not check_data):
            call = [Token("name", "I"), Token("op", "("), Token("quoted", name), Token("op", ")")]
            dates[name] = parse_operand(call, [name])
    return dates


def _faults(
    formula: Formula, preview: Table, found: Found, operands: list[Operand]
) -> Iterator[str | None]:
    """What suggests that the table was misread."""
    used = [*preview.where, *preview.labels]
    yield from header_faults(used, map(str, formula.responses), formula.text)
    declared = declared_factors(operands) - formula.named
    for factor in operands:
        profile = found.get(factor, Profile())
        inputs = [guesses.misread_input(*item) for item in profile.texts.items()]
        is_declared = factor in declared or _calls_factor_helper(factor)
        if any(inputs):
            yield from inputs
        elif profile.frequencies and not is_declared:
            in_formula = formula.text is not None
            yield guesses.unlikely_factor(str(factor), profile.frequencies, in_formula)
    for operand in expressions(formula.responses + formula.offsets) if found else ():
        yield from (guesses.misread(*item) for item in found[operand].texts.items())


def _calls_factor_helper(operand: Operand) -> bool:
    names = operand.names if isinstance(operand, Expression) else ()
    return any(written(name) in FACTOR_HELPERS for name in names)


def _misread_outcomes(
    formula: Formula, found: Found, labelled: list[Operand]
) -> Iterator[str | None]:
    """Responses and offsets that are text. They are refused in any case, so name them now too."""
    for operand in formula.responses + formula.offsets:
        frequencies = found[operand].frequencies if operand in found else None
        if frequencies and frequencies.kind == "text" and operand not in labelled:
            yield guesses.misread(str(operand), frequencies, in_formula=False)


def _one_column(operand: Operand, found: Found, role: str, labelled: bool = False) -> Variable:
    profile = found.get(operand, Profile(width=1))
    if declared_factors([operand]) and not labelled:
        hint = f" {FOR_TWO_CLASSES}" if role == "response" else ""
        raise RidgeError(f"The {role} {operand} is a factor. It must be numbers.{hint}")
    if profile.width > 1:
        raise RidgeError(f"The {role} {operand} has {profile.width} columns. Fit one at a time.")
    return Variable(operand, profile.states, None)
