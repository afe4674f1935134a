"""Thin adapters for scikit-learn's pipelines and searches."""

from __future__ import annotations

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats
from ridgeformula.core.penalty import Standardize
from ridgeformula.data.sparse import sparse_frame
from ridgeformula.errors import (
    ConstantColumnWarning,
    RidgeError,
    brief,
    check_choice,
    listing,
    missing_extra,
)
from ridgeformula.model import RidgePrK
from ridgeformula.selection.kfold import KFold

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise missing_extra("scikit-learn 1.6 or later", "sklearn") from error

__all__ = ["EXPECTED_FAILED_CHECKS", "RidgePrKClassifier", "RidgePrKRegressor"]

#: The estimator checks that cannot hold, for the argument of that name in ``check_estimator``.
EXPECTED_FAILED_CHECKS = dict.fromkeys(
    (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")),
    "Weights are precisions, not counts. A resampling method puts copies of a repeated row on "
    "both sides of a split, so it chooses another k. At a fixed k the two are equivalent.",
)
_MATRIX = {"accept_sparse": ("csr", "csc"), "dtype": (np.float64, np.float32)}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What the regressor and the classifier share."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, family: str, individual: bool = False
    ) -> tuple[Floats, Floats]:
        """Set `results_` from validated data. Return the slopes and the intercept."""
        check_choice("positive", _plain(self.positive), (True, False))
        names = list(getattr(self, "feature_names_in_", ()))
        if names:
            X = pd.DataFrame(X, copy=False) if isinstance(X, np.ndarray) else sparse_frame(X)
            X = X.set_axis(names, axis=1)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        weights = np.full(len(y), weights) if weights is not None and not weights.ndim else weights
        with warnings.catch_warnings():
            # A fold of a search often leaves a dummy constant, and there is nothing to mend.
            warnings.simplefilter("ignore", ConstantColumnWarning)
            model = RidgePrK(
                y,
                X,
                family=family,
                weights=weights,
                groups=None if groups is None else np.asarray(groups),
                bounds=(0, None) if _plain(self.positive) else None,
                standardize=_plain(self.standardize),
                intercept=_plain(self.fit_intercept),
                check_data=False,
            )
        state = self.random_state
        seed = state.randint(2**31) if isinstance(state, np.random.RandomState) else state
        self.results_ = model.fit(self._selector(), k=self.k, individual=individual, rng=seed)
        return _split(model, np.array(self.results_.params), self.n_features_in_)

    def _selector(self) -> Any:
        if self.k is not None:
            return None
        if self.cv is None:
            return self.method
        method = KFold() if self.method in (None, "kfold") else self.method
        if not isinstance(method, KFold):
            raise RidgeError(
                f"cv sets the folds of the method 'kfold', not of {brief(method)}. Leave out one "
                "of them. To keep groups together under any method, pass groups= to fit()."
            )
        if isinstance(self.cv, Integral):
            return replace(method, n_folds=int(self.cv))
        return replace(method, folds=self.cv)

    def _linear(self, X: Any) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_MATRIX) @ self.coef_.T + self.intercept_


