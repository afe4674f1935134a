"""Estimates and tests where OLS has none, or has under ten residual df.

Shrinking the controls hands some of their effect to a treatment that they predict. So:

1. Fit the treatment on the controls by ridge.
2. Fit y on the treatment and that fit, both unpenalised, and on the penalised controls. Average
   over k under its restricted likelihood.
3. Do so at a few quantiles of the first fit's k. Average, and add the variance between them.

No step needs a new decomposition. Let q be what the other unpenalised columns leave of the
treatment, at length 1, and let ``Z = U D V'`` be what all of them leave of the controls. With b the
controls' coefficients and g their products with q, ``q'y = effect + g'b + noise``. So the task is
to estimate ``g'b`` from ``c = U'y``. Write ``g = V h + g_out`` and ``s = k / (d^2 + k)``. Step 1's
coefficients are a multiple of ``V (s h) + g_out``, and step 2 leaves that direction of b unshrunk.
One treatment's confounders bias the others too, so with several, step 1 fits each of the
orthogonal combinations of them that the controls overlap most, and then what is left of q.

It assumes that every confounder is among the controls, and enters linearly. Nothing here depends on
the fit's own k or learnt penalties, which were chosen to predict y and may drop a confounder.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ridgeformula.core import averaging
from ridgeformula.core.arrays import EPS, Floats, Ints, squares, unit_rows
from ridgeformula.core.criteria import reml, restricted_deviance
from ridgeformula.core.factor import CovarianceFactor
from ridgeformula.core.leverage import group_shifts
from ridgeformula.core.penalty import Penalty
from ridgeformula.core.problem import Problem
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.design.spec import DesignSpec
from ridgeformula.inference.jackknife import Units, jackknife

ENOUGH_DF = 10  # from here on, OLS's t quantile is within 14% of the normal one
_QUANTILES = (np.arange(5) + 0.5) / 5  # of the first fit's k: the middles of equal shares
_REACH = 7.0  # of the grid of log k beyond the d^2: a thousandth of the prior lies further out
# Each first fit costs a df and widens the interval, and a model may have hundreds of unpenalised
# columns. So few combinations of them get one.
_MOST_FITS, _DF_PER_FIT = 4, 5
_ROUNDING = 1e-12  # a share of a squared length that counts as none
_RESTS_ON = 1e-9  # an estimate with a larger share in what one unit alone determines has no error


@dataclass(frozen=True)
class Debiased:
    """Estimates of some linear functions of the params; NaN for one that has no such test."""

    estimates: Floats
    errors: Floats
    df: float
    unit: str | None  # what the jackknife left out; None if rows are independent and alike


def is_needed(problem: Problem) -> bool:
    """Whether there are controls to shrink, and OLS has too few rows for them."""
    few = problem.spectrum.ols_df < ENOUGH_DF or _is_wide(problem)
    return few and len(problem.spectrum.d) > 0


def _is_wide(problem: Problem) -> bool:
    return len(problem.penalty.unpenalized) + len(problem.penalty.penalized) >= problem.nobs


def unpenalized_params(design: DesignSpec, penalty: Penalty) -> Ints:
    """The positions of the params of unpenalised terms, other than the intercept."""
    free = np.zeros(len(design.names), bool)
    free[design.others] = penalty.ratio[1:] == 0
    if design.anchor is not None:  # in a fully coded factor, it goes with the other levels
        free[design.anchor] = free[design.constant != 0].any()
    return np.flatnonzero(free)


def of_unpenalized(problem: Problem, design: DesignSpec, cov_type: str) -> Debiased:
    """Of each of `unpenalized_params`."""
    at = unpenalized_params(design, problem.penalty)
    if not len(at):
        return Debiased(np.zeros(0), np.zeros(0), 0.0, None)
    return of_functions(problem, design, unit_rows(at, len(design.names)), cov_type)


def of_functions(
    problem: Problem, design: DesignSpec, functions: Floats, cov_type: str
) -> Debiased:
    """Of ``functions @ params``. A penalty on one of them is lifted for its own test."""
    penalty = _as_given(problem)
    rows = design.to_rows(functions, penalty.origin)
    directions = penalty.apply(np.insert(functions[:, design.others], 0, 0.0, axis=1))[1]
    penalized = np.abs(directions).max(axis=1, initial=0.0) > 0
    # The others share one decomposition, which is the fit's own unless that learnt its penalties.
    jobs = [] if penalized.all() else [(np.flatnonzero(~penalized), penalty)]
    jobs += [(np.array([at]), _freed(penalty, directions[at])) for at in np.flatnonzero(penalized)]
    estimates, errors = np.empty((2, len(rows)))
    df, unit = np.inf, None
    for at, own in jobs:
        found = _debias(
            problem if own is problem.penalty else problem.under(own), rows[at], cov_type
        )
        estimates[at], errors[at] = found.estimates, found.errors
        df, unit = min(df, found.df or df), found.unit or unit
    return Debiased(estimates, errors, df if df < np.inf else 0.0, unit)


def _as_given(problem: Problem) -> Penalty:
    """The model's penalty, without what was learnt from y."""
    if np.array_equal(problem.penalty.ratio, problem.spec.ratio):
        return problem.penalty
    return replace(problem.penalty, ratio=problem.spec.ratio, blocks={})


