"""Covariances of the OLS estimates that allow for unequal variances and dependent rows."""

from __future__ import annotations

from dataclasses import replace
from operator import attrgetter
from typing import Literal, TypeAlias, get_args

import numpy as np

from ridgeformula.core.arrays import Floats, inverse, squares
from ridgeformula.core.fit import Fit
from ridgeformula.core.leverage import FULL_LEVERAGE, ols_shifts, stacks
from ridgeformula.core.memory import require_memory
from ridgeformula.core.problem import Problem
from ridgeformula.core.roots import roots_of
from ridgeformula.core.rotation import RotatedRows
from ridgeformula.errors import RidgeError, check_choice, check_count
from ridgeformula.inference.covariance import Covariance

CovType: TypeAlias = Literal["nonrobust", "HC3", "cluster", "jackknife", "HAC"]


def choose_cov_type(problem: Problem, cov_type: object, maxlags: object) -> tuple[str, int]:
    """The covariance that the user asked for or that suits the model, and its lags."""
    source = problem.source
    if cov_type is None:
        cov_type = "jackknife" if source.n_groups else "HAC" if source.n_times else "nonrobust"
    check_choice("cov_type", cov_type, get_args(CovType))
    if cov_type in ("cluster", "jackknife") and not source.n_groups:
        raise RidgeError(f"cov_type={cov_type!r} needs groups. Build the model with groups=.")
    if cov_type != "HAC":
        if maxlags is not None:
            raise RidgeError(f"maxlags is for cov_type='HAC', not {cov_type!r}. Leave it out.")
        return str(cov_type), 0
    if not (source.n_times or source.in_memory):
        raise RidgeError("With a Dask DataFrame, 'HAC' needs an order. Build the model with time=.")
    times = source.n_times or problem.nobs
    if maxlags is None:  # Newey and West's rule; forecasts that overlap share their errors too
        maxlags = min(max(int(4 * (times / 100) ** (2 / 9)), source.horizon), times - 1)
    check_count("maxlags", maxlags, least=0, most=times - 1)
    return "HAC", int(maxlags)  # type: ignore[call-overload]


def ols_covariance(problem: Problem, cov_type: str, lags: int) -> Covariance:
    ols, rotated = Fit(problem.penalty, problem.spectrum, 0.0), RotatedRows(problem)
    plain = Covariance(ols, cov_type, ols.error_variance, ols.df_resid, lags=lags)
    if cov_type == "nonrobust" or not ols.df_resid:
        return plain
    count, residual = problem.source.n_groups, np.arange(rotated.n_columns) == ols.spectrum.rank
    lost: Floats = np.zeros((ols.spectrum.rank, ols.spectrum.rank))
    if cov_type == "HC3":
        meat, lost = rotated.total(_hc3)
    elif cov_type == "HAC":
        meat = _hac(rotated, lags, residual * 1.0)
    elif cov_type == "cluster":
        scores = rotated.scores(attrgetter("groups"), count, residual * 1.0)[:, :-1]
        meat = scores.T @ scores * (count / (count - 1) * (problem.nobs - 1) / ols.df_resid)
    else:
        meat, lost = _jackknife(rotated)
    df = min(count - 1, ols.df_resid) if cov_type in ("cluster", "jackknife") else ols.df_resid
    return replace(plain, df=float(df), meat=_root(meat), lost=_root(lost) if lost.any() else None)


def _root(products: Floats) -> Floats:
    root = roots_of(products[None], np.sqrt(products.diagonal().clip(0)))[0][0]
    return root[root.any(axis=1)].T


def _hc3(rows: Floats) -> Floats:
    """The products of the shifts that leaving out each row causes, and of the rows with none."""
    axes = rows[:, :-1]
    slack = 1 - squares(axes)
    alone = slack < FULL_LEVERAGE
    shifts = axes * (rows[:, -1] * inverse(slack * ~alone))[:, None]
    return np.array([shifts.T @ shifts, axes[alone].T @ axes[alone]])


def _hac(rotated: RotatedRows, lags: int, residual: Floats) -> Floats:
    """Newey and West's, on the sum of the scores at each time."""
    if count := rotated.problem.source.n_times:
        scores = rotated.scores(attrgetter("time"), count, residual)[:, :-1]
    else:
        scores = rotated.values[:, :-1] * rotated.values[:, -1:]
    # Bartlett's weights count the windows of lags + 1 times that hold both of two times.
    padding = np.zeros((lags + 1, scores.shape[1]))
    totals = np.vstack([padding, scores, padding[1:]]).cumsum(axis=0)
    windows = totals[lags + 1 :] - totals[: -lags - 1]
    return windows.T @ windows / (lags + 1)


def _jackknife(rotated: RotatedRows) -> tuple[Floats, Floats]:
    """The spread of the OLS fits without each group, and the directions that those fits lack."""
    source, rank = rotated.problem.source, rotated.problem.spectrum.rank
    meat, lost = np.zeros((rank, rank)), np.zeros((rank, rank))

    def add(shifts: Floats, directions: list[Floats]) -> None:
        meat[:] += shifts.T @ shifts
        if directions:
            lost[:] += np.hstack(directions) @ np.hstack(directions).T

    def add_products(products: Floats) -> None:
        shifts, own = ols_shifts(products[:, :-1, :-1], products[:, :-1, -1])
        add(shifts, [directions for _, directions in own])

    count, groups = source.n_groups, attrgetter("groups")
    if not source.in_memory or (count < 100 and rotated.problem.nobs > 4 * count * rank):
        require_memory(8 * count * rank**2, "The jackknife", "Use cov_type='cluster'.")
        add_products(rotated.products(groups, count)[0])
        return meat * (count - 1) / count, lost
    for _, rows in stacks(rotated, rotated.labels(groups)):
        axes = rows[..., :-1]
        if rows.shape[1] > rank:
            add_products(rows.mT @ rows)
        else:
            errors, own = ols_shifts(axes @ axes.mT, rows[..., -1])
            add((errors[:, None] @ axes)[:, 0], [axes[at].T @ vectors for at, vectors in own])
    return meat * (count - 1) / count, lost
