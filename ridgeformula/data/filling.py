"""The rule that fills the holes in a table's predictors. It never sees the response."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Bools, Floats, chunks, dense, squares
from ridgeformula.core.conditional import Precision, learn_precision
from ridgeformula.core.memory import require_memory
from ridgeformula.data.columns import Labels, as_days, as_labels
from ridgeformula.data.table import Holes, Table
from ridgeformula.errors import RidgeError, listing

_MOST_LEVELS = 30  # of one factor that help to fill, so that the cost follows the table's size
_LEAST_ROWS = 5  # of a level that helps; the mean of fewer says little, and shows those rows
_STEPS = 1024  # a range is rounded inwards by less than this share, so that it shows no row's value
_LEAST_SHARE = 0.1  # of that error's variance; any from 0.01 to 1 predicted about as well
_ROLE = "A predictor that was numeric in the fit"


@dataclass(frozen=True)
class Filling:
    """Its columns are the `numeric` ones, and then an indicator for each of the `levels`."""

    numeric: list[str]
    levels: dict[str, list[Any]]  # a row with any other level counts as a hole in all of them
    stand_ins: dict[str, Any]  # for labels and dates that terms compute with
    mean: Floats
    scale: Floats
    ends: Floats  # (2, numeric): the training range
    precision: Precision
    errors: Floats  # (numeric,): the sd of a filled cell that is its row's only hole
    counts: dict[str, int]  # of the holes in the training columns that had any
    complete: int  # training rows without a hole

    @cached_property
    def columns(self) -> list[str]:
        """Those whose holes get a value, in the order of a filled table's `holes`."""
        return [*self.numeric, *self.stand_ins]

    def least_k(self, standardized: bool) -> float:
        """Filling turns an exact relation among columns into a nearly exact one, along which new
        rows can stray far more than the training rows did. So a direction is not to be fitted if
        all rows together vary along it by much less than the error of one filled cell."""
        if not self.counts.keys() & self.numeric:
            return 0.0
        relative = float(np.mean((self.errors / self.scale[: len(self.errors)]) ** 2))
        return _LEAST_SHARE * relative * (1.0 if standardized else float(self.scale.min()) ** 2)

    def apply(self, table: Table) -> Table:
        """The table with its holes filled, each row by itself. Those of factors stay."""
        values = _values(table, self.numeric, self.levels)
        holes, count = np.isnan(values), len(self.numeric)
        gaps = np.vstack([holes[:, :count].T, *(table.gaps(name) for name in self.stand_ins)])
        some = np.flatnonzero(holes[:, :count].any(axis=1))
        for part in chunks(len(some), values.shape[1], least=256):
            at = some[part]
            z = self.precision.fill((values[at] - self.mean) / self.scale, holes[at])
            means = (self.mean + self.scale * z)[:, :count].clip(*self.ends)
            values[at, :count] = np.where(holes[at, :count], means, values[at, :count])
        if gaps.any():
            table = _with_columns(table, self.numeric, values[:, :count].T, self.stand_ins)
        return replace(table, holes=Holes(self.columns, gaps))

    def variances(self, table: Table, slopes: Floats) -> Floats:
        """Of each row's sum of ``slope * (true - filled)``, with `slopes` (rows, numeric).

        The holes' covariance is ``ridge * inverse(P[m, m])``, matched to the `errors` measured on
        known cells. Where those are smaller it is scaled down. Where they are larger, the excess is
        added to each cell by itself: scaling up would explode if a row lacks both of two twins.
        """
        assert table.holes is not None
        count = len(self.numeric)
        holes = np.isnan(_values(table, self.numeric, self.levels))
        holes[:, :count] = table.holes.cells[:count].T
        diagonal = self.precision.diagonal[:count]
        shared = np.minimum(
            self.errors**2, self.scale[:count] ** 2 * self.precision.ridge / diagonal
        )
        scaled = np.zeros(holes.shape)
        scaled[:, :count] = slopes * np.sqrt(shared * diagonal)
        excess = (slopes**2 * holes[:, :count]) @ (self.errors**2 - shared)
        return np.asarray((scaled * self.precision.solve(scaled, holes)).sum(axis=1) + excess)