class RidgePrKRegressor(MultiOutputMixin, RegressorMixin, _Estimator):  # type: ignore[misc]
    """`RidgePrK` as a scikit-learn regressor, for dense or sparse X and one or more responses.

    Parameters
    ----------
    method : str or selector, optional
        As in `RidgePrK.fit`. By default "prk", or "kfold" if `cv` is given.
    k : float, optional
        A fixed penalty, which takes the place of `method` and `cv`.
    cv : int, splitter or iterable of (train, test) pairs, optional
        The folds on which to choose k.
    individual : bool
        As in `RidgePrK.fit`.
    standardize : {True, "columns", False}
        As in `RidgePrK`. With False, k is the alpha of scikit-learn's ``Ridge``.
    fit_intercept : bool
    positive : bool
        Keep every coefficient but the intercept at 0 or above.
    random_state : int, RandomState or None

    Attributes
    ----------
    coef_, intercept_, k_
        For a 2-D y, each has a first axis for the responses.
    results_ : RidgeResults, or MultiResults for several responses
        With the names of X's columns, if it has them.

    Examples
    --------
    >>> regressor = RidgePrKRegressor("gcv").fit(data.drop(columns="mort"), data["mort"])
    >>> round(regressor.k_, 2)
    7.1
    """

    def __init__(
        self,
        method: Any = None,
        *,
        k: float | None = None,
        cv: Any = None,
        individual: bool = False,
        standardize: Standardize = True,
        fit_intercept: bool = True,
        positive: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.k = k
        self.cv = cv
        self.individual = individual
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose k and fit. Rows are matched by position, as everywhere in scikit-learn.

        Parameters
        ----------
        X : array-like or sparse matrix
        y : array-like
            One response, or a column for each of several. Each gets its own k.
        sample_weight : float or array-like, optional
            Precisions.
        groups : array-like, optional
            A label for each row. k is chosen to predict new groups, and `cv` is given the labels.
        """
        given = y
        X, y = validate_data(
            self, X, y, y_numeric=True, multi_output=True, ensure_min_samples=2, **_MATRIX
        )
        responses = _responses(y, given, list(getattr(self, "feature_names_in_", ())))
        coef, intercept = self._fit(
            X, responses, sample_weight, groups, "gaussian", _plain(self.individual)
        )
        self.coef_ = coef.T if y.ndim == 1 else np.atleast_2d(coef.T)
        self.intercept_, self.k_ = (
            float(value) if y.ndim == 1 else np.array(value, ndmin=1)
            for value in (intercept, self.results_.k)
        )
        return self

    def predict(self, X: Any) -> Floats:
        """The predictions, with a column for each response if y was 2-D."""
        return self._linear(X)


class RidgePrKClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """`RidgePrK` with the binomial family as a scikit-learn classifier, for two classes.

    Parameters
    ----------
    method, k, cv, fit_intercept, positive, random_state
        As in `RidgePrKRegressor`.
    standardize : {True, "columns", False}
        As in `RidgePrK`. With False, k is 1 / C of scikit-learn's ``LogisticRegression``.

    Attributes
    ----------
    classes_ : ndarray
        The two classes, sorted. The second is the event.
    coef_, intercept_ : ndarray
        Of its log odds, with the shapes (1, features) and (1,).
    k_ : float
    results_ : RidgeResults

    Examples
    --------
    >>> women = datasets.load("pima").dropna()
    >>> classifier = RidgePrKClassifier().fit(women[["glu", "bmi"]], women["type"])
    >>> classifier.predict(women[["glu", "bmi"]].head(2)).tolist()
    ['No', 'Yes']
    """

    def __init__(
        self,
        method: Any = None,
        *,
        k: float | None = None,
        cv: Any = None,
        standardize: Standardize = True,
        fit_intercept: bool = True,
        positive: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.k = k
        self.cv = cv
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose k and fit. y has two classes, and the rest is as in `RidgePrKRegressor.fit`."""
        name = getattr(y, "name", None)
        X, y = validate_data(self, X, y, ensure_min_samples=2, **_MATRIX)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise RidgeError(
                f"Only binary classification is supported. y has the classes "
                f"{listing(self.classes_.tolist())}. Wrap the classifier in OneVsRestClassifier."
            )
        is_free = isinstance(name, str) and name not in getattr(self, "feature_names_in_", ())
        labels = pd.Categorical.from_codes(codes, self.classes_.tolist())
        response = pd.Series(labels, name=name if is_free else None)
        coef, intercept = self._fit(X, response, sample_weight, groups, "binomial")
        self.coef_, self.intercept_ = coef[None], np.array(intercept, ndmin=1)
        self.k_ = float(self.results_.k)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class."""
        return self._linear(X)[:, 0]

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities, with a column for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Their logarithms: ``-log(1 + exp(-log odds))``."""
        log_odds = self.decision_function(X)
        return -np.logaddexp(0, np.column_stack([log_odds, -log_odds]))

    def predict(self, X: Any) -> Any:
        """The likelier class."""
        is_event = self.decision_function(X) > 0
        return self.classes_[is_event.astype(int)]


def _plain(option: Any) -> Any:
    """A grid of options that was an array hands out NumPy's booleans and strings."""
    return option.item() if isinstance(option, np.generic) else option


def _responses(y: Floats, given: Any, features: list[str]) -> Any:
    """With the names that they came with, unless one of those is taken."""
    labels = given.columns if hasattr(given, "columns") else [getattr(given, "name", None)]
    names = [label for label in labels if isinstance(label, str) and label not in features]
    columns = y.reshape(len(y), -1).astype(float)
    if len(set(names)) != columns.shape[1]:
        return columns if columns.shape[1] > 1 else columns[:, 0]
    frame = pd.DataFrame(columns, columns=names)
    return frame if len(names) > 1 else frame[names[0]]


def _split(model: RidgePrK, params: Floats, n_features: int) -> tuple[Floats, Floats]:
    """The coefficients of the features, and the intercept."""
    at = model._design.anchor
    if at is None:
        return params, np.zeros(params.shape[1:])
    slopes = np.delete(params, at, axis=0)
    if len(slopes) < n_features:
        # A column of ones stood in for the intercept. It may be a dummy that is 0 in new rows.
        slopes = np.insert(slopes, at, 0.0, axis=0)
    return slopes, params[at]
