"""A formula as its response and its terms.

patsy parses the formula, with each operand replaced by a number-tagged placeholder. Its tree is
expanded here, by patsy's rules but without recursion along a sum, and with each step's size
checked before it is taken.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from patsy import PatsyError
from patsy.parse_formula import parse_formula

from ridgeformula.errors import RidgeError, brief
from ridgeformula.formula.expression import Expression, Operand, columns_of, parse_operand
from ridgeformula.formula.tokens import Token, lex, spell

MAX_COLUMNS = 200_000
MAX_DEPTH = 50

Term: TypeAlias = tuple[Operand, ...]
Terms: TypeAlias = dict[Any, Term]  # keyed so that a:b is b:a

_OPERATORS = {"~", "+", "-", "*", "/", ":", "**", "^"}
_LAGS = re.compile(r"\b(?:shift|lag|L|diff|pct_change|roll|rolling|expanding|ewm|cum\w+) \(")
_DOT = [Token("op", ".")]
# What each bracket adds to the depth.
_BRACKETS = {Token("op", symbol): 1 if symbol in "([{" else -1 for symbol in "([{)]}"}


@dataclass(frozen=True)
class Formula:
    text: str | None  # None for a model from arrays
    responses: list[Operand]
    terms: list[Term]
    intercept: bool
    aliases: dict[Any, str] = field(default_factory=dict)  # other names to show, as for Q("name")
    offsets: list[Operand] = field(default_factory=list)
    named: frozenset[str] = frozenset()  # the bare columns that are spelt out, not only in the dot

    @cached_property
    def heads(self) -> list[Operand]:
        """The first operand of each term."""
        return list(map(itemgetter(0), self.terms))

    @cached_property
    def compound(self) -> list[Operand]:
        """The operands of the terms that are more than one bare column, which are usually few."""
        if set(map(len, self.terms)) == {1} and set(map(type, self.heads)) == {str}:
            return []
        terms = [term for term in self.terms if len(term) > 1 or type(term[0]) is not str]
        return list(dict.fromkeys(operand for term in terms for operand in term))

    def name(self, operand: Operand) -> str:
        return self.aliases.get(operand) or str(operand)

    def substituted(self, replacements: dict[Operand, Operand]) -> Formula:
        """The formula with some operands replaced in all its terms."""
        terms: Terms = {}
        for term in self.terms:
            operands = tuple(dict.fromkeys(replacements.get(old, old) for old in term))
            terms.setdefault(term_key(operands), operands)
        return replace(self, terms=list(terms.values()))


class _Offset(NamedTuple):
    """``offset(...)``, while the terms are expanded."""

    operand: Operand


@dataclass
class _Sum:
    terms: Terms
    intercept: bool | None = None  # None if nothing was said about it


def term_key(operands: Iterable[Operand]) -> Any:
    distinct = frozenset(operands)
    return next(iter(distinct)) if len(distinct) == 1 else distinct


def parse(text: str, names: list[str], left_out: Iterable[str] = ()) -> Formula:
    """Read a formula for a table with these columns. `.` skips the responses and `left_out`."""
    tree, atoms = _tree(text)
    if len(tree.args) < 2:
        raise RidgeError(
            f"{brief(text)} has no response. Write it before the ~, as in 'y ~ a + b'."
        )
    left, right = tree.args
    columns: Terms = dict(zip(names, zip(names), strict=True))  # each as a term of its own
    count = _count_responses(left, text)
    spelt = [part for atom in atoms[:count] for part in _arguments(atom, "cbind") or [atom]]
    if _DOT in spelt or [] in spelt:
        raise _not_responses(text)
    responses = [parse_operand(atom, columns) for atom in spelt]
    if len(set(responses)) < len(responses):
        raise RidgeError(f"The left side of {brief(text)} repeats a response. Name each once.")
    operands = [_operand(atom, columns) for atom in atoms[count:]]
    outcomes = list(map(columns_of, responses))
    for name in chain(*outcomes, left_out):
        columns.pop(name, None)
    total = _Expander([None] * count + operands, columns).expand(right)
    aliases = {
        operand: spell(atom)
        for operand, atom in zip(responses + operands, spelt + atoms[count:], strict=True)
        if isinstance(operand, str) and len(atom) > 1
    }
    offsets = _take_offsets(total.terms) if any(isinstance(f, _Offset) for f in operands) else []
    terms, intercept = list(total.terms.values()), total.intercept is not False
    named = frozenset(operand for operand in operands if isinstance(operand, str))
    formula = Formula(text, responses, terms, intercept, aliases, offsets, named)
    used = {column for operand in formula.compound for column in columns_of(operand)}
    for response, outcome in zip(responses, outcomes, strict=True):
        if outcome and all(column in used or column in total.terms for column in outcome):
            for expression in expressions(formula.compound):
                if outcome[0] in columns_of(expression) and _LAGS.search(expression.source):
                    raise RidgeError(
                        f"{expression} takes the response from other rows, which a prediction "
                        f"does not have. Make a lag column and use that: data['lag'] = "
                        f"data[{outcome[0]!r}].shift(1)."
                    )
            raise RidgeError(
                f"The response {response} is on both sides of the formula, so it would predict "
                f"itself. Remove {outcome[0]!r} from the right side."
            )
    return formula


def _count_responses(node: Any, text: str) -> int:
    """How many operands the left side joins with +."""
    count = 1
    while node.type == "+" and len(node.args) == 2 and node.args[1].type == "PYTHON_EXPR":
        node, count = node.args[0], count + 1
    if node.type != "PYTHON_EXPR":
        raise _not_responses(text)
    return count


def _not_responses(text: str) -> RidgeError:
    return RidgeError(
        f"The left side of {brief(text)} must be one response, or several as in cbind(a, b). Put "
        "arithmetic inside I(), as in I(y / n), and a name that is a number in backticks."
    )


def _arguments(atom: list[Token], function: str) -> list[list[Token]]:
    """The arguments, if the tokens are one call of this function."""
    if atom[:2] != [("name", function), ("op", "(")]:
        return []
    arguments: list[list[Token]] = [[]]
    depth = 0
    for token in atom[2:-1]:
        depth += _BRACKETS.get(token, 0)
        if depth < 0:
            return []
        if token == ("op", ",") and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments


def _operand(atom: list[Token], columns: Collection[str]) -> Any:
    if atom == _DOT:
        return None
    match _arguments(atom, "offset"):
        case []:
            return parse_operand(atom, columns)
        case [argument] if argument:
            return _Offset(parse_operand(argument, columns))
    raise RidgeError(f"{spell(atom)} must have one argument, as in offset(log(z)).")


def _take_offsets(terms: Terms) -> list[Operand]:
    """Remove the offsets from the terms, and return them."""
    found: dict[Any, Any] = {
        key: term for key, term in terms.items() if any(isinstance(f, _Offset) for f in term)
    }
    if any(len(term) > 1 for term in found.values()):
        raise RidgeError("An offset cannot be crossed with a term. Add it with +.")
    for key in found:
        del terms[key]
    return [term[0].operand for term in found.values()]


def factors_in(text: str) -> list[list[Token]]:
    """The tokens of each operand that a formula spells out."""
    return [atom for atom in _tree(text)[1] if atom != _DOT]


@lru_cache(maxsize=32)
def _tree(text: str) -> tuple[Any, list[list[Token]]]:
    atoms: list[list[Token]] = []
    words = []
    for part in _split(lex(text), text):
        if isinstance(part, str):
            words.append("**" if part == "^" else part)
        elif len(part) == 1 and part[0].kind == "number":
            words.append(part[0].text)
        else:
            words.append(f"_{len(atoms)}")
            atoms.append(part)
    try:
        return parse_formula(" ".join(words)), atoms
    except PatsyError as error:
        raise RidgeError(
            f"Cannot read the formula {brief(text)}: an operator lacks a term, or two terms "
            "lack an operator. A formula looks like 'y ~ a + b'."
        ) from error


def _split(tokens: list[Token], text: str) -> Iterator[str | list[Token]]:
    """The formula's own operators and parentheses, and the runs of tokens between them."""
    atom: list[Token] = []
    depth = inner = 0  # brackets that are open around the atom, and inside it
    for token in tokens:
        symbol = token.text if token.kind == "op" else ""
        if not inner and (symbol in _OPERATORS or symbol == ")" or (symbol == "(" and not atom)):
            if atom:
                yield atom
            yield symbol
            atom, depth = [], depth + (symbol == "(") - (symbol == ")")
        elif not inner and symbol == "|":
            raise _random_effect(text)
        else:
            atom.append(token)
            inner += _BRACKETS.get(token, 0)
        if depth < 0 or inner < 0:
            break
        if depth + inner > MAX_DEPTH:
            raise _too_deep()
    if depth or inner:
        raise RidgeError(
            f"The brackets in {brief(text)} do not match. Close each one that is opened."
        )
    if atom:
        yield atom


