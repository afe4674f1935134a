"""Tests of hypotheses.

A shrunken coefficient over its standard error is no test: it calls a null predictor significant
whenever that is correlated with a real one. So these come from the same decomposition at k = 0,
or from `inference/debiased.py` where that leaves too few residual df.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Bools, Floats, Ints, inverse, squares, unit_rows
from ridgeformula.errors import RidgeError
from ridgeformula.formula.constraints import parse_constraints
from ridgeformula.inference import debiased
from ridgeformula.inference.debiased import Debiased
from ridgeformula.inference.sandwich import Sandwich
from ridgeformula.record import Record
from ridgeformula.results import estimates
from ridgeformula.results.holes import tested_params, why_no_tests
from ridgeformula.training import Training

_RANK = 1e-13  # a smaller singular value of unit-length loadings is rounding
_CONSISTENT = 1e-12  # the share of the squared gaps that hypotheses may contradict each other by
_INSTEAD = "credible_int() and contrast() give the ridge fit's intervals."


def fit_name(record: Record) -> str:
    """The word for the fit at k = 0, as in "the OLS fit"."""
    return "OLS" if record.design.family is None else "unpenalised"


def ols_table(record: Record, at: Ints | None = None) -> tuple[Floats, Floats]:
    """The OLS estimates of some params and their errors; NaN for what OLS cannot estimate."""
    at = np.arange(len(record.design.names)) if at is None else at
    if not record.ols_covariance.df:
        return np.full(len(at), np.nan), np.full(len(at), np.nan)
    errors = estimates.errors(record.design, record.ols_covariance, at)
    params = estimates.params(record.design, record.ols.fit)[at]
    return np.where(np.isnan(errors), np.nan, params), errors


class Tests(NamedTuple):
    """Some t tests, each of the OLS estimate or of a debiased one."""

    estimates: Floats
    errors: Floats
    df: Floats
    debiased: Bools

    @property
    def tvalues(self) -> Floats:
        return t_values((self.estimates, self.errors))

    @property
    def pvalues(self) -> Floats:
        from scipy.special import stdtr

        return 2 * stdtr(self.df, -np.abs(self.tvalues))

    def interval(self, alpha: float) -> Floats:
        df: Any = self.df  # one for each test
        return estimates.interval(self.estimates, self.errors, df, alpha)

    @property
    def source(self) -> str:
        """Where those that could be made come from."""
        if not self.debiased.any():
            return "OLS"
        return "Debiased" if np.isnan(self.errors[~self.debiased]).all() else "OLS or debiased"

    def take(self, at: Ints, found: Debiased, among: Ints) -> None:
        """Replace the tests at these positions with those `among` the debiased, if they exist."""
        known = ~np.isnan(found.errors[among])
        at, among = at[known], among[known]
        self.estimates[at], self.errors[at] = found.estimates[among], found.errors[among]
        self.df[at], self.debiased[at] = found.df, True


def _of_ols(record: Record, effects: Floats, errors: Floats) -> Tests:
    count = len(effects)
    df = np.full(count, float(record.ols_covariance.df))
    return Tests(effects, errors, df, np.zeros(count, bool))


def unpenalized(record: Record) -> Ints:
    """The positions of the params of unpenalised terms, other than the intercept."""
    return debiased.unpenalized_params(record.design, record.ols.fit.penalty)


def param_tests(record: Record, at: Ints | None = None) -> Tests:
    """Of the params at these rising positions, by default of all."""
    at = np.arange(len(record.design.names)) if at is None else at
    tests = _of_ols(record, *ols_table(record, at))
    if (found := record.rows.debiased) is not None:
        _, here, among = np.intersect1d(at, unpenalized(record), return_indices=True)
        tests.take(here, found, among)
    return tests


def t_values(table: tuple[Floats, Floats]) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide(*table)


def why_not_debiased(record: Record) -> str:
    """Why a coefficient may lack a debiased test, in a fit that has such tests."""
    dependent = record.data.n_groups or record.data.n_times
    if record.ols_covariance.name == "HAC" and not dependent:
        return "A debiased test follows serial correlation only if the model is built with time=."
    causes = ["a column is constant or a combination of a few others", "no residuals are left"]
    if record.ols_covariance.name != "nonrobust":
        unit = "group" if record.data.n_groups else "block of time" if dependent else "row"
        causes.append(f"the estimate rests on one {unit} alone")
    return f"There is no debiased test where {', or where '.join(causes)}."


def why_untestable(record: Record) -> str:
    """Why OLS cannot make some test, or any."""
    fit, ols, why_not = record.ols
    if why_not := why_no_tests(record) or why_not:
        return why_not
    name = "OLS" if record.design.family is None else "The unpenalised fit"
    if not ols.df:
        return (
            f"{name} passes through all {fit.n_distinct:,} distinct rows, so it has no error "
            "variance to test with."
        )
    causes = ["a column is constant or a combination of others"]
    if isinstance(ols, Sandwich) and ols.lost is not None:
        causes.append(f"the estimate rests on one {ols.unit} alone")
    return f"{name} has no test where {', or where '.join(causes)}."


def _contrast(record: Record, matrix: Floats) -> tuple[Floats, Floats]:
    """The OLS estimates of ``matrix @ params``, and the loadings of their covariance."""
    design, ols = record.design, record.ols
    loadings = ols.covariance.loadings(design.to_rows(matrix, ols.fit.penalty.origin))
    # A constant column has the coefficient 0 by decree, and any test of it is void.
    loadings[matrix[:, design.others[estimates.spread(record) == 0]].any(axis=1)] = np.nan
    return matrix @ estimates.params(design, ols.fit), loadings


def _require_test(record: Record, possible: bool, by_ols: bool = True) -> None:
    if not possible or (by_ols and not record.ols_covariance.df):
        singly = "t_test() gives debiased tests of one coefficient at a time. "
        singly *= record.rows.debiased is not None
        raise RidgeError(f"This test cannot be made. {why_untestable(record)} {singly}{_INSTEAD}")


def t_test(record: Record, hypotheses: Any) -> Any:
    from ridgeformula.results.ols_tests import Contrast

    matrix, values = parse_constraints(hypotheses, record.design.names)
    effects, loadings = _contrast(record, matrix)
    errors = np.sqrt(squares(loadings)) if record.ols_covariance.df else effects * np.nan
    tests = _of_ols(record, effects, errors)
    if record.rows.debiased is None:
        _require_test(record, not np.isnan(errors).any())
    else:
        for at in range(len(matrix)):
            _debias(record, matrix[at], tests, at)
    return Contrast(
        record.ols_covariance.name,
        tests.source,
        fit_name(record),
        effect=tests.estimates,
        t=t_values((tests.estimates - values, tests.errors)),
        sd=tests.errors,
        df_denom=tests.df if (tests.df != tests.df[0]).any() else tests.df.item(0),
    )


def _debias(record: Record, function: Floats, tests: Tests, at: int) -> None:
    """Put the debiased test of ``function @ params`` in its place, if it is due, or refuse."""
    rows, named, free = record.rows, np.flatnonzero(function), unpenalized(record)
    here, all_free = np.array([at]), bool(np.isin(named, free).all())
    if len(named) == 1 and all_free and (known := rows.debiased) is not None:
        times = function[named[0]]
        scaled = replace(known, estimates=known.estimates * times, errors=known.errors * abs(times))
        tests.take(here, scaled, np.searchsorted(free, named))
    elif np.isnan(tests.errors[at]):
        _require_test(record, all_free or len(named) == 1, by_ols=False)
        if not isinstance(rows, Training):
            raise RidgeError(
                f"This test cannot be made. {why_untestable(record)} A debiased test needs the "
                "training rows, and saved results hold only that of each unpenalised coefficient. "
                "Fit again, or keep results with pickle."
            )
        assert rows.tested is not None
        found = debiased.of_functions(
            rows.tested, record.design, function[None], rows.tests.cov_type
        )
        tests.take(here, found, np.zeros(1, int))
    if np.isnan(tests.errors[at]):
        reasons = f"{why_untestable(record)} {why_not_debiased(record)}"
        raise RidgeError(f"This test cannot be made. {reasons}")


def f_statistic(record: Record, matrix: Floats, values: Floats) -> tuple[float, int]:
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
    from ridgeformula.results.ols_tests import Contrast

    matrix, values = parse_constraints(hypotheses, record.design.names)
    _require_test(record, not np.isnan(_contrast(record, matrix)[1]).any())
    statistic, count = f_statistic(record, matrix, values)
    covariance = record.ols_covariance
    if np.isnan(statistic) and isinstance(covariance, Sandwich) and record.ols.fit.deviance:
        raise RidgeError(
            f"The {covariance.name} covariance has too few independent parts for {count} "
            "hypotheses at once. Test fewer together."
        )
    return Contrast(
        covariance.name, "OLS", fit_name(record), F=statistic, df_num=count, df_denom=covariance.df
    )


def term_tests(record: Record) -> Any:
    from scipy.special import chdtrc, fdtrc

    from ridgeformula.results.ols_tests import OLSTermTests

    _require_test(record, True)
    singles, df = t_values(ols_table(record)) ** 2, record.ols_covariance.df
    tests = {}
    for term, params in tested_params(record).items():
        if len(params) == 1:
            tests[term] = singles[params[0]], 1
        elif params:
            picks = unit_rows(params, len(singles))
            tests[term] = f_statistic(record, picks, np.zeros(len(params)))
    table = pd.DataFrame(list(tests.values()), list(tests), ["statistic", "df_constraint"])
    counts = table["df_constraint"]
    if df == np.inf:
        table["statistic"] *= counts
        table.insert(1, "pvalue", chdtrc(counts, table["statistic"]))
    else:
        table.insert(1, "pvalue", fdtrc(counts, df, table["statistic"]))
        table["df_denom"] = df
    return OLSTermTests(record.ols_covariance.name, fit_name(record), table)
