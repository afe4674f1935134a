"""The mean of the training rows' predictors, once some columns are set to given values.

A term is a product of variables. Call a variable fixed if all its columns are set, and free if not.
The fixed ones are the same in every row, so ``mean(fixed * free) = fixed * mean(free)``.

With g set in ``y ~ g * u``, the mean of g:u is g's dummies times the mean of u, which is among the
moments of the fit. So most terms need no rows at all. The rows are read once if no term tells the
mean of the free variables, and for each setting if one of them uses a set column, as ``I(u * v)``
does when u is set.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats
from ridgeformula.data.table import Table, read_table
from ridgeformula.design.assembly import assemble, read_rows
from ridgeformula.design.contrasts import Contrast, Dummies
from ridgeformula.design.spec import DesignSpec, PlainColumns, Subterm, declared_factors
from ridgeformula.design.survey import Tables
from ridgeformula.formula.expression import columns_of
from ridgeformula.formula.factors import categorical

Block = Callable[[slice], Floats]  # a term's mean columns (columns, settings), for some settings


@dataclass(frozen=True)
class Averages:
    """For each row of `settings`, the weighted mean of ``[1, predictors]`` and of the offset."""

    base: Floats  # the mean with nothing set
    blocks: list[tuple[int, Block]]  # the terms that change, each with its first column
    offsets: list[Block]

    @classmethod
    def of(
        cls,
        design: DesignSpec,
        means: Floats,
        settings: pd.DataFrame,
        tables: Callable[[str], Tables],
        varying: str | None = None,
    ) -> Averages:
        """`tables` gives the training rows to a term that needs them.

        With `varying`, the means are right only in their differences over that column.
        """
        watched = set(settings.columns) if varying is None else {varying}
        design, offsets = offsets_as_terms(design)
        block = partial(_block, design, means, settings, tables)
        blocks: list[tuple[int, Block]] = []
        for piece, _, first in design.positions:
            if isinstance(piece, PlainColumns):
                blocks += [
                    (first + piece.columns.index(name), partial(_plain, settings[name]))
                    for name in watched.intersection(piece.columns)
                ]
            elif piece.width and watched & inputs_of(design, piece.variables):
                blocks.append((first, block(piece)))
        needed = [
            p for p in offsets if varying is None or varying in inputs_of(design, p.variables)
        ]
        return cls(means, blocks, list(map(block, needed)))

    def rows(self, at: slice) -> tuple[Floats, Floats]:
        """(settings, [1, predictors]), and the offsets."""
        rows = np.tile(self.base, (at.stop - at.start, 1))
        for first, block in self.blocks:
            values = block(at)
            rows[:, first : first + len(values)] = values.T
        return rows, sum((block(at)[0] for block in self.offsets), np.zeros(len(rows)))


def offsets_as_terms(design: DesignSpec) -> tuple[DesignSpec, list[Subterm]]:
    """The design with its offsets among the variables, and a term for each."""
    terms = [
        Subterm(f"offset({offset.operand})", [at], [None], [1])
        for at, offset in enumerate(design.offsets, len(design.variables))
    ]
    return replace(design, variables=design.variables + design.offsets, offsets=[]), terms


def _plain(values: pd.Series, at: slice) -> Floats:
    return values.to_numpy(float)[None, at]


def inputs_of(design: DesignSpec, variables: Collection[int]) -> set[str]:
    return {name for at in variables for name in columns_of(design.variables[at].operand)}


def _part(design: DesignSpec, product: Subterm, places: list[int]) -> DesignSpec:
    """A design whose only term is the product of some of a term's variables."""
    variables = [product.variables[at] for at in places]
    contrasts, widths = [product.contrasts[i] for i in places], [product.widths[i] for i in places]
    piece = Subterm(product.term, list(range(len(places))), contrasts, widths)
    inputs = inputs_of(design, variables)
    return replace(
        design,
        variables=[design.variables[at] for at in variables],
        pieces=[piece],
        names=[""] * piece.width,
        anchor=None,
        kinds={name: kind for name, kind in design.kinds.items() if name in inputs},
    )


def _block(
    design: DesignSpec,
    means: Floats,
    settings: pd.DataFrame,
    tables: Callable[[str], Tables],
    product: Subterm,
) -> Block:
    """``fixed * mean(free)`` for one term."""
    inputs, given = [inputs_of(design, [at]) for at in product.variables], set(settings.columns)
    fixed = [at for at, names in enumerate(inputs) if names <= given]
    free = [at for at in range(len(inputs)) if at not in fixed]
    free_mean: Floats = np.ones((1, 1))
    if free:
        part = _part(design, product, free)
        shared = [name for name in part.columns if name in given]  # as u is in I(u * v)
        known = None if shared else _known_mean(design, means, product, free)
        free_mean = _mean(part, settings[shared], tables(product.term)) if known is None else known
    own = _part(design, product, fixed)
    batch = assemble(own, read_rows(own, settings), False) if fixed else None

    def shape(places: list[int]) -> list[int]:
        """An axis for each variable, the first fastest, and then one for the settings."""
        return [width if at in places else 1 for at, width in enumerate(product.widths)][::-1]

    def block(at: slice) -> Floats:
        count = at.stop - at.start
        values = np.ones((1, count)) if batch is None else batch.read(at)[1:]
        others = free_mean if free_mean.shape[1] == 1 else free_mean[:, at]
        both = values.reshape(*shape(fixed), count) * others.reshape(*shape(free), -1)
        both = both.reshape(-1, count)
        return both if product.skipped is None else np.delete(both, product.skipped, axis=0)

    return block


