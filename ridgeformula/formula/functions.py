"""The functions that every formula can call without an import."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from patsy import ContrastMatrix, Diff, Helmert, Poly, Sum, Treatment
from patsy.util import SortAnythingKey

from ridgeformula.data.columns import Labels, as_labels
from ridgeformula.data.frames import as_series
from ridgeformula.errors import RidgeError, brief, listing
from ridgeformula.formula.arithmetic import counted
from ridgeformula.formula.transforms import TRANSFORMS


def in_order(values: Any) -> list[Any]:
    """Levels in patsy's order."""
    return sorted(values, key=SortAnythingKey)


def categorical(data: Any, contrast: Any = None, levels: Any = None) -> Labels:
    """patsy's ``C``."""
    labels = data if isinstance(data, Labels) else as_labels(as_series(data, "A factor"), "C()")
    if levels is not None:
        levels = list(levels)
        codes = labels.positions_in(levels)
        stray = labels.codes[(codes < 0) & (labels.codes >= 0)]
        if len(stray):
            raise RidgeError(
                f"the value {brief(labels.values[stray[0]])} is not among the levels "
                f"{listing(levels)}. Add it to them"
            )
        labels = Labels(codes, pd.Index(levels, dtype=object), "category", labels.contrast)
    return labels if contrast is None else replace(labels, contrast=contrast)


def _factor(x: Any, levels: Any = None) -> Labels:
    return categorical(x, levels=levels)


class _Relevel(Treatment):  # type: ignore[misc]
    """R's reference: a level's name as text, or its position from 1."""

    def code_without_intercept(self, levels: Any) -> Any:
        names = [str(level) for level in levels]
        wanted = self.reference
        position = wanted - 1 if isinstance(wanted, int) else -1
        at = names.index(wanted) if wanted in names else position
        if not 0 <= at < len(levels):
            raise ValueError(f"ref={wanted!r} is neither a level in quotes nor a position from 1")
        return Treatment(levels[at]).code_without_intercept(levels)


def _relevel(x: Any, ref: Any) -> Labels:
    return categorical(x, _Relevel(ref))


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    if np.asarray(test).dtype.kind not in "biuf":
        raise TypeError("the test of ifelse is text. Compare it with a value: x == 'yes'")
    return np.where(test, yes, no)


def _cut(x: Any, breaks: Any, labels: Any = None, right: bool = True) -> Any:
    if not np.ndim(breaks):
        raise TypeError("give the breaks as c(...), so that they do not depend on the rows")
    return pd.cut(x, breaks, right=right, labels=labels)


def _on_numbers(function: Any) -> Any:
    return lambda x, *options: function(counted(x), *options)


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(counted(x)) / (1.0 if base is None else np.log(base))


# Helpers whose first argument is a factor, so that a column there keeps its labels.
FACTOR_HELPERS = {"C": categorical, "factor": _factor, "as.factor": _factor, "relevel": _relevel}

_FROM_NUMPY = (
    "log2",
    "log10",
    "log1p",
    "exp",
    "sqrt",
    "abs",
    "sin",
    "cos",
    "floor",
    "round",
    "sign",
)

HELPERS: dict[str, Any] = {
    **FACTOR_HELPERS,
    **TRANSFORMS,
    **{name: _on_numbers(getattr(np, name)) for name in _FROM_NUMPY},
    "pi": np.pi,
    **{kind.__name__: kind for kind in (ContrastMatrix, Diff, Helmert, Poly, Sum, Treatment)},
    "I": lambda x: x,
    "c": lambda *values: list(values),
    "ifelse": _ifelse,
    "isin": lambda x, values: np.isin(np.asarray(x), values),
    "cut": _cut,
    "log": _log,
    "np": np,
    "pmax": np.maximum,
    "pmin": np.minimum,
    "FALSE": False,
    "TRUE": True,
}

# What to write for the functions of R that have no namesake here.
REPLACEMENTS = {
    "ns": "cr(x, df=4, constraints='center'), a natural cubic spline",
    "s": "bs(x, df=5) or cr(x, df=5)",
    "offset": "I(y - x) ~ ..., which subtracts the offset from the response",
    "cbind": "one model for each response",
    "as.numeric": "I(1 * x), or convert the column with pd.to_numeric",
    "as.integer": "floor(x), or I(1 * x) for a boolean",
    "as.character": "C(x)",
    "ordered": "C(x, Poly)",
    "interaction": "a:b",
    "ceiling": "np.ceil(x)",
    "is.na": "a column made with data['x'].isna(): incomplete rows are dropped first",
    "mean": "center(x), or make it a column",
    "sd": "scale(x), or make it a column",
    "contr.sum": "Sum",
    "contr.poly": "Poly",
    "contr.helmert": "Helmert",
    "contr.treatment": "Treatment",
    "NA": "a number: to leave rows out, use subset=",
    "T": "TRUE",
    "F": "FALSE",
}
