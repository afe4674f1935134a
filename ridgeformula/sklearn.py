"""A thin adapter for scikit-learn's pipelines and searches."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np

from ridgeformula.core.arrays import Floats
from ridgeformula.core.penalty import Standardize
from ridgeformula.errors import RidgeWarning, missing_extra
from ridgeformula.model import RidgePrK

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise missing_extra("scikit-learn 1.6 or later", "sklearn") from error

__all__ = ["EXPECTED_FAILED_CHECKS", "RidgePrKRegressor"]

#: The estimator checks that cannot hold, for the argument of that name in ``check_estimator``.
EXPECTED_FAILED_CHECKS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are precisions, not counts. A resampling method puts copies of a repeated row on "
        "both sides of a split, so it chooses another k. At a fixed k the two are equivalent."
    ),
}


class RidgePrKRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`RidgePrK` as a scikit-learn regressor.

    Parameters
    ----------
    method, k, individual
        As in `RidgePrK.fit`. A `k` that is not None takes the place of `method`.
    standardize : {True, "columns", False}
        As in `RidgePrK`.
    fit_intercept : bool
    random_state : int, RandomState or None

    Attributes
    ----------
    coef_, intercept_, k_
    results_ : RidgeResults

    Examples
    --------
    >>> regressor = RidgePrKRegressor("gcv").fit(data.drop(columns="mort"), data["mort"])
    >>> round(regressor.k_, 2)
    7.1
    """

    def __init__(
        self,
        method: Any = "prk",
        *,
        k: float | None = None,
        individual: bool = False,
        standardize: Standardize = True,
        fit_intercept: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.k = k
        self.individual = individual
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose k and fit. Rows are matched by position, as everywhere in scikit-learn."""
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        weights = np.full(len(y), weights) if weights is not None and not weights.ndim else weights
        with warnings.catch_warnings():
            # A fold of a search often leaves a dummy constant, and there is nothing to mend.
            warnings.filterwarnings("ignore", "These columns are constant", RidgeWarning)
            model = RidgePrK(
                y, X, weights=weights, standardize=self.standardize, intercept=self.fit_intercept
            )
        state = self.random_state
        seed = state.randint(2**31) if isinstance(state, np.random.RandomState) else state
        method = self.method if self.k is None else None
        self.results_ = model.fit(method, k=self.k, individual=self.individual, rng=seed)
        params = self.results_.params
        self.coef_ = params.drop("Intercept", errors="ignore").to_numpy(copy=True)
        self.intercept_, self.k_ = float(params.get("Intercept", 0.0)), self.results_.k
        if self.fit_intercept and "const" in params:
            # A column of ones stood in for the intercept. It may be a dummy that is 0 in new rows.
            self.intercept_ = float(params["const"])
            self.coef_[params.index.get_loc("const")] = 0.0
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_
