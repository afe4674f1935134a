"""What all plots share."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes

from ridgeformula.errors import RidgeError

BLUE, RED, GREY = "#1f5fa6", "#c23b22", "#8c8c8c"


def prepare(ax: Axes | None, height: float = 4.2) -> Axes:
    """The user's Axes, or those of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(6.4, height), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise RidgeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: Any, width: int = 36) -> str:
    """The user's text as a label: short, on one line, and never read as mathematics."""
    line = " ".join(str(text).split())
    short = line if len(line) <= width else f"{line[: width // 2]}…{line[1 - width // 2 :]}"
    return short.replace("$", r"\$")
