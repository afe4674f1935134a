"""Generalised cross-validation."""

from __future__ import annotations

from dataclasses import dataclass

from numpy.random import Generator

from ridgeformula.core import criteria
from ridgeformula.core.arrays import Floats
from ridgeformula.core.problem import Problem
from ridgeformula.errors import check_choice
from ridgeformula.resampling.bootstrap import require_rows
from ridgeformula.selection.base import Curve, Method, Selection, best_k, display_grid


@dataclass(frozen=True)
class GCV(Method):
    """Choose k by generalised cross-validation: minimise ``n RSS / (n - edf)^2``.

    Parameters
    ----------
    count_intercept : bool
        True is mgcv's form. False leaves the intercept out of edf, as MASS and the PrK paper
        do; that form runs to the smallest k allowed when p >= n - 1.

    Examples
    --------
    >>> round(model.fit(GCV()).k, 2), round(model.fit(GCV(count_intercept=False)).k, 2)
    (7.1, 6.87)
    """

    count_intercept: bool = True

    def __post_init__(self) -> None:
        check_choice("count_intercept", self.count_intercept, (True, False))

    @property
    def merges_copies(self) -> bool:
        return self.count_intercept  # the other form is there to reproduce MASS and the paper

    def select(self, problem: Problem, rng: Generator) -> Selection:
        require_rows(problem, "GCV", spare=2)
        spectrum = problem.spectrum
        uncounted = problem.penalty.intercept and not self.count_intercept

        def score(ks: Floats) -> Floats:
            return spectrum.nobs * criteria.gcv(spectrum, spectrum.shrinkage(ks), uncounted)

        k = best_k(score, spectrum)
        ks = display_grid(spectrum, k)
        curve = Curve("GCV score", ks, score(ks))
        return Selection(k, "GCV", "intercept not counted" * uncounted, curve, curve.at(k))
