"""From a response such as ``log(y + 1)`` back to y: its inverse, and its mean by smearing.

Duan (1983), "Smearing estimate: a nonparametric retransformation method", JASA 78, 605-610.
"""

from __future__ import annotations

import ast
import math
import operator
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.estimate import Estimate
from ridgeformula.data.table import Table
from ridgeformula.design.spec import DesignSpec
from ridgeformula.formula.scope import Scope
from ridgeformula.inference.predictor import Predictor
from ridgeformula.solvers.least_squares import LeastSquares
from ridgeformula.sources.sample import Sample

_BASES = {"log": math.e, "log1p": math.e, "log2": 2.0, "log10": 10.0}
_ROOTS = {"sqrt": 2, "cbrt": 3}
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


@dataclass(frozen=True)
class Transformation:
    """The response as ``outer(f(inner(y)))``. Both are lines, as (slope, intercept)."""

    inner: tuple[float, float] = (1.0, 0.0)
    root: int = 1  # f is this root, or the natural logarithm for 0
    outer: tuple[float, float] = (1.0, 0.0)

    @property
    def moment_names(self) -> list[str]:
        """The means of the errors, on the scale of f, that the mean of y depends on."""
        if self.root == 1:
            return []
        return [f"power {power}" for power in range(1, self.root + 1)] or ["exp"]

    def sums(self, errors: Floats) -> Floats:
        """The number of errors, and the sum for each of `moment_names`."""
        errors = errors / self.outer[0]
        with np.errstate(over="ignore"):
            parts = [errors**power for power in range(1, self.root + 1)] or [np.exp(errors)]
        return np.array([len(errors), *map(np.sum, parts)])

    def _on_f(self, values: Floats) -> Floats:
        values = (values - self.outer[1]) / self.outer[0]
        return np.maximum(values, 0) if self.root and self.root % 2 == 0 else values

    def inverse(self, values: Floats) -> Floats:
        """The y that has this response. An even root that is negative counts as 0."""
        return self.mean(values, dict.fromkeys(self.moment_names, float(self.root == 0)))

    def mean(self, values: Floats, smearing: dict[str, float]) -> Floats:
        """The mean of y where the response has these means."""
        return (self._expected(values, smearing, self.root) - self.inner[1]) / self.inner[0]

    def slope(self, values: Floats, smearing: dict[str, float]) -> Floats:
        """The size of the derivative of `mean`."""
        rate = (self.root or 1) / (self.inner[0] * self.outer[0])
        return np.abs(rate * self._expected(values, smearing, self.root - 1))

    def _expected(self, values: Floats, smearing: dict[str, float], power: int) -> Floats:
        """The mean of ``exp(f + error)``, or of ``(f + error)^power``."""
        f = self._on_f(values)
        if self.root == 0:
            with np.errstate(over="ignore"):
                return np.exp(f) * smearing["exp"]
        total = f**power
        for j in range(1, power + 1):
            total = total + math.comb(power, j) * f ** (power - j) * smearing.get(f"power {j}", 0)
        return total


def transform_of(design: DesignSpec) -> Transformation | None:
    """How the one response is made from its column; None if that is no known transform."""
    factor = design.responses[0].operand
    if isinstance(factor, str):
        return Transformation()
    try:
        found = _read(ast.parse(factor.source, mode="eval").body, design.scope)
    except (ValueError, ArithmeticError):
        return None
    return (
        found if isinstance(found, Transformation) and found.inner[0] and found.outer[0] else None
    )


def _read(node: ast.expr, scope: Scope) -> Transformation | float:
    """A constant or a transform. Anything else is a ValueError."""
    match node:
        case ast.Name("_0"):
            return Transformation()
        case ast.Constant(value) if isinstance(value, Real):
            return float(value)
        case ast.Name(name) if isinstance(scope.get(name), Real):
            return float(scope[name])
        case ast.UnaryOp(ast.USub(), operand):
            return _combined(ast.Mult(), -1.0, _read(operand, scope))
        case ast.BinOp(left, symbol, right):
            return _combined(symbol, _read(left, scope), _read(right, scope))
        case ast.Call(function, arguments, keywords) if all(k.arg == "base" for k in keywords):
            given = [_read(part, scope) for part in (*arguments, *(k.value for k in keywords))]
            return _called(_function_name(function, scope), given)
    raise ValueError


