"""What a procedure found: the penalties, k, and how well they predict."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from numpy.random import default_rng

from ridgeformula.core.arrays import Floats
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.problem import Problem
from ridgeformula.resampling.assessment import Assessment, bootstrap_of
from ridgeformula.resampling.refit_assessment import RefitAssessment
from ridgeformula.selection.base import Selection
from ridgeformula.solvers.least_squares import LeastSquares


class Outcome(NamedTuple):
    problem: Problem  # under the penalties of the fit
    selection: Selection
    assessment: Assessment | RefitAssessment
    common: Estimate | None = None  # the fit from which individual penalties were learnt
    merged: Problem | None = None  # the one in which copies are one row, if that chose k
    cautious: Callable[[], Floats] | None = None  # for learnt ratios: those that errors assume
    refitted: Estimate | None = None  # a family's or a bounded fit, which solves `problem`

    def solve(self) -> Estimate:
        if self.refitted is not None:
            return self.refitted
        fit = LeastSquares(self.problem.penalty, self.problem.spectrum).at(self.selection.k)
        if self.merged is None:
            return fit
        return fit.with_errors_of(LeastSquares(self.merged.penalty, self.merged.spectrum).at(fit.k))

    def for_all_rows(self, problem: Problem) -> Outcome:
        """From the outcome on its distinct rows, with squared errors back in the units of one."""
        selection, share = self.selection, self.problem.nobs / problem.nobs
        if self.problem.penalty is not problem.distinct.penalty:
            problem = problem.with_ratios_of(self.problem.penalty)
        if selection.mse is not None:
            curve = selection.curve and selection.curve.times(share)
            selection = replace(selection, mse=selection.mse * share, curve=curve)
        common = self.common and replace(self.common, dispersion=self.common.dispersion * share)
        return Outcome(problem, selection, self.assessment, common, self.problem, self.cautious)


def assessed(problem: Problem, selection: Selection, seed: int) -> Outcome:
    """A k is assessed on the splits that chose it, or else on the model's."""
    own = selection.assessment or Assessment(bootstrap_of(problem, default_rng(seed)), selection.k)
    return Outcome(problem, replace(selection, assessment=None), own)
