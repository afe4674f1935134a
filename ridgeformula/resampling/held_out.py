"""The bootstrap on splits that hold out many rows at once, each of which is decomposed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ridgeformula.core.arrays import Floats, chunks, squares
from ridgeformula.core.search import minimize_over_k
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.bootstrap import MSEP, Bootstrap
from ridgeformula.resampling.curves import Curve
from ridgeformula.resampling.pilot import Pilot, cautious_pilot, validated_pilot
from ridgeformula.resampling.splits import Loss, Splits, Stack
from ridgeformula.resampling.validation import CrossValidation

_WORK = 10**5  # test rows times axes over which k_i are searched; beyond it, splits are sampled


@dataclass(frozen=True)
class ExpectedLoss:
    """Each split's squared test error over var(y), averaged over all errors, at any k.

    With g the gains of a `Loss`, the errors add ``constant + g . linear + g' quadratic g``.
    """

    bias: Loss  # of the pilot's fitted values, with no errors
    constant: Floats  # (splits,)
    linear: Floats | None  # (splits, axes, 1)
    quadratic: Floats  # (splits, axes, axes); with no linear part, its diagonal (splits, axes, 1)
    n_test: Floats

    def __call__(self, ks: Floats) -> Floats:
        """(splits, K)."""
        gains = self.bias.gains(ks)[:, 0]
        if self.linear is None:
            noise = (gains**2 @ self.quadratic)[..., 0]
        else:
            noise = np.vecdot(gains @ self.quadratic + self.linear.mT, gains)
        return self.bias(ks)[:, 0] + self.constant[:, None] + noise


class HeldOutBootstrap(Bootstrap):
    """Independent errors are resampled one by one. Errors that the rows of a unit share stay as
    they are, and get one random sign for each unit."""

    @cached_property
    def splits(self) -> Splits:
        return Splits(self.problem, self.splitter, 1 if self._signed else self.shape[1])

    @cached_property
    def validation(self) -> CrossValidation:
        return CrossValidation(self.splits)

    @property
    def _signed(self) -> bool:
        return self.splitter.shared_errors

    def _ridge_pilot(self) -> Pilot:
        if self._signed:
            return validated_pilot(self.validation)
        return cautious_pilot(self.problem.spectrum)

    def _expected(self) -> Iterator[ExpectedLoss]:
        spectrum, pilot = self.problem.spectrum, self.pilot
        unit = self.problem.y_variance  # taken out first, so that no product overflows
        pilot = replace(pilot, signal=pilot.signal / unit**0.5, variance=pilot.variance / unit)
        residual = self.pilot.residual(spectrum) / unit**0.5
        unit_errors = self.splits.unit_errors(residual) if self._signed else None
        for stack in self.splits:
            bias = stack.loss(*stack.responses(pilot.fitted(spectrum)))
            if unit_errors is None:
                constant = pilot.variance * (stack.n_test + squares(stack.test_base).sum(axis=1))
                reach = pilot.variance * squares(bias.test)[..., None]
                yield ExpectedLoss(bias, constant, None, reach, stack.n_test)
                continue
            # The signs are independent, so each unit's errors add their own loss.
            train, test = stack.responses(residual)
            units = stack.loss(unit_errors(stack.train), 0 * test)
            constant = squares(stack.loss(0 * train, test).target)[:, 0]
            constant += squares(units.target).sum(axis=1)
            linear = -2 * np.vecdot(bias.test, units.c.mT @ units.target)[..., None]
            quadratic = (bias.test @ bias.test.mT) * (units.c.mT @ units.c)
            yield ExpectedLoss(bias, constant, linear, quadratic, stack.n_test)

    @cached_property
    def _kept(self) -> list[ExpectedLoss] | None:
        return self.splits.keep(self._expected)

    def _by_split(self, ks: Floats) -> tuple[Floats, Floats]:
        """The relative MSEP (splits, K) of the splits that can predict a row, and their shares."""
        found = [(loss(ks), loss.n_test) for loss in self._kept or self._expected()]
        totals, counts = (np.concatenate(part) for part in zip(*found, strict=True))
        totals, counts = totals[counts > 0], counts[counts > 0]
        if not len(counts):
            raise RidgeError(
                "No split of the bootstrap has a test row that its training rows can predict. "
                "Leave fewer levels unpenalised, or fix the penalty with fit(k=...)."
            )
        sizes = counts if self._signed else np.ones(len(counts))
        return totals / counts[:, None], sizes / sizes.sum()

    def msep(self, ks: Floats) -> Floats:
        means, shares = self._by_split(ks)
        return shares @ means

    def curve(self, ks: Floats) -> Curve:
        means, shares = self._by_split(ks)
        mean, count = shares @ means, len(shares)
        errors = np.sqrt(shares @ (means - mean) ** 2 / (count - 1)) if count > 1 else None
        return Curve(MSEP, ks, mean, errors)

    def _draw_ks(self) -> Floats:
        return self._ks_by_signs() if self._signed else self._ks_by_split()

    def _ks_by_split(self) -> Floats:
        """Algorithm 1 as the paper has it: each split has responses of its own."""
        pilot, rng, ks = self.pilot, self._rng(), []
        errors = None if self.splits.by_roots else pilot.errors(self.splits.rotated)

        def draw(shape: tuple[int, ...]) -> Floats:
            if errors is None:  # on the rows of a root, sums of many resampled errors are normal
                return rng.normal(scale=pilot.variance**0.5, size=shape)
            return errors.take(rng.integers(len(errors), size=shape))

        for stack in self.splits:
            truth, found = stack.responses(pilot.fitted(self.problem.spectrum)), []
            for part in chunks(self.shape[1], truth[0].size + truth[1].size, least=50):
                count = part.stop - part.start
                loss = stack.loss(*(side + draw((*side.shape[:2], count)) for side in truth))
                found.append(minimize_over_k(loss, loss.k_range(self.k_max)))
            ks.append(np.hstack(found))
        return np.concatenate(ks)

    def _ks_by_signs(self) -> Floats:
        """Each response is tested on all splits, since one group or block alone says little."""
        rng, k_range = self._rng(), self.k_range
        ks = np.full(self.shape[0] * self.shape[1], k_range.lower)
        if k_range.lower >= k_range.upper:
            return ks.reshape(self.shape)
        unit_errors = self.splits.unit_errors(self.pilot.residual(self.problem.spectrum))
        tested: list[tuple[Stack, list[Floats]]] = []
        work = count = 0
        for stack in self.splits:
            tested.append((stack, [unit_errors(stack.train), unit_errors(stack.test)]))
            work, count = work + stack.test_penalized.size, count + len(stack.n_test)
            if work > _WORK / 2 and count > 1:
                break
        fitted = self.pilot.fitted(self.problem.spectrum)
        for part in chunks(len(ks), 10 * count * len(fitted), least=4):
            signs = rng.choice([-1.0, 1.0], (part.stop - part.start, len(self.splitter.part))).T
            losses = [
                stack.loss(
                    *(f + e @ signs for f, e in zip(stack.responses(fitted), errors, strict=True))
                )
                for stack, errors in tested
            ]
            ks[part] = minimize_over_k(partial(_total, losses), k_range)
        return ks.reshape(self.shape)


def _total(losses: list[Loss], ks: Floats) -> Floats:
    return np.sum([loss(ks).sum(axis=0) for loss in losses], axis=0)