def learn_filling(
    table: Table, numeric: list[str], factors: list[str], computed: list[str]
) -> Filling:
    """`computed` names the columns of labels or dates that terms compute with."""
    require_memory(
        6 * len(table) * len(numeric), "Filling the missing values", "Use missing='drop'."
    )
    gaps = {name: table.gaps(name) for name in [*numeric, *factors, *computed]}
    if empty := [name for name, gap in gaps.items() if gap.all()]:
        raise RidgeError(f"No row has a value of {listing(empty)} to fill from. Leave it out.")
    common = {name: _common_levels(table.labels[name]) for name in factors if numeric}
    levels = {name: own for name, own in common.items() if len(own) > 1 and name not in numeric}
    z, count = _values(table, numeric, levels), len(numeric)
    holes, ends = np.isnan(z), np.array([np.nanmin(z, axis=0), np.nanmax(z, axis=0)])
    mean = np.nanmean(z, axis=0).clip(*ends)
    z -= mean
    z[holes] = 0.0
    sd = np.sqrt(squares(z, axis=-2) / (~holes).sum(axis=0))
    scale = np.where(sd > 0, sd, 1.0)
    z /= scale
    bounds = (ends - mean) / scale
    bounds[:, count:] = [[-np.inf], [np.inf]]
    nothing = Precision(np.zeros((0, 0)), 0.0), np.zeros(0), np.zeros(0)
    precision, centre, errors = learn_precision(z, holes, bounds) if count else nothing
    return Filling(
        numeric=numeric,
        levels=levels,
        stand_ins={name: _stand_in(table.labels[name]) for name in computed},
        mean=mean + scale * centre,
        scale=scale,
        ends=_rounded_inwards(ends[:, :count]),
        precision=precision,
        errors=errors * sd[:count],
        counts={name: int(gap.sum()) for name, gap in gaps.items() if gap.any()},
        complete=len(table) - int(np.any(list(gaps.values()), axis=0).sum()),
    )


def complete_rows(filling: Filling, table: Table) -> Bools:
    """The training rows that had no hole."""
    given = table.unfilled()
    return ~np.any([given.gaps(name) for name in filling.counts], axis=0)


def _common_levels(column: Labels) -> list[Any]:
    counts = np.bincount(column.codes[column.codes >= 0])
    beaten = np.sort(counts)[-_MOST_LEVELS - 1] if len(counts) > _MOST_LEVELS else 0
    return list(column.values[np.flatnonzero((counts >= _LEAST_ROWS) & (counts > beaten))].tolist())


def _stand_in(column: Labels) -> Any:
    """The median date, or the commonest label."""
    codes, values = column.codes[column.codes >= 0], column.values.tolist()
    if column.kind == "date":
        return values[codes[np.argsort(as_days(column.values)[codes])[len(codes) // 2]]]
    counts = np.bincount(codes)
    return min((values[at] for at in np.flatnonzero(counts == counts.max())), key=str)


def _rounded_inwards(ends: Floats) -> Floats:
    low, high = ends
    step = 2 ** np.floor(np.log2(np.where(high > low, high - low, 1.0) / _STEPS))
    return np.where(high > low, [np.ceil(low / step) * step, np.floor(high / step) * step], ends)


def _all_numbers(table: Table) -> Floats:
    """(columns, rows), in the order of `where`."""
    if table.sparse is None:
        return table.numbers
    return np.vstack([table.numbers, dense(table.sparse).T])


def _values(table: Table, numeric: list[str], levels: dict[str, list[Any]]) -> Floats:
    """(rows, the rule's columns), with NaN in the holes."""
    numbers, where = _all_numbers(table), table.where
    columns = [numbers[where[n]] if n in where else table.numeric(n, _ROLE) for n in numeric]
    for name, known in levels.items():
        codes = table.labels[name].positions_in(known)
        columns += [np.where(codes < 0, np.nan, codes == at) for at in range(len(known))]
    return np.array(columns, float).reshape(len(columns), len(table)).T


def _with_columns(
    table: Table, names: list[str], values: Floats, stand_ins: dict[str, Any]
) -> Table:
    """With these numeric columns, and with the stand-ins in the holes of theirs."""
    labels = dict(table.labels)
    gaps = {name: gap for name in stand_ins if (gap := table.gaps(name)).any()}
    for name, gap in gaps.items():
        if gap.all():  # a column without values has no kind
            labels[name] = as_labels(pd.Series([stand_ins[name]] * len(table)), name)
        elif name in labels:
            labels[name] = labels[name].with_value(stand_ins[name], gap)
    replaced = {*names, *(name for name, gap in gaps.items() if gap.all())}
    others = {name: at for name, at in table.where.items() if name not in replaced}
    numbers = np.vstack([values, _all_numbers(table)[list(others.values())]])
    numbers.flags.writeable = False
    where = {name: at for at, name in enumerate([*names, *others])}
    return replace(table, numbers=numbers, where=where, labels=labels, sparse=None)
