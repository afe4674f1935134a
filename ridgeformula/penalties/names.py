"""The term that a name in an option means."""

from __future__ import annotations

from ridgeformula.design.spec import DesignSpec
from ridgeformula.errors import RidgeError, suggestion


def find_term(design: DesignSpec, name: object, option: str) -> str:
    """A term, whatever its spaces, its backticks and the order of its parts. A column's name will
    do for the one term that makes it a factor."""

    def key(text: str) -> list[str]:
        return sorted("".join(text.replace("`", "").replace("'", '"').split()).split(":"))

    text = str(name)
    if text in design.terms:
        return text
    for spelling in (text, f"C({text})", f"factor({text})", f"as.factor({text})"):
        for term in design.terms:
            if key(term) == key(spelling):
                return term
    raise RidgeError(
        f"{option} names {text!r}, which is no term. {suggestion(text, design.terms, 'terms')}"
    )