def _freed(penalty: Penalty, direction: Floats) -> Penalty:
    """With no penalty on one direction of the scaled coefficients, and the same on the others."""
    touched = np.flatnonzero(direction)
    columns, ratio = penalty.penalized[touched], penalty.ratio.copy()
    ratio[columns[0]] = 0.0
    if len(columns) < 2:
        return replace(penalty, ratio=ratio)
    from scipy.sparse import eye_array

    # A level of a factor is spread over several contrasts. Turn them until it is the first.
    rotation = np.linalg.qr(direction[touched, None], mode="complete")[0]
    units, turn = penalty.units[touched], eye_array(len(ratio), format="lil")
    turn[np.ix_(columns, columns)] = rotation * units / units[:, None]
    assert penalty.recoding is not None
    return replace(penalty, ratio=ratio, recoding=penalty.recoding @ turn.tocsr())


class _Grid(NamedTuple):
    """The values of k that both fits average over."""

    ks: Floats
    shrinkage: Floats  # (ks, axes)
    gains: Floats  # ``d / (d^2 + k)``
    log_det: Floats  # of ``I + Z Z' / k``
    prior: Floats  # flat in edf

    @classmethod
    def of(cls, spectrum: Spectrum) -> _Grid:
        d = spectrum.d
        step = averaging.log_step(len(d))
        ks = np.exp(np.arange(2 * np.log(d[-1]) - _REACH, 2 * np.log(d[0]) + _REACH, step))
        s, gains = spectrum.shrinkage(ks), d / (d**2 + ks[:, None])
        return cls(ks, s, gains, -np.log(s).sum(axis=1), averaging.edf_slope(s))

    def posterior(self, deviance: Floats) -> Floats:
        """The weights (..., ks) that go with minus twice a log likelihood."""
        return averaging.posterior(self.prior, deviance)


class _FirstFit(NamedTuple):
    """Step 1's coefficients, up to a multiple."""

    on_axes: Floats  # ``s h``: (quantiles, axes)
    beyond: Floats  # ``g_out``

    @classmethod
    def of(cls, spectrum: Spectrum, grid: _Grid, h: Floats, beyond: Floats) -> _FirstFit:
        outside = squares(beyond)
        rss = 1 / (1 + (outside + grid.shrinkage @ h**2) / grid.ks)  # q's, with its penalty
        # If the controls span q, any residual df come from rows that repeat each other, and say
        # nothing of how well they predict it.
        count = len(h) if outside > _ROUNDING * squares(h) else spectrum.df_total
        shares = grid.posterior(grid.log_det + count * np.log(rss))
        ks = np.exp(np.interp(_QUANTILES, shares.cumsum() - shares / 2, np.log(grid.ks)))
        return cls(spectrum.shrinkage(ks) * h, beyond)


