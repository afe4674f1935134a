"""Transforms that learn from the training rows, with a state of plain numbers.

Each has three steps, so that it can learn from partitions: `summarise` one partition, `learn`
the state from all summaries, and `apply` the state to any rows.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
import patsy

from ridgeformula.core.arrays import Floats, require_memory
from ridgeformula.errors import RidgeError, check_count

State: TypeAlias = dict[str, Any]


class Transform(ABC):
    @abstractmethod
    def summarise(self, *args: Any, **options: Any) -> Any: ...

    @abstractmethod
    def learn(self, summaries: list[Any]) -> State: ...

    @abstractmethod
    def apply(self, state: State, *args: Any) -> Any:
        """`args` are the positional arguments of the call. The options are in the state."""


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
    """R's ``poly``: orthonormal polynomials, from their three-term recurrence."""

    def summarise(self, x: Floats, degree: int = 1, *, raw: bool = False) -> Any:
        check_count("the degree", degree, most=100)
        if x.ndim != 1:
            raise RidgeError("poly takes one column")
        # Gauss quadrature: degree + 1 weighted points with all the moments that matter.
        means, norms = _recurrence(x, np.ones(len(x)), degree + 1)
        nodes, vectors = np.linalg.eigh(np.diag(means - means[0]) + np.diag(norms[1:], -1))
        return nodes + means[0], len(x) * vectors[0] ** 2, degree, raw

    def learn(self, summaries: list[Any]) -> State:
        nodes, weights, degrees, raws = zip(*summaries, strict=True)
        if raws[0]:
            return {"degree": int(degrees[0])}
        means, norms = _recurrence(np.concatenate(nodes), np.concatenate(weights), degrees[0] + 1)
        if len(means) <= degrees[0]:
            raise RidgeError(f"the degree must be below the {len(means)} distinct values")
        return {"means": means, "norms": norms}

    def apply(self, state: State, *args: Any) -> Any:
        x = args[0]
        if "degree" in state:
            return x[:, None] ** np.arange(1, state["degree"] + 1)
        means, norms = state["means"], state["norms"]
        basis = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
        for j in range(len(means) - 1):
            basis.append(((x - means[j]) * basis[-1] - norms[j] * basis[-2]) / norms[j + 1])
        return np.array(basis[2:]).T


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


class _Spline(Transform):
    """One of patsy's splines. The state is the public arguments that pin down its basis."""

    def __init__(self, name: str, *positional: str) -> None:
        self.name, self.positional = name, positional

    def summarise(self, x: Floats, *args: Any, **options: Any) -> Any:
        return x, dict(zip(self.positional, args, strict=False)) | options

    def learn(self, summaries: list[Any]) -> State:
        x, options = np.concatenate([x for x, _ in summaries]).ravel(), summaries[0][1]
        spline = getattr(patsy, self.name)
        if options.get("knots") is not None:
            options["knots"] = np.atleast_1d(options["knots"])
        for name in ("df", "degree"):
            check_count(name, options.get(name) or 1, most=1000 if name == "df" else 100)
        checker = spline.__patsy_stateful_transform__()  # refuses options that do not go together
        checker.memorize_chunk(x, **options)
        checker.memorize_finish()
        state = {name: value for name, value in options.items() if value is not None}
        low = state["lower_bound"] = float(state.get("lower_bound", x.min()))
        high = state["upper_bound"] = float(state.get("upper_bound", x.max()))
        df, constraints = state.pop("df", None), state.pop("constraints", None)
        if "knots" not in state:
            if self.name == "bs":
                count = df - state.get("degree", 3) - bool(state.get("include_intercept"))
                points = x
            else:
                lost = 0 if constraints is None else len(np.atleast_2d(constraints))
                count = df - 2 + lost + (self.name == "cc")
                points = np.unique(x[(low <= x) & (x <= high)])
            state["knots"] = np.percentile(points, np.linspace(0, 100, count + 2)[1:-1])
        state["knots"] = np.asarray(state["knots"], float)
        if isinstance(constraints, str):
            require_memory(3 * len(x) * len(state["knots"]), "This spline", "Use a smaller df.")
            constraints = spline(x, **state).mean(axis=0)
        return state if constraints is None else state | {"constraints": np.atleast_2d(constraints)}

    def apply(self, state: State, *args: Any) -> Any:
        x, low, high = args[0], state["lower_bound"], state["upper_bound"]
        outside = x[(x < low) | (x > high)]
        if self.name == "bs" and len(outside):
            raise RidgeError(
                f"{outside[0]:g} is outside the spline's range, {low:g} to {high:g}. Widen it with "
                "lower_bound= and upper_bound=, or use cr(), which extends in a straight line"
            )
        return getattr(patsy, self.name)(x, **state)


class _TensorProduct(Transform):
    """patsy's ``te``."""

    def summarise(self, *bases: Any, constraints: Any = None) -> Any:
        centred = isinstance(constraints, str) and constraints == "center"
        return len(bases[0]), patsy.te(*bases).mean(axis=0) if centred else constraints

    def learn(self, summaries: list[Any]) -> State:
        counts, constraints = zip(*summaries, strict=True)
        if constraints[0] is None:
            return {}
        return {"constraints": np.atleast_2d(np.average(constraints, axis=0, weights=counts))}

    def apply(self, state: State, *args: Any) -> Any:
        return patsy.te(*args, **state)


class PatsyTransform(Transform):
    """The user's own `patsy.stateful_transform`. Its state is their object."""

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


_CUBIC = ("df", "knots", "lower_bound", "upper_bound", "constraints")
TRANSFORMS: dict[str, Transform] = {
    "center": _Scale(rescale=False, ddof=0),
    "standardize": _Scale(rescale=True, ddof=0),
    "scale": _Scale(rescale=True, ddof=1),
    "poly": _Polynomial(),
    "bs": _Spline("bs", "df", "knots", "degree", "include_intercept", "lower_bound", "upper_bound"),
    "cr": _Spline("cr", *_CUBIC),
    "cc": _Spline("cc", *_CUBIC),
    "te": _TensorProduct(),
}
