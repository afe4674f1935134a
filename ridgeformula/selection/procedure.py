"""A whole way to fit, as the arguments of `fit` describe it: from a problem to an `Estimate`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.random import Generator, default_rng

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.core.bounds import Bounds
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.family import Family
from ridgeformula.core.problem import Problem
from ridgeformula.errors import RidgeError, as_penalty, brief, check_choice, listing, suggestion
from ridgeformula.resampling.assessment import Assessment, bootstrap_of, msep_with_learning
from ridgeformula.resampling.family_assessment import FamilyAssessment
from ridgeformula.resampling.likelihood import Likelihood
from ridgeformula.selection import METHODS, individual
from ridgeformula.selection.base import JointSelection, Method, Selection, Selector
from ridgeformula.selection.blocks import learn_blocks
from ridgeformula.selection.family_procedure import LearnBlocks, fit_family
from ridgeformula.selection.fixed import FixedEDF, FixedK
from ridgeformula.solvers.least_squares import LeastSquares

_COMPARED = {"method", "k", "edf", "individual", "blocks"}  # the arguments that change predictions


class Outcome(NamedTuple):
    problem: Problem  # under the penalties of the fit
    selection: Selection
    assessment: Assessment | FamilyAssessment
    common: Estimate | None = None  # the fit from which individual penalties were learnt
    merged: Problem | None = None  # the one in which copies are one row, if that chose k
    cautious: Callable[[], Floats] | None = None  # for learnt ratios: those that errors assume
    reweighted: Estimate | None = None  # a family's or a bounded fit, which solves `problem`

    def solve(self) -> Estimate:
        if self.reweighted is not None:
            return self.reweighted
        fit = LeastSquares(self.problem.penalty, self.problem.spectrum).at(self.selection.k)
        if self.merged is None:
            return fit
        return fit.with_errors_of(LeastSquares(self.merged.penalty, self.merged.spectrum).at(fit.k))

    def for_all_rows(self, problem: Problem) -> Outcome:
        """From the outcome on its distinct rows, with squared errors back in the units of one."""
        selection, share = self.selection, self.problem.nobs / problem.nobs
        if self.problem.penalty is not problem.distinct.penalty:
            problem = problem.with_ratios_of(self.problem.penalty)
        if selection.mse is not None:
            curve = selection.curve and selection.curve.times(share)
            selection = replace(selection, mse=selection.mse * share, curve=curve)
        common = self.common and replace(self.common, dispersion=self.common.dispersion * share)
        return Outcome(problem, selection, self.assessment, common, self.problem, self.cautious)


@dataclass(frozen=True)
class _UsersMethod(Method):
    """The user's own selector, with what it returns checked."""

    selector: Selector

    def select_for_family(self, likelihood: Likelihood, rng: Generator) -> Selection:
        raise RidgeError("Your own selector is for least squares. With a family, give its k as k=.")

    def select(self, problem: Problem, rng: Generator) -> Selection:
        name, chosen = type(self.selector).__name__, self.selector.select(problem, rng)
        selection = chosen if isinstance(chosen, Selection) else Selection(chosen, name)
        return replace(selection, k=as_penalty(f"The k from {name}.select", selection.k))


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
        ks = _each_k(k, responses) if isinstance(k, Iterable) and not isinstance(k, str) else ()
        if k is not None:
            selector: Method = FixedK(ks[0] if ks else as_penalty("k", k))
        elif edf is not None:
            selector = FixedEDF(as_penalty("edf", edf))
        else:
            selector = _method("prk" if method is None else method).with_columns(column)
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
            found = fit_family(problem, self.family, self.method, self._learn, seed, self.bounds)
            cautious = None if found.cautious is None else found.cautious.copy
            return Outcome(
                found.working,
                found.selection,
                found.assessment,
                merged=found.assessment.likelihood.problem
                if found.fit.copies and not self.family
                else None,
                cautious=cautious,
                reweighted=found.fit,
            )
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
        allow = partial(individual.relearnt_msep, before, learnt, selection.k)
        own = selection.assessment or Assessment(bootstrap, selection.k)
        assessment = Assessment(bootstrap, selection.k, validation, allow, own.overruled)
        cautious = partial(individual.cautious_ratios, before, assessment, ratios)
        selection = replace(selection, assessment=None)
        return Outcome(learnt, selection, assessment, common.solve(), cautious=cautious)


