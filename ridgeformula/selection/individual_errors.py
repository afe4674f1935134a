"""What it costs to have learnt individual penalties from y: in the MSEP, and in the errors.

Penalties that were learnt on all rows predict those rows too well. So they are learnt again without
the rows that test them: on each split, or in closed form for single rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ridgeformula.core.arrays import Floats, chunks, squares
from ridgeformula.core.factor import CovarianceFactor
from ridgeformula.core.leverage import FULL_LEVERAGE, Leverage
from ridgeformula.core.problem import Problem
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.resampling.assessment import Assessment, msep_with_learning
from ridgeformula.resampling.grid import log_error
from ridgeformula.resampling.guard import DOUBTED
from ridgeformula.resampling.splits import Side, SplitFits, Splits
from ridgeformula.resampling.splitters import in_few_folds
from ridgeformula.selection.individual import Prior, Sums

_NO_ERROR = 1e-20  # a relative MSEP that is only rounding
# Rows for each column. Up to the first, each row is left out in turn. From the second, learning
# costs at most 2.5% of the MSEP, and a bound on that spares the pass. In between they are blended.
_FEW_ROWS, _MANY_ROWS = 20, 40
_LEAST_ROWS = 64  # to multiply at a time, below which BLAS is slow


def relearnt_msep(common: Assessment, learnt: Problem, k: float, at_given: float) -> float:
    """The MSEP of the whole procedure, which has seen y in learning its penalties.

    It is the common fit's, times the ratio of the two fits' errors in a cross-validation in which
    each split learns its own penalties. The ratio does not suffer from the smaller training sets.
    `at_given` is the MSEP as if the penalties had been given.
    """
    problem, splitter = common.bootstrap.problem, common.splitter
    if common.at_given_penalties <= _NO_ERROR or not len(learnt.spectrum.d):
        return at_given

    def scaled(totals: Floats) -> float:
        return common.at_given_penalties * totals[1] / totals[0] if totals[0] else at_given

    if splitter.guarded and not splitter.leaves_one_row_out:  # folds, groups or time
        return scaled(_errors_on_splits(common, k))
    # A column that keeps the share q of its coefficient has q df. Its log prior variance moves by
    # at most twice the log coefficient, and q by q (1 - q) times that, which adds as many df.
    kept = Prior.of(problem).pooled(_kept(learnt, k))
    charged = msep_with_learning(2 * float(kept @ (1 - kept)), problem.nobs, at_given)
    rows_per_column = problem.nobs / len(kept)
    if rows_per_column >= _MANY_ROWS:
        return charged
    left_out = scaled(problem.rotated.total(_LeftOut.of(problem, common.k, learnt, k).errors))
    return float(np.interp(rows_per_column, [_FEW_ROWS, _MANY_ROWS], [left_out, charged]))


def cautious_ratios(common: Assessment, own: Assessment, ratios: Floats) -> Floats:
    """The learnt ratios if they clearly predict better than one penalty does; that one penalty if
    they do not; and a power of them in between."""
    problem = common.bootstrap.problem
    errors = np.array([common.at_given_penalties, own.msep * own.yardstick])
    before, after = log_error(errors)
    evidence = (before - after) * min(own.splitter.df, problem.nobs)  # as in `guard.py`
    if evidence >= DOUBTED or not len(ratios):
        return problem.penalty.times(ratios).ratio
    variances = ratios ** -max(evidence / DOUBTED, 0)
    return problem.penalty.times(variances.mean() / variances).ratio


def _kept(learnt: Problem, k: float) -> Floats:
    return CovarianceFactor(learnt.penalty, learnt.spectrum.axes, k).column_edf


class _Fit(NamedTuple):
    """A ridge fit, and what leaving out a row does to it."""

    spectrum: Spectrum
    k: float
    slopes: Floats

    @classmethod
    def at(cls, spectrum: Spectrum, k: float) -> _Fit:
        return cls(spectrum, k, spectrum.slopes(np.array([k]))[:, 0])

    def without_each(self, leverage: Leverage) -> tuple[Floats, Floats, Floats, Floats]:
        """For each row: its left-out error e, ``1 - H_ii``, its pull ``g = (Z'Z + k I)^-1 z_i``
        on the slopes, and the slopes without it, ``b - g e``."""
        spectrum, d = self.spectrum, self.spectrum.d
        shrinkage = spectrum.least_shrinkage(np.array([self.k]))
        error = leverage.left_out(shrinkage, spectrum.c).T
        pull = leverage.u.T * (d / (d**2 + self.k)) @ spectrum.axes.v.T
        return error, leverage.complement(shrinkage).T, pull, self.slopes - pull * error


@dataclass(frozen=True)
class _LeftOut:
    """Leave-one-out in which the penalties too are learnt without the row, with no refitting.

    The prior variances without row i are exact. If column j's alone grew by the share t, the
    prediction of the row would grow by exactly

        k g_j b_j / (1 - H_ii) * t / (1 + t q_j),

    with g the row's pull, and b and q the slopes and `_kept` without it. One row changes each
    variance little, so the columns' effects are added up. A factor's columns share their mean q,
    so that the names of its levels do not matter.
    """

    common: _Fit
    learnt: _Fit
    prior: Prior
    sums: Sums
    variances: Floats  # as all rows give them
    kept: Floats
    turn: Floats  # from the common fit's penalised axes to the learnt fit's

    @classmethod
    def of(cls, problem: Problem, common_k: float, learnt: Problem, k: float) -> _LeftOut:
        spectrum, axes, prior = problem.spectrum, problem.spectrum.axes, Prior.of(problem)
        assert axes.penalized.matrix is not None
        common = _Fit.at(spectrum, common_k)
        sums = Sums.of(axes.penalized.matrix, axes.centred(problem.y)[:, 0])
        variances = prior.variances(sums, common.slopes, problem.nobs)
        turn = learnt.spectrum.axes.penalized.project(axes.penalized.u()).T
        own = _Fit.at(learnt.spectrum, k)
        return cls(common, own, prior, sums, variances, _kept(learnt, k), turn)

    def errors(self, rows: Floats) -> Floats:
        """The sums of squared errors of the common fit and of the learnt one, on rotated rows."""
        parts = chunks(len(rows), len(self.kept), least=_LEAST_ROWS)
        return sum((self._errors(rows[part]) for part in parts), np.zeros(2))

    def _errors(self, rows: Floats) -> Floats:
        spectrum, m = self.common.spectrum, self.prior.n_unpenalized
        leverage = Leverage.of(rows, spectrum)
        rows = rows[leverage.predictable]
        common_error, _, _, common_slopes = self.common.without_each(leverage)
        # The other rows are centred anew, so a row takes a little more than itself from the sums.
        weighted = rows / np.sqrt(1 - squares(rows[:, :m]))[:, None]
        z = weighted[:, m:-1] * spectrum.d @ spectrum.axes.v.T
        y = weighted @ spectrum.residual(np.inf)
        sums = self.sums.without_each(z, y[:, None])
        # A column that this row alone makes is left with the rounding of that subtraction.
        sums.zz[sums.zz < FULL_LEVERAGE * self.sums.zz] = 0.0
        growth = self.prior.variances(sums, common_slopes, spectrum.nobs - 1) / self.variances - 1

        turned = replace(leverage, u=self.turn.T @ leverage.u)
        error, complement, pull, slopes = self.learnt.without_each(turned)
        if 0 < self.learnt.k < np.inf:  # else the ratios have no effect
            reach = self.learnt.k * pull / complement
            kept = self.prior.pooled(self.kept - reach * pull).clip(0, 1)
            error -= (reach * slopes * growth / (1 + growth * kept)).sum(axis=1, keepdims=True)
        return np.array([squares(common_error[:, 0]), squares(error[:, 0])])


def _errors_on_splits(common: Assessment, k: float) -> Floats:
    """The sums of squared test errors of the common fit, and of those that each split learns."""
    problem, splitter = common.bootstrap.problem, common.splitter
    prior, splitter = Prior.of(problem), in_few_folds(problem, splitter)
    spectrum, totals = problem.spectrum, np.zeros(2)
    m, to_columns = spectrum.n_unpenalized, spectrum.d[:, None] * spectrum.axes.v.T
    observed = spectrum.residual(np.inf)
    for fits in Splits(problem, splitter):
        y, axes = fits.responses(observed), fits.axes
        loss = fits.squared_error(*y)
        totals[0] += loss(np.array([common.k]))[fits.n_test > 0].sum()
        gains = loss.gains(np.array([common.k]))[:, 0]
        slopes = spectrum.axes.v @ axes.penalized.combine((gains * loss.c).mT)
        for at in np.flatnonzero(fits.n_test):
            sides = [
                Side(s.rows[at, None], s.counts[at, None], None) for s in (fits.train, fits.test)
            ]
            columns = [side.rows[..., m:-1] @ to_columns for side in sides]
            base = axes.unpenalized.u()[at]
            z, centred = (v - base @ (base.T @ v) for v in (columns[0][0], y[0][at, :, 0]))
            nobs = int(fits.train.counts[at])
            sd = np.sqrt(prior.variances(Sums.of(z, centred), slopes[at, :, 0], nobs))
            own = SplitFits.of(sides, m, [side * sd for side in columns], problem.noise[1] * sd)
            totals[1] += own.squared_error(y[0][at, None], y[1][at, None])(np.array([k])).sum()
    return totals
