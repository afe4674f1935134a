"""What a selector is given: the spectrum, and the rows in whatever form it needs them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from ridgeformula.core.arrays import EPS, Floats, Ints, exact_products, squares
from ridgeformula.core.decomposition import SAFE_CONDITION
from ridgeformula.core.rows import Batch, Rows, collect, deal_evenly, merge, reduce
from ridgeformula.core.scaling import Layout, Moments, Scaling, learn_scaling
from ridgeformula.core.spectrum import Axes, Spectrum
from ridgeformula.core.splits import RotatedRows
from ridgeformula.errors import RidgeError

T = TypeVar("T")

_SMALL = 5000  # cells, below which the SVD costs nothing and all its digits are kept
_LARGEST = 1e60


class Source(Protocol):
    """The observations, in one batch or spread over many."""

    def fold(self, function: Callable[[Batch], T], combine: Callable[[T, T], T]) -> T:
        """Apply `function` to each batch, and combine the results in order."""

    def batch(self) -> Batch:
        """All observations as one batch, or an error if they are not in this process."""

    def codes(self, labels: Any, name: str) -> Ints:
        """Codes 0, 1, ... for the user's labels: one for each observation, in one batch."""


@dataclass(frozen=True)
class _Rotation:
    """Turns weighted rows (n, [1, predictors, y]) into ``[free axes, U, OLS residual]``."""

    scaling: Scaling
    spectrum: Spectrum

    def __call__(self, rows: Floats) -> Floats:
        on_free, rest = self.spectrum.axes.locate(*self.scaling.apply(rows))
        return self.join(on_free, rest @ (self.spectrum.v / self.spectrum.d), rows)

    def join(self, on_free: Floats, u: Floats, rows: Floats) -> Floats:
        spectrum = self.spectrum
        residual = self.scaling.response(rows) - on_free @ spectrum.free_y - u @ spectrum.c
        return np.column_stack([on_free, u, residual * (spectrum.ols_rss > 0)])


