"""The model: it takes data and returns results."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
import patsy
from numpy.random import Generator
from numpy.typing import ArrayLike

from ridgeformula import ols
from ridgeformula.conversion import Package, Units
from ridgeformula.core.arrays import Floats
from ridgeformula.core.memory import require_memory
from ridgeformula.core.penalty import Standardize
from ridgeformula.core.problem import Problem
from ridgeformula.data.frames import as_frame, column_names, is_dask, positions
from ridgeformula.design.response import one_class
from ridgeformula.errors import (
    ConstantColumnWarning,
    RidgeError,
    RidgeWarning,
    as_penalties,
    as_penalty,
    brief,
    check_choice,
    check_count,
    listing,
    warn,
)
from ridgeformula.families import as_family
from ridgeformula.fitting import Records, summary_of
from ridgeformula.inference.sandwich import CovarianceChoice, CovType
from ridgeformula.penalties.bounds import BoundsLike, bounds_of, carried_bounds
from ridgeformula.penalties.levels import block_nesting
from ridgeformula.penalties.options import block_columns, penalty_spec
from ridgeformula.penalties.smooths import carried_smooths, given_factors
from ridgeformula.progress import showing
from ridgeformula.resampling.held_deviance import Path
from ridgeformula.resampling.splitters import check_dependence
from ridgeformula.results import MultiResults, RidgeResults
from ridgeformula.results.names import ModelNames
from ridgeformula.results.ridge import TableLike
from ridgeformula.selection.arguments import as_seed
from ridgeformula.selection.base import Selector, display_grid
from ridgeformula.selection.procedure import Procedure
from ridgeformula.solvers.least_squares import LeastSquares
from ridgeformula.solvers.reweighted import EXACT, Reweighted, solver_of
from ridgeformula.sources.from_arrays import sample_from_arrays
from ridgeformula.sources.from_formula import sample_from_formula
from ridgeformula.sources.sample import Sample
from ridgeformula.sources.updating import carried_penalties, labelled, updated_sample

if TYPE_CHECKING:
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.regression.linear_model import WLS


class RidgePrK(ModelNames):
    """Ridge regression: minimise ``sum(w * (y - b0 - X b)^2) + k * ||S b||^2``.

    With a `family`, its deviance takes the place of the sum of squares.

    Most models come from `from_formula`. This constructor takes arrays or frames.

    Parameters
    ----------
    endog : array-like
        The response, or a column for each of several. A Series is matched with a frame `exog` by
        index.
    exog : array-like, sparse matrix or table
        The predictors. A column of ones is taken as the intercept, and text as a factor.
    family : {"gaussian", "binomial", "poisson", "gamma"} or a statsmodels family
        The distribution of the response. "gamma" has the log link. A binomial response is 0 and 1,
        booleans, two labels of which the second level is the event, shares with the trials as
        `weights`, or two columns of successes and failures.
    weights : array-like, optional
        Precisions. Rows with the weight 0 take no part.
    groups : array-like, optional
        A label for each row. Rows of one group are dependent, and the aim is to predict new groups.
    time : array-like, optional
        Numbers, dates or periods. The aim is to predict `horizon` distinct times ahead. With
        `groups` too, splits follow time and tests are clustered.
    horizon : int
    unpenalized : str or list of str
        Columns that carry no penalty.
    penalty_factor : mapping, optional
        ``{column: c}`` gives a column the penalty ``c * k``. Nothing is renormalised.
    smooth : mapping, optional
        ``{name: columns}`` puts columns in order, such as lags. Their coefficients get a learnt
        penalty on the differences between neighbours. Their common level is penalised like a
        column, which the other options know by `name`.
    bounds : mapping or pair, optional
        ``{column: (low, high)}`` keeps a coefficient within bounds, in the data's units. None
        leaves an end open. One pair, such as ``(0, None)``, holds for every predictor.
    standardize : {True, "columns", False}
        True scales each column by its standard deviation, a rare indicator by more, and penalises
        a factor by the spread of its level effects. "columns" scales every column by its standard
        deviation, as MASS and glmnet do. False only centres. Coefficients are always in the
        data's own units.
    missing : {"drop", "raise", "impute"}
        What to do with a row that has a missing value. "impute" fills a number from the row's other
        predictors, and makes a factor's missing value a level, in fitting and in predicting.
        The tests then use the complete rows.
    intercept : bool
        Whether to add an intercept. Without one, nothing is centred.
    check_data : bool
        False turns off every guess that the table was misread.

    Raises
    ------
    RidgeError
        If the data or an option cannot be used. The message says how to mend it.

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
        endog: ArrayLike,
        exog: TableLike,
        *,
        family: Any = "gaussian",
        weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
        horizon: int = 1,
        unpenalized: str | Iterable[str] = (),
        penalty_factor: Mapping[str, float] | None = None,
        smooth: Mapping[str, Iterable[str]] | None = None,
        bounds: BoundsLike = None,
        standardize: Standardize = True,
        missing: Literal["drop", "raise", "impute"] = "drop",
        intercept: bool = True,
        check_data: bool = True,
    ) -> None:
        _check_options(standardize, missing, check_data, time, horizon)
        check_choice("intercept", intercept, (True, False))
        roles = _given(weights=weights, groups=groups, time=time)
        sample = sample_from_arrays(
            endog, exog, roles, missing, intercept, check_data, as_family(family)
        )
        self._set_up(
            sample.with_keys(horizon), exog, unpenalized, penalty_factor, standardize, smooth
        )
        self._bound(bounds)
        self._missing, self._check_data = missing, check_data
        self._per_row: dict[str, Any] = {}  # what `update` needs to read another table as this one

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: TableLike,
        *,
        family: Any = "gaussian",
        weights: str | ArrayLike | None = None,
        groups: str | ArrayLike | None = None,
        time: str | ArrayLike | None = None,
        horizon: int = 1,
        unpenalized: str | Iterable[str] = (),
        penalty_factor: Mapping[str, float] | None = None,
        smooth: Mapping[str, Iterable[str]] | None = None,
        bounds: BoundsLike = None,
        standardize: Standardize = True,
        missing: Literal["drop", "raise", "impute"] = "drop",
        subset: ArrayLike | None = None,
        eval_env: int | Mapping[str, object] = 0,
        check_data: bool = True,
    ) -> Self:
        """Build a model from a formula in patsy's or R's spelling.

        A formula is code. Never take one from a stranger.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ . - id + log(u)"``, or ``"cbind(a, b) ~ ."`` for several responses.
        data : table
            pandas, polars, Arrow, Dask, or a dict of columns. The columns used are copied.
        family : {"gaussian", "binomial", "poisson", "gamma"} or a statsmodels family
            See `RidgePrK`. With "binomial", ``cbind(successes, failures)`` is one response.
        weights, groups, time : str or array-like, optional
            As for `RidgePrK`, or the name of a column, which the dot then leaves out.
        horizon : int
            How many distinct times ahead to predict.
        unpenalized : str or list of str
            Terms that carry no penalty.
        penalty_factor : mapping, optional
            ``{term: c}`` gives a term the penalty ``c * k``.
        smooth : mapping, optional
            ``{name: terms}``. See `RidgePrK`. For a smooth curve in one column, write ``s(x)``.
        bounds : mapping or pair, optional
            ``{term: (low, high)}``, for numeric terms of one column. See `RidgePrK`.
        standardize : {True, "columns", False}
            See `RidgePrK`.
        missing : {"drop", "raise", "impute"}
            What to do with a row that lacks a value in a column that the model uses. See
            `RidgePrK`.
        subset : array-like, optional
            The rows to use: a boolean for each row, or index labels.
        eval_env : int or mapping
            Where to find your functions and constants: 0 is the caller, 1 its caller, and so
            on. -1 is nowhere. Columns are never taken from there.
        check_data : bool
            False turns off every guess that the table was misread.

        Returns
        -------
        RidgePrK

        Raises
        ------
        RidgeError
            If the formula, the data or an option cannot be used. The message says how to mend it.

        Examples
        --------
        >>> RidgePrK.from_formula("mort ~ prec + log(so2)", data).exog_names
        ['Intercept', 'prec', 'log(so2)']
        """
        _check_options(standardize, missing, check_data, time, horizon)
        roles, caller = _given(weights=weights, groups=groups, time=time), _namespace(eval_env)
        sample = sample_from_formula(
            formula, data, roles, subset, missing, caller, check_data, as_family(family)
        )
        model = cls.__new__(cls)
        model._set_up(
            sample.with_keys(horizon), data, unpenalized, penalty_factor, standardize, smooth
        )
        model._bound(bounds)
        model._missing, model._check_data = missing, check_data
        model._per_row = {
            name: values if is_dask(values) else copy(values)
            for name, values in (roles | _given(subset=subset)).items()
            if name not in sample.roles
        }
        return model

    def update(
        self,
        formula: str,
        data: TableLike | None = None,
        *,
        eval_env: int | Mapping[str, object] = 0,
    ) -> Self:
        """A new model with a changed formula and the same options, as in R.

        It keeps the family, weights, groups, time, horizon, subset and scaling, the penalties and
        bounds of the terms that remain, and your functions and constants as the old formula knew
        them.

        Parameters
        ----------
        formula : str
            A dot stands for that side of the old formula, as in ``". ~ . - u + log(v)"`` or
            ``"log(.) ~ .^2"``. A dot in the old formula means the columns that it meant then.
        data : table, optional
            Needed only for columns that the model does not use. Without it, the new model has the
            same rows. With it, the rows are read from it afresh, so those that lacked only a
            removed term come back. Columns that it lacks are the model's own, matched by index.
        eval_env : int or mapping
            Where to find new functions and constants. See `from_formula`.

        Returns
        -------
        RidgePrK

        Raises
        ------
        RidgeError
            If the model is from arrays, or the formula needs a column that is not at hand.

        Examples
        --------
        >>> small = RidgePrK.from_formula("mort ~ prec + so2", data)
        >>> small.update(". ~ . - so2 + log(so2)").formula
        'mort ~ prec + log(so2)'
        >>> small.update("log(.) ~ . * educ", data).formula
        'log(mort) ~ prec + so2 + educ + prec:educ + so2:educ'
        """
        old, spec, caller = self._sample, self._problem.spec, _namespace(eval_env)
        per_row = {name: labelled(values, old) for name, values in self._per_row.items()}
        sample = updated_sample(
            old, formula, data, per_row, self._missing, caller, self._check_data
        )
        factors = carried_penalties(old.design, given_factors(spec), sample.design)
        smooth = carried_smooths(old.design, spec.smooths, sample.design)
        model = type(self).__new__(type(self))
        table = self._data if data is None else data
        model._set_up(sample.with_keys(old.horizon), table, (), factors, spec.standardize, smooth)
        model._bound(carried_bounds(self._given_bounds, old.design, sample.design))
        if data is None:  # the rows that the old model dropped are still to be reported
            dropped = replace(self._tally, given=self._tally.given - self.nobs, ending=None)
            model._tally += dropped
        model._missing, model._check_data = self._missing, self._check_data
        model._per_row = per_row
        return model

    def _set_up(
        self,
        sample: Sample,
        data: object,
        unpenalized: object,
        penalty_factor: object,
        standardize: Standardize,
        smooth: object,
    ) -> None:
        design = sample.design
        spec = penalty_spec(
            design, unpenalized, penalty_factor, standardize, sample.precision, smooth
        )
        check_dependence(sample)
        rows, self._tally = sample.collect(spec.stepped)
        problem = Problem.of(sample, spec, rows)
        flat = np.flatnonzero(problem.moments.y_variance == 0)
        if len(flat) and design.family and design.family.is_binomial:
            share = float(problem.moments.y_mean[0])
            if share in (0, 1):
                raise one_class(design.response_name, int(share))
        # Among others that vary, an intercept fits a constant.
        for at in flat if len(flat) == len(design.responses) or not spec.intercept else ():
            raise RidgeError(
                f"The response {design.response_names[at]} is {problem.moments.y_mean[at]:g} in "
                f"each of the {problem.nobs:,} rows used, so there is nothing to predict. Check "
                "the rows."
            )
        if names := listing([design.response_names[at] for at in flat]) if len(flat) else "":
            warn(f"These responses are constant, and fitted so: {names}.", ConstantColumnWarning)
        if constant := [design.names[at] for at in design.others[problem.penalty.scale[1:] == 0]]:
            message = f"These columns are constant, so they have no effect: {listing(constant)}."
            warn(message, ConstantColumnWarning)
        super().__init__(design)
        self._sample, self._problem = sample, problem
        self._data = data  # not a copy, and read only for KFold(folds=name)

    def _bound(self, bounds: BoundsLike) -> None:
        self._bounds = bounds_of(self._design, self._problem.spec, bounds)
        self._given_bounds = deepcopy(dict(bounds) if isinstance(bounds, Mapping) else bounds)

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds only the columns that the model uses."""
        return vars(self) | {"_data": None}

    def fit(
        self,
        method: str | Selector | None = None,
        *,
        k: float | ArrayLike | Mapping[str, float] | None = None,
        edf: float | None = None,
        individual: bool = False,
        blocks: Mapping[str, str | Iterable[str]] | Literal["terms"] | None = None,
        cov_type: CovType | None = None,
        maxlags: int | None = None,
        rng: int | Generator | None = 0,
        progress: bool | None = None,
    ) -> RidgeResults | MultiResults:
        """Choose k and fit. The same call gives the same answer.

        Parameters
        ----------
        method : str or selector, default "prk"
            "prk", "gcv", "loocv", "kfold", "reml", "hkb", "lw", "ols", "prk-paper" or
            "gcv-paper"; a `PrK`, `GCV` or `KFold` with options; or your own `Selector`.
        k : float, optional
            Fix the penalty instead, from 0 to inf. Several responses may have one each: a Series or
            a mapping is matched by name, and a list is in their order.
        edf : float, optional
            Fix the effective degrees of freedom instead. The intercept counts as one.
        individual : bool
            Learn a penalty for each predictor. See `RidgeResults.penalties`.
        blocks : mapping or "terms", optional
            Learn a penalty for each block, with "prk" or "reml": ``{"cage": ["cage"], ...}`` puts
            the other penalised terms in a block "other", and "terms" makes each term a block.
        cov_type : {"nonrobust", "HC3", "cluster", "jackknife", "HAC"}, optional
            For the tests. By default "jackknife" with groups or time, else "nonrobust", but "HC3"
            for a family that estimates its dispersion, unless k is 0.
        maxlags : int, optional
            For "HAC", which it implies with time. By default ``4 (times / 100)^(2/9)``,
            and at least the horizon.
        rng : int, Generator or None
            The seed of the resampling. None takes a fresh one.
        progress : bool, optional
            Force the progress bar on or off. By default it appears after two seconds, in a
            terminal or a notebook.

        Returns
        -------
        RidgeResults, or MultiResults for several responses

        Raises
        ------
        RidgeError
            If options conflict, or the method is impossible for these data.

        See Also
        --------
        path : the coefficients at many k
        compare : which method predicts best on these data

        Examples
        --------
        >>> round(model.fit("gcv").k, 2), round(model.fit(k=5).edf, 2)
        (7.1, 12.24)
        """
        procedure = self._procedure(
            method=method, k=k, edf=edf, individual=individual, blocks=blocks
        )
        family = self._design.family if procedure.shrinks else None  # k = 0 is statsmodels' GLM
        tests = CovarianceChoice.of(self._problem, cov_type, maxlags, family)
        seed = as_seed(rng)
        if cov_type == "HAC" and not (self._sample.n_times or self._sample.in_memory):
            raise RidgeError(
                "With a Dask DataFrame, 'HAC' needs an order. Build the model with time=."
            )
        with showing(progress):
            records = Records(
                self._sample, self._tally, self._problem, procedure, seed, tests
            ).choose()
        return RidgeResults(self, records[0]) if len(records) == 1 else MultiResults(self, records)

    def _single(self, call: str) -> Problem:
        if len(self._design.responses) > 1:
            raise RidgeError(f"{call} takes a model with one response. Build one for each.")
        return self._problem

    def _procedure(self, blocks: object = None, method: object = None, **options: Any) -> Procedure:
        """From the arguments of `fit`, with the names of terms and columns looked up."""
        ratio, smooths = self._problem.spec.ratio, self._problem.spec.smooths
        columns = (
            None
            if blocks is None
            else block_columns(self._design, self._sample.terms, blocks, ratio, smooths)
        )
        if smooths:
            options["bends"] = block_columns(self._design, self._sample.terms, None, ratio, smooths)
        options["responses"] = self._design.response_names
        learnt = columns or options.get("bends", {})
        options["nesting"] = block_nesting(self._design, self._problem.penalty, learnt)
        return Procedure.of(
            self._column, method, blocks=columns, family=self._design.family, **options
        ).within(self._bounds)

    def _column(self, name: str) -> pd.Series:
        keys = self._sample.table.keys
        for role, column in self._sample.roles.items():
            if column == name and role in keys:
                return keys[role]
        if self._data is None or isinstance(self._data, np.ndarray):
            raise RidgeError(
                f"The model has no table to find {name!r} in. Pass the labels instead."
            )
        frame = as_frame(self._data)
        return frame.iloc[:, positions(column_names(frame), [name], frame)[0]]

    def path(self, ks: ArrayLike | None = None) -> pd.DataFrame:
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
        problem, family = self._single("path"), self._design.family
        if problem.spec.smooths:  # every k > 0 learns the same ratios
            problem = problem.with_ratios_of(self._procedure(k=1.0).run(problem, 0).problem.penalty)
        given = None if ks is None else np.array(as_penalties("ks", ks))
        if family or self._bounds:
            grid, coefficients = _family_path(solver_of(problem, family, self._bounds), given)
            baseline: Floats | float = 0.0
        else:
            spectrum, baseline = problem.spectrum, problem.spectrum.baseline
            grid = display_grid(spectrum) if given is None else given
            coefficients = LeastSquares(problem.penalty, spectrum).path(grid)
        params = self._design.to_params(coefficients, problem.penalty.origin, baseline)
        return pd.DataFrame(params.T, pd.Index(grid, name="k"), self.exog_names)

    def k_from(self, package: Package, value: ArrayLike) -> float | Floats:
        """The k that gives the same fit as another package's penalty.

        Parameters
        ----------
        package : {"glmnet", "sklearn", "statsmodels", "mass"}
        value : float or array-like
            Its lambda, alpha or C, on columns scaled as in this model.

        Examples
        --------
        >>> round(model.k_from("glmnet", 5.0), 3)
        4.863
        """
        problem = self._single("k_from('glmnet')") if package == "glmnet" else self._problem
        data = summary_of(self._sample, self._tally, problem)
        units = Units.of(package, self._design, data, problem.penalty, problem.nobs)
        if np.ndim(value):
            return np.array([units.to_k(each) for each in as_penalties("value", value)])
        return units.to_k(as_penalty("value", value))

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._problem.nobs

    @property
    def exog(self) -> Floats:
        """The design matrix, built on request. Its columns are `exog_names`."""
        batch = self._sample.batch()
        require_memory(2 * batch.length * batch.width, "The design matrix", "Use fewer rows.")
        return self._design.exog(batch.read(slice(0, batch.length))[: batch.width].T)

    @property
    def endog(self) -> Floats:
        """The response in the rows used, or a column for each of several.

        A binomial one is 1 for the event and 0 otherwise, or the share of successes.
        """
        return self._sample.endog()

    def to_ols(self) -> WLS | GLM:
        """statsmodels' own OLS or WLS model on the same design, for robust errors and the like.

        With a family it is a GLM, with the offset, and the weights as ``var_weights``.

        Examples
        --------
        >>> round(float(model.to_ols().fit(cov_type="HC3").bse["prec"]), 2)
        1.08
        """
        self._single("to_ols")
        if self._design.filling and self._design.filling.counts:
            message = "statsmodels takes the filled values as known, so its tests may not hold."
            warn(f"{message} For tests, build the model with missing='drop'.", RidgeWarning)
        return ols.to_ols(self._sample, self.exog)

    def __repr__(self) -> str:
        size = f"{self.nobs:,} rows, {len(self._design.names):,} coefficients"
        return f"<RidgePrK: {self._title}; {size}>"


def _family_path(solver: Reweighted, ks: Floats | None) -> tuple[Floats, Floats]:
    """The ks, and the coefficients (columns, ks). Each fit starts from the one above it."""
    path, found = Path(solver.reduced), {}
    ks = display_grid(path.at(np.inf).problem.spectrum) if ks is None else ks
    for k in np.unique(ks)[::-1].tolist():
        found[k] = solver.exact(k, path.at(k, EXACT)).solution(k).coefficients
    return ks, np.column_stack([found[k] for k in ks.tolist()])


def _check_options(
    standardize: object, missing: object, check_data: object, time: object, horizon: object
) -> None:
    check_choice("standardize", standardize, (True, "columns", False))
    check_choice("missing", missing, ("drop", "raise", "impute"))
    check_choice("check_data", check_data, (True, False))
    check_count("horizon", horizon, most=10**9)
    if time is None and horizon != 1:
        raise RidgeError("horizon counts distinct times. Give time= too.")


def _given(**roles: object) -> dict[str, Any]:
    return {role: value for role, value in roles.items() if value is not None}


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
