"""Fits as the plain values of format 3. `reading` is its mirror."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ridgeformula.core.decomposition import SVD
from ridgeformula.core.estimate import Estimate
from ridgeformula.core.factor import CovarianceFactor
from ridgeformula.core.penalty import Penalty
from ridgeformula.core.spectrum import Spectrum
from ridgeformula.design.spec import DesignSpec
from ridgeformula.inference.covariance import Covariance, Posterior
from ridgeformula.inference.sandwich import Sandwich
from ridgeformula.record import Record
from ridgeformula.resampling.curves import Curve
from ridgeformula.solvers.least_squares import LeastSquares
from ridgeformula.storage.bounds import describe_bounds
from ridgeformula.storage.debiased import describe_debiased
from ridgeformula.storage.spec import describe_design
from ridgeformula.storage.spread import describe_spread


def joint_design(records: list[Record]) -> DesignSpec:
    """The design of all these responses."""
    return replace(
        records[0].design,
        responses=[record.design.responses[0] for record in records],
        response_names=[record.design.response_name for record in records],
    )


def describe(records: list[Record]) -> dict[str, Any]:
    design = describe_design(joint_design(records))  # first, as it may refuse
    records = [record.without_rows() for record in records]
    # Responses share their axes, unless each has learnt its own penalties.
    factors = {
        id(factor.axes): factor
        for r in records
        for factor in (r.fit.factor, r.ols.fit.factor, r.covariance.factor, r.rows.geometry)
        if factor is not None
    }
    numbers = {key: at for at, key in enumerate(factors)}
    return {
        "design": design,
        "sample": _sample(records[0]),
        "decompositions": [_decomposition(factor) for factor in factors.values()],
        "fits": [_fit(record, numbers) for record in records],
    }


def _sample(record: Record) -> dict[str, Any]:
    data = record.data
    return {
        "rows": record.fit.nobs,
        "incomplete_rows": data.incomplete,
        "weightless_rows": data.weightless,
        "groups": data.n_groups,
        "times": data.n_times,
        "responses": data.n_responses,
        "roles": tuple(data.roles.items()),
        "weighted": data.weighted,
        "total_weight": data.moments.weight,
        "total_log_weight": data.log_weight,
        "spans_constant": data.has_constant,
        "means": data.moments.x_mean,
        "variances": data.moments.x_variance,
        "ranges": tuple((name, list(ends)) for name, ends in data.ranges.items()),
        "limits": data.limits and data.limits._asdict(),
    }


def _decomposition(factor: CovarianceFactor) -> dict[str, Any]:
    axes = factor.axes
    return {
        "penalty": _penalty(factor.penalty),
        "unpenalized": _svd(axes.unpenalized),
        "penalized": _svd(axes.penalized),
        "overlap": axes.overlap,
    }


def _svd(svd: SVD) -> dict[str, Any]:
    """U and the matrix would give the training rows away. d and V are the covariance."""
    return {"singular_values": svd.d, "vectors": svd.v()}


def _penalty(penalty: Penalty) -> dict[str, Any]:
    recoding = None
    if penalty.recoding is not None:
        entries = penalty.recoding.tocoo()
        recoding = {"rows": entries.row, "columns": entries.col, "values": entries.data}
    return {
        "standardize": penalty.standardize,
        "origin": penalty.origin,
        "recoding": recoding,
        "pools": penalty.pool,
        "scales": penalty.scale,
        "ratios": penalty.ratio,
        "blocks": tuple(penalty.blocks.items()),
        **({"smooths": tuple(penalty.smooths.items())} if penalty.smooths else {}),
    }


def _fit(record: Record, numbers: dict[int, int]) -> dict[str, Any]:
    chosen, rows, moments = record.selection, record.rows, record.data.moments
    return {
        "k": record.fit.k,
        "individual": record.individual,
        "response": {"mean": moments.y_mean[0], "variance": moments.y_variance[0]},
        "ridge": _estimate(record.fit, record.covariance, numbers),
        "ols": _estimate(record.ols.fit, record.ols_covariance, numbers),
        "debiased": describe_debiased(rows.debiased),
        "selection": {
            "method": str(chosen.method),
            "settings": str(chosen.settings),
            "curve": None if chosen.curve is None else _curve(chosen.curve),
            "mse": None if chosen.mse is None else float(chosen.mse),
        },
        "assessment": _assessment(record),
        "durbin_watson": rows.durbin_watson,
        "smearing": tuple(rows.smearing.items()),
        "extent": None if rows.extent is None else list(rows.extent),
        "spread": describe_spread(rows.spread),
        "two_valued": rows.two_valued,
        "bounds": describe_bounds(record.fit.bounds),
        "family": _of_family(record, numbers),
    }


def _of_family(record: Record, numbers: dict[int, int]) -> dict[str, Any] | None:
    goodness, geometry = record.goodness, record.rows.geometry
    if goodness is None or geometry is None:
        return None
    scores = None if record.why_unassessed else record.scores
    return {
        "goodness": goodness._asdict(),
        "scores": scores and scores._asdict(),
        "geometry": {"decomposition": numbers[id(geometry.axes)], "k": geometry.k},
        "why_no_tests": record.ols.why_not,
    }


def _estimate(fit: Estimate, covariance: Covariance, numbers: dict[int, int]) -> dict[str, Any]:
    sandwich = covariance if isinstance(covariance, Sandwich) else None
    return {
        "estimate": {
            "decomposition": numbers[id(fit.factor.axes)],
            "coefficients": fit.coefficients,
            "baseline": fit.baseline,
            "rows": fit.nobs,
            "copied_rows": fit.copies,
            "edf": fit.edf,
            "df_resid": fit.df_resid,
            "deviance": fit.deviance,
            "dispersion": fit.dispersion,
            "df_dispersion": fit.df_dispersion,
            "inflation": fit.factor.inflation,
            "least_squares": _least_squares(LeastSquares.near(fit).spectrum),
        },
        "covariance": {
            "kind": covariance.name,
            "error_variance": covariance.scale,
            "df": covariance.df,
            "meat": sandwich.meat if sandwich and fit.df_resid else covariance.factor.meat,
            "lost_directions": sandwich.lost if sandwich else None,
            "lags": sandwich.lags if sandwich else 0,
            "unit": sandwich.unit if sandwich else "row",
            "prior_variance": covariance.factor.prior,
            "decomposition": numbers[id(covariance.factor.axes)],
            "gap": covariance.gap if isinstance(covariance, Posterior) else None,
        },
    }


def _least_squares(spectrum: Spectrum) -> dict[str, Any]:
    return {"coordinates": np.append(spectrum.base_y, spectrum.c), "ols_rss": spectrum.ols_rss}


def _assessment(record: Record) -> dict[str, Any]:
    if record.why_unassessed is not None:
        return {"available": False, "reason": record.why_unassessed}
    assessed = record.assessed
    return {
        "available": True,
        "splits": assessed.splits,
        "df": assessed.df,
        "msep": assessed.msep,
        "curve": _curve(assessed.curve),
        "yardstick": assessed.yardstick,
        "best_ks": assessed.ks,
    }


def _curve(curve: Curve) -> dict[str, Any]:
    return {
        "name": str(curve.name),
        "ks": np.asarray(curve.ks, float),
        "scores": np.asarray(curve.scores, float),
        "errors": None if curve.errors is None else np.asarray(curve.errors, float),
    }
