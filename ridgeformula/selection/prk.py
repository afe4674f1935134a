"""PrK: the k that predicts best in a bootstrap."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
from numpy.random import Generator

from ridgeformula.core.arrays import Floats, chunks
from ridgeformula.core.family import Squares
from ridgeformula.core.problem import Problem
from ridgeformula.errors import RidgeError, as_penalty, check_choice, check_count, check_share
from ridgeformula.resampling.assessment import Assessment, bootstrap_of
from ridgeformula.resampling.bootstrap import Bootstrap, require_rows
from ridgeformula.resampling.leave_one_out import LeaveOneOutBootstrap
from ridgeformula.resampling.likelihood import Likelihood
from ridgeformula.resampling.refit_assessment import RefitAssessment
from ridgeformula.resampling.refit_bootstrap import RefitBootstrap
from ridgeformula.resampling.splitters import at_random
from ridgeformula.selection.base import JointSelection, Method, Selection


@dataclass(frozen=True)
class PrK(Method):
    """Choose k by the PrK bootstrap.

    A pilot fit stands in for the truth, and new responses are its fitted values plus resampled
    errors. PrK takes the k that predicts them best on rows that were left out of the fit.

    Parameters
    ----------
    n_splits, n_reps : int
        ``n_splits * n_reps`` responses are drawn, and each has its own best k, called k_i.
        With `test_size`, there are `n_reps` for each of `n_splits` random splits.
    test_size : float, optional
        Test on this share of the rows, at random, as in the paper. By default the splits are the
        model's: each row left out in turn, or by group, or forward in time.
    statistic : {"msep", "mean", "median"} or callable
        "msep" takes the k with the least mean squared error of prediction. The others reduce
        the k_i to one number. Some k_i are infinite, so "mean" needs a finite `k_max`.
    pilot : {"ridge", "ols"}
        "ridge" rescales its residuals to the error variance, and exists when p >= n too.
    k_max : float
        The largest k to consider.

    See Also
    --------
    RidgeResults.msep, RidgeResults.k_distribution

    References
    ----------
    Luebke, Czogiel and Weihs (2004), "A Computer Intensive Method for Choosing the Ridge
    Parameter", Universität Dortmund.

    Examples
    --------
    >>> results = model.fit(PrK(n_splits=50, statistic="median"), rng=1)
    >>> len(results.k_distribution)
    500
    """

    n_splits: int = 20
    n_reps: int = 10
    test_size: float | None = None
    statistic: Literal["msep", "mean", "median"] | Callable[[Floats], float] = "msep"
    pilot: Literal["ridge", "ols"] = "ridge"
    k_max: float = np.inf
    shrinks_blocks = True

    def __post_init__(self) -> None:
        check_count("n_splits", self.n_splits, most=10_000)
        check_count("n_reps", self.n_reps, most=10_000)
        if self.test_size is not None:
            check_share("test_size", self.test_size)
        check_choice("pilot", self.pilot, ("ridge", "ols"))
        if not callable(self.statistic):
            check_choice(
                "statistic (unless a function)", self.statistic, ("msep", "mean", "median")
            )
        if as_penalty("k_max", self.k_max) == 0:
            raise RidgeError("k_max must be above 0. For k = 0, use fit('ols').")
        if self.statistic == "mean" and self.k_max == np.inf:
            raise RidgeError(
                "Some k_i are infinite, so their mean is set by where the search stops. "
                "Give a finite k_max, as PrK.paper() does, or use statistic='msep' or 'median'."
            )

    @classmethod
    def paper(cls) -> PrK:
        """The settings that reproduce the paper, which also has ``standardize=False``.

        Examples
        --------
        >>> PrK.paper().statistic, PrK.paper().pilot, PrK.paper().k_max
        ('mean', 'ols', 1000.0)
        """
        return cls(test_size=1 / 3, statistic="mean", pilot="ols", k_max=1000.0)

    @property
    def merges_copies(self) -> bool:
        return self.test_size is None or self.pilot != "ols"  # the paper takes rows as they come

    @property
    def _is_plain(self) -> bool:
        """Whether it takes the least MSEP under a ridge pilot, on the model's own splits."""
        return self.test_size is None and self.statistic == "msep" and self.pilot == "ridge"

    @property
    def keeps_to_bounds(self) -> bool:
        return self._is_plain

    def select(self, problem: Problem, rng: Generator) -> Selection:
        return self._choose(self._bootstrap(problem, rng))

    def reselect(self, common: Selection, bootstrap: Bootstrap, rng: Generator) -> Selection:
        # The pilot is the common fit's, so it sees no luck. The observed errors do, which makes
        # small ks look too good, so only a larger k can refute this one.
        return self._choose(bootstrap, only_larger=True)

    def _bootstrap(self, problem: Problem, rng: Generator) -> Bootstrap:
        require_rows(problem, "The PrK bootstrap")
        splitter = None
        if self.test_size is not None:
            if problem.source.n_groups or problem.source.n_times:
                raise RidgeError(
                    "test_size splits the rows at random, which would ignore the model's groups or "
                    "time. Use PrK() without it."
                )
            splitter = at_random(problem, self.n_splits, self.test_size, rng)
        shape = self.n_splits, self.n_reps
        return bootstrap_of(problem, rng, splitter, shape=shape, k_max=self.k_max, given=self.pilot)

    def select_jointly(self, problem: Problem, rng: Generator) -> JointSelection | None:
        if not self._is_plain or problem.source.n_groups or problem.source.n_times:
            return None
        ks, mseps = np.empty((2, len(problem.spectra)))
        assert problem.copies is not None
        alone = {at for at in range(len(ks)) if problem.copies.of_response(at) is not None}
        for part in chunks(len(ks), 4 * problem.spectrum.rank, least=16):
            stack = cast(LeaveOneOutBootstrap, self._bootstrap(problem.only(part), rng))
            alone.update((part.start + np.flatnonzero(stack.doubtful)).tolist())
            trusted, k = stack.unguarded, stack.unguarded.best_k[..., None]
            expected = trusted.msep(k) * trusted.correction[..., None]
            ks[part], mseps[part] = k[..., 0], np.maximum(expected, stack.observed(k))[..., 0]
        return JointSelection(ks, mseps, alone, self._at)

    def _at(self, problem: Problem, rng: Generator, k: float) -> Selection:
        bootstrap = self._bootstrap(problem, rng)
        return Selection(k, "PrK", self._settings, assessment=Assessment(bootstrap, k))

    def select_by_refits(self, likelihood: Likelihood, rng: Generator) -> Selection:
        if self.test_size is not None or self.pilot != "ridge":
            raise RidgeError(
                "The paper's random splits and OLS pilot are for least squares. With a family, use "
                "PrK() without test_size and pilot."
            )
        require_rows(likelihood.problem, "The PrK bootstrap")
        options = {"shape": (self.n_splits, self.n_reps), "k_max": self.k_max}
        bootstrap = RefitBootstrap(likelihood, rng.bit_generator.state, options)
        if likelihood.solver.bounds is not None:
            return self._within_bounds(bootstrap, rng)
        k, refuted = bootstrap.guarded(self._unguarded(bootstrap.bootstrap))
        assessment = RefitAssessment(bootstrap, likelihood, k, overruled=bool(refuted))
        return Selection(k, "PrK", self._described(refuted, 0.0), assessment=assessment)

    def _within_bounds(self, bootstrap: RefitBootstrap, rng: Generator) -> Selection:
        """The bootstrap refits as if there were no bounds, and would ask k for the steadiness that
        they already give. So as they bind, k moves to the pilot's, which is of the bounded fit."""
        likelihood, share = bootstrap.likelihood, bootstrap.unbound_share
        k = bootstrap.guarded(min(bootstrap.pilot_k, self.k_max))[0]
        if share:
            if isinstance(likelihood.solver.family, Squares):
                unbound = self.select(likelihood.problem, rng).k
            else:
                unbound = bootstrap.guarded(self._unguarded(bootstrap.bootstrap))[0]
            if k and share < 1:  # 0 and inf would outweigh the pilot at any share
                unbound = float(np.clip(unbound, *np.exp(bootstrap.trace.log_ks[[0, -1]])))
            k = min(k ** (1 - share) * unbound**share, self.k_max)
        settings = self._settings
        if share < 1:
            settings = "the bounds bind, so k follows the left-out errors and the likelihood"
        assessment = RefitAssessment(bootstrap, likelihood, k, overruled=True)
        return Selection(k, "PrK", settings, assessment=assessment)

    def _unguarded(self, bootstrap: Bootstrap) -> float:
        if self.statistic == "msep":
            return float(bootstrap.best_k)
        named: dict[object, Callable[[Floats], object]] = {"mean": np.mean, "median": np.median}
        statistic = self.statistic if callable(self.statistic) else named[self.statistic]
        k = as_penalty("The statistic of the k_i", statistic(bootstrap.ks.flatten()))
        return max(k, bootstrap.k_range.lower)

    def _choose(self, bootstrap: Bootstrap, only_larger: bool = False) -> Selection:
        k, k_range = self._unguarded(bootstrap), bootstrap.k_range
        k, refuted = bootstrap.guarded(k, k if only_larger else k_range.lower, k_range.upper)
        settings = self._described(refuted, bootstrap.pilot.refuted)
        assessment = Assessment(bootstrap, k, overruled=bool(refuted))
        return Selection(k, "PrK", settings, assessment=assessment)

    def _described(self, k_refuted: float, pilot_refuted: float) -> str:
        if not (k_refuted or pilot_refuted):
            return self._settings
        first = "k" if k_refuted else "pilot"
        moved = f"The observed errors refuted its first {first}, which moved towards their least"
        return f"{self._settings}. {moved}"

    @property
    def _settings(self) -> str:
        name = self.statistic if isinstance(self.statistic, str) else "custom statistic"
        splits = f"{self.n_splits} splits x {self.n_reps} responses"
        parts = [
            *([] if self.test_size is None else [splits, f"test share {self.test_size:.3g}"]),
            f"{'ridge' if self.pilot == 'ridge' else 'OLS'} pilot",
            "least MSEP" if name == "msep" else f"{name} of the k_i",
        ]
        return ", ".join(parts) + f", k <= {self.k_max:g}" * bool(self.k_max < np.inf)
