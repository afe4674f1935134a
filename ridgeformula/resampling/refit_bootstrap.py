"""PrK for a family: the bootstrap of least squares, on the working problem at the pilot.

1. The pilot is the k with the mean edf under the geometric mean of two likelihoods, the marginal
   one and that of the rows left out. For groups and time it is the second alone.
2. Its linear predictor is the truth f, on the axes of its working problem.
3. For independent rows, the errors' variance s2 is 1 for the binomial. Counts and amounts often
   vary more where their mean is large, and those rows have the most say in the coefficients. So
   there s2 is the mean square of the left-out errors, each weighted by its row's leverage.
4. The guard moves a k that the left-out deviance refutes.

Within bounds, least squares comes here too, and the problem is that of the free columns.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.random import default_rng

from ridgeformula.core import averaging
from ridgeformula.core.arrays import Floats
from ridgeformula.core.family import Squares
from ridgeformula.core.leverage import Leverage
from ridgeformula.core.problem import Problem
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.resampling.assessment import bootstrap_of
from ridgeformula.resampling.bootstrap import Bootstrap
from ridgeformula.resampling.grid import KGrid
from ridgeformula.resampling.guard import Guard
from ridgeformula.resampling.likelihood import Likelihood, Trace
from ridgeformula.resampling.pilot import Pilot, dependent_pilot, independent_pilot
from ridgeformula.resampling.splitters import splitter_of

# One Newton step understates how far a fit moves without a row, and the more so the nearer it comes
# to separating the rows. So a smaller k needs this much more evidence to refute another.
_FOR_ONE_STEP = 8.0
_LEAST_DEVIANCE, _PER_MISSING = 10, 2.0  # like the guard's residual df, for a known dispersion


@dataclass(frozen=True)
class RefitBootstrap:
    likelihood: Likelihood
    state: Mapping[str, Any]  # of the generator that draws the errors
    options: Mapping[str, Any] = field(default_factory=dict)  # of the `Bootstrap`

    @cached_property
    def trace(self) -> Trace:
        """The pilot's criterion, the left-out deviance as a criterion, edf, and the deviance."""
        likelihood = self.likelihood

        def figures(k: float) -> list[float]:
            validated, working = likelihood.validated(k), likelihood.path.at(k)
            both = validated
            if not likelihood.splitter.shared_errors:
                both = (validated + likelihood.marginal(k)) / 2
            return [both, validated, float(likelihood.spectrum(k).edf(k)), working.deviance]

        return likelihood.trace(figures).fine()

    @cached_property
    def pilot_k(self) -> float:
        if not len(self.likelihood.null.d):
            return 0.0
        log_ks, (criterion, _, edf, _) = self.trace
        if len(log_ks) == 1:
            return float(np.exp(log_ks[0]))
        edf = np.minimum.accumulate(edf)
        prior = np.finfo(float).tiny - np.gradient(edf)  # never 0, even where edf stands still
        mean_edf = averaging.posterior(prior, criterion) @ edf
        return float(np.exp(np.interp(-mean_edf, -edf, log_ks)))

    @cached_property
    def bootstrap(self) -> Bootstrap:
        likelihood, k = self.likelihood, self.pilot_k
        working = likelihood.path.at(k)
        problem = working.moving(k) if len(working.moving(k).spectrum.d) else working.problem
        splitter, rng = splitter_of(problem.source), default_rng()
        rng.bit_generator.state = self.state
        if splitter.shared_errors:
            test_mse = bootstrap_of(problem, rng).validation.mse(np.array([k]))[0]
            pilot = dependent_pilot(problem.spectrum, k, test_mse)
        elif isinstance(likelihood.solver.family, Squares):  # least squares within bounds
            pilot = independent_pilot(problem.spectrum, np.asarray(k))
        else:
            s2 = likelihood.solver.known_dispersion or _weighted_left_out(problem, k)
            pilot = Pilot.at(problem.spectrum, k, s2)
        return bootstrap_of(problem, rng, splitter, given=pilot, **self.options)

    @property
    def unbound_share(self) -> float:
        """1 if bounds hold nothing at the pilot, and falling to 0 where they take a whole df."""
        k = self.pilot_k
        working = self.likelihood.path.at(k)
        taken = working.problem.spectrum.edf(k) - working.moving(k).spectrum.edf(k)
        return float(np.clip(1 - taken, 0, 1))

    @property
    def _evenness(self) -> float:
        """The evidence of a mean deviance, over that of as many normal errors. Their squares have
        ``variance = 2 mean^2``. Where a few huge counts make up the deviance, it says far less."""
        if self.likelihood.solver.known_dispersion:
            return 1.0
        total, count, squared = self.likelihood.held_out.deviances(self.pilot_k).sum(axis=0)
        if not 0 < squared < np.inf:
            return 1.0
        return 2 / max(squared * count / total**2 - 1, 2)

    def guarded(self, k: float) -> tuple[float, float]:
        """The k to use in place of this one, and how far it was refuted, from 0 to 1."""
        likelihood = self.likelihood
        if not len(likelihood.null.d):
            return k, 0.0
        log_ks, (_, validated, _, deviance) = self.trace
        ks, df = np.exp(log_ks), likelihood.df
        own = float(np.interp(k, ks, validated))
        if k > ks[-1]:
            own = likelihood.validated(k)
        rivals = (validated - own) * self._evenness
        if likelihood.splitter.leaves_one_row_out:
            rivals[ks < k] += _FOR_ONE_STEP
        if known := likelihood.solver.known_dispersion:
            rivals += _PER_MISSING * (_LEAST_DEVIANCE - deviance / known).clip(0)
        shrinkage = likelihood.null.shrinkage(ks)
        grid = KGrid(log_ks, shrinkage, in_range=np.ones(len(ks), bool), shrunk=np.ones((), bool))
        guard = Guard(grid, df, rivals).within(0.0, self.options.get("k_max", np.inf))
        # The rivals are measured from k's own deviance, which an error of 1 puts at 0.
        share = guard.refutation(np.array([k]), np.ones(1)).item()
        return guard.moved(k, share) if share else k, share


def _weighted_left_out(problem: Problem, k: float) -> float:
    total, weight = problem.rotated.total(partial(_sums, problem.spectrum, k))
    return float(total / weight) if weight else 0.0


def _sums(spectrum: Spectrum, k: float, rows: Floats) -> Floats:
    leverage, shrinkage = Leverage.of(rows, spectrum), spectrum.least_shrinkage(np.array([k]))
    weights = (1 - shrinkage[0]) @ leverage.u2
    return np.array([weights @ leverage.left_out(shrinkage, spectrum.c)[0] ** 2, weights.sum()])
