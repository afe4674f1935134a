"""Python's operators, corrected where a formula means something else by them."""

from __future__ import annotations

import ast
import datetime
import operator
import re
from collections.abc import Callable
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.data.columns import Labels, as_days, as_text

_KINDS = {
    "string": "text",
    "mixed-integer": "mixed",
    "mixed": "mixed",
    "interval": "interval",
    **dict.fromkeys(("floating", "integer", "mixed-integer-float", "decimal", "boolean"), "number"),
    **dict.fromkeys(("datetime64", "datetime", "date", "period"), "date"),
    **dict.fromkeys(("timedelta64", "timedelta"), "duration"),
}


def kind_of(value: Any) -> str:
    """What a column or a constant holds, in the words of `_KINDS`, or else "other"."""
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return kind_of(dtype.categories)
    if isinstance(value, Number) or (dtype is not None and dtype.kind in "biuf"):
        return "number"
    values = value if pd.api.types.is_list_like(value) else [value]
    return _KINDS.get(pd.api.types.infer_dtype(values, skipna=True), "other")


def listed(values: Any) -> list[Any]:
    """As in R, one value is a list of one."""
    return list(values) if pd.api.types.is_list_like(values) else [values]


def decoded(value: Any) -> Any:
    return value.decoded() if isinstance(value, Labels) else value


def counted(value: Any) -> Any:
    """Booleans as 0 and 1. NumPy would add them as a logical or, and exp them in 16 bits."""
    return value * 1.0 if getattr(value, "dtype", None) == np.bool_ else value


def numeric(value: Any) -> Any:
    """The argument of a function of numbers. Booleans count, and dates are days."""
    kind = "factor" if isinstance(value, Labels) else kind_of(value)
    if kind in ("factor", "text"):
        raise TypeError(f"it needs numbers and was given {'a factor' if kind != 'text' else kind}")
    return as_days(value) if kind in ("date", "duration") else counted(value)


def _real(value: Any) -> Any:
    """As integers, ``9^9^9`` would take hours. As floats it overflows at once."""
    return float(value) if isinstance(value, int) else numeric(value)


