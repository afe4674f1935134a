"""The user's arguments for a method, for k and for random numbers, checked."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, cast

from numpy.random import Generator, default_rng

from ridgeformula.core.problem import Problem
from ridgeformula.errors import RidgeError, as_penalty, brief, listing, suggestion
from ridgeformula.resampling.likelihood import Likelihood
from ridgeformula.selection import METHODS
from ridgeformula.selection.base import Method, Selection, Selector

_COMPARED = {"method", "k", "edf", "individual", "blocks"}  # the arguments that change predictions


@dataclass(frozen=True)
class _UsersMethod(Method):
    """The user's own selector, with what it returns checked."""

    selector: Selector

    def select_by_refits(self, likelihood: Likelihood, rng: Generator) -> Selection:
        raise RidgeError("Your own selector is for least squares. With a family, give its k as k=.")

    def select(self, problem: Problem, rng: Generator) -> Selection:
        name, chosen = type(self.selector).__name__, self.selector.select(problem, rng)
        selection = chosen if isinstance(chosen, Selection) else Selection(chosen, name)
        return replace(selection, k=as_penalty(f"The k from {name}.select", selection.k))


def as_each_k(k: Any, responses: Sequence[str]) -> tuple[float, ...]:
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


def as_method(method: object) -> Method:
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
