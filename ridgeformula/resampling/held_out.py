"""The PrK bootstrap on splits that hold out many rows at once, each of which is decomposed.

A bootstrap response is ``y* = f + errors``, where f is the pilot's fit. One split's training rows
have their own singular values d and principal axes. The ridge fit to a response with the
coordinates c on those axes misses the test rows by

    T (g c) - t,        g = d / (d^2 + k),

where T holds the test rows on the axes, and t their responses less the unpenalised fit. Only the
gains g depend on k. Both c and t are linear in the response, and the errors have the mean 0, so the
expected squared error is that of f alone, the squared bias, plus a quadratic in g from the errors.

The errors are of one of two kinds:

- Independent rows (random splits): errors are resampled one by one, and have the variance s2.
- Groups or time: a unit is a group, or a stretch of times. The residuals of a unit stay as they
  are, which keeps their dependence, and get one random sign for the whole unit.

In a `SquaredError`, `.test` is T', `.c` is c and `.target` is t. Where rows are many, each side
of a split is a root: a small matrix with their cross-products. The k_i are the best k of each drawn
response, and `shape` is (splits, responses for each). All figures are over var(y).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ridgeformula.core.arrays import Floats, chunks, squares
from ridgeformula.core.search import minimize_over_k
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.bootstrap import MSEP, Bootstrap
from ridgeformula.resampling.curves import Curve
from ridgeformula.resampling.grid import log_error
from ridgeformula.resampling.pilot import Pilot, cautious_pilot, dependent_pilot, validated_k
from ridgeformula.resampling.splits import SplitFits, Splits, SquaredError
from ridgeformula.resampling.validation import CrossValidation

# The k_i only show a spread, so they stop adding splits once T has more numbers than this.
_MOST_TEST_CELLS = 50_000
_KS_AT_ONCE = 10  # about how many ks a search tries at once, for sizing its arrays
# For `group_errors`: a group's error is then within 1%, and at most ten groups an axis are solved.
_SMALL_LEVERAGE = 0.1


@dataclass(frozen=True)
class ExpectedError:
    """Some splits' sums of squared test errors, averaged over all errors, at any k:
    ``bias + constant + linear . g + g' quadratic g``."""

    bias: SquaredError
    constant: Floats  # (splits,)
    linear: Floats | None  # (splits, axes, 1)
    quadratic: Floats  # (splits, axes, axes); with no linear part, its diagonal (splits, axes, 1)
    n_test: Floats

    @classmethod
    def of_independent(cls, fits: SplitFits, bias: SquaredError, s2: float) -> ExpectedError:
        """The errors give c independent entries of the variance s2, so ``T (g c)`` has the expected
        square ``s2 sum(g_j^2 ||T_j||^2)``. In t they are the test rows' own errors, and those of
        the unpenalised fit, whose axes are `test_base`. The two parts are uncorrelated."""
        constant = s2 * (fits.n_test + squares(fits.test_base).sum(axis=1))
        return cls(bias, constant, None, s2 * squares(bias.test)[..., None], fits.n_test)

    @classmethod
    def of_units(
        cls, fits: SplitFits, bias: SquaredError, by_unit: Floats, test_residuals: Floats
    ) -> ExpectedError:
        """The signs are independent, so each unit adds the squared error that its residuals alone
        would cause. A test unit adds their own square. A training unit u, with its c_u and t_u,
        adds ``||T (g c_u) - t_u||^2``, which is multiplied out here.

        `by_unit` has each unit's residuals as a response of its own: (splits, rows, units).
        """
        # Each side's part is found with the other side's responses set to 0.
        tested = fits.squared_error(0 * by_unit[..., :1], test_residuals)
        trained = fits.squared_error(by_unit, 0 * test_residuals)
        constant = squares(tested.target)[:, 0] + squares(trained.target).sum(axis=1)
        linear = -2 * np.vecdot(bias.test, trained.c.mT @ trained.target)[..., None]
        quadratic = (bias.test @ bias.test.mT) * (trained.c.mT @ trained.c)
        return cls(bias, constant, linear, quadratic, fits.n_test)

    def __call__(self, ks: Floats) -> Floats:
        """(splits, ks)."""
        gains = self.bias.gains(ks)[:, 0]
        if self.linear is None:
            noise = (gains**2 @ self.quadratic)[..., 0]
        else:
            noise = np.vecdot(gains @ self.quadratic + self.linear.mT, gains)
        return self.bias(ks)[:, 0] + self.constant[:, None] + noise