def _add(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Booleans count, and a number beside a date or a duration is days."""
    kinds = kind_of(left), kind_of(right)
    if kinds[0] in ("date", "duration") and kinds[1] == "number":
        return operation(left, pd.to_timedelta(right, unit="D"))
    if kinds[1] in ("date", "duration") and kinds[0] == "number":
        return operation(pd.to_timedelta(left, unit="D"), right)
    return operation(left, counted(right))


def _multiply(left: Any, right: Any) -> Any:
    if isinstance(left, str | list | tuple) or isinstance(right, str | list | tuple):
        raise TypeError("only numbers can be multiplied")
    return left * right


def _invert(value: Any) -> Any:
    """Python's ``~True`` is -2."""
    return not value if isinstance(value, bool) else ~value


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: partial(_add, operator.add),
    ast.Sub: partial(_add, operator.sub),
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda left, right: _real(left) ** right,
    ast.MatMult: operator.matmul,
    ast.LShift: lambda left, right: _real(left) << right,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.USub: lambda value: -counted(value),
    ast.UAdd: lambda value: +counted(value),
    ast.Invert: _invert,
    ast.Not: operator.not_,
}
COMPARISONS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def compare(test: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """A comparison in which, as in R, 4 equals "4" and a date can be written as text."""
    equality = test in (operator.eq, operator.ne)
    if np.ndim(left) == 0:
        right, left = _alike(right, left, equality)
    else:
        left, right = _alike(left, right, equality)
    return test(left, right)


def isin(x: Any, values: Any) -> Any:
    """R's ``%in%``, which is false for a missing value."""
    column = pd.Series(decoded(x))
    known = column.notna().to_numpy()
    found = np.zeros(len(column), bool)
    if known.any():
        column = column[known]
        wanted = listed(values)
        if kind_of(column) in ("text", "mixed"):
            numbers = [in_r_notation(value) for value in wanted if kind_of(value) == "number"]
            found[known] = pd.Series(as_texts(column)).isin([*map(as_text, wanted), *numbers])
        elif kind_of(column) in ("date", "duration"):
            found[known] = np.any([compare(operator.eq, column, value) for value in wanted], 0)
        else:
            wanted = [_alike(column, value, True)[1] for value in wanted]
            found[known] = np.isin(np.asarray(column), wanted)
    return pd.Series(found) if isinstance(x, pd.Series) else found


def _alike(column: Any, other: Any, equality: bool) -> tuple[Any, Any]:
    """The two sides of a comparison, converted to one kind."""
    ours, theirs = kind_of(column), kind_of(other)
    kinds = {ours, theirs}
    if ours == "date" and isinstance(other, datetime.date):
        stamp, zone = pd.Timestamp(other), getattr(getattr(column, "dtype", None), "tz", None)
        return column, stamp if stamp.tz else stamp.tz_localize(zone)
    if "number" in kinds and kinds & {"date", "duration"}:
        return numeric(column), numeric(other)
    if kinds <= {"text"} or "other" in kinds or not kinds & {"text", "mixed"}:
        return column, other
    if isinstance(other, str) and ours in ("date", "duration"):
        return column, _checked(other)
    if not kinds <= {"text", "mixed", "number"}:
        raise TypeError(
            "it compares text with values that are not text, so no row could match. Give cut() "
            "labels=, or convert the column"
        )
    ranked = isinstance(getattr(column, "dtype", None), pd.CategoricalDtype)
    if not (equality or ranked):
        raise TypeError(
            "it orders numbers against text. Write the number without quotes, or convert the "
            "column with pd.to_numeric"
        )
    if ours == "number" and isinstance(other, str):
        return column, _number(other, getattr(column, "dtype", None) == np.bool_)
    if "number" in kinds and equality:
        return as_texts(column, in_one_notation), as_texts(other, in_one_notation)
    return column if ours == "text" else as_texts(column), as_texts(other)


def in_r_notation(value: Any) -> str:
    """`as_text`, but a number takes the shorter notation, as R's doubles do: 1e+05, but 10000."""
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not np.isfinite(value * 1.0)
    ):
        return as_text(value)
    number = float(as_text(value))  # to R's 15 digits
    fixed = np.format_float_positional(number, trim="-")
    return min(fixed, np.format_float_scientific(number, trim="-"), key=len)


def in_one_notation(value: Any) -> str:
    """`as_text`, with "1e+05" as "100000". R writes a double one way and an integer the other."""
    text = as_text(value)
    is_number = re.fullmatch(r"-?[0-9.]*[0-9](e[-+][0-9]+)?", text) and text.count(".") < 2
    return as_text(float(text)) if is_number and in_r_notation(float(text)) == text else text


def as_texts(value: Any, spell: Callable[[Any], str] = as_text) -> Any:
    """A column or a constant as R would write it."""
    if np.ndim(value) == 0:
        return spell(value)
    codes, distinct = pd.factorize(np.asarray(value))
    return np.array([*map(spell, distinct.tolist()), None], object)[codes]


def _number(text: str, boolean: bool) -> float:
    """The number that R would write as this text."""
    truth = {"TRUE": True, "FALSE": False}.get(text, np.nan)
    number = truth if boolean else float(pd.to_numeric(text, errors="coerce"))
    if np.isnan(number) or text not in (as_text(number), in_r_notation(number)):
        raise TypeError(
            f"it compares {'booleans' if boolean else 'numbers'} with the text {text!r}, which "
            "no row could match. Write the value without quotes"
        )
    return number


def _checked(text: str) -> str:
    """Text that pandas reads in the column's own time zone or unit, if it has only one reading."""
    if not any(map(str.isalpha, text)) and not re.fullmatch(r"\d+:[\d:.]+", text):
        as_date(text)
    return text


def as_date(x: Any) -> Any:
    """R's ``as.Date`` for text such as 2020-03-01. The order of 01/03/2020 would be a guess."""
    try:
        dates = pd.to_datetime(x, format="ISO8601")
    except ValueError:
        raise ValueError("write dates as year, month and day: '2020-03-01'") from None
    return dates.array if isinstance(dates, pd.Index) else dates
