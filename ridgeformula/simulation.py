"""The 2^5 factorial simulation of Luebke, Czogiel and Weihs (2004), sections 3 and 4."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.random import Generator, default_rng

from ridgeformula.core.arrays import Floats, squares
from ridgeformula.errors import check_choice, check_count
from ridgeformula.inference.predictor import Predictor
from ridgeformula.model import RidgePrK
from ridgeformula.progress import showing, track
from ridgeformula.selection.arguments import as_arguments, as_seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ridgeformula.report.summary import Summary

__all__ = ["FACTORS", "Study", "factorial_study"]

# The paper's Table 1: the value of each factor at the code -1 and at +1.
FACTORS: dict[str, tuple[float, float]] = {
    "sn": (3, 2),  # sd of the signal over sd of the errors
    "colx": (5, 25),  # predictors
    "rowx": (250, 50),  # training rows
    "kond": (50, 5e6),  # largest over smallest singular value of the predictors
    "eq": (0, 2),  # coefficient j is j to this power
}
_N_TEST = 500


@dataclass(frozen=True, repr=False)
class Study:
    """What `factorial_study` returns.

    Attributes
    ----------
    runs : DataFrame
        One row for each run and method: the five coded factors, `k`, the test error `msep` over
        var(y), and `logrel`, the log of the test error over that of the true model.
    """

    runs: pd.DataFrame

    @property
    def _count(self) -> int:
        return int(self.runs["run"].nunique())

    def effects(self, outcome: Literal["logrel", "k"] = "logrel") -> pd.DataFrame:
        """The regression of an outcome on the coded factors: the paper's Tables 2 and 3."""
        return self._regress(outcome)[0]

    def pvalues(self, outcome: Literal["logrel", "k"] = "logrel") -> pd.DataFrame:
        """The p-values of `effects`. A method with an infinite k has NaN for both."""
        return self._regress(outcome)[1]

    def _regress(self, outcome: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        check_choice("outcome", outcome, ("logrel", "k"))
        estimates = pd.DataFrame(np.nan, ["Intercept", *FACTORS], self.runs["method"].unique())
        pvalues = estimates.copy()
        for method, runs in self.runs.groupby("method"):
            values = runs[outcome]
            if values.nunique() == 1:
                estimates[method] = [values.iloc[0]] + [0.0] * len(FACTORS)
            elif np.isfinite(values).all():
                ols: Any = RidgePrK(values, runs[list(FACTORS)]).fit("ols")
                estimates[method], pvalues[method] = ols.params, ols.pvalues
        return estimates, pvalues

    def summary(self) -> Summary:
        """Tables 2 and 3, with estimates and p-values."""
        from ridgeformula.report.summary import Summary, TextTable

        tables = []
        for outcome in ("logrel", "k"):
            estimates, pvalues = self._regress(outcome)
            methods = [method for method in estimates if estimates[method].ne(0).any()]
            for start in range(0, len(methods), 3):
                some = methods[start : start + 3]
                columns = [table[method] for method in some for table in (estimates, pvalues)]
                cells = pd.concat(columns, axis=1).map("{:.3f}".format)
                rows = cells.reset_index().to_numpy().tolist()
                header = [outcome, *["estimate", "p-value"] * len(some)]
                tables.append(TextTable(rows, header, [("", 1), *((method, 2) for method in some)]))
        note = f"Regressions on the factors, coded -1 and +1, over {self._count:,} runs."
        return Summary("Factorial Study", tables, [note])

    def plot(self, ax: Axes | None = None) -> Axes:
        """The paper's Figure 1: a boxplot of the test errors of each method."""
        from ridgeformula.report.plots import boxes

        groups = self.runs.groupby("method", sort=False)["msep"]
        return boxes(
            ax, {str(method): values.to_numpy() for method, values in groups}, "Test MSE / var(y)"
        )

    def __repr__(self) -> str:
        methods = ", ".join(self.runs["method"].unique())
        return f"<Study of {methods} in {self._count:,} runs; see summary()>"


def factorial_study(
    methods: Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    n_reps: int = 50,
    rng: int | Generator | None = 0,
    progress: bool | None = None,
) -> Study:
    """Run the paper's simulation: 32 settings, with every method on the same data.

    As in the paper, the predictors are centred and not scaled.

    Parameters
    ----------
    methods : list or dict, default ["ols", "gcv-paper", "prk-paper"]
        As in `compare`.
    n_reps : int
        Runs for each setting.
    rng, progress
        As in `RidgePrK.fit`.

    Examples
    --------
    >>> effects = factorial_study(["ols", "gcv"], n_reps=1).effects("logrel")
    >>> bool(effects.loc["Intercept", "gcv"] < effects.loc["Intercept", "ols"])
    True
    """
    check_count("n_reps", n_reps)
    arguments = as_arguments(["ols", "gcv-paper", "prk-paper"] if methods is None else methods)
    generator = default_rng(as_seed(rng))
    settings = list(itertools.product((-1, 1), repeat=len(FACTORS))) * n_reps
    runs = []
    with showing(progress):
        for run, codes in enumerate(track(settings, "Runs")):
            sn, colx, rowx, kond, eq = (
                FACTORS[f][code > 0] for f, code in zip(FACTORS, codes, strict=True)
            )
            n = int(rowx)
            x, signal, y = _draw(n + _N_TEST, int(colx), kond, sn, eq, generator)
            model = RidgePrK(y[:n], x[:n], standardize=False)
            seed, unavoidable = int(generator.integers(2**63)), squares(y[n:] - signal[n:])
            for label, options in arguments.items():
                with showing(False):
                    fit = model._procedure(**options).run(model._problem, seed).solve()
                error = squares(y[n:] - Predictor.of(model._design, fit)(x[n:]).to_numpy())
                msep = error / (_N_TEST * y[n:].var(ddof=1))
                runs.append((run, *codes, label, fit.k, msep, np.log(error / unavoidable)))
    return Study(pd.DataFrame(runs, columns=["run", *FACTORS, "method", "k", "msep", "logrel"]))


def _draw(
    n: int, p: int, kond: float, sn: float, power: float, rng: Generator
) -> tuple[Floats, Floats, Floats]:
    """Equally correlated predictors, the true mean of y, and y."""
    # The correlation matrix has the eigenvalues 1 + (p - 1) rho and 1 - rho, in the ratio kond^2.
    own = p / (kond**2 + p - 1)  # 1 - rho
    x = (1 - own) ** 0.5 * rng.normal(size=(n, 1)) + own**0.5 * rng.normal(size=(n, p))
    beta = np.arange(1.0, p + 1) ** power
    signal_sd = np.sqrt((1 - own) * beta.sum() ** 2 + own * squares(beta))
    return x, x @ beta, x @ beta + rng.normal(scale=signal_sd / sn, size=n)