def _known_mean(
    design: DesignSpec, means: Floats, product: Subterm, free: list[int]
) -> Floats | None:
    """The mean (columns, 1) of a product of variables, if a term of the design tells it."""
    variables = [product.variables[i] for i in free]
    contrasts = [product.contrasts[i] for i in free]
    for piece, _, first in design.positions:
        if isinstance(piece, PlainColumns) or not set(variables) <= set(piece.variables):
            continue
        found = means[first : first + piece.width]
        codings = dict(zip(piece.variables, piece.contrasts, strict=True))
        alike = all(map(_alike, [codings.pop(at) for at in variables], contrasts))
        # The indicators of all a factor's levels add up to 1, so a sum over them removes it.
        in_full = all(isinstance(c, Dummies) and c.reference is None for c in codings.values())
        if piece.skipped is None and alike and in_full:
            order = [piece.variables.index(at) for at in [*variables, *codings]]
            table = found.reshape(piece.widths, order="F").transpose(order)
            return table.sum(axis=tuple(range(len(free), len(order)))).reshape(-1, 1, order="F")
        # A factor's main effect tells the shares of its levels, and so its mean in any coding.
        coded, wanted = piece.contrasts[0], contrasts[0]
        if len(piece.variables) == 1 and coded is not None and wanted is not None:
            shares = _shares(coded, piece.skipped, found)
            if shares is not None:
                mean = shares[wanted.levels] if isinstance(wanted, Dummies) else shares @ wanted
                return mean[:, None]
    return None


def _alike(first: Contrast | None, second: Contrast | None) -> bool:
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return type(first) is type(second) and first == second


def _shares(contrast: Contrast, skipped: int | None, means: Floats) -> Floats | None:
    """Each level's share of the weight, from the means of a factor's columns."""
    count = contrast.shape[0]
    kept = np.delete(np.arange(contrast.shape[1]), [] if skipped is None else skipped)
    if isinstance(contrast, Dummies):
        shares = np.full(count, 1 - means.sum())
        shares[contrast.levels[kept]] = means
        return shares
    columns = np.column_stack([np.ones(count), contrast[:, kept]])
    shares, _, rank, _ = np.linalg.lstsq(columns.T, np.append(1.0, means))
    return shares if rank == count else None


def _mean(design: DesignSpec, settings: pd.DataFrame, tables: Tables) -> Floats:
    """The mean (columns, settings) of a design's columns over the rows; one if nothing is set."""
    if settings.shape[1]:
        sums = tables.fold(partial(_sums_when_set, design, settings), operator.add)
    else:
        sums = tables.fold(partial(_sums, design), operator.add)[:, None]
    return sums[1:] / sums[0]  # the sum of the column of ones is the total weight


def _sums(design: DesignSpec, table: Table) -> Floats:
    """The weighted sums of ``[1, predictors]``."""
    batch, sums = assemble(design, table, False).unweighted(), np.zeros(design.width)
    weights = np.ones(len(table)) if table.weights is None else table.weights
    for piece in batch.pieces(np.zeros(design.width)):
        sums += weights[piece.rows] @ piece.values
    return sums


def _sums_when_set(design: DesignSpec, settings: pd.DataFrame, table: Table) -> Floats:
    """`_sums` (columns, settings), at each setting."""
    if not len(table):
        return np.zeros((design.width, len(settings)))
    return np.column_stack([_sums(design, each) for each in when_set(design, settings, table)])


def when_set(design: DesignSpec, settings: pd.DataFrame, table: Table) -> Iterator[Table]:
    """The design's columns with each setting in turn in every row. Each overwrites the last."""
    names = [name for name in design.columns if name not in settings]
    declared = declared_factors([variable.operand for variable in design.variables])
    given = read_table([(settings, list(settings.columns))], declared)
    for name in design.orders.keys() & given.labels.keys():
        ordered = categorical(given.labels[name], levels=design.orders[name])
        given.labels[name] = replace(ordered, kind="ordered")
    origins = {name: given if name in settings else table for name in design.columns}
    numeric = [name for name, origin in origins.items() if name in origin.where]
    numbers = np.empty((len(numeric), len(table)))
    where = {name: at for at, name in enumerate(numeric)}
    for name in where.keys() & names:
        numbers[where[name]] = table.numeric(name, "")
    holes = table.holes and table.holes.only(names)
    for at in range(len(settings)):
        labels = {name: table.labels[name] for name in table.labels.keys() & names}
        for name in settings:
            if name in where:
                numbers[where[name]] = given.numeric(name, "")[at]
            if name in given.labels:
                labels[name] = given.labels[name].take(np.full(len(table), at))
        yield replace(table, numbers=numbers, where=where, labels=labels, sparse=None, holes=holes)
