"""A penalty that the user sets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ridgeformula.core.problem import Problem
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.bootstrap import Bootstrap
from ridgeformula.resampling.likelihood import Likelihood
from ridgeformula.selection.base import Method, Selection
from ridgeformula.solvers.reweighted import EXACT

_MOST_ROUNDS = 100  # of the search with a family, beyond which the weights will not settle
_EDF_ERROR = 1e-7  # far below the digits that a summary shows


@dataclass(frozen=True)
class FixedK(Method):
    k: float
    method: str = "fixed k"
    learns_k = False

    @property
    def given_k(self) -> float:
        return self.k

    @property
    def keeps_to_bounds(self) -> bool:
        return True

    def select(self, problem: Problem, rng: Generator) -> Selection:
        return Selection(self.k, self.method)

    def select_by_refits(self, likelihood: Likelihood, rng: Generator) -> Selection:
        return Selection(self.k, self.method)

    def reselect(self, common: Selection, bootstrap: Bootstrap, rng: Generator) -> Selection:
        return common


@dataclass(frozen=True)
class FixedEDF(Method):
    edf: float
    learns_k = False

    def select(self, problem: Problem, rng: Generator) -> Selection:
        spectrum = problem.spectrum
        least, most = spectrum.n_unpenalized, spectrum.n_unpenalized + len(spectrum.d)
        if not least <= self.edf <= most:
            raise RidgeError(
                f"edf must be from {least} (the intercept and unpenalised terms alone) to {most} "
                f"(OLS) for this model, not {self.edf:g}."
            )
        return Selection(spectrum.k_for_df_resid(spectrum.ols_df + most - self.edf), "fixed edf")

    def reselect(self, common: Selection, bootstrap: Bootstrap, rng: Generator) -> Selection:
        return self.select(bootstrap.problem, rng)

    def select_by_refits(self, likelihood: Likelihood, rng: Generator) -> Selection:
        """The working weights change with k, so the search is repeated until they settle."""
        selection = self.select(likelihood.path.at(np.inf).problem, rng)
        for _ in range(_MOST_ROUNDS):
            working = likelihood.path.at(selection.k, EXACT)
            if abs(working.problem.spectrum.edf(selection.k) - self.edf) < _EDF_ERROR:
                return selection
            selection = self.select(working.problem, rng)
        raise RidgeError(
            f"No k gives edf={self.edf:g}: near separation, the rows lose their weight. "
            "Ask for fewer."
        )
