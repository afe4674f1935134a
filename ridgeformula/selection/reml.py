"""Restricted maximum likelihood."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.resampling.bootstrap import require_rows
from ridgeformula.selection.base import Curve, Selection, best_k, display_grid


@dataclass(frozen=True)
class REML:
    """Treat the coefficients as random effects, and take k as the ratio of the two variances."""

    def select(self, problem: Problem, rng: Generator) -> Selection:
        require_rows(problem, "REML", spare=2)
        spectrum = problem.spectrum
        d2, df = spectrum.d**2, spectrum.n_distinct - spectrum.n_unpenalized
        if not len(d2) or (spectrum.ols_df and not spectrum.ols_rss):
            return Selection(
                spectrum.k_floor, "REML"
            )  # nothing to shrink, or no noise to shrink away

        def score(ks: Floats) -> Floats:
            """Minus the log likelihood, up to a constant, with the error variance profiled out."""
            penalized_rss = spectrum.ols_rss + spectrum.shrinkage(ks) @ spectrum.c**2
            value: Floats = df * np.log(penalized_rss / df) + np.log1p(d2 / ks[..., None]).sum(-1)
            return value / 2

        # At a minimum, k = edf of the slopes * error variance / ||b||^2. That bounds k from below,
        # and keeps the search away from the score's pole at 0.
        lower = spectrum.k_floor
        if spectrum.ols_df:
            ols_length = max(float(spectrum.c**2 @ (1 / d2)), np.finfo(float).tiny ** 0.5)
            lower = max(lower, min(spectrum.ols_rss / df / ols_length, d2[0]) / 4)
        k_range = spectrum.k_range(lower)
        k = best_k(score, spectrum, replace(k_range, small=min(lower, d2[-1])))
        ks = display_grid(spectrum, k)
        return Selection(k, "REML", "", Curve("Negative log likelihood (REML)", ks, score(ks)))
