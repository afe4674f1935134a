"""A whole way to fit a family or within bounds: from the problem of y to the working problem."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import default_rng

from ridgeformula.core.arrays import Floats
from ridgeformula.core.bounds import Bounds
from ridgeformula.core.family import Family
from ridgeformula.core.problem import Problem
from ridgeformula.resampling.held_deviance import ROUGH
from ridgeformula.resampling.likelihood import Likelihood
from ridgeformula.resampling.refit_assessment import RefitAssessment
from ridgeformula.resampling.refit_bootstrap import RefitBootstrap
from ridgeformula.resampling.splitters import in_few_folds, splitter_of
from ridgeformula.selection.base import Method
from ridgeformula.selection.outcome import Outcome
from ridgeformula.selection.reml import REML
from ridgeformula.solvers.reweighted import EXACT, Reweighted, solver_of

_FOLDS = 10  # of groups, each of which is refitted at every k
_ROUNDS = 4  # of learning the blocks' ratios on the working problem, which hardly moves after three

LearnBlocks = Callable[[Problem], tuple[Problem, float, Floats]]


def run_by_refits(
    problem: Problem,
    family: Family | None,
    bounds: Bounds | None,
    method: Method,
    learn: LearnBlocks | None,
    seed: int,
) -> Outcome:
    """k is chosen on the distinct rows, and the coefficients come from all."""
    distinct = problem.distinct
    # The blocks' ratios are those of the fit without bounds.
    if learn is None:
        penalized, learnt, ratios = distinct, 0.0, None
    elif family is None:
        penalized, learnt, ratios = learn(distinct)
    else:
        penalized, learnt, ratios = _with_blocks(
            Reweighted(distinct, family, distinct.inflation), learn
        )
    solver = solver_of(penalized, family, bounds, distinct.inflation)
    splitter = in_few_folds(distinct, splitter_of(distinct.source), _FOLDS)
    likelihood = Likelihood(solver, splitter)
    selection = method.select_by_refits(likelihood, default_rng(seed))
    k, assessment = selection.k, selection.assessment
    if not isinstance(assessment, RefitAssessment):
        bootstrap = RefitBootstrap(likelihood, default_rng(seed).bit_generator.state)
        assessment = RefitAssessment(bootstrap, likelihood, k)
    working = solver.exact(k, likelihood.path.at(k, EXACT))
    fit = solver.estimate(working, k)
    if distinct is not problem:
        whole = solver_of(problem.with_ratios_of(solver.problem.penalty), family, bounds)
        working = whole.fit(k)
        fit = whole.estimate(working, k).with_errors_of(fit)
    return Outcome(
        working.problem,
        replace(selection, assessment=None),
        replace(assessment, learnt=learnt),
        merged=penalized if fit.copies and family is None else None,
        cautious=None if ratios is None else ratios.copy,
        refitted=fit,
    )


def _with_blocks(solver: Reweighted, learn: LearnBlocks) -> tuple[Problem, float, Floats]:
    """Penalised quasi-likelihood: the ratios of least squares, on ever better working problems."""
    plain, working = solver.problem, solver.fit(np.inf, tolerance=ROUGH)
    for _ in range(_ROUNDS):
        problem, learnt, cautious = learn(working.problem.under(plain.penalty))
        k = REML().select(problem, default_rng(0)).k
        solver = replace(solver, problem=plain.under(problem.penalty))
        working = solver.fit(k, working._replace(point=None, problem=problem), ROUGH)
    return solver.problem, learnt, cautious
