"""One operand of a formula that is more than a column name, such as ``log(u)``, as Python code."""

from __future__ import annotations

import ast
import keyword
import warnings
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ridgeformula.errors import RidgeError, brief
from ridgeformula.formula.functions import FACTOR_HELPERS, HELPERS
from ridgeformula.formula.tokens import Token, spell

MAX_TOKENS = 1000

_PLAIN_NODES = (
    ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple,
    ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop,
)  # fmt: skip
_PLAIN_NUMPY = {"where", "clip", "round", "pi", "e", "inf", "nan"}


class UnknownColumn(Exception):
    """A name that can only be a column and is none. The caller knows the table and says why."""


@dataclass(frozen=True)
class Expression:
    """Two expressions are the same if they are spelt the same."""

    text: str
    source: str = field(compare=False)  # Python, in which input i is the variable _i
    inputs: tuple[tuple[str, bool], ...] = field(compare=False)  # column, and if used as a factor
    names: dict[str, bool] = field(compare=False)  # other names, and if they are called
    # What it uses beyond calls, operators, literals and NumPy's elementwise functions.
    extras: tuple[str, ...] = field(compare=False)

    def __str__(self) -> str:
        return self.text


Operand: TypeAlias = str | Expression  # an operand of a term. A str is a column.


def columns_of(operand: Operand) -> list[str]:
    return [operand] if isinstance(operand, str) else [column for column, _ in operand.inputs]


def parse_operand(tokens: Sequence[Token], columns: Container[str]) -> Operand:
    """A column, or the expression that the tokens spell.

    Columns never reach Python under their own names, so no name can be code or hide a function.
    """
    (kind, first), *rest = tokens
    if (
        not rest
        and kind in ("name", "quoted")
        and not (kind == "name" and _leading_column(first, False, columns)[1])
    ):
        return _column(first, columns)
    text = spell(tokens)
    if len(tokens) > MAX_TOKENS:
        raise RidgeError(
            f"{brief(text)} has {len(tokens):,} parts, and the limit is {MAX_TOKENS:,}. "
            "Compute it as a column."
        )
    words, inputs = _translate(list(tokens), columns)
    if words == ["_0"]:
        return inputs[0][0]
    source = " ".join(words)
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source, mode="eval")))
            compile(source, "<formula>", "eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise RidgeError(
            f"Cannot read {brief(text)} as Python. Join terms with +, write R's 2L as 2 and 1:3 as "
            "c(1, 2, 3), and put a column name that holds "
            "spaces or symbols in backticks: `house price`."
        ) from None
    _refuse_bare_comparisons(nodes, text)
    return Expression(text, source, tuple(inputs), _names(nodes, len(inputs)), _extras(nodes))


def _column(name: str, columns: Container[str]) -> str:
    if name not in columns:
        raise UnknownColumn(name)
    return name


def _translate(
    tokens: list[Token], columns: Container[str]
) -> tuple[list[str], list[tuple[str, bool]]]:
    """Python's words for the tokens, and the columns that stand behind _0, _1, ..."""
    tokens = _resolve_q(tokens)
    # Two blanks on each side save checking for the ends.
    marks = ["", "", *(text if kind in ("op", "name") else "" for kind, text in tokens), "", ""]
    words: list[str] = []
    inputs: dict[tuple[str, bool], int] = {}
    for at, (kind, text) in enumerate(tokens):
        function, before, _, after = marks[at : at + 4]
        column, rest = None, ""
        if kind == "quoted":
            column = _column(text, columns)
        elif kind == "name" and before != "." and after != "=":
            column, rest = _leading_column(text, after == "(", columns)
        if column is not None:
            alone = before == "(" and after in (",", ")") and not rest
            use = column, alone and function in FACTOR_HELPERS
            words.append(f"_{inputs.setdefault(use, len(inputs))}{rest}")
        elif kind == "name" and keyword.iskeyword(text.partition(".")[0]) and "." in text:
            words.append(text.replace(".", "__"))  # R's as.factor and is.na
        elif kind == "name" and after == "=":
            words.append(text.replace(".", "_"))  # R's include.lowest= and na.rm=
        else:
            words.append("**" if (kind, text) == ("op", "^") else text)
    return words, list(inputs)


def _resolve_q(tokens: list[Token]) -> list[Token]:
    """patsy's ``Q("name")`` as the name in backticks."""
    resolved: list[Token] = []
    for token in tokens:
        resolved.append(token)
        match resolved[-4:]:
            case [("name", "Q"), ("op", "("), ("string" | "number", literal), ("op", ")")]:
                try:
                    with warnings.catch_warnings(action="ignore"):
                        resolved[-4:] = [Token("quoted", str(ast.literal_eval(literal)))]
                except (SyntaxError, ValueError):
                    raise RidgeError(f"Cannot read Q({literal}). Use backticks.") from None
    return resolved


def _leading_column(name: str, called: bool, columns: Container[str]) -> tuple[str | None, str]:
    """The longest column that a dotted name starts with, and the attributes after it."""
    if called and name in HELPERS:
        return None, ""
    parts = name.split(".")
    for end in range(len(parts) - called, 0, -1):
        head = ".".join(parts[:end])
        if head in columns and not (head == "np" and end < len(parts)):
            return head, name[len(head) :]
    return None, ""


def _names(nodes: list[ast.AST], n_inputs: int) -> dict[str, bool]:
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    variables = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in variables if isinstance(node.ctx, ast.Store)}
    bound |= {f"_{at}" for at in range(n_inputs)}
    return {node.id: id(node) in called for node in variables if node.id not in bound}


def _extras(nodes: list[ast.AST]) -> tuple[str, ...]:
    extras = []
    for node in nodes:
        if isinstance(node, ast.Attribute):
            member = vars(np).get(node.attr)
            elementwise = isinstance(member, np.ufunc) and member.signature is None
            on_numpy = isinstance(node.value, ast.Name) and node.value.id == "np"
            if not (on_numpy and (elementwise or node.attr in _PLAIN_NUMPY)):
                extras.append(f".{node.attr}")
        elif isinstance(node, ast.MatMult) or not isinstance(node, _PLAIN_NODES):
            extras.append(type(node).__name__)
    return tuple(extras)


def _refuse_bare_comparisons(nodes: list[ast.AST], text: str) -> None:
    """R reads ``u > 0 & b`` as ``(u > 0) & b``, and Python as ``u > (0 & b)``."""
    for node in nodes:
        operands = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        if any(isinstance(getattr(part, "op", None), ast.BitAnd | ast.BitOr) for part in operands):
            raise RidgeError(f"In {text}, put each comparison in parentheses: (u > 1) & (v < 2).")
