"""From terms and surveyed factors to a design. patsy orders the terms and picks the contrasts."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np
import patsy
from patsy import Treatment
from patsy.builtins import C

from ridgeformula.core.arrays import Floats
from ridgeformula.core.memory import require_memory
from ridgeformula.core.rows import require_room
from ridgeformula.design.contrasts import Contrast, Dummies, as_contrast
from ridgeformula.design.spec import PlainColumns, Subterm, Variable
from ridgeformula.design.survey import Profile
from ridgeformula.errors import RidgeError, listing
from ridgeformula.formula.parsing import Formula, Term, require_size

MAX_CROSSED = 8  # factors with levels in one term; patsy's work doubles with each
_MANY_LEVELS = 100  # above which dummies are coded here, without patsy's square matrix
# patsy does not check a contrast's arguments, so a wrong one fails in any of these ways.
_FROM_CONTRASTS = (ValueError, TypeError, AttributeError, IndexError, AssertionError)


def code(
    formula: Formula, variables: list[Variable], profiles: list[Profile], n_rows: int
) -> tuple[list[PlainColumns | Subterm], list[str]]:
    """The pieces of the design, and the names of its columns.

    A factor that is no variable is a plain numeric column, in no other term.
    """
    number = {variable.operand: at for at, variable in enumerate(variables)}
    size = _checked_size(formula.terms, variables, profiles)
    require_room(n_rows, 2 + size, sparse=True)  # the least; the rows are checked again when read
    # patsy sees one row of stand-ins, and one stand-in for each run of plain columns.
    row: dict[str, Any] = {
        str(at): np.zeros((1, profile.width))
        if variable.levels is None
        else C([0], None, [0, 1])  # from this, patsy tells whether to code the factor in full
        if _has_many_dummies(variable, profile)
        else C(variable.levels[:1], profile.contrast, variable.levels)
        for at, (variable, profile) in enumerate(zip(variables, profiles, strict=True))
    }
    meanings: dict[Any, PlainColumns | Term] = {}
    start = 0
    for coded, heads in groupby(formula.heads, key=number.__contains__):
        run: list[Any] = list(heads)
        terms, start = formula.terms[start : start + len(run)], start + len(run)
        if not coded:
            row[key := f"run {len(meanings)}"] = np.zeros(1)
            meanings[patsy.Term([patsy.LookupFactor(key)])] = PlainColumns(run)
        else:
            for term in terms:
                meanings[patsy.Term([patsy.LookupFactor(str(number[f])) for f in term])] = term
    pieces: list[PlainColumns | Subterm] = []
    names = ["Intercept"] if formula.intercept else []
    for stand_in, subterms in _patsy_codings(meanings, row, formula, variables):
        meaning = meanings[stand_in]
        if isinstance(meaning, PlainColumns):
            pieces.append(meaning)
            names += map(formula.name, meaning.columns) if formula.aliases else meaning.columns
            continue
        for subterm in subterms:
            product, labels = _product(meaning, subterm, formula, variables, profiles)
            pieces.append(product)
            names += labels
    require_size(len(names), "columns")
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise RidgeError(
            f"Two coefficients would be named {listing(repeated)}. Rename a column or level."
        )
    return pieces, names


def _patsy_codings(
    meanings: dict[Any, PlainColumns | Term],
    row: dict[str, Any],
    formula: Formula,
    variables: list[Variable],
) -> list[tuple[Any, list[Any]]]:
    if not variables:
        return [(stand_in, []) for stand_in in meanings]
    terms = [patsy.INTERCEPT] * formula.intercept + list(meanings)
    try:
        info = patsy.design_matrix_builders([terms], lambda: [row], patsy.EvalEnvironment([]))[0]
    except (patsy.PatsyError, *_FROM_CONTRASTS) as error:
        factors = [f"{v.operand} has the levels {listing(v.levels)}" for v in variables if v.levels]
        raise RidgeError(
            f"A contrast does not suit its factor: {error}. {'; '.join(factors[:5])}. "
            "Use Treatment, Sum, Helmert, Diff, Poly, or a matrix with a row for each level."
        ) from error
    return [(term, subterms) for term, subterms in info.term_codings.items() if term.factors]


def _product(
    term: Term, subterm: Any, formula: Formula, variables: list[Variable], profiles: list[Profile]
) -> tuple[Subterm, list[str]]:
    """A subterm, and the names of its columns."""
    used = [int(factor.name()) for factor in subterm.factors]
    contrasts: list[Contrast | None] = []
    names, widths = [""], []
    for at, factor in zip(used, subterm.factors, strict=True):
        coded, width = subterm.contrast_matrices.get(factor), profiles[at].width
        if coded is None:
            contrast, suffixes = None, [f"[{j}]" for j in range(width)] if width != 1 else [""]
        elif _has_many_dummies(variables[at], profiles[at]):
            contrast, suffixes = _dummies(variables[at], profiles[at], coded.matrix.shape[1] == 2)
        else:
            contrast, suffixes = as_contrast(coded.matrix), coded.column_suffixes
        contrasts.append(contrast)
        widths.append(len(suffixes))
        label = ":" * (at != used[0]) + formula.name(variables[at].operand)
        names = [name + label + suffix for suffix in suffixes for name in names]
    return Subterm(":".join(map(formula.name, term)), used, contrasts, widths), names


def _has_many_dummies(variable: Variable, profile: Profile) -> bool:
    """patsy would build a square matrix for them, with a row for each level."""
    contrast = profile.contrast
    treatment = contrast is None or contrast is Treatment or type(contrast) is Treatment
    return treatment and len(variable.levels or ()) > _MANY_LEVELS


def _dummies(variable: Variable, profile: Profile, full: bool) -> tuple[Contrast, list[str]]:
    """Treatment coding, with patsy's reference and names."""
    levels = variable.levels or []
    reference = getattr(profile.contrast, "reference", None)
    if reference is not None and reference in levels:
        reference = levels.index(reference)
    elif not isinstance(reference or 0, int) or not -len(levels) <= (reference or 0) < len(levels):
        raise RidgeError(
            f"The reference {reference!r} is no level of {variable.operand}, which has "
            f"{listing(levels)}."
        )
    dummies = Dummies(len(levels), None if full else (reference or 0) % len(levels))
    shown = (levels[at] for at in dummies.levels)
    prefix = "" if full else "T."
    return dummies, [f"[{prefix}{v if isinstance(v, str) else repr(v)}]" for v in shown]


