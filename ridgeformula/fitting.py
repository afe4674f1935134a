"""From a model's problem and a procedure to the record of each response."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.random import default_rng

from ridgeformula.core.arrays import Floats
from ridgeformula.core.fit import Fit
from ridgeformula.core.problem import Problem
from ridgeformula.data.table import Tally
from ridgeformula.errors import SingularFitWarning, warn
from ridgeformula.progress import showing, track
from ridgeformula.record import DataSummary, Record, Training
from ridgeformula.selection.prk import PrK
from ridgeformula.selection.procedure import Procedure
from ridgeformula.sources.sample import Sample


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
    tests: tuple[str, int]  # the cov_type, and its lags
    together: tuple[Floats, Floats] | None = None  # each response's k and MSEP
    _made: dict[int, Record] = field(default_factory=dict)

    def choose(self) -> Records:
        """Run the procedure, so that its errors and warnings come now."""
        procedure, selector = self.procedure, self.procedure.selector
        plain = not procedure.individual and procedure.blocks is None
        if len(self) > 1 and plain and isinstance(selector, PrK):
            self.together = selector.select_together(self.problem, default_rng(self.seed))
        if self.together is not None:
            fits = [Fit(self.problem.penalty, self.problem.spectrum, self.together[0].min())]
        elif len(self) == 1:
            fits = [self[0].fit]
        else:
            fits = []
            for at in track(range(len(self)), "Responses"):
                with showing(False):
                    fits.append(self[at].fit)
        if singular := [fit for fit in fits if fit.singular]:
            _warn_of_singular(singular[0])
        return self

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
            sample = sample.only(at)
            problem = problem.only(slice(at, at + 1), sample)
        outcome = self.procedure.run(problem, self.seed)
        if self.together is not None:  # so that the two agree in the last digit too
            k = float(self.together[0][at])
            outcome = outcome._replace(
                selection=replace(outcome.selection, k=k),
                assessment=replace(outcome.assessment, k=k),
            )
        lacks_columns = len(outcome.problem.penalty.penalized) < len(problem.penalty.penalized)
        unshrunk, posterior = problem if lacks_columns else outcome.problem, outcome.posterior
        return Record(
            sample.design,
            summary_of(self.sample, self.tally, self.problem, at),
            posterior,
            outcome.selection,
            outcome.common is not None,
            outcome.assessment,
            Training(sample, outcome.problem, posterior.fit, unshrunk, *self.tests),
        )


def _warn_of_singular(fit: Fit) -> None:
    if fit.spectrum.n_unpenalized < len(fit.penalty.unpenalized):
        cause = "Some unpenalised columns are combinations of the others"
    else:
        cause = "k is 0 and some columns are combinations of the others"
    warn(
        f"{cause}, so this is the minimum-norm fit, and what the data cannot determine has NaN for "
        "its error.",
        SingularFitWarning,
    )
