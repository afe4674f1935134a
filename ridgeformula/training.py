"""The figures of a fit that need its rows: worked out on first use, or read from a file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from ridgeformula.core.arrays import Floats
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.factor import CovarianceFactor
from ridgeformula.core.problem import Problem
from ridgeformula.inference import extent, retransformation
from ridgeformula.inference.covariance import Covariance, Posterior
from ridgeformula.inference.debiased import Debiased, is_needed, of_unpenalized
from ridgeformula.inference.goodness import Goodness, goodness_of, has_two_values
from ridgeformula.inference.limits import Columns
from ridgeformula.inference.ridge_errors import cautious_covariance, ridge_covariance
from ridgeformula.inference.sandwich import CovarianceChoice, OLSFit
from ridgeformula.inference.scores import Scores
from ridgeformula.inference.serial import durbin_watson
from ridgeformula.inference.spread import Spread, spread_of
from ridgeformula.solvers.bounded import free_problem
from ridgeformula.solvers.least_squares import LeastSquares
from ridgeformula.solvers.reweighted import Reweighted, solver_of
from ridgeformula.sources.imputing import on_complete_rows
from ridgeformula.sources.sample import Sample


@dataclass(frozen=True)
class Training:
    """The rows of a fit, and the figures that take another pass over them."""

    sample: Sample
    columns: Columns
    problem: Problem  # under the penalties of the fit
    fit: Estimate
    unshrunk: Problem  # for the tests: with copies merged, and all columns
    tests: CovarianceChoice
    posterior: Posterior  # mgcv's
    learnt: bool  # whether k or the ratios of the penalties came from y
    cautious: Callable[[], Floats] | None  # if those ratios did: the ones that the errors assume
    merged: Problem | None = None  # `problem` with its copies merged, if it has any
    plain: Problem | None = None  # with a family: of y itself, since `problem` is the working one

    @cached_property
    def solver(self) -> Reweighted:
        """Of a family or a bounded fit, under the penalties of the fit."""
        family, learnt = self.sample.design.family, self.fit.penalty
        if family is None:
            return solver_of(self.problem, None, self.fit.bounds)
        assert self.plain is not None
        problem = self.plain.with_ratios_of(learnt) if learnt.blocks else self.plain
        return solver_of(problem, family, self.fit.bounds)

    @cached_property
    def free(self) -> Problem:
        """The least-squares problem that the fit solves: `problem`, less any columns at a bound."""
        bounds, coefficients = self.fit.bounds, self.fit.coefficients
        return self.problem if bounds is None else free_problem(self.problem, bounds, coefficients)

    @cached_property
    def goodness(self) -> Goodness | None:
        """Of a family."""
        if self.plain is None:
            return None
        return goodness_of(self.solver.family, self.fit, self.plain, self.problem)

    @cached_property
    def two_valued(self) -> bool:
        """Whether least squares was given a response with just two values."""
        return self.plain is None and has_two_values(self.sample, self.problem.moments)

    @cached_property
    def _evenly_weighted(self) -> tuple[Problem, Estimate]:
        """Least squares under the given weights, shrunk as much as the fit.

        Working weights would make a row with a sure outcome seem far from all the others.
        """
        if self.plain is None:
            return self.problem, self.fit
        problem = self.solver.problem
        k = self.fit.k * problem.moments.weight / self.problem.moments.weight
        return problem, LeastSquares(problem.penalty, problem.spectrum).at(k)

    @property
    def geometry(self) -> CovarianceFactor | None:
        """What gives the leverages of `extent`, if the fit's own factor does not."""
        return None if self.plain is None else self._evenly_weighted[1].factor

    @cached_property
    def covariance(self) -> Covariance:
        if self.cautious is None:
            return ridge_covariance(self.posterior, self.problem, self.learnt)
        return cautious_covariance(self.posterior, self.problem, self.cautious())

    @cached_property
    def tested(self) -> Problem | None:
        """`unshrunk` without the rows that were filled; None if too few are left."""
        return on_complete_rows(self.sample, self.unshrunk)

    @cached_property
    def ols(self) -> OLSFit:
        if self.tested is None:
            return OLSFit.absent(self.unshrunk, "Too few rows are complete.")
        if (family := self.sample.design.family) is not None:
            return self.tests.fit_family(Reweighted(self.tested, family, self.tested.inflation))
        return self.tests.fit(self.tested)

    @cached_property
    def debiased(self) -> Debiased | None:
        """Of the unpenalised params. None if OLS has df enough, or was the fit asked for."""
        if self.tested is None:
            return None
        if self.fit.reweighted or not ((self.fit.k or self.learnt) and is_needed(self.tested)):
            return None
        return of_unpenalized(self.tested, self.sample.design, self.tests.cov_type)

    @cached_property
    def durbin_watson(self) -> float:
        return durbin_watson(self.free, self.fit.k)

    @cached_property
    def smearing(self) -> dict[str, float]:
        """Means of the residuals that undo a transform of the response; empty if it has none."""
        return {} if self.fit.reweighted else retransformation.smearing(self.sample, self.fit)

    @cached_property
    def extent(self) -> tuple[float, float] | None:
        """The largest leverage and the largest squared distance from the mean, over the rows."""
        return extent.extent(self.sample, *self._evenly_weighted)

    @cached_property
    def spread(self) -> Spread:
        """Of the errors of new rows. A family has its own distribution for them."""
        if self.fit.reweighted:
            return Spread()
        return spread_of(self.merged or self.problem, self.covariance)

    def saved(self, scores: Scores | None) -> SavedTraining:
        return SavedTraining(
            covariance=self.covariance,
            ols=self.ols,
            durbin_watson=self.durbin_watson,
            smearing=self.smearing,
            extent=self.extent,
            spread=self.spread,
            debiased=self.debiased,
            two_valued=self.two_valued,
            goodness=self.goodness,
            geometry=self.geometry,
            scores=scores,
        )

    def __getstate__(self) -> dict[str, object]:
        """Results that go to Dask's workers take the figures that each would else work out anew."""
        _ = self.smearing, self.extent, self.covariance, self.spread, self.columns.limits
        return vars(self)


@dataclass(frozen=True)
class SavedTraining:
    """The figures of `Training`, without the rows."""

    covariance: Covariance
    ols: OLSFit
    durbin_watson: float
    smearing: dict[str, float] = field(default_factory=dict)  # empty in files of format 1
    extent: tuple[float, float] | None = None  # None in those
    spread: Spread | None = None  # None in files of formats 1 and 2
    debiased: Debiased | None = None  # None in files of formats 1 and 2
    two_valued: bool = False  # False in those
    goodness: Goodness | None = None  # this and the next two are None for least squares
    geometry: CovarianceFactor | None = None
    scores: Scores | None = None
