"""The members of a fit's results, with what each means. The work is done in the other modules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ridgeformula import storage
from ridgeformula.conversion import Package, Units
from ridgeformula.core.arrays import Floats
from ridgeformula.errors import RidgeError, check_choice
from ridgeformula.inference import goodness
from ridgeformula.record import Record
from ridgeformula.results import (
    bounded,
    choice,
    components,
    effects,
    estimates,
    hypotheses,
    prediction,
)
from ridgeformula.results.contributions import contributions
from ridgeformula.results.influence import Influence
from ridgeformula.results.names import ModelNames
from ridgeformula.results.response import Scale

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from statsmodels.stats.contrast import ContrastResults, WaldTestResults

    from ridgeformula.report.summary import Summary

TableLike: TypeAlias = pd.DataFrame | Mapping[str, object] | ArrayLike  # or polars, Arrow, Dask
Hypotheses: TypeAlias = str | Sequence[str] | ArrayLike | tuple[ArrayLike, ArrayLike]


class RidgeResults:
    """What `RidgePrK.fit` returns, under statsmodels' names where statsmodels has one.

    `params`, `bse` and predictions come from the ridge fit. `pvalues`, `conf_int` and the tests
    come from OLS on the same design, or are debiased where it has none.
    `k`, `msep` and `k_distribution` describe the choice of the
    penalty. Series and frames are copies: editing one changes nothing here.

    With a family, the coefficients are on the scale of the link and the predictions are means.
    The unpenalised fit then takes the place of OLS, and the deviance that of the sum of squares.

    Attributes
    ----------
    model : RidgePrK
        After `load`, only its names.

    Examples
    --------
    >>> model.fit(k=5)
    <RidgeResults: mort ~ .; fixed k, k=5, edf=12.2, R2=0.746>
    """

    def __init__(self, model: ModelNames, record: Record) -> None:
        self.model, self._record = model, record

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index(self._record.design.names)

    def _labelled(self, values: Floats) -> pd.Series:
        return pd.Series(values, self._names.view(), copy=True)

    @cached_property
    def _params(self) -> Floats:
        return estimates.params(self._record.design, self._record.fit)

    @cached_property
    def _errors(self) -> Floats:
        return estimates.errors(self._record.design, self._record.covariance)

    @cached_property
    def _tests(self) -> hypotheses.Tests:
        return hypotheses.param_tests(self._record)

    # The ridge estimates

    @property
    def params(self) -> pd.Series:
        """The ridge coefficients, in the data's own units.

        See Also
        --------
        standardized_params, credible_int, effects

        Examples
        --------
        >>> round(float(model.fit(k=5).params["prec"]), 3)
        1.724
        """
        return self._labelled(self._params)

    @property
    def standardized_params(self) -> pd.Series:
        """The change in y for one standard deviation of each column.

        The intercept is that of centred columns: the mean of y. With a family, both are on the
        scale of the link, and the intercept is the linear predictor of the mean row.
        """
        return self._labelled(estimates.standardized_params(self._record))

    @property
    def bse(self) -> pd.Series:
        """Standard errors of `params`, for their noise and their bias. Their ratio is not a test.

        They follow the model's groups or time, and allow for the penalties having been chosen. At
        a given k on independent rows they are mgcv's. With bounds, they are of the fit without.
        """
        return self._labelled(self._errors)

    def cov_params(self, kind: Literal["bayesian", "frequentist"] = "bayesian") -> pd.DataFrame:
        """The covariance matrix of `params`.

        Parameters
        ----------
        kind : {"bayesian", "frequentist"}
            That of `bse`, or of the noise alone. At a given k on independent rows they are mgcv's
            Vp, ``scale * (X'WX + k S'S)^-1``, and its Ve.

        Examples
        --------
        >>> results.cov_params().shape
        (16, 16)
        """
        check_choice("kind", kind, ("bayesian", "frequentist"))
        matrix = estimates.covariance_matrix(self._record, kind == "frequentist")
        return pd.DataFrame(matrix, self._names.view(), self._names.view())

    def credible_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals around `params`, which hold their level on average over the coefficients.

        For one coefficient on its own, see `conf_int`. With bounds, they are the intervals of the
        fit without, cut to the bounds.

        Examples
        --------
        >>> model.fit(k=5).credible_int().loc["prec"].round(2).tolist()
        [0.31, 3.14]
        """
        bounds = bounded.credible(self._record, self._errors, alpha)
        return pd.DataFrame(bounds, self._names.view())

    @property
    def vif(self) -> pd.Series:
        """Ridge variance inflation factors: the usual ones at k = 0, and falling as k grows.

        With a family they are under the working weights of the fit. They take no account of bounds.

        Examples
        --------
        >>> round(float(model.fit(k=0).vif["hc"]), 1), round(float(model.fit(k=5).vif["hc"]), 1)
        (98.6, 0.8)
        """
        names = self._names[self._record.design.others]
        return pd.Series(estimates.variance_inflation(self._record), names, name="vif")

    def effects(
        self,
        term: str,
        *,
        at: ArrayLike | Mapping[str, ArrayLike] | None = None,
        by: str | None = None,
        alpha: float = 0.05,
        scale: Scale = "formula",
    ) -> pd.DataFrame:
        """What one predictor does to the response, through all the terms that use it.

        The column is set to one value in every training row, and the predictions are averaged,
        with the model's weights. A numeric column gets that mean. A factor gets each level's
        distance from the mean level, so no level is a reference.

        Parameters
        ----------
        term : str
            A column, or a term of one column such as ``"C(cyl)"``.
        at : array-like or mapping, optional
            Its values: by default every level, or 50 points over its range. A mapping from
            names to values can give those of `by` too.
        by : str, optional
            A second column, to set as well. A numeric one is set to its 10th, 50th and 90th
            percentiles, or to each value if it has at most five. For Dask and saved results it
            is set to the ends of its range.
        alpha : float
            One minus the level of the credible intervals.
        scale : {"formula", "response", "link"}
            That of the predictions, as for `predict`. Those of a family are probabilities or
            rates, and their mean has its error by the delta method.

        Returns
        -------
        DataFrame
            `effect`, `std_err`, `lower` and `upper`. The index holds the values, under those
            of `by`.

        Raises
        ------
        RidgeError
            If the results were loaded and the average needs the rows, as for ``I(u * v)`` or on
            any scale but that of the linear predictor.

        See Also
        --------
        plot_effect, contrast

        Examples
        --------
        >>> model.fit(k=5).effects("prec", at=[20, 40])["effect"].round(1)
        prec
        20    910.4
        40    944.9
        Name: effect, dtype: float64
        """
        return effects.effects(self._record, term, at, by, alpha, scale)

    def contrast(self, expressions: Hypotheses, alpha: float = 0.05) -> pd.DataFrame:
        """Linear combinations of `params`, with credible intervals. It works with p > n.

        With a family they are on the scale of the link, as log odds ratios are.

        Parameters
        ----------
        expressions : str, list of str or array-like
            Such as ``"a - 2 * b, c"``, or a matrix with a column for each of `params`.
        alpha : float
            One minus the level of the intervals.

        Returns
        -------
        DataFrame
            `estimate`, `std_err`, `lower` and `upper`, with a row for each expression.

        See Also
        --------
        t_test : a test of the same combination, on the OLS fit

        Examples
        --------
        >>> model.fit(k=5).contrast("jant - jult").round(2)
                     estimate  std_err  lower  upper
        jant - jult      0.45     1.83  -3.22   4.13
        """
        return effects.contrast(self._record, expressions, alpha)

    # The penalty, and how it was chosen

    @property
    def k(self) -> float:
        """The ridge parameter, from 0 to inf. `k_as` gives it in other packages' units."""
        return self._record.fit.k

    def k_as(self, package: Package) -> float:
        """The penalty that gives this fit in "glmnet", "sklearn", "statsmodels" or "mass".

        Raises
        ------
        RidgeError
            If no single penalty there gives this fit. It names the setting that would.

        See Also
        --------
        RidgePrK.k_from

        Examples
        --------
        >>> round(model.fit(k=5).k_as("glmnet"), 3)
        5.14
        """
        record = self._record
        if record.individual or (record.fit.penalty.blocks and not record.fit.penalty.smooths):
            option = "individual=False" if record.individual else "no blocks"
            raise RidgeError(f"No single penalty gives this fit. Fit with {option}.")
        if record.fit.bounds is not None and package != "glmnet":
            raise RidgeError(
                "With bounds, use 'glmnet', and give it lower.limits and upper.limits."
            )
        units = Units.of(package, record.design, record.data, record.fit.penalty, record.fit.nobs)
        return units.from_k(self.k)

    @property
    def penalties(self) -> pd.Series:
        """Each coefficient's penalty, on the scale of k: 0 if it has none.

        Examples
        --------
        >>> penalties = model.fit(individual=True).penalties
        >>> bool(penalties["nonw"] < penalties["humid"])
        True
        """
        return self._labelled(estimates.penalties(self._record))

    @property
    def variance_components(self) -> pd.DataFrame:
        """The penalties read as variances: a row for each block, then "residual".

        For a block that is one factor, `variance` is that of the level effects, as in lme4. For
        another it is what the block adds to var(y). `share` divides by their sum, with the residual
        variance taken at the mean weight and not at 1. They are estimates of the variances under
        ``fit("reml")``; PrK's k is chosen to predict. A factor's block that is no random
        intercept, as under ``standardize=False``, is an error. With a family, all are on the scale
        of the link, and the residual variance is the dispersion over the mean working weight.

        Examples
        --------
        >>> fit = model.fit("reml", blocks={"air": ["hc", "nox", "so2"]})
        >>> fit.variance_components.index.tolist()
        ['other', 'air', 'residual']
        """
        return components.variance_components(self._record)

    @property
    def selection(self) -> choice.Choice:
        """The method that chose k, with its curve over k.

        Examples
        --------
        >>> choice = model.fit("gcv").selection
        >>> choice.method, round(float(choice.curve.idxmin()), 2)
        ('GCV', 7.1)
        """
        return choice.choice(self._record)

    @property
    def msep(self) -> float:
        """This fit's mean squared error of prediction, over var(y), whatever chose k.

        It is for a new row or, if the model has them, a new group or a later time. It comes from
        the PrK bootstrap, and is at least the error observed on the same splits; or it comes from
        folds that you gave. With `time`, it is over the error of forecasting the past mean.

        With a family, it is the deviance of the rows left out, over the null model's on them.

        See Also
        --------
        rmsep, rsquared_pred, msep_curve

        Examples
        --------
        >>> round(results.msep, 1)
        0.4
        """
        return self._record.assessed.msep

    @property
    def rmsep(self) -> float:
        """The root of `msep`, in the units of y. With weights, for a row of average weight.

        With a family, it is the root mean square of y less its predicted mean, over the rows left
        out.
        """
        return estimates.rmsep(self._record)

    @property
    def deviance_pred(self) -> float:
        """The mean deviance of a row that was left out, to set beside ``deviance / nobs``."""
        return estimates.left_out_deviance(self._record)

    @property
    def brier_score(self) -> float:
        """For a binary response, the mean squared error of the probabilities of rows left out."""
        return estimates.binary_scores(self._record, "brier_score").brier

    @property
    def auc(self) -> float:
        """For a binary response, the area under the ROC curve of the rows left out.

        Leaving out an event lowers the intercept. That shift is taken out before ranking.
        """
        return estimates.binary_scores(self._record, "auc").auc

    @property
    def calibration_slope(self) -> float:
        """For a binary response, the logistic slope of y on the logits of the rows left out.

        Below 1 the predictions are too bold, and above 1 too timid. It is NaN if they are all the
        same, or separate the events.
        """
        return estimates.binary_scores(self._record, "calibration_slope").slope

    @property
    def rsquared_pred(self) -> float:
        """The predictive R-squared, ``1 - msep``."""
        return 1 - self.msep

    @property
    def msep_curve(self) -> pd.Series:
        """`msep` at other values of k."""
        curve = self._record.assessed.curve
        return choice.over_k(curve, curve.scores)

    @property
    def k_distribution(self) -> pd.Series:
        """The best k of each bootstrap response, k_i. Some may be 0 or inf.

        Examples
        --------
        >>> results.k_distribution.index.names, len(results.k_distribution)
        (FrozenList(['split', 'replication']), 200)
        """
        return choice.k_distribution(self._record)

    # How well it fits

    @property
    def family(self) -> Any:
        """statsmodels' family object, with its `link`. It is Gaussian for least squares."""
        from statsmodels.genmod.families import Gaussian

        family = self._record.design.family
        return Gaussian() if family is None else family.model

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._record.fit.nobs

    @property
    def edf(self) -> float:
        """The effective degrees of freedom: the trace of the hat matrix, intercept included."""
        return self._record.fit.edf

    @property
    def df_model(self) -> float:
        """`edf` without the intercept."""
        return self.edf - self._record.data.has_constant

    @property
    def df_resid(self) -> float:
        """``nobs - edf``. Rows that were found to copy others are not counted."""
        return self._record.fit.df_resid

    @property
    def ssr(self) -> float:
        """The weighted sum of squared residuals."""
        figures = self._record.goodness
        return self.deviance if figures is None else figures.ssr

    @property
    def deviance(self) -> float:
        """The family's deviance at `params`. For least squares it is `ssr`."""
        return self._record.fit.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance of an intercept and any offset, which `rsquared` compares with."""
        return estimates.null_deviance(self._record)

    @property
    def scale(self) -> float:
        """The error variance, ``ssr / df_resid``.

        Individual penalties are learnt from y, which makes that too small, while the common
        fit's holds the bias that they remove. With them it is raised halfway to the common fit's.

        With a family it is the dispersion: 1 for the binomial, else Pearson's over `df_resid`.
        """
        return self._record.scale

    @property
    def rsquared(self) -> float:
        """R-squared on the training rows; uncentred if the columns span no constant.

        With a family, the share of the deviance explained: ``1 - deviance / null_deviance``.
        """
        return estimates.rsquared(self._record)

    @property
    def rsquared_adj(self) -> float:
        """R-squared, adjusted for `edf`."""
        return estimates.rsquared_adj(self._record)

    @property
    def llf(self) -> float:
        """The log likelihood at `params`, as in statsmodels' OLS or GLM.

        Binomial weights are trials. Poisson's takes no account of the dispersion.
        """
        return estimates.log_likelihood(self._record)

    @property
    def aic(self) -> float:
        """``-2 llf + 2 edf``."""
        return -2 * self.llf + 2 * self.edf

    @property
    def bic(self) -> float:
        """``-2 llf + log(nobs) edf``."""
        return -2 * self.llf + float(np.log(self.nobs)) * self.edf

    @property
    def durbin_watson(self) -> float:
        """Near 2 if neighbouring residuals are uncorrelated, and lower if they are alike.

        Neighbours are in the order of the rows or, if the model has `time`, of time within groups.
        With a family, the residuals are Pearson's.
        """
        return self._record.rows.durbin_watson

    @property
    def fittedvalues(self) -> pd.Series:
        """The predictions for the rows used. Lazy, for a model on a Dask DataFrame."""
        return self._fitted.copy()

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`, unweighted."""
        return self._resid.copy()

    @property
    def resid_pearson(self) -> pd.Series:
        """`resid` over the root of the family's variance, times that of the weight."""
        return self._residuals("pearson")

    @property
    def resid_deviance(self) -> pd.Series:
        """The signed root of each row's part of `deviance`."""
        return self._residuals("deviance")

    @cached_property
    def _fitted(self) -> pd.Series:
        return self.predict()

    @cached_property
    def _resid(self) -> pd.Series:
        return self._residuals("response")

    def _residuals(self, kind: goodness.Residual) -> pd.Series:
        record = self._record
        each = partial(goodness.residuals, record.design, record.fit, kind)
        return record.training.sample.tables.per_row(each)

    def get_influence(self) -> Influence:
        """Leverage, studentised and leave-one-out residuals, and Cook's distance.

        Examples
        --------
        >>> list(results.get_influence().summary_frame())
        ['hat_diag', 'standard_resid', 'student_resid', 'loo_resid', 'cooks_d', 'dffits']
        """
        return Influence.of(self._record)

    # Tests, from OLS or debiased

    @property
    def cov_type(self) -> str:
        """The covariance that the tests use."""
        return self._record.ols_covariance.name

    @property
    def tvalues(self) -> pd.Series:
        """The t statistics behind `pvalues`, which are not ``params / bse``."""
        return self._labelled(self._tests.tvalues)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of the OLS fit on the same design, not of the ridge estimates.

        With p >= n, or where OLS has under ten residual df, those of unpenalised terms are of
        debiased estimates. They are NaN where there is no test; `summary` and `t_test` say why.

        Examples
        --------
        >>> round(float(results.pvalues["prec"]), 3)
        0.045
        """
        return self._labelled(self._tests.pvalues)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence intervals, centred on the OLS or debiased estimates that `pvalues` tests.

        See Also
        --------
        credible_int : intervals around `params`

        Examples
        --------
        >>> results.conf_int().loc["prec"].round(2).tolist()
        [0.04, 3.77]
        """
        return pd.DataFrame(self._tests.interval(alpha), self._names.view())

    def t_test(self, r_matrix: Hypotheses) -> ContrastResults:
        """Test each of some linear hypotheses, on the OLS fit or by a debiased estimate.

        A coefficient that has a p-value gets the same test here. Where OLS has too few rows, any
        other single coefficient gets a debiased test, as does a contrast of unpenalised ones.

        Parameters
        ----------
        r_matrix : str, array-like or tuple
            Text such as ``"a = 0, b = 2 * c"``, a matrix R, or a pair (R, q) for ``R b = q``.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Raises
        ------
        RidgeError
            If there is no such test, as for a contrast of penalised coefficients with p >= n. It
            says why.

        Examples
        --------
        >>> round(float(results.t_test("jant = jult").pvalue), 2)
        0.61
        """
        return hypotheses.t_test(self._record, r_matrix)

    def f_test(self, r_matrix: Hypotheses) -> ContrastResults:
        """Test some linear hypotheses jointly, on the OLS fit. They are written as for `t_test`.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Examples
        --------
        >>> round(float(results.f_test("hc = 0, nox = 0, so2 = 0").pvalue), 2)
        0.06
        """
        return hypotheses.f_test(self._record, r_matrix)

    def wald_test_terms(self) -> WaldTestResults:
        """An F test of each term, such as all levels of a factor, on the OLS fit.

        Where the dispersion is known, as for a binary response, the tests are chi-squared.

        Returns
        -------
        statsmodels.stats.contrast.WaldTestResults

        Examples
        --------
        >>> list(results.wald_test_terms().table)
        ['statistic', 'pvalue', 'df_constraint', 'df_denom']
        """
        return hypotheses.term_tests(self._record)

    # Predictions

    def predict(
        self,
        new: TableLike | None = None,
        *,
        k: float | None = None,
        unknown: Literal["average", "raise"] | None = None,
        scale: Scale = "formula",
        exog: TableLike | None = None,
    ) -> pd.Series:
        """Predict the response, by default on its scale in the formula. A family gives its mean.

        Parameters
        ----------
        new : table, optional
            Columns are matched by name. One row may be a dict or a Series. A row with a missing
            value gives NaN. A Dask DataFrame gives a lazy Series. By default, the rows used.
        k : float, optional
            Predict at another penalty. A family is fitted again for it, from the training rows.
        unknown : {"average", "raise"}, optional
            "average" gives an unseen level of a penalised factor the mean level effect. By
            default it is an error, except in the model's `groups` column.
        scale : {"formula", "response", "link"}
            For ``log(y)``, ``sqrt(y)`` and their kin, "response" gives the mean of y by Duan's
            smearing. It is larger than the inverse of the prediction, which is nearer the median.
            "link" gives the linear predictor, with any offset.
        exog : table, optional
            statsmodels' name for `new`.

        Returns
        -------
        Series
            With the index of `new`.

        Raises
        ------
        RidgeError
            If a column is absent, a level is unseen, or `scale` does not know the transform.

        See Also
        --------
        get_prediction : with intervals

        Examples
        --------
        >>> results.predict(data.head(2), k=5).round(1).tolist()
        [937.6, 919.8]
        """
        return prediction.predict(self._record, prediction.either(new, exog), k, unknown, scale)

    def contributions(
        self, new: TableLike | None = None, *, unknown: Literal["average", "raise"] | None = None
    ) -> pd.DataFrame:
        """What each term adds to each row's linear predictor: its columns times their `params`.

        Nothing is centred, so a predictor at 0 adds 0, as does a factor's reference level.

        Parameters
        ----------
        new, unknown
            As for `predict`.

        Returns
        -------
        DataFrame
            A column for the intercept, each term and any "offset". A row adds up to
            ``predict(new, scale="link")``. The columns under one name in `smooth` are one term.

        Examples
        --------
        >>> model.fit(k=5).contributions(data.head(1))[["prec", "so2"]].round(1)
           prec   so2
        0  62.1  14.1
        """
        return contributions(self._record, new, unknown)

    def get_prediction(
        self,
        new: TableLike | None = None,
        *,
        weights: str | ArrayLike | None = None,
        unknown: Literal["average", "raise"] | None = None,
        scale: Scale = "formula",
        errors: Literal["observed", "normal"] | None = None,
        exog: TableLike | None = None,
    ) -> prediction.Prediction:
        """Predictions with intervals, for the mean and for a new observation.

        With groups, time or given folds, the interval for a new observation is on average at least
        as wide as `rmsep` implies.

        With a family, the interval for the mean goes through the link. A new observation has one
        if it is an unweighted count or a gamma response, and otherwise has NaN.

        Parameters
        ----------
        new, exog : table, optional
            As for `predict`, in memory.
        weights : float, str or array-like, optional
            The precisions of the new observations. By default they come from the model's column
            of weights if `new` has it, and are otherwise the mean of the training weights.
        unknown : {"average", "raise"}, optional
            As for `predict`. An unseen level adds the variance of the levels to the intervals.
        scale : {"formula", "response", "link"}
            As for `predict`. The ends of the intervals are transformed too.
        errors : {"observed", "normal"}, optional
            With "observed", the interval for a new observation follows the left-out errors: their
            size at its prediction, and their skew and tails. With "normal" it is the t interval
            for errors of one variance. The default is "observed", but "normal" at k = 0 and for
            files of formats 1 and 2. A family takes neither.

        Returns
        -------
        Prediction
            Its `summary_frame` also tells which rows lie `outside` the training data.

        Examples
        --------
        >>> frame = model.fit(k=5).get_prediction(data.head(1)).summary_frame()
        >>> frame[["mean", "mean_se", "obs_ci_lower", "obs_ci_upper", "outside"]].round(1)
            mean  mean_se  obs_ci_lower  obs_ci_upper  outside
        0  937.6     10.0         862.0        1020.2    False
        """
        new = prediction.either(new, exog)
        return prediction.with_intervals(self._record, new, weights, unknown, scale, errors)

    # Tables, plots and files

    def summary(self, alpha: float = 0.05, *, max_rows: int | None = 100) -> Summary:
        """The fit as tables, with `as_text`, `as_html`, `as_latex` and `as_csv`.

        Parameters
        ----------
        alpha : float
            One minus the level of the intervals.
        max_rows : int or None
            With more coefficients than this, show the unpenalised ones and the largest others.

        Examples
        --------
        >>> "Ridge parameter k" in str(results.summary())
        True
        """
        from ridgeformula.results.overview import summarise

        return summarise(self._record, alpha, max_rows)

    def plot_trace(self, ax: Axes | None = None, *, max_labels: int = 15) -> Axes:
        """The standardised coefficients over k. The largest at the chosen k are labelled.

        Examples
        --------
        >>> results.plot_trace().get_xlabel()
        'Ridge parameter k'
        """
        from ridgeformula.results import figures

        return figures.trace(self._record, ax, max_labels)

    def plot_selection(self, ax: Axes | None = None) -> Axes:
        """The criterion that chose k, with one standard error each way and edf along the top.

        A method with no criterion, such as a fixed k, shows the MSEP.

        Examples
        --------
        >>> model.fit("kfold").plot_selection().get_ylabel()
        'Cross-validated MSE'
        """
        from ridgeformula.results import figures

        return figures.selection(self._record, ax)

    def plot_k_distribution(self, ax: Axes | None = None) -> Axes:
        """A histogram of the k_i, with those at 0 and inf in bars of their own.

        Examples
        --------
        >>> results.plot_k_distribution().get_ylabel()
        'Bootstrap responses'
        """
        from ridgeformula.results import figures

        return figures.k_distribution(self._record, ax)

    def plot_effect(
        self,
        term: str,
        by: str | None = None,
        *,
        at: ArrayLike | Mapping[str, ArrayLike] | None = None,
        alpha: float = 0.05,
        scale: Scale = "formula",
        ax: Axes | None = None,
    ) -> Axes:
        """`effects` as a curve with a band, or as a factor's levels from highest to lowest.

        Each value of `by` gets a colour. Beyond 40 levels, only the five at each end are named.

        Examples
        --------
        >>> results.plot_effect("prec").get_ylabel()
        'Mean mort, with 95% band'
        """
        from ridgeformula.results import figures

        return figures.effect(self._record, ax, term, at, by, alpha, scale)

    def plot_coefficients(
        self,
        ax: Axes | None = None,
        *,
        alpha: float = 0.05,
        max_rows: int | None = None,
        kind: Literal["largest", "curve"] | None = None,
    ) -> Axes:
        """The standardised coefficients with credible intervals.

        Parameters
        ----------
        ax : Axes, optional
        alpha : float
            One minus the level of the intervals.
        max_rows : int, optional
            List this many of the largest, instead of 30 or a curve.
        kind : {"largest", "curve"}, optional
            "largest" lists them beside those of OLS, and "curve" draws all in column order. The
            default is a curve if most are in runs of over 30 numbered columns, as a spectrum is.

        Examples
        --------
        >>> results.plot_coefficients().get_yticklabels()[0].get_text()
        'nonw'
        """
        from ridgeformula.results import figures

        return figures.coefficients(self._record, ax, alpha, max_rows, kind)

    def plot_diagnostics(self, ax: Sequence[Axes] | NDArray[Any] | None = None) -> NDArray[Any]:
        """Residuals against fitted values, normal quantiles, spread and leverage, and in order.

        The last panel is in row order, or in time order if the model has `time`. A new figure has
        it below the four Axes that are returned. `ax` takes four Axes, or five to include it.

        A family shows quantile residuals, which are standard normal under the model. Those of
        counts and of 0 and 1 are randomised, with a fixed seed.

        Examples
        --------
        >>> results.plot_diagnostics().shape
        (2, 2)
        """
        from ridgeformula.results import figures

        return figures.residuals(self._record, ax)

    def plot_calibration(self, ax: Axes | None = None) -> Axes:
        """For a family, observed against predicted means, in up to ten bins of rows left out.

        Examples
        --------
        >>> binary = RidgePrK(1.0 * (data["mort"] > 940), data[["prec", "so2"]], family="binomial")
        >>> binary.fit().plot_calibration().get_ylabel()
        'Observed P(mort)'
        """
        from ridgeformula.results import figures

        return figures.calibration(self._record, ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit to one file, with no training rows and no pickle. `load` opens it.

        The file is replaced only once the new one is whole.

        Examples
        --------
        >>> results.save("pollution.ridge")
        >>> load("pollution.ridge").k == results.k
        True
        """
        storage.write([self._record], path)

    def __repr__(self) -> str:
        names = self.model._design.response_names
        title = self.model._title if len(names) == 1 else self._record.design.response_name
        if family := self._record.design.family:
            title = f"{title}; {family.name}"
        return (
            f"<RidgeResults: {title}; {self._record.selection.method}, "
            f"k={self.k:.4g}, edf={self.edf:.1f}, R2={self.rsquared:.3f}>"
        )

    def _repr_html_(self) -> str:
        return self.summary(max_rows=25).as_html()
