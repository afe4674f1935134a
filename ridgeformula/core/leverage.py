"""What leaving out a row or a group of rows would do, without refitting.

The functions take rotated rows (..., rows, ``[unpenalised axes, U, OLS residual]``).
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ridgeformula.core.arrays import EPS, Floats, Ints, chunks, members, squares
from ridgeformula.core.roots import triangle
from ridgeformula.core.rotation import RotatedRows
from ridgeformula.core.spectrum import Spectrum

FULL_LEVERAGE = 1e-10  # a leverage this close to 1 is 1


def _ols_slack(rows: Floats, spectrum: Spectrum) -> tuple[Floats, Floats]:
    """``1 - leverage`` and the residual at k = 0, both exactly 0 where OLS passes through a row."""
    slack = 1 - squares(rows[:, :-1])
    fitted = (slack < FULL_LEVERAGE) | (spectrum.rank == spectrum.nobs)
    return np.where(fitted, 0.0, slack), np.where(fitted, 0.0, rows[:, -1])


def least_shrinkage(spectrum: Spectrum, ks: Floats, least: float = 1e-14) -> Floats:
    """Shrinkage (ks, axes). Where k = 0 would give 0 / 0, a tiny k gives the limit."""
    return spectrum.shrinkage(np.maximum(ks, least * spectrum.d.min(initial=1e150) ** 2))


def residuals(
    rows: Floats, spectrum: Spectrum, ks: Floats, ols: tuple[Floats, Floats] | None = None
) -> tuple[Floats, Floats]:
    """The residuals and ``1 - leverage``: two arrays (rows, ks).

    Both are built up from their values at k = 0, so nothing cancels near interpolation.
    Their ratio is the leave-one-out residual.
    """
    u = rows[:, spectrum.n_unpenalized : -1]
    shrinkage = least_shrinkage(spectrum, ks, 1e-14 if ols is None else 1e-30).T
    slack, error = ols or _ols_slack(rows, spectrum)
    errors = u @ (spectrum.c[:, None] * shrinkage)
    errors += error[:, None]
    slacks = u**2 @ shrinkage
    slacks += slack[:, None]
    # The only row of an unpenalised level is fitted exactly at every k, and cannot be predicted.
    slacks[1 - squares(rows[:, : spectrum.n_unpenalized]) < FULL_LEVERAGE] = np.inf
    return errors, slacks


def deletion_measures(rotated: RotatedRows, k: float) -> Floats:
    """For each row: ``1 - leverage``, its leave-one-out residual, and the `scale` without it."""
    spectrum = rotated.problem.spectrum
    shrinkage, measures = spectrum.shrinkage(k), []
    for _, rows in rotated.pieces():
        ols = _precise_ols_slack(rows, rotated)
        error, slack = (values[:, 0] for values in residuals(rows, spectrum, np.array([k]), ols))
        known = np.isfinite(slack)
        left_out, u = error / slack, rows[:, spectrum.n_unpenalized : -1]
        # With e the residuals and H the hat matrix: H e, and the diagonal of H - H^2.
        smoothed = u @ (spectrum.c * shrinkage * (1 - shrinkage))
        spread = u**2 @ (shrinkage * (1 - shrinkage))
        rss = spectrum.rss(k) + 2 * left_out * smoothed - left_out**2 * (slack.clip(max=1) + spread)
        df = spectrum.df_resid(k) - 1 + spread / slack
        scale = np.where(df > 1e-8, spectrum.variance(rss.clip(0), df.clip(1e-8)), np.nan)
        measures.append([np.where(known, slack, 0.0), np.where(known, left_out, np.nan), scale])
    return np.concatenate(measures, axis=1)


def _precise_ols_slack(rows: Floats, rotated: RotatedRows) -> tuple[Floats, Floats]:
    """`_ols_slack`, with all digits for a gross outlier, whose leverage rounds to 1.

    For its row of the hat matrix, ``H^2 = H`` and ``H e = 0`` give both from the other rows.
    """
    spectrum = rotated.problem.spectrum
    slack, error = _ols_slack(rows, spectrum)
    at = np.flatnonzero(slack < 1e-6)
    if len(at) and spectrum.ols_df:

        def sums(others: Floats) -> Floats:
            hat = others[:, :-1] @ rows[at, :-1].T
            hat[hat > 0.5] = 0.0  # the rows themselves
            return np.array([squares(hat, axis=-2), -others[:, -1] @ hat])

        found = rotated.total(sums) / (1 - slack[at])
        ratio = spectrum.d[0] / spectrum.d[-1] if len(spectrum.d) else 1.0
        rounding = 1000 * EPS * max(min(ratio**2, 1e6), ratio)
        slack[at], error[at] = np.where(found[0] > rounding**2, found, 0.0)
    return slack, error


def stacks(rotated: RotatedRows, labels: Ints, outputs: int = 1) -> Iterator[tuple[Ints, Floats]]:
    """Labels, and their rows (labels, rows, columns): as many of one size as suit the cache."""
    order, starts = members(labels, int(labels.max()) + 1)
    sizes, take = np.diff(starts), rotated.taker()
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = np.flatnonzero(sizes == size)
        for part in chunks(len(alike), size * max(rotated.n_columns, outputs * size) // 4):
            yield alike[part], take(order[starts[alike[part], None] + np.arange(size)])


def group_errors(rows: Floats, spectrum: Spectrum, ks: Floats) -> tuple[Floats, Floats]:
    """For a stack of groups: the sum of squared errors when each is left out (groups, ks), and
    the number of its rows, less the unpenalised levels that only it has."""
    counts = np.full(len(rows), float(rows.shape[1]))
    rows = triangle(rows) if rows.shape[1] > rows.shape[2] else rows  # a root has the same errors
    m, size = spectrum.n_unpenalized, rows.shape[1]
    base, u = rows[..., :m], rows[..., m:-1]
    # The groups' blocks of I - H at k = 0.
    ols = (np.eye(size) - rows[..., :-1] @ rows[..., :-1].mT) * (spectrum.rank < spectrum.nobs)
    for at in np.flatnonzero(squares(base).sum(axis=1) > 0.99):
        values, vectors = np.linalg.eigh(base[at] @ base[at].T)
        lost = vectors[:, values > 1 - FULL_LEVERAGE]
        ols[at] += lost @ lost.T  # the residuals have no part there, so the errors get none
        counts[at] -= lost.shape[1]
    sums = []
    for part in chunks(len(ks), size**2):
        shrinkage = least_shrinkage(spectrum, ks[part], 1e-9)
        if size < len(shrinkage):
            pairs = (u[:, :, None] * u[:, None]).reshape(len(rows), size**2, -1)
            slack = (shrinkage @ pairs.mT).reshape(len(rows), -1, size, size)
        else:
            slack = u[:, None] * shrinkage[:, None] @ u.mT[:, None]
        errors = (u @ (spectrum.c * shrinkage).T + rows[..., -1:]).mT
        sums.append(squares(np.linalg.solve(slack + ols[:, None], errors[..., None])[..., 0]))
    return np.hstack(sums), counts


def ols_shifts(leverage: Floats, values: Floats) -> tuple[Floats, list[tuple[int, Floats]]]:
    """Solve ``(I - leverage) x = values`` for a stack, where each has eigenvalues up to 1.

    An eigenvalue of 1 is a direction that the other groups lack. Those come back too.
    """
    doubtful = np.einsum("...ii->...", leverage) > 0.99
    slack, lost = np.eye(leverage.shape[-1]) - leverage, []
    for at in np.flatnonzero(doubtful):
        shares, vectors = np.linalg.eigh(slack[at])
        if (own := vectors[:, shares < 100 * FULL_LEVERAGE]).size:
            slack[at] += own @ own.T
            lost.append((int(at), own))
    return np.linalg.solve(slack, values[..., None])[..., 0], lost
