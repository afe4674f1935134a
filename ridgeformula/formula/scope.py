"""The caller's functions and constants that a formula uses, as they were when it was read."""

from __future__ import annotations

import builtins
import copy
import importlib
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.errors import RidgeError, suggestion
from ridgeformula.formula.expression import Expression, UnknownColumn
from ridgeformula.formula.functions import HELPERS, REPLACEMENTS
from ridgeformula.formula.tokens import lex

# A helper's namesake from these libraries, such as math.log or np.poly, is not what is meant.
_LIBRARIES = {"builtins", "math", "numpy", "patsy", "scipy", "sklearn"}


class Scope(dict[str, Any]):
    """Names beyond the helpers. Modules are pickled by name."""

    def __reduce__(self) -> tuple[Any, ...]:
        modules = {name: v.__name__ for name, v in self.items() if isinstance(v, ModuleType)}
        return _restore, ({name: v for name, v in self.items() if name not in modules}, modules)

    def resolve(self, name: str) -> Any:
        return self[name] if name in self else HELPERS[written(name)]


def _restore(values: dict[str, Any], modules: dict[str, str]) -> Scope:
    return Scope(values | {name: importlib.import_module(path) for name, path in modules.items()})


def written(name: str) -> str:
    """A Python name as the formula spells it: as__factor is R's as.factor."""
    return name.replace("__", ".") if name.startswith(("as__", "is__")) else name


def is_literal(value: Any) -> bool:
    """Whether a formula could have spelt the value out."""
    if isinstance(value, list | tuple):
        return all(map(is_literal, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return value is None or isinstance(value, str | int | float)


def capture(expressions: Iterable[Expression], caller: Mapping[str, Any]) -> Scope:
    """Look up every name that is not a column."""
    scope = Scope()
    for expression in expressions:
        for name, called in expression.names.items():
            # s is a usual name for a value or a column, so it is the helper only where called.
            is_helper = written(name) in HELPERS and (called or name != "s")
            if name in caller and (not is_helper or _overrides(name, caller, called)):
                value = caller[name]
                scope[name] = (
                    copy.deepcopy(value)
                    if isinstance(value, list | dict | set | np.ndarray | pd.Series | pd.DataFrame)
                    else value
                )
            elif is_helper:
                continue
            elif hasattr(builtins, name) and (called or name in ("bool", "float", "int", "str")):
                scope[name] = getattr(builtins, name)
            else:
                raise _unknown(written(name), called, expression)
        if not expression.inputs:
            values = [name for name, called in expression.names.items() if not called]
            if values := [name for name in values if name != "np"]:
                raise UnknownColumn(values[0])
            raise RidgeError(
                f"The term {expression} uses no column of the table. Name a column bare or in "
                "backticks, not in quotes."
            )
    return scope


def _overrides(name: str, caller: Mapping[str, Any], called: bool) -> bool:
    """Whether the caller's value for a helper's name is the one that is meant."""
    value = caller[name]
    if not called:
        return is_literal(value) and name != "np"
    # After "from numpy import *", round and poly are still R's. A mapping that was written for
    # this formula means what it says, unless the function cannot take a column.
    chosen = isinstance(caller, dict) and "__name__" not in caller
    unmeant = {"math"} if chosen else _LIBRARIES
    namesake = getattr(value, "__name__", "") in (name, {"abs": "absolute"}.get(name))
    return callable(value) and not (namesake and _library(value) in unmeant)


def _library(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0]
    return (getattr(value, "__module__", None) or type(value).__module__).partition(".")[0]


def is_own(value: Any) -> bool:
    """Whether a function, module or mapping is the user's, and so decides about missing values."""
    return isinstance(value, dict) or _library(value) not in (_LIBRARIES | {"pandas"}) - {"sklearn"}


def _unknown(name: str, called: bool, expression: Expression) -> Exception:
    dotted = [other for other in REPLACEMENTS if "." in other and other in expression.text]
    known = dotted[0] if name == "contr" and dotted else name
    if known in REPLACEMENTS and (called or known != name or name in ("NA", "T", "F")):
        return RidgeError(
            f"R's {known} is not available in {expression}. Write {REPLACEMENTS[known]}."
        )
    if called:
        return RidgeError(
            f"There is no function {name!r}, in {expression}. Define or import it before the "
            f"call, or use np.{name} if NumPy has it. {suggestion(name, HELPERS, 'helpers')}"
        )
    start = expression.text.find(name + ".")
    if start >= 0:  # a misspelt dotted name, such as Sepal.Lenght
        return UnknownColumn(lex(expression.text[start:])[0].text)
    return UnknownColumn(name)
