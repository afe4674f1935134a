"""Each training row's error when it is left out of the fit, with its group or its block of time.

With s the shrinkage, u a row on the axes, and `prior` as in `core/factor.py`, an independent row's
left-out error has the variance ``error variance * ratio``, where

    ratio = (1 - OLS's leverage + sum(u^2 s^2 (1 + prior d^2))) / (1 - leverage)^2.

That is 1 plus the variance of the row's mean, were it a new row. For OLS it is 1 / (1 - leverage).
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.batch import Batch
from ridgeformula.core.factor import CovarianceFactor
from ridgeformula.core.leverage import Leverage, group_shifts
from ridgeformula.core.problem import Problem
from ridgeformula.core.rotation import Labelling, fixed_labels
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.core.subset import Subset
from ridgeformula.inference.jackknife import Units

T = TypeVar("T")
Join = Callable[[Floats, Floats], Floats]


class Errors(NamedTuple):
    """Of some rows. One that alone makes up an unpenalised level is not among them."""

    prediction: Floats  # less the fit's baseline and any offset
    error: Floats  # times the square root of the row's weight
    ratio: Floats

    @property
    def standardized(self) -> Floats:
        return self.error / np.sqrt(self.ratio)


@dataclass(frozen=True)
class LeftOut:
    problem: Problem  # with copies merged
    factor: CovarianceFactor

    @cached_property
    def units(self) -> Units | None:
        return Units.of(self.problem.source)

    def fold(self, function: Callable[[Errors], Floats], join: Join = operator.add) -> Floats:
        """`function` of the errors of some rows at a time, joined."""
        if self.problem.source.in_memory:
            return function(self._all)
        return self._read(partial(_call, function), join)

    @cached_property
    def _all(self) -> Errors:
        return Errors(*np.hstack(self._read(_listed, operator.add)))

    def _read(self, function: Callable[[Floats], T], join: Callable[[T, T], T]) -> T:
        source, units = self.problem.source, self.units
        copies: Labelling = _ones
        if isinstance(source, Subset) and source.stands_for is not None:
            copies = partial(fixed_labels, np.bincount(source.stands_for)[source.rows])
        k, prior = self.factor.k, self.factor.prior
        if prior is None:
            prior = 1 / k if k else 0.0
        each = _OfRows(self.problem.spectrum, k, prior, self.factor.inflation, self._moves)
        beside = [Batch.row_weights, copies, units.labelling if units else _ones]
        return self.problem.rotated.fold_beside(beside, partial(_chained, function, each), join)

    @cached_property
    def _moves(self) -> Floats | None:
        """(units, axes): what leaving out each unit takes off the fit, on the axes."""
        if self.units is None:
            return None
        problem, k, (_, labelling, count) = self.problem, self.factor.k, self.units
        spectrum, shifts, sizes = problem.spectrum, [], []
        for rows, size in problem.rotated.groups(labelling, count):
            shifts.append(group_shifts(rows, spectrum, k)[0])
            sizes.append(size)
        # Among units of one size, `groups` keeps the order of the labels.
        by_label = problem.source.fold(partial(_sizes, labelling, count), operator.add)
        moves = np.empty((count, spectrum.rank))
        by_size = np.concatenate(sizes).argsort(stable=True)
        moves[by_label.argsort(stable=True)] = np.vstack(shifts)[by_size]
        moves[:, spectrum.n_unpenalized :] *= 1 - spectrum.shrinkage(k)
        return moves


class _OfRows(NamedTuple):
    """From rotated rows to the fields of their `Errors`: (3, rows)."""

    spectrum: Spectrum
    k: float
    prior: float
    inflation: float
    moves: Floats | None

    def __call__(self, rows: Floats, weights: Floats, copies: Ints, units: Ints) -> Floats:
        spectrum = self.spectrum
        leverage, shrinkage = Leverage.of(rows, spectrum), spectrum.least_shrinkage(np.r_[self.k])
        kept = leverage.predictable
        if self.moves is None:
            errors = leverage.left_out(shrinkage, spectrum.c)[0]
        else:
            moved = np.vecdot(rows[:, :-1], self.moves[units])
            errors = (rows @ spectrum.residual(self.k) + moved)[kept]
        y = rows @ np.concatenate([spectrum.base_y, spectrum.c, [1.0]])
        predictions = (y[kept] - errors) / np.sqrt(weights[kept])
        of_residual = leverage.complement(shrinkage**2 * (1 + self.prior * spectrum.d**2))[0]
        of_mean = (of_residual / leverage.complement(shrinkage)[0] ** 2 - 1).clip(0)
        # A merged row has the weight of all its copies, but the error of one.
        copies = copies[kept]
        ratios = 1 + of_mean * self.inflation / copies
        return np.array([predictions, errors / np.sqrt(copies), ratios])


def _ones(batch: Batch) -> Ints:
    return np.ones(batch.length, int)


def _sizes(labelling: Labelling, count: int, batch: Batch) -> Ints:
    return np.bincount(labelling(batch), minlength=count)


def _listed(fields: Floats) -> list[Floats]:
    return [fields]


def _call(function: Callable[[Errors], Floats], fields: Floats) -> Floats:
    return function(Errors(*fields))


def _chained(function: Callable[[Floats], T], each: _OfRows, *columns: Any) -> T:
    return function(each(*columns))
