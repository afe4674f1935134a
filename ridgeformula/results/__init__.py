"""The results of a fit: one class, whose members call the plain functions beside it."""

from ridgeformula.results.loading import load
from ridgeformula.results.ridge import RidgeResults
from ridgeformula.results.several import MultiResults

__all__ = ["MultiResults", "RidgeResults", "load"]
