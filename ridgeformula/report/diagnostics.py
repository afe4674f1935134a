"""The four residual plots that R users know from ``plot(lm(...))``, and one in row order."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from ridgeformula.core.arrays import Floats
from ridgeformula.errors import RidgeError
from ridgeformula.report.style import BLUE, GREY, RED, literal, prepare

_MOST_POINTS = 5000
_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": "--"}


def panels(
    axes: Any,
    fitted: Floats,
    residuals: Floats,
    influence: pd.DataFrame,
    time: pd.Series | None,
    kind: str | None = None,
) -> Any:
    """A new figure gets a fifth panel below the four that are returned.

    `kind` names residuals that are on one scale already, and then serve in every panel.
    """
    if axes is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=(8, 8.6), layout="constrained")
        grid = figure.add_gridspec(3, 2, height_ratios=[3, 3, 2])
        axes = np.array([[figure.add_subplot(grid[row, at]) for at in (0, 1)] for row in (0, 1)])
        in_order = [figure.add_subplot(grid[2, :])]
    elif np.size(axes) in (4, 5):
        in_order = list(np.ravel(axes)[4:])
    else:
        raise RidgeError(
            "plot_diagnostics takes four Axes, as from plt.subplots(2, 2), or five to show the "
            "residuals in order too."
        )
    first, second, third, fourth = map(prepare, np.ravel(axes)[:4])
    standard, leverage, cooks = (
        influence[name].to_numpy() for name in ("standard_resid", "hat_diag", "cooks_d")
    )
    standard, plain = (residuals, kind) if kind else (standard, "Residual")
    order, count = np.argsort(standard), int((~np.isnan(standard)).sum())
    quantiles = np.full(len(standard), np.nan)
    quantiles[order[:count]] = ndtri((np.arange(count) + 0.5) / count)
    outliers, influential = _largest(np.abs(standard), 500), _largest(cooks, 500)
    shown = np.arange(len(fitted))
    if len(shown) > _MOST_POINTS:
        sample = np.random.default_rng(0).choice(len(shown), _MOST_POINTS, replace=False)
        shown = np.unique(np.concatenate([sample, outliers, influential]))

    def draw(ax: Axes, x: Floats, y: Floats, named: Any, labels: tuple[str, str, str]) -> None:
        many = len(shown) > 500
        ax.scatter(
            x[shown],
            y[shown],
            s=4 if many else 14,
            color=BLUE,
            alpha=0.4 if many else 0.7,
            linewidths=0,
            rasterized=many,
        )
        ax.margins(0.08)
        ax.locator_params(axis="x", nbins=5)
        for rank, row in enumerate(sorted(named[:3], key=lambda row: y[row])):
            right = x[row] > np.mean(ax.get_xlim())
            offset = (-4 if right else 4, 5 * (rank - 1))
            ax.annotate(
                literal(influence.index[row], 18),
                (x[row], y[row]),
                offset,
                textcoords="offset points",
                fontsize=8,
                ha="right" if right else "left",
                va="center",
            )
        ax.set_title(labels[0], fontsize=10)
        ax.set(xlabel=labels[1], ylabel=labels[2])

    root, name = np.sqrt(np.abs(standard)), kind or "Standardized residual"
    draw(first, fitted, residuals, outliers, ("Residuals vs fitted", "Fitted value", plain))
    draw(second, quantiles, standard, outliers, ("Normal Q-Q", "Normal quantile", name))
    draw(third, fitted, root, outliers, ("Scale-location", "Fitted value", f"√|{name}|"))
    draw(fourth, leverage, standard, influential, ("Residuals vs leverage", "Leverage", name))
    for ax in (first, fourth):
        ax.axhline(0, **_GUIDE)
    second.axline((0, 0), slope=1, **_GUIDE)
    bins = np.array_split(np.argsort(fitted), min(round(len(fitted) ** (1 / 3)), 20))
    for ax, values in ((first, residuals), (third, root)):
        centres = [fitted[rows].mean() for rows in bins]
        ax.plot(centres, [values[rows].mean() for rows in bins], color=RED, linewidth=1)
    for ax in map(prepare, in_order):
        place, title, label = _places(time, len(fitted))
        _in_order(ax, place, residuals, shown)
        ax.set_title(title, fontsize=10)
        ax.set(xlabel=label, ylabel=plain)
    if len(shown) < len(fitted):
        first.set_title(
            f"Residuals vs fitted ({len(shown):,} of {len(fitted):,} rows)", fontsize=10
        )
    return axes


def _places(time: pd.Series | None, count: int) -> tuple[Any, str, str]:
    """Where each row goes along the axis, with the panel's title and that axis's label."""
    if time is None:
        return np.arange(count), "Residuals in row order", "Position among the rows used"
    if isinstance(time.dtype, pd.CategoricalDtype):
        values = time.cat.codes if time.cat.ordered else np.asarray(time)
        time = pd.Series(values, name=time.name)
    index = pd.Index(time.tolist()) if time.dtype == object else pd.Index(time)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.inferred_type in ("datetime64", "datetime", "date"):
        place = pd.to_datetime(index, utc=True).tz_localize(None).to_numpy()
    else:
        place = np.asarray(
            index / pd.Timedelta(days=1) if index.dtype.kind == "m" else index, float
        )
    return place, "Residuals in time order", literal("Time" if time.name is None else time.name)


def _in_order(ax: Axes, place: Any, residuals: Floats, shown: Any) -> None:
    """Points, joined if they are few. Where rows share a time, a line joins their means."""
    shown = shown[np.argsort(place[shown], kind="stable")]
    times, codes = np.unique(place, return_inverse=True)
    many, shared = len(shown) > 500, len(times) < len(place)
    ax.plot(
        place[shown],
        residuals[shown],
        marker="o",
        markersize=2 if many else 3,
        markeredgewidth=0,
        linewidth=0 if many or shared else 0.5,
        color=BLUE,
        alpha=0.4 if many else 0.7,
        rasterized=many,
    )
    if shared and len(times) <= 500:
        ax.plot(times, np.bincount(codes, residuals) / np.bincount(codes), color=RED, linewidth=1)
    ax.axhline(0, **_GUIDE)


def _largest(values: Floats, count: int) -> Any:
    """The positions of the largest values, largest first."""
    known = np.flatnonzero(np.isfinite(values))
    return known[np.argsort(-values[known])[:count]]
