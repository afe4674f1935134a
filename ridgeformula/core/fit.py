"""The fit at one k: coefficients, and the variance of any linear function of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, Sparse, chunks, dense, squares, unit_rows
from ridgeformula.core.penalty import Penalty
from ridgeformula.core.spectrum import PrincipalAxes, Spectrum

UNSEEN = 1e-12  # a row with a larger share of its squared length outside the data is not estimable


def axes_to_coefficients(penalty: Penalty, axes: PrincipalAxes) -> Floats:
    """The OLS coefficients of a response that is each axis: ([1, predictors], axes)."""
    m, r = len(axes.unpenalized.d), len(axes.penalized.d)
    slopes = np.zeros((len(axes.v), m + r))
    np.divide(axes.v, axes.penalized.d, out=slopes[:, m:])
    return penalty.undo(*axes.coefficients(np.eye(m, m + r), slopes))


@dataclass(frozen=True)
class Fit:
    """A spectrum at one k.

    Its `rows` arguments are arrays (n, ``[1, predictors] - origin``): observations to predict,
    or linear functions of the coefficients. Variances are in units of the error variance.
    """

    penalty: Penalty
    spectrum: Spectrum
    k: float

    @cached_property
    def coefficients(self) -> Floats:
        """Of ``[1, predictors] - origin``. Adding the spectrum's baseline gives predictions."""
        return self.path(np.array([self.k]))[:, 0]

    def path(self, ks: Floats) -> Floats:
        """The coefficients at other k: (columns, ks)."""
        return self.penalty.undo(*self.spectrum.coefficients(ks))

    @cached_property
    def rss(self) -> float:
        return float(self.spectrum.rss(self.k))

    @cached_property
    def df_resid(self) -> float:
        return float(self.spectrum.df_resid(self.k))

    @property
    def error_variance(self) -> float:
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
        return self._unpenalized_singular or (self.k == 0 and self._lacks_directions)

    @property
    def _unpenalized_singular(self) -> bool:
        return self.spectrum.n_unpenalized < len(self.penalty.unpenalized)

    @property
    def _lacks_directions(self) -> bool:
        return len(self.spectrum.d) < len(self.penalty.penalized)

    def _axis_errors(self, frequentist: bool) -> Floats:
        d = self.spectrum.d
        return d / (d**2 + self.k) if frequentist else (d**2 + self.k) ** -0.5

    def _prior_variance(self, frequentist: bool) -> float:
        """Along directions that the data lack, only the prior speaks."""
        return 0.0 if frequentist or self.k == 0 else 1 / self.k

    @property
    def _copy_factor(self) -> float:
        """Copies add to the cross-products, but tell nothing new."""
        return self.spectrum.nobs / self.spectrum.n_distinct

    def loadings(self, rows: Floats, frequentist: bool = False) -> Floats:
        """L such that ``L L'`` is the covariance of ``rows @ coefficients``.

        Its first columns are the principal axes. A row that the data do not determine is NaN.
        """
        axes = self.spectrum.axes
        unpenalized, penalized = self.penalty.apply(rows)
        on_base, rest = axes.locate(unpenalized, penalized)
        lacking = self._lacks_directions and (self.k == 0 or not frequentist)
        on_axes, outside = axes.split(rest, lacking)
        parts = [on_base, on_axes * self._axis_errors(frequentist)]
        unknown = np.zeros(len(rows), bool)
        if self._unpenalized_singular:
            v = axes.unpenalized.v()
            unknown |= squares(unpenalized - unpenalized @ v @ v.T) > UNSEEN * squares(unpenalized)
        if outside is not None and self.k == 0:
            unknown |= squares(outside) > UNSEEN * (squares(penalized) + squares(rest))
        elif outside is not None:
            parts.append(outside * self.k**-0.5)
        loadings = np.hstack(parts) * self._copy_factor**0.5
        loadings[unknown] = np.nan
        return loadings

    def variance(self, rows: Floats | Sparse, frequentist: bool = False) -> Floats:
        """Of each of ``rows @ coefficients``."""
        if isinstance(rows, np.ndarray):
            return squares(self.loadings(rows, frequentist))
        parts = chunks(rows.shape[0], rows.shape[1], least=256)
        # Loadings are linear in the rows, so for many sparse rows those of the columns serve.
        if frequentist or self.singular or rows.shape[0] < rows.shape[1]:
            return np.concatenate([self.variance(dense(rows[at]), frequentist) for at in parts])
        return np.concatenate([squares(rows[at] @ self._column_loadings) for at in parts])

    @cached_property
    def _column_loadings(self) -> Floats:
        width = len(self.penalty.scale)
        picks = (np.arange(width)[at] for at in chunks(width, width, least=256))
        return np.vstack([self.loadings(unit_rows(at, width)) for at in picks])

    def column_variances(self, columns: Ints, frequentist: bool = False) -> Floats:
        """Of the coefficients of some predictors, with no p x p matrix. NaN if one is left out."""
        penalty, width = self.penalty, len(self.penalty.scale)
        variances = np.full(len(columns), np.nan)
        is_penalized, is_unpenalized = np.zeros(width), np.zeros(width)
        is_penalized[penalty.penalized], is_unpenalized[penalty.unpenalized] = 1.0, 1.0
        if penalty.recoding is None:
            plain, mixed = is_penalized[columns] > 0, is_unpenalized[columns] > 0
            at = np.searchsorted(penalty.penalized, columns[plain])
            lengths = penalty.units[at] ** -2.0
            on_axes = self.spectrum.axes.rows_of_v(at) / penalty.units[at, None]
        else:
            recoding = penalty.recoding[columns]
            mixed = abs(recoding) @ is_unpenalized > 0
            plain = (abs(recoding) @ is_penalized > 0) & ~mixed
            scaled = (recoding[plain][:, penalty.penalized] * (1 / penalty.units)).tocsr()
            lengths, on_axes = (scaled**2).sum(axis=1), scaled @ self.spectrum.axes.v
        on_axes **= 2
        found = on_axes @ self._axis_errors(frequentist) ** 2
        if self._lacks_directions:
            outside = np.maximum(lengths - on_axes.sum(axis=1), 0)
            found += outside * self._prior_variance(frequentist)
            found[(self.k == 0) & (outside > UNSEEN * lengths)] = np.nan
        variances[plain] = found * self._copy_factor if self.k < np.inf else np.nan
        # An unpenalised coefficient takes up part of what the penalised ones leave.
        at = np.flatnonzero(mixed)
        for part in chunks(len(at), width, least=256):
            variances[at[part]] = self.variance(unit_rows(columns[at[part]], width), frequentist)
        return variances
