"""The PrK bootstrap of Luebke, Czogiel and Weihs (2004): Algorithm 1, and equation 8."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Floats, Ints, squares
from ridgeformula.core.problem import Problem
from ridgeformula.core.search import KRange, minimize_over_k
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.core.splits import Loss, RotatedRows, Splits, batches
from ridgeformula.errors import RidgeError
from ridgeformula.progress import track
from ridgeformula.selection.base import Curve, best_k, require_rows


@dataclass(frozen=True)
class Pilot:
    """The fit that stands in for the truth, and the errors to add to it."""

    signal: Floats  # its fitted values, on the penalised axes
    variance: float
    errors: Floats | None  # to resample; None for factors, whose errors are normal

    @classmethod
    def of(cls, problem: Problem, kind: str) -> Pilot:
        require_rows(problem, "The PrK bootstrap")
        spectrum, n = problem.spectrum, problem.nobs
        if kind == "ridge":
            k = _pilot_k(spectrum)
            variance = float(spectrum.variance(spectrum.rss(k), spectrum.residual_trace(k)))
        elif spectrum.ols_df:
            k, variance = 0.0, spectrum.ols_rss / n
        else:
            raise RidgeError(
                f"An OLS pilot passes through all {n} rows and leaves no errors to resample. "
                "Use PrK(pilot='ridge'), the default."
            )
        signal = spectrum.c * (1 - spectrum.shrinkage(k))
        if not problem.rows.real:
            return cls(signal, variance, None)
        rows = problem.rotated.values[:, 0]
        errors = rows[:, -1] + problem.rotated.response(rows, spectrum.c - signal)[:, 0]
        if kind == "ridge":
            errors -= errors.sum() / n
            errors *= np.sqrt(variance * n / (squares(errors) or 1.0))
        return cls(signal, variance, errors)

    def moved(self, source: Spectrum, target: Spectrum) -> Pilot:
        """The same fitted values, on the axes of the same rows under another penalty."""
        fitted = source.axes.penalized.u() @ self.signal[:, None]
        return replace(self, signal=target.axes.penalized.project(fitted)[:, 0])

    def draw(self, rng: Generator, shape: tuple[int, ...]) -> Floats:
        if self.errors is None:
            return rng.normal(scale=self.variance**0.5, size=shape)
        return self.errors.take(rng.integers(len(self.errors), size=shape))


def _pilot_k(spectrum: Spectrum) -> float:
    """A pilot that fits noise misleads the bootstrap, so its criteria charge more than GCV."""

    def strict_gcv(ks: Floats) -> Floats:
        return spectrum.rss(ks) / (spectrum.df_resid(ks) - 1) ** 2

    def aicc(ks: Floats) -> Floats:
        df = spectrum.df_resid(ks)
        return np.log(spectrum.rss(ks) + 1e-300) + 2 * (spectrum.n_distinct - df + 1) / (df - 2)

    # With few residual df for each axis, even the strict GCV often runs towards interpolation.
    roomy = spectrum.ols_df >= 2 * len(spectrum.d)
    score, least_df = (strict_gcv, 1.01) if roomy else (aicc, 2.01)
    return best_k(score, spectrum, spectrum.k_range(spectrum.k_for_df_resid(least_df)))


@dataclass(frozen=True)
class Draw:
    """A stack of splits, with errors (splits, rows, replications) for each side."""

    train: Ints
    test: Ints
    splits: Splits
    train_errors: Floats
    test_errors: Floats


@dataclass(frozen=True)
class Plan:
    """Which groups of rows each split trains and tests on: two arrays (splits, groups)."""

    rows: RotatedRows
    train: Ints
    test: Ints

    @classmethod
    def of(cls, problem: Problem, n_splits: int, test_size: float, rng: Generator) -> Plan:
        rows = problem.rotated
        if not rows.real:
            # Take the fewest groups of which a whole number makes up the test share.
            counts = np.arange(len(rows.counts), 101)
            misses = np.abs(np.round(counts * test_size).clip(1, counts - 1) / counts - test_size)
            count = int(counts[np.maximum(misses, 0.005).argmin()])
            rows = rows if count == len(rows.counts) else problem.regrouped(count, 0)
        count = len(rows.counts)
        least_train = problem.spectrum.n_free + 1 if rows.real else 1
        n_test = min(max(round(count * test_size), 1), count - least_train)
        order = rng.random((n_splits, count)).argsort(axis=1)
        return cls(rows, order[:, n_test:], order[:, :n_test])

    @property
    def n_train(self) -> int:
        return round(int(self.rows.counts[self.train].sum()) / len(self.train))

    def draws(self, pilot: Pilot, n_reps: int, rng: Generator) -> Iterator[Draw]:
        for part in track(batches(self.rows, len(self.train), n_reps), "Bootstrap"):
            train, test = self.train[part], self.test[part]
            splits = Splits.of(self.rows, train, test)
            errors = (
                pilot.draw(rng, (*side.shape[:2], n_reps)) for side in (splits.train, splits.test)
            )
            yield Draw(train, test, splits, *errors)


@dataclass(frozen=True)
class ExpectedLoss:
    """Each split's test MSE, averaged over all errors in closed form, as a function of k."""

    bias: Loss  # of the pilot's fitted values, with no errors
    variance: float
    base: Floats  # (splits,): test rows, plus the variance that the free fit passes on
    reach: Floats  # (splits, axes, 1): d^2 times the test rows' squared length along each axis
    n_test: Floats

    def __call__(self, ks: Floats) -> Floats:
        """(splits, K)."""
        inverses = self.bias.inverses(ks)
        noise = self.base[:, None] + (inverses[:, 0] ** 2 @ self.reach)[..., 0]
        return (self.bias.given(inverses)[:, 0] + self.variance * noise) / self.n_test[:, None]