class _Bias(NamedTuple):
    """The estimate ``weights @ c`` of g'b."""

    weights: Floats
    within: float  # the variance of ``q'y`` less that estimate, at given penalties
    between: float  # and what their uncertainty adds


def _bias(
    spectrum: Spectrum, grid: _Grid, h: Floats, beyond: Floats, fits: list[_FirstFit]
) -> _Bias:
    """Steps 2 and 3. `beyond` is ``g_out``."""
    s, c, df = grid.shrinkage, spectrum.c, spectrum.df_total - len(fits)
    plain_variance = 1 + (squares(beyond) + s @ h**2) / grid.ks  # with no first fit
    directions = np.reshape([fit.on_axes for fit in fits], (len(fits), len(_QUANTILES), len(c)))
    directions = directions.swapaxes(0, 1)
    outsides = np.array([fit.beyond @ beyond for fit in fits])

    # Step 2 is weighted least squares of c on x, with the weights s.
    def weighted_sums(values: Floats) -> Floats:
        """From (quantiles, ..., axes) to (quantiles, ks, ...)."""
        sums = values.reshape(-1, len(c)) @ s.T
        return np.moveaxis(sums.reshape(*values.shape[:-1], len(s)), -1, 1)

    x = spectrum.d * directions
    xx, xc = weighted_sums(x[:, :, None] * x[:, None]), weighted_sums(x * c)
    xx += np.eye(len(fits)) * EPS * xx  # two fits may be parallel
    missed = outsides + weighted_sums(h * directions)  # by ridge, of g'b for each unit of a slope
    slopes, levers = np.moveaxis(np.linalg.solve(xx, np.stack([xc, missed], axis=-1)), -1, 0)
    cc = spectrum.sum_of_squares(s)
    rss = np.maximum(cc - np.vecdot(slopes, xc), EPS * cc)
    biases = grid.gains @ (h * c) + np.vecdot(missed, slopes)
    variances = rss / df * (plain_variance + np.vecdot(missed, levers))

    # Step 3
    log_det = grid.log_det + np.linalg.slogdet(xx)[1]
    shares = grid.posterior(restricted_deviance(df, rss, log_det)) / len(_QUANTILES)
    weights = h * (shares.sum(axis=0) @ grid.gains)
    weights += (x * ((shares[..., None] * levers).mT @ s)).sum(axis=(0, 1))
    between = (shares * (biases - weights @ c) ** 2).sum()
    return _Bias(weights, float((shares * variances).sum()), float(between))


