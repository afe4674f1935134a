"""A whole way to fit, as the arguments of `fit` describe it: from a problem to a `Fit`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import cast

from numpy.random import Generator, default_rng

from ridgeformula.core.arrays import Floats
from ridgeformula.core.inference import Fit
from ridgeformula.core.problem import Problem
from ridgeformula.errors import RidgeError, as_penalty, brief, check_choice, listing, suggestion
from ridgeformula.selection import METHODS
from ridgeformula.selection.base import Bootstrap, Selection, Selector
from ridgeformula.selection.fixed import FixedEDF, FixedK
from ridgeformula.selection.individual import Individual
from ridgeformula.selection.prk import PrK


@dataclass(frozen=True)
class Reweighting:
    """Individual penalties, and the common fit's figures that keep their intervals honest."""

    ratios: Floats  # each penalised column's penalty over k
    scale: float
    df_interval: float


@dataclass(frozen=True)
class Outcome:
    problem: Problem  # under the penalties of the fit
    selection: Selection
    assess: Callable[[], Bootstrap]  # runs the bootstrap, for a selection that has none
    reweighting: Reweighting | None = None

    @property
    def fit(self) -> Fit:
        return Fit(self.problem.scaling, self.problem.spectrum, self.selection.k)


@dataclass(frozen=True)
class Procedure:
    selector: Selector
    individual: bool

    @classmethod
    def of(
        cls,
        method: object = None,
        *,
        k: object = None,
        edf: object = None,
        individual: bool = False,
    ) -> Procedure:
        check_choice("individual", individual, (True, False))
        ways = {"method": method, "k": k, "edf": edf}
        given = [name for name, value in ways.items() if value is not None]
        if len(given) > 1:
            raise RidgeError(f"{' and '.join(given)} each set the penalty. Give only one of them.")
        if isinstance(k, Iterable) and not isinstance(k, str):
            raise RidgeError(
                "k must be one number. model.path(ks) gives the coefficients at several, and "
                "fit(KFold(ks=...)) chooses among them."
            )
        if k is not None:
            return cls(FixedK(as_penalty("k", k)), individual)
        if edf is not None:
            return cls(FixedEDF(as_penalty("edf", edf)), individual)
        return cls(_selector("prk" if method is None else method), individual)

    def run(self, problem: Problem, seed: int) -> Outcome:
        selection = self._select(problem, seed)
        common = Outcome(problem, selection, partial(_assess, problem, selection.k, seed))
        if not self.individual:
            return common
        learnt = Individual(problem, selection.k)
        selection = learnt.select(self.selector, selection, seed)
        if isinstance(self.selector, FixedEDF):
            selection = self._select(learnt.problem, seed)
        prk = replace(self.selector, statistic="msep") if isinstance(self.selector, PrK) else PrK()
        reweighting = Reweighting(learnt.ratios, common.fit.scale, common.fit.df_interval)
        return Outcome(
            learnt.problem, selection, partial(learnt.assess, prk, selection.k, seed), reweighting
        )

    def _select(self, problem: Problem, seed: int) -> Selection:
        """Run the selector, which may be the user's own, and check what it returns."""
        chosen, name = (
            self.selector.select(problem, default_rng(seed)),
            type(self.selector).__name__,
        )
        selection = chosen if isinstance(chosen, Selection) else Selection(chosen, name)
        return replace(selection, k=as_penalty(f"The k from {name}.select", selection.k))


def _assess(problem: Problem, k: float, seed: int) -> Bootstrap:
    return PrK().assess(problem, k, default_rng(seed))


def _selector(method: object) -> Selector:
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
    return cast(Selector, method)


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


def as_procedures(methods: object) -> dict[str, Procedure]:
    """Labelled procedures, from a list or a dict of methods or of `fit`'s arguments."""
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
    return {
        label: Procedure.of(**method) if isinstance(method, Mapping) else Procedure.of(method)
        for label, method in labelled
    }


def _label(method: object) -> str:
    if isinstance(method, Mapping):
        return ", ".join(f"{name}={value}" for name, value in method.items())
    names = [name for name, selector in METHODS.items() if selector == method]
    return method if isinstance(method, str) else names[0] if names else type(method).__name__
