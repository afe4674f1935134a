"""The model: it takes data and returns results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import patsy
from numpy.random import Generator

from ridgeformula.conversion import units_per_k
from ridgeformula.core.arrays import Floats, require_memory
from ridgeformula.core.inference import Fit
from ridgeformula.core.problem import Problem
from ridgeformula.core.scaling import Standardize
from ridgeformula.design.from_arrays import sample_from_arrays
from ridgeformula.design.from_formula import sample_from_formula
from ridgeformula.design.sample import Sample
from ridgeformula.errors import (
    RidgeError,
    as_penalties,
    as_penalty,
    brief,
    check_choice,
    check_count,
    listing,
    warn,
)
from ridgeformula.progress import showing
from ridgeformula.record import Record, Setting
from ridgeformula.results import RidgeResults
from ridgeformula.results.estimates import ModelNames, Training
from ridgeformula.selection.base import Selector, display_grid
from ridgeformula.selection.procedure import Procedure, as_seed


class RidgePrK(ModelNames):
    """Ridge regression: minimise ``sum(w * (y - b0 - X b)^2) + k * ||S b||^2``.

    Most models come from `from_formula`. This constructor takes arrays or frames.

    Parameters
    ----------
    endog : array-like
        The response. A Series is matched with a frame `exog` by index.
    exog : array-like or table
        The predictors. A column of ones is taken as the intercept, and text as a factor.
    weights : array-like, optional
        Precisions. Rows with the weight 0 take no part.
    unpenalized : str or list of str
        Columns that carry no penalty.
    standardize : {True, "columns", False}
        True scales each column by its standard deviation, and penalises a factor by the spread
        of its level effects. "columns" scales dummies like other columns, as MASS and glmnet
        do. False only centres. Coefficients are always in the data's own units.
    missing : {"drop", "raise"}
        What to do with a row that has a missing value.
    intercept : bool
        Whether to add an intercept. Without one, nothing is centred.

    Examples
    --------
    >>> RidgePrK(data["mort"], data[["prec", "so2"]]).fit(k=5).params.round(2)
    Intercept    797.25
    prec           3.20
    so2            0.44
    dtype: float64
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        weights: Any = None,
        unpenalized: Any = (),
        standardize: Standardize = True,
        missing: Literal["drop", "raise"] = "drop",
        intercept: bool = True,
        check_data: bool = True,
    ) -> None:
        _check_options(standardize, missing)
        check_choice("intercept", intercept, (True, False))
        self._set_up(
            sample_from_arrays(
                endog,
                exog,
                {} if weights is None else {"weights": weights},
                missing,
                intercept,
                check_data,
            ),
            unpenalized,
            standardize,
        )

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        weights: Any = None,
        unpenalized: Any = (),
        standardize: Standardize = True,
        missing: Literal["drop", "raise"] = "drop",
        subset: Any = None,
        eval_env: Any = 0,
        check_data: bool = True,
    ) -> Self:
        """Build a model from a formula in patsy's or R's spelling.

        A formula is code. Never take one from a stranger.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ . - id + log(u)"``.
        data : table
            pandas, polars, Arrow, Dask, or a dict of columns. The columns used are copied.
        weights : str or array-like, optional
            Precisions, or the name of their column.
        unpenalized : str or list of str
            Terms that carry no penalty.
        standardize : {True, "columns", False}
            See `RidgePrK`.
        missing : {"drop", "raise"}
            What to do with a row that lacks a value in a column that the model uses.
        subset : array-like, optional
            The rows to use: a boolean for each row, or index labels.
        eval_env : int or mapping
            Where to find your functions and constants: 0 is the caller, 1 its caller, and so
            on. -1 is nowhere. Columns are never taken from there.

        Examples
        --------
        >>> RidgePrK.from_formula("mort ~ prec + log(so2)", data).exog_names
        ['Intercept', 'prec', 'log(so2)']
        """
        _check_options(standardize, missing)
        sample = sample_from_formula(
            formula,
            data,
            {} if weights is None else {"weights": weights},
            subset,
            missing,
            _namespace(eval_env),
            check_data,
        )
        model = cls.__new__(cls)
        model._set_up(sample, unpenalized, standardize)
        return model

    def _set_up(self, sample: Sample, unpenalized: Any, standardize: Standardize) -> None:
        design, layout = sample.design, sample.layout(unpenalized, standardize)
        rows, tally = sample.collect()
        problem = Problem.of(sample, layout, rows)
        if not problem.moments.variance[-1]:
            raise RidgeError(
                f"The response {design.response_name} is {problem.moments.mean[-1]:g} in each of "
                f"the {problem.nobs:,} rows used, so there is nothing to predict. Check the rows."
            )
        constant = [design.names[at] for at in design.others[problem.scaling.spread[1:-1] == 0]]
        if constant:
            warn(f"These columns are constant, so they have no effect: {listing(constant)}.")
        super().__init__(design)
        self._sample, self._problem = sample, problem
        self._setting = Setting(
            design,
            layout,
            problem.moments,
            sample.weighted,
            sample.roles.get("weights"),
            rows.log_weight,
            tally.incomplete,
            tally.weightless,
        )

    def fit(
        self,
        method: str | Selector | None = None,
        *,
        k: float | None = None,
        edf: float | None = None,
        individual: bool = False,
        rng: int | Generator | None = 0,
        progress: bool | None = None,
    ) -> RidgeResults:
        """Choose k and fit. The same call gives the same answer.

        Parameters
        ----------
        method : str or selector, default "prk"
            "prk", "gcv", "loocv", "kfold", "reml", "hkb", "lw", "ols", "prk-paper" or
            "gcv-paper"; a `PrK`, `GCV` or `KFold` with options; or your own `Selector`.
        k : float, optional
            Fix the penalty instead, from 0 to inf.
        edf : float, optional
            Fix the effective degrees of freedom instead. The intercept counts as one.
        individual : bool
            Learn a penalty for each predictor. See `RidgeResults.penalties`.
        rng : int, Generator or None
            The seed of the resampling. None takes a fresh one.
        progress : bool, optional
            Force the progress bar on or off. By default it appears after two seconds, in a
            terminal or a notebook.

        Examples
        --------
        >>> round(model.fit("gcv").k, 2), round(model.fit(k=5).edf, 2)
        (7.1, 12.24)
        """
        procedure, seed = Procedure.of(method, k=k, edf=edf, individual=individual), as_seed(rng)
        with showing(progress):
            outcome = procedure.run(self._problem, seed)
        if outcome.fit.singular:
            warn(
                "Some columns without a penalty are combinations of the others, so this is the "
                "minimum-norm fit, and what the data cannot determine has NaN for its error."
            )
        record = Record(self._setting, outcome.fit, outcome.selection, outcome.reweighting)
        return RidgeResults(self, record, Training(self._sample, outcome.problem, outcome.assess))

    def path(self, ks: Any = None) -> pd.DataFrame:
        """The coefficients at many values of k, one row for each.

        Parameters
        ----------
        ks : array-like, optional
            By default, 60 values from almost no shrinkage to almost full shrinkage.

        Examples
        --------
        >>> model.path([0, 5, 50])["prec"].round(2)
        k
        0.0     1.91
        5.0     1.72
        50.0    0.99
        Name: prec, dtype: float64
        """
        scaling, spectrum = self._problem.scaling, self._problem.spectrum
        grid = display_grid(spectrum) if ks is None else np.array(as_penalties("ks", ks))
        coefficients = Fit(scaling, spectrum, 0.0).path(grid)
        params = self._design.to_params(coefficients, scaling.origin, scaling.baseline)
        return pd.DataFrame(params.T, pd.Index(grid, name="k"), self.exog_names)

    def k_from(self, package: str, value: Any) -> Any:
        """The k that gives the same fit as another package's penalty.

        Parameters
        ----------
        package : {"glmnet", "sklearn", "statsmodels", "mass"}
        value : float or array-like
            Its lambda or alpha, on columns scaled as in this model.

        Examples
        --------
        >>> round(model.k_from("glmnet", 5.0), 3)
        4.863
        """
        units = units_per_k(package, self._setting)
        if np.ndim(value):
            return np.array(as_penalties("value", value)) / units
        return as_penalty("value", value) / units

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._problem.nobs

    @property
    def exog(self) -> Floats:
        """The design matrix, built on request. Its columns are `exog_names`."""
        return self._design.exog(self._rows()[:, :-1])

    @property
    def endog(self) -> Floats:
        """The response in the rows used."""
        return self._rows()[:, -1].copy()

    def _rows(self) -> Floats:
        batch = self._sample.batch()
        require_memory(
            2 * batch.length * batch.width, "The design matrix", "Use a subset of the rows."
        )
        return batch.read(slice(0, batch.length)).T

    def to_ols(self) -> Any:
        """statsmodels' own OLS or WLS model on the same design, for robust errors and the like.

        Examples
        --------
        >>> round(float(model.to_ols().fit(cov_type="HC3").bse["prec"]), 2)
        1.08
        """
        from statsmodels.regression.linear_model import OLS, WLS

        table, rows = self._sample.table, self._rows()
        endog = pd.Series(rows[:, -1], table.index, name=self.endog_names)
        exog = pd.DataFrame(self._design.exog(rows[:, :-1]), table.index, self.exog_names)
        return OLS(endog, exog) if table.weights is None else WLS(endog, exog, table.weights.copy())

    def __repr__(self) -> str:
        size = f"{self.nobs:,} rows, {len(self._design.names):,} coefficients"
        return f"<RidgePrK: {self._title}; {size}>"


def _check_options(standardize: object, missing: object) -> None:
    check_choice("standardize", standardize, (True, "columns", False))
    check_choice("missing", missing, ("drop", "raise"))


def _namespace(eval_env: Any) -> Mapping[str, Any]:
    if isinstance(eval_env, Mapping):
        return eval_env
    if not isinstance(eval_env, patsy.EvalEnvironment):
        check_count("eval_env, unless a mapping,", eval_env, least=-1)
        if eval_env == -1:
            return {}
    try:
        namespace: Mapping[str, Any] = patsy.EvalEnvironment.capture(
            eval_env, reference=2
        ).namespace
    except ValueError:
        raise RidgeError(
            f"eval_env={brief(eval_env)} is beyond the outermost caller. Use 0."
        ) from None
    return namespace
