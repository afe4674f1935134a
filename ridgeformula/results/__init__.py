"""The results of a fit: one class, whose members call the plain functions beside it."""

from ridgeformula.results.loading import load
from ridgeformula.results.ridge import RidgeResults
from ridgeformula.results.several import MultiResults
from ridgeformula.results.side_by_side import summary_table

__all__ = ["MultiResults", "RidgeResults", "load", "summary_table"]
