"""The `family` argument."""

from __future__ import annotations

from copy import deepcopy

from ridgeformula.core.family import Family
from ridgeformula.errors import RidgeError, brief, suggestion

_NAMES = ("gaussian", "binomial", "poisson", "gamma")


def as_family(given: object) -> Family | None:
    """None for least squares."""
    if isinstance(given, str) and given.lower() == "gaussian":
        return None
    from statsmodels.genmod import families

    if isinstance(given, str):
        if given.lower() not in _NAMES:
            raise RidgeError(
                f"There is no family {given!r}. {suggestion(given, _NAMES, 'families')}"
            )
        kind = getattr(families, given.capitalize())
        given = kind(families.links.Log()) if kind is families.Gamma else kind()
    if not isinstance(given, families.Family):
        raise RidgeError(
            f"family must be one of {', '.join(map(repr, _NAMES))}, or one of statsmodels' family "
            f"objects such as sm.families.Poisson(), not {brief(given)}."
        )
    family = Family(deepcopy(given))  # a GLM that shares the object would write to it
    plain = family.name == "Gaussian" and isinstance(given.link, families.links.Identity)
    return None if plain else family
