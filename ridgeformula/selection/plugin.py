"""The classical rules, which put the OLS fit into a formula for k."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import squares
from ridgeformula.core.problem import Problem
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.errors import RidgeError
from ridgeformula.selection.base import Method, Selection


@dataclass(frozen=True)
class HKB(Method):
    """Hoerl, Kennard and Baldwin's rule in MASS's form: ``(p - 2) s^2 / ||b||^2``."""

    def select(self, problem: Problem, rng: Generator) -> Selection:
        spectrum = problem.spectrum
        return _rule("HKB", spectrum, float(squares(spectrum.c / spectrum.d)))


@dataclass(frozen=True)
class LW(Method):
    """Lawless and Wang's rule in MASS's form: ``(p - 2) s^2 n / ||X b||^2``."""

    def select(self, problem: Problem, rng: Generator) -> Selection:
        spectrum = problem.spectrum
        # MASS's n is a column's sum of squares. Taken as that, it suits weights and any scaling.
        length = float(squares(spectrum.d)) / max(len(problem.penalty.penalized), 1)
        return _rule("LW", spectrum, float(squares(spectrum.c)) / (length or 1.0))


def _rule(name: str, spectrum: Spectrum, signal: float) -> Selection:
    if not spectrum.ols_df:
        raise RidgeError(
            f"{name} needs the error variance of an OLS fit, and OLS passes through all "
            f"{spectrum.nobs} rows. Use 'prk', 'gcv', 'loocv' or 'reml'."
        )
    if len(spectrum.d) < 2:
        raise RidgeError(
            f"{name} has the factor p - 2, so it needs at least two penalised predictors. "
            "Use 'prk', 'gcv', 'loocv' or 'reml'."
        )
    noise = (len(spectrum.d) - 2) * spectrum.ols_rss / spectrum.ols_df
    return Selection(max(noise / signal, spectrum.k_floor) if signal else np.inf, name)
