"""The fit at other values of k: from the one decomposition, or else by fitting again."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.estimate import Estimate
from ridgeformula.errors import RidgeError
from ridgeformula.record import Record
from ridgeformula.resampling.curves import display_grid
from ridgeformula.resampling.held_deviance import Path
from ridgeformula.solvers.least_squares import LeastSquares
from ridgeformula.solvers.reweighted import Reweighted
from ridgeformula.training import Training

_POINTS, _REFITS = 150, 30  # of a trace


def _solver(record: Record) -> Reweighted:
    if not isinstance(record.rows, Training):
        raise RidgeError(
            "With a family or bounds, another k takes another fit, and saved results do not hold "
            "the rows for it. Fit again, or keep results with pickle."
        )
    return record.rows.solver


def fit_at(record: Record, k: float) -> Estimate:
    if not record.fit.needs_refits:
        return LeastSquares.of(record.fit).at(k)
    if k == record.fit.k:
        return record.fit
    solver = _solver(record)
    return solver.estimate(solver.exact(k), k)


def trace(record: Record) -> tuple[Floats, Floats]:
    """Rising ks around the fit's, and the coefficients (columns, ks) at them."""
    fit, near = record.fit, LeastSquares.near(record.fit)
    ks = display_grid(near.spectrum, fit.k, size=_REFITS if fit.needs_refits else _POINTS)
    ks = ks[(ks > 1e-150) & (ks < 1e150)]
    ks = ks[ks >= min(fit.k / 1000, ks[len(ks) // 2] if fit.k < np.inf else 0)]
    if not fit.needs_refits:
        return ks, near.path(ks)
    path = Path(_solver(record))
    return ks, np.column_stack([path.point(k).coefficients for k in ks[::-1].tolist()][::-1])


def edf(record: Record) -> Callable[[Floats], Floats] | None:
    """The effective df at rising ks. None for saved results that would need refits."""
    if not record.fit.needs_refits:
        return LeastSquares.of(record.fit).spectrum.edf
    if not isinstance(record.rows, Training):
        return None
    return partial(_refitted_edf, Path(record.rows.solver.reduced))


def _refitted_edf(path: Path, ks: Floats) -> Floats:
    edfs = [path.solver.estimate(path.at(k), k).edf for k in ks[::-1].tolist()]
    return np.array(edfs[::-1])