@dataclass(frozen=True)
class Resamples:
    """The outcome of the bootstrap, before one k is picked."""

    ks: Floats  # the k_i: (splits, replications)
    expected: list[ExpectedLoss]
    y_variance: float
    k_range: KRange
    n_train: int

    def by_split(self, ks: Floats) -> Floats:
        """Relative MSEP: (splits, K)."""
        return np.concatenate([loss(ks) for loss in self.expected]) / self.y_variance

    def msep(self, ks: Floats) -> Floats:
        each = self.by_split(ks)
        return each.sum(axis=0) / len(each)


def resample(
    problem: Problem, plan: Plan, pilot: Pilot, n_reps: int, k_max: float, rng: Generator
) -> Resamples:
    """Run Algorithm 1, and keep what equation 8 needs of each split."""
    ks, expected, small, large = [], [], np.inf, 0.0
    for draw in plan.draws(pilot, n_reps, rng):
        splits = draw.splits
        truth = [plan.rows.response(side, pilot.signal) for side in (splits.train, splits.test)]
        sampled = splits.loss(truth[0] + draw.train_errors, truth[1] + draw.test_errors)
        k_range = sampled.k_range(k_max)
        ks.append(minimize_over_k(sampled, k_range))
        small = min(small, float(np.min(k_range.small)))
        large = max(large, float(np.max(k_range.large)))
        base = splits.n_test + squares(splits.test_free).sum(axis=1)
        reach = (sampled.d**2 * squares(sampled.test))[..., None]
        # A split whose test rows all belong to lost levels counts for nothing.
        n_test = np.where(splits.n_test > 0, splits.n_test, np.inf)
        expected.append(ExpectedLoss(splits.loss(*truth), pilot.variance, base, reach, n_test))
    counted = np.concatenate([loss.n_test for loss in expected]) < np.inf
    if not counted.any():
        raise RidgeError(
            "No split of the bootstrap has a test row that its training rows can predict. "
            "Leave fewer levels unpenalised, or fix the penalty with fit(k=...)."
        )
    floor = min(problem.spectrum.k_floor, k_max)
    k_range = KRange(small, large, floor, k_max if len(problem.spectrum.d) else floor)
    yardstick = problem.y_variance * counted.mean()
    return Resamples(np.concatenate(ks), expected, yardstick, k_range, plan.n_train)


def msep_curve(ks: Floats, by_split: Floats) -> Curve:
    """The mean of the splits' relative MSEP, with the standard error that the splits leave."""
    count = len(by_split)
    mean = by_split.sum(axis=0) / count
    errors = (
        np.sqrt(squares(by_split - mean, axis=-2) / (count * (count - 1))) if count > 1 else None
    )
    return Curve("Bootstrap MSEP / var(y)", ks, mean, errors)
