"""The upgrade of format 2's plain values to those of format 3.

It imports nothing from the package, so that no change there can alter what an old file means.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

Node: TypeAlias = dict[str, Any]

_UNITS = {"cluster": "group", "jackknife": "group", "HAC": "time"}


def upgrade(results: Node) -> Node:
    fits = [_fit(fit, results) for fit in results["fits"]]
    design, sample = results["design"] | {"family": None}, results["sample"] | {"limits": None}
    design |= {"filling": None}
    return results | {"design": design, "sample": sample, "fits": fits}


def _fit(fit: Node, results: Node) -> Node:
    return fit | {
        "ridge": _estimate(fit["ridge"], fit["k"], results),
        "ols": _estimate(fit["ols"], 0.0, results),
        "debiased": None,
        "assessment": fit["assessment"] | {"yardstick": 1.0},
        "spread": None,
        "two_valued": False,
        "bounds": None,
        "family": None,
    }


def _estimate(old: Node, k: float, results: Node) -> Node:
    """With the figures that format 2 worked out on loading."""
    spectrum, covariance, nobs = old["spectrum"], old["covariance"], results["sample"]["rows"]
    d = results["decompositions"][spectrum["decomposition"]]["penalized"]["singular_values"]
    rank, distinct = len(spectrum["coordinates"]), nobs - spectrum["copied_rows"]
    shrinkage = min(k, 1e300) / (d**2 + min(k, 1e300))
    rss = spectrum["ols_rss"] + shrinkage**2 @ spectrum["coordinates"][rank - len(d) :] ** 2
    df_resid = float(max(distinct - rank, 0) + shrinkage.sum())
    return {
        "estimate": {
            "decomposition": spectrum["decomposition"],
            "coefficients": None,
            "baseline": spectrum["baseline"],
            "rows": nobs,
            "copied_rows": spectrum["copied_rows"],
            "edf": float(rank - len(d) + (d**2 / (d**2 + k)).sum()),
            "df_resid": df_resid,
            "deviance": float(rss),
            "dispersion": float(rss / df_resid * distinct / nobs) if df_resid else np.nan,
            "df_dispersion": covariance["df"],
            "inflation": nobs / distinct if covariance["widened_for_copies"] else 1.0,
            "least_squares": {key: spectrum[key] for key in ("coordinates", "ols_rss")},
        },
        "covariance": covariance
        | {
            "unit": _UNITS.get(covariance["kind"], "row"),
            "prior_variance": None,
            "decomposition": spectrum["decomposition"],
            "gap": None,
        },
    }
