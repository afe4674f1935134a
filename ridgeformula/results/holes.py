"""What results say about filled values: wider intervals, and the summary's notes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ridgeformula.core.arrays import Bools, Floats, inverse
from ridgeformula.data.columns import MISSING_LEVEL
from ridgeformula.data.filling import Filling
from ridgeformula.data.table import Table
from ridgeformula.design.assembly import lacks_level, undefined
from ridgeformula.design.spec import PlainColumns
from ridgeformula.formula.expression import columns_of
from ridgeformula.inference.predictor import Predictor
from ridgeformula.record import Record

_MOST_NAMED = 8  # columns in the summary's count
_MOST_TRIED = 50  # levels, which are enough to show how much a factor's levels differ


def hole_variances(record: Record, table: Table, unseen: dict[int, int]) -> Floats:
    """What each row's holes add to the variance of its linear predictor."""
    filling, variances = record.design.filling, np.zeros(len(table))
    if filling is None or table.holes is None or not len(table):
        return variances
    predictor = Predictor.of(record.design, record.fit, unseen)
    rows = np.flatnonzero(table.holes.cells[: len(filling.numeric)].any(axis=0))
    if len(rows):
        part = table.take(rows)
        variances[rows] = filling.variances(part, _slopes(filling, predictor, part))
    for at, variable in enumerate(record.design.variables):
        # A missing level that the fit has not seen may be any level. `unseen` has its own rule.
        if variable.levels is None or MISSING_LEVEL in variable.levels or at in unseen:
            continue
        if len(rows := np.flatnonzero(lacks_level(record.design, at, table))):
            part, count = table.take(rows), len(variable.levels)
            codes = range(0, count, -(-count // _MOST_TRIED))
            means = [replace(predictor, unseen=unseen | {at: code}).means(part) for code in codes]
            variances[rows] += np.var(means, axis=0)
    return variances


def _slopes(filling: Filling, predictor: Predictor, table: Table) -> Floats:
    """Of the prediction in each filled cell: (rows, numeric).

    A column in a curve or a product gets its secant over one error on each side of the value.
    """
    assert table.holes is not None
    design = predictor.design
    plain: dict[str, float] = {}
    for piece, _, first in design.positions:
        if isinstance(piece, PlainColumns):
            plain |= dict(zip(piece.columns, predictor.coefficients[first:], strict=False))
    slopes = np.tile([float(plain.get(name, 0)) for name in filling.numeric], (len(table), 1))
    shaped = {name for variable in design.variables for name in columns_of(variable.operand)}
    for at, name in enumerate(filling.numeric):
        if name not in shaped or not len(rows := np.flatnonzero(table.holes.cells[at])):
            continue
        part = table.take(rows)
        value, error = part.numeric(name, ""), filling.errors[at]
        low, high = np.clip([value - error, value + error], *filling.ends[:, at])
        rise = _means_at(predictor, part, name, high) - _means_at(predictor, part, name, low)
        # Where a term has no value at an end, as log(u - v) may not, the plain slope has to do.
        slopes[rows, at] = np.where(np.isnan(rise), slopes[rows, at], rise * inverse(high - low))
    return slopes


def _means_at(predictor: Predictor, table: Table, name: str, values: Floats) -> Floats:
    numbers, means = table.numbers.copy(), np.full(len(table), np.nan)
    numbers[table.where[name]] = values
    table = replace(table, numbers=numbers)
    defined = ~np.any([np.zeros(len(table), bool), *undefined(predictor.design, table).values()], 0)
    means[defined] = predictor.means(table.take(defined))
    return means


def had_holes(record: Record) -> bool:
    return record.design.filling is not None and bool(record.design.filling.counts)


def missing_levels(record: Record) -> Bools:
    """Which params are of a missing level. No complete row has it, so they have no test."""
    names = record.design.names
    if not had_holes(record):
        return np.zeros(len(names), bool)
    return np.array([f"{MISSING_LEVEL}]" in name for name in names])


def tested_params(record: Record) -> dict[str, list[int]]:
    """Each term's params, less those of a missing level."""
    if not (untested := missing_levels(record)).any():
        return record.design.terms
    return {
        term: [at for at in params if not untested[at]]
        for term, params in record.design.terms.items()
    }


def filling_notes(record: Record) -> Iterator[str]:
    if (filling := record.design.filling) is None:
        return
    if not filling.counts:
        yield "No cell was missing. Those of new rows will be filled."
        return
    ranked = sorted(filling.counts.items(), key=lambda item: -item[1])
    named = ", ".join(f"{name} ({count:,})" for name, count in ranked[:_MOST_NAMED])
    more = f" and {len(ranked) - _MOST_NAMED:,} more columns" * (len(ranked) > _MOST_NAMED)
    yield (
        f"Cells filled: {sum(filling.counts.values()):,} in {record.fit.nobs - filling.complete:,} "
        f"rows, of {named}{more}. The MSEP is for rows with such holes. Ridge std errs take the "
        "filled values as known."
    )
    if record.ols_covariance.df or record.rows.debiased is not None:
        level = f", so a {MISSING_LEVEL} level has none" * bool(missing_levels(record).any())
        yield f"The tests use only the {filling.complete:,} complete rows{level}."


def why_no_tests(record: Record) -> str:
    """If it is for want of complete rows."""
    if not had_holes(record) or record.ols_covariance.df:
        return ""
    assert record.design.filling is not None
    count = record.design.filling.complete
    if record.ols.why_not and count > len(record.design.names):  # as when they are separated
        return f"Tests would use the {count:,} complete rows. {record.ols.why_not}"
    lack = f"the complete rows ({count:,}) are not enough for the fit at k = 0"
    lack = lack if count else "no row is complete"
    return f"Tests on filled values would not hold their level, and {lack}."
