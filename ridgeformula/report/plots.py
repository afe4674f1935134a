"""Plots of the coefficients and of the choice of k."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, NullLocator

from ridgeformula.core.arrays import Floats
from ridgeformula.report.style import BLUE, GREY, RED, band, distinct, literal, prepare
from ridgeformula.resampling.curves import Curve

Edf = Callable[[Floats], Floats] | None  # the effective df at some ks, if they are known

_MOST_LINES = 2000  # beyond this the grey lines only thicken


def trace(
    ax: Axes | None,
    ks: Floats,
    path: Floats,
    names: list[str],
    k: float,
    edf: Edf,
    max_labels: int,
) -> Axes:
    """`path` is (predictors, ks)."""
    ax = prepare(ax, 4.6)
    at_k = min(int(np.searchsorted(ks, k if k < np.inf else 0)), len(ks) - 1)
    order = np.argsort(-np.abs(path[:, at_k]), kind="stable")
    labelled, rest = order[:max_labels], order[max_labels:]
    rest = rest[:: 1 + len(rest) // _MOST_LINES]
    segments = list(np.stack(np.broadcast_arrays(ks, path[rest]), axis=-1))
    ax.set_xscale("log")
    ax.add_collection(LineCollection(segments, colors="0.8", linewidths=0.5, zorder=1))
    ax.plot(ks[[0, -1]], [0, 0], color="0.3", linewidth=0.6)
    palette = [colormaps["tab10"](at) for at in range(10) if at != 7]  # 7 is grey, like the rest
    colours = [palette[at % len(palette)] for at in range(len(labelled))]
    for at, (row, colour) in enumerate(zip(labelled, colours, strict=True)):
        ax.plot(ks, path[row], "-" if at < len(palette) else "--", color=colour, linewidth=1.3)
    ax.autoscale_view()
    labels = distinct([names[row] for row in labelled], 24)
    # The lines meet at 0 on the right, so their labels go in a margin on the left.
    margin = min(0.05 + 0.0135 * max(map(len, labels)), 0.7) if labels else 0.0
    ax.set_xlim(ks[0] / (ks[-1] / ks[0]) ** (margin / (1 - margin)), ks[-1])
    low, high = ax.get_ylim()
    heights = _spread_out((path[labelled, 0] - low) / (high - low), 0.042)
    for row, label, colour, height in zip(labelled, labels, colours, heights, strict=True):
        line = {
            "arrowstyle": "-",
            "color": colour,
            "linewidth": 0.5,
            "relpos": (1, 0.5),
            "shrinkA": 0,
            "shrinkB": 1,
        }
        place = (margin - 0.035, height)
        ax.annotate(
            label,
            (ks[0], path[row, 0]),
            place,
            textcoords="axes fraction",
            ha="right",
            va="center",
            fontsize=8,
            color=colour,
            arrowprops=line,
        )
    ax.set_ylabel("Standardized coefficient")
    _k_axis(ax, ks, k, edf)
    ax.legend(frameon=False, loc="upper right")
    return ax


def _spread_out(heights: Floats, gap: float) -> Floats:
    """The heights in (0, 1) that are nearest to these and at least `gap` apart."""
    from scipy.optimize import isotonic_regression

    if not len(heights):
        return heights
    order = np.argsort(heights)
    steps = min(gap, 0.94 / len(heights)) * np.arange(len(heights))
    placed = np.empty(len(heights))
    placed[order] = (
        isotonic_regression(heights[order] - steps).x.clip(0.03, 0.97 - steps[-1]) + steps
    )
    return placed


def _k_axis(ax: Axes, ks: Floats, k: float, edf: Edf) -> None:
    """Mark the chosen k, and show edf along the top."""
    _mark(ax, float(np.clip(k, ks[0], ks[-1])), k)
    ax.set_xlabel("Ridge parameter k")
    ax.xaxis.set_minor_locator(NullLocator())
    ticks = [tick for tick in ax.get_xticks() if ks[0] <= tick <= ks[-1]]
    ticks = ticks if len(ticks) > 1 else [ks[0], ks[-1]]
    ax.set_xticks(ticks)
    if edf is None:
        return
    top = ax.secondary_xaxis("top")
    top.set_xticks(ticks, [f"{each:.1f}" for each in edf(np.array(ticks))])
    top.minorticks_off()
    top.set_xlabel("Effective degrees of freedom")


def _mark(ax: Axes, position: float, k: float) -> None:
    label = f"k = {k:.3g}" if k < np.inf else "k = ∞"
    ax.axvline(position, color=RED, linestyle="--", linewidth=1.1, label=label, clip_on=False)


def selection(ax: Axes | None, curve: Curve, k: float, edf: Edf) -> Axes:
    ax = prepare(ax)
    shown = (curve.ks > 1e-150) & (curve.ks < 1e150)
    ks, scores = (
        (curve.ks[shown], curve.scores[shown]) if shown.any() else (np.ones(1), np.full(1, np.nan))
    )
    ax.set_xscale("log")
    ax.plot(ks, scores, color=BLUE, marker="o" if len(ks) < 20 else None)
    if curve.errors is not None and shown.any():
        errors = curve.errors[shown]
        band(ax, ks, scores - errors, scores + errors, BLUE, 0.2, label="± 1 standard error")
    if 0 < 30 * scores.min() < scores.max():
        ax.set_yscale("log")
    ax.set_ylabel(literal(curve.name, 60))
    ax.margins(x=0.02)
    _k_axis(ax, ks, k, edf)
    ax.legend(frameon=False, loc="best")
    return ax


def k_distribution(ax: Axes | None, ks: Floats, k: float) -> Axes:
    ax = prepare(ax)
    logs = np.log10(ks[(ks > 0) & (ks < np.inf)])
    span = np.append(logs, np.log10(k) if 0 < k < np.inf else logs[:1] if len(logs) else 0.0)
    low, high = np.floor(span.min()), np.floor(span.max()) + 1
    width = (high - low) / 24
    ax.hist(
        logs,
        np.linspace(low, high, 25).tolist(),
        color=(BLUE, 0.45),
        edgecolor="white",
        linewidth=0.5,
    )
    ends = low - 2.5 * width, high + 2.5 * width
    ax.bar_label(ax.bar(ends, [(ks == 0).sum(), np.isinf(ks).sum()], width, color=GREY), padding=2)
    _mark(ax, np.log10(k) if 0 < k < np.inf else ends[bool(k)], k)
    powers = np.arange(low, high + 1, 1 + (high - low) // 8)
    ax.set_xticks(
        [ends[0], *powers, ends[1]], ["0", *(f"$10^{{{p:.0f}}}$" for p in powers + 0.0), "∞"]
    )
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.margins(y=0.08)
    ax.set(xlabel="Best k of each response, $k_i$", ylabel="Bootstrap responses")
    ax.legend(frameon=False, loc="best")
    return ax


def coefficients(
    ax: Axes | None,
    series: Mapping[str, tuple[Floats, Floats]],
    names: list[str],
    response: str,
    max_rows: int,
) -> Axes:
    """Each series is estimates and their intervals. The first sets the order."""
    order = np.argsort(-np.abs(next(iter(series.values()))[0]), kind="stable")[:max_rows]
    labels = distinct([names[row] for row in order])
    ax = prepare(ax, 1.5 + 0.24 * max(len(order), 4), labels)
    ax.axvline(0, color="0.3", linewidth=0.6)
    for at, (label, (centres, bounds)) in enumerate(series.items()):
        heights = np.arange(len(order)) + 0.32 * (at - (len(series) - 1) / 2)
        errors = np.abs(bounds[order].T - centres[order])
        ax.errorbar(
            centres[order],
            heights,
            xerr=errors,
            fmt="os"[at],
            color=(BLUE, GREY)[at],
            markersize=4 - at,
            linewidth=1.4 - 0.6 * at,
            label=label,
        )
    ax.set_yticks(range(len(order)), labels)
    ax.set_ylim(max(len(order), 1) - 0.4, -0.6)
    some = f" ({len(order)} largest of {len(names):,})" * (len(order) < len(names))
    ax.set_xlabel(f"Change in {literal(response, 30)} per standard deviation{some}")
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=9)
    return ax


def coefficient_curve(
    ax: Axes | None,
    label: str,
    figures: Floats,
    names: list[str],
    runs: list[range],
    response: str,
) -> Axes:
    """`figures` is (estimate and both ends, columns). Columns in none of the `runs` are points."""
    ax, apart = prepare(ax), np.ones(len(names), bool)
    for run in runs:
        centre, lower, upper = figures[:, run.start : run.stop]
        ax.plot(run, centre, color=BLUE, linewidth=1.1, label=label if apart.all() else None)
        band(ax, run, lower, upper, BLUE, 0.2)
        apart[run.start : run.stop] = False
    if apart.any():
        centre, errors = figures[0, apart], np.abs(figures[1:, apart] - figures[0, apart])
        size = 1.0 if apart.sum() <= 20 else 0.4
        style: dict[str, Any] = {"ecolor": (RED, size), "markersize": 4 * size, "linewidth": size}
        others = np.flatnonzero(apart)
        ax.errorbar(others, centre, errors, fmt="o", color=RED, label="Other columns", **style)
    ax.axhline(0, color="0.3", linewidth=0.6)
    ticks = [int(at) for at in MaxNLocator(5, integer=True).tick_values(0, len(names) - 1)]
    ticks = [at for at in ticks if 0 <= at < len(names)]
    labels = distinct([names[at] for at in ticks], 16)
    room = ax.bbox.width / ax.figure.dpi / len(labels)  # in inches; a letter takes about 0.1
    slanted = 0.1 * max(map(len, labels)) > room
    ax.set_xticks(ticks, labels, rotation=30 * slanted, ha="right" if slanted else "center")
    ax.margins(x=0.02)
    ax.set_xlabel(f"The {len(names):,} columns, in order")
    ax.set_ylabel(f"Change in {literal(response, 30)} per standard deviation")
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=9)
    return ax


def boxes(ax: Axes | None, values: Mapping[str, Floats], ylabel: str) -> Axes:
    """One box for each method."""
    ax = prepare(ax)
    columns: Sequence[Floats] = [column[np.isfinite(column)] for column in values.values()]
    ax.boxplot(
        columns,
        widths=0.55,
        patch_artist=True,
        boxprops={"facecolor": (BLUE, 0.2), "edgecolor": BLUE},
        medianprops={"color": RED, "linewidth": 1.5},
        flierprops={"markersize": 3, "markeredgecolor": GREY},
    )
    ax.set_xticks(range(1, len(values) + 1), distinct(list(values), 24))
    if sum(map(len, values)) > 55:
        ax.tick_params(axis="x", labelrotation=30)
    everything = np.concatenate(columns)
    if len(everything) and 0 < 20 * everything.min() < everything.max():
        ax.set_yscale("log")
    ax.set_ylabel(ylabel)
    return ax
