"""statsmodels' test results, which say when printed which fit they are of."""

from __future__ import annotations

from typing import Any

from statsmodels.stats.contrast import ContrastResults, WaldTestResults


class Contrast(ContrastResults):  # type: ignore[misc]
    """A t or F test. Its `source` is that of `hypotheses.Tests`."""

    def __init__(self, cov_type: str, source: str, **figures: Any) -> None:
        super().__init__(**figures)
        self.cov_type, self.source = cov_type, source

    def summary(self, xname: Any = None, alpha: float = 0.05, title: str | None = None) -> Any:
        """The test as a table, or as a line for an F test."""
        if self.effect is not None:
            own = _title(self.cov_type) if self.source == "OLS" else f"{self.source} tests"
            return super().summary(xname, alpha, own if title is None else title)
        return (
            f"<F test of the OLS fit (k = 0), {self.cov_type}: F={self.fvalue:.6g}, "
            f"p={self.pvalue:.4g}, df_denom={self.df_denom:.10g}, df_num={self.df_num}>"
        )

    def __repr__(self) -> str:
        return str(self)


class OLSTermTests(WaldTestResults):  # type: ignore[misc]
    """An F test of each term."""

    def __init__(self, cov_type: str, table: Any) -> None:
        super().__init__(None, "F", None, table=table)
        self.cov_type = cov_type

    def __str__(self) -> str:
        return f"{_title(self.cov_type)}\n{super().__str__()}"

    def __repr__(self) -> str:
        return str(self)


def _title(cov_type: str) -> str:
    return f"Tests of the OLS fit (k = 0), {cov_type}"
