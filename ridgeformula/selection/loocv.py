"""Exact leave-one-out cross-validation."""

from __future__ import annotations

from dataclasses import dataclass

from numpy.random import Generator

from ridgeformula.core.problem import Problem
from ridgeformula.resampling.bootstrap import require_rows
from ridgeformula.resampling.likelihood import Likelihood
from ridgeformula.resampling.refit_assessment import least_deviance
from ridgeformula.resampling.splits import Splits
from ridgeformula.resampling.splitters import splitter_of
from ridgeformula.resampling.validation import CrossValidation
from ridgeformula.selection.base import Method, Selection, best_k, display_grid


@dataclass(frozen=True)
class LOOCV(Method):
    """Choose the k with the least error when each row, or each group, is left out in turn.

    With time, the splits are the model's forward blocks.
    """

    @property
    def keeps_to_bounds(self) -> bool:
        return True

    def select(self, problem: Problem, rng: Generator) -> Selection:
        require_rows(problem, "LOOCV", spare=2)
        splitter = splitter_of(problem.source)
        validation = CrossValidation(Splits(problem, splitter))
        k = best_k(validation.mse, problem.spectrum)
        curve = validation.curve(display_grid(problem.spectrum, k))
        settings = "" if splitter.leaves_one_row_out else splitter.description
        return Selection(k, "LOOCV", settings, curve, curve.at(k))

    def select_by_refits(self, likelihood: Likelihood, rng: Generator) -> Selection:
        k, curve = least_deviance(likelihood)
        splitter = likelihood.splitter
        approximate = "approximate, by one Newton step for each row"
        return Selection(
            k, "LOOCV", approximate if splitter.leaves_one_row_out else splitter.description, curve
        )
