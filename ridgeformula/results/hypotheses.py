"""Tests of hypotheses.

A shrunken coefficient over its standard error is no test: it calls a null predictor significant
whenever that is correlated with a real one. So these come from the same decomposition at k = 0.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, Ints, inverse, squares, unit_rows
from ridgeformula.errors import RidgeError
from ridgeformula.formula.constraints import parse_constraints
from ridgeformula.inference.sandwich import Sandwich
from ridgeformula.record import Record
from ridgeformula.results import estimates

_RANK = 1e-13  # a smaller singular value of unit-length loadings is rounding
_CONSISTENT = 1e-12  # the share of the squared gaps that hypotheses may contradict each other by
_INSTEAD = "credible_int() and contrast() give the ridge fit's intervals."


def ols_table(record: Record, at: Ints | None = None) -> tuple[Floats, Floats]:
    """The OLS estimates of some params and their errors; NaN for what OLS cannot estimate."""
    at = np.arange(len(record.design.names)) if at is None else at
    if not record.ols_covariance.df:
        return np.full(len(at), np.nan), np.full(len(at), np.nan)
    errors = estimates.errors(record.design, record.ols_covariance, at)
    params = estimates.params(record.design, record.ols.fit)[at]
    return np.where(np.isnan(errors), np.nan, params), errors


def t_values(table: tuple[Floats, Floats]) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide(*table)


def p_values(table: tuple[Floats, Floats], df: float) -> Floats:
    from scipy.special import stdtr

    return 2 * stdtr(df, -np.abs(t_values(table)))


def why_untestable(record: Record) -> str:
    """Why OLS cannot make some test, or any."""
    fit, ols = record.ols
    if not ols.df:
        return (
            f"OLS passes through all {fit.n_distinct:,} distinct rows, so it has no error "
            "variance to test with."
        )
    causes = ["a column is constant or a combination of others"]
    if isinstance(ols, Sandwich) and ols.lost is not None:
        causes.append(f"the estimate rests on one {ols.unit} alone")
    return f"OLS has no test where {', or where '.join(causes)}."


def _contrast(record: Record, matrix: Floats) -> tuple[Floats, Floats]:
    """The OLS estimates of ``matrix @ params``, and the loadings of their covariance."""
    design, ols = record.design, record.ols
    loadings = ols.covariance.loadings(design.to_rows(matrix, ols.fit.penalty.origin))
    # A constant column has the coefficient 0 by decree, and any test of it is void.
    loadings[matrix[:, design.others[estimates.spread(record) == 0]].any(axis=1)] = np.nan
    return matrix @ estimates.params(design, ols.fit), loadings


def _require_test(record: Record, possible: bool) -> None:
    if not (possible and record.ols_covariance.df):
        raise RidgeError(f"This test cannot be made. {why_untestable(record)} {_INSTEAD}")


def t_test(record: Record, hypotheses: Any) -> Any:
    from ridgeformula.results.ols_tests import OLSContrast

    matrix, values = parse_constraints(hypotheses, record.design.names)
    effects, loadings = _contrast(record, matrix)
    _require_test(record, not np.isnan(loadings).any())
    errors = np.sqrt(squares(loadings))
    t = t_values((effects - values, errors))
    return OLSContrast(
        record.ols_covariance.name,
        effect=effects,
        t=t,
        sd=errors,
        df_denom=record.ols_covariance.df,
    )


def _f_statistic(record: Record, matrix: Floats, values: Floats) -> tuple[float, int]:
    """NaN if OLS cannot estimate the hypotheses, or has too few groups for so many."""
    effects, loadings = _contrast(record, matrix)
    if not record.ols_covariance.df or np.isnan(loadings).any():
        return np.nan, len(matrix)
    if not record.ols.fit.deviance:
        return np.nan if np.allclose(effects, values) else np.inf, len(matrix)
    weights = inverse(np.sqrt(squares(loadings)))  # so that units do not decide the rank
    u, d, _ = np.linalg.svd(loadings * weights[:, None], full_matrices=False)
    u, d, gaps = u[:, d > _RANK], d[d > _RANK], (effects - values) * weights
    if isinstance(record.ols_covariance, Sandwich) and np.linalg.matrix_rank(matrix) > min(
        len(d), record.ols_covariance.df
    ):
        return np.nan, len(matrix)
    if not len(d) or squares(gaps - u @ (u.T @ gaps)) > _CONSISTENT * (1 + squares(gaps)):
        raise RidgeError("The hypotheses are empty or contradict each other. Restate them.")
    return float(squares(u.T @ gaps / d)) / len(d), len(d)


def f_test(record: Record, hypotheses: Any) -> Any:
    from ridgeformula.results.ols_tests import OLSContrast

    matrix, values = parse_constraints(hypotheses, record.design.names)
    _require_test(record, not np.isnan(_contrast(record, matrix)[1]).any())
    statistic, count = _f_statistic(record, matrix, values)
    covariance = record.ols_covariance
    if np.isnan(statistic) and isinstance(covariance, Sandwich) and record.ols.fit.deviance:
        raise RidgeError(
            f"The {covariance.name} covariance has too few independent parts for {count} "
            "hypotheses at once. Test fewer together."
        )
    return OLSContrast(
        record.ols_covariance.name, F=statistic, df_num=count, df_denom=record.ols_covariance.df
    )


def term_tests(record: Record) -> Any:
    from scipy.special import fdtrc

    from ridgeformula.results.ols_tests import OLSTermTests

    _require_test(record, True)
    singles, df = t_values(ols_table(record)) ** 2, record.ols_covariance.df
    tests = {}
    for term, params in record.design.terms.items():
        if len(params) == 1:
            tests[term] = singles[params[0]], 1
        elif params:
            picks = unit_rows(params, len(singles))
            tests[term] = _f_statistic(record, picks, np.zeros(len(params)))
    table = pd.DataFrame(list(tests.values()), list(tests), ["statistic", "df_constraint"])
    table.insert(1, "pvalue", fdtrc(table["df_constraint"], df, table["statistic"]))
    return OLSTermTests(record.ols_covariance.name, table.assign(df_denom=df))
