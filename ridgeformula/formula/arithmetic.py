"""Python's arithmetic, corrected where a formula means something else by it."""

from __future__ import annotations

import ast
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np


def counted(value: Any) -> Any:
    """Booleans as 0 and 1. NumPy would add them as a logical or, and exp them in 16 bits."""
    return value * 1.0 if getattr(value, "dtype", None) == np.bool_ else value


def _real(value: Any) -> Any:
    """As integers, ``9^9^9`` would take hours. As floats it overflows at once."""
    return float(value) if isinstance(value, int) else counted(value)


def _multiplicand(value: Any) -> Any:
    if isinstance(value, str | list | tuple):
        raise TypeError("only numbers can be multiplied")
    return value


RUNTIME: dict[str, Any] = {
    "__builtins__": {"__import__": __import__},  # NumPy's methods import from the caller's frame
    **{f"__{guard.__name__}": guard for guard in (counted, _real, _multiplicand)},
}
_GUARDS = {  # for the left and the right operand
    ast.Add: (None, counted),
    ast.Sub: (None, counted),
    ast.Mult: (_multiplicand, _multiplicand),
    ast.Pow: (_real, None),
    ast.LShift: (_real, None),
}


@lru_cache(maxsize=1024)
def compile_expression(source: str) -> CodeType:
    """Code to evaluate in a namespace that holds `RUNTIME`."""
    tree = ast.parse(source, mode="eval")
    for node in list(ast.walk(tree)):
        guards: Any = _GUARDS.get(type(node.op), ()) if isinstance(node, ast.BinOp) else ()
        for side, guard in zip(("left", "right"), guards, strict=False):
            if guard is not None:
                function = ast.Name(f"__{guard.__name__}", ast.Load())
                setattr(node, side, ast.Call(function, [getattr(node, side)], []))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")