def _function_name(node: ast.expr, scope: Scope) -> str:
    """Of a built-in or of NumPy's. The caller's own `log` may be anything."""
    match node:
        case ast.Name(name) if name not in scope:
            return name
        case ast.Name(name) if isinstance(scope[name], np.ufunc):
            return scope[name].__name__
        case ast.Attribute(ast.Name(module), name) if scope.resolve(module) is np:
            return name
    raise ValueError


def _called(name: str, arguments: list[Transformation | float]) -> Transformation | float:
    match name, arguments:
        case "I", [argument]:
            return argument
        case "log", [Transformation() as t, float(base)]:
            return _applied(t, 0, 1 / math.log(base))
        case _, [Transformation() as t] if name in _BASES:
            return _applied(_line(t, 1.0, name == "log1p"), 0, 1 / math.log(_BASES[name]))
        case _, [Transformation() as t] if name in _ROOTS:
            return _applied(t, _ROOTS[name])
    raise ValueError


def _combined(
    symbol: ast.operator, left: Transformation | float, right: Transformation | float
) -> Transformation | float:
    match left, symbol, right:
        case float(), _, float() if type(symbol) in _ARITHMETIC:
            return _ARITHMETIC[type(symbol)](left, right)
        case (Transformation() as t, ast.Add(), float(c)) | (
            float(c),
            ast.Add(),
            Transformation() as t,
        ):
            return _line(t, 1.0, c)
        case (Transformation() as t, ast.Mult(), float(c)) | (
            float(c),
            ast.Mult(),
            Transformation() as t,
        ):
            return _line(t, c, 0.0)
        case Transformation() as t, ast.Sub(), float(c):
            return _line(t, 1.0, -c)
        case float(c), ast.Sub(), Transformation() as t:
            return _line(t, -1.0, c)
        case Transformation() as t, ast.Div(), float(c):
            return _line(t, 1 / c, 0.0)
        case Transformation() as t, ast.Pow(), float(c) if c in (1 / 2, 1 / 3, 1 / 4):
            return _applied(t, round(1 / c))
    raise ValueError


def _line(transform: Transformation, slope: float, shift: float) -> Transformation:
    return replace(
        transform, outer=(slope * transform.outer[0], slope * transform.outer[1] + shift)
    )


def _applied(transform: Transformation, root: int, slope: float = 1.0) -> Transformation:
    if transform.root != 1:
        raise ValueError
    return Transformation(transform.outer, root, (slope, 0.0))


def smearing(sample: Sample, fit: Estimate) -> dict[str, float]:
    """The means that `Transformation.mean` takes. Each row counts once, whatever its weight."""
    transform = transform_of(sample.design)
    if transform is None or not transform.moment_names:
        return {}
    each = partial(_sums, transform, Predictor.of(sample.design, fit), _stretch(fit))
    count, *sums = sample.tables.fold(each, operator.add)
    return {
        name: float(total / count) for name, total in zip(transform.moment_names, sums, strict=True)
    }


def _sums(transform: Transformation, predictor: Predictor, stretch: float, table: Table) -> Floats:
    return transform.sums(stretch * predictor.residuals(table))


def _stretch(fit: Estimate) -> float:
    """What makes the residuals e as wide as the part of y that predictions of new rows lack.

    Left out of the fit, a row has about the residual ``c e`` with ``c = n / (n - edf)``, so that
    part has the variance ``var(y) - var(y - c e)``. This is 1 for OLS, which is Duan's estimate,
    and about c at the k that predicts best.
    """
    if not (fit.deviance and fit.df_resid):
        return 1.0
    spectrum = LeastSquares.near(fit).spectrum  # with bounds, its y'e / e'e stands in for the fit's
    c = fit.n_distinct / fit.df_resid
    y_times_e = spectrum.sum_of_squares(spectrum.shrinkage(fit.k))
    return (
        float(np.clip(2 * c * y_times_e / (spectrum.rss(fit.k) or np.inf) - c**2, 1, c**2)) ** 0.5
    )
