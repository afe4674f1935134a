"""Levels that the fit has not seen, predicted as a draw from the levels that it has."""

from __future__ import annotations

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.estimate import Estimate
from ridgeformula.data.table import Table
from ridgeformula.design.assembly import assemble, level_codes
from ridgeformula.design.spec import Subterm
from ridgeformula.errors import check_choice
from ridgeformula.formula.expression import columns_of
from ridgeformula.inference.predictor import Predictor
from ridgeformula.record import Record
from ridgeformula.results.components import effect_variances
from ridgeformula.results.nested import NestedPredictor, nested_terms


def averaged(record: Record, unknown: object) -> dict[int, int]:
    """The variables whose unseen levels get the mean level effect, as `assemble` takes them."""
    check_choice("unknown", unknown, (None, "average", "raise"))
    design, groups = record.design, record.data.roles.get("groups")
    if unknown == "raise" or (unknown is None and groups is None):
        return {}
    unpenalized = {
        variable
        for piece, _, first in design.positions
        if isinstance(piece, Subterm) and piece.width and not record.fit.penalty.ratio[first]
        for variable in piece.variables
    }
    return {
        at: -1
        for at, variable in enumerate(design.variables)
        if variable.levels is not None
        and at not in unpenalized
        and (unknown == "average" or columns_of(variable.operand) == [groups])
    }


def predictor_of(record: Record, fit: Estimate, unseen: dict[int, int]) -> Predictor:
    plain, terms = Predictor.of(record.design, fit, unseen), nested_terms(record) if unseen else []
    return NestedPredictor(**vars(plain), terms=terms, penalty=fit.penalty) if terms else plain


def unseen_variances(record: Record, table: Table, unseen: dict[int, int]) -> Floats:
    """What each row's unseen levels add to the variance of its mean."""
    design, penalty, variances = record.design, record.fit.penalty, np.zeros(len(table))
    is_apart = np.ones(design.width, bool)  # from the nested terms, which have their own rule
    if isinstance(predictor := predictor_of(record, record.fit, unseen), NestedPredictor):
        of_columns = np.zeros(design.width)
        of_columns[penalty.penalized] = effect_variances(record) / penalty.units**2
        variances += predictor.added_variances(table, of_columns)
        is_apart[np.concatenate([term.at for term in predictor.terms])] = False
    for variable in unseen if len(table) else ():
        at = np.flatnonzero(level_codes(design, variable, table, -1) < 0)
        count = len(design.variables[variable].levels or ())
        if not len(at) or count < 2:
            continue
        # Any known level's distance from the mean level tells which coefficients a level has.
        part, moments = table.take(at), effect_variances(record) * is_apart[penalty.penalized]
        mean = assemble(design, part, False, unseen)
        known = assemble(design, part, False, unseen | {variable: count - 1})
        for rows in mean.slices(sparse=False):
            gaps = penalty.apply((known.read(rows) - mean.read(rows)).T)[1]
            # A known level is part of the mean, and a new one is not.
            variances[at[rows]] += gaps**2 @ moments * (count + 1) / (count - 1)
    return variances
