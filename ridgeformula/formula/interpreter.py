"""Run an expression a step at a time, and follow which rows are missing as R does.

NumPy loses that: ``nan > 0`` is False. Here a result is missing wherever something that it was
computed from is, unless the step is one that fills or tests missing values, or does not use them.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Bools
from ridgeformula.data.columns import Labels
from ridgeformula.formula.factors import factor
from ridgeformula.formula.functions import ifelse
from ridgeformula.formula.operators import COMPARISONS, OPERATORS, compare, decoded, isin
from ridgeformula.formula.transforms import Deferred, Transform

# Functions and methods by name, and what a test gives for a missing value.
TESTS = {
    **dict.fromkeys(("is__na", "isna", "isnull", "isnan"), True),
    **dict.fromkeys(("notna", "notnull", "isfinite"), False),
}
FILLERS = {
    "fillna", "nan_to_num", "fmax", "fmin", "combine_first", "replace", "nansum",
    "nanmax", "nanmin", "nanmean", "ffill", "bfill", "interpolate",
    "na_rm", "na", "fill_value",  # keywords
}  # fmt: skip
CHOOSERS = {"ifelse", "where", "mask", "select", "isin", "map", "apply"}

_NONE: Any = np.False_
_ROWS = (np.ndarray, pd.Series, pd.DataFrame, pd.api.extensions.ExtensionArray)


class Value(NamedTuple):
    data: Any
    gap: Bools = _NONE  # the missing rows, in which `data` may hold anything
    provisional: bool = False  # computed from a stand-in for a transform that has not learnt yet
    owner: Value | None = None  # of a method
    items: list[Value] | None = None  # of a list
    fills: bool = False  # a function, or a mapping, whose result for a missing value is believed

    def with_gaps(self) -> Any:
        """The data, with NaN or its like in the missing rows."""
        data = self.data
        if not self.gap.any():
            return data
        if isinstance(data, Labels):
            return replace(data, codes=np.where(self.gap, -1, data.codes))
        if not isinstance(data, _ROWS) or np.shape(data)[:1] != self.gap.shape:
            return data
        if data.ndim == 2:
            return np.where(self.gap[:, None], np.nan, data)
        column = pd.Series(data, dtype="boolean" if data.dtype == bool else None).mask(self.gap)
        if isinstance(data, pd.Series):
            return column
        return column.to_numpy() if column.dtype.kind in "fO" else column.array


@dataclass
class Interpreter:
    """One evaluation of an expression on `count` rows."""

    names: dict[str, Value]
    count: int
    transform: Callable[..., Any] | None  # applies a transform to its arguments, once it has learnt
    excluded: Bools = _NONE  # the rows that factor() has made missing on purpose

    def run(self, source: str) -> Value:
        stack: list[Value] = []
        for node, size in _steps(source):
            parts = [stack.pop() for _ in range(size)][::-1]
            stack.append(self._step(node, parts))
        return stack[0]

    def _step(self, node: ast.expr, parts: list[Value]) -> Value:
        data = [part.data for part in parts]
        match node:
            case ast.Constant():
                return Value(node.value)
            case ast.Name():
                return self.names[node.id]
            case ast.List() | ast.Tuple() if _is_simple(node):
                items = data if isinstance(node, ast.List) else tuple(data)
                return _from(parts, items)._replace(items=parts)
            case ast.Attribute():
                owner = parts[0]
                whole = owner.with_gaps() if node.attr in FILLERS else owner.data
                if node.attr == "fillna" and owner.gap.all() and isinstance(whole, pd.Series):
                    return owner._replace(data=partial(_all_filled, whole.index), owner=owner)
                return owner._replace(data=getattr(whole, node.attr), owner=owner)
            case ast.Subscript():
                return _from(parts, data[0][data[1]])
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                return _logical(node.op, *parts)
            case ast.BinOp() | ast.UnaryOp():
                return _from(parts, OPERATORS[type(node.op)](*data))
            case ast.Compare() if parts:
                return self._compare(COMPARISONS[type(node.ops[0])], parts)
            case ast.Call() if parts:
                size = 1 + len(node.args)
                options = dict(zip((str(k.arg) for k in node.keywords), parts[size:], strict=True))
                name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
                return self._call(name, parts[0], parts[1:size], options)
        return self._python(node)

    def _python(self, node: ast.expr) -> Value:
        """What has no meaning of its own in a formula, such as a lambda, a dict or a slice."""
        words = words_in(node)
        used = {name: self.names[name] for name in words if name in self.names}
        namespace = {name: self._callable(value.data) for name, value in used.items()}
        # NumPy's methods import from the caller's frame.
        namespace["__builtins__"] = {"__import__": __import__}
        data = eval(compile(ast.Expression(node), "<formula>", "eval"), namespace)
        fills = isinstance(data, dict) or not words.isdisjoint({*TESTS, *FILLERS})
        return _from(used.values(), data)._replace(
            fills=fills or any(v.fills for v in used.values())
        )

    def _callable(self, value: Any) -> Any:
        if not isinstance(value, Transform):
            return value
        return lambda *args, **options: self._apply(value, args, options)

    def _apply(self, transform: Transform, args: Any, options: dict[str, Any]) -> Any:
        if "x" in options and not args:
            args = [options.pop("x")]
        return args[0] if self.transform is None else self.transform(transform, *args, **options)

    def gaps(self, value: Value) -> Bools:
        """The missing rows, and those in which a step such as ``log(-1)`` has no value."""
        data = decoded(value.data)
        if not isinstance(data, _ROWS) or np.shape(data)[:1] != (self.count,):
            return value.gap
        return value.gap | np.asarray(pd.isna(data)).reshape(self.count, -1).any(axis=1)

    def _compare(self, test: Callable[[Any, Any], Any], parts: list[Value]) -> Value:
        gap = self.gaps(parts[0]) | self.gaps(parts[1])
        sides = [decoded(part.data) for part in parts]
        if gap.any() and all(np.shape(side) in ((), gap.shape) for side in sides):
            result: Any = np.zeros(self.count, bool)
            if not gap.all():
                result[~gap] = compare(test, *(s[~gap] if np.ndim(s) else s for s in sides))
        else:
            result = compare(test, *sides)
        if any(isinstance(side, pd.Series) for side in sides) and np.ndim(result) == 1:
            result = pd.Series(result)
        return _from(parts, result)._replace(gap=gap)

    def _call(
        self, name: str, function: Value, args: list[Value], named: dict[str, Value]
    ) -> Value:
        call, parts = function.data, [function, *args, *named.values()]
        owner = function.owner
        receiver = [owner] if owner and isinstance(owner.data, _ROWS) else []
        operands = [*receiver, *args]
        if isinstance(call, np.ufunc) and len(args) > call.nin:
            raise TypeError(
                f"np.{call.__name__} takes {call.nin} of these, and would overwrite the next. "
                "pmax() and pmin() take any number"
            )
        if function.fills:
            return self._fill(call, args, named, parts)
        if name == "isin" and len(operands) == 2 and not named:
            found = isin(operands[0].with_gaps(), operands[1].data)
            return _from(parts, found)._replace(gap=operands[1].gap)
        if name in TESTS and len(operands) == 1 and not named:
            gap, found = self.gaps(operands[0]), call(*(decoded(arg.data) for arg in args))
            return _from(parts, found | gap if TESTS[name] else found & ~gap)._replace(gap=_NONE)
        maps_a_filler = name in ("map", "apply") and any(arg.fills for arg in args)
        if maps_a_filler or not FILLERS.isdisjoint([name, *named]):
            return self._fill(call, args, named, parts)
        learning = isinstance(call, Transform) or call is factor
        read = Value.with_gaps if learning else lambda value: value.data
        data = self._callable(call)(*map(read, args), **{k: read(v) for k, v in named.items()})
        result = _from(parts, data)
        if isinstance(data, Deferred):
            result = result._replace(data=self._apply(data.transform, data.args, {}))
        if isinstance(call, Transform) or isinstance(data, Deferred):
            return result._replace(provisional=self.transform is None)
        if call is factor:
            self.excluded = self.excluded | (data.codes < 0) & ~self.gaps(parts[1])
            return result._replace(gap=self.gaps(result))
        choices = _choices(name, call, receiver, args, named)
        return result if choices is None else self._choose(result, *choices)

    def _fill(
        self, call: Any, args: list[Value], named: dict[str, Value], parts: list[Value]
    ) -> Value:
        data = call(*(a.with_gaps() for a in args), **{k: v.with_gaps() for k, v in named.items()})
        data = data.infer_objects() if isinstance(data, pd.Series) else data
        result = _from(parts, data)
        gap = result.gap & self.gaps(Value(data))
        if isinstance(getattr(data, "dtype", None), pd.BooleanDtype):
            data, gap = pd.Series(data).fillna(False).astype(bool), self.gaps(Value(data))
        return result._replace(data=data, gap=gap)

    def _choose(self, result: Value, cases: list[tuple[Value, Value]], default: Value) -> Value:
        """Only the branch that a row takes, and the tests on the way to it, can make it missing."""
        if any(test.provisional or np.shape(test.data) != (self.count,) for test, _ in cases):
            return result
        gap = default.gap
        for test, branch in reversed(cases):
            gap = self.gaps(test) | np.where(np.asarray(test.data, bool), branch.gap, gap)
        return result._replace(gap=gap)


def _choices(
    name: str, call: Any, receiver: list[Value], args: list[Value], named: dict[str, Value]
) -> tuple[list[tuple[Value, Value]], Value] | None:
    """The tests with their branches, and the default, if a call chooses between values."""
    if call is ifelse or (call is np.where and len(args) == 3):
        given = dict(zip(("test", "yes", "no"), args, strict=False)) | named
        return [(given["test"], given["yes"])], given["no"]
    if name in ("where", "mask") and receiver and args:
        other = args[1] if len(args) > 1 else named.get("other", Value(None))
        yes, no = (receiver[0], other) if name == "where" else (other, receiver[0])
        return [(args[0], yes)], no
    if call is np.select and len(args) > 1 and args[0].items and args[1].items:
        cases = list(zip(args[0].items, args[1].items, strict=True))
        return cases, args[2] if len(args) > 2 else named.get("default", Value(0))
    return None


def _from(parts: Collection[Value], data: Any) -> Value:
    """A result that is missing wherever one of its parts is."""
    gap = reduce(np.logical_or, (part.gap for part in parts if part.gap is not _NONE), _NONE)
    return Value(data, gap, any(part.provisional for part in parts))


def _logical(operator: ast.operator, left: Value, right: Value) -> Value:
    """One side can settle it: false & missing is false, and true | missing is true."""
    result = _from([left, right], OPERATORS[type(operator)](left.data, right.data))
    sides = [np.asarray(side.data) for side in (left, right)]
    if result.provisional or any(side.dtype != bool or side.ndim > 1 for side in sides):
        return result
    decisive = isinstance(operator, ast.BitOr)
    settled = (sides[0] == decisive) & ~left.gap | (sides[1] == decisive) & ~right.gap
    return result._replace(gap=result.gap & ~settled)


def words_in(node: ast.AST) -> set[str]:
    """The names, attributes and keywords in a piece of code."""
    fields = (getattr(part, key, None) for part in ast.walk(node) for key in ("id", "attr", "arg"))
    return {field for field in fields if field}


@lru_cache(maxsize=1024)
def _steps(source: str) -> list[tuple[ast.expr, int]]:
    """The nodes in the order that Python evaluates them, each with the count of its operands."""
    steps, waiting = [], [ast.parse(source, mode="eval").body]
    while waiting:  # not by recursion, which a long sum would exhaust
        node = waiting.pop()
        operands = _operands(node)
        steps.append((node, len(operands)))
        waiting += operands
    return steps[::-1]


def _operands(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp():
            return [node.left, node.right]
        case ast.UnaryOp():
            return [node.operand]
        case ast.Compare(ops=[test]) if type(test) in COMPARISONS:
            return [node.left, *node.comparators]
        case ast.Attribute():
            return [node.value]
        case ast.Subscript():
            return [node.value, node.slice]
        case ast.List() | ast.Tuple() if _is_simple(node):
            return node.elts
        case ast.Call() if _is_simple(node) and all(keyword.arg for keyword in node.keywords):
            return [node.func, *node.args, *(keyword.value for keyword in node.keywords)]
    return []


def _is_simple(node: ast.AST) -> bool:
    return not any(isinstance(part, ast.Starred) for part in ast.iter_child_nodes(node))


def _all_filled(index: pd.Index, value: Any) -> pd.Series:
    """``fillna`` of a column with no values, whose dtype is a guess and might refuse this one."""
    return pd.Series(value, index)