def assessed(problem: Problem, selection: Selection, seed: int) -> Outcome:
    """A k is assessed on the splits that chose it, or else on the model's."""
    own = selection.assessment or Assessment(bootstrap_of(problem, default_rng(seed)), selection.k)
    return Outcome(problem, replace(selection, assessment=None), own)


def _each_k(k: Any, responses: Sequence[str]) -> tuple[float, ...]:
    """From a Series or a mapping by name, and from a list in order."""
    if len(responses) < 2 or getattr(k, "ndim", 1) != 1:
        raise RidgeError(
            "k must be one number, or one for each of several responses. model.path(ks) gives the "
            "coefficients at several, and fit(KFold(ks=...)) chooses among them."
        )
    if hasattr(k, "items"):
        pairs = [(str(name), value) for name, value in k.items()]
        named = dict(pairs)
        if len(named) < len(pairs):
            raise RidgeError("k names a response twice. Give each one k.")
        if lacking := [name for name in responses if name not in named]:
            raise RidgeError(
                f"k is matched by name, and lacks {listing(lacking)}. Give each response a k, or "
                "pass a list in their order."
            )
        k = [named[name] for name in responses]
    if isinstance(k, Set) or len(k := list(k)) != len(responses):
        raise RidgeError(f"Give one k, or a list with one for each of {listing(responses)}.")
    return tuple(as_penalty(f"The k of {name}", k[at]) for at, name in enumerate(responses))


def _method(method: object) -> Method:
    if isinstance(method, str):
        if method.lower() not in METHODS:
            raise RidgeError(
                f"There is no method {method!r}. {suggestion(method, METHODS, 'methods')}"
            )
        return METHODS[method.lower()]
    if isinstance(method, type):
        raise RidgeError(f"Pass an instance, {method.__name__}(), not the class.")
    if isinstance(method, Real):
        raise RidgeError(
            f"The first argument names a method. To fix k, use fit(k={brief(method)})."
        )
    if not callable(getattr(method, "select", None)):
        raise RidgeError(
            f"method must be one of {listing(METHODS, 12)}, or an object with a method "
            f"select(problem, rng) such as PrK(), not {brief(method)}."
        )
    return method if isinstance(method, Method) else _UsersMethod(cast(Selector, method))


def as_seed(rng: int | Generator | None) -> int:
    """A seed, so that a bootstrap that runs later draws what it would have drawn now."""
    if isinstance(rng, int) and not isinstance(rng, bool) and rng >= 0:
        return rng
    try:
        generator = default_rng(rng)
    except (TypeError, ValueError):
        raise RidgeError(
            f"rng must be a whole number from 0 up, a NumPy Generator or None, not {brief(rng)}."
        ) from None
    return int(cast(int, rng)) if isinstance(rng, Real) else int(generator.integers(2**63))


def as_arguments(methods: object) -> dict[str, dict[str, Any]]:
    """Labelled arguments of `fit`, from a list or a dict of methods or of such arguments."""
    if isinstance(methods, Mapping):
        labelled = [(str(label), method) for label, method in methods.items()]
    else:
        listed = isinstance(methods, Iterable) and not isinstance(methods, str)
        labelled = [
            (_label(m), m) for m in (cast(Iterable[object], methods) if listed else [methods])
        ]
    if not labelled or len(dict(labelled)) < len(labelled):
        raise RidgeError(
            "methods must hold at least one method, each under its own label. To compare two "
            "settings of one, label them: {'a': PrK(), 'b': PrK(n_splits=50)}."
        )
    for _, method in labelled:
        for name in method.keys() - _COMPARED if isinstance(method, Mapping) else ():
            raise RidgeError(
                f"A method's arguments are {listing(sorted(_COMPARED))}, not {name!r}."
            )
    return {
        label: dict(method) if isinstance(method, Mapping) else {"method": method}
        for label, method in labelled
    }


def _label(method: object) -> str:
    if isinstance(method, Mapping):
        return ", ".join(f"{name}={value}" for name, value in method.items())
    names = [name for name, selector in METHODS.items() if selector == method]
    return method if isinstance(method, str) else names[0] if names else type(method).__name__
