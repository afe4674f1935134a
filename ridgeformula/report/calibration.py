"""Observed against predicted, in bins of the rows that were left out."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from ridgeformula.core.arrays import Floats
from ridgeformula.report.style import BLUE, GREY, literal, prepare


def plot(ax: Axes | None, bins: Floats, response: str, slope: float) -> Axes:
    """`bins` is (bins, [predicted, observed, its lower end, its upper end])."""
    ax, (predicted, observed, *ends) = prepare(ax, 4.8), bins.T
    start = float(predicted.min())
    ax.axline((start, start), slope=1, color=GREY, linewidth=0.8, linestyle="--", label="Perfect")
    label = "Bins, 95% interval"
    errors = np.abs(np.array(ends) - observed)
    ax.errorbar(predicted, observed, errors, fmt="o", color=BLUE, markersize=4, label=label)
    limits = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.set(xlim=limits, ylim=limits)
    name = literal(response, 30)
    ax.set(xlabel=f"Predicted {name}, for rows left out", ylabel=f"Observed {name}")
    title = None if np.isnan(slope) else f"Calibration slope {slope:.2f}"
    ax.legend(frameon=False, loc="upper left", title=title, alignment="left")
    return ax
