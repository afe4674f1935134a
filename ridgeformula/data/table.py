"""A private copy of the columns that a model uses, cut to the rows that it can use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Bools, Floats, Sparse, chunks
from ridgeformula.data.columns import Labels, as_labels, as_numbers, convert, is_plain
from ridgeformula.data.frames import column_names, positions
from ridgeformula.data.guesses import not_numbers
from ridgeformula.data.sparse import has_nan_fill, is_sparse, refuse_nan_fill, sparse_matrix
from ridgeformula.data.totals import ColumnTotals
from ridgeformula.errors import (
    DroppedRowsWarning,
    RidgeError,
    UndefinedRowsWarning,
    brief,
    listing,
    warn,
)


@dataclass(frozen=True)
class Tally:
    """What became of the rows of the user's table."""

    given: int = 0
    incomplete: int = 0
    weightless: int = 0
    missing: Counter[str] = field(default_factory=Counter)  # by column or term
    ending: ColumnTotals | None = None  # what it takes to see whether the last row holds totals

    def __add__(self, other: Tally) -> Tally:
        both = self.ending and other.ending and self.ending + other.ending
        return Tally(
            self.given + other.given,
            self.incomplete + other.incomplete,
            self.weightless + other.weightless,
            self.missing + other.missing,
            both or self.ending or other.ending,
        )

    def check(self) -> None:
        """Refuse to go on with no rows or with a row of totals, and warn if a fifth are gone."""
        if self.ending:
            self.ending.check()
        if self.given == self.incomplete + self.weightless:
            if self.weightless:
                raise RidgeError(
                    "No rows are left: every weight is zero, or no row has trials. Give positive "
                    "weights."
                )
            if not self.given:
                raise RidgeError("The table has no rows. Check how it was read or subset.")
            raise RidgeError(
                f"No rows are left: {self._lost} Leave those columns out, or fill them."
            )
        if 5 * self.incomplete >= self.given:
            remedy = 'To keep the rows that lack only predictors, use missing="impute".'
            warn(f"{self._lost} They were dropped. {remedy}", DroppedRowsWarning)

    @property
    def _lost(self) -> str:
        worst = ", ".join(f"{name!r} ({count:,})" for name, count in self.missing.most_common(5))
        return f"{self.incomplete:,} of the {self.given:,} rows have missing values, in {worst}."


class Holes(NamedTuple):
    """Where a table's values were filled."""

    names: list[str]
    cells: Bools  # (names, rows)

    def only(self, names: Collection[str]) -> Holes:
        found = np.flatnonzero(pd.Index(self.names, dtype=object).isin(names))
        return Holes([self.names[at] for at in found], self.cells[found])


