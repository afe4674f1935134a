"""The inverse of the penalised cross-products, as a factor that needs no p x p matrix.

Write the scaled penalised columns, less their fit on the unpenalised ones, as ``Z = U D V'``. Then

    (Z'Z + k)^-1 = V diag(1 / (d^2 + k)) V' + (I - V V') / k

is the posterior covariance of their coefficients, in units of the error variance. The second term
is for the directions that the data lack. Without it, and with ``d^2 / (d^2 + k)^2`` on the
diagonal, it is the frequentist covariance, which ignores the bias. On the unpenalised axes both
are the identity.
"""

from __future__ import annotations

from dataclasses import dataclass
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
        return shares @ self._axis_errors(False) ** 2 + outside * self._prior_variance(False)

    def _axis_errors(self, frequentist: bool) -> Floats:
        d = self.axes.penalized.d
        return d / (d**2 + self.k) if frequentist else (d**2 + self.k) ** -0.5

    def _prior_variance(self, frequentist: bool) -> float:
        """Along directions that the data lack, only the prior speaks."""
        return 0.0 if frequentist or self.k == 0 else 1 / self.k

    def loadings(self, rows: Floats, frequentist: bool = False) -> Floats:
        """L such that ``L L'`` is the covariance of ``rows @ coefficients``.

        Its first columns are the principal axes. A row that the data do not determine is NaN.
        """
        unpenalized, penalized = self.penalty.apply(rows)
        on_base, rest = self.axes.locate(unpenalized, penalized)
        lacking = self._lacks_directions and (self.k == 0 or not frequentist)
        on_axes, outside = self.axes.split(rest, lacking)
        parts = [on_base, on_axes * self._axis_errors(frequentist)]
        unknown = np.zeros(len(rows), bool)
        if self.unpenalized_singular:
            v = self.axes.unpenalized.v()
            beyond = unpenalized - unpenalized @ v @ v.T
            unknown |= squares(beyond) > _NOT_ESTIMABLE * squares(unpenalized)
        if outside is not None and self.k == 0:
            unknown |= squares(outside) > _NOT_ESTIMABLE * (squares(penalized) + squares(rest))
        elif outside is not None:
            parts.append(outside * self.k**-0.5)
        loadings = np.hstack(parts) * self.inflation**0.5
        loadings[unknown] = np.nan
        return loadings

    def variance(self, rows: Floats | Sparse, frequentist: bool = False) -> Floats:
        """Of each of ``rows @ coefficients``."""
        if isinstance(rows, np.ndarray):
            return squares(self.loadings(rows, frequentist))
        parts = chunks(rows.shape[0], rows.shape[1], least=_LEAST_ROWS)
        # Loadings are linear in the rows, so for many sparse rows those of the columns serve.
        if frequentist or self.singular or rows.shape[0] < rows.shape[1]:
            return np.concatenate([self.variance(dense(rows[at]), frequentist) for at in parts])
        return np.concatenate([squares(rows[at] @ self._column_loadings) for at in parts])

    @cached_property
    def _column_loadings(self) -> Floats:
        width = len(self.penalty.scale)
        picks = (np.arange(width)[at] for at in chunks(width, width, least=_LEAST_ROWS))
        return np.vstack([self.loadings(unit_rows(at, width)) for at in picks])

    def column_variances(self, columns: Ints, frequentist: bool = False) -> Floats:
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
        on_axes **= 2
        found = on_axes @ self._axis_errors(frequentist) ** 2
        if self._lacks_directions:
            outside = np.maximum(lengths - on_axes.sum(axis=1), 0)
            found += outside * self._prior_variance(frequentist)
            found[(self.k == 0) & (outside > _NOT_ESTIMABLE * lengths)] = np.nan
        variances[plain] = found * self.inflation if self.k < np.inf else np.nan
        at = np.flatnonzero(mixed)
        for part in chunks(len(at), width, least=_LEAST_ROWS):
            variances[at[part]] = self.variance(unit_rows(columns[at[part]], width), frequentist)
        return variances
