"""The package's error and warnings, and the checks and phrases that messages share."""

from __future__ import annotations

import difflib
import inspect
import math
import os
import warnings
from collections.abc import Collection, Iterable
from numbers import Integral, Real


class RidgeError(ValueError):
    """A mistake in the formula, the data or an option. The message says how to mend it."""


class RidgeWarning(UserWarning):
    """Something about the data that does not stop the fit, but that you should know."""


class ConstantColumnWarning(RidgeWarning):
    """A column is constant, or a factor has one level, so it has no effect."""


class SingularFitWarning(RidgeWarning):
    """The data and the penalty do not determine every coefficient."""


class DroppedRowsWarning(RidgeWarning):
    """A fifth of the rows or more were dropped for their missing values."""


class UndefinedRowsWarning(RidgeWarning):
    """Some new rows have an infinite or undefined term, such as ``log(0)``, and are given NaN."""


class MisreadDataWarning(RidgeWarning):
    """The table may have been misread. ``check_data=False`` turns these guesses off."""


class ExtrapolationWarning(RidgeWarning):
    """A B-spline was evaluated beyond its boundary knots, where it continues as a polynomial."""


class UnsavedCodeWarning(RidgeWarning):
    """A saved formula uses the caller's own functions, which loading must be given."""


def warn(message: str, category: type[RidgeWarning] = RidgeWarning) -> None:
    """Issue a warning that points at the caller's line, outside this package."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def brief(value: object, width: int = 60) -> str:
    """A repr that fits in a message."""
    text = repr(value.item() if isinstance(value, Real) and hasattr(value, "item") else value)
    return text if len(text) <= width else text[: width - 3] + "..."


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, and how many more there are."""
    items = list(values)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(brief(item) for item in items[:most]) + rest


def suggestion(name: str, known: Collection[str], kind: str) -> str:
    """A sentence with the known names that are nearest to a misspelt one."""
    plain = {other.strip().casefold(): other for other in known}
    nearest = difflib.get_close_matches(name.strip().casefold(), plain, n=3)
    if nearest:
        return "Did you mean " + " or ".join(brief(plain[match]) for match in nearest) + "?"
    return f"The {kind} are {listing(known, 12)}."


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse an option that is not one of its choices."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise RidgeError(f"{name} must be one of {listing(choices, 12)}, not {brief(value)}.")


def check_count(name: str, value: object, least: int = 1, most: int = 100_000) -> None:
    """Refuse an option that is not a whole number in its range."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not (least <= int(value) <= most)
    ):
        raise RidgeError(
            f"{name} must be a whole number from {least} to {most:,}, not {brief(value)}."
        )


def check_share(name: str, value: object) -> None:
    """Refuse an option that is not strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise RidgeError(f"{name} must be a number between 0 and 1, not {brief(value)}.")


def as_penalty(name: str, value: object) -> float:
    """One number from 0 to inf."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= math.inf:
        raise RidgeError(f"{name} must be a number from 0 to inf, not {brief(value)}.")
    return float(value)


def as_penalties(name: str, values: object) -> list[float]:
    """One or more numbers from 0 to inf."""
    items = list(values) if isinstance(values, Iterable) else [values]
    if not items:
        raise RidgeError(f"{name} is empty. Give at least one value, or leave it out.")
    return [as_penalty(f"Each of {name}", item) for item in items]


def missing_extra(package: str, extra: str) -> ImportError:
    """The error for a call that needs an optional dependency."""
    return ImportError(
        f'This needs {package}. In a clone of ridgeformula, run: pip install ".[{extra}]"'
    )
