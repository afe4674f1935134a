"""The rule that fills missing values as the plain values of format 3, and back."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from ridgeformula.core.conditional import Precision
from ridgeformula.data.filling import Filling
from ridgeformula.storage.fields import POSITIVE, Field


def describe_filling(filling: Filling | None) -> dict[str, Any] | None:
    """The loadings are a covariance, as a decomposition's vectors are, and hold no row."""
    if filling is None:
        return None
    return {
        "numeric": tuple(filling.numeric),
        "levels": tuple((name, tuple(levels)) for name, levels in filling.levels.items()),
        "stand_ins": tuple(filling.stand_ins.items()),
        "means": filling.mean,
        "scales": filling.scale,
        "ranges": filling.ends,
        "loadings": filling.precision.loadings,
        "ridge": filling.precision.ridge,
        "errors": filling.errors,
        "holes": tuple(filling.counts.items()),
        "complete_rows": filling.complete,
    }


def read_filling(field: Field, columns: list[str]) -> Filling:
    """`columns` are those of the design."""
    numeric = field["numeric"].names()
    levels = field["levels"].mapping(lambda own: [_label(item) for item in own.items()])
    width = len(numeric) + sum(map(len, levels.values()))
    filling = Filling(
        numeric=numeric,
        levels=levels,
        stand_ins=field["stand_ins"].mapping(_label),
        mean=field["means"].floats(width),
        scale=field["scales"].floats(width, least=POSITIVE),
        ends=field["ranges"].floats(2, len(numeric)),
        precision=Precision(
            field["loadings"].floats(width, None, least=-1, most=1), field["ridge"].number(0)
        ),
        errors=field["errors"].floats(len(numeric), least=0),
        counts=field["holes"].mapping(lambda count: count.integer(1)),
        complete=field["complete_rows"].integer(),
    )
    field.require({*filling.columns, *levels} <= set(columns), "does not suit the columns")
    field["ranges"].require((filling.ends[0] <= filling.ends[1]).all(), "are reversed")
    field["loadings"].require((filling.precision.diagonal > 0).all(), "are too long")
    return filling


def _label(field: Field) -> Any:
    field.require(field.value is not None and isinstance(field.value, Hashable), "is not a label")
    return field.value
