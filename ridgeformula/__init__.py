"""Ridge regression from a formula, with k chosen for prediction.

>>> from ridgeformula import RidgePrK, datasets
>>> results = RidgePrK.from_formula("mort ~ .", datasets.load("pollution")).fit()
>>> round(results.edf)
11
"""

from ridgeformula import datasets, simulation
from ridgeformula.comparison import compare
from ridgeformula.design.spec import DesignSpec
from ridgeformula.errors import (
    ConstantColumnWarning,
    DroppedRowsWarning,
    ExtrapolationWarning,
    MisreadDataWarning,
    RidgeError,
    RidgeWarning,
    SingularFitWarning,
    UndefinedRowsWarning,
    UnsavedCodeWarning,
)
from ridgeformula.model import RidgePrK
from ridgeformula.results import MultiResults, RidgeResults, load, summary_table
from ridgeformula.selection.base import Selection, Selector
from ridgeformula.selection.gcv import GCV
from ridgeformula.selection.kfold import KFold
from ridgeformula.selection.prk import PrK

__version__ = "0.3.0"

__all__ = [
    "GCV",
    "ConstantColumnWarning",
    "DesignSpec",
    "DroppedRowsWarning",
    "ExtrapolationWarning",
    "KFold",
    "MisreadDataWarning",
    "MultiResults",
    "PrK",
    "RidgeError",
    "RidgePrK",
    "RidgeResults",
    "RidgeWarning",
    "Selection",
    "Selector",
    "SingularFitWarning",
    "UndefinedRowsWarning",
    "UnsavedCodeWarning",
    "compare",
    "datasets",
    "load",
    "simulation",
    "summary_table",
]
