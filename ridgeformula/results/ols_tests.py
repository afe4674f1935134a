"""statsmodels' test results, which say when printed which fit they are of."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import chdtrc
from statsmodels.stats.contrast import ContrastResults, WaldTestResults


class Contrast(ContrastResults):  # type: ignore[misc]
    """A t or F test, which on infinite df is a z or chi-squared test.

    Its `source` is that of `hypotheses.Tests`, and `fit` is what the fit at k = 0 is called.
    """

    def __init__(self, cov_type: str, source: str, fit: str, **figures: Any) -> None:
        known_scale = bool(np.isinf(figures["df_denom"]).all())
        if known_scale and "t" in figures:
            figures |= {"statistic": figures.pop("t"), "distribution": "norm"}
        super().__init__(**figures)
        if known_scale and "F" in figures:
            self.pvalue = chdtrc(self.df_num, self.df_num * self.fvalue)
        self.cov_type, self.source, self.fit = cov_type, source, fit

    def summary(self, xname: Any = None, alpha: float = 0.05, title: str | None = None) -> Any:
        """The test as a table, or as a line for an F test."""
        if self.effect is not None:
            own = (
                _title(self.fit, self.cov_type) if self.source == "OLS" else f"{self.source} tests"
            )
            return super().summary(xname, alpha, own if title is None else title)
        if self.df_denom == np.inf:
            return (
                f"<Wald test of the {self.fit} fit (k = 0), {self.cov_type}: "
                f"chi2={self.df_num * self.fvalue:.6g}, p={self.pvalue:.4g}, df={self.df_num}>"
            )
        return (
            f"<F test of the {self.fit} fit (k = 0), {self.cov_type}: F={self.fvalue:.6g}, "
            f"p={self.pvalue:.4g}, df_denom={self.df_denom:.10g}, df_num={self.df_num}>"
        )

    def __repr__(self) -> str:
        return str(self)


class OLSTermTests(WaldTestResults):  # type: ignore[misc]
    """An F test of each term, or with no `df_denom` a chi-squared test."""

    def __init__(self, cov_type: str, fit: str, table: Any) -> None:
        super().__init__(None, "F" if "df_denom" in table else "chi2", None, table=table)
        self.cov_type, self.fit = cov_type, fit

    def __str__(self) -> str:
        return f"{_title(self.fit, self.cov_type)}\n{super().__str__()}"

    def __repr__(self) -> str:
        return str(self)


def _title(fit: str, cov_type: str) -> str:
    return f"Tests of the {fit} fit (k = 0), {cov_type}"
