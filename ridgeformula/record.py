"""Everything that is known about a fit, in the form that results, reports and files share."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

from ridgeformula.core.estimate import Estimate
from ridgeformula.core.moments import Moments
from ridgeformula.design.spec import DesignSpec
from ridgeformula.errors import RidgeError
from ridgeformula.inference.covariance import Covariance
from ridgeformula.inference.goodness import Goodness
from ridgeformula.inference.limits import Limits
from ridgeformula.inference.sandwich import OLSFit
from ridgeformula.inference.scores import Scores, scores_of
from ridgeformula.resampling.assessment import Assessment, SavedAssessment
from ridgeformula.resampling.curves import Curve
from ridgeformula.resampling.refit_assessment import RefitAssessment
from ridgeformula.selection.base import Selection
from ridgeformula.training import SavedTraining, Training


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
            rows = rows.saved(None if self.why_unassessed else self.scores)
        selection = replace(self.selection, curve=self.criterion)
        return replace(self, data=data, selection=selection, assessment=assessment, rows=rows)
