"""A response that is not fitted by least squares: its link, variance and deviance.

They are statsmodels'. With the linear predictor eta, the mean mu and the link g, the deviance is
near a weighted sum of squares around eta: of the working response ``eta + (y - mu) g'(mu)``, with
the working weight ``1 / (g'(mu)^2 V(mu))``.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgeformula.core.arrays import Floats

_LEAST_MEAN = 1e-100  # under the log link: its cube, the inverse Gaussian's variance, is above 0


@dataclass(frozen=True)
class Family:
    model: Any  # one of statsmodels' family objects
    labels: tuple[Any, ...] = ()  # of a binomial response with two labels; the second is the event

    @property
    def name(self) -> str:
        return type(self.model).__name__

    @property
    def link_name(self) -> str:
        return type(self.model.link).__name__

    @property
    def is_binomial(self) -> bool:
        """Then the dispersion is 1. Every other family estimates it."""
        return self.name == "Binomial"

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.model.link.inverse(eta)

    def slope(self, eta: Floats) -> Floats:
        """Of the mean, by the linear predictor."""
        with np.errstate(all="ignore"):
            return 1 / self._derivative(self.mean(eta))

    def _derivative(self, mean: Floats) -> Floats:
        """Of the link. statsmodels' log takes any mean below 2e-16 for that, whatever its unit."""
        if self.link_name == "Log":
            return 1 / np.maximum(mean, _LEAST_MEAN)
        return self.model.link.deriv(mean)

    def link(self, mean: Floats) -> Floats:
        if self.link_name == "Log":
            return np.log(np.maximum(mean, _LEAST_MEAN))
        return self.model.link(mean)

    def start(self, y: Floats) -> Floats:
        """A linear predictor near the responses, from which reweighting can start."""
        return self.link(self.model.starting_mu(y))

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        """Of each row; inf where the mean is one that the family cannot have."""
        with np.errstate(all="ignore"):
            mean = self.mean(eta)
            if self.name == "Gamma":  # statsmodels' is flat where y / mean is below 2e-16
                found = np.maximum(2 * (y / mean - 1 - np.log(y / mean)), 0.0)
            else:
                found = self.model.resid_dev(y, mean) ** 2
        impossible = ~np.isfinite(found)
        if self.name != "Gaussian":
            impossible |= (mean < 0) | (mean > (1 if self.is_binomial else np.inf))
        return np.where(impossible, np.inf, found)

    def working(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The working residuals and the working weights."""
        with np.errstate(all="ignore"):
            mean = self.mean(eta)
            if self.link_name == "Log":
                mean = np.maximum(mean, _LEAST_MEAN)
            derivative = self._derivative(mean)
            variance = np.maximum(self.model.variance(mean), np.finfo(float).tiny)
            return (y - mean) * derivative, 1 / (derivative**2 * variance)


@dataclass(frozen=True)
class Squares(Family):
    """Least squares as a family, for fits that are made anew at each k. It needs no statsmodels."""

    model: Any = None

    @property
    def name(self) -> str:
        return "Gaussian"

    def start(self, y: Floats) -> Floats:
        return y

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        return (y - eta) ** 2

    def working(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return y - eta, np.ones(len(y))
