"""The ways to choose k: one module for each, and one line in `METHODS`."""

from __future__ import annotations

from ridgeformula.selection.base import Method
from ridgeformula.selection.fixed import FixedK
from ridgeformula.selection.gcv import GCV
from ridgeformula.selection.kfold import KFold
from ridgeformula.selection.loocv import LOOCV
from ridgeformula.selection.plugin import HKB, LW
from ridgeformula.selection.prk import PrK
from ridgeformula.selection.reml import REML

METHODS: dict[str, Method] = {
    "prk": PrK(),
    "gcv": GCV(),
    "loocv": LOOCV(),
    "kfold": KFold(),
    "reml": REML(),
    "hkb": HKB(),
    "lw": LW(),
    "ols": FixedK(0.0, "OLS"),
    "prk-paper": PrK.paper(),
    "gcv-paper": GCV(count_intercept=False),
}
