"""One penalty for each block of columns, from the restricted likelihood.

With Z_b the centred columns of block b and k_b their penalty, ``V = I + sum(Z_b Z_b' / k_b)`` in
the deviance of `core/criteria.py`. Its derivative by log k_b is

    df k_b ||b_b||^2 / (y' V^-1 y) - edf_b,

so at the maximum each block's edf is what its coefficients' length asks for.

The bends of a smooth term are never shrunk towards other blocks. How much a curve bends says
nothing about the size of other effects, and a straight line needs a penalty without bound.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ridgeformula.core.arrays import EPS, Bools, Floats, Ints, squares
from ridgeformula.core.criteria import restricted_deviance
from ridgeformula.core.memory import require_memory
from ridgeformula.core.problem import Problem

# The prior sd of a block's log penalty about the mean of all blocks, where they are shrunk.
_SPREAD = 1.25
_REACH = 22.0  # how far a log penalty may go from that of the block's mean eigenvalue
_NO_VARIANCE = 1e-4  # a block with fewer effective degrees of freedom has none
_RANK = 1e-10  # of the largest singular value: a smaller one of the unpenalised columns is rounding
_WARM_UP, _LONGEST_STEP = 3, 2  # fixed-point steps, and the most that one may move a log penalty
# The search starts the bends this far below their mean eigenvalue. From a stiff start, a curve with
# many turns looks like noise, and the likelihood has a false maximum at the straight line.
_SUPPLE = 5.0
_TINY = 1e-12  # keeps the ratio of two edf finite for a block without any

# From the blocks' prior variances over the error variance to log det V, y'V^-1 y, and each
# block's share of that, k ||b||^2, and edf.
Likelihood = Callable[[Floats], tuple[Any, ...]]


def learn_blocks(
    problem: Problem, blocks: Mapping[str, Ints], shrink: bool, nesting: Floats | None = None
) -> tuple[Problem, float, Floats]:
    """The problem with a ratio for each block; how many ratios were in effect learnt from y; and
    cautious ratios for the columns, which take no block to be surely idle.

    `blocks` has positions among ``[1, predictors]``. Unshrunk, a ratio may be inf, and the blocks'
    variances are `nesting` times variances that cannot be negative.
    """
    penalty = replace(problem.penalty, blocks=dict(blocks))
    label = np.zeros(len(penalty.scale), int)
    for at, columns in enumerate(blocks.values()):
        label[columns] = at
    present, block = np.unique(label[penalty.penalized], return_inverse=True)
    count = int(block.max(initial=0)) + 1
    # Centring is all that is needed of the columns, so the common decomposition can be spared.
    base, z = penalty.apply(problem.rows.x)
    u, d, _ = np.linalg.svd(base, full_matrices=False)
    u = u[:, d > _RANK * d.max(initial=0)]
    y = problem.y[:, 0] - u @ (u.T @ problem.y[:, 0])
    z -= u @ (u.T @ z)
    ranks = np.bincount(block, minlength=count).clip(1, len(z))
    sizes = np.bincount(block, squares(z, axis=-2), count) / ranks  # mean eigenvalues
    if count < 2 or not sizes.any() or not y.any():
        return problem.under(penalty), 0.0, penalty.ratio
    sizes = np.maximum(sizes, EPS / 2 * sizes.max())
    likelihood = (_by_columns if z.shape[1] <= len(z) else _by_rows)(z, y, block, count)
    bends = np.isin(present, [label[at[-1]] for at in penalty.smooths.values()])
    df = problem.nobs - u.shape[1]
    logs, edf = _maximize(likelihood, np.log(sizes), df, shrink, bends)
    if nesting is not None and not shrink:
        nesting = nesting[np.ix_(present, present)]
        if (np.linalg.solve(nesting, np.exp(-logs)) < 0).any():
            own = _maximize(_nested(likelihood, nesting), np.log(sizes), df, False, bends)[0]
            logs = -np.log(nesting @ np.exp(-own))
            edf = likelihood(np.exp(-logs))[3].clip(0)
    absent = (edf < _NO_VARIANCE) & (not shrink) & (edf.max() >= _NO_VARIANCE)
    # k is the geometric mean of the penalties. One on its way to inf must leave that gradually, so
    # a block with less than one effective degree of freedom counts for that much.
    weights = np.ones(count) if shrink and not bends.any() else edf.clip(_TINY, 1) * ~absent
    finite = np.exp(logs - np.average(logs, weights=weights))
    if edf.max() < _NO_VARIANCE:
        finite = np.ones(count)
    # A block's variance is known to about ``sqrt(2 / rank)`` over its mean eigenvalue, with the
    # rest of the fit as noise. A smaller one cannot be told from that, which caps its penalty.
    caps = sizes * np.sqrt(ranks / 2) * (1 - edf.sum() / problem.nobs)
    eased = np.minimum(caps * np.exp(-logs), 1)
    cautious = penalty.times((finite * (eased / eased.max()))[block]).ratio
    ratios = np.where(absent, np.inf, finite)
    # The information on a log penalty is about half the block's edf.
    learnt = (edf / (edf + 2 / _SPREAD**2)).sum() * (1 - 1 / count)
    return problem.under(penalty.times(ratios[block])), float(learnt), cautious


def _maximize(
    likelihood: Likelihood, centre: Floats, df: int, shrink: bool, bends: Bools
) -> tuple[Floats, Floats]:
    """The blocks' log penalties and edf."""
    from scipy.optimize import minimize

    def parts(logs: Floats) -> tuple[float, Floats, Floats]:
        """Minus twice the log likelihood; its gradient is the second part less the third."""
        log_det, total, shares, edf = likelihood(np.exp(-logs))
        return float(restricted_deviance(df, total, log_det)), df * shares / total, edf.clip(0)

    # A few fixed-point steps get near from afar, where the likelihood is too flat for its gradient.
    logs = centre - np.where(bends, _SUPPLE, 1)
    shrunk = ~bends & shrink

    def mean_of_shrunk(values: Floats) -> float:
        return float(values[shrunk].mean()) if shrunk.any() else 0.0

    logs[shrunk] = mean_of_shrunk(centre)
    for _ in range(_WARM_UP):
        _, wanted, edf = parts(logs)
        prior = shrunk * (shrunk.sum() > 1) / _SPREAD**2
        step = np.log((edf + prior + _TINY) / (wanted + prior + _TINY))
        logs = (logs + step.clip(-_LONGEST_STEP, _LONGEST_STEP)).clip(
            centre - _REACH, centre + _REACH
        )
    # The search moves in units of each log penalty's standard error.
    start, units, level = logs, np.maximum(edf, 1) ** -0.5, parts(logs)[0]
    last: dict[str, Floats] = {}

    def objective(moves: Floats) -> tuple[float, Floats]:
        logs = start + moves * units
        value, wanted, last["edf"] = parts(logs)
        last["logs"], gaps = logs, (logs - mean_of_shrunk(logs)) * shrunk / _SPREAD
        gradient = wanted - last["edf"] + 2 * gaps / _SPREAD
        return value - level + float(squares(gaps)), gradient * units

    # Shrunk penalties only serve prediction. REML's are estimates, and must match lme4's digits.
    options = {"gtol": 1e-3 if shrink else 1e-6, "ftol": 1e-13, "maxls": 30, "maxcor": 30}
    bounds = ((centre - start)[:, None] + [-_REACH, _REACH]) / units[:, None]
    best = minimize(
        objective, 0 * start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    objective(best.x)
    return last["logs"], last["edf"]


def _nested(likelihood: Likelihood, nesting: Floats) -> Likelihood:
    """In terms of `own`, where the blocks' variances are ``nesting @ own``: the chain rule."""

    def of_own(own: Floats) -> tuple[Any, ...]:
        log_det, total, shares, edf = likelihood(nesting @ own)
        parts = nesting * own / (nesting @ own)[:, None]
        return log_det, total, shares @ parts, edf @ parts

    return of_own


def _inverse_root(matrix: Floats) -> tuple[float, Floats]:
    """log det of ``I + matrix``, and L with ``L L'`` its inverse. `matrix` is overwritten."""
    from scipy.linalg.lapack import dpotrf, dtrtri

    matrix.flat[:: len(matrix) + 1] += 1
    upper = dpotrf(matrix.T, overwrite_a=True)[0]
    return 2 * float(np.log(upper.diagonal()).sum()), dtrtri(upper, overwrite_c=True)[0]


def _by_columns(z: Floats, y: Floats, block: Ints, count: int) -> Likelihood:
    products, correlations = z.T @ z, y @ z

    def likelihood(variances: Floats) -> tuple[Any, ...]:
        sd = np.sqrt(variances)[block]
        log_det, root = _inverse_root(products * sd * sd[:, None])
        slopes = root @ (sd * correlations @ root)
        shares = np.bincount(block, slopes**2, count)
        total = squares(y - z @ (sd * slopes)) + shares.sum()
        return log_det, total, shares, np.bincount(block, 1 - squares(root), count)

    return likelihood


def _by_rows(z: Floats, y: Floats, block: Ints, count: int) -> Likelihood:
    require_memory((count + 4) * len(z) ** 2, f"Learning {count:,} penalties", "Use fewer blocks.")
    kernels = np.empty((count, len(z), len(z)))
    for at, kernel in enumerate(kernels):
        columns = z.T[block == at]
        kernel[:] = columns.T @ columns

    def likelihood(variances: Floats) -> tuple[Any, ...]:
        log_det, root = _inverse_root(np.tensordot(variances, kernels, 1))
        precision = root @ root.T
        weights = precision @ y
        traces = kernels.reshape(count, -1) @ precision.ravel()
        return log_det, y @ weights, variances * (kernels @ weights @ weights), variances * traces

    return likelihood