def _checked_size(terms: list[Term], variables: list[Variable], profiles: list[Profile]) -> int:
    """The least number of predictors, known before patsy builds its contrasts and names."""
    if not variables:
        return len(terms)
    number = {variable.operand: at for at, variable in enumerate(variables)}
    total = cells = 0
    for term in terms:
        used = [number[factor] for factor in term if factor in number]
        levels = [len(variables[at].levels or ()) for at in used if variables[at].levels]
        if len(levels) > MAX_CROSSED:
            raise RidgeError(
                f"The term {':'.join(map(str, term))} crosses {len(levels)} factors, and the limit "
                f"is {MAX_CROSSED}. Make their combination a column."
            )
        # A term alone is fully coded, and among its main effects it is not: count the lower bound
        # for the formula, and the upper one for each term.
        widths = math.prod(profiles[at].width or 1 for at in used)
        require_size(widths * math.prod(levels), "columns")
        total += widths * math.prod(count - 1 for count in levels)
        matrices = (at for at in used if not _has_many_dummies(variables[at], profiles[at]))
        cells += sum(8 * len(variables[at].levels or ()) ** 2 for at in matrices)
    require_size(total, "columns")
    require_memory(cells, "Coding the factors", "Merge their rare levels.")
    return total


def with_intercept(
    pieces: list[PlainColumns | Subterm], n_params: int, has_term: bool
) -> tuple[list[PlainColumns | Subterm], int | None, Floats]:
    """The pieces, `anchor` and `constant` of a `DesignSpec`.

    Without an intercept term, the first fully coded factor counts as one: some combination of its
    columns is all ones, so the ones can stand in for the first column of that combination.
    """
    constant = np.zeros(n_params)
    if has_term:
        constant[0] = 1.0
        return pieces, 0, constant
    start = 0
    for at, piece in enumerate(pieces):
        if isinstance(piece, Subterm):
            weights = reduce(np.kron, map(_making_ones, reversed(piece.contrasts)))
            if weights.any():
                skipped = int(np.flatnonzero(weights)[0])
                constant[start : start + piece.width] = weights
                pieces = [*pieces[:at], replace(piece, skipped=skipped), *pieces[at + 1 :]]
                return pieces, start + skipped, constant
        start += piece.width
    return pieces, None, constant


def _making_ones(contrast: Contrast | None) -> Floats:
    """The combination of a square contrast's columns that is all ones; zeros if none is."""
    if contrast is None or contrast.shape[0] != contrast.shape[1]:
        return np.zeros(1)
    if isinstance(contrast, Dummies):
        return np.ones(contrast.n_levels)
    try:
        weights: Floats = np.linalg.solve(contrast, np.ones(len(contrast)))
    except np.linalg.LinAlgError:
        return np.zeros(len(contrast))
    return weights * (np.abs(weights) > 1e-10 * np.abs(weights).max())