def _confounded_axes(problem: Problem) -> tuple[Floats, Floats, Floats]:
    """The combinations of unpenalised axes that overlap the controls most, with h and ``g_out``."""
    spectrum, axes = problem.spectrum, problem.spectrum.axes
    centring = np.eye(spectrum.n_unpenalized)
    if problem.penalty.intercept:  # its overlap tells only where the columns are measured from
        ones = axes.unpenalized.project(problem.rows.x[:, :1])
        centring -= ones @ ones.T / (ones.T @ ones)
    overlap = centring @ axes.overlap
    u, sizes, _ = np.linalg.svd(axes.split(overlap, False)[0], full_matrices=False)
    most = min(_MOST_FITS, max(spectrum.df_total // _DF_PER_FIT, 1))
    leading = u[:, sizes**2 > _ROUNDING * spectrum.d[0] ** 2][:, :most].T
    hs, beyond = axes.split(leading @ overlap, True)
    assert beyond is not None
    return leading, hs, beyond


def _debias(problem: Problem, rows: Floats, cov_type: str) -> Debiased:
    """Of ``rows @ coefficients``, for rows as `CovarianceFactor` takes them."""
    spectrum, axes, units = problem.spectrum, problem.spectrum.axes, Units.of(problem.source)
    estimates, within, between = np.full((3, len(rows)), np.nan)
    no_residuals = (
        not len(spectrum.d) or spectrum.df_total < 3 or not (spectrum.c.any() or spectrum.ols_rss)
    )
    if no_residuals or (cov_type == "HAC" and not units):
        return Debiased(estimates, within, 0.0, None)

    on_base, rest = axes.locate(*problem.penalty.apply(rows))
    on_axes, beyond = axes.split(rest, True)
    assert beyond is not None
    lengths, outside = np.sqrt(squares(on_base)), squares(beyond)
    outside[outside <= _ROUNDING * (squares(rest) + lengths**2 * spectrum.d[-1] ** 2)] = 0.0
    # OLS cannot estimate what has a part outside. Among few columns that is for collinearity, which
    # no shrinking cures. What OLS can estimate on enough df is left to it.
    wanted = np.where(outside > 0, _is_wide(problem), spectrum.ols_df < ENOUGH_DF)
    wanted &= (lengths > 0) & (squares(on_axes) >= _ROUNDING * outside)
    if (factor := CovarianceFactor(problem.penalty, axes, np.inf)).unpenalized_singular:
        wanted &= ~np.isnan(factor.variance(rows))

    grid, m = _Grid.of(spectrum), spectrum.n_unpenalized
    weights = np.hstack([on_base, np.zeros_like(on_axes)])  # of y's coordinates in each estimate
    leading, leading_hs, leading_beyond = _confounded_axes(problem)
    shared = [
        _FirstFit.of(spectrum, grid, *each) for each in zip(leading_hs, leading_beyond, strict=True)
    ]
    df = float(spectrum.df_total - len(shared))
    for at in np.flatnonzero(wanted):
        length, fits = lengths[at], shared
        h, g_out = -on_axes[at] / length, -beyond[at] / length
        along = leading @ on_base[at] / length
        left, left_h = 1 - squares(along), h - along @ leading_hs
        overlaps = left > _ROUNDING and squares(left_h) > _ROUNDING * spectrum.d[0] ** 2
        if overlaps and len(shared) < len(h):
            parts = left_h / left**0.5, (g_out - along @ leading_beyond) / left**0.5
            fits = [*shared, _FirstFit.of(spectrum, grid, *parts)]
        bias, df = _bias(spectrum, grid, h, g_out, fits), min(df, spectrum.df_total - len(fits))
        weights[at, m:] = -length * bias.weights
        within[at], between[at] = length**2 * bias.within, length**2 * bias.between
    estimates = weights @ np.append(spectrum.base_y, spectrum.c) + rows[:, 0] * spectrum.baseline

    unit = None
    if cov_type != "nonrobust":
        k = float(np.exp(grid.posterior(reml(spectrum, grid.shrinkage)) @ np.log(grid.ks)))
        if cov_type == "HC3" or units is None:
            unit, (spread, lost) = "row", problem.rotated.total(partial(_by_row, spectrum, k))
        else:
            unit, (spread, lost) = units.name, jackknife(problem.rotated, units, k)
            df = min(df, units.number - 1.0)
        # The jackknife sees dependence but may miss bias that all units share, so it only widens.
        within = np.maximum(within, np.vecdot(weights @ spread, weights))
        within[np.vecdot(on_base @ lost[:m, :m], on_base) > _RESTS_ON * lengths**2] = np.nan
    errors = np.sqrt(within + between)
    return Debiased(np.where(np.isnan(errors), np.nan, estimates), errors, float(df), unit)


def _by_row(spectrum: Spectrum, k: float, rows: Floats) -> Floats:
    """As `jackknife`, with each of these rotated rows as a unit."""
    shifts, lost = group_shifts(rows[:, None], spectrum, k)
    return np.array([shifts.T @ shifts, lost @ lost.T])
