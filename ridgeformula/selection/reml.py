"""Restricted maximum likelihood."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeformula.core import criteria
from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.resampling.bootstrap import require_rows
from ridgeformula.resampling.likelihood import Likelihood
from ridgeformula.resampling.refit_assessment import curve_of
from ridgeformula.selection.base import Curve, Method, Selection, best_k, display_grid


@dataclass(frozen=True)
class REML(Method):
    """Treat the coefficients as random effects, and take k as the ratio of the two variances."""

    shrinks_blocks = False

    def select(self, problem: Problem, rng: Generator) -> Selection:
        require_rows(problem, "REML", spare=2)
        spectrum = problem.spectrum
        d2, df = spectrum.d**2, spectrum.df_total
        if not len(d2) or (spectrum.ols_df and not spectrum.ols_rss):
            # There is nothing to shrink, or no noise to shrink away.
            return Selection(spectrum.k_floor, "REML")

        def score(ks: Floats) -> Floats:
            """Minus the log likelihood, up to a constant, with the error variance profiled out."""
            return (criteria.reml(spectrum, spectrum.shrinkage(ks)) - df * np.log(df)) / 2

        # At a minimum, k = edf of the slopes * error variance / ||b||^2. That bounds k from below,
        # and keeps the search away from the score's pole at 0: below d2[0] that edf is at least a
        # half, and another half is a margin.
        lower = spectrum.k_floor
        if spectrum.ols_df:
            ols_length = max(float(spectrum.c**2 @ (1 / d2)), np.finfo(float).tiny ** 0.5)
            lower = max(lower, min(spectrum.ols_rss / df / ols_length, d2[0]) / 4)
        k_range = spectrum.k_range(lower)
        k = best_k(score, spectrum, replace(k_range, small=min(lower, d2[-1])))
        ks = display_grid(spectrum, k)
        return Selection(k, "REML", "", Curve("Negative log likelihood (REML)", ks, score(ks)))

    def select_by_refits(self, likelihood: Likelihood, rng: Generator) -> Selection:
        if not len(likelihood.null.d):
            return Selection(0.0, "REML")
        trace = likelihood.trace(lambda k: [likelihood.marginal(k)])
        k = likelihood.minimize(likelihood.marginal, trace)
        curve = curve_of("Negative log likelihood (REML)", trace, k, likelihood.marginal(k))
        return Selection(k, "REML", "Laplace's approximation", curve.times(0.5))