def _random_effect(text: str) -> RidgeError:
    """The error for lme4's spelling, with the call that fits its model."""
    intercept = r"\(\s*1\s*\|\s*([\w.]+|`[^`]*`)\s*\)"
    groups = re.findall(intercept, text) or ["g"]
    formula = re.sub(intercept, r"C(\1)", text)
    shown = brief(formula, 200) if "|" not in formula else "'y ~ x + C(g)'"
    blocks = {name.strip("`"): f"C({name})" for name in groups}
    return RidgeError(
        f"{brief(text)} has a |. A random intercept is a factor with a penalty of its own: "
        f"RidgePrK.from_formula({shown}, data, unpenalized=[the fixed terms])"
        f".fit('reml', blocks={blocks}). For a logical or, write I((a) | (b))."
    )


def _too_deep() -> RidgeError:
    return RidgeError(
        f"The formula nests more than {MAX_DEPTH} deep, which is the limit. Flatten it."
    )


def require_size(count: int, unit: str) -> None:
    if count > MAX_COLUMNS:
        size = f"{count:,}" if count < 10**15 else "over 10^15"
        raise RidgeError(
            f"The formula expands to {size} {unit}, and the limit is {MAX_COLUMNS:,} columns. "
            "Cross fewer terms."
        )


@dataclass(frozen=True)
class _Expander:
    operands: list[Operand | None]  # by placeholder; None is the dot
    rest: Terms  # what the dot stands for

    def expand(self, node: Any, depth: int = 0) -> _Sum:
        if depth > 2 * MAX_DEPTH:
            raise _too_deep()
        steps = []
        while node.type in ("+", "-") and len(node.args) == 2:
            steps.append((node.type, node.args[1]))
            node = node.args[0]
        total = self._operand(node, depth + 1)
        for sign, operand in reversed(steps):
            part = self.expand(operand, depth + 1)
            if sign == "+":
                _extend(total.terms, part.terms)
                require_size(len(total.terms), "terms")
            else:
                for key in part.terms:
                    total.terms.pop(key, None)
            if part.intercept or operand.type == "ZERO":
                total.intercept = part.intercept == (sign == "+")
        return total

    def _operand(self, node: Any, depth: int) -> _Sum:
        if node.type in ("ZERO", "ONE"):
            return _Sum({}, node.type == "ONE")
        if node.type == "PYTHON_EXPR":
            operand = self.operands[int(node.token.extra[1:])]
            return _Sum(self.rest.copy() if operand is None else {operand: (operand,)})
        if node.type == "NUMBER":
            raise RidgeError(
                f"The number {node.token.extra} cannot be a term. Put arithmetic inside I(), and "
                f"a column of that name in backticks: `{node.token.extra}`."
            )
        if node.type == "~":
            raise RidgeError("The formula has more than one ~. Keep the one after the response.")
        if node.type == "+":
            return self.expand(node.args[0], depth)
        if node.type == "-":
            if node.args[0].type not in ("ZERO", "ONE"):
                raise RidgeError(
                    "A - needs terms before it, as in 'y ~ . - v'. To negate, write I(-v)."
                )
            return _Sum({}, node.args[0].type == "ZERO")
        left = self._crossable(node.args[0], depth)
        if node.type == "**":
            return _Sum(self._power(left, *node.args))
        right = self._crossable(node.args[1], depth)
        if node.type == ":":
            return _Sum(_cross(left.values(), right.values()))
        if node.type == "*":
            return _Sum(_extend(left, right, _cross(left.values(), right.values())))
        whole = tuple(dict.fromkeys(operand for term in left.values() for operand in term))
        return _Sum(_extend(left, _cross([whole], right.values())))

    def _crossable(self, node: Any, depth: int) -> Terms:
        part = self.expand(node, depth)
        if part.intercept:
            raise RidgeError(
                "The intercept, 1, cannot be crossed. Put arithmetic inside I(): I(1 / u)."
            )
        return part.terms

    def _power(self, base: Terms, base_node: Any, exponent: Any) -> Terms:
        power = exponent.token.extra if exponent.type in ("ONE", "NUMBER") else ""
        lone = (
            self.operands[int(base_node.token.extra[1:])]
            if base_node.type == "PYTHON_EXPR"
            else None
        )
        if lone is not None and power != "1":
            raise RidgeError(
                f"In a formula ^ and ** cross terms, so {lone}^{power or 'p'} would be just "
                f"{lone}. For the power, write I({lone}^{power or 'p'})."
            )
        if not power.isdigit() or len(power) > 9 or int(power) < 1:
            raise RidgeError("The power of terms must be 1, 2, 3, ... For arithmetic, use I().")
        order = min(int(power), len(base))
        count = sum(math.comb(len(base), size) for size in range(1, min(order, 30) + 1))
        require_size(min(count, 2 ** len({f for term in base.values() for f in term}) - 1), "terms")
        total, newest = dict(base), base
        for _ in range(1, order):
            crossed = _cross(base.values(), newest.values(), check=False)
            newest = {key: term for key, term in crossed.items() if key not in total}
            total |= newest
        return total


def _cross(left: Collection[Term], right: Collection[Term], check: bool = True) -> Terms:
    if check:
        require_size(len(left) * len(right), "terms")
    crossed: Terms = {}
    for first in left:
        for second in right:
            key = term_key(first + second)
            if key not in crossed:
                crossed[key] = tuple(dict.fromkeys(first + second))
    return crossed


def _extend(total: Terms, *parts: Terms) -> Terms:
    """Add terms in place. One that is there keeps its position and its spelling."""
    for part in parts:
        for key, term in part.items():
            total.setdefault(key, term)
    return total


def expressions(operands: Iterable[Operand]) -> list[Expression]:
    return [operand for operand in operands if isinstance(operand, Expression)]
