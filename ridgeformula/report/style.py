"""What all plots share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from ridgeformula.errors import RidgeError

BLUE, RED, GREY = "#1f5fa6", "#c23b22", "#8c8c8c"
COLOURS = BLUE, "#d9730d", "#2a8a5b", "#8a4fa8", RED, "#444444"  # for series in one plot


def prepare(ax: Axes | None, height: float = 4.2, labels: Sequence[str] = ()) -> Axes:
    """The user's Axes, or those of a new figure with room for `labels` beside them."""
    if ax is None:
        import matplotlib.pyplot as plt

        width = 6.4 + 0.075 * max([0, *(len(label) - 20 for label in labels)])
        ax = plt.subplots(figsize=(width, height), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise RidgeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def band(ax: Axes, x: Any, lower: Any, upper: Any, colour: str, alpha: float, **style: Any) -> None:
    ax.fill_between(x, lower, upper, color=colour, alpha=alpha, linewidth=0, **style)


def literal(text: Any, width: int = 36) -> str:
    """The user's text as a label: short, on one line, and never read as mathematics."""
    line = " ".join(str(text).split())
    short = line if len(line) <= width else f"{line[: width // 2]}…{line[1 - width // 2 :]}"
    return short.replace("$", r"\$")


def distinct(texts: Sequence[str], width: int = 36) -> list[str]:
    """As `literal`, but texts that would be shortened alike keep the parts where they differ."""
    labels = [_short(text, width) for text in texts]
    for label, count in Counter(labels).items():
        alike = [at for at in range(len(texts)) if labels[at] == label] if count > 1 else []
        start = _shared([texts[at] for at in alike])
        end = _shared([texts[at][start:][::-1] for at in alike])
        for at in alike:
            text, stop = texts[at], len(texts[at]) - end
            before, after = _ends(text[:start], width // 4), _ends(text[stop:], width // 4)
            labels[at] = literal(before + text[start:stop] + after, 2 * width)
    counts = Counter(labels)  # as for names that differ only in their spaces
    return [label + f" ({at})" * (counts[label] > 1) for at, label in enumerate(labels, 1)]


def _short(text: str, width: int) -> str:
    """A long name first loses its calls' options. Its brackets say which column it is."""
    if len(text) <= width:
        return literal(text, width)
    bare = re.sub(r"(\w\([^(),]+),(?:[^()]|\([^()]*\))*\)", r"\1…)", text)
    return literal(bare, width * 5 // 3 if "]:" in bare else width)


def _shared(texts: list[str]) -> int:
    """The length of their common start."""
    letters = list(zip(*texts, strict=False))
    return next((at for at, these in enumerate(letters) if len(set(these)) > 1), len(letters))


def _ends(text: str, size: int) -> str:
    return text if len(text) <= 2 * size + 1 else f"{text[:size]}…{text[-size:]}"
