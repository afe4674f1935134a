"""The words of a formula, in Python's spelling and R's."""

from __future__ import annotations

import re
import tokenize
from collections.abc import Iterable
from typing import NamedTuple

from patsy.tokens import pretty_untokenize

from ridgeformula.errors import RidgeError, brief

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<string>[rRuU]?(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'))
    | `(?P<quoted>[^`]*)`
    | (?P<name>[^\W\d]\w*(?:\.\w*)*)
    | (?P<number>\d+(?:_\d+)+|{NUMBER})
    | (?P<op>%in%|%/?%|::(?=[^\W\d])|\*\*|//|[=!<>]=|&&|\|\||\S)
    )""",
    re.VERBOSE,
)
_PYTHON_TYPES = {"string": tokenize.STRING, "number": tokenize.NUMBER, "op": tokenize.OP}
_ADVICE = {
    "%in%": "Write isin(g, c(...)) for R's %in%, or a/b for a nested term.",
    "%%": "Write a % b.",
    "%/%": "Write a // b.",
    "::": "Leave out the name of R's package.",
    "&&": "Write (a) & (b).",
    "||": "Write (a) | (b).",
    "!": "Write ~(a) inside I(), or use !=.",
    "$": "Name the column alone, and pass its table as data.",
    "#": "A formula cannot hold comments. Put a name that holds # in backticks.",
    "`": "The backtick is never closed.",
    '"': "The quote is never closed.",
    "'": "The quote is never closed.",
}


class Token(NamedTuple):
    kind: str  # string, quoted (in backticks), name (with its dots), number or op
    text: str


def lex(text: str) -> list[Token]:
    tokens = [Token(str(m.lastgroup), m[str(m.lastgroup)]) for m in _TOKEN.finditer(text.rstrip())]
    for kind, symbol in tokens:
        if kind == "op" and symbol in _ADVICE:
            raise RidgeError(f"Cannot read {symbol} in {brief(text)}. {_ADVICE[symbol]}")
    return tokens


def spell(tokens: Iterable[Token]) -> str:
    """Tokens as text, spaced as patsy spaces its names. R's ^ gets no spaces."""
    caret = "\0"
    words = (
        (
            _PYTHON_TYPES.get(kind, tokenize.NAME),
            f"`{text}`" if kind == "quoted" else caret if (kind, text) == ("op", "^") else text,
        )
        for kind, text in tokens
    )
    return str(pretty_untokenize(words)).replace(caret, "^")