@dataclass(frozen=True)
class Table:
    """Checked columns. A numeric column that a formula uses as a factor is in both forms."""

    numbers: Floats  # (columns, rows)
    where: dict[str, int]  # in order, each column's position in `numbers`, and then in `sparse`
    labels: dict[str, Labels]
    integers: frozenset[str]
    index: pd.Index
    weights: Floats | None = None
    kept: Bools | None = None  # which of the user's rows these are; None for all
    given_index: pd.Index | None = None  # of all the user's rows
    tally: Tally = field(default_factory=Tally)
    number: int = 0  # of the partition
    sparse: Sparse | None = None  # (rows, columns)
    keys: dict[str, pd.Series] = field(default_factory=dict)  # each row's "groups" and "time"
    check_data: bool = False  # whether to guess that the table was misread
    precision: dict[str, float] = field(default_factory=dict)  # of columns with few digits
    trials: Floats | None = None  # of successes and failures; the weights include them
    holes: Holes | None = None  # under missing="impute", where a factor may keep its gaps too

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: Any) -> Table:
        """Some rows, by slice or positions, for evaluating terms."""
        labels = {name: column.take(rows) for name, column in self.labels.items()}
        numbers, sparse = self.numbers[:, rows], None if self.sparse is None else self.sparse[rows]
        holes = self.holes and Holes(self.holes.names, self.holes.cells[:, rows])
        index = self.index[rows]
        return Table(numbers, self.where, labels, self.integers, index, sparse=sparse, holes=holes)

    def unfilled(self) -> Table:
        """With its holes open again."""
        if self.holes is None or not self.holes.cells.any():
            return self
        numbers, labels = self.numbers.copy(), dict(self.labels)
        for name, gap in zip(*self.holes, strict=True):
            if name in self.where:
                numbers[self.where[name], gap] = np.nan
            else:
                labels[name] = replace(labels[name], codes=np.where(gap, -1, labels[name].codes))
        return replace(self, numbers=numbers, labels=labels, holes=self.holes.only([]))

    def keeping(self, rows: Bools) -> Table:
        """Some rows with all that is known of them, as if the others had been left out at once."""
        kept = np.ones(len(self), bool) if self.kept is None else self.kept.copy()
        kept[np.flatnonzero(kept)[~rows]] = False
        part = self.take(rows)
        return replace(
            self,
            numbers=part.numbers,
            labels=part.labels,
            index=part.index,
            sparse=part.sparse,
            holes=part.holes,
            kept=kept,
            weights=None if self.weights is None else self.weights[rows],
            trials=None if self.trials is None else self.trials[rows],
            keys={role: labels[rows] for role, labels in self.keys.items()},
        )

    def gaps(self, name: str) -> Bools:
        """The rows in which a column is missing. Only an expression that fills them keeps any."""
        if name in self.where:
            return np.isnan(self.numeric(name, ""))
        return self.labels[name].codes < 0

    def kind(self, name: str) -> str:
        """The kind of a column's values, whether or not they are declared as categories."""
        return "number" if name in self.where else self.labels[name].value_kind

    def series(self, function: Callable[[Table], Floats]) -> pd.Series:
        return pd.Series(function(self), self.index, copy=False)

    def numeric(self, name: str, role: str) -> Floats:
        """A column that has to be numbers."""
        if name not in self.where:
            return require_numbers(self.labels[name], name, self.index, role)
        at = self.where[name]
        if self.sparse is None or at < len(self.numbers):
            return self.numbers[at]
        return self.sparse[:, [at - len(self.numbers)]].toarray()[:, 0]


class TermGaps(NamedTuple):
    """The terms that decide for themselves where they are missing, such as ``u.fillna(0)``."""

    optional: set[str]  # the columns that only they use
    terms: dict[str, Callable[[Table], Bools]]
    fillable: Collection[str] = ()  # the columns whose holes will be filled


def require_numbers(column: Floats | Labels, name: str, index: pd.Index, role: str) -> Floats:
    if not isinstance(column, Labels):
        return column
    if (numbers := as_numbers(column)) is None:
        raise not_numbers(name, column, index, role)
    return numbers


class Part(NamedTuple):
    """Some columns of a frame."""

    frame: pd.DataFrame
    wanted: Collection[str]
    names: list[str] | None = None  # its `column_names`, if the caller has listed them already


