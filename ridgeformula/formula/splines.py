"""Spline bases. A state holds the knots and bounds that pin a basis down."""

from __future__ import annotations

from typing import Any

import numpy as np
import patsy

from ridgeformula.core.arrays import Floats
from ridgeformula.core.memory import require_memory
from ridgeformula.errors import ExtrapolationWarning, check_choice, check_count, warn
from ridgeformula.formula.operators import numeric
from ridgeformula.formula.transforms import State, Transform

MAX_DF = 1000


class _BSpline(Transform):
    """R's ``bs``, which also takes patsy's names for its arguments."""

    def summarise(
        self,
        x: Floats,
        df: Any = None,
        knots: Any = None,
        degree: Any = 3,
        intercept: bool = False,
        Boundary_knots: Any = None,
        upper_bound: Any = None,
        *,
        lower_bound: Any = None,
        include_intercept: bool = False,
    ) -> Any:
        check_count("degree", degree, least=0, most=100)
        if np.ndim(Boundary_knots):
            lower_bound, upper_bound = _bounds(Boundary_knots)
        elif Boundary_knots is not None:  # patsy has lower_bound in this position
            lower_bound = Boundary_knots
        options = {"degree": degree, "include_intercept": intercept or include_intercept}
        return _one_column(x), df, knots, lower_bound, upper_bound, options

    def learn(self, summaries: list[Any]) -> State:
        return _placed(summaries, summaries[0][-1]["degree"])

    def apply(self, state: State, *args: Any) -> Any:
        x, low, high = _one_column(args[0]), state["lower_bound"], state["upper_bound"]
        outside = x[(x < low) | (x > high)]
        if len(outside):
            warn(
                f"{outside[0]:g} is outside the range of bs(), {low:g} to {high:g}, where its "
                "polynomials can swing widely. ns() extends in a straight line.",
                ExtrapolationWarning,
            )
        return _basis(state, state.get("degree", 3))(x)


class _NaturalSpline(Transform):
    """R's ``ns``: the cubic B-splines' combinations that are straight beyond the bounds."""

    def summarise(
        self,
        x: Floats,
        df: Any = None,
        knots: Any = None,
        intercept: bool = False,
        Boundary_knots: Any = None,
    ) -> Any:
        bounds = (None, None) if Boundary_knots is None else _bounds(Boundary_knots)
        return _one_column(x), df, knots, *bounds, {"include_intercept": intercept}

    def learn(self, summaries: list[Any]) -> State:
        state = _placed(summaries, 1)
        if (state["knots"] == state["upper_bound"]).any():
            raise ValueError(
                f"so many values are {state['upper_bound']:g}, the largest, that a knot falls on "
                "it. Use a smaller df, or give knots= below it"
            )
        return state

    def apply(self, state: State, *args: Any) -> Any:
        x, bounds = _one_column(args[0]), [state["lower_bound"], state["upper_bound"]]
        basis, inside = _basis(state, 3), np.clip(x, *bounds)
        straight = np.linalg.qr(basis(bounds, 2).T, mode="complete").Q[:, 2:]
        return (basis(inside) + (x - inside)[:, None] * basis(inside, 1)) @ straight


def _one_column(x: Floats) -> Floats:
    if x.shape[1:] not in ((), (1,)):
        raise ValueError("a spline takes one column")
    return x.ravel()


def _bounds(given: Any) -> list[float]:
    if np.shape(given) != (2,):
        raise ValueError("Boundary.knots must be two numbers")
    return sorted(np.asarray(numeric(given), float))


def _placed(summaries: list[Any], least_df: int) -> State:
    """The state of bs or ns. `least_df` is its width with no inner knot and no intercept."""
    x = np.concatenate([summary[0] for summary in summaries])
    _, df, knots, low, high, options = summaries[0]
    check_choice("intercept", options["include_intercept"], (True, False))
    low, high = float(x.min() if low is None else low), float(x.max() if high is None else high)
    inside = x[(low <= x) & (x <= high)]
    if not (-np.inf < low < high < np.inf and len(inside)):
        raise ValueError(f"a spline needs a range of values, and its range is {low:g} to {high:g}")
    least_df += options["include_intercept"]
    if knots is None:
        df = least_df if df is None else df
        check_count("df", df, least=max(least_df, 1), most=MAX_DF)
        knots = np.quantile(inside, np.linspace(0, 1, df - least_df + 2)[1:-1])
    knots = np.sort(np.asarray(numeric(knots), float).ravel())
    if not ((low <= knots) & (knots <= high)).all():
        raise ValueError(
            f"the knots must lie from {low:g} to {high:g}. Move them, or widen that range with "
            "Boundary.knots="
        )
    return {**options, "lower_bound": low, "upper_bound": high, "knots": knots}


def _basis(state: State, degree: int) -> Any:
    """The B-splines as one function of x and of the order of the derivative."""
    from scipy.interpolate import BSpline

    low, high, knots = state["lower_bound"], state["upper_bound"], np.sort(state["knots"])
    # Tied values can put knots on a bound. The B-splines between such knots are zero everywhere.
    inner, at_low = knots[(low < knots) & (knots < high)], int((knots == low).sum())
    columns = np.eye(len(inner) + degree + 1, len(knots) + degree + 1, at_low)
    padded = np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])
    return BSpline(padded, columns[:, 0 if state.get("include_intercept") else 1 :], degree)


class _CubicSpline(Transform):
    """patsy's ``cr`` or ``cc``. The state is the public arguments that pin down its basis."""

    def __init__(self, name: str) -> None:
        self.name = name

    def summarise(
        self,
        x: Floats,
        df: Any = None,
        knots: Any = None,
        lower_bound: Any = None,
        upper_bound: Any = None,
        constraints: Any = None,
    ) -> Any:
        check_count("df", df or 1, most=MAX_DF)
        knots = None if knots is None else np.atleast_1d(knots)
        return _one_column(x), df, knots, lower_bound, upper_bound, constraints

    def learn(self, summaries: list[Any]) -> State:
        x = np.concatenate([summary[0] for summary in summaries])
        _, df, knots, low, high, constraints = summaries[0]
        spline = getattr(patsy, self.name)
        checker = spline.__patsy_stateful_transform__()  # refuses options that do not go together
        checker.memorize_chunk(x, *summaries[0][1:])
        checker.memorize_finish()
        low, high = float(x.min() if low is None else low), float(x.max() if high is None else high)
        if knots is None:
            lost = 0 if constraints is None else len(np.atleast_2d(constraints))
            count = df - 2 + lost + (self.name == "cc")
            points = np.unique(x[(low <= x) & (x <= high)])
            knots = np.percentile(points, np.linspace(0, 100, count + 2)[1:-1])
        state: State = {"lower_bound": low, "upper_bound": high, "knots": np.asarray(knots, float)}
        if isinstance(constraints, str):
            require_memory(3 * len(x) * len(knots), "This spline", "Use a smaller df.")
            constraints = spline(x, **state).mean(axis=0)
        return state if constraints is None else state | {"constraints": np.atleast_2d(constraints)}

    def apply(self, state: State, *args: Any) -> Any:
        return getattr(patsy, self.name)(args[0], **state)


class _TensorProduct(Transform):
    """patsy's ``te``."""

    several_columns = True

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


SPLINES: dict[str, Transform] = {
    "bs": _BSpline(),
    "ns": _NaturalSpline(),
    "cr": _CubicSpline("cr"),
    "cc": _CubicSpline("cc"),
    "te": _TensorProduct(),
}
