"""The four residual plots that R users know from ``plot(lm(...))``."""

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


def panels(axes: Any, fitted: Floats, residuals: Floats, influence: pd.DataFrame) -> Any:
    if axes is None:
        import matplotlib.pyplot as plt

        axes = plt.subplots(2, 2, figsize=(8, 6.6), layout="constrained")[1]
    if np.size(axes) != 4:
        raise RidgeError("plot_diagnostics draws four panels. Pass the axes of plt.subplots(2, 2).")
    first, second, third, fourth = map(prepare, np.ravel(axes))
    standard, leverage, cooks = (
        influence[name].to_numpy() for name in ("standard_resid", "hat_diag", "cooks_d")
    )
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

    root, name = np.sqrt(np.abs(standard)), "Standardized residual"
    draw(first, fitted, residuals, outliers, ("Residuals vs fitted", "Fitted value", "Residual"))
    draw(second, quantiles, standard, outliers, ("Normal Q-Q", "Normal quantile", name))
    draw(third, fitted, root, outliers, ("Scale-location", "Fitted value", f"√|{name}|"))
    draw(fourth, leverage, standard, influential, ("Residuals vs leverage", "Leverage", name))
    for ax in (first, fourth):
        ax.axhline(0, color=GREY, linewidth=0.8, linestyle="--")
    second.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle="--")
    bins = np.array_split(np.argsort(fitted), min(round(len(fitted) ** (1 / 3)), 20))
    for ax, values in ((first, residuals), (third, root)):
        ax.plot(
            [fitted[rows].mean() for rows in bins],
            [values[rows].mean() for rows in bins],
            color=RED,
            linewidth=1,
        )
    if len(shown) < len(fitted):
        first.set_title(
            f"Residuals vs fitted ({len(shown):,} of {len(fitted):,} rows)", fontsize=10
        )
    return axes


def _largest(values: Floats, count: int) -> Any:
    """The positions of the largest values, largest first."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) > count:
        known = known[np.argpartition(-values[known], count)[:count]]
    return known[np.argsort(-values[known])]
