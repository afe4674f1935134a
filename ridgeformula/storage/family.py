"""A family in a file: statsmodels' names for it and its link, and the figures of its fit."""

from __future__ import annotations

from typing import Any

import numpy as np

from ridgeformula.core.family import Family
from ridgeformula.errors import RidgeError
from ridgeformula.inference.goodness import Goodness
from ridgeformula.inference.scores import MOST_BINS, Scores
from ridgeformula.storage.fields import POSITIVE, Field

# The classes that a file may name, each with the parameters that define one.
_FAMILIES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("Binomial", "Poisson", "Gamma", "Gaussian", "InverseGaussian"), ()),
    "NegativeBinomial": ("alpha",),
    "Tweedie": ("var_power", "eql"),
}
_LINKS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("Logit", "Probit", "Cauchy", "CLogLog", "LogLog", "Log", "LogC"), ()),
    **dict.fromkeys(("Identity", "Sqrt", "InversePower", "InverseSquared"), ()),
    "Power": ("power",),
    "NegativeBinomial": ("alpha",),
}
_MEANS = np.array([0.2, 0.7])  # that every family can have, at which variances are compared


def describe_family(family: Family | None) -> dict[str, Any] | None:
    if family is None:
        return None
    model = family.model
    described = _described(model, _FAMILIES, "family") | {
        "link": _described(model.link, _LINKS, "link"),
        "labels": tuple(family.labels),
    }
    rebuilt = read_family(Field(described, "family")).model
    if not np.array_equal(rebuilt.variance(_MEANS), model.variance(_MEANS)):
        raise _not_saved("variance function", model.variance)
    return described


def _described(given: Any, known: dict[str, tuple[str, ...]], what: str) -> dict[str, Any]:
    kind = type(given)
    if not kind.__module__.startswith("statsmodels.genmod.families"):
        raise _not_saved(what, given)
    name = (kind.__mro__[1] if kind.__name__.islower() else kind).__name__  # logit is an old Logit
    if name not in known:
        raise _not_saved(what, given)
    return {"name": name, "parameters": tuple((p, float(getattr(given, p))) for p in known[name])}


def _not_saved(what: str, given: object) -> RidgeError:
    return RidgeError(
        f"The {what} {type(given).__name__} is your own, and a saved file holds no code. Use one "
        "of statsmodels' own, or keep the results with pickle."
    )


def read_family(field: Field) -> Family:
    from statsmodels.genmod import families

    link = _built(field["link"], families.links, _LINKS)
    labels = tuple(item.value for item in field["labels"].items())
    field["labels"].require(len(labels) in (0, 2), "are not two")
    return Family(_built(field, families, _FAMILIES, link=link, check_link=False), labels)


def _built(field: Field, module: Any, known: dict[str, tuple[str, ...]], **options: Any) -> Any:
    name, parameters = field["name"].choice(known), field["parameters"].mapping(Field.number)
    field["parameters"].require(tuple(parameters) == known[name], f"are not those of {name}")
    return getattr(module, name)(**parameters, **options)


def read_goodness(field: Field, width: int) -> Goodness:
    return Goodness(
        null_deviance=field["null_deviance"].number(0, np.inf, nan=True),
        log_likelihood=field["log_likelihood"].number(-np.inf, np.inf, nan=True),
        ssr=field["ssr"].number(0, np.inf),
        whole=field["whole"].flag(),
        working_weight=field["working_weight"].number(POSITIVE),
        working_squares=field["working_squares"].floats(width - 1, least=0),
    )


def read_scores(field: Field) -> Scores:
    bins = field["bins"].floats(None, 4, least=-np.inf, most=np.inf, nan=True)
    field["bins"].require(len(bins) <= MOST_BINS, "are too many")
    return Scores(
        deviance=field["deviance"].number(0, np.inf, nan=True),
        rmse=field["rmse"].number(0, np.inf, nan=True),
        brier=field["brier"].number(0, np.inf, nan=True),
        auc=field["auc"].number(0, nan=True),
        slope=field["slope"].number(nan=True),
        bins=bins,
    )
