"""The training and test rows of a splitter, and their squared error for many responses and k.

The rows are rotated ones (`core/rotation.py`). Each split decomposes its training rows once. With
their singular values d, a response with the coordinates c on their axes has the test errors
``T (c d / (d^2 + k)) - t``: T is the test rows on those axes, and t is the test responses less the
unpenalised fit. Splits of equal size are worked on together, along a first axis.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, chunks, squares
from ridgeformula.core.decomposition import SAFE_CONDITION, decompose
from ridgeformula.core.memory import has_memory
from ridgeformula.core.problem import Problem
from ridgeformula.core.roots import responses_on, roots_of
from ridgeformula.core.rotation import RotatedRows
from ridgeformula.core.search import KRange
from ridgeformula.core.spectrum import PrincipalAxes
from ridgeformula.progress import track
from ridgeformula.resampling.splitters import Splitter

T = TypeVar("T")

# A split only ranks values of k, for which eight digits are plenty.
_CONDITION = 100 * SAFE_CONDITION
_LOST = 1e-6  # an unpenalised axis of length 1 that keeps less in the training rows is lost
_ROWS_PER_COLUMN = 1.5  # from here on, a root is enough smaller than the rows to pay
_FEW_PARTS = 100  # whose cross-products cost little to add up for each split
_FAR_BELOW = 1e-8  # rounding this far below the least singular value cannot decide a rank
_GRID = 20  # about how many ks a search tries at once
_MOST_KEPT = 2**27  # numbers; beyond this, splits are worked out again each time they are needed


@dataclass(frozen=True)
class SquaredError:
    """The squared test error of ridge fits to training responses, as a function of k."""

    d: Floats  # (splits, axes)
    test: Floats  # (splits, axes, test rows)
    c: Floats  # (splits, responses, axes): training responses on the axes
    target: Floats  # (splits, responses, test rows): test responses, less the unpenalised fit

    def gains(self, ks: Floats) -> Floats:
        """``d / (d^2 + k)``: (splits, responses or 1, K, axes)."""
        sums = (self.d**2 + (self.d == 0))[:, None, None, :] + ks[..., None]
        return np.divide(self.d[:, None, None, :], sums, out=sums)

    def __call__(self, ks: Floats) -> Floats:
        """(splits, responses, K), for ks that broadcast to that shape."""
        slopes = self.gains(ks) * self.c[:, :, None, :]
        splits, responses, count, axes = slopes.shape
        errors = slopes.reshape(splits, responses * count, axes) @ self.test
        errors = errors.reshape(splits, responses, count, -1)
        errors -= self.target[:, :, None, :]
        return squares(errors)

    def k_range(self, upper: float) -> KRange:
        """A range for each split."""
        large = self.d.max(axis=1, initial=0.0)
        large[large == 0] = 1.0
        small = np.where(self.d > 0, self.d, large[:, None]).min(axis=1, initial=large.max())
        return KRange(small[:, None, None] ** 2 / 2, 2 * large[:, None, None] ** 2, 0.0, upper)


class Side(NamedTuple):
    """The training rows, or the test rows, of some splits."""

    rows: Floats  # (splits, rows, rotated columns): the rows themselves, or a root of them
    counts: Ints  # of observations
    at: Any  # the rows' positions (splits, rows); for roots, which parts each has (splits, parts)
    orders: Any = None  # in which the roots are triangular


@dataclass(frozen=True)
class SplitFits:
    """Splits of equal size. Each is decomposed once, for all responses and all k."""

    train: Side
    test: Side
    axes: PrincipalAxes  # of the training rows
    n_test: Floats  # test observations that the training rows can predict
    test_base: Floats  # the test rows on the training rows' unpenalised axes
    test_penalized: Floats  # and on their penalised axes
    lost: Floats | None  # test directions of unpenalised columns that the training rows lack

    @classmethod
    def of(cls, sides: Sequence[Side], m: int, penalized: list[Floats], noise: Floats) -> SplitFits:
        """With these penalised columns on each side, and the first m columns unpenalised."""
        (train, test), tolerances = sides, (np.full(m, _LOST), noise)
        axes = PrincipalAxes.of(train.rows[..., :m], penalized[0], tolerances, _CONDITION)
        base = test.rows[..., :m]
        on_base, rest = axes.locate(base, penalized[1])
        on_penalized = (axes.v.mT @ rest.mT).mT  # laid out as `SquaredError` reads it
        n_test: Floats = test.counts.astype(float)
        lost: Floats | None = None
        if axes.unpenalized.d.shape[-1] < m or not axes.unpenalized.d.all():
            # No k predicts an unpenalised level that the training rows lack, so it is left out.
            seen = axes.unpenalized.v()
            unseen = decompose(base - base @ seen @ seen.mT, tolerances[0])
            lost, n_test = unseen.u(), n_test - (unseen.d > 0).sum(axis=1)
        return cls(train, test, axes, n_test, _omit(on_base, lost), _omit(on_penalized, lost), lost)

    def responses(self, combination: Floats) -> tuple[Floats, Floats]:
        """A combination of the rotated columns, on each side: (splits, rows, 1)."""
        return self.train.rows @ combination[:, None], self.test.rows @ combination[:, None]

    def squared_error(self, train_y: Floats, test_y: Floats) -> SquaredError:
        """For responses (splits, rows, responses)."""
        on_base, c = self.axes.coordinates(train_y)
        target = _omit(test_y, self.lost) - self.test_base @ on_base
        return SquaredError(
            self.axes.penalized.d, self.test_penalized.mT, c.mT.copy(), target.mT.copy()
        )


def _omit(test_values: Floats, lost: Floats | None) -> Floats:
    return test_values if lost is None else test_values - lost @ (lost.mT @ test_values)


@dataclass(frozen=True)
class Splits:
    """A splitter's splits of a problem, as many at a time as fit the cache."""

    problem: Problem
    splitter: Splitter
    n_responses: int = 1  # that each split will be given at a time

    @property
    def rotated(self) -> RotatedRows:
        return self.problem.rotated

    @cached_property
    def _rows(self) -> Floats:
        return self.rotated.values()

    @cached_property
    def by_roots(self) -> bool:
        """Whether each side is a root, from the parts' cross-products. That needs more rows than
        columns to pay."""
        splitter, nobs, width = self.splitter, self.problem.nobs, self.rotated.n_columns
        if splitter.unit is None or (self.rotated.at_hand and nobs <= _ROWS_PER_COLUMN * width):
            return False
        return splitter.pairs is None or splitter.n_parts <= max(_FEW_PARTS, nobs / width)

    @property
    def _height(self) -> int:
        return 2 * self.rotated.n_columns if self.by_roots else self.problem.nobs

    def keep(self, make: Callable[[], Iterator[T]]) -> list[T] | None:
        """What is made of the splits, unless that would take too much memory."""
        cells = 3 * self.splitter.n_splits * self._height * self.rotated.n_columns
        return list(make()) if cells < _MOST_KEPT and has_memory(2 * cells) else None

    def __iter__(self) -> Iterator[SplitFits]:
        return iter(self._kept or self._decomposed())

    @cached_property
    def _kept(self) -> list[SplitFits] | None:
        return self.keep(self._decomposed)

    def _decomposed(self) -> Iterator[SplitFits]:
        spectrum, noise = self.problem.spectrum, self.problem.noise[1]
        m, d = spectrum.n_unpenalized, spectrum.d
        # Where the worst column's error is far below every axis, it can stand for all of them.
        if noise.max(initial=0.0) > _FAR_BELOW * d.min(initial=np.inf):
            noise = np.sqrt(squares(spectrum.axes.v * noise[:, None], axis=-2))
        else:
            noise = np.full(len(d), noise.max(initial=0.0))
        for sides in self.sides():
            yield SplitFits.of(sides, m, [side.rows[..., m:-1] * d for side in sides], noise)

    def sides(self) -> Iterator[tuple[Side, Side]]:
        """The training and test rows, for some splits at a time."""
        cells = self._height * max(self.rotated.n_columns, _GRID * self.n_responses) // 2
        for part in track(chunks(self.splitter.n_splits, cells), "Splits"):
            pairs = list(map(self.splitter.pair, range(part.start, part.stop)))
            if self.by_roots:
                yield self._roots(pairs)
                continue
            rows = [(self._rows_of(train), self._rows_of(test)) for train, test in pairs]
            for sizes, alike in groupby(rows, key=lambda pair: (len(pair[0]), len(pair[1]))):
                if all(sizes):
                    train, test = map(np.array, zip(*alike, strict=True))
                    yield self._real(train), self._real(test)

    def _real(self, at: Ints) -> Side:
        return Side(self._rows.take(at, axis=0), np.full(len(at), at.shape[1]), at)

    def _rows_of(self, parts: Ints) -> Ints:
        if self.splitter.unit is None:
            return parts
        return np.flatnonzero(np.isin(self._parts, parts))

    @cached_property
    def _parts(self) -> Ints:
        return self.rotated.labels(self.splitter.parts)

    @cached_property
    def _products(self) -> tuple[Floats, Ints, Floats]:
        products, counts = self.rotated.products(self.splitter.parts, self.splitter.n_parts)
        return products, counts, products.sum(axis=0)

    def _roots(self, pairs: list[tuple[Ints, Ints]]) -> tuple[Side, Side]:
        products, counts, total = self._products
        has = np.zeros((2, len(pairs), len(counts)), bool)
        for at, (train, test) in enumerate(pairs):
            has[0, at, train], has[1, at, test] = True, True
        if self.splitter.pairs is None:
            held = products[[test[0] for _, test in pairs]]
            sums: Iterable[Floats] = total - held, held
        else:
            sums = np.tensordot(has, products, 1)
        roots = (roots_of(side, np.sqrt(total.diagonal())) for side in sums)
        trained, tested = (
            Side(rows, mask @ counts, mask, orders)
            for (rows, orders), mask in zip(roots, has, strict=True)
        )
        return trained, tested

    def unit_errors(self, residual: Floats) -> Callable[[Side], Floats]:
        """Each unit's residuals as a response of its own, on a side: (splits, rows, units)."""
        unit, part = self.splitter.unit, self.splitter.part
        assert unit is not None
        if self.by_roots:
            scores = self.rotated.scores(unit, len(part), residual).T
            return lambda side: responses_on(
                side.rows, side.orders, scores * side.at[:, None, part]
            )
        errors = np.zeros((self.problem.nobs, len(part)))
        errors[np.arange(len(errors)), self.rotated.labels(unit)] = self._rows @ residual
        return lambda side: errors[side.at]
