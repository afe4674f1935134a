"""Training and test rows, and the test loss for many responses and many k."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, chunks, squares
from ridgeformula.core.decomposition import SAFE_CONDITION, decompose, root
from ridgeformula.core.search import KRange
from ridgeformula.core.spectrum import Axes, Spectrum

# A split only ranks values of k, for which eight digits are plenty.
_CONDITION = 100 * SAFE_CONDITION
_LOST = 1e-6  # a free axis of length 1 that keeps less than this in the training rows is lost


@dataclass(frozen=True)
class RotatedRows:
    """Groups of rows on the axes of the whole data: ``[free axes, U, OLS residual]``.

    Ridge does not notice the rotation. It leaves at most n columns, however many predictors
    there are, and makes them orthogonal, so that groups can be merged through cross-products.
    """

    values: Floats  # (groups, height, columns), as in `Rows`
    counts: Ints
    spectrum: Spectrum
    noise: Floats  # the rounding error of each penalised axis

    @property
    def real(self) -> bool:
        return self.values.shape[1] == 1

    @cached_property
    def _products(self) -> Floats:
        return (self.values.mT @ self.values).reshape(len(self.values), -1)

    def union(self, groups: Ints) -> Floats:
        """For each list of groups in (splits, groups), their rows: (splits, rows, columns)."""
        if self.real:
            return self.values[:, 0].take(groups, axis=0)
        member = np.zeros((len(groups), len(self.values)))
        np.put_along_axis(member, groups, 1.0, axis=1)
        width = self.values.shape[-1]
        return root((member @ self._products).reshape(-1, width, width))

    def response(self, rows: Floats, signal: Floats) -> Floats:
        """A response (..., rows, 1) that has these coordinates on the penalised axes."""
        return rows[..., self.spectrum.n_free : -1] @ signal[:, None]

    def observed(self, rows: Floats) -> Floats:
        """y, less its free part, which every split fits exactly."""
        return self.response(rows, self.spectrum.c) + rows[..., -1:]


@dataclass(frozen=True)
class Loss:
    """The squared test error of ridge fits to training responses, as a function of k."""

    d: Floats  # (splits, axes)
    test: Floats  # (splits, axes, test rows)
    c: Floats  # (splits, responses, axes): training responses on the axes
    target: Floats  # (splits, responses, test rows): test responses, less the free fit

    def inverses(self, ks: Floats) -> Floats:
        """``1 / (d^2 + k)``: (splits, responses or 1, K, axes)."""
        sums = (self.d**2 + (self.d == 0))[:, None, None, :] + ks[..., None]
        return np.reciprocal(sums, out=sums)

    def __call__(self, ks: Floats) -> Floats:
        """(splits, responses, K), for ks that broadcast to that shape."""
        return self.given(self.inverses(ks))

    def given(self, inverses: Floats) -> Floats:
        slopes = inverses * (self.c * self.d[:, None])[:, :, None, :]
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


@dataclass(frozen=True)
class Splits:
    """A stack of splits of equal size. Each is decomposed once, for all responses and all k."""

    train: Floats  # (splits, rows, columns of `RotatedRows`)
    test: Floats
    n_test: Floats  # test observations that the training rows can predict
    axes: Axes  # of the training rows
    test_free: Floats  # the test rows on the training rows' free axes
    test_penalized: Floats  # and on their penalised axes
    lost: Floats | None  # test directions of free columns that the training rows lack

    @classmethod
    def of(cls, rows: RotatedRows, train_groups: Ints, test_groups: Ints) -> Splits:
        train, test = rows.union(train_groups), rows.union(test_groups)
        m, d = rows.spectrum.n_free, rows.spectrum.d
        penalized = train[..., m:-1] * d, test[..., m:-1] * d
        return cls.with_columns(
            train, test, m, penalized, rows.noise, rows.counts[test_groups].sum(1)
        )

    @classmethod
    def with_columns(
        cls,
        train: Floats,
        test: Floats,
        m: int,
        penalized: tuple[Floats, Floats],
        penalized_noise: Floats,
        test_counts: Ints,
    ) -> Splits:
        """Splits with these penalised columns, for training and test rows, and m free ones."""
        noise = np.full(m, _LOST), penalized_noise
        axes = Axes.of(train[..., :m], penalized[0], noise, _CONDITION)
        on_free, rest = axes.locate(test[..., :m], penalized[1])
        on_penalized = (axes.penalized.v().mT @ rest.mT).mT  # laid out as `Loss` reads it
        n_test = test_counts.astype(float)
        lost = None
        if axes.free.d.shape[-1] < m or not axes.free.d.all():
            # No k predicts an unpenalised level that the training rows lack, so it is left out.
            seen = axes.free.v()
            unseen = decompose(test[..., :m] - test[..., :m] @ seen @ seen.mT, noise[0])
            lost, n_test = unseen.u(), n_test - (unseen.d > 0).sum(axis=1)
        return cls(train, test, n_test, axes, _omit(on_free, lost), _omit(on_penalized, lost), lost)

    def loss(self, train_y: Floats, test_y: Floats) -> Loss:
        """The loss for responses (splits, rows, responses)."""
        on_free, c = self.axes.coordinates(train_y)
        target = _omit(test_y, self.lost) - self.test_free @ on_free
        return Loss(self.axes.penalized.d, self.test_penalized.mT, c.mT.copy(), target.mT.copy())


def _omit(test_values: Floats, lost: Floats | None) -> Floats:
    return test_values if lost is None else test_values - lost @ (lost.mT @ test_values)


def batches(rows: RotatedRows, n_splits: int, n_responses: int) -> list[slice]:
    """Which splits to stack: all of them when they are small, one at a time when they are large."""
    width = rows.values.shape[-1]
    height = len(rows.values) if rows.real else 2 * width
    return chunks(n_splits, height * max(width, 20 * n_responses) // 2)
