"""Linear hypotheses about the params, from text or matrices."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import patsy

from ridgeformula.core.arrays import Floats
from ridgeformula.errors import RidgeError, brief, suggestion
from ridgeformula.formula.tokens import NUMBER

_NUMBER = re.compile(NUMBER)
_WORD = re.compile(r"[^-+*/=,\s]+")


def parse_constraints(hypotheses: Any, names: list[str]) -> tuple[Floats, Floats]:
    """R and q of ``R @ params = q``, in any of the forms that statsmodels takes."""
    if isinstance(hypotheses, Mapping):
        hypotheses = ", ".join(f"`{name}` = {value}" for name, value in hypotheses.items())
    if isinstance(hypotheses, str):
        hypotheses = [hypotheses]
    is_list = isinstance(hypotheses, list | tuple) and len(hypotheses) > 0
    if is_list and all(isinstance(hypothesis, str) for hypothesis in hypotheses):
        return _from_text(", ".join(hypotheses), names)
    pair = isinstance(hypotheses, tuple) and len(hypotheses) == 2 and np.ndim(hypotheses[0]) > 0
    try:
        matrix = np.atleast_2d(np.asarray(hypotheses[0] if pair else hypotheses, dtype=float))
        values = np.broadcast_to(np.ravel(hypotheses[1] if pair else 0).astype(float), len(matrix))
    except (TypeError, ValueError):
        matrix = values = np.zeros((0, 0))
    if matrix.shape[1:] != (len(names),) or not (len(matrix) and np.isfinite(matrix).all()):
        raise RidgeError(
            f"A hypothesis is text such as 'a = b', a matrix R with {len(names)} columns, one for "
            "each of params, or a pair (R, q) with a value of q for each row."
        )
    return matrix, values


def _from_text(text: str, names: list[str]) -> tuple[Floats, Floats]:
    """patsy does the algebra, on stand-ins for the names that it would misread."""
    words: list[str] = []
    used: dict[int, str] = {}
    at = 0
    while at < len(text):
        name, end = _name_at(text, at, names)
        number = _NUMBER.match(text, at)
        if number and number.end() >= end:
            word, end = number[0], number.end()
        elif name is not None:
            word = used.setdefault(name, f"b{len(used)}_")
        elif text[at] in "+-*/=,()" or text[at].isspace():
            word, end = text[at], at + 1
        else:
            raise _unknown(_WORD.findall(text, at)[0], names)
        words.append(word)
        at = end
    try:
        parsed = patsy.DesignInfo(list(used.values())).linear_constraint(" ".join(words).strip())
    except (patsy.PatsyError, ValueError, AssertionError, IndexError):
        raise RidgeError(
            f"Cannot read the hypothesis {brief(text)}. Write linear equations in the params, such "
            "as 'a = 0, b = 2 * c', with a name that is a number in backticks."
        ) from None
    matrix = np.zeros((len(parsed.coefs), len(names)))
    matrix[:, list(used)] = parsed.coefs
    return matrix, parsed.constants.ravel()


def _name_at(text: str, at: int, names: list[str]) -> tuple[int | None, int]:
    """The longest param whose name starts here, spaces aside, and where it ends."""
    found, rest = [], "".join(text[at:].split())
    for position, name in enumerate(names):
        if name[:1] == text[at] and rest.startswith("".join(name.split())) and name[:1].strip():
            spaced = r"\s*".join(map(re.escape, "".join(name.split())))
            if match := re.compile(spaced + r"(?!(?<=\w)[\w.])").match(text, at):
                found.append((match.end(), match[0] == name, position))
    if found:
        end, _, position = max(found)
        return position, end
    if text[at] == "`" and (end := text.find("`", at + 1)) > 0:
        if text[at + 1 : end] not in names:
            raise _unknown(text[at + 1 : end], names)
        return names.index(text[at + 1 : end]), end + 1
    return None, at


def _unknown(name: str, names: list[str]) -> RidgeError:
    return RidgeError(
        f"There is no coefficient {name!r}. {suggestion(name, names, 'coefficients')}"
    )
