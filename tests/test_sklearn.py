import subprocess
import sys

import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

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