class HeldOutBootstrap(Bootstrap):
    @cached_property
    def splits(self) -> Splits:
        responses_at_once = 1 if self.splitter.shared_errors else self.shape[1]
        return Splits(self.problem, self.splitter, responses_at_once)

    @cached_property
    def validation(self) -> CrossValidation:
        return CrossValidation(self.splits, _SMALL_LEVERAGE)

    @cached_property
    def _observed_by_split(self) -> tuple[Floats, Floats]:
        """Sums of squared errors (splits, ks of the grid) over var(y), and each split's rows."""
        assert self.grid is not None
        totals, counts = self.validation.by_split(self.grid.ks)
        return totals / self.problem.y_variance, counts

    @cached_property
    def observed_on_grid(self) -> Floats:
        totals, counts = self._observed_by_split
        return totals.sum(axis=0) / counts.sum()

    @property
    def guard_df(self) -> float:
        """From one for each group or horizon to one for each test row, as the splits agree.

        The lower end takes a group's rows for a single error, so a few large groups could refute
        nothing. But their rows may be nearly independent. Then every split shows the same gain from
        the pilot's k to the best, and the df are those that make the guard's excess the paired t^2.
        """
        grid, least, (totals, counts) = self.grid, super().guard_df, self._observed_by_split
        assert grid is not None
        log_errors = log_error(self.observed_on_grid)
        # Each of the two ks is a mixture over the grid, so that neither can jump.
        pilot, best = (grid.posterior(df * log_errors) for df in (least, counts.sum()))
        gains, log_ratio = totals @ (pilot - best), log_errors @ (pilot - best)
        spread = squares(gains - gains.sum() * counts / counts.sum())
        if not (log_ratio > 0 and spread > 0):
            return least
        variance = spread * len(counts) / max(len(counts) - 1, 1)
        t_squared = gains.sum() ** 2 / variance
        return float(max(min(t_squared / log_ratio, counts.sum()), least))

    def _ridge_pilot(self) -> Pilot:
        if not self.splitter.shared_errors:
            return cautious_pilot(self.problem.spectrum)
        if self.grid is None:
            return self._pilot_at(0.0)
        return self._pilot_at(
            float(validated_k(self.grid, self.observed_on_grid, self.splitter.df))
        )

    def _pilot_at(self, k: float) -> Pilot:
        return dependent_pilot(self.problem.spectrum, k, self.validation.mse(np.array([k]))[0])

    def _expected_errors(self) -> Iterator[ExpectedError]:
        spectrum = self.problem.spectrum
        sd = self.problem.y_variance**0.5  # taken out first, so that no product overflows
        fitted, residual = self.pilot.fitted(spectrum) / sd, self.pilot.residual(spectrum) / sd
        by_unit = self.splits.unit_errors(residual) if self.splitter.shared_errors else None
        for fits in self.splits:
            bias = fits.squared_error(*fits.responses(fitted))
            if by_unit is None:
                yield ExpectedError.of_independent(fits, bias, self.pilot.variance / sd**2)
            else:
                tested = fits.responses(residual)[1]
                yield ExpectedError.of_units(fits, bias, by_unit(fits.train), tested)

    @cached_property
    def _kept(self) -> list[ExpectedError] | None:
        return self.splits.keep(self._expected_errors)

    def _by_split(self, ks: Floats) -> tuple[Floats, Floats]:
        """The MSEP (splits, ks) of the splits that can predict a row, and their weights.

        The paper's random splits count alike. Groups and blocks of time count by their rows.
        """
        errors = self._kept or self._expected_errors()
        totals, counts = zip(*((error(ks), error.n_test) for error in errors), strict=True)
        total, count = np.concatenate(totals), np.concatenate(counts)
        total, count = total[count > 0], count[count > 0]
        if not len(count):
            raise RidgeError(
                "No split of the bootstrap has a test row that its training rows can predict. "
                "Leave fewer levels unpenalised, or fix the penalty with fit(k=...)."
            )
        weights = count if self.splitter.shared_errors else np.ones(len(count))
        return total / count[:, None], weights / weights.sum()

    def msep(self, ks: Floats) -> Floats:
        means, weights = self._by_split(ks)
        return weights @ means

    def curve(self, ks: Floats) -> Curve:
        means, weights = self._by_split(ks)
        mean, count = weights @ means, len(weights)
        errors = np.sqrt(weights @ (means - mean) ** 2 / (count - 1)) if count > 1 else None
        return Curve(MSEP, ks, mean, errors)

    def _draw_ks(self) -> Floats:
        return self._ks_by_signs() if self.splitter.shared_errors else self._ks_by_split()

    def _ks_by_split(self) -> Floats:
        """Algorithm 1 as the paper has it: each split draws responses of its own, and each of
        those gets the k with the least error on that split."""
        pilot, rng, ks = self.pilot, self._rng(), []
        errors = None if self.splits.by_roots else pilot.errors(self.problem.rotated)

        def draw(f: Floats, count: int) -> Floats:
            shape = *f.shape[:2], count
            if errors is None:  # a row of a root sums many resampled errors, so it is normal
                return f + rng.normal(scale=pilot.variance**0.5, size=shape)
            return f + errors.take(rng.integers(len(errors), size=shape))

        for fits in self.splits:
            train, test = fits.responses(pilot.fitted(self.problem.spectrum))
            found = []
            for part in chunks(self.shape[1], train.size + test.size, least=50):
                count = part.stop - part.start
                error = fits.squared_error(draw(train, count), draw(test, count))
                found.append(minimize_over_k(error, error.k_range(self.k_max)))
            ks.append(np.hstack(found))
        return np.concatenate(ks)

    def _ks_by_signs(self) -> Floats:
        """Each response gets the k with the least error on all splits together, since one group
        or block alone says little."""
        rng, k_range, spectrum = self._rng(), self.k_range, self.problem.spectrum
        ks = np.full(self.shape[0] * self.shape[1], k_range.lower)
        if k_range.lower >= k_range.upper:
            return ks.reshape(self.shape)
        by_unit, fitted = (
            self.splits.unit_errors(self.pilot.residual(spectrum)),
            self.pilot.fitted(spectrum),
        )
        used: list[tuple[SplitFits, Floats, Floats]] = []
        cells, n_splits, n_units = 0, 0, len(self.splitter.part)
        for fits in self.splits:
            used.append((fits, by_unit(fits.train), by_unit(fits.test)))
            cells, n_splits = cells + fits.test_penalized.size, n_splits + len(fits.n_test)
            if cells > _MOST_TEST_CELLS and n_splits > 1:
                break
        for part in chunks(len(ks), _KS_AT_ONCE * n_splits * len(fitted), least=4):
            signs = rng.choice([-1.0, 1.0], (part.stop - part.start, n_units)).T
            errors = []
            for fits, train_residuals, test_residuals in used:
                train, test = fits.responses(fitted)
                errors.append(
                    fits.squared_error(
                        train + train_residuals @ signs, test + test_residuals @ signs
                    )
                )
            ks[part] = minimize_over_k(partial(_total, errors), k_range)
        return ks.reshape(self.shape)


def _total(errors: list[SquaredError], ks: Floats) -> Floats:
    return np.sum([error(ks).sum(axis=0) for error in errors], axis=0)
