"""The functions that every formula can call without an import. They take R's arguments."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from patsy import ContrastMatrix, Diff, Helmert, Poly, Sum, Treatment

from ridgeformula.data.columns import Labels
from ridgeformula.formula.factors import categorical, cut, factor, relevel
from ridgeformula.formula.operators import as_date, as_texts, decoded, isin, kind_of, numeric
from ridgeformula.formula.psplines import PSpline
from ridgeformula.formula.splines import SPLINES
from ridgeformula.formula.transforms import TRANSFORMS


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    if kind_of(test) != "number" and not np.all(pd.isna(test)):
        raise TypeError("the test of ifelse is text. Compare it with a value: x == 'yes'")
    if isinstance(yes, Labels) or isinstance(no, Labels):
        raise TypeError("ifelse cannot choose between factors. Put factor() around it")
    if {kind_of(yes), kind_of(no)} == {"number", "text"}:
        yes, no = (
            np.array(None) if np.all(pd.isna(side)) else as_texts(side) for side in (yes, no)
        )
    return np.where(test, yes, no)


def _elementwise(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A NumPy function with one argument. A second would be taken as the place for its output."""
    return lambda x: function(numeric(x))


def _log(x: Any, base: Any = None) -> Any:
    return np.log(numeric(x)) / (1.0 if base is None else np.log(numeric(base)))


def _round(x: Any, digits: Any = 0) -> Any:
    """R's rounding: the nearer of the two decimals around x as it is stored, and ties to even."""
    x, digits = numeric(x), np.floor(np.asarray(digits, float) + 0.5)
    size, power = np.abs(np.asarray(x, float)), 10.0 ** np.abs(digits)
    power = np.where(digits < 0, 1 / power, power)
    whole = np.floor(size * power)
    down, up = whole / power, np.ceil(size * power) / power
    below, above = size - down, up - size
    nearer = np.where((below < above) | ((below == above) & (whole % 2 == 0)), down, up)
    beyond_precision = digits + (np.frexp(size)[1] - 0.5) * np.log10(2) > 15
    return np.sign(x) * np.where(beyond_precision & (digits != 0), size, nearer)


def _extreme(strict: np.ufunc, skipping_missing: np.ufunc) -> Callable[..., Any]:
    def extreme(first: Any, *rest: Any, na_rm: bool = False) -> Any:
        return reduce(skipping_missing if na_rm else strict, map(numeric, (first, *rest)))

    return extreme


def _as_date(x: Any) -> Any:
    if kind_of(x) == "number":
        raise TypeError("as.Date takes text such as '2020-03-01', or a date")
    dates = as_date(x)
    return (dates.dt if isinstance(dates, pd.Series) else dates).normalize()


# Helpers whose first argument is a factor, so that a column there keeps its labels.
FACTOR_HELPERS = {
    "C": categorical,
    "factor": factor,
    "as.factor": lambda x: categorical(x),
    "relevel": relevel,
}

_NAMED_AS_IN_NUMPY = (
    "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sin", "cos", "tan", "floor", "trunc",
    "sign",
)  # fmt: skip

HELPERS: dict[str, Any] = {
    **FACTOR_HELPERS,
    **TRANSFORMS,
    **SPLINES,
    "s": PSpline(),
    **{name: _elementwise(getattr(np, name)) for name in _NAMED_AS_IN_NUMPY},
    **{kind.__name__: kind for kind in (ContrastMatrix, Diff, Helmert, Poly, Sum, Treatment)},
    "I": lambda x: x,
    "as.Date": _as_date,
    "c": lambda *values: list(values),
    "ceiling": _elementwise(np.ceil),
    "cut": cut,
    "ifelse": ifelse,
    "is.na": lambda x: pd.isna(decoded(x)),
    "isin": isin,
    "log": _log,
    "np": np,
    "pi": np.pi,
    "pmax": _extreme(np.maximum, np.fmax),
    "pmin": _extreme(np.minimum, np.fmin),
    "round": _round,
    "FALSE": False,
    "Inf": np.inf,
    "TRUE": True,
}

# What to write for the functions of R that have no namesake here.
REPLACEMENTS = {
    **dict.fromkeys(("pspline", "lo", "fp"), "ns(x, df=5), or s(x) to learn how smooth it is"),
    "rcs": "ns(x, df=3) for rcs(x, 4): df is one less than the knots, which knots= can place",
    **dict.fromkeys(("nsk", "nsp", "naturalSpline"), "ns(x, df=4)"),
    **dict.fromkeys(("bSpline", "bsp", "mSpline", "pb", "ps"), "bs(x, df=5)"),
    **dict.fromkeys(("lsp", "lspline"), "bs(x, knots=c(...), degree=1)"),
    **dict.fromkeys(("ti", "t2"), "ns(a, df=3) * ns(b, df=3)"),
    "pol": "poly(x, 2, raw=TRUE)",
    "polym": "poly(a, 2) * poly(b, 2)",
    **dict.fromkeys(("catg", "strat", "strata"), "C(x)"),
    "scored": "factor(x, ordered=TRUE)",
    "cut2": "cut(x, c(...))",
    "cluster": "groups='x' beside the formula",
    "ln": "log(x)",
    **dict.fromkeys(("logit", "qlogis"), "log(x / (1 - x))"),
    "plogis": "I(1 / (1 + exp(-x)))",
    **{f"a{name}": f"np.arc{name}(x)" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "offset": "offset(x) as a term of its own, joined with +",
    "cbind": "cbind(a, b) only as the whole left side",
    "lag": "a lag column: data['x_lag'] = data['x'].shift(1)",
    "as.numeric": "I(1 * x) for a boolean and I(x) for a date, or use pd.to_numeric on the column",
    "as.integer": "trunc(x), or I(1 * x) for a boolean",
    "as.character": "C(x)",
    "ordered": "factor(x, ordered=TRUE)",
    "interaction": "a:b",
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
