"""``s(x)``: Eilers and Marx's P-spline, as a straight line and bends.

Its B-splines have evenly spaced knots, and its penalty is on the second differences of their
coefficients. The first column is x. Each other column is a bend, whose coefficient is one such
difference. Over the training rows the bends are uncorrelated with x, so that shrinking the line
leaves the shape alone.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.differences import from_differences
from ridgeformula.errors import check_count
from ridgeformula.formula.transforms import State, Transform

# B-splines. The penalty makes spare ones cheap, while too few leave a bias that no band shows:
# mgcv's 10 cannot follow a peak as wide as a fifth of the range.
_USUAL_SIZE = 20
_LEAST_SIZE, _MOST_SIZE = 3, 200  # a parabola; and more than a penalised curve can use


class PSpline(Transform):
    def summarise(self, x: Floats, *more: Any, k: Any = _USUAL_SIZE, **options: Any) -> Any:
        if more or x.shape[1:] not in ((), (1,)):
            raise ValueError(
                "it takes one column, and its size by name, as in s(x, k=12). For a surface, "
                "write ns(x, df=4) * ns(z, df=4)"
            )
        if "by" in options:
            raise ValueError("it has no by=. Write s(x) + g + g:ns(x, df=4)")
        if options.pop("bs", "ps") != "ps" or options:
            raise ValueError("it is a cubic P-spline, and its only option is k, as in s(x, k=12)")
        check_count("k", k, least=_LEAST_SIZE, most=_MOST_SIZE)
        return *np.unique(x, return_counts=True), int(k)

    def learn(self, summaries: list[Any]) -> State:
        from scipy.interpolate import BSpline

        x, counts = (np.concatenate([summary[at] for summary in summaries]) for at in (0, 1))
        size = min(summaries[0][2], len(np.unique(x)))
        if size < _LEAST_SIZE:
            raise ValueError(
                f"a curve needs {_LEAST_SIZE} distinct values, and there are only {size}. Use the "
                "column without s()"
            )
        low, high = float(x.min()), float(x.max())
        u, (knots, degree) = (x - low) / (high - low), _knots(size)
        bends = from_differences(size, 2)
        # Take each bend's least-squares line out of it. A line is a spline too, whose coefficients
        # are its values at the middles of the B-splines.
        middles = (knots[:size] + knots[degree + 1 :]) / 2
        shares, centre = counts / counts.sum(), np.average(u, weights=counts)
        splines = BSpline.design_matrix(u, knots, degree).T
        means = splines @ shares @ bends
        slopes = splines @ (shares * (u - centre)) @ bends / (shares @ (u - centre) ** 2)
        bends = bends - means - np.outer(middles - centre, slopes)
        return {"lower_bound": low, "upper_bound": high, "bends": bends}

    def apply(self, state: State, *args: Any) -> Any:
        from scipy.interpolate import BSpline

        x, low, high = args[0].ravel(), state["lower_bound"], state["upper_bound"]
        knots, degree = _knots(len(state["bends"]))
        curves, u = BSpline(knots, state["bends"], degree), (x - low) / (high - low)
        inside = u.clip(0, 1)
        bends, beyond = curves(inside), u != inside
        bends[beyond] += (u - inside)[beyond, None] * curves(inside[beyond], 1)
        return np.column_stack([x, bends])


def _knots(size: int) -> tuple[Floats, int]:
    """The knots and the degree of `size` B-splines that cover 0 to 1."""
    degree = min(3, size - 1)
    return np.arange(-degree, size + 1) / (size - degree), degree


def is_pspline(state: State) -> bool:
    return "bends" in state
