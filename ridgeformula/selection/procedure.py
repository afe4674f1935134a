"""A whole way to fit, as the arguments of `fit` describe it: from a problem to an `Estimate`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.random import default_rng

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.bounds import Bounds
from ridgeformula.core.family import Family
from ridgeformula.core.problem import Problem
from ridgeformula.errors import RidgeError, as_penalty, check_choice
from ridgeformula.resampling.assessment import Assessment, msep_with_learning
from ridgeformula.selection import individual
from ridgeformula.selection.arguments import as_each_k, as_method
from ridgeformula.selection.base import JointSelection, Method, Selection
from ridgeformula.selection.blocks import learn_blocks
from ridgeformula.selection.fixed import FixedEDF, FixedK
from ridgeformula.selection.individual_errors import cautious_ratios, relearnt_msep
from ridgeformula.selection.outcome import Outcome, assessed
from ridgeformula.selection.refit_procedure import LearnBlocks, run_by_refits


@dataclass(frozen=True)
class Procedure:
    method: Method
    individual: bool = False
    blocks: Mapping[str, Ints] | None = None  # each one's positions among [1, predictors]
    nesting: Floats | None = None  # of the blocks, as `learn_blocks` takes it
    ks: tuple[float, ...] = ()  # a fixed k for each response, in place of the method's
    family: Family | None = None
    bounds: Bounds | None = None

    @classmethod
    def of(
        cls,
        column: Callable[[str], Any],
        method: object = None,
        *,
        k: object = None,
        edf: object = None,
        individual: bool = False,
        blocks: Mapping[str, Ints] | None = None,
        nesting: Floats | None = None,
        responses: Sequence[str] = (),
        family: Family | None = None,
        bends: Mapping[str, Ints] | None = None,
    ) -> Procedure:
        """`column` looks up a column of the table by name. `bends` are the blocks that smooth terms
        need, which any method learns if the user gives none."""
        check_choice("individual", individual, (True, False))
        ways = {"method": method, "k": k, "edf": edf}
        given = [name for name, value in ways.items() if value is not None]
        if len(given) > 1:
            raise RidgeError(f"{' and '.join(given)} each set the penalty. Give only one of them.")
        ks = as_each_k(k, responses) if isinstance(k, Iterable) and not isinstance(k, str) else ()
        if k is not None:
            selector: Method = FixedK(ks[0] if ks else as_penalty("k", k))
        elif edf is not None:
            selector = FixedEDF(as_penalty("edf", edf))
        else:
            selector = as_method("prk" if method is None else method).with_columns(column)
        if bends is not None and individual:
            raise RidgeError("individual cannot learn smooth terms. Use blocks='terms' instead.")
        if blocks is not None and individual:
            raise RidgeError("blocks and individual each learn the penalties. Give only one.")
        if blocks is not None and selector.shrinks_blocks is None:
            raise RidgeError(
                "blocks are learnt by 'prk' or 'reml'. For another method, give each term its "
                "penalty with penalty_factor= on the model."
            )
        if family is not None and individual:
            raise RidgeError("individual is for least squares. With a family, use blocks=.")
        blocks = bends if blocks is None else blocks
        return cls(selector, bool(individual), blocks, nesting, ks, family)

    def within(self, bounds: Bounds | None) -> Procedure:
        """With the model's bounds, or an error if it cannot keep to them."""
        if bounds is None:
            return self
        if self.individual:
            raise RidgeError(
                "individual would learn the penalties of a fit without bounds. With bounds, set "
                "them with penalty_factor= on the model."
            )
        if not self.method.keeps_to_bounds:
            raise RidgeError(
                "This way to set k holds only for a fit that is linear in y. With bounds, use "
                "'prk' with its default options, 'loocv' or 'kfold', or give k=."
            )
        return replace(self, bounds=bounds)

    def only(self, response: int) -> Procedure:
        """For one response among several."""
        return replace(self, method=FixedK(self.ks[response]), ks=()) if self.ks else self

    @property
    def shrinks(self) -> bool:
        """False if the fit that was asked for is the unpenalised one."""
        return self.method.given_k != 0

    @property
    def learns(self) -> bool:
        """Whether any penalty depends on y."""
        return self.individual or self._learn is not None or self.method.learns_k

    def select_jointly(self, problem: Problem, seed: int) -> JointSelection | None:
        """Each response's k, if all can be found at once."""
        own_axes = self.individual or self.blocks is not None or self.bounds is not None
        constant = set(np.flatnonzero(problem.moments.y_variance == 0).tolist())
        # A constant's figures are 0 / 0. They are not used.
        with np.errstate(all="ignore" if constant else None):
            joint = None if own_axes else self.method.select_jointly(problem, default_rng(seed))
        return joint and joint._replace(alone=joint.alone | constant)

    @property
    def _learn(self) -> LearnBlocks | None:
        if self.blocks is None or not self.shrinks:
            return None
        shrink = self.method.shrinks_blocks is not False
        return partial(learn_blocks, blocks=self.blocks, shrink=shrink, nesting=self.nesting)

    def run(self, problem: Problem, seed: int) -> Outcome:
        if not problem.moments.y_variance[0]:  # every k gives the same fit
            if self.bounds is not None and self.bounds.nearest_zero.any():
                raise RidgeError("A response is constant, and the bounds exclude 0. Leave it out.")
            k = np.inf if self.method.given_k is None else self.method.given_k
            return assessed(problem, Selection(k, "constant response"), seed)
        if self.family is not None or self.bounds is not None:
            return run_by_refits(problem, self.family, self.bounds, self.method, self._learn, seed)
        if self.method.merges_copies and problem.distinct is not problem:
            return self.run(problem.distinct, seed).for_all_rows(problem)
        if self.individual:
            return self._with_individual_penalties(problem, seed)
        if self._learn is None:
            return self._select(problem, seed)
        problem, learnt, ratios = self._learn(problem)
        outcome = self._select(problem, seed)
        allow = partial(msep_with_learning, learnt, problem.nobs)
        assessment = replace(cast(Assessment, outcome.assessment), allow_for_learning=allow)
        return outcome._replace(assessment=assessment, cautious=ratios.copy)

    def _select(self, problem: Problem, seed: int) -> Outcome:
        return assessed(problem, self.method.select(problem, default_rng(seed)), seed)

    def _with_individual_penalties(self, problem: Problem, seed: int) -> Outcome:
        common = self._select(individual.with_heavy_tails(problem), seed)
        before = cast(Assessment, common.assessment)
        start, first = common.problem, before.bootstrap
        ratios = individual.learn_ratios(start, common.selection.k)
        learnt = start.under(start.penalty.times(ratios))
        # A pilot fitted under the new penalties would take their luck for signal.
        pilot = first.pilot.moved(start.spectrum, learnt.spectrum)
        bootstrap = replace(first, problem=learnt, given=pilot)
        selection = self.method.reselect(common.selection, bootstrap, default_rng(seed))
        validation = before.validation
        if validation is not None:
            validation = replace(validation, splits=replace(validation.splits, problem=learnt))
        allow = partial(relearnt_msep, before, learnt, selection.k)
        own = selection.assessment or Assessment(bootstrap, selection.k)
        assessment = Assessment(bootstrap, selection.k, validation, allow, own.overruled)
        cautious = partial(cautious_ratios, before, assessment, ratios)
        selection = replace(selection, assessment=None)
        return Outcome(learnt, selection, assessment, common.solve(), cautious=cautious)
