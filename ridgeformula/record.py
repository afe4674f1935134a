"""Everything about a fit that needs no training rows. It is what `save` writes."""

from __future__ import annotations

from dataclasses import dataclass

from ridgeformula.core.inference import Fit
from ridgeformula.core.scaling import Layout, Moments
from ridgeformula.design.spec import Design
from ridgeformula.selection.base import Selection
from ridgeformula.selection.procedure import Reweighting


@dataclass(frozen=True)
class Setting:
    """The model, apart from its rows."""

    design: Design
    layout: Layout
    moments: Moments
    weighted: bool
    weights_name: str | None
    log_weight: float
    incomplete: int  # rows dropped for missing values
    weightless: int  # rows with the weight 0


@dataclass(frozen=True)
class Record:
    setting: Setting
    fit: Fit
    selection: Selection
    individual: Reweighting | None
