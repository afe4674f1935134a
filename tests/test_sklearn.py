import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from ridgeformula import KFold, RidgeError, RidgePrK
from ridgeformula.sklearn import EXPECTED_FAILED_CHECKS, RidgePrKRegressor
from tests.helpers import ROOT, arrays


@pytest.mark.parametrize("k", [None, 1.0])
def test_the_adapter_passes_the_estimator_checks(k):
    expected = EXPECTED_FAILED_CHECKS if k is None else None
    checks = check_estimator(
        RidgePrKRegressor(k=k), expected_failed_checks=expected, on_skip=None, on_fail=None
    )
    assert len(checks) > 40
    assert {c["check_name"]: c["exception"] for c in checks if c["status"] == "failed"} == {}


def test_a_fixed_k_is_scikit_learns_scaled_ridge():
    x, y, _ = arrays(50, 4)
    theirs = make_pipeline(StandardScaler(), Ridge(3))
    assert_allclose(
        cross_val_predict(RidgePrKRegressor(k=3), x, y), cross_val_predict(theirs, x, y)
    )


def test_the_core_needs_no_extra_and_imports_no_heavy_package():
    script = """
import sys
sys.modules.update(sklearn=None, dask=None)
from ridgeformula import RidgePrK, datasets
RidgePrK.from_formula("mort ~ .", datasets.load("pollution")).fit().params
print(sorted({"statsmodels", "matplotlib", "scipy.stats", "tqdm"} & set(sys.modules)))
try:
    import ridgeformula.sklearn
except ImportError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert done.stdout.startswith("[]"), done.stderr
    assert 'pip install ".[sklearn]"' in done.stdout


def test_a_dummy_that_is_1_in_all_training_rows_has_no_effect():
    x, y, _ = arrays(50, 3)
    x[:40, 1], x[40:, 1] = 1, 0
    theirs = make_pipeline(StandardScaler(), Ridge(3)).fit(x[:40], y[:40])
    assert_allclose(RidgePrKRegressor(k=3).fit(x[:40], y[:40]).predict(x), theirs.predict(x))


def with_odd_columns(n, rng):
    """Numbers, indicators and constants, with weights of which some are 0."""
    w = rng.uniform(0.5, 3, n) * (np.arange(n) % 7 > 0)
    columns = {
        "number": rng.normal(5, 2, n),
        "mostly zeros": rng.normal(size=n) * (rng.random(n) < 0.3),
        "indicator": np.arange(n) % 3 == 0,
        "rare": np.arange(n) == 1,
        "ones": np.ones(n),
        "more ones": np.ones(n),
        "sevens": np.full(n, 7.0),
        "zeros": np.zeros(n),
        "ones where weighted": w > 0,
    }
    return pd.DataFrame(columns), w


FORMS = {
    "array": lambda frame: frame.to_numpy(float),
    "frame": lambda frame: frame,
    "booleans": lambda frame: frame.to_numpy(float) > 0.5,
    "boolean frame": lambda frame: frame > 0.5,
    "csr": lambda frame: sparse.csr_matrix(frame.to_numpy(float)),
    "coo": lambda frame: sparse.coo_array(frame.to_numpy(float)),
    "sparse frame": lambda frame: frame.astype(float).astype(pd.SparseDtype(float, 0)),
}


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    form=st.sampled_from(list(FORMS)),
    picks=st.lists(st.integers(0, 8), min_size=1, max_size=9, unique=True),
    n=st.sampled_from([6, 40, 260]),
    intercept=st.sampled_from([True, False, np.True_, np.False_]),
    weighted=st.booleans(),
    targets=st.sampled_from([(), (3,)]),
    k=st.floats(0.01, 1000),
)
def test_at_a_fixed_k_without_scaling_the_adapter_is_ridge(
    form, picks, n, intercept, weighted, targets, k
):
    rng = np.random.default_rng(n)
    frame, w = with_odd_columns(n, rng)
    x, y = FORMS[form](frame.iloc[:, picks]), rng.normal(3, 1, (n, *targets))
    w = w if weighted else None
    dense = x.toarray() if sparse.issparse(x) else np.asarray(x, float)
    theirs = Ridge(k, fit_intercept=bool(intercept), solver="svd").fit(dense, y, w)
    ours = RidgePrKRegressor(k=k, standardize=np.False_, fit_intercept=intercept).fit(x, y, w)
    assert ours.coef_.shape == theirs.coef_.shape
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-6, atol=1e-8)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-6, atol=1e-8)
    assert_allclose(ours.predict(x), theirs.predict(dense), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_adapter_follows_polynomial_features_and_one_hot_encoding(mixed, intercept):
    columns = make_column_transformer(
        (OneHotEncoder(), ["g", "h"]), (PolynomialFeatures(), ["u", "v"]), sparse_threshold=1
    )
    ours, theirs = (
        cross_val_predict(make_pipeline(columns, last), mixed, mixed.y)
        for last in (
            RidgePrKRegressor(k=2, standardize=False, fit_intercept=intercept),
            Ridge(2, fit_intercept=intercept, solver="lsqr", tol=1e-14),
        )
    )
    assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize("form", ["frame", "sparse frame"])
def test_the_results_keep_the_names_of_a_frame(mixed, form):
    x = FORMS[form](pd.get_dummies(mixed[["u", "h"]]))
    results = RidgePrKRegressor(individual=np.True_).fit(x, mixed.y.rename("price")).results_
    assert list(results.params.index) == ["Intercept", "u", "h_a", "h_b"]
    assert results.model.endog_names == "price"


def test_each_of_several_responses_is_fitted_as_it_is_alone(mixed):
    x, ys = mixed[["u", "v", "w"]], mixed[["y", "x"]]
    together = RidgePrKRegressor("gcv").fit(x, ys)
    assert list(together.results_) == ["y", "x"]
    for at, name in enumerate(ys):
        alone = RidgePrKRegressor("gcv").fit(x, ys[[name]])
        assert_allclose(together.k_[[at]], alone.k_, rtol=1e-5)
        assert_allclose(together.predict(x)[:, [at]], alone.predict(x), rtol=1e-5)


def test_rows_are_matched_by_position_and_nothing_is_guessed():
    dose = 2.0 ** np.arange(12)  # its last row looks like a total
    x, y = pd.DataFrame({"dose": dose, "cost": 3 * dose}), pd.Series(dose, np.arange(12)[::-1])
    ours = RidgePrKRegressor(k=1, standardize=False).fit(x, y, pd.Series(dose, y.index))
    assert_allclose(ours.predict(x), Ridge(1).fit(x, y, dose).predict(x), rtol=1e-6)


def test_cv_is_a_number_of_folds_a_splitter_or_pairs():
    x, y, _ = arrays(40, 8)
    assert RidgePrKRegressor(cv=4).fit(x, y).k_ == RidgePrK(y, x).fit(KFold(4)).k
    splitter, ks = TimeSeriesSplit(3), np.geomspace(0.01, 1e4, 25)
    search = GridSearchCV(Ridge(), {"alpha": ks}, cv=splitter, scoring="neg_mean_squared_error")
    expected = search.fit(x, y).best_params_["alpha"]
    for cv in (splitter, list(splitter.split(x)), splitter.split(x)):
        assert RidgePrKRegressor(KFold(ks=ks), cv=cv, standardize=False).fit(x, y).k_ == expected
    with pytest.raises(RidgeError, match="cv sets the folds"):
        RidgePrKRegressor("gcv", cv=4).fit(x, y)
