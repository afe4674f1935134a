"""What bounds do to the intervals and to the summary."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ridgeformula.core.arrays import Bools, Floats, Ints
from ridgeformula.record import Record
from ridgeformula.results import estimates
from ridgeformula.solvers.least_squares import LeastSquares


def _ends(record: Record) -> Floats:
    """The low and the high bound of each param: (2, params)."""
    bounds, design = record.fit.bounds, record.design
    ends = np.repeat([[-np.inf], [np.inf]], len(design.names), axis=1)
    if bounds is not None:
        ends[:, design.others] = bounds.low[1:], bounds.high[1:]
    return ends


def _unbounded(record: Record) -> Floats:
    """The params at the same k without bounds. For a family, one Newton step towards them."""
    fit = record.fit
    coefficients = LeastSquares.near(fit).path(np.array([fit.k]))[:, 0]
    return record.design.to_params(coefficients, fit.penalty.origin, fit.baseline)


def _cut(intervals: Floats, ends: Floats, estimate: Floats) -> Floats:
    """Cutting loses no true value that is within the ends. The estimate is then taken in."""
    low, high = intervals.T.clip(*ends)
    return np.column_stack([np.minimum(low, estimate), np.maximum(high, estimate)])


def credible(
    record: Record, errors: Floats, alpha: float, at: Ints | slice = slice(None)
) -> Floats:
    """The intervals (n, 2) of the params at these positions, which have these errors.

    With bounds they are those of the fit without, cut to the bounds.
    """
    params, df = estimates.params(record.design, record.fit)[at], record.covariance.df
    if record.fit.bounds is None:
        return estimates.interval(params, errors, df, alpha)
    intervals = estimates.interval(_unbounded(record)[at], errors, df, alpha)
    return _cut(intervals, _ends(record)[:, at], params)


def of_functions(record: Record, functions: Floats, errors: Floats, alpha: float) -> Floats:
    """`credible` for linear functions (n, params) of a bounded fit, cut to what they can be."""
    with np.errstate(invalid="ignore"):
        parts = np.where(functions == 0, 0.0, functions * _ends(record)[:, None, :])
    ends = np.array([parts.min(axis=0).sum(axis=1), parts.max(axis=0).sum(axis=1)])
    centre = functions @ _unbounded(record)
    intervals = estimates.interval(centre, errors, record.covariance.df, alpha)
    return _cut(intervals, ends, functions @ estimates.params(record.design, record.fit))


def held(record: Record) -> Bools:
    """Which params are at a bound."""
    return (estimates.params(record.design, record.fit) == _ends(record)).any(axis=0)


def marks(record: Record, shown: Ints) -> list[str]:
    """For each of these params, the bound that it is at, if any."""
    params, (low, high) = estimates.params(record.design, record.fit), _ends(record)
    at_low, at_high = params == low, params == high
    return np.select([at_low & at_high, at_low, at_high], ["both", "low", "high"], "")[
        shown
    ].tolist()


def notes(record: Record) -> Iterator[str]:
    if record.fit.bounds is not None:
        count, bounded = int(held(record).sum()), int(record.fit.bounds.given.sum())
        if not count:
            yield "No coefficient is at a bound. Credible intervals are cut to the bounds."
            return
        yield (
            f"Coefficients at a bound: {count:,} of the {bounded:,} with bounds. They add no "
            "effective df. Std errs, tests and confidence intervals are those without bounds, and "
            "credible intervals are cut to them."
        )
