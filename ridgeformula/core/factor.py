"""The covariance of the ridge estimates, as a factor that needs no p x p matrix.

Write the scaled penalised columns, less their fit on the unpenalised ones, as ``Z = U D V'``, and
``c = U'y``. The estimates are ``V diag(g) c`` with the gains ``g = d / (d^2 + k)``. They miss the
true coefficients b by noise, and by the bias ``V diag(s) V'b + (I - V V') b``, where
``s = k / (d^2 + k)``. If b has independent entries with the variance `prior`, their covariance is

    V diag(g) cov(c) diag(g) V' + prior * (V diag(s^2) V' + I - V V'),

in units of the error variance. With ``cov(c) = I`` and ``prior = 1 / k`` that is ``(Z'Z + k)^-1``.
On the unpenalised axes the gain is 1, and there is no bias.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgeformula.core.arrays import Floats, Ints, Sparse, chunks, dense, squares, unit_rows
from ridgeformula.core.penalty import Penalty
from ridgeformula.core.spectrum import PrincipalAxes

# A row is not estimable if more than this share of its squared length lies outside the data.
# Rounding alone leaves about 1e-30 times the squared condition number there.
_NOT_ESTIMABLE = 1e-12
_LEAST_ROWS = 256  # to multiply at a time, below which BLAS is slow


@dataclass(frozen=True)
class CovarianceFactor:
    """Its `rows` arguments are arrays (n, ``[1, predictors] - origin``): observations to predict,
    or linear functions of the coefficients."""

    penalty: Penalty
    axes: PrincipalAxes
    k: float
    inflation: float = 1.0  # copied rows add to the cross-products, but tell nothing new
    prior: float | None = None  # None for 1 / k
    meat: Floats | None = None  # a root (axes, any) of cov(c), unpenalised axes first; None for I

    @cached_property
    def frequentist(self) -> CovarianceFactor:
        """Of the noise alone."""
        return replace(self, prior=0.0)

    @property
    def rank(self) -> int:
        return len(self.axes.unpenalized.d) + len(self.axes.penalized.d)

    @property
    def singular(self) -> bool:
        """Whether many coefficient vectors fit equally well, so that the shortest was taken."""
        return self.unpenalized_singular or (self.k == 0 and self._lacks_directions)

    @property
    def unpenalized_singular(self) -> bool:
        return len(self.axes.unpenalized.d) < len(self.penalty.unpenalized)

    @property
    def _lacks_directions(self) -> bool:
        return len(self.axes.penalized.d) < len(self.penalty.penalized)

    @property
    def column_edf(self) -> Floats:
        """What each scaled penalised column adds to the effective degrees of freedom."""
        d2 = self.axes.penalized.d**2
        return self.axes.v**2 @ (d2 / (d2 + self.k))

    @property
    def scaled_variances(self) -> Floats:
        """The diagonal of ``(Z'Z + k)^-1``."""
        shares = self.axes.v**2
        outside = (1 - shares.sum(axis=1)).clip(0)
        return shares @ self._axis_variances + outside * self._prior

    @property
    def _prior(self) -> float:
        if self.k == 0:
            return 0.0  # what the data lack is then unknown, and the rest has no bias
        return 1 / self.k if self.prior is None else self.prior

    @cached_property
    def _axis_variances(self) -> Floats:
        """The part that is diagonal on the penalised axes: all but that of `meat`."""
        d2 = self.axes.penalized.d**2
        shrinkage = 1 / (1 + d2 / self.k) if self.k else np.zeros(len(d2))
        noise = d2 / (d2 + self.k) / (d2 + self.k) if self.meat is None else 0.0
        return noise + self._prior * shrinkage**2

    @cached_property
    def _noise(self) -> tuple[Floats, Floats]:
        """`meat` times the gains, on the unpenalised and on the penalised axes."""
        assert self.meat is not None
        d, m = self.axes.penalized.d, len(self.axes.unpenalized.d)
        return self.meat[:m], self.meat[m:] * (d / (d**2 + self.k))[:, None]

    def loadings(self, rows: Floats) -> Floats:
        """L such that ``L L'`` is the covariance of ``rows @ coefficients``.

        Without `meat`, its first columns are the principal axes. A row that the data do not
        determine is NaN.
        """
        unpenalized, penalized = self.penalty.apply(rows)
        on_base, rest = self.axes.locate(unpenalized, penalized)
        lacking = self._lacks_directions and (self.k == 0 or self._prior > 0)
        on_axes, outside = self.axes.split(rest, lacking)
        if self.meat is not None:
            on_base = on_base @ self._noise[0] + on_axes @ self._noise[1]
        parts = [on_base, on_axes * np.sqrt(self._axis_variances)]
        unknown = np.zeros(len(rows), bool)
        if self.unpenalized_singular:
            v = self.axes.unpenalized.v()
            beyond = unpenalized - unpenalized @ v @ v.T
            unknown |= squares(beyond) > _NOT_ESTIMABLE * squares(unpenalized)
        if outside is not None and self.k == 0:
            unknown |= squares(outside) > _NOT_ESTIMABLE * (squares(penalized) + squares(rest))
        elif outside is not None:
            parts.append(outside * self._prior**0.5)
        loadings = np.hstack(parts) * self.inflation**0.5
        loadings[unknown] = np.nan
        return loadings

    def variance(self, rows: Floats | Sparse) -> Floats:
        """Of each of ``rows @ coefficients``."""
        if isinstance(rows, np.ndarray):
            return squares(self.loadings(rows))
        parts = chunks(rows.shape[0], rows.shape[1], least=_LEAST_ROWS)
        # Loadings are linear in the rows, so for many sparse rows those of the columns serve.
        if self.singular or rows.shape[0] < rows.shape[1]:
            return np.concatenate([self.variance(dense(rows[at])) for at in parts])
        return np.concatenate([squares(rows[at] @ self._column_loadings) for at in parts])

    @cached_property
    def _column_loadings(self) -> Floats:
        width = len(self.penalty.scale)
        picks = (np.arange(width)[at] for at in chunks(width, width, least=_LEAST_ROWS))
        return np.vstack([self.loadings(unit_rows(at, width)) for at in picks])

    def column_variances(self, columns: Ints) -> Floats:
        """Of the coefficients of some predictors. NaN for one that is left out of the fit.

        A penalised coefficient needs only its row of V. One with an unpenalised part takes up some
        of what the penalised ones leave, and goes through `variance`.
        """
        penalty, width = self.penalty, len(self.penalty.scale)
        variances = np.full(len(columns), np.nan)
        is_penalized, is_unpenalized = np.zeros(width), np.zeros(width)
        is_penalized[penalty.penalized], is_unpenalized[penalty.unpenalized] = 1.0, 1.0
        if penalty.recoding is None:
            plain, mixed = is_penalized[columns] > 0, is_unpenalized[columns] > 0
            at = np.searchsorted(penalty.penalized, columns[plain])
            lengths = penalty.units[at] ** -2.0
            on_axes = self.axes.rows_of_v(at) / penalty.units[at, None]
        else:
            recoding = penalty.recoding[columns]
            mixed = abs(recoding) @ is_unpenalized > 0
            plain = (abs(recoding) @ is_penalized > 0) & ~mixed
            scaled = (recoding[plain][:, penalty.penalized] * (1 / penalty.units)).tocsr()
            lengths, on_axes = (scaled**2).sum(axis=1), scaled @ self.axes.v
        noise = 0.0 if self.meat is None else squares(on_axes @ self._noise[1])
        on_axes **= 2
        found = noise + on_axes @ self._axis_variances
        if self._lacks_directions:
            outside = np.maximum(lengths - on_axes.sum(axis=1), 0)
            found += outside * self._prior
            found[(self.k == 0) & (outside > _NOT_ESTIMABLE * lengths)] = np.nan
        left_out = self.k == np.inf and not self._prior
        variances[plain] = np.nan if left_out else found * self.inflation
        at = np.flatnonzero(mixed)
        for part in chunks(len(at), width, least=_LEAST_ROWS):
            variances[at[part]] = self.variance(unit_rows(columns[at[part]], width))
        return variances
