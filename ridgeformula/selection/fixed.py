"""A penalty that the user sets."""

from __future__ import annotations

from dataclasses import dataclass

from numpy.random import Generator

from ridgeformula.core.problem import Problem
from ridgeformula.errors import RidgeError
from ridgeformula.selection.base import Selection


@dataclass(frozen=True)
class FixedK:
    k: float
    method: str = "fixed k"

    def select(self, problem: Problem, rng: Generator) -> Selection:
        return Selection(self.k, self.method)


@dataclass(frozen=True)
class FixedEDF:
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
