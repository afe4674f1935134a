"""The criteria for k of a family, which take a fit at each k. Each is a deviance: minus twice a log
likelihood, in which a difference of 4 is significant.

With D the family's deviance and d, s the singular values and shrinkages of the working problem,

    marginal(k)  = D + k ||b||^2 - sum(log s) + log det of the unpenalised columns' cross-products
    validated(k) = D of the rows that were left out.

The first is Laplace's approximation to REML's. Where the dispersion is estimated, each D gives way
to its logarithm times its degrees of freedom. Both are smooth in log k, so they are found at knots
that are far apart, and interpolated.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgeformula.core import criteria
from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.core.spectrum import LEAST_DF, Spectrum
from ridgeformula.resampling.grid import log_error
from ridgeformula.resampling.held_deviance import ROUGH, HeldOut, Path
from ridgeformula.resampling.splitters import Splitter
from ridgeformula.solvers.reweighted import Reweighted

_STEP = 1.1  # between knots, in log k: a third of the distance to a criterion's poles
_FINE = 25  # points for each step
_ABOVE = 100  # times the largest d^2: the highest knot, where 1% of any axis is left
_BELOW = 1000  # the least d^2 over the lowest knot, unless the fit is nearly exact
_BELOW_EXACT = 1e8  # and if it is
_LEAST_LOST = 0.005  # a k that takes away less edf is as good as 0
_NOTHING_LEFT = 1.0  # of a deviance in units of the dispersion: the rows are as good as separated
_RISE = 16.0  # above a criterion's least, beyond which a k has no weight
_PER_ROW = 0.002  # a gain of less than this share of the error is of no consequence
_WORST = 1e12  # stands in for the deviance of a prediction that overflows
PRECISE = 1e-10  # the gain at which fits stop while a minimum is located, to about five digits


class Trace(NamedTuple):
    """Figures of the fits along k."""

    log_ks: Floats  # rising
    values: Floats  # (figures, ks)

    def fine(self) -> Trace:
        from scipy.interpolate import CubicSpline, PchipInterpolator

        if len(self.log_ks) < 2:
            return self
        log_ks = np.linspace(self.log_ks[0], self.log_ks[-1], _FINE * (len(self.log_ks) - 1) + 1)
        # A spline is the more accurate, but would swing far after a prediction that blew up.
        smooth, safe = (
            kind(self.log_ks, self.values, axis=1)(log_ks)
            for kind in (CubicSpline, PchipInterpolator)
        )
        return Trace(log_ks, smooth.clip(safe - _RISE / 4, safe + _RISE / 4))


@dataclass(frozen=True)
class Likelihood:
    """What a method is given for a family or bounds, in place of a `Problem`."""

    solver: Reweighted
    splitter: Splitter

    @cached_property
    def path(self) -> Path:
        return Path(self.solver.reduced)

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut(self.path, self.splitter)

    @property
    def problem(self) -> Problem:
        return self.solver.problem

    def spectrum(self, k: float) -> Spectrum:
        """Of the working problem at k. With bounds it only guides the search, and `null` serves."""
        return self.null if self.solver.bounds else self.path.at(k).problem.spectrum

    @cached_property
    def null(self) -> Spectrum:
        """Of the working problem at k = inf."""
        return self.path.at(np.inf).problem.spectrum

    def marginal(self, k: float, tolerance: float = ROUGH) -> float:
        working, known = self.path.at(k, tolerance), self.solver.known_dispersion
        spectrum, objective = working.moving(k).spectrum, working.least(k)
        log_det = (
            2 * np.log(spectrum.axes.unpenalized.d).sum() - np.log(spectrum.shrinkage(k)).sum()
        )
        if known:
            return float(objective / known + log_det)
        df = (spectrum if working.bounded is None else self.null).df_total
        return float(df * log_error(np.asarray(objective)) + log_det)

    def validated(self, k: float, tolerance: float = ROUGH) -> float:
        return self.as_deviance(self.held_out.mean(k, tolerance))

    @property
    def df(self) -> float:
        """About how many independent rows are left out."""
        return min(self.splitter.df, self.problem.nobs)

    def as_deviance(self, mean: float) -> float:
        known = self.solver.known_dispersion
        if known and not self.splitter.shared_errors:
            return min(self.df * mean / known, _WORST)
        return self.df * float(log_error(np.asarray(min(mean, _WORST**10))))

    def trace(self, figures: Callable[[float], Sequence[float]], rise: float = _RISE) -> Trace:
        """At every knot that could matter to the first of these figures, a criterion."""
        null, found = self.null, {}
        least = max(null.d[-1] ** 2 / _BELOW_EXACT, min(null.least_k, null.d[0] ** 2))
        highest, lowest = np.log([_ABOVE * null.d[0] ** 2, least])
        knots = np.arange(highest, lowest, -_STEP)

        def has_risen(at: int) -> bool:
            found[at] = list(figures(float(np.exp(knots[at]))))
            return found[at][0] > min(values[0] for values in found.values()) + rise

        # The working problem at k = inf tells about where the weight lies.
        allowed = knots[knots > np.log(max(null.k_floor, null.d[-1] ** 2 / _BELOW))]
        with np.errstate(divide="ignore"):
            rough = criteria.reml(null, null.shrinkage(np.exp(allowed)))
        first = int(rough.argmin()) if len(rough) else 0
        for at in range(first, len(knots)):
            if self._is_lowest(has_risen(at), float(np.exp(knots[at]))):
                break
        for at in range(first - 1, -1, -1):
            if has_risen(at):
                break
        order = sorted(found, reverse=True)
        return Trace(knots[order], np.array([found[at] for at in order]).T)

    def _is_lowest(self, has_risen: bool, k: float) -> bool:
        """A criterion that has risen may fall again, until the data have nothing more to give."""
        spectrum, working = self.spectrum(k), self.path.at(k)
        known, next_k = self.solver.known_dispersion, k / np.exp(_STEP)
        if spectrum.df_resid(next_k) < LEAST_DF:
            return True
        if known and working.deviance < _NOTHING_LEFT * known:
            return True
        rss = spectrum.rss(k)
        to_gain = rss - spectrum.ols_rss
        if spectrum.shrinkage(k).sum() < _LEAST_LOST or next_k < self.null.d[-1] ** 2 / _BELOW:
            # With hardly any noise, even this little shrinkage costs more than one row's error.
            return bool(known or has_risen or not spectrum.ols_df or to_gain < rss / spectrum.nobs)
        return has_risen and to_gain < _PER_ROW * rss

    def minimize(self, criterion: Callable[..., float], trace: Trace) -> float:
        """The k with the least of a criterion, given that it is the trace's first figure."""
        from scipy.optimize import minimize_scalar

        best, last = int(trace.values[0].argmin()), len(trace.log_ks) - 1
        if best == last and criterion(np.inf) <= trace.values[0, best]:
            return np.inf
        if not last:
            return float(np.exp(trace.log_ks[0]))
        found = minimize_scalar(
            lambda log_k: criterion(float(np.exp(log_k)), PRECISE),
            bounds=trace.log_ks[[max(best - 1, 0), min(best + 1, last)]],
            options={"xatol": 1e-4},
        )
        return float(np.exp(found.x))
