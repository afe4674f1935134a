"""A sample under ``missing="impute"``, and the rows of it that tests can trust."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ridgeformula.core.family import Family
from ridgeformula.core.problem import Problem
from ridgeformula.core.subset import Subset
from ridgeformula.data.filling import complete_rows, learn_filling
from ridgeformula.data.table import Table
from ridgeformula.errors import RidgeError
from ridgeformula.formula.missing import filled_inputs
from ridgeformula.formula.parsing import Formula
from ridgeformula.formula.scope import Scope
from ridgeformula.resampling.splitters import check_dependence
from ridgeformula.sources.sample import OneTable, Sample
from ridgeformula.sources.trials import share_name, with_share

LEAST_COMPLETE = 10  # rows; a test on fewer would speak of a handful, and not of the table


def sample_of_table(
    formula: Formula,
    table: Table,
    missing: str,
    scope: Scope,
    family: Family | None,
    roles: dict[str, str] | None = None,
) -> Sample:
    """The holes are filled first, so that transforms learn from the columns that they will get."""
    fitted = table  # less the rows without trials, which take no part
    if missing == "impute" and family and len(formula.responses) > 1:
        fitted = with_share(share_name(formula, family), formula.responses, scope, table)
    if missing != "impute" or not len(fitted):
        return Sample.learn(formula, OneTable(table), scope, family, roles)
    inputs = filled_inputs(dict.fromkeys(operand for term in formula.terms for operand in term))
    numeric, factors, computed = {}, {}, {}
    for name, use in inputs:
        if use != "factor" and name in table.where:
            numeric[name] = use
        elif use == "computed" or (use == "bare" and table.labels[name].kind == "date"):
            computed[name] = use
        else:
            factors[name] = use
    filling = learn_filling(fitted, list(numeric), list(factors), list(computed))
    sample = Sample.learn(formula, OneTable(filling.apply(table)), scope, family, roles)
    return replace(sample, design=replace(sample.design, filling=filling))


def on_complete_rows(sample: Sample, problem: Problem) -> Problem | None:
    """The problem of the rows without a hole, or None if they are too few to test with.

    Tests on filled rows hold only if the rule is right. Where it is not, as when a column is a
    curve in another, that other one takes the credit for what the filled values lack.
    """
    filling = sample.design.filling
    if filling is None or not filling.counts:
        return problem
    if filling.complete < LEAST_COMPLETE:
        return None
    rows = Subset(sample, np.flatnonzero(complete_rows(filling, sample.table)))
    if (sample.n_groups and rows.n_groups < 2) or (sample.n_times and rows.n_times < 2):
        return None
    try:
        check_dependence(rows)
    except RidgeError:
        return None
    complete = Problem.of(rows, problem.spec)
    return complete.distinct if complete.moments.y_variance[0] else None
