"""Everything that is known about a fit, in the form that results, reports and files share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from ridgeformula.core.arrays import Floats
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.factor import CovarianceFactor
from ridgeformula.core.moments import Moments
from ridgeformula.core.problem import Problem
from ridgeformula.design.spec import DesignSpec
from ridgeformula.errors import RidgeError
from ridgeformula.inference import extent, retransformation
from ridgeformula.inference.covariance import Covariance, Posterior
from ridgeformula.inference.debiased import Debiased, is_needed, of_unpenalized
from ridgeformula.inference.goodness import Goodness, goodness_of, has_two_values
from ridgeformula.inference.limits import Columns, Limits
from ridgeformula.inference.ridge_errors import cautious_covariance, ridge_covariance
from ridgeformula.inference.sandwich import CovarianceChoice, OLSFit
from ridgeformula.inference.scores import Scores, scores_of
from ridgeformula.inference.serial import durbin_watson
from ridgeformula.inference.spread import Spread, spread_of
from ridgeformula.resampling.assessment import Assessment, SavedAssessment
from ridgeformula.resampling.curves import Curve
from ridgeformula.resampling.refit_assessment import RefitAssessment
from ridgeformula.selection.base import Selection
from ridgeformula.solvers.bounded import free_problem
from ridgeformula.solvers.least_squares import LeastSquares
from ridgeformula.solvers.reweighted import Reweighted, solver_of
from ridgeformula.sources.imputing import on_complete_rows
from ridgeformula.sources.sample import Sample


@dataclass(frozen=True)
class DataSummary:
    """What is kept of the training rows."""

    moments: Moments  # of one response
    weighted: bool
    roles: dict[str, str]  # the columns that were the "weights", "groups" and "time"
    log_weight: float  # sum(log(w))
    incomplete: int  # rows dropped for missing values
    weightless: int  # rows with the weight 0
    has_constant: bool  # whether the columns span a constant, with or without an intercept
    n_groups: int = 0
    n_times: int = 0
    n_responses: int = 1  # that were fitted together, on the rows that have them all
    # The low and high of the numeric columns that are transformed or interacted. It is empty while
    # the rows are at hand, and in files of format 1.
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    limits: Limits | None = None  # None likewise, and in files of format 2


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


@dataclass(frozen=True)
class Record:
    design: DesignSpec  # of one response
    data: DataSummary
    fit: Estimate
    selection: Selection
    individual: bool
    assessment: Assessment | RefitAssessment | SavedAssessment | str  # or why there is none
    rows: Training | SavedTraining

    @property
    def is_old(self) -> bool:
        """Whether it was first saved in format 1 or 2, and must give the figures that it gave."""
        return isinstance(self.rows, SavedTraining) and self.rows.spread is None

    @property
    def is_constant(self) -> bool:
        """Whether the response is, as one among several may be."""
        return not self.data.moments.y_variance[0]

    @property
    def covariance(self) -> Covariance:
        """Of the ridge estimates."""
        return self.rows.covariance

    @property
    def scale(self) -> float:
        """The error variance, which takes no pass over the rows."""
        rows = self.rows
        return (rows.posterior if isinstance(rows, Training) else rows.covariance).scale

    @property
    def ols(self) -> OLSFit:
        """The OLS fit on the same design, with the covariance that the tests use."""
        return self.rows.ols

    @property
    def ols_covariance(self) -> Covariance:
        return self.rows.ols.covariance

    @property
    def training(self) -> Training:
        if not isinstance(self.rows, Training):
            raise RidgeError(
                "This needs the training rows, which saved results do not hold. Pass data to "
                "predict(), fit again, or keep results with pickle."
            )
        return self.rows

    @property
    def assessed(self) -> Assessment | RefitAssessment | SavedAssessment:
        if isinstance(self.assessment, str):
            raise RidgeError(f"The fit has no MSEP. {self.assessment}")
        return self.assessment

    @property
    def goodness(self) -> Goodness | None:
        """Of a family's fit to its own rows; None for least squares."""
        return self.rows.goodness

    @cached_property
    def scores(self) -> Scores | None:
        """Of a family's predictions for the rows left out; None for least squares."""
        if not self.fit.reweighted:
            return None
        if isinstance(assessed := self.assessed, RefitAssessment):
            return scores_of(assessed)
        assert isinstance(self.rows, SavedTraining)
        return self.rows.scores

    @property
    def criterion(self) -> Curve | None:
        """The curve that chose k. PrK's is worked out on first use."""
        if self.selection.curve is None and self.selection.method == "PrK":
            return self.assessed.criterion
        return self.selection.curve

    @cached_property
    def why_unassessed(self) -> str | None:
        """Why there is no MSEP, if there is none."""
        if isinstance(self.assessment, str):
            return self.assessment
        try:
            self.assessment.msep  # noqa: B018
        except RidgeError as error:
            return str(error)
        return None

    def without_rows(self) -> Record:
        """With every figure that needs the rows worked out, as a file holds it."""
        assessment: SavedAssessment | str
        if self.why_unassessed is None:
            live = self.assessed
            figures = live.df, live.msep, live.curve, live.ks, live.yardstick
            assessment = SavedAssessment(live.splits, *figures)
        else:
            assessment = self.why_unassessed
        data, rows = self.data, self.rows
        if isinstance(rows, Training):
            data = replace(data, ranges=rows.columns.ranges, limits=rows.columns.limits)
            rows = SavedTraining(
                rows.covariance,
                rows.ols,
                rows.durbin_watson,
                rows.smearing,
                rows.extent,
                rows.spread,
                rows.debiased,
                rows.two_valued,
                rows.goodness,
                rows.geometry,
                None if self.why_unassessed else self.scores,
            )
        selection = replace(self.selection, curve=self.criterion)
        return replace(self, data=data, selection=selection, assessment=assessment, rows=rows)
