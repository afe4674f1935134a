"""From a model's problem and a procedure to the record of each response."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import default_rng

from ridgeformula.core.arrays import Floats
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.factor import CovarianceFactor
from ridgeformula.core.problem import Problem
from ridgeformula.data.table import Tally
from ridgeformula.errors import SingularFitWarning, warn
from ridgeformula.inference.covariance import Posterior
from ridgeformula.inference.limits import Columns
from ridgeformula.inference.sandwich import CovarianceChoice
from ridgeformula.progress import showing, track
from ridgeformula.record import DataSummary, Record
from ridgeformula.selection.base import JointSelection
from ridgeformula.selection.outcome import Outcome, assessed
from ridgeformula.selection.procedure import Procedure
from ridgeformula.solvers.least_squares import LeastSquares
from ridgeformula.sources.sample import Sample
from ridgeformula.training import Training


def summary_of(sample: Sample, tally: Tally, whole: Problem, response: int = 0) -> DataSummary:
    return DataSummary(
        whole.moments.only(slice(response, response + 1)),
        sample.weighted,
        sample.roles,
        whole.rows.log_weight,
        tally.incomplete,
        tally.weightless,
        whole.spans_constant,
        sample.n_groups,
        sample.n_times,
        len(sample.design.responses),
    )


@dataclass
class Records(Sequence[Record]):
    """One for each response. Where all k can be found at once, each is made on first use."""

    sample: Sample
    tally: Tally
    problem: Problem
    procedure: Procedure
    seed: int
    tests: CovarianceChoice
    joint: JointSelection | None = None
    _made: dict[int, Record] = field(default_factory=dict)

    @cached_property
    def _columns(self) -> Columns:
        return Columns(self.sample)

    def choose(self) -> Records:
        """Run the procedure, so that its errors and warnings come now."""
        if len(self) > 1:
            self.joint = self.procedure.select_jointly(self.problem, self.seed)
        if self.joint is not None:
            for at in self.joint.alone:
                msep = np.nan if self[at].is_constant else self[at].assessed.msep
                self.joint.ks[at], self.joint.mseps[at] = self[at].fit.k, msep
        # The least k is the one that can be singular.
        made = range(len(self)) if self.joint is None else [int(self.joint.ks.argmin())]
        if len(made) > 1:
            for at in track(made, "Responses"):
                with showing(False):
                    self[at]
        if singular := [self[at].fit.factor for at in made if self[at].fit.factor.singular]:
            _warn_of_singular(singular[0])
        return self

    def coefficients(self) -> tuple[Floats, Floats]:
        """`coefficients_of` all records, without making them if the ks are known."""
        if self.joint is None:
            return coefficients_of(self)
        stack = self.problem.only(slice(None)).spectrum
        return LeastSquares(self.problem.penalty, stack).path(self.joint.ks), stack.baseline

    def __len__(self) -> int:
        return len(self.sample.design.responses)

    def __getitem__(self, at: Any) -> Any:
        at = range(len(self))[at]
        if at not in self._made:
            self._made[at] = self._record(at)
        return self._made[at]

    def _record(self, at: int) -> Record:
        sample, problem = self.sample, self.problem
        if len(self) > 1:
            sample, problem = sample.only(slice(at, at + 1)), problem.only(slice(at, at + 1))
        procedure = self.procedure.only(at)
        if self.joint is None or at in self.joint.alone:
            outcome = procedure.run(problem, self.seed)
        else:
            k = self.joint.ks.item(at)
            selection = self.joint.selection(problem, default_rng(self.seed), k)
            outcome = assessed(problem, selection, self.seed)
        fit = outcome.solve()
        training = Training(
            sample=sample,
            columns=self._columns,
            problem=outcome.problem,
            fit=fit,
            unshrunk=_unshrunk(problem, outcome, fit),
            tests=self.tests,
            posterior=Posterior.of(fit, outcome.common),
            learnt=procedure.learns,
            cautious=outcome.cautious,
            merged=outcome.merged,
            plain=problem if fit.reweighted else None,
        )
        varies = problem.moments.y_variance[0]
        return Record(
            design=sample.design,
            data=summary_of(self.sample, self.tally, self.problem, at),
            fit=fit,
            selection=outcome.selection,
            individual=outcome.common is not None,
            assessment=outcome.assessment if varies else "The response is constant.",
            rows=training,
        )


def _unshrunk(problem: Problem, outcome: Outcome, fit: Estimate) -> Problem:
    """For the tests, which count copies once, as the choice of k did.

    The outcome's problem spares a decomposition, if it is of y itself and has all the columns.
    """
    lacks_columns = len(outcome.problem.penalty.penalized) < len(problem.penalty.penalized)
    if lacks_columns or fit.reweighted:
        return problem.distinct if fit.copies else problem
    return outcome.merged or outcome.problem


def coefficients_of(records: Sequence[Record]) -> tuple[Floats, Floats]:
    """The coefficients (columns, responses), and the baselines."""
    fits = [record.fit for record in records]
    coefficients = np.column_stack([fit.coefficients for fit in fits])
    return coefficients, np.array([fit.baseline for fit in fits])


def _warn_of_singular(factor: CovarianceFactor) -> None:
    if factor.unpenalized_singular:
        cause = "Some unpenalised columns are combinations of the others"
    else:
        cause = "k is 0 and some columns are combinations of the others"
    warn(
        f"{cause}, so this is the minimum-norm fit, and what the data cannot determine has NaN for "
        "its error.",
        SingularFitWarning,
    )
