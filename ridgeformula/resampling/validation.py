"""Cross-validation: the error with which the observed responses are predicted on some splits."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, chunks, squares, unit_rows
from ridgeformula.core.batch import Batch
from ridgeformula.core.leverage import Leverage, group_errors
from ridgeformula.core.memory import has_memory
from ridgeformula.core.rotation import Labelling
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.curves import Curve
from ridgeformula.resampling.splits import Splits, SquaredError
from ridgeformula.resampling.splitters import MANY_GROUPS

_MOST_DECOMPOSED = 1000  # folds; each lists all the others, so the cost grows with their square
# In multiplications, as measured: solving for one fold at every k, for each cubed row; and the
# overhead of one decomposition.
_SOLVE_COST, _CALL_COST = 10, 3000


@dataclass(frozen=True)
class CrossValidation:
    """The columns keep the scale of the whole data."""

    splits: Splits
    small_leverage: float = 1e-3  # for `group_errors`, whose shortcut then keeps six digits

    def mse(self, ks: Floats) -> Floats:
        """The mean of the squared test errors, each times its row's weight."""
        count, total, _, _ = self._sums(ks)
        return total / count

    def by_split(self, ks: Floats) -> tuple[Floats, Floats]:
        """For the splits that test any row: sums of squared errors (splits, ks), and their rows."""
        totals, counts = map(np.concatenate, zip(*self._folds(ks), strict=True))
        self._require_folds(int(np.count_nonzero(counts > 0)))
        return totals[counts > 0], counts[counts > 0]

    def error_of_mean(self) -> float:
        """`mse` if each split predicted the weighted mean of its training responses."""
        problem, splitter = self.splits.problem, self.splits.splitter
        each = partial(_response_sums, splitter.parts, splitter.n_parts, problem.rows.origin)
        sums, total, n_tested = problem.source.fold(each, operator.add), 0.0, 0.0
        for train, test in map(splitter.pair, range(splitter.n_splits)):
            _, train_weight, train_y, _ = sums[:, train].sum(axis=1)
            count, weight, y, y_squared = sums[:, test].sum(axis=1)
            if train_weight:
                mean = train_y / train_weight
                total += y_squared - 2 * mean * y + mean**2 * weight  # sum(w (y - mean)^2)
                n_tested += count
        return max(float(total / n_tested), 0.0)

    def curve(self, ks: Floats) -> Curve:
        """With the standard error that the spread of the folds' errors gives, as in glmnet."""
        count, total, total_squares, folds = self._sums(ks)
        mean, unit = total / count, self.splits.problem.y_variance
        variance = np.maximum(total_squares / count - (mean / unit) ** 2, 0)
        errors = unit * np.sqrt(variance / (folds - 1)) if folds[0] > 1 else None
        one = self.splits.splitter.leaves_one_row_out
        return Curve("Leave-one-out MSE" if one else "Cross-validated MSE", ks, mean, errors)

    def _sums(self, ks: Floats) -> Floats:
        splits = self.splits
        spectrum, unit = splits.problem.spectrum, splits.problem.y_variance

        def of_rows(rows: Floats) -> Floats:
            total = np.zeros((4, len(ks)))
            for part in chunks(len(rows), 4 * len(ks)):
                leverage = Leverage.of(rows[part], spectrum)
                errors = leverage.left_out(spectrum.least_shrinkage(ks), spectrum.c).T
                total += _moments(errors**2, np.ones(len(errors)), unit)
            return total

        if splits.splitter.leaves_one_row_out:
            sums = splits.rotated.total(of_rows)
        else:
            sums = sum((_moments(*fold, unit) for fold in self._folds(ks)), np.zeros((4, len(ks))))
        self._require_folds(sums[3, 0])
        return sums

    def _require_folds(self, count: float) -> None:
        if count < (2 if self.splits.splitter.pairs is None else 1):
            raise RidgeError(
                "Cross-validation needs at least two folds whose rows the other folds can predict. "
                "Give folds more than one label, and do not make each fold an unpenalised level."
            )

    def _folds(self, ks: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Sums of squared errors (folds, ks), and how many errors each fold has."""
        splits = self.splits
        if self._by_deletion:
            for rows, sizes in self._kept_groups or self._groups():
                totals, n_lost = group_errors(
                    rows, splits.problem.spectrum, ks, self.small_leverage
                )
                yield totals, sizes - n_lost
        else:
            for loss, n_test in self._kept or self._losses():
                yield loss(ks)[:, 0], n_test

    def _groups(self) -> Iterator[tuple[Floats, Ints]]:
        splitter = self.splits.splitter
        return self.splits.rotated.groups(splitter.parts, splitter.n_parts)

    @cached_property
    def _kept_groups(self) -> list[tuple[Floats, Ints]] | None:
        width = self.splits.rotated.n_columns
        height = min(self.splits.problem.nobs, self.splits.splitter.n_parts * width)
        return list(self._groups()) if has_memory(2 * height * width) else None

    @cached_property
    def _by_deletion(self) -> bool:
        """Whether deleting each fold from the whole fit costs less than decomposing the rest."""
        splitter, rank = self.splits.splitter, self.splits.problem.spectrum.rank
        if splitter.pairs is not None or splitter.n_parts < MANY_GROUPS:
            return False  # few decompositions are cheap, and they serve the bootstrap too
        if splitter.n_parts * self.small_leverage > rank or splitter.n_parts > _MOST_DECOMPOSED:
            return True
        sizes = np.bincount(self.splits.rotated.labels(splitter.parts)).clip(max=rank + 1) * 1.0
        deletion = np.mean(sizes**2 * rank + _SOLVE_COST * sizes**3)
        return bool(deletion < rank**3 / 2 + _CALL_COST)

    def _losses(self) -> Iterator[tuple[SquaredError, Floats]]:
        # The unpenalised part of y is left out, since every split fits it exactly.
        observed = self.splits.problem.spectrum.residual(np.inf)
        for fits in self.splits:
            yield (
                fits.squared_error(*fits.responses(observed)),
                fits.n_test * (fits.train.counts > 0),
            )

    @cached_property
    def _kept(self) -> list[tuple[SquaredError, Floats]] | None:
        return self.splits.keep(self._losses)


def _response_sums(labelling: Labelling, count: int, origin: Floats, batch: Batch) -> Floats:
    """For each label, the sums of 1, w, w y and w y^2, with y measured from the origin."""
    y = batch.unweighted().combined(origin, unit_rows([batch.width], len(origin))[0])
    labels, w = labelling(batch), batch.row_weights()
    return np.array([np.bincount(labels, v, count) for v in (None, w, w * y, w * y**2)], float)


def _moments(losses: Floats, counts: Floats, unit: float) -> Floats:
    """Over the folds with any rows: the rows, the loss, the squared mean loss, and the folds."""
    used, sums = counts > 0, np.empty((4, losses.shape[1]))
    sums[0], sums[1], sums[3] = counts.sum(), used @ losses, used.sum()
    sums[2] = squares(losses * (used / np.sqrt(counts.clip(1)) / unit)[:, None], axis=-2)
    return sums