def read_table(
    parts: Sequence[Part | tuple[pd.DataFrame, Collection[str]]],
    factors: Collection[str] = (),
    roles: Mapping[str, pd.Series] | None = None,
    subset: Bools | None = None,
    missing: str | None = None,
    *,
    computed: TermGaps | None = None,
    check_data: bool = False,
    whole: bool = True,
) -> Table:
    """Copy the named columns of each frame. The frames, `roles` and `subset` share their rows.

    `roles` holds the "weights", "groups" and "time" that the model has.
    `missing` is the option of a model, or None for rows that are only predicted.
    `whole` is False for a partition.
    """
    index = parts[0][0].index
    # First find the columns, so that one array can be set aside for all the dense numbers.
    located: list[tuple[Any, ...]] = []
    sparse: dict[str, Any] = {}
    for frame, wanted, listed in starmap(Part, parts):
        names = listed or column_names(frame)
        dtypes = frame.dtypes.to_numpy().tolist()
        found = positions(names, wanted, frame)
        # Hashing a dtype is slow, and most wide tables have only one.
        kinds = set(dtypes[:1] if dtypes == dtypes[:1] * len(dtypes) else dtypes)
        if any(map(has_nan_fill, kinds)):
            refuse_nan_fill(frame, found)
        if thin := set(filter(is_sparse, kinds)):
            apart = {at for at in found if dtypes[at] in thin and names[at] not in factors}
            sparse |= {names[at]: frame.iloc[:, at].array for at in sorted(apart)}
            found = [at for at in found if at not in apart]
        located.append((frame, names, dtypes, kinds, found))
    numbers = np.empty((sum(len(found) for *_, found in located), len(index)))
    where: dict[str, int] = {}
    labels: dict[str, Labels] = {}
    integers: set[str] = set()
    precision: dict[str, float] = {}
    # Then copy: plain numbers as a block, and columns of any other dtype one by one.
    for frame, names, dtypes, kinds, found in located:
        odd = {dtype for dtype in kinds if not is_plain(dtype)}
        plain = [at for at in found if dtypes[at] not in odd] if odd else found
        everything = len(plain) == len(names) == len(numbers) > len(index)
        if everything and all(isinstance(dtype, np.dtype) for dtype in kinds):
            numbers = frame.to_numpy(float, copy=True).T  # one copy, where blocks would take two
        else:
            _copy_block(frame, plain, numbers[len(where) : len(where) + len(plain)])
        copied = names if len(plain) == len(names) else [names[at] for at in plain]
        where.update(zip(copied, range(len(where), len(numbers)), strict=False))
        for dtype in kinds:
            if dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8:
                eps = float(np.finfo(f"f{dtype.itemsize}").eps)
                precision |= {names[at]: eps for at in plain if dtypes[at] == dtype}
        if not (odd or factors):
            continue
        for at in found:
            name = names[at]
            if dtypes[at] in odd:
                column = convert(frame.iloc[:, at], name)
                if isinstance(column, Labels):
                    labels[name] = column
                    continue
                where[name] = len(where)
                numbers[where[name]] = column
            if name in factors:
                labels[name] = as_labels(frame.iloc[:, at], name)
            if dtypes[at].kind in "iu":
                integers.add(name)
    for role, column in (roles or {}).items():
        if has_nan_fill(column.dtype):
            refuse_nan_fill(column.to_frame(role), [0])
    keys = {role: column.copy() for role, column in (roles or {}).items()}
    w = None
    if (weights := keys.pop("weights", None)) is not None:
        name = weights.name if isinstance(weights.name, str) else "weights"
        w = require_numbers(convert(weights, name), name, index, "The weights").copy()
    numbers = numbers[: len(where)]
    where.update((name, at) for at, name in enumerate(sparse, len(numbers)))
    matrix = sparse_matrix(list(sparse.values())) if sparse else None
    table = Table(
        numbers,
        where,
        labels,
        frozenset(integers),
        index,
        w,
        sparse=matrix,
        keys=keys,
        check_data=check_data,
        precision=precision,
    )
    return _usable_rows(table, subset, missing, computed, whole)


