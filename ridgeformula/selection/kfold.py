"""K-fold cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ridgeformula.core.batch import MAX_FOLDS
from ridgeformula.core.problem import Problem
from ridgeformula.core.search import Score
from ridgeformula.errors import RidgeError, as_penalties, check_choice, check_count
from ridgeformula.resampling.assessment import Assessment, bootstrap_of
from ridgeformula.resampling.bootstrap import require_rows
from ridgeformula.resampling.likelihood import Likelihood
from ridgeformula.resampling.refit_assessment import (
    RefitAssessment,
    deviance_curve,
    least_deviance,
)
from ridgeformula.resampling.refit_bootstrap import RefitBootstrap
from ridgeformula.resampling.splits import Splits
from ridgeformula.resampling.splitters import Splitter, given_folds, random_folds
from ridgeformula.resampling.validation import CrossValidation
from ridgeformula.selection.base import Curve, Method, Selection, best_k, display_grid


@dataclass(frozen=True, eq=False)
class KFold(Method):
    """Choose k by k-fold cross-validation. The columns keep the scale of the whole data.

    Parameters
    ----------
    n_folds : int, default 10
        How many folds to make: of random rows, of whole groups, or forward in time, as the model
        has them.
    folds : str, array-like, splitter or list of pairs, optional
        Your own folds instead: a column's name, a label for each row, a scikit-learn splitter, or
        (train, test) pairs of positions in the table. A Series is aligned by index. They become
        the fit's splits, so `msep` is their cross-validated error.
    ks : array-like, optional
        Try only these values of k.
    rule : {"min", "1se"}
        Take the k with the least error, or the largest k within one standard error of that.

    Raises
    ------
    RidgeError
        If both `n_folds` and `folds` are given.

    Examples
    --------
    >>> model.fit(KFold(folds=data.index % 5, ks=[0.1, 1, 10, 100])).k
    10.0
    """

    n_folds: int | None = None
    folds: Any = field(default=None, repr=False)
    ks: ArrayLike | None = field(default=None, repr=False)
    rule: Literal["min", "1se"] = "min"

    def __post_init__(self) -> None:
        if self.n_folds is not None:
            check_count("n_folds", self.n_folds, least=2, most=MAX_FOLDS)
            if self.folds is not None:
                raise RidgeError("n_folds and folds each set the folds. Give only one of them.")
        check_choice("rule", self.rule, ("min", "1se"))
        if isinstance(self.folds, Iterator):  # as from a splitter's split(), which runs out
            object.__setattr__(self, "folds", list(self.folds))
        if self.ks is not None:
            object.__setattr__(self, "ks", np.unique(as_penalties("ks", self.ks)))

    def with_columns(self, column: Callable[[str], Any]) -> Self:
        return replace(self, folds=column(self.folds)) if isinstance(self.folds, str) else self

    @property
    def keeps_to_bounds(self) -> bool:
        return True

    def select(self, problem: Problem, rng: Generator) -> Selection:
        require_rows(problem, "K-fold cross-validation", spare=2)
        spectrum = problem.spectrum
        splitter = self._splitter(problem, rng)
        validation = CrossValidation(Splits(problem, splitter))
        if self.ks is None:
            k = best_k(validation.mse, spectrum)
            if self.rule == "1se":
                ks = np.append(display_grid(spectrum, k), np.inf)
                k = _one_se(validation.curve(ks), k, validation.mse)
            curve = validation.curve(display_grid(spectrum, k))
        else:
            ks = np.asarray(self.ks, float)
            if ks[-1] < spectrum.k_floor:
                ks = np.append(ks, spectrum.k_floor)
            curve = validation.curve(ks)
            k = float(ks[np.where(ks < spectrum.k_floor, np.inf, curve.scores).argmin()])
            k = _one_se(curve, k) if self.rule == "1se" else k
        own = None if self.folds is None else Assessment(bootstrap_of(problem, rng), k, validation)
        return Selection(k, "k-fold CV", self._settings(splitter), curve, curve.at(k), own)

    def select_by_refits(self, likelihood: Likelihood, rng: Generator) -> Selection:
        splitter = self._splitter(likelihood.solver.reduced.problem, rng)
        on_folds = replace(likelihood, splitter=splitter)
        if self.ks is None:
            k, curve = least_deviance(on_folds)
        else:
            curve = deviance_curve(on_folds, np.asarray(self.ks, float))
            k = float(curve.ks[curve.scores.argmin()])
        k = _one_se(curve, k) if self.rule == "1se" else k
        own = None
        if self.folds is not None:
            own = RefitAssessment(RefitBootstrap(likelihood, rng.bit_generator.state), on_folds, k)
        return Selection(k, "k-fold CV", self._settings(splitter), curve, assessment=own)

    def _splitter(self, problem: Problem, rng: Generator) -> Splitter:
        if self.folds is None:
            return random_folds(problem, self.n_folds, rng)
        return given_folds(problem, self.folds)

    def _settings(self, splitter: Splitter) -> str:
        return splitter.description + ", one-standard-error rule" * (self.rule == "1se")


def _one_se(curve: Curve, best: float, score: Score | None = None) -> float:
    """The largest k within a standard error of the best. `score` finds it between grid points."""
    if curve.errors is None:
        raise RidgeError("The one-standard-error rule needs at least two folds. Use rule='min'.")
    at = np.searchsorted(curve.ks, best)
    limit = curve.scores[at] + curve.errors[at]
    ks, scores = curve.ks, curve.scores
    for _ in range(6):  # each round cuts the step in log k into 11, which leaves six digits
        last = int(np.flatnonzero(scores <= limit).max(initial=0))
        k = float(ks[last])
        if score is None or last + 1 == len(ks) or not 0 < k < ks[last + 1] < np.inf:
            break
        ks = np.geomspace(k, ks[last + 1], 12)
        scores = score(ks)
    return k
