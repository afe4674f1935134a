"""A penalty that the user sets."""

from __future__ import annotations

from dataclasses import dataclass

from numpy.random import Generator

from ridgeformula.core.problem import Problem
from ridgeformula.errors import RidgeError
from ridgeformula.resampling.bootstrap import Bootstrap
from ridgeformula.selection.base import Method, Selection


@dataclass(frozen=True)
class FixedK(Method):
    k: float
    method: str = "fixed k"

    def select(self, problem: Problem, rng: Generator) -> Selection:
        return Selection(self.k, self.method)

    def reselect(self, common: Selection, bootstrap: Bootstrap, rng: Generator) -> Selection:
        return common


@dataclass(frozen=True)
class FixedEDF(Method):
    edf: float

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