@dataclass(frozen=True)
class Problem:
    """A ridge problem with k still open.

    A selector usually needs only `spectrum`, which gives `rss`, `edf` and `df_resid` for many k.
    """

    source: Source
    layout: Layout
    rows: Rows
    moments: Moments
    scaling: Scaling

    @classmethod
    def of(cls, source: Source, layout: Layout, rows: Rows | None = None) -> Problem:
        """The problem of a source, whose `rows` may have been collected already."""
        rows = source.fold(collect, merge) if rows is None else rows
        with np.errstate(over="ignore", invalid="ignore"):
            moments = Moments.of(rows)
        if not (moments.variance < _LARGEST**2).all():
            raise RidgeError(f"The data hold values beyond {_LARGEST:g}. Rescale those columns.")
        return cls(source, layout, rows, moments, learn_scaling(rows, moments, layout))

    def reweighted(self, ratios: Floats) -> Problem:
        """With each penalised column's penalty multiplied by its ratio."""
        return replace(self, scaling=self.scaling.reweighted(ratios))

    @cached_property
    def nobs(self) -> int:
        return self.rows.nobs

    @property
    def y_variance(self) -> float:
        """``sum(w (y - mean)^2) / (n - 1)``, the yardstick of a relative MSEP."""
        return float(self.moments.variance[-1]) * self.moments.weight / max(self.nobs - 1, 1)

    @cached_property
    def noise(self) -> tuple[Floats, Floats, float]:
        """The rounding error in the free columns, the penalised ones and y, once scaled."""
        moments, scaling = self.moments, self.scaling
        steps = max(100, min(self.rows.matrix.shape))
        size = scaling.spread + np.abs(moments.mean - self.rows.origin)
        noise = EPS * moments.weight**0.5 * (steps * size + np.abs(moments.mean))
        scaled = noise[:-1] / scaling.units
        penalized = scaled[scaling.penalized]
        for block in scaling.rotations:
            penalized[block.columns] = penalized[block.columns].max() * np.abs(block.matrix).max()
        return scaled[scaling.free], penalized, float(noise[-1])

    @cached_property
    def spectrum(self) -> Spectrum:
        matrix = self.rows.matrix
        free, penalized = self.scaling.apply(matrix)
        condition = SAFE_CONDITION if penalized.size > _SMALL else 100.0
        axes = Axes.of(free, penalized, self.noise[:2], condition)
        spectrum = Spectrum.of(axes, self.scaling.response(matrix), self.noise[1:], self.nobs)
        d = spectrum.d
        delicate = spectrum.ols_rss > 0 and len(d) > 1 and d[0] > 100 * d[-1]
        return self._polished(spectrum) if delicate and matrix.size <= _SMALL else spectrum

    def _polished(self, spectrum: Spectrum) -> Spectrum:
        """One more step towards OLS, on the rows as they were before scaling rounded them.

        With large residuals, rounding costs the square of the condition number.
        """
        rows = self.rows.matrix[:, :-1]
        coefficients = self.scaling.undo(*spectrum.coefficients(np.zeros(1)))[:, 0]
        residuals = self.scaling.response(self.rows.matrix) - rows @ coefficients
        on_free, rest = spectrum.axes.locate(
            *self.scaling.apply(exact_products(residuals, rows)[None])
        )
        step = rest[0] @ spectrum.v / spectrum.d
        if squares(step) > 1e-20 * spectrum.ols_rss:
            return spectrum  # more than rounding can explain: the step itself is inaccurate
        return replace(spectrum, free_y=spectrum.free_y + on_free[0], c=spectrum.c + step)

    @property
    def _rotate(self) -> _Rotation:
        return _Rotation(self.scaling, self.spectrum)

    @cached_property
    def rotated(self) -> RotatedRows:
        """The problem's own rows, ready to be split."""
        axes = self.spectrum.axes
        values = self._rotate.join(axes.free.u(), axes.penalized.u(), self.rows.matrix)
        return self._in_groups(values, self.rows)

    def _in_groups(self, values: Floats, rows: Rows) -> RotatedRows:
        noise = self.noise[1]
        # Where the worst column's error is far below every axis, it can stand for all of them.
        if noise.max(initial=0.0) > 1e-8 * self.spectrum.d.min(initial=np.inf):
            on_axes = np.sqrt(squares(self.spectrum.v * noise[:, None], axis=-2))
        else:
            on_axes = np.full(len(self.spectrum.d), noise.max(initial=0.0))
        values = np.ascontiguousarray(values).reshape(*rows.values.shape[:2], -1)
        return RotatedRows(values, rows.counts, self.spectrum, on_axes)

    def regrouped(self, n_groups: int, labels: Ints | int) -> RotatedRows:
        """Factors of other groups: those with the given labels, or random ones from a seed."""

        def factors(batch: Batch) -> Rows:
            groups = deal_evenly(batch, n_groups, labels) if isinstance(labels, int) else labels
            return reduce(batch, groups, n_groups)

        rows = self.source.fold(factors, merge).about(self.rows.origin)
        return self._in_groups(self._rotate(rows.matrix), rows)

    def real_rows(self) -> Iterator[Floats]:
        """The real rows in order, rotated, a piece at a time. They must be in this process."""
        if self.rows.real:
            return iter([self.rotated.values[:, 0]])
        return map(self._rotate, self.source.batch().pieces(self.rows.origin))

    def sum_over_rows(self, function: Callable[[Floats], Floats]) -> Floats:
        """The sum of `function` over pieces of the rotated real rows, wherever they are."""
        if self.rows.real:
            return function(self.rotated.values[:, 0])
        rotate, origin = self._rotate, self.rows.origin

        def total(batch: Batch) -> Any:
            return sum(function(rotate(piece)) for piece in batch.pieces(origin))

        return self.source.fold(total, operator.add)
