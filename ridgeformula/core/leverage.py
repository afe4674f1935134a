"""Leverage, and what leaving out a row or a group of rows would do, without refitting.

The functions take rotated rows ``[B, U, e0]``: the unpenalised axes, the penalised axes, and the
OLS residuals of one response or of a stack. With c the response on U and s the shrinkage,

    I - H = (I - B B' - U U') + U diag(s) U'        residuals e = e0 + U (s c).

Both are built up from their values at k = 0, so nothing cancels near interpolation. Left out of
the fit, row i has the error ``e_i / (1 - H_ii)``, and a group g has ``((I - H)_gg)^-1 e_g``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from ridgeformula.core.arrays import EPS, Bools, Floats, chunks, inverse, squares
from ridgeformula.core.decomposition import SAFE_CONDITION
from ridgeformula.core.roots import triangle
from ridgeformula.core.rotation import RotatedRows
from ridgeformula.core.spectrum import Spectrum

FULL_LEVERAGE = 1e-10  # a leverage this close to 1 is 1: the axes are orthonormal to ten digits
_FEW_DIGITS = 1e-6  # a smaller ``1 - leverage`` has lost most of its digits in the subtraction
_NEARLY_ONE = 0.99  # a group whose leverages add up to less has no direction of its own
# The least k, over the least d^2, that stands in for k = 0 where that would give 0 / 0.
_LIMIT_FOR_GROUPS = 1e-9  # the matrices to solve must keep some digits
_LIMIT_FOR_OUTLIERS = 1e-30  # below any ``1 - leverage`` that `_with_all_digits` can find


@dataclass(frozen=True)
class Leverage:
    """Some rows, less those that alone make up an unpenalised level: no k can predict them.

    Methods take the shrinkage (..., ks, axes), and return arrays (..., ks, rows).
    """

    predictable: Bools  # which of the given rows these are
    u: Floats  # (axes, rows)
    ols_complement: Floats  # ``1 - leverage`` at k = 0; exactly 0 where OLS passes through a row
    ols_residuals: Floats  # (..., rows)

    @classmethod
    def of(cls, rows: Floats, spectrum: Spectrum) -> Leverage:
        m, rank = spectrum.n_unpenalized, spectrum.rank
        complement = 1 - squares(rows[:, :m])
        predictable = complement >= FULL_LEVERAGE
        if not predictable.all():
            rows, complement = rows[predictable], complement[predictable]
        complement -= squares(rows[:, m:rank])
        has_residual = (complement >= FULL_LEVERAGE) & (rank < spectrum.nobs)
        residuals = rows[:, rank:].T.reshape(*spectrum.c.shape[:-1], len(rows))
        return cls(
            predictable, rows[:, m:rank].T, complement * has_residual, residuals * has_residual
        )

    @cached_property
    def u2(self) -> Floats:
        return self.u**2

    def complement(self, shrinkage: Floats) -> Floats:
        """``1 - H_ii``. For the squared shrinkage, it is the diagonal of ``(I - H)^2``."""
        complement = _product(shrinkage, self.u2)
        complement += self.ols_complement
        return complement

    def left_out(self, shrinkage: Floats, c: Floats) -> Floats:
        """The error of each row in the fit without it."""
        errors = _product(shrinkage * c[..., None, :], self.u)
        errors += self.ols_residuals[..., None, :]
        errors /= self.complement(shrinkage)
        return errors


def _product(left: Floats, right: Floats) -> Floats:
    """``left @ right`` as one matrix product, however many axes `left` has."""
    shape = *left.shape[:-1], right.shape[1]
    return (left.reshape(prod(shape[:-1]), len(right)) @ right).reshape(shape)


def left_out_mse(rotated: RotatedRows, ks: Floats) -> Floats:
    """The mean squared error of the rows, each left out in turn, for ks (..., ks): one pass."""
    spectrum, shrinkage = rotated.spectrum, rotated.spectrum.least_shrinkage(ks)
    outputs = ks.shape[-1] * rotated.rows.y.shape[1]

    def sums(rows: Floats) -> Floats:
        """Of the squared errors, and of 1 for each."""
        found = np.zeros((2, *spectrum.c.shape[:-1], ks.shape[-1]))
        for part in chunks(len(rows), outputs, least=256):
            errors = Leverage.of(rows[part], spectrum).left_out(shrinkage, spectrum.c)
            found[0] += squares(errors)
            found[1] += errors.shape[-1]
        return found

    total, count = rotated.total(sums)
    return total / count


def influence(rotated: RotatedRows, k: float) -> Floats:
    """For each row: ``1 - leverage``, its left-out error, and the error variance without it."""
    spectrum, measures = rotated.spectrum, []
    shrinkage = spectrum.least_shrinkage(np.array([k]), _LIMIT_FOR_OUTLIERS)
    kept = spectrum.shrinkage(k) * (1 - spectrum.shrinkage(k))  # the eigenvalues of H - H^2
    for rows in rotated.pieces():
        leverage = _with_all_digits(Leverage.of(rows, spectrum), rows, rotated)
        complement = leverage.complement(shrinkage)[0]
        error = leverage.left_out(shrinkage, spectrum.c)[0]
        # Leaving out row i adds ``H_ji error`` to the residual of each other row j.
        smoothed = kept * spectrum.c @ leverage.u  # H e
        spread = kept @ leverage.u2  # the diagonal of H - H^2
        rss = spectrum.rss(k) + 2 * error * smoothed - error**2 * (complement.clip(max=1) + spread)
        df = spectrum.df_resid(k) - 1 + spread / complement
        variance = rss.clip(0) / np.where(df > EPS**0.5, df, np.nan)
        found = np.tile([[0.0], [np.nan], [np.nan]], len(rows))
        found[:, leverage.predictable] = complement, error, variance
        measures.append(found)
    return np.hstack(measures)


def _with_all_digits(leverage: Leverage, rows: Floats, rotated: RotatedRows) -> Leverage:
    """For a gross outlier, whose leverage rounds to 1.

    At k = 0, ``H^2 = H`` and ``H e = 0``. So sums over the other rows j give both figures:
    ``1 - H_ii = sum(H_ij^2) / H_ii`` and ``e_i = -sum(H_ij e_j) / H_ii``.
    """
    spectrum, at = rotated.spectrum, np.flatnonzero(leverage.ols_complement < _FEW_DIGITS)
    if not (len(at) and spectrum.ols_df):
        return leverage
    outliers = rows[leverage.predictable][at, :-1]

    def sums(others: Floats) -> Floats:
        hat = others[:, :-1] @ outliers.T
        hat[hat > 0.5] = 0.0  # the outliers themselves: no other entry can be over a half
        return np.array([squares(hat, axis=-2), -others[:, -1] @ hat])

    found = rotated.total(sums) / (1 - leverage.ols_complement[at])
    condition = spectrum.d[0] / spectrum.d[-1] if len(spectrum.d) else 1.0
    rounding = 1000 * EPS * max(min(condition**2, SAFE_CONDITION), condition)  # of H's entries
    complement, residuals = leverage.ols_complement.copy(), leverage.ols_residuals.copy()
    complement[at], residuals[at] = np.where(found[0] > rounding**2, found, 0.0)
    return replace(leverage, ols_complement=complement, ols_residuals=residuals)


def group_errors(
    rows: Floats, spectrum: Spectrum, ks: Floats, small: float
) -> tuple[Floats, Floats]:
    """For rows (groups, rows, columns): each group's sum of squared errors when it is left out
    (groups, ks), and the number of unpenalised levels that only it has.

    A group whose OLS leverages add up to less than `small` takes a shortcut, and one with twice
    that is solved. In between the two are blended. All leverages add up to the rank, so at most
    ``rank / small`` groups are solved, however many there are.
    """
    share = (squares(rows[..., :-1]).sum(axis=1) / small - 1).clip(0, 1)[:, None]
    sums, n_lost = np.zeros((len(rows), len(ks))), np.zeros(len(rows))
    solved, short = np.flatnonzero(share > 0), np.flatnonzero(share < 1)
    for part in chunks(len(solved), len(ks) * min(rows.shape[1:]) ** 2 // 4):
        at = solved[part]
        found, n_lost[at] = _solved_errors(rows[at], spectrum, ks)
        sums[at] = share[at] * found
    for part in chunks(len(short), len(ks) * max(rows.shape[1:])):
        at = short[part]
        sums[at] += (1 - share[at]) * _errors_at_one_leverage(rows[at], spectrum, ks)
    return sums, n_lost


def _errors_at_one_leverage(rows: Floats, spectrum: Spectrum, ks: Floats) -> Floats:
    """``||e_g||^2 / (1 - h)^2``, with the residuals' leverage ``h = e_g' H_gg e_g / e_g'e_g``.

    That is exact for a group of one row. Otherwise it is too low by about three times the variance
    of H_gg's eigenvalues under the weights e_g^2: at most ``3/4 trace(H_gg)^2`` of the whole.
    """
    m, shrinkage = spectrum.n_unpenalized, spectrum.shrinkage(ks)
    residuals = _product(rows[..., m:-1], (spectrum.c * shrinkage).T) + rows[..., -1:]
    rss = squares(residuals, axis=-2)
    on_axes = rows[..., :-1].mT @ residuals  # (groups, axes, ks)
    kept = np.vstack([np.ones((m, len(ks))), 1 - shrinkage.T])  # the eigenvalues of H
    leverage = np.einsum("gak,gak,ak->gk", on_axes, on_axes, kept) * inverse(rss)
    return rss / (1 - leverage) ** 2


def _solved_errors(rows: Floats, spectrum: Spectrum, ks: Floats) -> tuple[Floats, Floats]:
    """``||((I - H)_gg)^-1 e_g||^2``, and the number of levels that only the group has."""
    rows = triangle(rows) if rows.shape[1] > rows.shape[2] else rows  # a root has the same errors
    m, (count, size) = spectrum.n_unpenalized, rows.shape[:2]
    base, u = rows[..., :m], rows[..., m:-1]
    at_zero = (np.eye(size) - rows[..., :-1] @ rows[..., :-1].mT) * (spectrum.rank < spectrum.nobs)
    n_lost = np.zeros(count)
    for at, lost in _own_directions(base @ base.mT, FULL_LEVERAGE):
        at_zero[at] += lost @ lost.T  # the residuals have no part there, so the errors get none
        n_lost[at] = lost.shape[1]
    sums = []
    for part in chunks(len(ks), size**2):
        shrinkage = spectrum.least_shrinkage(ks[part], _LIMIT_FOR_GROUPS)
        if size < len(shrinkage):  # the products of pairs of rows serve every k
            pairs = (u[:, :, None] * u[:, None]).reshape(count, size**2, -1)
            added = (shrinkage @ pairs.mT).reshape(count, -1, size, size)
        else:
            added = u[:, None] * shrinkage[:, None] @ u.mT[:, None]
        residuals = (u @ (spectrum.c * shrinkage).T + rows[..., -1:]).mT
        errors = np.linalg.solve(at_zero[:, None] + added, residuals[..., None])
        sums.append(squares(errors[..., 0]))
    return np.hstack(sums), n_lost


def group_shifts(rows: Floats, spectrum: Spectrum, k: float) -> tuple[Floats, Floats]:
    """For rows (groups, rows, columns): how far leaving out each group moves the fit at k, as a
    change of y's coordinates (groups, axes), and the directions (axes, any) that some group alone
    determines.

    With Q the group's axes, e its residuals and ``W = Q diag(1 - s)^(1/2)``, its block of H is
    ``W W'``, and its errors when left out are ``(I - W W')^-1 e``. The shift is Q' times those.
    With more rows than axes, ``(I - W W')^-1 = I + W (I - W'W)^-1 W'`` has the smaller system.
    """
    axes, residuals = rows[..., :-1], rows @ spectrum.residual(k)[:, None]
    kept = np.append(np.ones(spectrum.n_unpenalized), 1 - spectrum.shrinkage(k))
    w, few_rows = axes * np.sqrt(kept), rows.shape[1] < rows.shape[2]
    hat = w @ w.mT if few_rows else w.mT @ w
    complement = np.eye(hat.shape[-1]) - hat
    lost: list[Floats] = [np.zeros((axes.shape[-1], 0))]
    for at, own in _own_directions(hat, 100 * FULL_LEVERAGE):  # a sum of up to 100 roundings
        complement[at] += own @ own.T
        lost.append(w[at].T @ own if few_rows else own)
    if few_rows:
        errors = np.linalg.solve(complement, residuals)
    else:
        errors = residuals + w @ np.linalg.solve(complement, w.mT @ residuals)
    return (axes.mT @ errors)[..., 0], np.hstack(lost)


def _own_directions(hats: Floats, tolerance: float) -> list[tuple[int, Floats]]:
    """The groups whose block of a hat matrix has the eigenvalue 1, with its eigenvectors."""
    found = []
    for at in np.flatnonzero(np.einsum("...ii->...", hats) > _NEARLY_ONE):
        values, vectors = np.linalg.eigh(hats[at])
        found.append((int(at), vectors[:, values > 1 - tolerance]))
    return found
