"""How well a family's or a bounded fit predicts the rows left out, whatever chose its k."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.family import Squares
from ridgeformula.resampling.assessment import msep_with_learning
from ridgeformula.resampling.curves import Curve, display_grid
from ridgeformula.resampling.likelihood import PRECISE, Likelihood, Trace
from ridgeformula.resampling.refit_bootstrap import RefitBootstrap

_MEAN = "Mean left-out deviance"
_DISPLAYED = 8  # fits for a curve, at least; between them it is interpolated
_POINTS = 60  # of an interpolated curve, enough to look smooth


@dataclass(frozen=True)
class RefitAssessment:
    """The members of `Assessment`. `msep` is the left-out deviance over the null model's."""

    bootstrap: RefitBootstrap
    likelihood: Likelihood  # on the splits that give the error
    k: float
    learnt: float = 0.0  # how many ratios of penalties were in effect learnt from y
    overruled: bool = False  # whether the left-out errors chose k, and not the bootstrap

    @property
    def _is_squares(self) -> bool:
        """Least squares within bounds keeps the MSEP of least squares, over var(y)."""
        return isinstance(self.likelihood.solver.family, Squares)

    @property
    def df(self) -> float | None:
        return self.likelihood.splitter.df if self._is_squares else None

    @cached_property
    def yardstick(self) -> float:
        problem = self.likelihood.problem
        if not (self._is_squares and problem.source.n_times):
            return 1.0
        return float(self.null.held_out.mean(np.inf) / problem.y_variance) or 1.0

    def _named(self, name: str) -> str:
        if not self._is_squares:
            return f"{name} deviance / null model's"
        over = "past mean's" if self.likelihood.problem.source.n_times else "var(y)"
        return f"{name} MSE / {over}"

    @property
    def splits(self) -> str:
        splitter = self.likelihood.splitter
        return "approximate leave-one-out" if splitter.leaves_one_row_out else splitter.description

    @cached_property
    def null(self) -> Likelihood:
        """Of the intercept and the offset alone."""
        solver = self.likelihood.solver
        problem = solver.problem.without_predictors()
        return replace(self.likelihood, solver=replace(solver, problem=problem, bounds=None))

    @cached_property
    def deviance(self) -> float:
        """The mean over the rows that were left out. Each learnt ratio costs one coefficient."""
        mean = self.likelihood.held_out.mean(self.k)
        return msep_with_learning(self.learnt, self.likelihood.problem.nobs, mean)

    @cached_property
    def msep(self) -> float:
        if self._is_squares:
            return float(self.deviance / self.likelihood.problem.y_variance / self.yardstick)
        return self.deviance / self.null.held_out.mean(np.inf)

    @cached_property
    def curve(self) -> Curve:
        likelihood = self.likelihood
        knots = np.exp(self.bootstrap.trace.log_ks) if len(likelihood.null.d) else np.ones(1)
        shown = display_grid(likelihood.null, self.k)
        low, high = np.log([knots[0], max(shown[shown < np.inf][-1], knots[-1])])
        log_ks = np.linspace(low, high, max(int(high - low), _DISPLAYED))
        means = [likelihood.held_out.mean(k) for k in np.exp(log_ks[::-1]).tolist()][::-1]
        curve = curve_of(
            self._named("Left-out"),
            Trace(log_ks, np.array([means])),
            self.k,
            likelihood.held_out.mean(self.k),
        )
        return curve.through(self.k, self.msep)

    @cached_property
    def criterion(self) -> Curve:
        """What PrK minimised, on the scale of `msep`."""
        if self.overruled:
            return self.curve
        curve = self.bootstrap.bootstrap.curve(self.curve.ks)
        return replace(curve.through(self.k, self.msep), name=self._named("Bootstrap"))

    @property
    def ks(self) -> Floats:
        return self.bootstrap.bootstrap.ks


def curve_of(name: str, trace: Trace, k: float, at_k: float) -> Curve:
    """From the trace of a score, and perhaps its error, with the exact score at k put in."""
    from scipy.interpolate import PchipInterpolator

    log_ks, values = trace.log_ks, trace.values.clip(max=np.finfo(float).max ** 0.5)
    if len(log_ks) > 1:
        log_ks = np.linspace(log_ks[0], log_ks[-1], _POINTS)
        values = PchipInterpolator(trace.log_ks, values, axis=1)(log_ks)
    ks = np.exp(log_ks)
    ks, values = ks[ks != k], values[:, ks != k]
    at = int(np.searchsorted(ks, k))
    errors = np.insert(values[1], at, np.interp(k, ks, values[1])) if len(values) > 1 else None
    return Curve(name, np.insert(ks, at, k), np.insert(values[0], at, at_k), errors)


def least_deviance(likelihood: Likelihood) -> tuple[float, Curve]:
    """The k with the least left-out deviance, and its mean along k."""
    if not len(likelihood.null.d):
        return 0.0, deviance_curve(likelihood, np.zeros(1))
    held_out = likelihood.held_out

    def figures(k: float) -> list[float]:
        mean, *error = held_out.mean_and_error(k)
        return [likelihood.as_deviance(mean), mean, *error]

    trace = likelihood.trace(figures, rise=np.inf)
    k = likelihood.minimize(likelihood.validated, trace)
    return k, curve_of(_MEAN, trace._replace(values=trace.values[1:]), k, held_out.mean(k))


def deviance_curve(likelihood: Likelihood, ks: Floats) -> Curve:
    """The mean left-out deviance at these rising ks."""
    figures = [likelihood.held_out.mean_and_error(k, PRECISE) for k in ks[::-1].tolist()]
    return Curve(_MEAN, ks, *np.array(figures[::-1]).T)
