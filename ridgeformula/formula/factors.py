"""The built-in functions that make a factor, with R's arguments."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from patsy import Poly, Sum, Treatment
from patsy.util import SortAnythingKey

from ridgeformula.core.arrays import Ints
from ridgeformula.data.columns import Labels, as_labels, as_text
from ridgeformula.data.frames import as_series
from ridgeformula.errors import RidgeError, brief, check_choice, listing
from ridgeformula.formula.operators import in_one_notation, in_r_notation, kind_of, listed, numeric
from ridgeformula.formula.transforms import Deferred, State, Transform


def in_order(values: Any) -> list[Any]:
    """Levels in patsy's order."""
    return sorted(values, key=SortAnythingKey)


def needs_unused_levels(contrast: Any, levels: list[Any]) -> bool:
    """Whether a contrast goes by position, so that dropping an unused level would change it."""
    if isinstance(contrast, _Relevel | _OrderedFactor):
        return False
    if isinstance(contrast, Treatment | Sum):
        level = contrast.reference if isinstance(contrast, Treatment) else contrast.omit
        return isinstance(level, int) and level not in levels
    by_row = np.ndim(contrast) > 0 or hasattr(contrast, "matrix")
    return by_row or contrast is Poly or isinstance(contrast, Poly)


def categorical(data: Any, contrast: Any = None, levels: Any = None) -> Labels:
    """patsy's ``C``. A value that is not among the `levels` is an error."""
    labels = _as_factor(data)
    if contrast is not None and isinstance(labels.contrast, _Relevel):
        raise TypeError("relevel() cannot take another contrast. Order the levels with levels=")
    if levels is not None:
        levels = listed(levels)
        codes = _match(labels, levels)
        stray = labels.codes[(codes < 0) & (labels.codes >= 0)]
        if len(stray):
            raise RidgeError(
                f"the value {brief(labels.values[stray[0]])} is not among the levels "
                f"{listing(levels)}. Add it to them"
            )
        labels = _recoded(labels, codes, levels)
    return labels if contrast is None else replace(labels, contrast=contrast)


def factor(
    x: Any, levels: Any = None, labels: Any = None, *, ordered: bool = False
) -> Labels | Deferred:
    """R's ``factor``. A value that is not among the `levels` is missing."""
    check_choice("ordered", ordered, (True, False))
    column = _as_factor(x)
    if levels is None and labels is not None:
        return Deferred(_Relabel(), (column, labels, ordered))
    if levels is not None:
        levels = listed(levels)
        column = _recoded(column, _match(column, levels), levels)
        if labels is not None and len(listed(labels)) == 1 < len(levels):  # "L" is L1, L2, ...
            labels = [f"{as_text(listed(labels)[0])}{at + 1}" for at in range(len(levels))]
        column = column if labels is None else _renamed(column, labels)
        column = replace(column, kind="ordered") if ordered else column
    return replace(column, contrast=_OrderedFactor()) if ordered else column


def relevel(x: Any, ref: Any) -> Labels:
    column = _as_factor(x)
    if isinstance(ref, int) and column.is_declared and 1 <= ref <= len(column.values):
        ref = as_text(column.values[ref - 1])  # the position counts unused levels too
    return replace(column, contrast=_Relevel(ref))


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Any:
    if not np.ndim(breaks):
        raise TypeError("give the breaks as c(...), so that they do not depend on the rows")
    breaks, x = np.sort(numeric(pd.Index(breaks))), np.asarray(numeric(x), float)
    if len(breaks) < 2 or not np.diff(breaks).all():
        raise ValueError("give two or more breaks, each of them once")
    found = pd.cut(x, breaks, right=right, precision=dig_lab)
    codes, levels = found.codes.astype(int), found.categories.tolist()
    if include_lowest:
        end = 0 if right else len(levels) - 1
        codes[x == breaks[0 if right else -1]] = end
        levels[end] = pd.Interval(levels[end].left, levels[end].right, "both")
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1) if (codes < 0).any() else codes + 1
    column = Labels(codes, pd.Index(levels, dtype=object), "ordered")
    column = column if labels is None else _renamed(column, labels)
    return replace(column, contrast=_OrderedFactor()) if ordered_result else column.decoded()


class _OrderedFactor(Poly):  # type: ignore[misc]
    """R's contrast for an ordered factor, over the levels that occur."""


class _Relevel(Treatment):  # type: ignore[misc]
    """R's reference: a level's name as text, or its position from 1."""

    def code_without_intercept(self, levels: Any) -> Any:
        wanted = self.reference
        names = {spell(level): level for spell in (in_r_notation, str, as_text) for level in levels}
        if isinstance(wanted, int) and 1 <= wanted <= len(levels):
            return Treatment(levels[wanted - 1]).code_without_intercept(levels)
        if wanted not in names:
            raise ValueError(f"ref={wanted!r} is neither a level in quotes nor a position from 1")
        return Treatment(names[wanted]).code_without_intercept(levels)


class _Relabel(Transform):
    """``factor(x, labels=)`` without levels, which names the training rows' values in order."""

    takes_numbers = False

    def summarise(self, column: Labels, *_: Any) -> Any:
        seen = column.values[np.unique(column.codes[column.codes >= 0])].tolist()
        return seen, column.values.tolist() if column.is_declared else None

    def learn(self, summaries: list[Any]) -> State:
        seen, order = {level for levels, _ in summaries for level in levels}, summaries[0][1]
        if order is None or any(other != order for _, other in summaries):
            order = in_order(seen)
        return {"levels": [level for level in order if level in seen]}

    def apply(self, state: State, *args: Any) -> Any:
        column, labels, ordered = args
        known = categorical(column, levels=state["levels"])
        return factor(known, state["levels"], labels, ordered=ordered)


def _as_factor(x: Any) -> Labels:
    return x if isinstance(x, Labels) else as_labels(as_series(x, "A factor"), "C()")


def _match(column: Labels, levels: list[Any]) -> Ints:
    """Each row's position among the levels, by value or, as in R, by its text: 8 is "8"."""
    if len(set(levels)) < len(levels):
        raise ValueError(f"the levels {listing(levels)} repeat. Give each once")
    codes = column.positions_in(levels)
    if (codes >= 0).all():
        return codes
    spell = as_text if kind_of(column.values) == kind_of(levels) == "text" else in_one_notation
    spelt = replace(column, values=pd.Index(list(map(spell, column.values.tolist()))))
    return np.where(codes < 0, spelt.positions_in(list(map(spell, levels))), codes)


def _recoded(column: Labels, codes: Ints, levels: list[Any]) -> Labels:
    values = pd.Index(levels, dtype=object, tupleize_cols=False)
    return Labels(codes, values, "category", column.contrast)


def _renamed(column: Labels, labels: Any) -> Labels:
    """Levels that are given the same label merge."""
    labels = listed(labels)
    if len(labels) != len(column.values):
        raise ValueError(
            f"it has {len(labels)} labels for the {len(column.values)} levels "
            f"{listing(column.values)}. Give one for each"
        )
    codes, distinct = pd.factorize(pd.Index(labels, dtype=object))
    return replace(column, codes=np.append(codes, -1)[column.codes], values=distinct)
