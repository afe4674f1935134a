"""The plot of an effect: a curve with a band, or a factor's levels in order."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ridgeformula.errors import RidgeError
from ridgeformula.report.style import COLOURS, band, distinct, literal, prepare

_MOST_NAMED = 40  # levels; more are drawn by rank, with the first and last few named
_MOST_TICKS = 12  # names of columns that fit side by side
_MOST_SERIES = 2 * len(COLOURS)


def plot(ax: Axes | None, table: pd.DataFrame, is_factor: bool, response: str, level: str) -> Axes:
    """`table` is as `effects` returns it, and `level` is that of its intervals."""
    by, name = (None, *table.index.names)[-2:]
    keys = [None] if by is None else table.index.unique(0).tolist()
    if len(keys) > _MOST_SERIES:
        raise RidgeError(
            f"{by!r} has {len(keys):,} values, and a plot can tell {_MOST_SERIES} apart. Pick some "
            f"with at={{{by!r}: [...]}}."
        )
    count = len(table) // len(keys)
    values = table.index.get_level_values(-1)[:count]
    # (series, values, [effect, lower, upper])
    figures = table[["effect", "lower", "upper"]].to_numpy().reshape(len(keys), count, 3)
    labels = distinct([_text(name if by is None else key) for key in keys], 24)
    response, name = literal(response, 30), literal(name, 40)
    measure = f"{response}, from the mean level"
    if not is_factor:
        ax = _curves(ax, values, figures, labels)
        ax.set(xlabel=name, ylabel=f"Mean {response}, with {level} band")
    elif count <= _MOST_NAMED:
        ax = _levels(ax, values, figures, labels)
        ax.set(xlabel=f"{measure}, with {level} interval", ylabel=name)
    else:
        ax = _ranks(ax, values, figures, labels)
        ax.set(xlabel=f"Rank among the {count:,} levels of {name}")
        ax.set(ylabel=f"{measure}, with {level} interval")
    if by is not None:
        drawn = ax.containers[-len(keys) :] if is_factor and count <= _MOST_NAMED else None
        handles = drawn or [line for line in ax.lines if line.get_gid() == "effect"][-len(keys) :]
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        place = {"loc": "upper right"} if is_factor and count > _MOST_NAMED else place
        ax.legend(handles, labels, title=literal(by, 24), frameon=False, **place)
    return ax


def plot_along(ax: Axes | None, table: pd.DataFrame, level: str) -> Axes:
    """The coefficients of columns in order, as a curve."""
    count, name = len(table), literal(str(table.index.name), 40)
    figures = table[["effect", "lower", "upper"]].to_numpy()[None]
    ax = _curves(ax, pd.RangeIndex(count), figures, [name])
    ax.axhline(0, color="0.3", linewidth=0.6)
    ticks = range(0, count, -(-count // _MOST_TICKS))
    ax.set_xticks(ticks, distinct([str(table.index[at]) for at in ticks]), rotation=30, ha="right")
    ax.set(xlabel=name, ylabel=f"Coefficient, with {level} band")
    return ax


def _text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _curves(ax: Axes | None, values: pd.Index, figures: Any, labels: list[str]) -> Axes:
    ax, order = prepare(ax), values.argsort()
    x = values[order]
    for at, (effect, lower, upper) in enumerate(figures[:, order].transpose(0, 2, 1)):
        colour, marker = COLOURS[at % len(COLOURS)], "o" if len(x) < 8 else None
        style = "-" if at < len(COLOURS) else "--"
        ax.plot(
            x, effect, linestyle=style, color=colour, marker=marker, label=labels[at], gid="effect"
        )
        band(ax, x, lower, upper, colour, 0.18)
    if isinstance(values, pd.DatetimeIndex):
        ax.tick_params(axis="x", labelrotation=30)
    return ax


def _levels(ax: Axes | None, values: pd.Index, figures: Any, labels: list[str]) -> Axes:
    order, count = np.argsort(-figures[..., 0].mean(axis=0), kind="stable"), len(figures)
    ax = prepare(ax, min(1.5 + 0.12 * (1 + count) * max(len(values), 4), 12))
    ax.axvline(0, color="0.3", linewidth=0.6)
    for at, series in enumerate(figures[:, order]):
        ax.errorbar(
            series[:, 0],
            np.arange(len(order)) + 0.6 * (at - (count - 1) / 2) / count,
            xerr=np.abs(series[:, 1:].T - series[:, 0]),
            fmt="os"[at // len(COLOURS)],
            color=COLOURS[at % len(COLOURS)],
            markersize=4,
            linewidth=1.4,
            label=labels[at],
        )
    ax.set_yticks(range(len(order)), distinct([_text(value) for value in values[order]]))
    ax.set_ylim(len(order) - 0.4, -0.6)
    return ax


def _ranks(ax: Axes | None, values: pd.Index, figures: Any, labels: list[str]) -> Axes:
    order = np.argsort(-figures[..., 0].mean(axis=0), kind="stable")
    ax, ranks = prepare(ax), np.arange(1, len(order) + 1)
    for at, (effect, lower, upper) in enumerate(figures[:, order].transpose(0, 2, 1)):
        colour = COLOURS[at % len(COLOURS)]
        ax.plot(ranks, effect, ".", color=colour, markersize=3, label=labels[at], gid="effect")
        band(ax, ranks, lower, upper, colour, 0.25, step="mid")
    ax.axhline(0, color="0.3", linewidth=0.6)
    names = distinct([_text(value) for value in values[np.r_[order[:5], order[:-6:-1]]]], 24)
    top, bottom = "\n".join(["Highest:", *names[:5]]), "\n".join(["Lowest:", *names[5:]])
    ax.text(1.02, 1, top, transform=ax.transAxes, va="top", fontsize=8)
    ax.text(1.02, 0, bottom, transform=ax.transAxes, va="bottom", fontsize=8)
    return ax
