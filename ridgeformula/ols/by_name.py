"""statsmodels' models and results, with new rows read by name through a design.

statsmodels has no hook for a design that is not patsy's or formulaic's, and its `fit` names the
class of its results. So the models here return subclasses of those results.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.base import data, elastic_net
from statsmodels.regression import linear_model

from ridgeformula.core.arrays import Floats
from ridgeformula.data.frames import is_dask
from ridgeformula.design.assembly import assemble, offset, read_new
from ridgeformula.design.spec import DesignSpec
from ridgeformula.errors import RidgeError
from ridgeformula.inference.predictor import spread_out
from ridgeformula.sources.from_arrays import has_names, new_frame

_NO_TERMS = (
    "The model from to_ols() has the design's columns but not patsy's terms, which anova_lm, "
    "wald_test_terms and t_test_pairwise need. Use the ridge results' wald_test_terms() or "
    "t_test(), which are OLS's, or give anova_lm two nested fits."
)


class _NoTerms(RidgeError, AttributeError):
    """Also an AttributeError, since statsmodels often only looks whether there are terms."""


class _Data(data.PandasData):  # type: ignore[misc]
    @property
    def model_spec(self) -> None:
        raise _NoTerms(_NO_TERMS)

    design_info = model_spec  # its name before statsmodels 0.15


def is_design_matrix(design: DesignSpec, new: Any) -> bool:
    """Whether these are rows of the design matrix: by their names, or by their column of ones."""
    if isinstance(new, pd.DataFrame):
        return list(new.columns) == design.names and not set(design.columns) <= set(new.columns)
    if design.offsets or has_names(new) or is_dask(new) or isinstance(new, pd.Series):
        return False
    rows = np.atleast_2d(new)
    if rows.dtype.kind not in "iuf" or rows.shape[1] != len(design.names):
        return False
    return design.anchor is None or bool(np.allclose(rows @ design.constant, 1))


def new_rows(design: DesignSpec, new: Any) -> tuple[pd.DataFrame, Floats]:
    """The design matrix and the offsets; NaN in a row with a missing value."""
    if is_dask(new):
        raise RidgeError("statsmodels predicts rows in memory. Pass new.compute().")
    if not (design.inputs or has_names(new) or isinstance(new, pd.Series)):
        raise RidgeError(
            "The new rows have no column names. Pass a table or, if they are rows of the design "
            "matrix, transform=False."
        )
    frame = new_frame(new, design)
    table = read_new(design, frame)
    exog = design.exog(assemble(design, table, False).read(slice(0, len(table))).T)
    offsets = offset(design, table) if len(table) else np.zeros(0)
    matrix = pd.DataFrame(spread_out(exog, table), frame.index, design.names)
    return matrix, spread_out(offsets, table)


class _Predictions:
    model: Any

    def _rows(self, exog: Any, transform: bool) -> tuple[Any, Floats | float]:
        if exog is None:
            return None, self.model.offsets
        design = self.model.design
        if transform and design is not None and not is_design_matrix(design, exog):
            return new_rows(design, exog)
        return exog, 0.0

    @property
    def fittedvalues(self) -> Any:
        """The predictions for the rows used, offsets included."""
        return self.predict()

    def predict(self, exog: Any = None, transform: bool = True) -> Any:
        """Predict from a table, by name and with its offsets.

        With ``transform=False``, `exog` is rows of the design matrix and no offset is added.
        """
        rows, offsets = self._rows(exog, transform)
        return super().predict(rows, transform=False, offset=offsets)  # type: ignore[misc]


class _Inference(_Predictions):
    def get_prediction(
        self, exog: Any = None, transform: bool = True, weights: Any = None, row_labels: Any = None
    ) -> Any:
        """Predictions with intervals. `exog` and `transform` are as for `predict`."""
        rows, offsets = self._rows(exog, transform)
        return super().get_prediction(  # type: ignore[misc]
            rows, False, weights, row_labels, pred_kwds={"offset": offsets}
        )

    def wald_test_terms(
        self, skip_single: bool = False, extra_constraints: Any = None, *args: Any, **options: Any
    ) -> Any:
        """Only with `extra_constraints`. For the terms, use the ridge results' method."""
        if extra_constraints is None:
            raise RidgeError(_NO_TERMS)
        return super().wald_test_terms(skip_single, extra_constraints, *args, **options)  # type: ignore[misc]


class OLSResults(_Inference, linear_model.OLSResults):  # type: ignore[misc]
    """statsmodels' results of OLS, which predict from a table."""


class RegressionResults(_Inference, linear_model.RegressionResults):  # type: ignore[misc]
    """statsmodels' results of WLS, which predict from a table."""


class RegularizedResults(_Predictions, elastic_net.RegularizedResults):  # type: ignore[misc]
    """statsmodels' results of `fit_regularized`, which predict from a table."""


class _Model:
    # statsmodels makes models of this class on some of the columns. Those have no design.
    design: DesignSpec | None = None
    offsets: Floats | float = 0.0  # of the rows; `endog` is the response less these
    groups: pd.Series | None = None
    data: Any
    results_class: type

    def attach(self, design: DesignSpec, offsets: Floats, groups: pd.Series | None) -> None:
        self.design, self.offsets, self.groups = design, offsets, groups
        self.data = _Data(self.data.orig_endog, self.data.orig_exog)

    def predict(self, params: Any, exog: Any = None, offset: Floats | float = 0.0) -> Any:
        return super().predict(params, exog) + offset  # type: ignore[misc]

    def fit(
        self,
        method: str = "pinv",
        cov_type: str = "nonrobust",
        cov_kwds: Any = None,
        use_t: bool | None = None,
        **options: Any,
    ) -> Any:
        plain = super().fit(method)._results  # type: ignore[misc]
        options.update(cov_type=cov_type, cov_kwds=cov_kwds, use_t=use_t)
        results = self.results_class(self, plain.params, plain.normalized_cov_params, **options)
        return linear_model.RegressionResultsWrapper(results)

    def fit_regularized(self, *args: Any, **options: Any) -> Any:
        found = super().fit_regularized(*args, **options)  # type: ignore[misc]
        if isinstance(found, self.results_class):  # a refit takes its class from `fit`
            return found
        results = RegularizedResults(self, np.asarray(found.params))
        if isinstance(found, elastic_net.RegularizedResults):  # OLS's ridge comes unwrapped
            return results
        results.__dict__.update(vars(found._results))  # such as `converged`
        return elastic_net.RegularizedResultsWrapper(results)


class OLS(_Model, linear_model.OLS):  # type: ignore[misc]
    """statsmodels' OLS, whose results predict from a table."""

    results_class = OLSResults


class WLS(_Model, linear_model.WLS):  # type: ignore[misc]
    """statsmodels' WLS, whose results predict from a table."""

    results_class = RegressionResults
