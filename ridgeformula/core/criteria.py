"""GCV and REML, for one response or a stack of them.

With c the response on the principal axes and ``s = k / (d^2 + k)`` their shrinkage,

    RSS             = RSS of OLS + sum(s^2 c^2)
    RSS + k ||b||^2 = RSS of OLS + sum(s c^2)
    n - edf         = residual df of OLS + sum(s).

Each function takes s as an array (ks, axes), or (responses, ks, axes) if each response has its own
ks. It returns (ks,) for one response, and (responses, ks) for a stack.
"""

from __future__ import annotations

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.spectrum import Spectrum


def gcv(spectrum: Spectrum, shrinkage: Floats, extra_df: int = 0) -> Floats:
    """``RSS / (n - edf + extra_df)^2``. Times n, it is the leave-one-out mean squared error of
    rows that all have the mean leverage (Golub, Heath and Wahba, 1979)."""
    df_resid = spectrum.ols_df + shrinkage @ np.ones(len(spectrum.d))
    return spectrum.sum_of_squares(shrinkage**2) / (df_resid + extra_df) ** 2


def reml(spectrum: Spectrum, shrinkage: Floats) -> Floats:
    """`restricted_deviance` under one k, where V has the eigenvalues 1 / s on the axes."""
    log_det = -np.log(shrinkage).sum(axis=-1)
    return restricted_deviance(spectrum.df_total, spectrum.sum_of_squares(shrinkage), log_det)


def restricted_deviance(df: int, penalized_rss: Floats, log_det: Floats) -> Floats:
    """Minus twice the restricted log likelihood, up to a constant.

    If the penalised coefficients are random, the `df` contrasts of y that the unpenalised terms
    leave have the covariance ``sigma^2 V``, with ``V = I + Z Z' / k``. Then ``y' V^-1 y`` is
    ``RSS + k ||b||^2``, and at the best sigma^2 the deviance is ``df log(y' V^-1 y) + log det V``.
    """
    return df * np.log(penalized_rss) + log_det
