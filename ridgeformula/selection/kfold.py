"""K-fold cross-validation."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.problem import Problem
from ridgeformula.core.search import Score
from ridgeformula.core.splits import Loss, RotatedRows, Splits
from ridgeformula.errors import RidgeError, as_penalties, check_choice, check_count
from ridgeformula.progress import track
from ridgeformula.selection.base import Curve, Selection, best_k, display_grid, require_rows

MAX_FOLDS = 10_000


@dataclass(frozen=True, eq=False)
class KFold:
    """Choose k by k-fold cross-validation. The columns keep the scale of the whole data.

    Parameters
    ----------
    n_folds : int
        How many random folds to make.
    folds : array-like, optional
        A label for each row instead, for fixed or grouped folds. A Series is aligned by index.
    ks : array-like, optional
        Try only these values of k.
    rule : {"min", "1se"}
        Take the k with the least error, or the largest k within one standard error of that.

    Examples
    --------
    >>> model.fit(KFold(folds=data.index % 5, ks=[0.1, 1, 10, 100])).k
    10.0
    """

    n_folds: int = 10
    folds: Any = field(default=None, repr=False)
    ks: Any = field(default=None, repr=False)
    rule: Literal["min", "1se"] = "min"

    def __post_init__(self) -> None:
        check_count("n_folds", self.n_folds, least=2, most=MAX_FOLDS)
        check_choice("rule", self.rule, ("min", "1se"))
        if self.ks is not None:
            object.__setattr__(self, "ks", np.unique(as_penalties("ks", self.ks)))

    def select(self, problem: Problem, rng: Generator) -> Selection:
        require_rows(problem, "K-fold cross-validation", spare=2)
        spectrum = problem.spectrum
        losses, sizes = _fold_losses(*self._folds(problem, rng))

        def fold_means(ks: Floats) -> Floats:
            return np.array([loss(ks)[0, 0] for loss in losses]) / sizes[:, None]

        def score(ks: Floats) -> Floats:
            return sizes @ fold_means(ks) / sizes.sum()

        def curve_at(ks: Floats) -> Curve:
            means = fold_means(ks)
            mean = sizes @ means / sizes.sum()
            variance = sizes @ (means - mean) ** 2 / sizes.sum()
            return Curve("Cross-validated MSE", ks, mean, np.sqrt(variance / (len(sizes) - 1)))

        if self.ks is None:
            k = best_k(score, spectrum)
            if self.rule == "1se":
                k = _one_se(curve_at(np.append(display_grid(spectrum, k), np.inf)), k, score)
            curve = curve_at(display_grid(spectrum, k))
        else:
            curve = curve_at(self.ks)
            k = float(self.ks[curve.scores.argmin()])
            k = _one_se(curve, k) if self.rule == "1se" else k
        settings = f"{len(sizes)} {'random' if self.folds is None else 'given'} folds"
        settings += ", one-standard-error rule" * (self.rule == "1se")
        return Selection(k, "k-fold CV", settings, curve, curve.at(k))

    def _folds(self, problem: Problem, rng: Generator) -> tuple[RotatedRows, Ints]:
        """Groups of rows, and the fold of each group."""
        if self.folds is None:
            if self.n_folds > problem.nobs:
                raise RidgeError(
                    f"{self.n_folds} folds need as many rows, and there are {problem.nobs}. "
                    "Use KFold(n_folds=...) with fewer, or 'loocv'."
                )
            if problem.rows.real:
                return problem.rotated, rng.permutation(problem.nobs) % self.n_folds
            seed = int(rng.integers(2**63))
            return problem.regrouped(self.n_folds, seed), np.arange(self.n_folds)
        labels = problem.source.codes(self.folds, "folds")
        count = int(labels.max()) + 1
        if count > MAX_FOLDS:
            raise RidgeError(f"folds has {count:,} labels; the limit is {MAX_FOLDS:,}. Merge some.")
        if problem.rows.real:
            return problem.rotated, labels
        return problem.regrouped(count, labels), np.arange(count)


def _fold_losses(rows: RotatedRows, labels: Ints) -> tuple[list[Loss], Floats]:
    """The loss and the size of each fold that holds something to predict."""
    losses, sizes = [], []
    for fold in track(range(int(labels.max()) + 1), "Folds"):
        held = labels == fold
        if held.all() or not rows.counts[held].any():
            continue
        split = Splits.of(rows, np.flatnonzero(~held)[None], np.flatnonzero(held)[None])
        if split.n_test[0] > 0:
            losses.append(split.loss(rows.observed(split.train), rows.observed(split.test)))
            sizes.append(split.n_test[0])
    if len(losses) < 2:
        raise RidgeError(
            "Cross-validation needs at least two folds whose rows the other folds can predict. "
            "Give folds more than one label, and do not make each fold an unpenalised level."
        )
    return losses, np.array(sizes)


def _one_se(curve: Curve, best: float, score: Score | None = None) -> float:
    """The largest k within a standard error of the best. `score` finds it between grid points."""
    assert curve.errors is not None
    at = np.searchsorted(curve.ks, best)
    limit = curve.scores[at] + curve.errors[at]
    ks, scores = curve.ks, curve.scores
    for _ in range(6):
        last = int(np.flatnonzero(scores <= limit).max(initial=0))
        k = float(ks[last])
        if score is None or last + 1 == len(ks) or not 0 < k < ks[last + 1] < np.inf:
            break
        ks = np.geomspace(k, ks[last + 1], 12)
        scores = score(ks)
    return k
