"""Successes and failures, as the share of successes with the trials as its weight."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.family import Family
from ridgeformula.data.columns import Labels
from ridgeformula.data.table import Table, require_numbers
from ridgeformula.errors import RidgeError, brief, listing
from ridgeformula.formula.evaluation import Unlearnt, check_rowwise, evaluate, is_rowwise
from ridgeformula.formula.expression import Operand
from ridgeformula.formula.parsing import Formula
from ridgeformula.formula.scope import Scope


def share_name(formula: Formula, family: Family) -> str:
    """What to call the share that several responses stand for, if they do."""
    names = list(map(formula.name, formula.responses))
    if not family.is_binomial or len(names) != 2:
        pair = " or the pair cbind(successes, failures)" if family.is_binomial else ""
        raise RidgeError(
            f"The {family.name} family takes one response{pair}, not {listing(names)}. Build a "
            "model for each."
        )
    return f"cbind({', '.join(names)})"


def with_share(name: str, pair: list[Operand], scope: Scope, table: Table) -> Table:
    """With the share as the column `name`. A row without trials has the weight 0, and goes."""
    successes, failures = (_counts(operand, name, table, scope) for operand in pair)
    trials = successes + failures
    tried = trials > 0
    shares = successes / np.where(tried, trials, 1.0)
    table = replace(
        table,
        numbers=np.vstack([shares, table.numbers]),
        where={name: 0} | {column: at + 1 for column, at in table.where.items()},
        weights=trials if table.weights is None else trials * table.weights,
        trials=trials,
    )
    if tried.all():
        return table
    tally = replace(table.tally, weightless=table.tally.weightless + int((~tried).sum()))
    return replace(table.keeping(tried), tally=tally)


def _counts(operand: Operand, name: str, table: Table, scope: Scope) -> Floats:
    if not len(table):
        return np.zeros(0)
    try:
        if not isinstance(operand, str) and not is_rowwise(operand, scope):
            check_rowwise(operand, table, scope, [])
        value = evaluate(operand, table, scope, [])
    except Unlearnt:
        raise RidgeError(f"In {name}, {operand} is no count. Make the counts columns.") from None
    if not isinstance(value, Labels) and len(value) > 1:
        raise RidgeError(f"In {name}, {operand} has {len(value)} columns. Give it one.")
    column = value if isinstance(value, Labels) else value[0]
    counts = require_numbers(column, str(operand), table.index, "Successes and failures")
    if counts.min() < 0:
        row = int(counts.argmin())
        raise RidgeError(
            f"In {name}, {operand} is {counts[row]:g} in row {brief(table.index[row])}. The "
            "successes and the failures must each be 0 or more. Correct that row."
        )
    return counts
