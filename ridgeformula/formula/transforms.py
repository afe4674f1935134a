"""Transforms that learn from the training rows, with a state of plain numbers.

Each has three steps, so that it can learn from partitions: `summarise` one partition, `learn`
the state from all summaries, and `apply` the state to any rows.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.errors import RidgeError, check_choice, check_count

State: TypeAlias = dict[str, Any]


class Transform(ABC):
    takes_numbers = True
    several_columns = False  # whether positional arguments after the first can be columns too

    @abstractmethod
    def summarise(self, *args: Any, **options: Any) -> Any: ...

    @abstractmethod
    def learn(self, summaries: list[Any]) -> State: ...

    @abstractmethod
    def apply(self, state: State, *args: Any) -> Any:
        """`args` are the positional arguments of the call. The options are in the state."""


class Deferred(NamedTuple):
    """What a function returns when, with these arguments, it has to learn from the rows."""

    transform: Transform
    args: tuple[Any, ...]


class _Scale(Transform):
    """R's ``scale``, and patsy's ``center`` and ``standardize``, which differ in their defaults."""

    def __init__(self, rescale: bool, ddof: int) -> None:
        self.rescale, self.ddof = rescale, ddof

    def summarise(
        self,
        x: Floats,
        center: Any = True,
        scale: Any = None,
        ddof: Any = None,
        rescale: Any = None,
    ) -> Any:
        scale = next(choice for choice in (scale, rescale, self.rescale) if choice is not None)
        options = center, scale, self.ddof if ddof is None else ddof
        return len(x), x.mean(axis=0), x.var(axis=0), options

    def learn(self, summaries: list[Any]) -> State:
        counts, means, variances, options = (list(part) for part in zip(*summaries, strict=True))
        center, scale, ddof = options[0]
        if isinstance(center, bool):
            centre = np.average(means, axis=0, weights=counts) * center
        else:
            centre = np.asarray(center, float)
        if not isinstance(scale, bool):
            return {"centre": np.asarray(centre), "spread": np.asarray(scale, float)}
        # Without centring, R divides by the root mean square and patsy by the sd.
        about = centre if self.ddof else np.average(means, axis=0, weights=counts)
        squares = np.average(variances + (np.array(means) - about) ** 2, axis=0, weights=counts)
        spread = np.sqrt(squares * sum(counts) / max(sum(counts) - ddof, 1))
        return {"centre": np.asarray(centre), "spread": np.where(scale & (spread > 0), spread, 1.0)}

    def apply(self, state: State, *args: Any) -> Any:
        return (args[0] - state["centre"]) / state["spread"]


class _Polynomial(Transform):
    """R's ``poly``: orthonormal polynomials, from their three-term recurrence.

    With several columns it gives their polynomials' products up to that total degree, and the
    state has a row for each column.
    """

    several_columns = True

    def summarise(self, *args: Any, degree: int = 1, raw: bool = False) -> Any:
        if len(args) == 2 and not np.ndim(args[1]):
            degree, args = args[1], args[:1]
        if not all(map(np.ndim, args)):
            raise TypeError("name the degree, as in poly(u, v, degree=2)")
        check_count("the degree", degree, most=100)
        check_choice("raw", raw, (True, False))
        columns = np.column_stack(args).T
        if math.comb(len(columns) + degree, degree) > 10_000:
            raise ValueError("it has over 10,000 columns. Use a smaller degree")
        return [] if raw else [_quadrature(x, degree) for x in columns], degree

    def learn(self, summaries: list[Any]) -> State:
        partitions, degree = [points for points, _ in summaries], int(summaries[0][1])
        if not partitions[0]:
            return {"degree": degree}
        columns = [np.hstack(points) for points in zip(*partitions, strict=True)]
        means, norms = zip(*(_recurrence(x, w, degree + 1) for x, w in columns), strict=True)
        if (distinct := min(map(len, means))) <= degree:
            raise RidgeError(f"the degree must be below the {distinct} distinct values")
        return {"means": np.squeeze(means), "norms": np.squeeze(norms)}

    def apply(self, state: State, *args: Any) -> Any:
        columns = np.column_stack([x for x in args if np.ndim(x)]).T
        if "degree" in state:
            bases = [x ** np.arange(1, state["degree"] + 1)[:, None] for x in columns]
        else:
            rows = zip(columns, *np.atleast_2d(state["means"], state["norms"]), strict=True)
            bases = [_orthonormal(*row) for row in rows]
        products = [(0, np.ones(columns.shape[1]))]
        for basis in bases:  # in R's order: the first column's power changes fastest
            products += [
                (total + power, product * values)
                for power, values in enumerate(basis, 1)
                for total, product in products
                if total + power <= len(basis)
            ]
        return np.array([product for _, product in products[1:]]).T


def _quadrature(x: Floats, degree: int) -> Floats:
    """Gauss's degree + 1 points and their weights, which have all the moments that matter."""
    means, norms = _recurrence(x, np.ones(len(x)), degree + 1)
    nodes, vectors = np.linalg.eigh(np.diag(means - means[0]) + np.diag(norms[1:], -1))
    return np.array([nodes + means[0], len(x) * vectors[0] ** 2])


def _orthonormal(x: Floats, means: Floats, norms: Floats) -> Floats:
    basis = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for j in range(len(means) - 1):
        basis.append(((x - means[j]) * basis[-1] - norms[j] * basis[-2]) / norms[j + 1])
    return np.array(basis[2:])


def _recurrence(x: Floats, weights: Floats, count: int) -> tuple[Floats, Floats]:
    """Stieltjes' coefficients of up to `count` polynomials; fewer if x has fewer values."""
    centre = x[0] + np.average(x - x[0], weights=weights)
    noise = 1e-14 * abs(centre) + 1e-9 * np.ptp(x)
    x = x - centre
    means, norms = [], [np.sqrt(weights.sum())]
    before, current = np.zeros(len(x)), np.sqrt(weights) / norms[0]
    while True:
        means.append(x @ current**2)
        following = (x - means[-1]) * current - norms[-1] * before
        norm = np.linalg.norm(following)
        if len(means) == count or norm <= noise:
            return np.array(means) + centre, np.array(norms)
        norms.append(norm)
        before, current = current, following / norm


class PatsyTransform(Transform):
    """The user's own `patsy.stateful_transform`. Its state is their object."""

    takes_numbers = False

    def __init__(self, kind: type) -> None:
        self.kind = kind

    def summarise(self, *args: Any, **options: Any) -> Any:
        return args, options

    def learn(self, summaries: list[Any]) -> State:
        learner = self.kind()
        for args, options in summaries:
            learner.memorize_chunk(*args, **options)
        learner.memorize_finish()
        return {"learner": learner, "options": summaries[0][1]}

    def apply(self, state: State, *args: Any) -> Any:
        return state["learner"].transform(*args, **state["options"])


TRANSFORMS: dict[str, Transform] = {
    "center": _Scale(rescale=False, ddof=0),
    "standardize": _Scale(rescale=True, ddof=0),
    "scale": _Scale(rescale=True, ddof=1),
    "poly": _Polynomial(),
}
