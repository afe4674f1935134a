"""Bounds on the coefficients."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgeformula.core.arrays import Bools, Floats


@dataclass(frozen=True)
class Bounds:
    """In the data's units, for each of ``[1, predictors]``. An open end is infinite."""

    low: Floats
    high: Floats

    @property
    def given(self) -> Bools:
        """The columns that have a bound."""
        return np.isfinite(self.low) | np.isfinite(self.high)

    @property
    def nearest_zero(self) -> Floats:
        """Where a growing penalty takes the coefficients."""
        return self.clip(np.zeros(len(self.low)))

    def clip(self, coefficients: Floats) -> Floats:
        return coefficients.clip(self.low, self.high)

    def held(self, coefficients: Floats) -> Bools:
        """The columns that are at a bound. The others are free."""
        return (coefficients == self.low) | (coefficients == self.high)
