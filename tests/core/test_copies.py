"""A table that holds each row twice says what the single table says."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose

from ridgeformula import RidgePrK
from tests.helpers import arrays

SECOND = {
    "exact": lambda x: x,
    "float32": lambda x: x.astype("float32"),
    "rescan": lambda x: x + 0.01 * x.std(axis=0) * default_rng(1).normal(size=x.shape),
}


@pytest.mark.parametrize("second", SECOND)
@pytest.mark.parametrize("method", ["prk", "loocv", "gcv", "reml"])
@pytest.mark.parametrize(("p", "coarse"), [(200, False), (55, True), (12, False)])
def test_a_stacked_table_predicts_and_reports_as_the_single_one(p, coarse, method, second):
    x, y, _ = arrays(160, p)
    y = np.round((y - 5) / y.std()).clip(-2, 2) if coarse else y
    x, y, new = x[:60], y[:60], x[60:]
    single = RidgePrK(y, x).fit(method)
    stacked = RidgePrK(np.tile(y, 2), np.vstack([x, SECOND[second](x)])).fit(method)
    assert_allclose(stacked.predict(new), single.predict(new), atol=0.05 * y.std())
    assert_allclose(stacked.rmsep, single.rmsep, rtol=0.03)
    assert_allclose(
        stacked.get_prediction(new).se_obs, single.get_prediction(new).se_obs, rtol=0.05
    )
    assert "60 rows are copies" in str(stacked.summary())


@pytest.mark.parametrize("n", [22, 23, 24, 60, 100])
def test_copies_make_no_coefficient_significant(n):
    x, y, _ = arrays(n, 10)
    single, stacked = RidgePrK(y, x).fit(), RidgePrK(np.tile(y, 2), np.vstack([x, x])).fit()
    assert_allclose(stacked.pvalues, single.pvalues, rtol=1e-6)


def test_many_zeros_in_one_level_stay_rows():
    rng, level = default_rng(0), np.repeat(list("abcdef"), 20)
    table = pd.DataFrame({"g": level, "y": np.where(level == "a", 0, rng.normal(size=120))})
    assert RidgePrK.from_formula("y ~ g", table).fit("ols").df_resid == 114


def test_copies_in_different_dask_partitions_are_found():
    x, y, _ = arrays(40, 25)
    table = pd.concat([pd.DataFrame(x).add_prefix("x").assign(y=y)] * 2, ignore_index=True)
    lazy = RidgePrK.from_formula("y ~ .", dd.from_pandas(table, 2)).fit()
    assert_allclose(lazy.k, 2 * RidgePrK(y, x).fit().k, rtol=1e-6)