def _copy_block(frame: pd.DataFrame, columns: list[int], out: Floats) -> None:
    """Move numeric columns together, a few rows at a time, so that nothing large is held twice."""
    if not columns:
        return
    if len(frame) > 20_000 and frame.iloc[:, columns[0]].to_numpy().flags.c_contiguous:
        for row, at in zip(out, columns, strict=True):  # long columns need no help from pandas
            row[:] = frame.iloc[:, at].to_numpy(float, na_value=np.nan)
        return
    whole = len(columns) == frame.shape[1]
    for rows in chunks(len(frame), len(columns) // 8, least=1024):
        part = frame if rows.stop - rows.start == len(frame) else frame.iloc[rows]
        part = part if whole else part.take(columns, axis=1)
        values = part.to_numpy()
        if values.dtype == object:  # nullable columns, with pd.NA
            values = part.to_numpy(float, na_value=np.nan)
        out[:, rows] = values.T


def _usable_rows(
    table: Table, subset: Bools | None, missing: str | None, computed: TermGaps | None, whole: bool
) -> Table:
    """Drop rows that are outside the subset, incomplete or weightless.

    An infinite value is refused in a fit. Among new rows it costs only its own row.
    """
    numbers, index = table.numbers, table.index
    # A column with a finite sum has no NaN and no inf. Only the others need a look at each row.
    with np.errstate(invalid="ignore", over="ignore"):
        unsure = np.flatnonzero(~np.isfinite(numbers @ np.ones(len(table))))
    if table.sparse is not None:
        suspects = table.sparse.indices[~np.isfinite(table.sparse.data)]
        unsure = np.append(unsure, len(numbers) + np.unique(suspects))
    names = list(table.where) if len(unsure) else []
    gaps = [(names[at], np.isnan(table.numeric(names[at], ""))) for at in unsure]
    gaps += [(name, c.codes < 0) for name, c in table.labels.items() if name not in table.where]
    keep = np.ones(len(table), bool) if subset is None else subset.copy()
    given = int(keep.sum())
    if computed:
        unsure = unsure[[names[at] not in computed.optional for at in unsure]]
        spared = computed.optional.union(computed.fillable)
        gaps = [(name, gap) for name, gap in gaps if name not in spared]
        gaps += _term_gaps(table, computed, keep, gaps)
    counts = Counter({name: int((gap & keep).sum()) for name, gap in gaps})
    for name, gap in gaps:
        if missing == "raise" and counts[name]:
            raise RidgeError(
                f"{name!r} has {counts[name]:,} missing values, the first in row "
                f"{brief(index[(gap & keep).argmax()])}. Fill them, or use missing='drop'."
            )
        keep &= ~gap
    if missing is None:
        infinite = {names[at]: keep & np.isinf(table.numeric(names[at], "")) for at in unsure}
        keep &= ~undefined_rows(infinite, index)
    complete = int(keep.sum())
    if table.weights is not None:
        bad = keep & ~((table.weights >= 0) & (table.weights < np.inf))
        if bad.any():
            raise RidgeError(
                f"weights must be finite and not negative or missing; row "
                f"{brief(index[bad.argmax()])} has {table.weights[bad.argmax()]}. "
                "Give a row the weight 0 to leave it out."
            )
        keep &= table.weights != 0
    count, ending = int(keep.sum()), None
    if table.check_data and count:
        end = len(keep) - int(keep[::-1].argmax())
        ending = ColumnTotals.of(numbers[:, :end], table.where, index[end - 1], whole)
    tally = Tally(given, given - complete, complete - count, +counts, ending)
    if count < len(table):
        for column in numbers:  # in place, so that the table is never held twice
            column[:count] = column[keep]
        table = replace(
            table,
            numbers=numbers[:, :count],
            labels={name: column.take(keep) for name, column in table.labels.items()},
            index=index[keep],
            weights=None if table.weights is None else table.weights[keep],
            kept=keep,
            sparse=None if table.sparse is None else table.sparse[keep],
            keys={role: labels[keep] for role, labels in table.keys.items()},
        )
    for at in unsure:
        column = table.numeric(names[at], "")  # any NaN that is left will be filled
        require_finite(np.where(np.isnan(column), 0, column), f"Column {names[at]!r}", table.index)
    table.numbers.flags.writeable = False
    return replace(table, given_index=index, tally=tally)


def _term_gaps(
    table: Table, computed: TermGaps, wanted: Bools, gaps: list[tuple[str, Bools]]
) -> list[tuple[str, Bools]]:
    """Where each term is missing, among the rows that nothing else rules out."""
    left = wanted & ~np.any([np.zeros(len(table), bool), *(gap for _, gap in gaps)], axis=0)
    part = table if left.all() else table.take(left)
    found = []
    for name, find in computed.terms.items():
        gap = np.zeros(len(table), bool)
        gap[left] = find(part)
        found.append((name, gap))
    return found


class NoValue(RidgeError):
    """A column or a term has no finite value in some rows. The message names it."""

    rows: Bools

    def among(self, rows: Bools) -> NoValue:
        self.rows = rows
        return self


def require_finite(values: Floats, what: str, index: pd.Index) -> None:
    """Refuse inf and NaN in values whose last axis runs over the rows."""
    if not np.isfinite(values).all():
        bad = ~np.isfinite(values.T)
        at = np.argwhere(bad)[0]
        raise NoValue(
            f"{what} is {values.T[tuple(at)]} in row {brief(index[at[0]])}. Correct that row, "
            "use a transform that is defined there, such as log1p for zeros, or leave it out."
        ).among(np.asarray(bad.reshape(len(bad), -1).any(axis=1)))


def undefined_rows(found: Mapping[str, Bools], index: pd.Index) -> Bools:
    """The new rows in which any of these columns or terms has no finite value, with a warning."""
    rows: Bools = np.any([np.zeros(len(index), bool), *found.values()], axis=0)
    if rows.any():
        names = [name for name, own in found.items() if own.any()]
        warn(
            f"The prediction is NaN for row{'s' * bool(rows.sum() > 1)} {listing(index[rows])}, "
            f"which {'have' if rows.sum() > 1 else 'has'} no finite value of {listing(names)}.",
            UndefinedRowsWarning,
        )
    return rows
