"""The fit at one k: coefficients, and the variance of any linear function of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgeformula.core.arrays import Floats, squares, unit_rows
from ridgeformula.core.scaling import Scaling
from ridgeformula.core.spectrum import Spectrum

_UNSEEN = 1e-12  # a row with a larger share of its squared length outside the data is not estimable


@dataclass(frozen=True)
class Fit:
    """A spectrum at one k.

    Its `rows` arguments are arrays (n, ``[1, predictors] - origin``): observations to predict,
    or linear functions of the coefficients. Variances are in units of `scale`.
    """

    scaling: Scaling
    spectrum: Spectrum
    k: float

    @cached_property
    def coefficients(self) -> Floats:
        """Of ``[1, predictors] - origin``. Adding `scaling.baseline` gives predictions."""
        return self.path(np.array([self.k]))[:, 0]

    def path(self, ks: Floats) -> Floats:
        """The coefficients at other k: (columns, ks)."""
        return self.scaling.undo(*self.spectrum.coefficients(ks))

    @cached_property
    def rss(self) -> float:
        return float(self.spectrum.rss(self.k))

    @cached_property
    def df_resid(self) -> float:
        return float(self.spectrum.df_resid(self.k))

    @property
    def scale(self) -> float:
        return float(self.spectrum.variance(self.rss, self.df_resid)) if self.df_resid else np.nan

    @property
    def df_interval(self) -> float:
        """Degrees of freedom for t quantiles; unlike `df_resid`, sensible near interpolation."""
        if not self.df_resid:
            return np.nan
        shares = self.spectrum.shrinkage(self.k) / self.df_resid
        ols_share = self.spectrum.ols_df / self.df_resid
        return 1 / float(ols_share / self.df_resid + squares(shares))

    @property
    def singular(self) -> bool:
        """Whether many coefficient vectors fit equally well, so that the shortest was taken."""
        spectrum, scaling = self.spectrum, self.scaling
        if spectrum.n_free < len(scaling.free):
            return True
        return self.k == 0 and len(spectrum.d) < len(scaling.penalized)

    def _axis_variances(self, frequentist: bool) -> Floats:
        d = self.spectrum.d
        return (d / (d**2 + self.k)) ** 2 if frequentist else 1 / (d**2 + self.k)

    def _null_variance(self, frequentist: bool) -> float:
        """Along directions that the data lack, only the prior speaks."""
        return 0.0 if frequentist or self.k == 0 else 1 / self.k

    def loadings(self, rows: Floats, frequentist: bool = False) -> Floats:
        """L such that ``L L'`` is the covariance of ``rows @ coefficients``.

        A row that the data do not determine is NaN.
        """
        scaling, spectrum = self.scaling, self.spectrum
        free, penalized = scaling.apply(rows)
        on_free, rest = spectrum.axes.locate(free, penalized)
        on_axes = rest @ spectrum.v
        parts = [on_free, on_axes * np.sqrt(self._axis_variances(frequentist))]
        unknown = np.zeros(len(rows), bool)
        if spectrum.n_free < len(scaling.free):
            v = spectrum.axes.free.v()
            unknown |= squares(free - free @ v @ v.T) > _UNSEEN * squares(free)
        if len(spectrum.d) < len(scaling.penalized):
            outside = rest - on_axes @ spectrum.v.T
            parts.append(outside * self._null_variance(frequentist) ** 0.5)
            if self.k == 0:
                unknown |= squares(outside) > _UNSEEN * (squares(penalized) + squares(rest))
        loadings = np.hstack(parts)
        loadings[unknown] = np.nan
        return loadings

    def variance(self, rows: Floats, frequentist: bool = False) -> Floats:
        """Of each of ``rows @ coefficients``."""
        return squares(self.loadings(rows, frequentist))

    def column_variances(self, frequentist: bool = False) -> Floats:
        """Of each coefficient, with no p x p matrix. NaN for a column that was left out."""
        scaling, v = self.scaling, self.spectrum.v
        variances = np.full(len(scaling.units), np.nan)
        scaled = v**2 @ self._axis_variances(frequentist)
        if v.shape[1] < len(v):
            outside = np.maximum(1 - squares(v), 0)
            scaled += outside * self._null_variance(frequentist)
            scaled[(self.k == 0) & (outside > _UNSEEN)] = np.nan
        variances[scaling.penalized] = scaled / scaling.units[scaling.penalized] ** 2
        # A free or rotated coefficient is a mixture of the scaled ones.
        blocks = [scaling.penalized[block.columns] for block in scaling.rotations]
        mixed = np.concatenate([scaling.free, *blocks])
        variances[mixed] = self.variance(unit_rows(mixed, len(variances)), frequentist)
        if self.k == np.inf:
            variances[scaling.penalized] = np.nan
        return variances
