"""The members of the results that test hypotheses.

A shrunken coefficient over its standard error is no test: it calls a null predictor significant
whenever that is correlated with a real one. So these come from the same decomposition at k = 0.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, inverse, squares, unit_rows
from ridgeformula.core.inference import Fit
from ridgeformula.errors import RidgeError
from ridgeformula.formula.constraints import parse_constraints
from ridgeformula.results.choice import ChoiceOfK
from ridgeformula.results.estimates import interval


class Tests(ChoiceOfK):
    """The third layer of `RidgeResults`."""

    @cached_property
    def _ols(self) -> Fit:
        return replace(self._fit, k=0.0)

    @cached_property
    def _ols_table(self) -> tuple[Floats, Floats]:
        """The OLS estimates and their standard errors; NaN for what OLS cannot estimate."""
        if not self._ols.df_resid:
            return np.full(len(self._names), np.nan), np.full(len(self._names), np.nan)
        errors = np.sqrt(self._ols.scale * self._variances_of(self._ols))
        return np.where(np.isnan(errors), np.nan, self._params_of(self._ols)), errors

    @cached_property
    def tvalues(self) -> pd.Series:
        """The t statistics of the OLS fit, which are not ``params / bse``."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._labelled(np.divide(*self._ols_table))

    @cached_property
    def pvalues(self) -> pd.Series:
        """Exact two-sided p-values, from the OLS fit. NaN for what OLS cannot estimate.

        Examples
        --------
        >>> round(float(results.pvalues["prec"]), 3)
        0.045
        """
        from scipy.special import stdtr

        return self._labelled(2 * stdtr(self._ols.df_resid, -np.abs(self.tvalues.to_numpy())))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence intervals that hold their level. They are centred on the OLS estimates.

        Examples
        --------
        >>> results.conf_int().loc["prec"].round(2).tolist()
        [0.04, 3.77]
        """
        return pd.DataFrame(interval(*self._ols_table, self._ols.df_resid, alpha), self._names)

    def _contrast(self, matrix: Floats) -> tuple[Floats, Floats]:
        """The OLS estimates of ``matrix @ params``, and the loadings of their covariance."""
        ols = self._ols
        rows = self._design.to_rows(matrix, ols.scaling.origin)
        loadings = ols.loadings(rows) * ols.scale**0.5
        # A constant column has the coefficient 0 by decree, and any test of it is void.
        constant = self._design.others[ols.scaling.spread[1:-1] == 0]
        loadings[matrix[:, constant].any(axis=1)] = np.nan
        return matrix @ self._params_of(ols), loadings

    def t_test(self, r_matrix: Any) -> Any:
        """Test each of some linear hypotheses, on the OLS fit.

        Parameters
        ----------
        r_matrix : str, array-like or tuple
            Text such as ``"a = 0, b = 2 * c"``, a matrix R, or a pair (R, q) for ``R b = q``.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Examples
        --------
        >>> round(float(results.t_test("jant = jult").pvalue), 2)
        0.61
        """
        from statsmodels.stats.contrast import ContrastResults

        matrix, values = parse_constraints(r_matrix, self._design.names)
        effects, loadings = self._contrast(matrix)
        errors = np.sqrt(squares(loadings)) if self._ols.df_resid else np.full(len(effects), np.nan)
        effects = np.where(np.isnan(errors), np.nan, effects)
        with np.errstate(divide="ignore", invalid="ignore"):
            t = (effects - values) / errors
        return ContrastResults(effect=effects, t=t, sd=errors, df_denom=self._ols.df_resid)

    def _f_statistic(self, matrix: Floats, values: Floats) -> tuple[float, int]:
        effects, loadings = self._contrast(matrix)
        if not self._ols.df_resid or np.isnan(loadings).any():
            return np.nan, len(matrix)
        if not self._ols.rss:
            return np.nan if np.allclose(effects, values) else np.inf, len(matrix)
        weights = inverse(np.sqrt(squares(loadings)))  # so that units do not decide the rank
        u, d, _ = np.linalg.svd(loadings * weights[:, None], full_matrices=False)
        u, d, gaps = u[:, d > 1e-13], d[d > 1e-13], (effects - values) * weights
        if not len(d) or squares(gaps - u @ (u.T @ gaps)) > 1e-12 * (1 + squares(gaps)):
            raise RidgeError("The hypotheses are empty or contradict each other. Restate them.")
        return float(squares(u.T @ gaps / d)) / len(d), len(d)

    def f_test(self, r_matrix: Any) -> Any:
        """Test some linear hypotheses jointly, on the OLS fit. They are written as for `t_test`.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Examples
        --------
        >>> round(float(results.f_test("hc = 0, nox = 0, so2 = 0").pvalue), 2)
        0.06
        """
        from statsmodels.stats.contrast import ContrastResults

        statistic, count = self._f_statistic(*parse_constraints(r_matrix, self._design.names))
        return ContrastResults(F=statistic, df_num=count, df_denom=self._ols.df_resid)

    def wald_test_terms(self) -> Any:
        """An F test of each term, such as all levels of a factor, on the OLS fit.

        Returns
        -------
        statsmodels.stats.contrast.WaldTestResults

        Examples
        --------
        >>> list(results.wald_test_terms().table)
        ['statistic', 'pvalue', 'df_constraint', 'df_denom']
        """
        from scipy.special import fdtrc
        from statsmodels.stats.contrast import WaldTestResults

        singles, df = self.tvalues.to_numpy() ** 2, self._ols.df_resid
        tests = {}
        for term, params in self._design.terms.items():
            if len(params) == 1:
                tests[term] = singles[params[0]], 1
            elif params:
                picks = unit_rows(params, len(singles))
                tests[term] = self._f_statistic(picks, np.zeros(len(params)))
        table = pd.DataFrame(list(tests.values()), list(tests), ["statistic", "df_constraint"])
        table.insert(1, "pvalue", fdtrc(table["df_constraint"], df, table["statistic"]))
        return WaldTestResults(None, "F", None, table=table.assign(df_denom=df))
