"""What the expressions of a saved design may use, so that loading runs no code from the file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ridgeformula.design.spec import DesignSpec
from ridgeformula.errors import RidgeError, UnsavedCodeWarning, listing, warn
from ridgeformula.formula.expression import Expression, parse_operand
from ridgeformula.formula.functions import HELPERS
from ridgeformula.formula.parsing import expressions, factors_in
from ridgeformula.formula.scope import Scope, is_literal, written

_ALLOWED = (
    "A saved formula may use only columns, literals, operators, the built-in helpers, NumPy's "
    "ufuncs, parts of dates, fillna and its like, and functions that load() is given in namespace="
)

# Attributes that only compute a value, whichever object a formula can reach.
_HARMLESS = {
    f".{name}"
    for name in (
        "dt", "year", "quarter", "month", "day", "hour", "minute", "second", "dayofweek",
        "day_of_week", "weekday", "dayofyear", "day_of_year", "days_in_month", "is_month_start",
        "is_month_end", "isocalendar", "week", "day_name", "month_name", "days", "total_seconds",
        "fillna", "isna", "isnull", "notna", "notnull", "nan_to_num", "isin",
    )
}  # fmt: skip


class _AnyName:
    """The columns of a table that is no longer there."""

    def __contains__(self, name: object) -> bool:
        return True


def for_saving(design: DesignSpec) -> DesignSpec:
    """The design with only literals in its scope. Says now what loading will need."""
    _check_syntax(design, "Move it into a function of your own, make it a column, or use pickle")
    constants = Scope({name: value for name, value in design.scope.items() if is_literal(value)})
    own = [name for name in design.scope if name not in constants]
    if own:
        warn(
            f"The formula uses your own {listing(own)}, and no code is saved. Open the file with "
            f"load(path, namespace={{{', '.join(f'{name!r}: {name}' for name in own)}}}).",
            UnsavedCodeWarning,
        )
    # None holds the place of a function, so that a helper of that name cannot stand in for it.
    return replace(design, scope=Scope(dict.fromkeys(own) | constants))


def for_use(design: DesignSpec, namespace: Mapping[str, Any]) -> DesignSpec:
    """A design from a file, with the functions that it needs, once it has been found harmless."""
    used = _check_syntax(design, "The file is refused")
    scope = Scope({name: value for name, value in design.scope.items() if value is not None})
    for name in dict.fromkeys(name for expression in used for name in expression.names):
        if name in scope or (written(name) in HELPERS and name not in design.scope):
            continue
        if name not in namespace:
            raise RidgeError(
                f"The saved formula uses {name!r}. {_ALLOWED}. If it is yours and you trust the "
                f"file, pass namespace={{{name!r}: {name}}}."
            )
        scope[name] = namespace[name]
    return replace(design, scope=scope)


def _check_syntax(design: DesignSpec, remedy: str) -> list[Expression]:
    """The expressions that the design evaluates. Those in the formula's text are checked too."""
    used = expressions(
        variable.operand for variable in (*design.responses, *design.offsets, *design.variables)
    )
    # The text is only shown, never run, but a file whose text holds code has been tampered with.
    atoms = factors_in(design.formula) if design.formula else []
    spelt = expressions(parse_operand(tokens, _AnyName()) for tokens in atoms)
    for expression in used + spelt:
        beyond = [extra for extra in expression.extras if extra not in _HARMLESS]
        beyond += [name for name in expression.names if name.startswith("__")]
        if beyond:
            raise RidgeError(f"{expression} uses {listing(beyond)}. {_ALLOWED}. {remedy}.")
    return used
